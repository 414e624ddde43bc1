"""Each format that we write opens in the tools that it is for, and is read back as it was."""

import json
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from pycocotools.coco import COCO

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.io.dataset import Clip, Picture
from stable_nms_plugin.io.results.formats import WRITERS, join_coco, open_results, split_coco
from stable_nms_plugin.io.results.segmentations import with_masks
from tests.io.results import BY_SUFFIX, shared_coco, written
from tests.io.test_mot import saved

FOUND = Detections(np.float32([[10, 20, 40.1, 60], [0, 0, 8, 8]]), np.float32([0.9, 0.25]), [0, 2])
POINTS = np.random.default_rng(0).uniform([1, 1, 0], [60, 60, 1], (2, 17, 3)).round(2)
POINTS[0, 3, :2] = np.nan
DISC = np.hypot(*np.mgrid[-1:1:28j, -1:1:28j]) < 0.8
FULL = FOUND.with_values(ids=[7, 8], keypoints=POINTS, masks=np.float16([DISC, DISC]))
NAMES = ["=1+1", "bicycle", '\'-<Größe>, "a" & b']


def folder_of(*numbers):
    return Clip("frames", [Picture(Path(f"{n + 1}.png"), frame=n) for n in numbers])


def test_mot_rows_count_frames_and_pixels_from_1(tmp_path):
    path = written(tmp_path / "r.txt", [FOUND, FOUND[:0], FOUND[:1].with_values(ids=[7])])
    assert path.read_text().splitlines() == [
        "1,-1,11.0,21.0,30.1,40.0,0.9,0,-1,-1",
        "1,-1,1.0,1.0,8.0,8.0,0.25,2,-1,-1",
        "3,7,11.0,21.0,30.1,40.0,0.9,0,-1,-1",
    ]


@pytest.mark.parametrize("clip", [Clip("a.mp4"), folder_of(2, 3, 5, 6)])
@pytest.mark.parametrize("suffix", BY_SUFFIX)
def test_what_is_written_is_read_back(tmp_path, suffix, clip):
    given = {2: FULL[:0], 3: FULL, 5: FULL[:1].with_values(labels=[2]), 6: FULL}
    file = open_results(written(tmp_path / f"r{suffix}", given, NAMES, (64, 80), clip))
    frames = {frame.index: frame for frame in file.frames[0] if len(frame.detections)}
    assert list(frames) == [3, 5, 6]
    for index, frame in frames.items():
        found, own = with_masks(frame.detections, 64, str), given[index]
        assert found.boxes == pytest.approx(own.boxes) and found.scores == pytest.approx(own.scores)
        assert found.ids.tolist() == own.ids.tolist()
        assert [file.class_numbers[n] for n in found.labels] == own.labels.tolist()
        if suffix != ".txt":
            assert [file.classes[n] for n in found.labels] == [NAMES[n] for n in own.labels]
        if suffix not in (".txt", ".xml"):
            assert frame.time == index / 20
            assert np.nan_to_num(found.points) == pytest.approx(np.nan_to_num(own.points))
        if suffix in (".json", ".jsonl"):
            for pair in zip(zip(found.masks, found.boxes), zip(own.masks, own.boxes)):
                assert np.array_equal(*(paste_mask(*one, (64, 80)) for one in pair))


@pytest.mark.parametrize("suffix", BY_SUFFIX)
def test_a_video_in_which_nothing_was_found(tmp_path, suffix):
    (frames,) = open_results(written(tmp_path / f"r{suffix}", [FULL[:0]] * 2)).frames
    assert not any(len(frame.detections) for frame in frames)


@pytest.mark.parametrize("suffix", [".json", ".xml"])
def test_memory_does_not_grow_with_the_video(tmp_path, suffix):
    def peak(length):
        tracemalloc.start()
        found = (FOUND.with_values(ids=[n, -1]) for n in range(length))
        written(tmp_path / f"r{suffix}", found)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(2000) < peak(1000) + 100_000  # the text of 1,000 frames is 400,000 bytes


@pytest.mark.slow
def test_pandas_opens_the_csv(tmp_path):
    pandas = pytest.importorskip("pandas")
    path = written(tmp_path / "r.csv", [FULL[:0], FULL], NAMES, clip=folder_of(0, 1))
    first = pandas.read_csv(path).iloc[0]
    assert first[:11].tolist() == [2, 0.05, 7, 0, "'=1+1", 0.9, 10, 20, 40.1, 60, "2.png"]
    assert first[["nose_x", "nose_y", "nose_confidence"]].tolist() == POINTS[0, 0].tolist()
    assert np.isnan(first["left_ear_x"])


