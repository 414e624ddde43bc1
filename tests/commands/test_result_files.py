import json
import re
from itertools import islice

import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.engine.result_files import read_result_files
from stable_nms_plugin.io.media.video import VideoFile, write_video
from stable_nms_plugin.measures import accuracy, stability
from stable_nms_plugin.measures.lag import lag
from stable_nms_plugin.measures.stability import Scoring
from tests.docs import follow
from tests.io.results import BY_SUFFIX, written
from tests.io.test_mot import saved, walk

STILLS = """{"images": [{"id": 1}], "categories": [{"id": 1, "name": "cat"}],
"annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 5, 5]}]}"""


def runs_of(truth, *detections, **scoring):
    files = read_result_files(truth, detections, Scoring(**scoring))
    return [frames for _, frames in files.runs], files.notes


def test_all_files_that_we_write_score_alike(tmp_path):
    truth = saved(tmp_path / "gt.txt", walk(range(1, 21)))
    boxes = [[4 + 5 * index, 9, 44 + 5 * index, 89] for index in range(20)]
    found = [Detections([b, b], [0.8, 0.9], [0, 1])[: 2 * (n > 0)] for n, b in enumerate(boxes)]
    paths = [written(tmp_path / f"r{end}", found, ["person", "bicycle"]) for end in BY_SUFFIX]
    for frames in runs_of(truth, *paths)[0]:
        assert (stability(frames)["recall"], stability(frames)["CPE"]) == (0.95, 0)
        assert accuracy(frames)["AP"] == pytest.approx(0.95, abs=0.01)
    for frames in runs_of(None, *paths)[0]:
        assert [f.detections.boxes.tolist() for f in frames] == [d.boxes.tolist() for d in found]
        assert frames[1].detections.labels.tolist() == [0, 1]


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".csv"])
def test_frames_get_the_times_of_their_file(tmp_path, suffix):
    found = [Detections([[1, 1, 9, 9]], [1.0])[: int(n not in (0, 3))] for n in range(6)]
    (frames,), _ = runs_of(None, written(tmp_path / f"r{suffix}", found))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(6) / 20)


def test_frames_get_their_times_from_the_rate_of_the_labels(tmp_path):
    saved(tmp_path / "seqinfo.ini", "[Sequence]\nframeRate=10\n")
    saved(tmp_path / "gt/gt.txt", walk([1, 2, 3]))
    (frames,), _ = runs_of(tmp_path, saved(tmp_path / "r.txt", walk([1, 2, 3])))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize(
    ("frames", "recall"),
    [
        (range(1, 41, 10), 1),
        ([1, 4, 7, 13, 16, 19, 22, 25, 28, 31, 34, 37, 40], 13 / 14),
        ([1, 4, 7], 3 / 14),
        (range(1, 41, 2), 0.5),  # one object that flickers
        ([1, 9, 30], 3 / 40),
    ],
)
def test_results_with_a_regular_step_are_scored_at_that_rate(tmp_path, frames, recall):
    truth = saved(tmp_path / "gt.txt", walk(range(1, 41)))
    (scored,), notes = runs_of(truth, saved(tmp_path / "r.txt", walk(frames)))
    assert stability(scored)["recall"] == pytest.approx(recall)
    assert any("lower rate" in note for note in notes) == (len(scored) < 40)


def test_without_labels_a_regular_step_leaves_no_empty_frames(tmp_path):
    (frames,), _ = runs_of(None, saved(tmp_path / "r.txt", walk([1, 3, 6, 8, 11, 13]) * 2))
    assert [len(frame.detections) for frame in frames] == [2] * 6


@pytest.mark.parametrize(
    ("row", "cause", "header"),
    [
        ("{n},1,{x},50,{right},80", "corner at the bottom right", "x1,y1,x2,y2"),
        ("{n},1,{middle},65,20,30", "are the centre", "cx,cy,w,h"),
        ("{n},1,50,{x},30,20", "x and y change places", None),
        ("{n},1,{before},49,20,30", "count from 0 and not from 1", None),
        ("{earlier},1,{x},50,20,30", "one frame later", None),
        ("{later},1,{x},50,20,30", "one frame earlier", None),
    ],
)
def test_a_message_names_the_cause_of_a_misfit(tmp_path, row, cause, header):
    def rows(template, frames):
        places = [(n, 100 + 6 * n) for n in frames]
        return "".join(
            template.format(
                n=n, x=x, right=x + 20, middle=x + 10, before=x - 1, earlier=n - 2, later=n + 1
            )
            + ",0.9\n"
            for n, x in places
        )

    truth = saved(tmp_path / "gt.txt", rows("{n},1,{x},50,20,30", range(1, 9)))
    text = rows(row, range(2, 8))
    _, notes = runs_of(truth, saved(tmp_path / "r.txt", text))
    assert cause in notes[-1]
    if header:
        given = f"frame,id,{header},score"
        (frames,), later = runs_of(truth, saved(tmp_path / "r.txt", f"{given}\n{text}"))
        assert given in notes[-1] and not later and stability(frames)["recall"] == 0.75


