import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from stable_nms_plugin.io.labels.coco import CocoFile
from stable_nms_plugin.measures import Detections, Frame, Role, Truth, accuracy
from stable_nms_plugin.measures.accuracy import MatchedDetections


@pytest.fixture(scope="module")
def scored(data, tmp_path_factory):
    """The COCO sample, with noisy results that have ties, duplicates and a class over the limit."""
    labels, rng = data / "coco/annotations/instances_val2017.json", np.random.default_rng(0)
    truth = COCO(labels)
    results = [
        {key: entry[key] for key in ("image_id", "category_id")}
        | {"bbox": (entry["bbox"] + rng.normal(0, 0.1, 4) * np.tile(entry["bbox"][2:], 2)).tolist()}
        | {"score": round(rng.random(), 2)}
        for place, entry in enumerate(truth.anns.values())
        for _ in range(120 if place == 5 else rng.integers(4))
    ]
    path = tmp_path_factory.mktemp("coco") / "results.json"
    path.write_text(json.dumps(results))
    file = CocoFile(labels)
    rank = np.argsort(np.argsort(list(truth.imgs)))  # pycocotools breaks ties by image id
    frames = [
        Frame(int(number), 0, clip.pictures[0].truth, found)
        for number, clip, (found,) in zip(rank, file.dataset.clips, file.read_results(path))
    ]
    return truth, results, frames


def test_the_twelve_figures_are_pycocotools(scored):
    truth, results, frames = scored
    truth.dataset.setdefault("info", {})
    reference = COCOeval(truth, truth.loadRes(results), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    assert list(accuracy(frames)["frames"][0].values()) == pytest.approx(
        list(reference.stats), abs=1e-9
    )


def test_a_weight_counts_as_that_many_copies(scored):
    frames = [  # without ties, whose order would tell the copies apart
        f.with_detections(
            replace(f.detections, scores=np.random.default_rng(n).random(len(f.detections)))
        )
        for n, f in enumerate(sorted(scored[2], key=lambda f: f.sequence)[:30])
    ]
    weights = np.random.default_rng(0).integers(3, size=30)
    copies = [replace(f, sequence=n) for n, f in enumerate(np.repeat(frames, weights))]
    assert MatchedDetections(frames).weighted_ap(weights.astype(float)) == pytest.approx(
        accuracy(copies)["AP"]
    )


@pytest.mark.parametrize(
    ("role", "ap"), [(Role.IGNORED, 1), (Role.CROWD, 1), (Role.DISTRACTOR, 1), (Role.SCENERY, 0.5)]
)
def test_what_excuses_a_detection(role, ap):
    boxes = np.array([[0.0, 0, 10, 10], [50, 0, 60, 10]])
    truth = Truth.of(boxes, roles=[role, Role.OBJECT])
    both = Detections(boxes, np.array([0.9, 0.8]), np.zeros(2, int))
    assert accuracy([Frame(0, 0, truth, both)])["AP"] == pytest.approx(ap)
    assert accuracy([Frame(0, 0, truth, both[1:])])["AP"] == 1


def test_groups_are_scored_apart_and_averaged():
    truth = Truth.of([[0, 0, 10, 10]])
    hit = Detections(truth.boxes, np.ones(1), truth.labels)
    figures = accuracy([Frame(0, 1, truth, group=1), Frame(0, 0, truth, hit)])
    assert ([frame["AP"] for frame in figures["frames"]], figures["AP"], figures["APl"]) == (
        [1, 0],
        0.5,
        None,
    )
