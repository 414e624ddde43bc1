import json

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from stable_nms_plugin import Detections, score
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.measures import Truth
from tests.io.test_coco import labels, saved
from tests.measures.reference import plain_stability
from tests.support import iou, results_of


def corners(rows):
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])


def test_mot16_agrees_with_a_plain_reference(data, tmp_path):
    folder, frames = data / "mot/MOT16-11", []
    truth, results = (
        np.loadtxt(folder / name, delimiter=",") for name in ("gt/gt.txt", "results.txt")
    )
    for number in range(1, 901):
        rows, boxes = truth[truth[:, 0] == number], corners(results[results[:, 0] == number])
        overlap = np.array([[iou(box, label) for label in corners(rows)] for box in boxes]).reshape(
            len(boxes), len(rows)
        )
        pairs = zip(*linear_sum_assignment(-overlap * (overlap >= 0.5)))
        excused = [i for i, j in pairs if overlap[i, j] >= 0.5 and rows[j, 7] in (2, 7, 8, 12)]
        people = rows[(rows[:, 6] == 1) & (rows[:, 7] == 1)]
        frames.append((dict(zip(people[:, 1], corners(people))), np.delete(boxes, excused, 0)))
    expected = plain_stability(frames)
    (run,) = results_of(
        "score", "--truth", folder, "--detections", folder / "results.txt", out=tmp_path
    )["runs"]
    assert {key: run["stability"][key] for key in expected} == pytest.approx(expected)


def test_several_coco_result_files_of_a_video(tmp_path):
    content = labels(track_id=1)
    content["annotations"].append(content["annotations"][0] | {"image_id": 2})
    found = [entry | {"score": 0.9} for entry in content["annotations"]]
    words = ["score", "--truth", tmp_path / "gt.json"]
    for name, entries in {"blinks": found[:1], "steady": found, "empty": []}.items():
        words += ["--detections", saved(tmp_path / f"{name}.json", entries)]
    saved(tmp_path / "gt.json", content)
    stills = results_of(*words, out=tmp_path / "stills")
    assert [run["stability"]["SE"] for run in stills["runs"]] == [
        None
    ] * 3 and "no video ids" in stills["notes"][0]
    for frame, image in enumerate(content["images"]):
        image.update(video_id="v", frame_id=frame)
    saved(tmp_path / "gt.json", content)
    video = results_of(*words, out=tmp_path / "video")
    assert ([run["stability"]["SE"] for run in video["runs"]], video["shown"]) == (
        [1, 0, None],
        "steady.json",
    )
    with pytest.raises(InputError, match="holds another run"):
        results_of(*words, out=tmp_path / "stills")


def test_a_results_file_that_is_not_ours_is_left_alone(tmp_path):
    saved(tmp_path / "gt.json", labels())
    mine = saved(tmp_path / "results.json", [])
    for more in ([], ["--overwrite"]):
        with pytest.raises(InputError, match="would replace"):
            results_of(
                "score", "--truth", tmp_path / "gt.json", "--detections", mine, *more, out=tmp_path
            )
    assert json.loads(mine.read_text()) == []


def test_only_keeps_one_class_of_the_results_and_of_the_labels():
    boxes = [[0, 0, 20, 20], [50, 0, 70, 20]]
    found, truth = [Detections(boxes[:1], [0.9], [0])] * 3, [Truth.of(boxes, [0, 1])] * 3
    recalls = [score(found, truth, only=only).runs[0].recall for only in (None, 0, 1)]
    assert recalls == [0.5, 1, 0]
    with pytest.raises(InputError, match="score reads no images"):
        score(found, truth, pictures=True)
