import pickle
from dataclasses import replace

import numpy as np
import pytest

from stable_nms_plugin.measures import Detections, Frame, Truth
from stable_nms_plugin.measures.lag import lag
from stable_nms_plugin.measures.shapes import mask_jitter
from stable_nms_plugin.measures.stability import Scoring
from stable_nms_plugin.measures.video import VideoSteadiness, video_steadiness
from stable_nms_plugin.sequences import Warp

BOX = np.array([[50.0, 50, 90, 130]])


def video(boxes, **fields):
    return [
        Frame(0, n, None, Detections(box, [0.9], **{k: v[n] for k, v in fields.items()}))
        for n, box in enumerate(boxes)
    ]


def noise(*shape):
    return np.random.default_rng(0).normal(0, 1, shape)


@pytest.mark.parametrize("motion", [[3, 0, 3, 0], [0, -2, 0, -2], [-2, -2, 2, 2]])
@pytest.mark.parametrize("late", [0, 2, -1])
def test_lag_is_in_frames_for_moving_and_growing_boxes(motion, late):
    steps = np.arange(40)[:, None, None]
    raw = video(BOX + steps * motion + noise(40, 1, 4) / 2)
    assert lag(raw, video(BOX + (steps - late) * motion), 0.3) == pytest.approx(late, abs=0.15)


def test_smoothing_a_still_object_is_no_lag():
    boxes = BOX + noise(100, 1, 4)
    smooth = np.cumsum(boxes, 0) / np.arange(1, 101)[:, None, None]
    assert lag(video(boxes), video(smooth), 0.3) == 0
    assert lag(video(boxes), video(smooth), 0.95) is None


def test_jitter_in_pixels_and_of_visible_keypoints():
    points = 60 + 2 * noise(600, 1, 2, 2)
    points[::2, :, 1] = 0  # a point that is often hidden has not jumped
    figures = video_steadiness(video(BOX + noise(600, 1, 4), keypoints=points), 0.3)
    assert figures["jitter_pixels"] == pytest.approx(1, rel=0.1)
    assert figures["keypoint_jitter"] == pytest.approx(np.sqrt(8 / 3200), rel=0.1)


def test_mask_jitter_is_what_is_left_after_the_motion():
    full, half = np.ones((1, 8, 8)), np.ones((1, 8, 8))
    half[:, 4:] = 0
    boxes = BOX + np.arange(3)[:, None, None] * 5
    frames = [
        Frame(0, n, Truth.of(box), Detections(box, [0.9], masks=mask), n, (300, 300), warp)
        for n, (box, mask) in enumerate(zip(boxes, [full, full, half]))
        for warp in [Warp(5 * n, 5 * n).homography((300, 300))]
    ]
    assert mask_jitter(Scoring().sightings(frames)) == pytest.approx(0.25)


def test_a_dropped_frame_is_no_jitter():
    frames = video(BOX + np.arange(40)[:, None, None] * 3)
    del frames[7::5]
    assert video_steadiness(frames, 0.3)["jitter_pixels"] == pytest.approx(0, abs=1e-9)
    timed = [replace(frame, index=n, time=frame.index / 25) for n, frame in enumerate(frames)]
    assert video_steadiness(timed, 0.3)["jitter_pixels"] == pytest.approx(0, abs=1e-9)
    untimed = [replace(frame, time=None) for frame in timed]
    assert video_steadiness(untimed, 0.3)["jitter_pixels"] > 0.5


def test_memory_does_not_grow_with_the_length_of_the_video():
    measure, used = VideoSteadiness(0.3), []
    for step in range(600):
        measure.add(Detections(BOX + 200 * (step // 4), [0.9]))
        used.append(len(pickle.dumps(measure)))
    assert used[-1] - used[299] < 50 and measure.figures()["tracks"] == 150