@pytest.mark.parametrize(
    "edit",
    [
        lambda rows: [[name.replace("_", " ").title() for name in rows[0]], *rows[1:]],
        lambda rows: [row[::-1] for row in rows],
        lambda rows: [*rows[:2], [cell.replace("person", "PERSON") for cell in rows[2]]],
        lambda rows: [rows[0], [cell.replace("person", "") for cell in rows[1]], rows[2]],
    ],
)
@pytest.mark.parametrize("count", [6, 17])
def test_a_csv_file_that_was_edited_in_a_spreadsheet(tmp_path, edit, count):
    given = FULL[1:].with_values(labels=[0], keypoints=POINTS[1:, :count])
    path = written(tmp_path / "r.csv", [given] * 2, ["person"])
    rows = edit([line.split(",") for line in path.read_text().splitlines()])
    file = open_results(saved(path, "\r\n".join(map(";".join, rows))))
    assert file.classes == ["person"]
    for frame in file.frames[0]:
        assert frame.detections.boxes.tolist() == given.boxes.tolist()
        assert frame.detections.points.tolist() == given.points.tolist()


def test_a_csv_file_cannot_change_its_points(tmp_path):
    with pytest.raises(InputError, match="frame 2: its boxes have 17 keypoints"):
        written(tmp_path / "r.csv", [FOUND, FULL])


def test_json_lines_can_be_followed(tmp_path):
    path = tmp_path / "r.jsonl"
    with path.open("w") as file:
        writer = WRITERS["jsonl"](file, Clip("camera"), ["person"])
        for index, found in enumerate([FULL[:0], FULL]):
            writer.add(Frame(0, index, None, found, size=(64, 80), time=index / 20))
            file.flush()
            line = json.loads(path.read_text().splitlines()[index])
            assert (line["frame"], len(line["detections"])) == (index + 1, len(found))
    assert line["detections"][0]["keypoints"]["left_ear"][:2] == [None, None]
    cut_off = open_results(saved(path, path.read_text() + '{"frame": 3, "det'))
    assert len(cut_off.frames[0]) == 2 and "cut off" in cut_off.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"frame": 1, "detections": []}\n' * 2, "line 2: frame 1 appears twice"),
        ('{"frame": 1, "detec\n{}\n', "line 1: is not one whole JSON object"),
        (
            '{"frame": 1, "detections": [{"box": [1,1,2,2], "score": 0}, {"box": [1,1,3,3]}]}',
            "has no score, although",
        ),
        ("[1]\n", "line 1: must be an object"),
        ('{"frame": 1, "detections": [{"box": [1, 2]}]}', "line 1: box must be"),
        ('{"frame": 1, "detections": [{"box": [1, 2, 3, 4], "keypoints": [1]}]}', "keypoints must"),
    ],
)
def test_bad_json_lines_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_results(saved(tmp_path / "r.jsonl", text))


def tracks_in_cvat(path):
    """Each track's label, and its key frames with whether they are outside."""
    root = ElementTree.parse(path).getroot()
    assert {(b.get("keyframe"), b.get("occluded")) for b in root.iter("box")} == {("1", "0")}
    return {
        track.get("id"): (track.get("label"), [b.get("frame") + b.get("outside") for b in track])
        for track in root.iter("track")
    }


def test_a_cvat_track_is_outside_after_each_run_of_frames(tmp_path):
    one = FOUND.with_values(ids=[1, -1])
    frames = [one, one[:1].with_values(labels=[1]), one[:0], one[:0], one[:1]]
    path = written(tmp_path / "r.xml", frames, ["person", "cat", "dog"])
    assert tracks_in_cvat(path) == {
        "1": ("person", ["00", "10", "21", "40"]),
        "2": ("dog", ["00", "11"]),
    }
    box = ElementTree.parse(path).find("track/box")
    assert [float(box.get(name)) for name in ("xtl", "ytl", "xbr", "ybr")] == [10, 20, 40.1, 60]


