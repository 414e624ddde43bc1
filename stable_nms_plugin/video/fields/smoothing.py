"""Smoothing short series of points or numbers: spikes are removed, and then noise.

A series is a window of frames round the one that is shown. Kalman smoothers with several motion
models run over it, and are mixed by how well each explains it. So a resting foot is smoothed
heavily, and a kicking one hardly at all. Lengths are measured in the series' own noise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...core.boxes import Array
from ...core.frames import DEFAULT_RATE
from ...core.jit import inner, kernel

# For each model: the variance that the position and the velocity gain in a frame at `DEFAULT_RATE`,
# and that of the first velocity, as multiples of the noise's.
_MODELS = np.array(
    [
        (0.002, 0.0, 0.0),
        (0.01, 0.002, 1.0),
        (0.05, 0.03, 3.0),
        (0.1, 0.3, 10.0),
        (0.5, 2.0, 40.0),
        (8.0, 15.0, 300.0),
        (200.0, 150.0, 3000.0),
    ]
)


class Tuning(NamedTuple):
    """The constants. They were chosen on the even-numbered clips of Penn Action."""

    spike: float = 3.5  #: The least leap of a spike, in deviations of the noise.
    ramp: float = 2.0  #: A leap counts less by this many times the step that leads up to it.
    apart: float = 0.6  #: The least share of its leap that it is from each of its neighbours.
    last_spike: float = 3.0  #: The same two for the newest frame, after which nothing is known.
    last_ramp: float = 2.5
    exact: float = 0.18  #: With less noise, as a share of the least spike, the newest leap is real.
    longest_spike: float = 0.15  #: Seconds. What stays away for longer has really moved.
    reach: float = 6.0  #: The frames over which the evidence for a model fades.
    noise_weight: float = 12.0  #: For how many measurements the estimate of the noise counts.
    furthest: float = 4.0  #: The most deviations by which a value that is no spike is moved.


TUNING = Tuning()
_SPIKE_FRAMES = 3  # at most
_CALM_STEPS = 2  # that are looked at before the newest one
_MEDIAN_DEVIATION = 0.6745  # of a normal variable's size


class Window(NamedTuple):
    """`N` groups of `K` series over `W` frames. A series has one or two coordinates."""

    values: Array  # (N, K, W, coordinates), NaN where a value is unknown
    times: Array  # (W,), in seconds
    now: int  # the frame that is wanted


def smoothed(window: Window, least_spikes: Array, strength: float) -> Array:
    """The `(N, K, coordinates)` values of one frame. No series is less noisy than its group.

    Args:
        least_spikes: `(N,)`, a length that is added to the least leap of a spike.
    """
    given = window.values[:, :, window.now].copy()
    results = given.copy()
    if strength > 0 and given.size:
        noises = _noises(window)
        _drop_newest_leaps(window, noises, least_spikes)
        _smooth(results, window, noises, least_spikes, max(strength, 1.0), TUNING)
    return given + min(strength, 1.0) * (results - given)


def _drop_newest_leaps(window: Window, noises: Array, least_spikes: Array) -> None:
    """Nothing follows the newest frame, so only a lone leap out of calm motion is a spike."""
    values, times, _ = window
    if len(times) <= _CALM_STEPS + 1 or times[-1] - times[-2] > TUNING.longest_spike:
        return
    recent = slice(-_CALM_STEPS - 2, None)
    lengths = np.linalg.norm(np.diff(values[:, :, recent], axis=2), axis=3)
    speeds = lengths / np.diff(times[recent])
    usual = speeds[..., :-1].max(2) * (times[-1] - times[-2])
    needed = TUNING.last_spike * noises + 2 * least_spikes[:, None] + TUNING.last_ramp * usual
    is_lone = (lengths[..., -1] > needed / 2).sum(1, keepdims=True) <= 1 + values.shape[1] // 20
    is_noisy = noises.min(1, keepdims=True) > TUNING.exact * least_spikes[:, None]
    values[(lengths[..., -1] > needed) & is_lone & is_noisy, -1] = np.nan


def _noises(window: Window) -> Array:
    """The deviation of each series' noise, from third differences, which motion hardly reaches."""
    values, times, _ = window
    if len(times) < 4:
        return np.zeros(values.shape[:2])
    spans = sliding_window_view(times, 4)
    weights = 1 / (spans[:, :, None] - spans[:, None] + np.eye(4)).prod(2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    differences = sum(weights[:, n, None] * values[:, :, n : n + len(spans)] for n in range(4))
    sizes = np.abs(differences).reshape(*values.shape[:2], -1)
    shared = _median(sizes.reshape(len(sizes), 1, -1))
    return np.maximum(shared, _median(sizes)) / _MEDIAN_DEVIATION


def _median(values: Array) -> Array:
    """Of the known values along the last axis, or 0. NumPy's `nanmedian` is far slower."""
    middle = np.isfinite(values).sum(-1, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(np.sort(values), middle, -1)[..., 0])


@kernel
def _smooth(
    results: Array,
    window: Window,
    noises: Array,
    least_spikes: Array,
    strength: float,
    tuning: Tuning,
) -> None:
    # Points are complex numbers here, which keeps the arithmetic of both coordinates in one.
    values, times, now = window
    series, coordinates = np.empty(len(times), np.complex128), values.shape[3]
    evidence = np.empty(len(times))
    for frame in range(len(times)):
        evidence[frame] = coordinates * math.exp(-abs(frame - now) / tuning.reach)
    for group in range(len(values)):
        for member in range(values.shape[1]):
            for frame in range(len(times)):
                own = values[group, member, frame]
                series[frame] = complex(own[0], own[1] if coordinates > 1 else 0.0)
            own, noise = results[group, member], noises[group, member]
            given = complex(own[0], own[1] if coordinates > 1 else 0.0)
            if given != given:
                continue
            _drop_spikes(series, times, noise, least_spikes[group], tuning)
            result = _mix_models(series, times, now, evidence, noise, strength, tuning)
            if series[now] == given and result != given:
                bound = tuning.furthest * noise * strength
                result = given + (result - given) * min(bound / abs(result - given), 1.0)
            results[group, member, 0] = result.real
            if coordinates > 1:
                results[group, member, 1] = result.imag


@inner
def _drop_spikes(series: Array, times: Array, noise: float, least: float, tuning: Tuning) -> None:
    """Set to NaN each short run that leaps away and back. A kick speeds up, and does not leap."""
    last = len(series) - 1
    for length in range(1, _SPIKE_FRAMES + 1):
        for first in range(1, last - length + 1):
            before, after = _known(series, first - 1, -1), _known(series, first + length, 1)
            end = first + length - 1
            if min(before, after) < 0 or times[end + 1] - times[first] > tuning.longest_spike:
                continue
            speed = (series[after] - series[before]) / (times[after] - times[before])
            away, back = (
                _step(series, times, before, first, speed),
                _step(series, times, end, after, speed),
            )
            needed = tuning.spike * noise + least
            if not (abs(away) > needed and abs(back) > needed):
                continue
            nearest = min(abs(series[first] - series[before]), abs(series[end] - series[after]))
            if nearest < tuning.apart * min(abs(away), abs(back)):  # it has not come back
                continue
            lead = _along(away, _step(series, times, _known(series, before - 1, -1), before, speed))
            trail = _along(back, _step(series, times, after, _known(series, after + 1, 1), speed))
            if length > 1:
                lead = max(lead, _along(away, _step(series, times, first, first + 1, speed)))
                trail = max(trail, _along(back, _step(series, times, end - 1, end, speed)))
            spare = abs(away) + abs(back) - 2 * needed
            if spare > tuning.ramp * length * (lead + trail):
                for frame in range(first, end + 1):
                    series[frame] = np.nan


@inner
def _known(series: Array, frame: int, direction: int) -> int:
    """The first frame from this one on that has a value, or -1 if the next two have none."""
    for other in range(frame, frame + 2 * direction, direction):
        if 0 <= other < len(series) and series[other] == series[other]:
            return other
    return -1


@inner
def _step(series: Array, times: Array, start: int, end: int, speed: complex) -> complex:
    """The move between two frames, apart from a steady one. It is 0 if either is lacking."""
    if min(start, end) < 0:
        return 0j
    return series[end] - series[start] - speed * (times[end] - times[start])


@inner
def _along(leap: complex, step: complex) -> float:
    length = (leap.real * step.real + leap.imag * step.imag) / abs(leap)
    return length if length > 0 else 0.0


@inner
def _mix_models(
    series: Array,
    times: Array,
    now: int,
    evidence: Array,
    noise: float,
    strength: float,
    tuning: Tuning,
) -> complex:
    result, total, best = 0j, 0.0, -np.inf
    for model in range(len(_MODELS)):
        estimate, surprise, spread, count = _kalman(series, times, now, evidence, model, 1.0)
        if strength > 1:
            estimate = _kalman(series, times, now, evidence, model, 1 / strength**2)[0]
        # The likelihood, with the size of this series' noise left partly open.
        squares = tuning.noise_weight * noise * noise + surprise + 1e-300
        likelihood = -(spread + (tuning.noise_weight + count) * math.log(squares)) / 2
        if likelihood > best:
            kept = math.exp(best - likelihood)
            result, total, best = result * kept, total * kept, likelihood
        weight = math.exp(likelihood - best)
        result, total = result + weight * estimate, total + weight
    return result * (1 / total)


@inner
def _kalman(
    series: Array, times: Array, now: int, evidence: Array, model: int, freedom: float
) -> tuple[complex, float, float, float]:
    """The value in the frame `now`, and the weighted sums that give the model's likelihood."""
    wander, acceleration = freedom * _MODELS[model, 0], freedom * _MODELS[model, 1]
    position = velocity = estimate = 0j
    variance = covariance = with_position = with_velocity = surprise = spread = count = 0.0
    speed_variance, has_started = _MODELS[model, 2], False
    for frame in range(len(series)):
        value = series[frame]
        if has_started:
            steps = (times[frame] - times[frame - 1]) * DEFAULT_RATE
            position += steps * velocity
            variance += steps * (2 * covariance + steps * speed_variance + wander)
            variance += steps**3 * acceleration / 3
            covariance += steps * (speed_variance + steps * acceleration / 2)
            speed_variance += steps * acceleration
            with_position += steps * with_velocity
        elif value == value:
            position, variance, has_started, value = value, 1.0, True, complex(np.nan, 0)
        if frame == now:  # from here on, this frame's value is a further part of the state
            estimate, with_position, with_velocity = position, variance, covariance
        if value == value:
            miss, precision = value - position, 1 / (variance + 1)
            surprise += evidence[frame] / evidence[now] * (miss.real**2 + miss.imag**2) * precision
            spread, count = (
                spread + evidence[frame] * math.log(variance + 1),
                count + evidence[frame],
            )
            estimate += with_position * precision * miss
            position, velocity = (
                position + variance * precision * miss,
                velocity + covariance * precision * miss,
            )
            with_velocity -= with_position * covariance * precision
            speed_variance -= covariance * covariance * precision
            with_position, variance, covariance = (
                with_position * precision,
                variance * precision,
                covariance * precision,
            )
    return estimate, surprise, spread, count
