import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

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


def steadied_points(points, **options):
    frames = [(BOXES[2:], [0.9], None, own[None]) for own in points]
    return np.array([steady.landmarks[0] for steady in play(frames, **options)])


def feet(count=40):
    return np.random.default_rng(0).normal([[215.0, 210], [265, 210]], 0.5, (count, 2, 2))


@pytest.mark.parametrize("length", [1, 2])
def test_with_a_delay_a_spike_and_a_brief_swap_are_removed(length):
    spiked, swapped = feet(), feet()
    spiked[20 : 20 + length, 0] += 25
    swapped[20 : 20 + length] = swapped[20 : 20 + length, ::-1]
    for given in spiked, swapped:
        assert_allclose(steadied_points(given, delay=4), feet(), atol=2.5)


@pytest.mark.parametrize("delay", [0, 4])
def test_points_that_stay_swapped_are_followed_and_never_shown_in_between(delay):
    given = feet()
    given[20:] = given[20:, ::-1]
    shown = steadied_points(given, delay=delay)
    assert_allclose(shown[22:], given[22:], atol=3.5)
    assert np.abs(shown[..., 0] - 240).min() > 20


@pytest.mark.parametrize("delay", [0, 4])
def test_a_kick_of_a_quarter_of_a_second_survives(delay):
    given = feet()
    given[20:27, 1, 1] -= 50 * np.sin(np.linspace(0, np.pi, 7)) ** 2
    assert steadied_points(given, delay=delay)[:, 1, 1].min() < 210 - 0.9 * 50


@pytest.mark.parametrize("delay", [0, 4])
def test_a_higher_strength_smooths_points_more(delay):
    swing = 10 * np.sin(np.arange(100) / 5)[:, None, None]
    shown = [steadied_points(feet(100) + swing, delay=delay, strength=own) for own in (0, 1, 4)]
    raw, usual, strong = (np.abs(np.diff(own - swing, 2, axis=0))[20:].mean() for own in shown)
    assert_array_equal(shown[0], feet(100) + swing)
    assert strong < 0.8 * usual and usual < 0.8 * raw


@pytest.mark.parametrize(("delay", "strength"), [(0, 1), (4, 1), (0, 10)])
def test_a_point_is_not_dragged_by_its_box(delay, strength):
    boxes = BOXES + np.random.default_rng(0).normal(0, 2, (60, 1, 2)).cumsum(0)[..., [0, 1, 0, 1]]
    frames = [(own, SCORES, None, BOXES[:, None, :2]) for own in boxes]
    for steady in play(frames, delay=delay, strength=strength):
        assert_allclose(steady.landmarks[:3, 0], BOXES[:, :2])


@pytest.mark.parametrize(("delay", "most"), [(0, 0.9), (4, 0.55)])
def test_a_field_of_floats_is_steadied_without_lag(delay, most):
    truth = 50 - 0.3 * np.arange(100)
    given = truth + np.random.default_rng(0).normal(0, 0.1, 100)
    results = play([(Detections(BOXES[:1], [0.9], depth=[own]),) for own in given], delay=delay)
    errors = (np.concatenate([steady.depth for steady in results]) - truth)[15:]
    assert errors.std() < most * 0.1 and abs(errors.mean()) < 0.03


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