@pytest.mark.parametrize(
    ("clip", "keys"), [(Clip("a"), ["40", "90"]), (folder_of(4, 9), ["00", "10"])]
)
def test_cvat_bridges_frames_that_were_not_seen_and_counts_pictures_in_order(tmp_path, clip, keys):
    path = written(tmp_path / "r.xml", dict.fromkeys([4, 9], FULL[:1]), ["person"], clip=clip)
    assert tracks_in_cvat(path) == {"7": ("person", keys)}


def test_cvat_s_interpolation_of_few_key_frames_stays_within_a_twentieth(tmp_path):
    steps = np.arange(100)
    boxes = np.column_stack([2 * steps, 30 * np.sin(steps / 12)] * 2) + np.array([0, 50, 40, 130])
    path = written(tmp_path / "r.xml", [Detections([box], [0.9], ids=[1]) for box in boxes])
    keys = [
        int(box.get("frame")) for box in ElementTree.parse(path).iterfind(".//*[@keyframe='1']")
    ]
    between = np.transpose([np.interp(steps, keys, edge[keys]) for edge in boxes.T])
    assert len(keys) < 12 and (np.abs(between - boxes) <= np.array([40, 80] * 2) / 20 + 0.01).all()


def test_pycocotools_opens_the_json_alone_and_as_results(tmp_path, monkeypatch):
    videos = {"a": [FULL[:0], FULL], "b": [FULL[:1]], "c": [FULL[:0]]}
    path = shared_coco(tmp_path / "detections.json", videos, ["person", "bicycle"], (64, 80))
    coco = COCO(path)
    places = [(image["video_id"], image["frame_id"]) for image in coco.imgs.values()]
    assert places == [(1, 1), (1, 2), (2, 1), (3, 1)] and list(coco.anns) == [1, 2, 3]
    assert [c["name"] for c in coco.cats.values()] == ["person", "bicycle", "class 2"]
    first = coco.imgToAnns[2][0]
    assert (first["bbox"], first["score"], first["track_id"]) == ([10, 20, 30.1, 40], 0.9, 7)
    assert first["keypoint_scores"] == POINTS[0, :, 2].tolist()
    assert first["keypoints"][9:12] == [0, 0, 0] and set(first["keypoints"][2::3]) == {0, 1, 2}
    assert coco.annToMask(first).sum() == first["area"]
    assert len(coco.loadRes(json.loads(path.read_text())["annotations"]).anns) == 3
    names, limbs = coco.cats[0]["keypoints"], coco.cats[0]["skeleton"]
    joined = [{names[a - 1], names[b - 1]} for a, b in limbs]
    assert len(joined) == 19 and {"left_knee", "left_ankle"} in joined
    axes = Figure().subplots()
    monkeypatch.setattr("matplotlib.pyplot.gca", lambda: axes)
    coco.showAnns([first])
    assert axes.lines


def test_a_shared_file_is_split_and_joined_again(tmp_path):
    videos = {'a", "video_id": 7, ': [FOUND[:0], FOUND], "b": [FOUND[:0]], "c": [FOUND, FOUND[:1]]}
    path = shared_coco(tmp_path / "all.json", videos, ["person", "bicycle", "car"])
    parts = dict(split_coco(path))
    for name, frames in videos.items():
        alone = written(
            tmp_path / "one.json", frames, ["person", "bicycle", "car"], clip=Clip(name)
        )
        assert parts[name] == alone.read_text()
    with (tmp_path / "again.json").open("w") as file:
        join_coco((saved(tmp_path / "part.json", text) for text in parts.values()), file)
    assert (tmp_path / "again.json").read_text() == path.read_text()


def test_trackeval_reads_the_rows(tmp_path):
    trackeval = pytest.importorskip("trackeval")
    saved(tmp_path / "walk/gt/gt.txt", "".join(f"{n},1,11,21,30.1,40,1,1,1\n" for n in (1, 2)))
    written(saved(tmp_path / "ours/data/walk.txt", ""), [FOUND[:1].with_values(ids=[1])] * 2)
    folders = dict.fromkeys(["GT_FOLDER", "TRACKERS_FOLDER"], str(tmp_path))
    dataset = trackeval.datasets.MotChallenge2DBox(
        folders | {"SKIP_SPLIT_FOL": True, "TRACKERS_TO_EVAL": ["ours"], "SEQ_INFO": {"walk": 2}}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "walk"), "pedestrian")
    assert trackeval.metrics.HOTA().eval_sequence(data)["HOTA"] == pytest.approx(1)
