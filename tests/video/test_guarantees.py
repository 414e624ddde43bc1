"""What the stabiliser promises for any input, and at any threshold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.errors import InputError
from tests.video.test_stabilizer import BOXES, NOTHING, RIGHT, SCENE, beside_the_scene, play

APART = np.array([400.0, 300, 460, 420])
DELAYS = pytest.mark.parametrize("delay", [0, 1, 4])


def scores_shown(scores, **options):
    """The scores of one object among others. A score of 0 stands for a frame without it."""
    results = play([beside_the_scene(APART, s) if s else SCENE for s in scores], **options)
    return np.array([steady.scores[steady.labels == 5].max(initial=0) for steady in results])


def random_scores(seed):
    rng = np.random.default_rng(seed)
    levels = rng.uniform(0.1, 0.9, 8).repeat(rng.integers(1, 12, 8))
    scores = (levels + rng.normal(0, rng.uniform(0, 0.3), len(levels))).clip(0.01, 1)
    return scores * (rng.random(len(scores)) > rng.uniform(0, 0.3))


@DELAYS
@pytest.mark.parametrize("seed", range(10))
def test_an_object_is_shown_as_often_and_as_early_as_it_is_found(seed, delay):
    found = random_scores(seed)
    found[:2] = 0.05  # so that it is not taken for a box in one frame
    shown = scores_shown(found, delay=delay)
    assert shown.max() <= found.max()
    for threshold in np.unique(found)[1:]:
        hits = found >= threshold
        assert (np.cumsum(hits) - np.cumsum(shown >= threshold)).max() <= 2
        for first in np.flatnonzero(hits[:-2] & hits[1:-1] & hits[2:]):
            assert shown[first : first + (1 if delay > 1 else 3)].max() >= threshold


@DELAYS
def test_a_new_object_has_the_detectors_score_from_its_first_frame(delay):
    assert_allclose(scores_shown([0] * 5 + [0.31] * 9, delay=delay), [0] * 5 + [0.31] * 9)


@DELAYS
def test_a_lone_high_score_does_not_lift_a_weak_object(delay):
    assert scores_shown([0.1] * 9 + [0.9] + [0.1] * 9, delay=delay).max() < 0.11


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize("every", [2, 3])
def test_an_object_that_is_found_in_some_frames_is_shown_in_all(every, delay):
    shown = scores_shown([0] * 4 + ([0.75] + [0] * (every - 1)) * 12, delay=delay)
    assert shown[4 + every : -every].min() > 0.5


def test_a_long_hold_lasts_however_briefly_the_object_was_seen():
    shown = scores_shown([0, 0, 0.9] + [0] * 30, hold=25)
    assert (shown > 0.5).sum() == (shown > 0).sum() == 26


def test_one_score_just_over_the_top_of_the_scale_changes_nothing():
    rng = np.random.default_rng(0)
    frames = [(BOXES + rng.normal(0, 2, BOXES.shape), np.full(3, 0.95)) for _ in range(20)]
    plain, odd = (play([(BOXES, [top, 0.95, 0.95]), *frames])[-1] for top in (1, 1.002))
    assert_allclose(odd.boxes, plain.boxes, atol=0.01)
    assert_allclose(odd.scores, plain.scores, atol=0.001)


def wild_frames(seed):
    """Objects that drift, jerk and change their size, under a camera that jerks too."""
    rng = np.random.default_rng(seed)
    centres, sides = rng.uniform(0, 500, (6, 2)), rng.uniform(10, 200, (6, 2))
    for _ in range(40):
        centres = centres + sides * rng.standard_t(2, (6, 2)) * 0.04
        centres += rng.normal(0, 30, 2) * (rng.random() < 0.2)
        sides = sides * rng.lognormal(0, 0.1, (6, 2))
        seen = rng.random(6) < 0.85
        yield np.hstack([centres - sides / 2, centres + sides / 2])[seen], rng.random(seen.sum())


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize("strength", [1, 50])
def test_no_edge_is_further_from_its_detection_than_a_tenth_of_its_size(strength, delay):
    furthest = 0
    for seed in range(5):
        frames = list(wild_frames(seed))
        for (boxes, _), steady in zip(frames, play(frames, delay=delay, strength=strength)):
            found = boxes[steady.indices[steady.indices >= 0]]
            moves = (steady.boxes[: len(found)] - found) / np.tile(found[:, 2:] - found[:, :2], 2)
            furthest = np.abs(moves).max(initial=furthest)
            assert (steady.boxes[:, 2:] > steady.boxes[:, :2]).all()
    assert 0.09 < furthest <= 0.1 + 1e-12


@pytest.mark.parametrize("delay", [0, 4])
def test_a_higher_strength_is_stiller_on_a_runner_too(delay):
    rng, t = np.random.default_rng(0), np.arange(80)[:, None]
    path = APART + 120 * np.sin(t / 7) * RIGHT + 12 * np.sin(t / 2 + np.arange(4))
    frames = [([box + rng.normal(0, 2, 4)], [0.9]) for box in path]
    shakes = []
    for strength in 0, 0.5, 1, 2, 4, 10, 100:
        boxes = [steady.boxes[0] for steady in play(frames, delay=delay, strength=strength)]
        shakes.append(np.abs(np.diff(boxes, 2, axis=0)).mean())
    assert (np.diff(shakes) < 0).all()


def test_a_jerk_of_the_background_leaves_the_object_that_the_camera_follows():
    followed = [[400.0, 0, 700, 400]]
    frames = [(np.vstack([followed, BOXES + 40 * (t > 9) * RIGHT]), [0.7] * 4) for t in range(14)]
    assert_allclose([steady.boxes[:1] for steady in play(frames)], [followed] * 14, atol=0.5)


@DELAYS
def test_a_ball_that_flies_further_than_its_size_keeps_one_id_and_its_path(delay):
    corners = [np.array([50.0 * t, 900 - 35 * t + 1.2 * t * t]) for t in range(20)]
    balls = [np.r_[corner, corner + 12] for corner in corners]
    results = play([SCENE] * 5 + list(map(beside_the_scene, balls)), delay=delay)[5:]
    assert [steady.ids[3:].tolist() for steady in results] == [[3]] * 20
    assert_allclose([steady.boxes[3] for steady in results], balls, atol=1.2)


@DELAYS
def test_a_box_that_shrinks_to_a_part_and_grows_back_is_one_object(delay):
    widths = [180] * 10 + [55] * 2 + [180] * 5
    results = play([([[0, 0, width, 90]], [0.8]) for width in widths], delay=delay)
    assert [(*steady.ids, *steady.scores) for steady in results] == [(0, 0.8)] * 17


def test_an_object_that_was_out_of_sight_for_a_second_keeps_its_id():
    there = beside_the_scene(APART)
    assert play([there] * 30 + [SCENE] * 28 + [there])[-1].ids[3] == 3


@pytest.mark.parametrize(("delay", "late"), [(0, 2), (4, 0)])
def test_a_real_change_of_class_is_followed(delay, late):
    labels = [1] * 30 + [2] * 6 + [1] * 10
    results = play([([APART], [0.9], [label]) for label in labels], delay=delay)
    assert [steady.labels[0] for steady in results] == [1] * late + labels[: len(labels) - late]


@DELAYS
def test_a_gap_is_not_filled_where_the_object_has_a_box_of_another_class(delay):
    both, one = ([APART, APART + 1], [0.6, 0.5], [2, 7]), ([APART], [0.6], [2])
    counts = [len(steady.boxes) for steady in play([both] * 5 + [one] + [both] * 5, delay=delay)]
    assert counts == [2] * 5 + [1] + [2] * 5


@DELAYS
def test_an_object_outside_the_picture_is_dropped_and_a_sliver_is_kept(delay):
    lefts = np.arange(150.0, 230, 7)
    results = play([([[x, 0, x + 40, 90]], [0.9]) for x in lefts], size=(200, 200), delay=delay)
    assert [len(steady.boxes) for steady in results] == (lefts < 200).tolist()


def test_boxes_with_a_width_and_a_height_are_refused_but_a_rare_inverted_one_is_dropped():
    stabilizer = VideoStabilizer()
    with pytest.raises(InputError, match="x, y, width, height"):
        stabilizer.update([[300, 200, 40, 90], [10, 5, 40, 90], [90, 400, 30, 60]], [0.9] * 3)
    stabilizer.update(*SCENE)
    assert 0 not in stabilizer.update([[300, 200, 40, 90]], [0.9], [0]).indices
    assert not len(VideoStabilizer().update(*NOTHING).boxes)


def test_a_heap_of_boxes_from_before_nms_goes_through():
    rng = np.random.default_rng(0)
    frames = [(APART + rng.normal(0, 3, (3000, 4)), rng.random(3000)) for _ in range(3)]
    assert (play(frames)[-1].indices >= 0).sum() == 3000
