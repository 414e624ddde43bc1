import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.rle import rle_of_pixels
from stable_nms_plugin.io.discover import read_dataset
from tests.io.layouts import image, write

BOX = "0 0.5 0.5 0.5 0.25"


def folder_with(root, rows, config="names: [cat, dog]"):
    image(root / "images/val/a.jpg", (80, 40))
    write(root / "labels/val/a.txt", rows)
    if config:
        write(root / "data.yaml", f"val: images/val\n{config}")
    return root


def first_truth(dataset):
    return dataset.clips[0].pictures[0].truth


@pytest.mark.parametrize(
    ("rows", "config"),
    [
        (f"\ufeff\r\n{BOX} \r\n", "names: [cat]"),
        ("# by hand\n0.0\t5e-1  .5 0.5 0.25", "nc: 1"),
        ("0 0.25 0.375 0.75 0.375 0.75 0.625", "names: [cat]"),
        (f"{BOX} 0.1 0.1 0.9 0.9", "names: [cat]\nkpt_shape: [2, 2]"),
        (f"{BOX} 0.1 0.1 2.0 0 0 0", None),
    ],
)
def test_boxes_polygons_and_keypoints(tmp_path, rows, config):
    truth = first_truth(read_dataset(folder_with(tmp_path, rows, config)))
    assert truth.boxes.tolist() == [[20, 15, 60, 25]]


@pytest.mark.parametrize(
    ("points", "shape", "flag"),
    [("0.1 0.5 1 0.3 0.3 0", "[2, 3]", 1), ("0.1 0.5 0 0", "[2, 2]", 2)],
)
def test_keypoints_are_kept(tmp_path, points, shape, flag):
    folder_with(tmp_path, f"{BOX} {points}\n{BOX}", f"nc: 1\nkpt_shape: {shape}")
    truth = first_truth(read_dataset(tmp_path))
    assert truth.keypoints.tolist() == [[[8, 20, flag], [0, 0, 0]], [[0, 0, 0]] * 2]
    assert truth.masks is None


def test_a_polygon_is_kept_as_a_mask(tmp_path):
    rows = f"0 0.25 0.25 0.75 0.25 0.75 0.5 0.5 0.5 0.5 1 0.25 1\n{BOX}"
    mask, none = first_truth(read_dataset(folder_with(tmp_path, rows))).masks
    expected = np.zeros((40, 80), bool)
    expected[10:20, 20:60] = expected[20:, 20:40] = True
    assert (mask, none) == (rle_of_pixels(expected), None)


def test_fractions_are_of_the_upright_image(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image(folder_with(tmp_path, BOX) / "images/val/a.jpg", (40, 80), exif=exif)
    assert first_truth(read_dataset(tmp_path)).boxes.tolist() == [[20, 15, 60, 25]]


def test_a_config_with_old_line_ends_and_an_unusual_name(tmp_path):
    write(folder_with(tmp_path, BOX, None) / "pets.yml", "val: images/val\rnames: [cat]\r")
    assert read_dataset(tmp_path).classes == ("cat",)


def test_class_names_stay_text(tmp_path):
    dataset = read_dataset(folder_with(tmp_path, BOX, "names: {0: no, 1: 007, 3: 1.50}"))
    assert dataset.classes == ("no", "007", "class 2", "1.50")


def test_classes_without_names_are_numbered_as_the_detector_numbers_them(tmp_path):
    dataset = read_dataset(folder_with(tmp_path, "2" + BOX[1:], None))
    assert first_truth(dataset.labelled_as(["cat", "dog", "bird"])).labels.tolist() == [2]
    assert "taken to be the detector's" in dataset.notes[0]


def test_files_without_a_partner_are_named(tmp_path):
    folder_with(tmp_path, BOX)
    image(tmp_path / "images/val/empty.jpg")
    write(tmp_path / "labels/val/gone.txt", BOX)
    write(tmp_path / "images/val/spoilt.jpg")
    write(tmp_path / "labels/val/spoilt.TXT", BOX)
    dataset = read_dataset(tmp_path)
    assert [len(clip.pictures[0].truth) for clip in dataset.clips] == [1, 0, 0]
    names = [note.rpartition(": ")[2] for note in dataset.notes]
    assert names == ["empty.jpg.", "spoilt.jpg.", "gone.txt."]


@pytest.mark.parametrize(
    ("rows", "config", "message"),
    [
        (f"{BOX}\n0 40 20 40 10", "nc: 1", "a.txt, line 2: coordinates must be fractions"),
        (f"{BOX} 0.9", "nc: 1", "line 1: has 6 columns.*score"),
        (f"{BOX} 0 0", "nc: 1\nkpt_shape: [2, 3]", "has 7 columns.*11 with keypoints"),
        (f"{BOX} 30 20", "nc: 1\nkpt_shape: [1, 2]", "line 1: coordinates must be fractions"),
        (BOX, "nc: 1\nkpt_shape: [2, 4]", "2 or 3 values each"),
        ("0,0.5,0.5,0.5,0.5", "nc: 1", "separated by spaces"),
        ("cat" + BOX[1:], "nc: 1", "the class must be a finite number"),
        ("1" + BOX[1:], "names: [cat]", r"class 1 is outside 0 to 0, the classes in .*data.yaml"),
        (f"{BOX}\n\0\0\0", "nc: 1", "line 2: contains a NUL byte"),
        ("0 0.5 0.5 -0.1 0.2", "nc: 1", "nothing to score.*1 with a width or height"),
        (BOX, "nc: 3\nnames: [cat]", "'nc' is 3, but 'names' has 1"),
        (BOX, "names: [cat", "data.yaml, line 2: not valid YAML"),
        (BOX, "names: [[cat]]", "'names' must be one value or a list"),
        (BOX, "names: [cat]\nval: gone", "'val' is gone, which was not found"),
    ],
)
def test_bad_files_are_named(tmp_path, rows, config, message):
    with pytest.raises(InputError, match=message):
        read_dataset(folder_with(tmp_path, rows, config))
