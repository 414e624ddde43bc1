"""Ultralytics and supervision write these files themselves."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.engine.result_files import read_result_files
from stable_nms_plugin.io.results.formats import open_results
from stable_nms_plugin.measures import accuracy
from stable_nms_plugin.measures.stability import Scoring
from tests.io.results import written
from tests.io.test_mot import saved

pytestmark = pytest.mark.slow

WIDTH, HEIGHT = SIZE = 100, 50
BOXES = {n: np.array([[20.0 + 2 * n, 10, 28 + 2 * n, 18], [60, 5, 90, 45]]) for n in (0, 1, 3)}
NAMES = ["person", "car"]


@pytest.fixture
def tracks(tmp_path):
    found = {n: Detections(boxes, [1, 1], [0, 1], ids=[1, 2]) for n, boxes in BOXES.items()}
    return written(
        tmp_path / "truth.xml", [found.get(n, found[0][:0]) for n in range(4)], NAMES, SIZE
    )


def stills(folder, names):
    images = [
        {"id": n + 1, "file_name": name, "width": WIDTH, "height": HEIGHT} for n, name in names
    ]
    boxes = [
        {"image_id": n + 1, "category_id": label + 1, "bbox": [*box[:2], *box[2:] - box[:2]]}
        for n, _ in names
        for label, box in enumerate(BOXES[n])
    ]
    categories = [{"id": n, "name": name} for n, name in enumerate(NAMES, 1)]
    content = {"images": images, "annotations": boxes, "categories": categories}
    return saved(folder / "truth.json", json.dumps(content))


def scored(truth, path, size=None):
    ((_, frames),) = read_result_files(truth, [path], Scoring(), size).runs
    return frames


def save_txt(folder, scores=True, ids=False, name="clip_{}", **fields):
    torch, results = (pytest.importorskip(n) for n in ("torch", "ultralytics.engine.results"))
    for n, boxes in BOXES.items():
        columns = [boxes, *([[1, 2]] if ids else []), [0.9, 0.8], [0, 1]]
        given = {key: torch.tensor(make(boxes)) for key, make in fields.items()}
        image, rows = np.zeros((HEIGHT, WIDTH, 3)), torch.tensor(np.column_stack(columns))
        result = results.Results(image, "clip.mp4", dict(enumerate(NAMES)), rows, **given)
        result.save_txt(folder / f"labels/{name.format(n + 1)}.txt", save_conf=scores)
    return folder


@pytest.mark.parametrize("scores", [False, True])
@pytest.mark.parametrize("ids", [False, True])
def test_save_txt_of_a_video(tmp_path, tracks, scores, ids):
    folder = save_txt(tmp_path / "predict", scores, ids)
    frames = scored(tracks, folder)
    assert accuracy(frames)["AP"] == pytest.approx(1)
    assert frames[0].detections.scores.tolist() == ([0.9, 0.8] if scores else [1, 1])
    assert (frames[0].detections.ids is not None) == ids
    assert [len(f.detections) for f in scored(None, folder / "labels", SIZE)] == [2, 2, 0, 2]


def test_save_txt_is_never_taken_for_mot_rows(tmp_path, tracks):
    folder = save_txt(tmp_path / "predict", ids=True) / "labels"
    with pytest.raises(InputError, match=r"save_txt.*--size"):
        scored(None, folder)
    with pytest.raises(InputError, match=r"save_txt.*Give the folder"):
        scored(tracks, folder / "clip_1.txt")
    with pytest.raises(InputError, match="--size is only for"):
        scored(None, tracks, SIZE)


def test_save_txt_of_stills_is_joined_by_name(tmp_path):
    truth = stills(tmp_path, [(3, "photo_4.jpg"), (0, "photo_1.jpg"), (1, "photo_2.png")])
    frames = scored(truth, save_txt(tmp_path / "predict", name="photo_{}"))
    assert accuracy(frames)["AP"] == pytest.approx(1)


@pytest.mark.parametrize(("scores", "ids"), [(False, False), (True, False), (True, True)])
def test_save_txt_keeps_keypoints_and_masks(tmp_path, scores, ids):
    def points(boxes):
        return np.repeat(np.column_stack([boxes[:, :2], [0.75, 0.25]])[:, None], 17, 1)

    def discs(boxes):
        y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
        return np.array([np.hypot(x - a - 4, y - b - 4) < (c - a) / 2 for a, b, c, _ in boxes], "f")

    poses = scored(None, save_txt(tmp_path / "pose", scores, ids, keypoints=points), SIZE)
    assert poses[0].detections.points == pytest.approx(points(BOXES[0]))
    found = scored(None, save_txt(tmp_path / "seg", scores, ids, masks=discs), SIZE)[0].detections
    mask, disc = paste_mask(found.masks[1], found.boxes[1], SIZE), discs(BOXES[0])[1] > 0
    assert (mask & disc).sum() / (mask | disc).sum() > 0.85
    assert found.scores[1] == (0.8 if scores else 1) and (found.ids is not None) == ids


def test_the_json_of_ultralytics_validation_is_joined_by_file_name(tmp_path):
    torch, val = (pytest.importorskip(n) for n in ("torch", "ultralytics.models.yolo.detect.val"))
    names = [(0, "0002.jpg"), (1, "0001.jpg")]
    validator = SimpleNamespace(jdict=[], class_map=[1, 2])
    for n, name in names:
        found = {"bboxes": BOXES[n], "conf": [0.9, 0.8], "cls": [0, 1]}
        found = {key: torch.tensor(values) for key, values in found.items()}
        val.DetectionValidator.pred_to_json(validator, found, {"im_file": name})
    path = saved(tmp_path / "predictions.json", json.dumps(validator.jdict))
    assert accuracy(scored(stills(tmp_path, names), path))["AP"] == pytest.approx(1)


def sink(path, confidence=(0.9, 0.8), custom=lambda n: {"frame_index": n}):
    sv = pytest.importorskip("supervision")
    with (sv.CSVSink if path.suffix == ".csv" else sv.JSONSink)(str(path)) as file:
        for n, boxes in BOXES.items():
            scores, data = confidence and np.array(confidence), {"class_name": np.array(NAMES)}
            file.append(sv.Detections(boxes, None, scores, np.arange(2), data=data), custom(n))
    return path


@pytest.mark.parametrize("confidence", [None, (0.9, 0.8)])
@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_supervisions_sinks(tmp_path, tracks, suffix, confidence):
    path = sink(tmp_path / f"found{suffix}", confidence)
    assert accuracy(scored(tracks, path))["AP"] == pytest.approx(1)
    assert open_results(path).has_scores == bool(confidence)
    with pytest.raises(InputError, match="frame"):
        open_results(sink(path, custom=lambda n: {}))
