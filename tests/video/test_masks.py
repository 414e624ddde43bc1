import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.core.masks import paste_mask
from stable_nms_plugin.measures.shapes import MaskJitter
from stable_nms_plugin.measures.sums import figure_of
from stable_nms_plugin.video.pixels import flow
from stable_nms_plugin.video.pixels.image import FrameImage

cv2 = pytest.importorskip("cv2")
SIZE = 240, 160
STEPS = (np.arange(64) + 0.5) / 64


def texture(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 400, SIZE[::-1]), (0, 0), 3)
    return (128 + noise).clip(0, 255).astype(np.uint8)


def ball(t, noise=0.0, seed=0):
    """A frame in which a ball has rolled for this long, its true mask, and its detection."""
    rng, middle = np.random.default_rng([seed, t]), np.array([60 + 4 * t, 80])
    true = np.hypot(*(np.mgrid[: SIZE[0], : SIZE[1]].T + 0.5 - middle).T).T < 35
    image = np.where(true, np.roll(texture(seed + 1), 4 * t, 1), texture(seed))
    middle = middle + rng.normal(0, noise, 2)
    box = np.r_[middle - 36, middle + 36]
    mask = np.hypot(*np.meshgrid(STEPS - 0.5, STEPS - 0.5)) < 35 / 72
    return image, true, Detections([box], [0.9], masks=np.float16([mask]))


def play(frames, **options):
    stabilizer = VideoStabilizer(**options)
    results = [stabilizer.update(found, image=image) for image, _, found in frames]
    return results[stabilizer.delay :] + stabilizer.flush()


def pasted(found):
    return paste_mask(found.masks[0], found.boxes[0], SIZE)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("delay", [0, 4])
def test_without_pixels_a_mask_stays_where_it_was_detected(delay):
    frames = [(None, *ball(t, noise=3)[1:]) for t in range(25)]
    for (_, _, found), steady in zip(frames, play(frames, delay=delay)):
        assert iou(pasted(found), pasted(steady)) > 0.97
        assert steady.masks.shape == (1, 64, 64) and steady.masks.dtype == np.float16


@pytest.mark.parametrize(("delay", "left"), [(0, 0.95), (4, 0.65)])
@pytest.mark.parametrize("form", ["grids", "supervision"])
def test_with_pixels_masks_come_closer_to_the_truth(form, delay, left):
    frames = [ball(t, noise=3) for t in range(25)]
    raw = [pasted(found) for *_, found in frames]
    if form == "grids":
        shown = list(map(pasted, play(frames, delay=delay)))
    else:
        sv = pytest.importorskip("supervision")
        given = [
            (np.dstack([image] * 3), None, sv.Detections(found.boxes, mask[None], found.scores))
            for (image, _, found), mask in zip(frames, raw)
        ]
        shown = [steady.mask[0] for steady in play(given, delay=delay)]
    before, after = (
        np.mean([1 - iou(mask, true) for mask, (_, true, _) in zip(masks, frames)])
        for masks in (raw, shown)
    )
    assert after < left * before


@pytest.mark.parametrize("pixels", [False, True])
def test_the_mask_of_a_missed_object_goes_on(pixels):
    frames = [ball(t) for t in range(14)]
    frames[12:] = [(image, true, Detections.none()) for image, true, _ in frames[12:]]
    results = play([(image if pixels else None, *rest) for image, *rest in frames])
    assert iou(pasted(results[13]), frames[13][1]) > 0.88 > iou(frames[11][1], frames[13][1])


def test_a_strength_of_0_leaves_masks_alone_and_some_frames_may_lack_pixels():
    frames = [ball(t, noise=3) for t in range(8)]
    for (_, _, found), steady in zip(frames, play(frames, strength=0)):
        assert_allclose(steady.masks, found.masks, atol=1e-3)
    frames[1::2] = [(None, *rest) for _, *rest in frames[1::2]]
    for (_, _, found), steady in zip(frames, play(frames, delay=2)):
        assert iou(pasted(found), pasted(steady)) > 0.97


@pytest.mark.parametrize("delay", [0, 4])
def test_each_shot_gives_what_it_gives_alone_under_new_ids(delay):
    shots = [
        [ball(t, 2, seed) for t in times] for seed, times in [(0, range(8)), (5, range(9, 16))]
    ]
    joined = play(shots[0] + shots[1], delay=delay)
    for alone, steady in zip([r for shot in shots for r in play(shot, delay=delay)], joined):
        for name in "boxes", "scores", "masks":
            assert_array_equal(getattr(steady, name), getattr(alone, name))
    assert [steady.ids.tolist() for steady in joined] == [[0]] * 8 + [[1]] * 7


def test_flow_is_computed_only_for_masks_and_old_frames_are_let_go():
    for score, fields, expected in (0.9, {}, False), (0.1, None, False), (0.9, None, True):
        stabilizer, frames, computed = VideoStabilizer(delay=2), [], False
        for t in range(12):
            pixels, _, found = ball(t)
            image, found = FrameImage(pixels), found.with_values(scores=[score])
            stabilizer.update(found if fields is None else found.with_fields({}), image=image)
            frames.append(weakref.ref(image))
            computed |= t > 0 and frames[-2]() in flow._known
        gc.collect()
        assert computed == expected and frames[4]() is None


@pytest.mark.parametrize("shape", [(1, 1), (8, 900, 3), (900, 8, 1)])
def test_a_tiny_picture_does_no_harm(shape):
    found = ball(0)[2]
    assert (
        iou(pasted(play([(np.zeros(shape, np.uint8), None, found)] * 3)[2]), pasted(found)) > 0.97
    )


@pytest.mark.parametrize("image", [np.zeros((9, 9)), np.zeros((3, 9, 9), np.uint8), "frame.png"])
def test_what_is_not_an_image_is_refused(image):
    with pytest.raises(InputError, match="image must be"):
        VideoStabilizer().update([], [], image=image)


def test_without_opencv_a_message_is_given_once():
    program = """
import sys; sys.modules["cv2"] = None
import numpy as np
from stable_nms_plugin import Detections, VideoStabilizer
stabilizer, found = VideoStabilizer(), Detections([[1, 1, 9, 9]], [0.9], masks=np.ones((1, 4, 4)))
for _ in range(3):
    assert (stabilizer.update(found, image=np.zeros((20, 20), np.uint8)).masks > 0.99).all()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("opencv-python-headless") == 1, done.stderr


def test_mask_jitter_follows_the_flow_and_is_not_lowered_by_freezing():
    frames = [ball(t, noise=2) for t in range(30)]
    images, raw = [FrameImage(image) for image, *_ in frames], [found for *_, found in frames]

    def jitter(results, images=images):
        measure = MaskJitter(0.3)
        for steady, image, found in zip(results, images, raw):
            measure.add(steady, image, found)
        return figure_of(measure.sums(), "mask_jitter")

    displaced = [found.with_values(boxes=found.boxes + 12) for found in play(frames, delay=4)]
    assert (
        jitter(play(frames, delay=4)) < jitter(raw) < min(jitter([raw[0]] * 30), jitter(displaced))
    )
    assert jitter(raw, [None] * 30) is None
