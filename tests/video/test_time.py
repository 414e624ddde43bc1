import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.errors import InputError
from tests.video.test_stabilizer import RIGHT, SCENE, beside_the_scene, noisy_walk

WALKER = np.array([400.0, 300, 460, 470])
RATES = pytest.mark.parametrize("rate", [7, 30, 120])


def play(frames, times, **options):
    stabilizer = VideoStabilizer(**options)
    results = [stabilizer.update(*frame, time=time) for frame, time in zip(frames, times)]
    return (results + stabilizer.flush())[stabilizer.delay :]


@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("start", [0, -5, 1.7e9])
def test_no_times_are_25_frames_a_second_from_any_start(start, delay):
    _, frames = noisy_walk(20)
    frames[8:12] = [tuple(column[:2] for column in frame) for frame in frames[8:12]]
    timed = play(frames, start + np.arange(20) / 25, delay=delay)
    for plain, other in zip(play(frames, [None] * 20, delay=delay), timed):
        assert_array_equal(other.boxes, plain.boxes)
        assert_array_equal(other.scores, plain.scores)


@pytest.mark.parametrize("options", [{}, {"delay": 3}, {"strength": 5}])
def test_dropped_and_repeated_frames_cause_no_trailing(options):
    times = np.cumsum(np.random.default_rng(0).choice([0, 1, 1, 1, 2, 6], 50)) / 30
    boxes = WALKER + 140 * times[:, None] * RIGHT
    results = play([([box], [0.9]) for box in boxes], times, **options)
    assert_allclose([steady.boxes[0] for steady in results[10:]], boxes[10:], atol=0.5)


@RATES
def test_an_object_is_held_and_remembered_for_the_same_time_at_any_rate(rate):
    times = np.arange(2 * rate + 1) / rate
    frames = [SCENE if 1 < time < 2 else beside_the_scene(WALKER) for time in times]
    results = play(frames, times)
    held = sum(-1 in steady.indices for steady in results) / rate
    assert 0.09 < held < 0.15
    assert results[-1].ids.tolist() == [0, 1, 2, 3]


@RATES
def test_a_score_falls_in_the_same_time_at_any_rate(rate):
    times = np.arange(2 * rate + 1) / rate
    results = play([([WALKER], [0.9 if time <= 1 else 0.1]) for time in times], times)
    assert results[-1].scores[0] == pytest.approx(0.166, abs=0.001)


@pytest.mark.parametrize("rate", [3, 7, 30, 120])
def test_a_walker_is_one_steadier_object_at_any_rate(rate):
    rng, times = np.random.default_rng(0), np.arange(max(2 * rate, 60)) / rate
    path = WALKER + 150 * times[:, None] * RIGHT
    results = play([([box + rng.normal(0, 2, 4)], [0.8]) for box in path], times)
    assert {tuple(steady.ids) for steady in results} == {(0,)}
    assert (np.array([steady.boxes[0] for steady in results]) - path)[10:].std() < 1.6


def test_a_delay_keeps_a_box_in_one_frame_if_the_frames_are_far_apart():
    frames = [SCENE, beside_the_scene(WALKER), SCENE, SCENE]
    assert len(play(frames, np.arange(4) / 3, delay=1)[1].boxes) == 4


@pytest.mark.parametrize(
    ("time", "message"), [(0.5, "backwards"), (np.nan, "finite number"), ("2", "finite number")]
)
def test_a_bad_time_is_refused_and_changes_nothing(time, message):
    stabilizer = VideoStabilizer()
    stabilizer.update(*SCENE, time=1)
    with pytest.raises(InputError, match=message):
        stabilizer.update(*SCENE, time=time)
    assert stabilizer.update(*SCENE, time=np.float32(1.04)).ids.tolist() == [0, 1, 2]
    stabilizer.reset()
    assert stabilizer.update(*SCENE, time=0).ids.tolist() == [0, 1, 2]
