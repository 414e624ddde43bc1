import numpy as np
import pytest

from stable_nms_plugin.measures import Detections, Frame, Truth, significance
from stable_nms_plugin.measures.accuracy import MatchedDetections
from stable_nms_plugin.measures.trajectories import Trajectories

IMAGES = 40


def settings_on_one_data_set(rng, count, gain=0.0):
    """Skewed errors. Images differ in difficulty, and one's objects share each setting's luck."""
    images = np.repeat(np.arange(IMAGES), rng.geometric(0.25, IMAGES))
    ones, difficulty = np.ones(len(images), int), rng.exponential(0.2, len(images))
    for number in range(count):
        luck = rng.lognormal(0, 0.3, IMAGES)[images] * rng.lognormal(0, 0.3, len(images))
        error = difficulty * luck * (1 - gain * (number > 0))
        yield Trajectories(
            images,
            np.arange(len(images)),
            ones,
            ones,
            ones,
            ones,
            error,
            0 * error,
            0 * error,
            error,
            error,
        )


def called_different(rng, gain):
    """Whether the paired test, and the intervals, tell any of three settings from the first."""
    base, *others = settings_on_one_data_set(rng, 4, gain)
    p_values = significance.holm([significance.paired(other, base) for other in others])
    errors = [significance.weighted_error([one]) for one in (base, *others)]
    resampled = [significance.bootstrap(error, np.arange(IMAGES)) for error in errors]
    intervals = [
        significance.interval(
            other.error.mean() - base.error.mean(),
            draws - resampled[0],
            significance.effective_images(base),
            0.95,
            3,
        )
        for other, draws in zip(others, resampled[1:])
    ]
    return min(p_values) < 0.05, any(low > 0 or high < 0 for low, high in intervals)


@pytest.mark.slow
def test_equal_settings_are_called_different_no_more_often_than_stated(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 60)  # the margin allows for their number
    rng = np.random.default_rng(0)
    assert (np.mean([called_different(rng, 0) for _ in range(600)], 0) <= 0.05).all()
    assert (np.mean([called_different(rng, 0.35) for _ in range(30)], 0) > 0.8).all()


def test_so_are_equally_accurate_ones(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 40)
    rng, alarms = np.random.default_rng(0), []
    truth = Truth.of([[100 * n, 0, 100 * n + 50, 50] for n in range(3)])
    for _ in range(150):
        aps, draws = [], []
        for _ in range(2):
            noise = rng.normal(0, 1, (20, 3, 4)) * rng.uniform(1, 8, (20, 1, 1))
            verdicts = MatchedDetections(
                [
                    Frame(
                        n, 0, truth, Detections(truth.boxes + noise[n], rng.random(3), truth.labels)
                    )
                    for n in range(20)
                ]
            )
            aps.append(verdicts.weighted_ap(np.ones(20)))
            draws.append(significance.bootstrap(verdicts.weighted_ap, np.arange(20)))
        low, high = significance.interval(aps[1] - aps[0], draws[1] - draws[0], 20, 0.95, 1)
        alarms.append(low > 0 or high < 0)
    assert np.mean(alarms) <= 0.05 + 2 * (0.05 * 0.95 / 150) ** 0.5  # the simulation's own error


def test_welch_is_one_tailed():
    low, high = np.array([1.0, 2, 3]), np.array([3.0, 4, 5])  # t = −√6 on four degrees of freedom
    assert [significance.welch(low, high), significance.welch(high, low)] == pytest.approx(
        [0.0352, 0.9648], abs=1e-4
    )
    assert significance.welch(low[:1], high) is None


def test_holm():
    assert significance.holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])
