import json
import os

import pytest

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.files import printable, read_json, read_lines
from stable_nms_plugin.io.media.folders import find_media
from tests.io.layouts import image, write


def folder_with(root, *names):
    for name in names:
        write(root / name)
    return root


def media(root):
    return [file.relative_to(root).as_posix() for file in find_media(root).files]


def test_a_folder_in_natural_order_names_the_files_that_it_leaves_out(tmp_path):
    folder_with(tmp_path, "10.JPG", "9.jpeg", "мои фото/1.png", "._9.jpeg", "notes.txt", "a.dcm")
    dataset = read_dataset(folder_with(tmp_path, "@eaDir/9.jpeg", "Thumbs.db"))
    assert [clip.name for clip in dataset.clips] == ["9.jpeg", "10.JPG", "1.png"]
    assert dataset.notes[0].endswith("or labels: a.dcm, notes.txt.")


def test_thumbnails_do_not_hide_videos(tmp_path):
    pytest.importorskip("av")
    videos = ["a.mp4", "day 2/a.mp4", "day 2/b.MTS", "day 2/c.mpeg"]
    thumbnails = ["a.jpg", "a.mp4.png", "cover.jpg", "day 2/b.jpg", "day 2/c-thumb.jpg", "x.jpg"]
    dataset = read_dataset(folder_with(tmp_path, *videos, *thumbnails))
    assert (dataset.moving, [clip.name for clip in dataset.clips]) == (True, videos)
    assert "these images were left out: a.jpg" in dataset.notes[0]


def test_a_video_among_photos_is_named(tmp_path):
    dataset = read_dataset(folder_with(tmp_path, "1.jpg", "2.jpg", "3.mov"))
    assert len(dataset.clips) == 2 and dataset.notes[0].endswith("videos were left out: 3.mov.")


def test_linked_folders_are_read_once_and_loops_end(tmp_path):
    root = folder_with(tmp_path, "set/real/a.jpg", "disk/b.jpg", "beside.jpg") / "set"
    links = {"again": root / "real", "far": tmp_path / "disk", "real/up": root, "top": tmp_path}
    for name, target in (links | {"self": root / "self"}).items():
        (root / name).symlink_to(target)
    assert media(root) == ["far/b.jpg", "real/a.jpg"]


@pytest.mark.parametrize(
    ("marker", "record", "ours"),
    [
        ("results.json", {}, ["before_after.png", "comparison.mp4", "results-scores.csv"]),
        ("run.json", {"files": {"x.steady.mp4": [], "gt.txt": []}}, ["x.steady.mp4", "gt.txt"]),
    ],
)
def test_our_own_reports_are_not_data(tmp_path, marker, record, ours):
    folder_with(tmp_path, "a.jpg", "theirs/b.jpg", *ours, *(f"out/{name}" for name in ours))
    for folder in (tmp_path, tmp_path / "out"):
        write(folder / marker, json.dumps({"format": 1} | record))
    write(tmp_path / "theirs" / marker, '{"accuracy": 1}')
    assert [clip.name for clip in read_dataset(tmp_path).clips] == ["a.jpg", "b.jpg"]
    with pytest.raises(InputError, match="out: is a folder of results"):
        read_dataset(tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"shapes": [{"label": "cat", "points": [], "shape_type": "rectangle"}]}'),
        ("_annotations.createml.json", '[{"image": "a.jpg", "annotations": []}]'),
        ("project-1.json", '[{"data": {"image": "a.jpg"}, "annotations": [{"result": []}]}]'),
        ("train.csv", "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,3,4"),
        ("list.txt", "photos/a.jpg 1,2,3,4,0"),
        ("kitti/a.txt", "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12"),
        ("cats.tfrecord", ""),
        ("gt.mat", ""),
        ("result.json", ""),
    ],
)
def test_labels_that_cannot_be_read_are_not_skipped_in_silence(tmp_path, name, text):
    write(folder_with(tmp_path, "a.jpg") / name, text)
    with pytest.raises(InputError, match=rf"cannot be read \({name}\).*--labels none"):
        read_dataset(tmp_path)
    dataset = read_dataset(tmp_path, labels=False)
    assert (len(dataset.clips), dataset.classes) == (1, None)


def test_captions_settings_and_results_are_not_labels(tmp_path):
    write(folder_with(tmp_path, "a.jpg") / "a.txt", "2 cats on a sofa")
    write(tmp_path / "config.yaml", "camera:\n  names: [front]")
    write(tmp_path / "labels.txt", "cat\ndog")
    write(tmp_path / "unlabelled/settings.json", "{}")
    write(tmp_path / "README.txt", "Draw a bounding box around each cat.")
    found = {"images": [{"id": 1}], "annotations": [{"image_id": 1, "bbox": [], "score": 1}]}
    write(tmp_path / "found.json", json.dumps(found))
    dataset = read_dataset(tmp_path)
    assert dataset.classes is None and "found.json" in dataset.notes[0]


def test_a_name_that_is_not_utf_8_is_read_and_can_be_printed(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    file = image(tmp_path / f"{name}.jpg")
    image(tmp_path / f"{name}_x.jpg")
    write(tmp_path / f"{name}.txt", "0 0.5 0.5 1 1")
    dataset = read_dataset(tmp_path)
    assert (dataset.clips[0].name, dataset.clips[0].files) == ("caf\\xe9.jpg", [file])
    assert dataset.notes[1].endswith("caf\\xe9_x.jpg.") and printable("é\ud800") == "é\\ud800"


@pytest.mark.parametrize("read", [read_lines, read_json])
def test_nul_bytes_are_named(tmp_path, read):
    with pytest.raises(InputError, match=r"a.txt, line 2: .*NUL byte"):
        read(write(tmp_path / "a.txt", "[1, 2,\n\0\0\0\0"))


@pytest.mark.parametrize(("split", "message"), [("", "is empty"), ("val", "no labelled splits")])
def test_a_split_that_cannot_take_effect_is_refused(tmp_path, split, message):
    with pytest.raises(InputError, match=message):
        read_dataset(folder_with(tmp_path, "a.jpg"), split)
