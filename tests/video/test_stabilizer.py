import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.errors import InputError
from tests.support import clustered

BOXES = np.array([[10.0, 10, 50, 70], [100, 30, 130, 60], [200, 100, 280, 220]])
SCORES, LABELS = np.array([0.6, 0.9, 0.7]), np.array([0, 1, 0])
NOTHING = np.zeros((0, 4)), np.zeros(0), np.zeros(0, int)


def warmed(**options):
    stabilizer = VideoStabilizer(**options)
    for _ in range(10):
        stabilizer.update(BOXES, SCORES, LABELS)
    return stabilizer


def test_the_first_frame_is_unchanged_and_tensors_stay_tensors():
    given = (*map(torch.from_numpy, clustered(50)), torch.rand(50, 5, 2))
    torch.testing.assert_close(
        tuple(VideoStabilizer().update(*given)), (*given, torch.arange(50)), atol=0, rtol=0
    )
    assert VideoStabilizer().update(BOXES, SCORES).labels is None


def test_noise_falls_in_boxes_scores_and_landmarks_without_lag():
    rng, stabilizer, errors = np.random.default_rng(0), VideoStabilizer(), []
    for index in range(200):
        truth = BOXES + index * np.array([2, 1, 2, 1])
        clean = truth, SCORES, truth[:, None, :2] + 12
        noisy = [value + rng.normal(0, s, value.shape) for value, s in zip(clean, (1, 0.03, 1))]
        steady = stabilizer.update(noisy[0], noisy[1], LABELS, noisy[2])
        errors.append(
            [
                out - value
                for out, value in zip((steady.boxes, steady.scores, steady.landmarks), clean)
            ]
        )
    boxes, scores, landmarks = (np.array(column[20:]) for column in zip(*errors))
    assert boxes.std() < 0.65 and scores.std(0).max() < 0.01 and landmarks.std() < 0.7
    assert np.abs(boxes.mean(0)).max() < 0.3


def test_an_object_that_moves_and_grows_by_itself_is_followed():
    stabilizer = warmed()
    for index in range(1, 40):
        boxes = BOXES + np.outer([0, 0, index], [3, 0, 4, 1.5])
        assert_allclose(stabilizer.update(boxes, SCORES, LABELS).boxes, boxes, atol=9)


@pytest.mark.parametrize("hold", [0, 2, 5])
def test_a_vanished_object_is_held_for_the_stated_frames(hold):
    stabilizer = warmed(hold=hold)
    held = [stabilizer.update(*NOTHING).indices.tolist() for _ in range(7)]
    assert held == [[-1] * 3] * hold + [[]] * (7 - hold)


def test_a_jerk_is_followed_at_once():
    moved = BOXES + np.array([45, -30, 45, -30])
    stabilizer = warmed()
    for _ in range(2):
        assert_allclose(stabilizer.update(moved, SCORES, LABELS).boxes, moved, atol=0.01)


def test_a_cut_leaves_no_ghosts():
    scene = np.array([[300.0, 300, 500, 330]]), np.array([0.8]), np.array([0])
    steady = warmed().update(*scene)
    assert_array_equal(steady.boxes, scene[0])
    assert_array_equal(steady.scores, scene[1])


def test_state_is_bounded_and_outputs_are_the_callers_own():
    stabilizer = VideoStabilizer(hold=3)
    for seed in range(100):
        steady = stabilizer.update(*clustered(30, seed=seed))
        assert len(steady.boxes) == len(stabilizer._memory) <= 4 * 30
        assert np.isfinite(steady.boxes).all()
        steady.boxes[:] = np.nan


def test_bad_rows_and_bad_input():
    boxes = np.vstack([[np.nan, 0, 1, 1], BOXES, [5, 5, 5, 5]])
    steady = warmed().update(boxes, np.r_[1, SCORES, 1], np.r_[0, LABELS, 0])
    assert steady.indices.tolist() == [1, 2, 3]
    assert_allclose(steady.boxes, BOXES)
    for arguments, message in [
        ((BOXES, -SCORES), "sigmoid"),
        ((BOXES, SCORES[:2]), "scores must be"),
        ((BOXES, SCORES, LABELS, np.zeros((3, 5, 2))), "same landmarks"),
    ]:
        with pytest.raises(ValueError, match=message):
            warmed().update(*arguments)
    with pytest.raises(InputError, match="hold"):
        VideoStabilizer(hold=-1)
