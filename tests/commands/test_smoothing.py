import json

import numpy as np
import pytest

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.api.smoothing import smooth
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.results.writers import coco_writer
from tests.io.test_mot import saved

LENGTH, MISSED = 30, 14
SEEN = [index for index in range(LENGTH) if index != MISSED]
BOXES = np.array([100, 50, 140, 150.0]) + np.random.default_rng(0).normal(0, 1, (LENGTH, 4)).round(
    1
)
TRACKED = {"frame_id": 1, "track_id": 4, "category_id": 1, "bbox": [1, 1, 5, 5], "score": 1}


def rows(template="{frame},{id},{x},{y},{w},{h},{score}", first=1, id=-1, score=0.9):
    return "".join(
        template.format(frame=n + first, id=id, x=x + 1, y=y + 1, w=r - x, h=b - y, score=score)
        + "\n"
        for n, (x, y, r, b) in zip(SEEN, BOXES[SEEN])
    )


def smoothed(folder, text, name="in.txt", **options):
    source = saved(folder / name, text)
    return smooth(
        source, folder / f"out{source.suffix}", overwrite=True, **options
    ).path.read_text()


def table(text, delimiter=","):
    return np.loadtxt(text.splitlines(), delimiter=delimiter)


def stabilised(delay, fields=lambda box: {}):
    stabilizer = VideoStabilizer(delay=delay)
    frames = [Detections([b], [0.9], **fields(b))[: int(n in SEEN)] for n, b in enumerate(BOXES)]
    return Detections.concatenate([*map(stabilizer.update, frames), *stabilizer.flush()][delay:])


def expected(delay):
    boxes = stabilised(delay).boxes
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


@pytest.mark.parametrize(("delay", "first"), [(0, 1), (5, 0)])
def test_mot_rows_get_the_stabilisers_boxes_and_an_id(tmp_path, delay, first):
    written = table(smoothed(tmp_path, rows(first=first), delay=delay))
    assert written[:, 0].tolist() == list(range(first, first + LENGTH))
    assert set(written[:, 1]) == {1}
    assert written[:, 2:6] - [1, 1, 0, 0] == pytest.approx(expected(delay), abs=1e-3)


def test_a_tables_header_ids_and_other_columns_are_kept(tmp_path):
    header = "note;frame;track;class;x;y;w;h;conf\n"
    text = rows('"a;b";{frame};{id};car;{x};{y};{w};{h};{score}', id="T7").replace(".", ",")
    first, *lines = smoothed(tmp_path, header + text, "in.csv").splitlines(True)
    assert first == header and len(lines) == LENGTH
    for number, line in enumerate(lines, 1):
        assert line.startswith(f'"a;b";{number};T7;car;') and "." not in line


@pytest.mark.parametrize("score", [-1, 0])
def test_a_tracker_that_gives_no_scores(tmp_path, score):
    written = table(smoothed(tmp_path, rows(id=12, score=score), delay=3))
    assert written[:, [1, 6]].tolist() == [[12, score]] * LENGTH


def test_confidence_and_size_apply_to_the_output(tmp_path):
    assert smoothed(tmp_path, rows(score=0.2), confidence=0.5) == ""
    written = table(smoothed(tmp_path, rows(), size=(130, 200)))
    assert written[:, 2] - 1 + written[:, 4] == pytest.approx(130, abs=0.01)


def test_fractions_of_the_picture_keep_their_precision(tmp_path):
    row = [1, 1, 0.123456, 0.2, 0.012345, 0.1, 0.9]
    assert table(smoothed(tmp_path, ",".join(map(str, row)))) == pytest.approx(row, abs=1e-6)


def test_a_long_gap_costs_nothing_and_ends_a_track(tmp_path):
    written = table(smoothed(tmp_path, "1,-1,1,1,5,5,1\n1000000,-1,1,1,5,5,1\n", hold=0))
    assert written[:, :2].tolist() == [[1, 1], [1_000_000, 2]]


