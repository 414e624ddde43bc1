import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.rle import rle_of_pixels
from stable_nms_plugin.io.discover import read_dataset
from tests.io.layouts import image, write

NUMBERS = np.zeros((20, 30), np.uint8)
NUMBERS[2:6, 3:9], NUMBERS[10:20, 25:30], NUMBERS[0] = 1, 3, 255


def with_palette(numbers):
    masks = Image.fromarray(numbers)
    masks.putpalette(np.arange(768, dtype=np.uint8).tobytes())
    return masks


def video(root, name, masks, frames=range(3), labelled=None, resolution="480p"):
    (root / "Annotations" / resolution / name).mkdir(parents=True)
    for frame in frames:
        image(root / "JPEGImages" / resolution / name / f"{frame:05}.jpg", (30, 20))
    for frame in frames if labelled is None else labelled:
        masks.save(root / "Annotations" / resolution / name / f"{frame:05}.png")


@pytest.mark.parametrize("mode", ["L", "LA", "1", "RGB"])
def test_davis_2016_has_one_white_object_and_lists_frames(tmp_path, mode):
    for name in ("bear", "dog"):
        video(tmp_path / "DAVIS", name, Image.fromarray(NUMBERS == 1).convert(mode))
    for split, name in ("train", "bear"), ("val", "dog"):
        line = f"/JPEGImages/480p/{name}/00000.jpg /Annotations/480p/{name}/00000.png \n"
        write(tmp_path / f"DAVIS/ImageSets/480p/{split}.txt", line)
    (clip,) = read_dataset(tmp_path).clips
    truth = clip.pictures[2].truth
    assert (clip.name, clip.frame_numbers, truth.boxes.tolist()) == (
        "dog",
        [0, 1, 2],
        [[3, 2, 9, 6]],
    )
    assert (truth.masks[0], truth.areas[0]) == (rle_of_pixels(NUMBERS == 1), 24)


def test_davis_2017_numbers_its_objects_and_lists_videos(tmp_path):
    for name in ("bear", "dog"):
        video(tmp_path, name, with_palette(NUMBERS), resolution="Full-Resolution")
    write(tmp_path / "ImageSets/2017/train.txt", "bear\ngone\n")
    write(tmp_path / "ImageSets/2017/val.txt", "dog\n")
    dataset = read_dataset(tmp_path, "train")
    (clip,) = dataset.clips
    truth = clip.pictures[0].truth
    assert (clip.name, truth.ids.tolist(), truth.areas.tolist()) == ("bear", [1, 3], [24, 50])
    assert dataset.notes[-1].endswith("were not found: gone.")


def test_frames_without_masks_are_left_out_and_the_rest_keep_their_numbers(tmp_path):
    video(tmp_path, "a", with_palette(NUMBERS), range(6), [1, 5], resolution="")
    dataset = read_dataset(tmp_path)
    assert dataset.clips[0].frame_numbers == [1, 5] and "left out: a." in dataset.notes[-1]


def test_masks_that_cannot_be_used(tmp_path):
    video(tmp_path / "test-dev", "a", with_palette(NUMBERS), labelled=[0])
    with pytest.raises(InputError, match="only one frame of each video"):
        read_dataset(tmp_path / "test-dev")
    video(tmp_path / "colour", "a", with_palette(NUMBERS).convert("RGB"))
    with pytest.raises(InputError, match=r"00000\.png: is a colour image"):
        read_dataset(tmp_path / "colour")


def test_a_detection_of_any_class_can_find_an_object(tmp_path):
    video(tmp_path, "a", with_palette(NUMBERS))
    dataset = read_dataset(tmp_path).labelled_as(["person", "dog"])
    found = Detections([[3, 2, 9, 6]], [0.9], [1])
    assert dataset.as_scored(found).labels[0] == dataset.clips[0].pictures[0].truth.labels[0]
    assert dataset.unknown_to(["person", "dog"]) == []
    assert dataset.without_labels().as_scored(found) is found
