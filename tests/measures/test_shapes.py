import numpy as np
import pytest

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.frames import Frame, Truth
from stable_nms_plugin.core.masks import to_rle
from stable_nms_plugin.measures.lag import KeypointLag
from stable_nms_plugin.measures.shapes import mask_accuracy

FULL = np.ones((4, 4))


def test_masks_are_scored_against_their_labels():
    whole, halves = [0.0, 0, 40, 40], [[0.0, 0, 40, 30], [0, 30, 40, 40], [50, 0, 90, 40]]
    truth = Truth.of([whole], masks=[to_rle(FULL, np.array(whole), (100, 50))])
    parts = Detections(halves, [0.9] * 3, [1, 0, 0], masks=[FULL] * 3)
    frames = [Frame(0, 0, truth, parts), Frame(0, 1, truth, parts.with_values(scores=[0.1] * 3))]
    assert mask_accuracy(frames, 0.3, any_class=True) == {"mask_iou": 0.5, "mask_iou_change": 1}
    assert mask_accuracy(frames, 0.3) == {"mask_iou": 0.125, "mask_iou_change": 0.25}
    assert mask_accuracy([Frame(0, 0, Truth.of([whole]), parts)], 0.3)["mask_iou"] is None


def test_points_that_trail_by_two_frames_have_that_lag():
    def at(t):
        return Detections([[0, 0, 100, 100]], [0.9], keypoints=[[[20 + 5 * t, 50], [9, 9]]])

    measure = KeypointLag(0.3)
    assert set(measure.figures().values()) == {None}
    for t in range(10):
        measure.add(at(t), at(t - 2))
    expected = {"keypoint_lag": 2, "keypoint_distance": 0.05, "keypoint_furthest": 0.1}
    assert measure.figures() == pytest.approx(expected)
