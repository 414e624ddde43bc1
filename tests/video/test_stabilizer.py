import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.core.errors import InputError
from tests.support import clustered

BOXES = np.array([[10.0, 10, 50, 70], [100, 30, 130, 60], [200, 100, 280, 220]])
SCORES, LABELS = np.array([0.6, 0.9, 0.7]), np.array([0, 1, 0])
SCENE = BOXES, SCORES, LABELS
NOTHING = np.zeros((0, 4)), np.zeros(0), np.zeros(0, int)
RIGHT = np.array([1, 0, 1, 0])


def warmed(**options):
    stabilizer = VideoStabilizer(**options)
    for _ in range(10):
        stabilizer.update(*SCENE)
    return stabilizer


def play(frames, size=None, **options):
    """One result for each frame, whatever the delay."""
    stabilizer = VideoStabilizer(**options)
    results = [stabilizer.update(*frame, size=size) for frame in frames] + stabilizer.flush()
    assert results[: stabilizer.delay] == [None] * stabilizer.delay
    return results[stabilizer.delay :]


def beside_the_scene(box, score=0.8, label=5):
    return np.vstack([BOXES, box]), np.append(SCORES, score), np.append(LABELS, label)


def noisy_walk(frames=150):
    rng = np.random.default_rng(1)
    truth = BOXES + np.arange(frames)[:, None, None] * np.array([2, 1, 2, 1])
    return truth, [
        (boxes + rng.normal(0, 1, boxes.shape), SCORES + rng.normal(0, 0.03, 3), LABELS)
        for boxes in truth
    ]


def test_the_first_frame_is_unchanged_and_tensors_stay_tensors():
    given = (*map(torch.from_numpy, clustered(50)), torch.rand(50, 5, 2))
    steady = VideoStabilizer().update(*given)
    torch.testing.assert_close(tuple(steady), (*given, torch.arange(50)), atol=0, rtol=0)
    assert pickle.loads(pickle.dumps(steady)).ids.unique().numel() == 50
    assert VideoStabilizer().update(BOXES, SCORES).labels is None


@pytest.mark.parametrize(("delay", "most"), [(0, 0.6), (5, 0.55)])
def test_noise_falls_without_lag(delay, most):
    truth, frames = noisy_walk()
    results = play(frames, delay=delay)[20:-5]
    errors = np.array([steady.boxes for steady in results]) - truth[20:-5]
    assert errors.std() < most and np.abs(errors.mean(0)).max() < 0.3
    assert np.std([steady.scores[0] for steady in results]) < 0.02
    assert {tuple(steady.ids) for steady in results} == {(0, 1, 2)}


def test_strength_runs_from_the_detections_to_stillness():
    rng = np.random.default_rng(0)
    frames = [(BOXES + rng.normal(0, 1, BOXES.shape), SCORES) for _ in range(60)]
    boxes = [[steady.boxes for steady in play(frames, strength=s)] for s in (0, 0.5, 1, 3)]
    assert_array_equal(boxes[0], [frame[0] for frame in frames])
    assert (np.diff(np.abs(np.diff(boxes, axis=1)).mean((1, 2, 3))) < 0).all()


def test_the_units_of_boxes_and_scores_do_not_matter():
    _, frames = noisy_walk(30)
    scaled = play([(boxes / 3840, 100 * scores, labels) for boxes, scores, labels in frames])
    for plain, other in zip(play(frames), scaled):
        assert_allclose(other.boxes * 3840, plain.boxes)
        assert_allclose(other.scores / 100, plain.scores)


@pytest.mark.parametrize("delay", [0, 5])
def test_a_box_that_grows_fast_and_stops_is_followed(delay):
    boxes = np.array([[[100.0, max(450 - 30 * t, 90), 260, 480]] for t in range(20)])
    results = play([(box, [0.8]) for box in boxes], delay=delay)
    for box, steady in list(zip(boxes, results))[3:]:
        assert_allclose(steady.boxes, box, atol=0.04 * (480 - box[0, 1]))


@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize("speed", [10, 20, 30])
def test_a_small_fast_object_is_one_object(speed, delay):
    balls = [np.array([0.0, 400, 30, 430]) + speed * t * RIGHT for t in range(15)]
    results = play([SCENE] * 20 + list(map(beside_the_scene, balls)), delay=delay)[20:]
    assert_allclose([steady.boxes[3:] for steady in results], np.array(balls)[:, None], atol=3)
    assert {steady.ids[3] for steady in results} == {3}
    assert min(steady.scores[3] for steady in results) > 0.5


