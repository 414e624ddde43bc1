import json

import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.engine.result_files import read_result_files
from stable_nms_plugin.io.results.writers import coco_writer, write_mot_frame
from stable_nms_plugin.measures import accuracy, stability
from stable_nms_plugin.measures.stability import Scoring
from stable_nms_plugin.measures.video import lag
from tests.docs import follow
from tests.io.test_mot import saved, walk

STILLS = """{"images": [{"id": 1}], "categories": [{"id": 1, "name": "cat"}],
"annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}]}"""


def runs_of(truth, *detections, **scoring):
    files = read_result_files(truth, detections, Scoring(**scoring))
    return [frames for _, frames in files.runs], files.notes


def test_both_files_that_we_write_score_alike(tmp_path):
    truth = saved(tmp_path / "gt.txt", walk(range(1, 21)))
    paths = tmp_path / "detections.txt", tmp_path / "detections.json"
    with (
        paths[0].open("w") as rows,
        paths[1].open("w") as file,
        coco_writer(file, ["person", "bicycle"]) as writer,
    ):
        for index in range(20):
            box = [4 + 5 * index, 9, 44 + 5 * index, 89]
            found = Detections([box, box], [0.8, 0.9], [0, 1])[: 2 * (index > 0)]
            write_mot_frame(rows, index, found)
            writer.write("video", index, found, (640, 480))
    for frames in runs_of(truth, *paths)[0]:
        assert (stability(frames)["recall"], stability(frames)["CPE"]) == (0.95, 0)
        assert accuracy(frames)["AP"] == pytest.approx(0.95, abs=0.01)
    assert lag(*runs_of(None, *paths)[0], 0.3) == 0


def test_frames_with_no_rows_cost_nothing(tmp_path):
    truth = saved(tmp_path / "gt.txt", "1,1,1,1,5,5,1,1,1\n100000,1,1,1,5,5,1,1,1\n")
    found = saved(tmp_path / "r.txt", "1,1,1,1,5,5,1\n70000,1,1,1,5,5,1\n")
    (frames,), _ = runs_of(truth, found)
    assert [frame.index for frame in frames] == [0, 69_999, 99_999]
    assert len(runs_of(None, found)[0][0]) < 300


@pytest.mark.parametrize("first", [0, 1])
def test_without_labels_the_files_are_lined_up_with_the_first(tmp_path, first):
    raw = saved(tmp_path / "raw.txt", walk(range(20), first, "0.9"))
    late = saved(tmp_path / "late.txt", walk(range(1, 20), first, "0.9,0,-1,-1", left=-10))
    assert lag(*runs_of(None, raw, late)[0], 0.3) == pytest.approx(2)


@pytest.mark.parametrize(
    ("option", "scoring"),
    [
        ("--iou", {"iou_threshold": 0.7}),
        ("--matching", {"matching": "optimal"}),
        ("--area", {"area": True}),
    ],
)
def test_options_of_the_stability_error_need_labelled_video(tmp_path, option, scoring):
    for truth in (saved(tmp_path / "gt.json", STILLS), None):
        with pytest.raises(InputError, match=option):
            runs_of(truth, saved(tmp_path / "r.json", "[]"), **scoring)


@pytest.mark.parametrize(
    ("row", "reason"), [("1,1,1,1,5,5,0,1,1", "flag of 0"), ("1,1,9,9,-5,5,1,1,1", "negative")]
)
def test_labels_that_leave_nothing_to_score_say_why(tmp_path, row, reason):
    with pytest.raises(InputError, match=f"nothing to score.*{reason}"):
        runs_of(saved(tmp_path / "gt.txt", row), saved(tmp_path / "r.txt", ""))


def test_results_that_leave_nothing_to_score_say_why(tmp_path):
    truth, empty = saved(tmp_path / "gt.txt", walk([1])), saved(tmp_path / "empty.txt", "")
    unscored = saved(tmp_path / "r.txt", walk([1], tail="-1"))
    _, notes = runs_of(truth, empty, unscored, score_threshold=0.5)
    assert "has no detections" in notes[0] and "highest score is -1" in notes[1]


@pytest.mark.slow
def test_the_page_on_result_files(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("gt/gt.txt", "results.txt"):
        lines = (data / "mot/MOT16-11" / name).read_text().splitlines(True)
        start = "".join(line for line in lines if int(line.split(",")[0]) <= 200)
        saved(tmp_path / "data/MOT16-11" / name, start)
    follow("result-files.md", monkeypatch)
    scored, unlabelled = (
        json.loads((tmp_path / name / "results.json").read_text())["runs"]
        for name in ("scored", "unlabelled")
    )
    assert scored[1]["stability"]["FE"] < scored[0]["stability"]["FE"]
    assert abs(unlabelled[1]["lag"]) < 1
