"""Cuts are found in the pixels of real clips, and nothing else is taken for one."""

from itertools import islice, permutations

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.video.pixels.cuts import CutFinder
from stable_nms_plugin.video.pixels.image import FrameImage

cv2 = pytest.importorskip("cv2")


def cuts_in(images):
    finder = CutFinder()
    return [n for n, image in enumerate(images) if finder.is_cut(FrameImage(image))]


def video(data, name, count):
    return list(islice(VideoFile(data / "video" / name).frames(), count))


@pytest.fixture(scope="module")
def davis(data):
    def read(file):
        with Image.open(file) as image:
            image.draft("L", (427, 240))  # decodes at half size
            return np.array(image)

    folders = sorted((data / "davis/JPEGImages/480p").iterdir())
    return {folder.name: list(map(read, sorted(folder.glob("*.jpg")))) for folder in folders}


def test_no_cut_is_found_inside_a_clip(davis, data):
    others = {name: video(data, name, 40) for name in ("walker.mp4", "cars.mp4", "again.mkv")}
    assert not {name for name, frames in (davis | others).items() if cuts_in(frames)}


def test_every_join_of_two_clips_is_found(davis):
    for first, second in permutations(davis, 2):
        assert cuts_in(davis[first][-2:] + davis[second][:2]) == [2], (first, second)


def test_another_person_before_the_same_wall_is_a_cut(data):
    assert cuts_in(video(data, "book.mkv", 12) + video(data, "again.mkv", 3)) == [12]


@pytest.mark.parametrize("name", ["camel", "car-roundabout", "dance-twirl", "parkour"])
def test_another_angle_or_a_closer_view_of_one_scene_is_a_cut(davis, name):
    frames = davis[name]
    closer = cv2.resize(frames[8][45:-45, 80:-80], frames[8].shape[::-1])
    assert cuts_in([*frames[:8], frames[-1]]) == cuts_in([*frames[:8], closer]) == [8]


@pytest.mark.parametrize("gain, offset", [(1.6, 30), (2.5, 60), (0.3, 0), (0, 255)])
def test_a_flash_or_a_dark_frame_is_no_cut(davis, gain, offset):
    for name, frames in davis.items():
        flash = (frames[6] * float(gain) + offset).clip(0, 255).astype(np.uint8)
        assert not cuts_in([*frames[:6], flash, frames[7]]), name


def test_a_fast_blurred_pan_is_no_cut(davis):
    steps = [0, 0, 0, 0, 0, 0, 10, 30, 55, 55, 20, 0]  # up to a fifth of the width in a frame
    for name, frames in davis.items():
        views = [
            cv2.blur(frame, (1 + step // 2, 1))[40:190, left : left + 250]
            for frame, step, left in zip(frames, steps, np.cumsum(steps))
        ]
        assert not cuts_in(views), name


def test_a_cut_through_black_is_found_where_the_new_shot_starts(davis):
    black = np.zeros_like(davis["dog"][0])
    assert cuts_in([black, *davis["dog"][:3], black, black, *davis["camel"][:2]]) == [6]


def test_the_answer_is_kept_in_the_frame_and_believed(photo):
    finder, frames = CutFinder(), [FrameImage(image) for image in (photo, photo[::-1], photo[:99])]
    assert list(map(finder.is_cut, frames)) == [one.cut for one in frames] == [False, True, True]
    assert CutFinder().is_cut(frames[1]) and not finder.is_cut(None)