def test_objects_that_move_together_do_not_move_a_still_one():
    frames = [
        (np.vstack([BOXES + 30 * np.sin(t / 6) * RIGHT, [400, 0, 450, 90]]), np.full(4, 0.9))
        for t in range(60)
    ]
    assert_allclose(
        [steady.boxes[3] for steady in play(frames)], [[400, 0, 450, 90]] * 60, atol=0.1
    )


def test_a_jerk_of_the_camera_is_followed_at_once():
    moved, stabilizer = BOXES + np.array([45, -30, 45, -30]), warmed()
    for _ in range(2):
        steady = stabilizer.update(moved, SCORES, LABELS)
        assert_allclose(steady.boxes, moved, atol=0.01)
        assert steady.ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize("delay", [0, 3])
def test_a_cut_leaves_no_ghosts(delay):
    scene = np.array([[300.0, 300, 500, 330]]), np.array([0.8]), np.array([0])
    results = play([SCENE] * 8 + [scene] * 8, delay=delay)
    assert_allclose(results[7].boxes, BOXES)
    assert_allclose(results[8].boxes, scene[0])
    assert results[8].scores[0] > 0.6


@pytest.mark.parametrize("empty", [NOTHING, ([], []), (None,), (None, [None], None, None)])
@pytest.mark.parametrize(("hold", "frames"), [(0, 0), (None, 2), (20, 20)])
def test_a_vanished_object_is_held_for_the_stated_frames(hold, frames, empty):
    stabilizer = warmed(hold=hold)
    results = [stabilizer.update(*empty) for _ in range(22)]
    assert [r.indices.tolist() for r in results] == [[-1] * 3] * frames + [[]] * (22 - frames)
    assert all(r.labels.tolist() == [0, 1, 0] for r in results[:frames])
    assert VideoStabilizer().update(*empty).boxes.shape == (0, 4)


@pytest.mark.parametrize(("hold", "frames"), [(None, 10), (2, 2)])
def test_only_the_default_holds_a_hidden_object_for_longer(hold, frames):
    behind = beside_the_scene([220, 130, 250, 190], 0.5)
    results = play([behind] * 10 + [SCENE] * 12, hold=hold)
    assert sum(-1 in steady.indices for steady in results) == frames
    assert 0.3 < results[10].scores[3] < 0.5


@pytest.mark.parametrize(("delay", "shown"), [(0, 1), (1, 0), (5, 0)])
@pytest.mark.parametrize("scene", [SCENE, NOTHING])
def test_a_box_in_one_frame_is_never_held_and_a_delay_removes_it(scene, delay, shown):
    blip = [np.concatenate(pair) for pair in zip(scene, ([[400, 300, 440, 340]], [0.9], [5]))]
    results = play([scene] * 6 + [blip] + [scene] * 6, delay=delay)
    assert sum((steady.boxes[:, 0] > 350).sum() for steady in results) == shown


def test_a_delay_fills_a_gap_along_the_path():
    path = [np.array([0.0, 400, 60, 500]) + 8 * t * RIGHT for t in range(25)]
    frames = [SCENE if 10 <= t < 14 else beside_the_scene(box) for t, box in enumerate(path)]
    results = play(frames, delay=5, hold=0)
    assert_allclose([steady.boxes[3] for steady in results], path, atol=1)
    assert [t for t, steady in enumerate(results) if steady.indices[3] < 0] == [10, 11, 12, 13]
    assert min(steady.scores[3] for steady in results) > 0.5


def test_a_video_shorter_than_the_delay_comes_whole_from_flush():
    stabilizer = VideoStabilizer(delay=5)
    assert stabilizer.update(*SCENE) is None
    (steady,) = stabilizer.flush()
    assert_array_equal(steady.boxes, BOXES)
    assert stabilizer.flush() == []


def test_a_weak_stranger_inherits_nothing():
    steady = warmed().update([[500, 500, 540, 560]], [0.05], [0])
    assert steady.scores[0] <= 0.05 and steady.ids[0] == 3


def test_a_score_that_wavers_round_a_threshold_does_not_blink():
    scores = np.random.default_rng(0).normal(0.5, 0.08, (200, 1))
    shown = np.array([steady.scores for steady in play([(BOXES[:1], s) for s in scores])])
    for threshold in 0.45, 0.5, 0.55:
        before, after = (np.diff(s > threshold, axis=0).sum() for s in (scores, shown))
        assert after < before / 2


@pytest.mark.parametrize("delay", [0, 5])
def test_an_object_that_was_weak_shows_soon_after_it_becomes_clear(delay):
    results = play([(BOXES[:1], [score]) for score in [0.1] * 20 + [0.9] * 10], delay=delay)
    assert results[15].scores[0] < 0.3 and results[22].scores[0] > 0.5


