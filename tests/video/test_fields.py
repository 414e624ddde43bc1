import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin.core.boxes import area
from stable_nms_plugin.core.detections import Detections
from tests.video.test_stabilizer import BOXES, SCENE, SCORES, noisy_walk, play


@pytest.mark.parametrize("delay", [0, 5])
def test_points_are_steadied_and_one_that_waves_is_followed(delay):
    truth, frames = noisy_walk()
    points = truth[:, :, None, :2] + [[12, 12], [20, 20]]
    points[:, :, 1, 0] += 15 * np.sin(np.arange(len(truth)) / 3)[:, None]
    noisy = points + np.random.default_rng(1).normal(0, 1, points.shape)
    results = play([(*frame, own) for frame, own in zip(frames, noisy)], delay=delay)
    errors = (np.array([steady.landmarks for steady in results]) - points)[20:]
    assert errors[:, :, 0].std() < 0.65 and errors[:, :, 1, 0].std() < 1.15


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("hidden", [[0, 0], [np.nan, np.nan], [90, 90, 0.1]])
def test_a_hidden_point_is_returned_as_given_and_drags_nothing(hidden, delay):
    before, after = [30, 20, 0.9][: len(hidden)], [34, 24, 0.9][: len(hidden)]
    points = np.array([before] * 5 + [hidden] * 3 + [after] * 5, float)[:, None, None]
    results = play([(BOXES[:1], [0.9], None, own) for own in points], delay=delay)
    assert_allclose([steady.landmarks for steady in results], points)


@pytest.mark.parametrize("delay", [0, 2])
def test_every_field_travels_by_its_kind(delay):
    def frame(t):
        masks = np.full((3, 4, 4), t % 2, np.float16)
        names, keypoints = np.array([f"{t}{name}" for name in "abc"]), BOXES[:, None, :2] + 5
        found = Detections(np.float32(BOXES), SCORES, masks=masks, names=names, keypoints=keypoints)
        return found[[2, 0]] if t == 6 else Detections.none() if t == 7 else found

    results = play([(frame(t),) for t in range(10)], delay=delay)
    assert results[6].names.tolist() == ["6c", "6a", "5b"]
    assert results[6].indices.tolist() == [0, 1, -1]
    assert results[7].names.tolist() == ["6c", "6a", "5b"]
    assert_allclose(results[7].keypoints, BOXES[[2, 0, 1], None, :2] + 5)
    assert results[5].masks.dtype == np.float16 and results[7].boxes.dtype == np.float32
    assert_allclose(results[5].masks, 1)


@pytest.mark.parametrize("delay", [0, 4])
def test_points_that_swap_are_never_shown_in_between(delay):
    rng, feet = np.random.default_rng(0), np.array([[215.0, 210], [265, 210]])
    frames = [
        (BOXES[2:], [0.9], None, [feet[:: -1 if 20 <= t < 23 else 1] + rng.normal(0, 1, (2, 2))])
        for t in range(40)
    ]
    for frame, steady in zip(frames, play(frames, delay=delay)):
        assert_allclose(steady.landmarks, frame[3], atol=3.5)


@pytest.mark.parametrize(("delay", "strength"), [(0, 1), (4, 1), (0, 10)])
def test_a_point_stays_near_its_detection_whatever_its_box_does(delay, strength):
    rng = np.random.default_rng(0)
    boxes = BOXES + rng.normal(0, 4, (60, 1, 2)).cumsum(0)[..., [0, 1, 0, 1]]
    points = BOXES[:, None, :2] + rng.normal(0, 2, (60, 3, 4, 2)).cumsum(0)
    points[:, :, 0] = BOXES[:, :2]
    frames = [(own, SCORES, None, given) for own, given in zip(boxes, points)]
    shown = np.array(
        [steady.landmarks[:3] for steady in play(frames, delay=delay, strength=strength)]
    )
    moves = np.linalg.norm(shown - points, axis=3) / np.sqrt(area(BOXES))[:, None]
    assert 0.01 < moves.max() <= FURTHEST + 1e-9 and moves[:, :, 0].max() < 1e-9


def test_points_with_a_depth_are_steadied():
    rng = np.random.default_rng(0)
    hand = np.array([[30, 30, -0.05], [40, 50, 0.02]])
    points = hand + rng.normal(0, [0.5, 0.5, 0.001], (60, 1, 2, 3))
    shown = np.array([s.landmarks for s in play([(BOXES[:1], [0.9], None, p) for p in points])])
    assert (shown[20:, ..., :2].std(0) < 0.6 * points[20:, ..., :2].std(0)).all()
    assert_array_equal(shown[..., 2], points[..., 2])


def test_a_field_may_be_missing_from_some_frames():
    frames = [Detections(*SCENE, depths=np.ones(3) if t % 2 else None) for t in range(4)]
    results = play([(frame,) for frame in frames])
    assert np.isnan(results[2].depths).all()
    assert_array_equal(results[3].depths, 1)