@pytest.mark.parametrize(("key", "cause"), [("image_id", "other images"), ("category_id", "class")])
def test_a_message_names_a_wrong_join(tmp_path, key, cause):
    ids = [1, 2, 3]
    boxes = [{"id": n, "image_id": n, "category_id": n, "bbox": [30 * n, 5, 9, 9]} for n in ids]
    names = [{"id": n, "name": f"kind {n}"} for n in ids]
    labels = {"images": [{"id": n} for n in ids], "categories": names, "annotations": boxes}
    truth = saved(tmp_path / "gt.json", json.dumps(labels))
    found = [box | {"score": 1, key: box[key] % 3 + 1} for box in boxes]
    assert cause in runs_of(truth, saved(tmp_path / "r.json", json.dumps(found)))[1][-1]


def test_a_real_tracker_raises_no_doubt_but_real_labels_that_are_a_frame_late_do(data, tmp_path):
    truth = data / "mot/MOT16-11"
    rows = np.loadtxt(truth / "gt/gt.txt", delimiter=",")
    late = rows[(rows[:, 0] < 900) & (rows[:, 7] == 1), :7] + np.eye(7)[0]
    np.savetxt(tmp_path / "late.txt", late)
    _, notes = runs_of(truth, truth / "results.txt", tmp_path / "late.txt")
    assert len(notes) == 1 and "late.txt" in notes[0] and "one frame earlier" in notes[0]


@pytest.mark.parametrize("labelled", [False, True])
def test_only_keeps_some_classes(tmp_path, labelled):
    found = [Detections([[0, 0, 9, 9], [20, 0, 29, 9]], [1, 1], [0, 1], ids=[1, 2])] * 2
    path = written(tmp_path / "r.xml", found, ["person", "car"])
    ((_, frames),) = read_result_files(
        path if labelled else None, [path], Scoring(), only="car"
    ).runs
    assert frames[0].detections.boxes.tolist() == [[20, 0, 29, 9]]
    assert not labelled or frames[0].truth.labels.tolist() == [1]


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
def test_the_page_on_result_files(data, tmp_path, monkeypatch, capsys):
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    frames = VideoFile(data / "video/TUD-Campus.mp4").frames()
    write_video(tmp_path / "clip.mp4", islice(frames, 6), 25)
    (tmp_path / "yolov8n-seg.onnx").symlink_to(data / "weights/yolov8n-seg.onnx")
    for name in ("gt/gt.txt", "results.txt"):
        lines = (data / "mot/MOT16-11" / name).read_text().splitlines(True)
        start = "".join(line for line in lines if int(line.split(",")[0]) <= 200)
        saved(tmp_path / "data/MOT16-11" / name, start)
    follow("result-files.md", monkeypatch, {"patience=10": "patience=0.5"})
    printed = capsys.readouterr().out
    assert re.search(r"^1 +person +0.20* ", printed, re.M) and re.search(
        r"^0.2 [3-9]$", printed, re.M
    )
    runs, _ = runs_of(
        None, *(tmp_path / f"people/detections.{end}" for end in ("csv", "xml", "jsonl"))
    )
    boxes = [[sorted(frame.detections.boxes.tolist()) for frame in frames] for frames in runs]
    assert boxes[0] == boxes[1] == boxes[2] and len(boxes[0]) == 6
    scored, unlabelled = (
        json.loads((tmp_path / name / "results.json").read_text())["runs"]
        for name in ("scored", "unlabelled")
    )
    assert scored[1]["stability"]["FE"] < scored[0]["stability"]["FE"]
    assert abs(unlabelled[1]["lag"]) < 1
