"""Correcting what was hidden, and making the video again."""

import csv
from xml.etree import ElementTree

import numpy as np
import pytest

from stable_nms_plugin import InputError, render, run
from stable_nms_plugin.io.media.video import VideoFile
from tests.commands.support import scene
from tests.io.videos import record
from tests.support import command

pytest.importorskip("cv2")
LEFT, MIDDLE, RIGHT = [10, 5, 40, 30], [60, 5, 90, 30], [110, 5, 140, 30]


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    clip = record(folder / "clip.mp4", list(scene(20)))
    formats = "csv,cvat,coco,jsonl,mot"
    run(lambda image: ([LEFT, MIDDLE], [0.9, 0.6]), clip, folder, blur=True, format=formats)
    return folder


def places_hidden(video):
    """For each frame, a letter for each of the three places that has lost its detail."""

    def is_smooth(frame, box):
        return (
            np.abs(np.diff(frame[box[1] : box[3], box[0] : box[2]].astype(int), axis=1)).mean() < 2
        )

    places = list(zip("LMR", (LEFT, MIDDLE, RIGHT)))
    frames = VideoFile(video).frames()
    return ["".join(name for name, box in places if is_smooth(frame, box)) for frame in frames]


@pytest.mark.parametrize("suffix", ["csv", "xml", "json", "jsonl", "txt"])
def test_every_format_gives_the_hidden_video_again(hidden, tmp_path, suffix):
    result = render(hidden / "clip.mp4", hidden / f"detections.{suffix}", tmp_path, blur=True)
    assert (result.frames, result.hidden_objects, result.review.exists()) == (20, 2, True)
    assert places_hidden(result.video) == places_hidden(hidden / "steady.mp4") == ["LM"] * 20


def test_rows_are_added_and_dropped_in_a_spreadsheet(hidden, tmp_path):
    """A row that a person adds has no id, class or score, and a weak row is hidden too."""
    with (hidden / "detections.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["track_id"] == "1"]
    rows[0]["score"], corners = "0.01", dict(zip(["x_min", "y_min", "x_max", "y_max"], RIGHT))
    rows += [{"frame": number, **corners} for number in (3, 4)]
    with (edited := tmp_path / "edited.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    result = render(hidden / "clip.mp4", edited, tmp_path / "out", blur=True)
    assert places_hidden(result.video) == ["L"] * 2 + ["LR"] * 2 + ["L"] * 16


def test_a_track_that_was_added_in_cvat_is_hidden_between_its_key_frames(hidden, tmp_path):
    tree = ElementTree.parse(hidden / "detections.xml")
    track = ElementTree.SubElement(tree.getroot(), "track", id="7", label="class 0")
    corners = dict(zip(["xtl", "ytl", "xbr", "ybr"], map(str, RIGHT)))
    for frame, outside in ("5", "0"), ("15", "1"):
        ElementTree.SubElement(track, "box", corners, frame=frame, outside=outside, keyframe="1")
    tree.write(tmp_path / "annotations.xml")
    result = render(hidden / "clip.mp4", tmp_path / "annotations.xml", tmp_path / "out", blur=True)
    assert places_hidden(result.video) == ["LM"] * 5 + ["LMR"] * 10 + ["LM"] * 5


def test_the_command_leaves_one_object_visible_or_draws(hidden, tmp_path):
    words = ["render", "--data", hidden / "clip.mp4", "--detections", hidden / "detections.csv"]
    assert "Hid 1 object," in command(*words, "--blur", "--except", "1", "--out", tmp_path / "a")
    assert places_hidden(tmp_path / "a/steady.mp4") == ["M"] * 20
    command(*words, "--draw", "boxes", "--confidence", "0.7", "--out", tmp_path / "b")
    frame = next(VideoFile(tmp_path / "b/steady.mp4").frames())
    assert frame[10:25, 9:12].max() > 150 > frame[10:25, 59:62].max()


@pytest.mark.parametrize(
    ("name", "length", "width", "options", "message"),
    [
        ("csv", 10, 160, {}, "it ends at frame 20, and the video at frame 10"),
        ("json", 25, 160, {}, "it ends at frame 20, and the video at frame 25"),
        ("json", 20, 200, {}, "its frames are 160 × 96 pixels"),
        ("csv", 20, 160, {"except_": "1,9"}, "has no object with the id 9"),
    ],
)
def test_what_does_not_fit_is_refused(hidden, tmp_path, name, length, width, options, message):
    other = record(tmp_path / "other.mp4", list(scene(length, width)))
    with pytest.raises(InputError, match=message):
        render(other, hidden / f"detections.{name}", tmp_path / "out", blur=True, **options)
    assert not list(tmp_path.glob("out/*.mp4"))


def test_a_result_file_is_no_detector(hidden, tmp_path):
    with pytest.raises(InputError, match="stable-nms render"):
        run(hidden / "detections.csv", hidden / "clip.mp4", tmp_path)


def test_only_the_objects_that_are_shown_get_a_number_and_a_track_in_cvat(hidden, tmp_path):
    def detect(image):
        return [LEFT, MIDDLE, RIGHT], [0.1, 0.9, 0.8], [0, 1, 0]

    options = {"classes": "cat,dog", "only": "cat", "format": "csv,cvat", "video": False}
    run(detect, hidden / "clip.mp4", tmp_path, **options)
    with (tmp_path / "detections.csv").open() as file:
        assert {(row["track_id"], row["score"]) for row in csv.DictReader(file)} == {
            ("-1", "0.1"),
            ("1", "0.8"),
        }
    tree = ElementTree.parse(tmp_path / "detections.xml")
    assert [track.get("label") for track in tree.iter("track")] == ["cat"]
