import numpy as np
import pytest

from stable_nms_plugin.measures import Detections, Frame
from stable_nms_plugin.measures.trajectories import trace
from stable_nms_plugin.measures.unlabelled import (
    link_warped,
    pooled_repeatability,
    summarise_tracks,
    view_pairs,
)
from stable_nms_plugin.measures.video import video_steadiness
from stable_nms_plugin.sequences import FOUR_FRAMES
from stable_nms_plugin.sequences.labels import move_detections

SIZE = (300, 200)
FACES = Detections(
    np.array([[50.0, 50, 90, 90], [150, 80, 190, 120]]),
    np.full(2, 0.9),
    np.zeros(2, int),
    np.array([[[60.0, 60]], [[160, 90]]]),
)


def perfect_frames():
    return [
        Frame(
            0,
            index,
            None,
            move_detections(FACES, warp.homography(SIZE)),
            size=warp.canvas(SIZE),
            homography=warp.homography(SIZE),
        )
        for index, warp in enumerate(FOUR_FRAMES)
    ]


def test_boxes_that_follow_the_warps_are_steady():
    frames = perfect_frames()
    expected = {"unsteadiness": 0, "flicker": 0, "jitter": 0, "keypoint_jitter": 0, "tracks": 2}
    expected["jitter_pixels"] = 0
    assert summarise_tracks(trace(link_warped(frames, 0.3))) == pytest.approx(expected, abs=1e-9)
    assert pooled_repeatability(view_pairs(frames, 0.3), np.array([0.1])) == (6, 1)


def test_a_blink_and_a_jump_are_each_seen():
    frames = perfect_frames()
    frames[1] = frames[1].with_detections(frames[1].detections[:1])
    frames[2].detections.boxes[0, 0::2] += 4
    frames[2].detections.landmarks[0, 0, 0] += 4
    figures = summarise_tracks(trace(link_warped(frames, 0.3)))
    # Over two tracks: one changes twice in three steps; one has a deviation of 2 px in 40.
    assert (figures["flicker"], figures["jitter"], figures["keypoint_jitter"]) == pytest.approx(
        (1 / 3, 0.025, 0.025), abs=1e-3
    )


@pytest.mark.parametrize("noise", [0, 0.5])
def test_video_jitter_is_what_is_left_after_smooth_motion(noise):
    shifts = 3 * np.arange(1001.0)[:, None] + np.random.default_rng(0).normal(0, noise, (1001, 2))
    frames = [
        Frame(
            0,
            index,
            None,
            Detections(
                FACES.boxes[:1] + np.tile(shift, 2),
                np.full(1, 0.1 if index == 500 else 0.9),
                np.zeros(1, int),
            ),
        )
        for index, shift in enumerate(shifts)
    ]
    figures = video_steadiness(frames, 0.3)
    assert figures["jitter"] == pytest.approx(2 * noise / 40, rel=0.1, abs=1e-9)
    assert (figures["flicker"], figures["tracks"], figures["boxes"]) == (2 / 1000, 1, 1000)