def test_our_own_json_keeps_its_tables_and_smooths_keypoints(tmp_path):
    source = tmp_path / "in.json"
    with source.open("w") as file, coco_writer(file, ["cat", "dog"]) as writer:
        for video in "ab":
            for n, box in enumerate(BOXES):
                found = Detections([box], [0.9], [1], ids=[40], keypoints=[[box[:2], [0, 0]]])
                writer.write(video, n, found[: int(n in SEEN)], (640, 480))
    before = json.loads(source.read_text())
    after = json.loads(smoothed(tmp_path, source.read_text(), "in.json", delay=5))
    entries = after.pop("annotations")
    assert after == {name: before[name] for name in before.keys() - {"annotations"}}
    assert [(e["image_id"], e["frame_id"]) for e in entries] == [
        (image["id"], image["frame_id"]) for image in after["images"]
    ]
    assert {(e["track_id"], e["category_id"]) for e in entries} == {(40, 1)}
    assert len({e["id"] for e in entries}) == 2 * LENGTH
    points = np.array([e["keypoints"] for e in entries])
    steady = stabilised(5, lambda box: {"keypoints": [[box[:2], [0, 0]]]})
    assert points[:LENGTH, :2] == pytest.approx(steady.keypoints[:, 0], abs=1e-3)
    assert not points[:, 3:].any()


@pytest.mark.parametrize(
    "place", [lambda n: {"image_id": n + 1}, lambda n: {"image_id": n + 501, "frame_id": n}]
)
def test_a_plain_list_of_results(tmp_path, place):
    given = [
        place(n) | {"category_id": 3, "bbox": [x, y, r - x, b - y], "score": 0.9, "mine": "kept"}
        for n, (x, y, r, b) in zip(SEEN, BOXES[SEEN])
    ]
    entries = json.loads(smoothed(tmp_path, json.dumps(given), "in.json", delay=5))
    assert [e["bbox"] for e in entries] == pytest.approx(expected(5), abs=1e-3)
    for n, entry in enumerate(entries):
        assert entry.items() >= (place(n) | {"category_id": 3, "mine": "kept"}).items()


def test_no_file_is_lost(tmp_path):
    source, mine = saved(tmp_path / "in.txt", rows()), saved(tmp_path / "mine.txt", "mine")
    out = smooth(source, tmp_path / "out.txt").path
    smooth(source, out)
    with pytest.raises(InputError, match="--overwrite"):
        smooth(source, out, strength=0)
    smooth(source, out, strength=0, overwrite=True)
    (tmp_path / "link.txt").symlink_to(source)
    for target, message in [
        (source, "replace the input"),
        (tmp_path / "link.txt", "replace the input"),
        (mine, "not written by smooth"),
        (saved(out, "edited"), "changed since"),
    ]:
        with pytest.raises(InputError, match=message):
            smooth(source, target, overwrite=True)
    assert [path.read_text() for path in (source, mine, out)] == [rows(), "mine", "edited"]


@pytest.mark.parametrize(
    ("text", "name", "options", "message"),
    [
        (
            rows(id=1) + "30,1,1,1,5,5,1\n30,2,1,1,5,5,1",
            "in.txt",
            {},
            "line 30: id 1 appears twice",
        ),
        (json.dumps([TRACKED] * 2), "in.json", {}, r"results\[1\]: its frame already has"),
        ("1,1,1,1,5,5", "in.txt", {"confidence": 0.5}, "has no scores"),
        (rows(), "in.txt", {"delay": -1}, "delay must be"),
        ('{"images": [{"id": 1}], "annotations": []}', "in.json", {}, "video_id and a frame_id"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, text, name, options, message):
    with pytest.raises(InputError, match=message):
        smoothed(tmp_path, text, name, **options)
    assert [path.name for path in tmp_path.iterdir()] == [name]