def test_saturated_scores_keep_their_order():
    rng, scores = np.random.default_rng(0), np.array([0.9999, 0.999, 0.99])
    frames = [(BOXES + rng.normal(0, 2, BOXES.shape), scores) for _ in range(30)]
    assert (np.diff([steady.scores for steady in play(frames)]) < 0).all()


def test_frames_that_the_detector_skipped_do_not_lower_scores():
    results = play([NOTHING if t % 3 else SCENE for t in range(40)])
    assert_allclose([steady.scores for steady in results], [SCORES] * 40, rtol=0.05)


def test_labels_are_voted_on_and_can_change_for_good():
    labels = [2, 7, 2, 2, 2, 7, 7, 2] + [7] * 12
    results = play([beside_the_scene([300, 300, 500, 420], 0.7, label) for label in labels])
    voted = [steady.labels[3:].tolist() for steady in results]
    assert voted[:8] == [[2]] * 8 and voted[-5:] == [[7]] * 5


def test_size_lets_go_of_an_object_that_leaves_but_holds_one_that_stands_at_the_edge():
    standing = [0.0, 200, 50, 300]
    frames = [([[240 + 5 * t, 0, 280 + 5 * t, 90], standing], [0.9, 0.9]) for t in range(8)]
    results = play([*frames, NOTHING], size=(300, 300))
    assert_allclose(results[-1].boxes, [standing], atol=1e-6)
    assert results[-2].boxes.max() == 300
    assert len(play([*frames, NOTHING])[-1].boxes) == 2


def test_a_trackers_ids_decide_the_links():
    stabilizer = VideoStabilizer()
    for _ in range(5):
        assert stabilizer.update(*SCENE, ids=[70.0, 2**40, -1]).ids.tolist() == [70, 2**40, -1]
    steady = stabilizer.update(*SCENE, ids=[2**40, 70, 9])
    assert steady.ids.tolist() == [2**40, 70, 9]
    assert_allclose(steady.boxes, BOXES)
    assert_array_equal(stabilizer.update(Detections(*SCENE, ids=[2**40, 70, 9])).ids, steady.ids)


def test_a_crowd_keeps_its_identities():
    rng = np.random.default_rng(0)
    corners = np.mgrid[:60, :50].reshape(2, -1).T * 40.0
    boxes = np.hstack([corners, corners + rng.uniform(20, 35, corners.shape)])
    order = rng.permutation(len(boxes))
    results = play([(b, np.full(len(b), 0.8)) for b in (boxes, boxes[order] + 3)])
    assert_array_equal(results[1].ids, order)


@pytest.mark.parametrize("delay", [0, 3])
def test_random_frames_give_sound_results_of_bounded_size(delay):
    stabilizer = VideoStabilizer(hold=3, delay=delay)
    for seed in range(100):
        boxes, scores, labels = clustered(30, seed=seed // 2)
        steady = stabilizer.update(boxes, scores * (seed % 7 > 0), labels)
        boxes[:] = np.nan  # the caller's arrays, given and returned, are not the stabiliser's
        if steady is not None:
            assert len(steady.boxes) == len(set(steady.ids)) <= 4 * 30
            assert (steady.boxes[:, 2:] > steady.boxes[:, :2]).all() and (steady.scores >= 0).all()
            steady.boxes[:] = steady.scores[:] = np.nan


def test_rows_that_are_not_boxes_are_dropped():
    boxes = np.vstack([[np.nan, 0, 1, 1], BOXES, [5, 5, 5, 5], [9, 9, 1, 1]])
    steady = warmed().update(boxes, np.r_[1, SCORES, 1, 1], np.r_[0, LABELS, 0, 0])
    assert steady.indices.tolist() == [1, 2, 3]
    assert_allclose(steady.boxes, BOXES)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": -SCORES}, "sigmoid"),
        ({"scores": SCORES[:2]}, "scores must be"),
        ({"scores": None}, "scores are missing"),
        ({"labels": ["car"] * 3}, "labels must be"),
        ({"landmarks": np.ones((3, 5, 2))}, "same landmarks"),
        ({"ids": [4, 4, 5]}, "4 twice"),
        ({"ids": [0.5, 1, 2]}, "whole numbers"),
        ({"size": (480, 640, 3)}, "width, height"),
        ({"boxes": Detections(*SCENE)}, "pass them alone"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(change, message):
    stabilizer = warmed()
    with pytest.raises(InputError, match=message):
        stabilizer.update(**{"boxes": BOXES, "scores": SCORES, "labels": LABELS} | change)
    assert stabilizer.update(*SCENE).ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize("option", ["hold", "delay", "strength"])
@pytest.mark.parametrize("value", [-1, True, "2", np.nan])
def test_bad_options_are_refused(option, value):
    with pytest.raises(InputError, match=option):
        VideoStabilizer(**{option: value})
