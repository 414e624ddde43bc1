"""Kalman filters that tune themselves. They steady the coordinates of boxes and of points.

Each coordinate runs one filter for each of a few motion models, from standing still to moving
erratically. Their estimates are mixed by how well each model has predicted lately, on this object
and in this video. Errors are measured in box sizes, so nothing depends on the unit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.jit import kernel

# A model's variances are added in each frame, and are multiples of the variance of a detection.
_WANDER, _ACCELERATION, _SPEED_KEPT, _ROUGHNESS = np.array(
    [  # variance of position, variance of velocity, share of velocity kept, roughness
        [0.004, 0.0, 0.0, 0.0],  # standing still
        [0.15, 0.0, 0.0, 1.1],  # drifting
        [0.0003, 0.0004, 1.0, 1.3],  # moving steadily
        [0.15, 0.05, 1.0, 2.6],  # changing speed
        [9.0, 0.4, 0.8, 3.7],  # moving erratically
        [12.0, 3.5, 0.9, 4.9],  # following every detection
    ]
).T.copy()
_MODELS = len(_WANDER)
_FIRST_SPEED = np.where(_SPEED_KEPT > 0, 0.03 + 35 * _ACCELERATION, 0)  # its variance
_OBJECT_RATE = 0.04  # of the running mean of one object's prediction errors
_VIDEO_RATE = 0.01  # the same for all objects of the video
JUMP = 1.2  # in box sizes. After a larger error, a coordinate starts again from its measurement.

_FILTER = np.dtype(
    [
        (name, np.float64)
        for name in [
            *("position", "velocity", "position_variance", "covariance", "velocity_variance"),
            *(
                "error",
                "weight",
            ),  # the mean squared error of its predictions; its weight in the mix
            *("surprise", "position_gain", "velocity_gain"),  # kept for `smooth`
        ]
    ]
)


class Measured(NamedTuple):
    """The `D` coordinates of the `S` objects that were detected in a frame."""

    values: Array  # (S, D), NaN where a coordinate is unknown
    scales: Array  # (S, D): what an error is divided by to give box sizes
    confidences: Array  # (S,): each object's running score, from 0 to 1
    noises: Array  # (S,): the variance of each detection, as a multiple of its object's usual one


class Filtered(NamedTuple):
    """The `D` coordinates of all `N` objects after a frame. The detected objects come first."""

    filters: Array  # (N, D, models)
    ages: Array  # (N, D): frames since the coordinate started
    estimates: Array  # (N, D)
    forecasts: Array  # (N, D): what is expected in the next frame
    errors: Array  # (N, D): the mean squared error of recent forecasts


class FilterBank:
    """Steadies the same `D` coordinates of every object in a video.

    Args:
        tolerances: `(D,)` errors, in box sizes, that are too small to count against a model.
        calm: How strongly the smooth models are preferred.
    """

    def __init__(self, tolerances: Array, calm: float) -> None:
        self._floors, self._calm = tolerances**2 + 1e-8, calm
        self._error_sums = np.zeros((len(tolerances), _MODELS))
        self._error_weights = np.full_like(self._error_sums, 1e-8)
        self.last = self._allocate(0)

    def step(self, parents: Array, measured: Measured, shift: Array) -> Filtered:
        """Advance by one frame.

        `parents` gives each object's row in the last frame, or -1 if it is new, and `shift` how far
        the camera has moved each coordinate.
        """
        last, now = self.last, self._allocate(len(parents))
        video_errors = self._error_sums / self._error_weights
        _advance(
            *(
                now.filters,
                now.ages,
                last.filters,
                last.ages,
                last.forecasts,
                parents,
                shift,
                *measured,
            ),
            *(video_errors, self._error_sums, self._error_weights),
        )
        _mix(now.filters, *now[2:], measured.confidences, video_errors, self._floors, self._calm)
        self.last = now
        return now

    def _allocate(self, count: int) -> Filtered:
        shape = count, len(self._floors)
        filters, ages = np.empty((*shape, _MODELS), _FILTER), np.zeros(shape)
        return Filtered(filters, ages, np.empty(shape), np.empty(shape), np.empty(shape))


def smooth(first: Filtered, later: Sequence[Filtered], rows: Sequence[Array]) -> Array:
    """`first.estimates`, corrected by the frames that follow it.

    `rows` gives each object's row in each later frame, or -1 once it is forgotten. This is the
    Rauch-Tung-Striebel smoother in the form of Bryson and Frazier, which inverts no matrix.
    """
    if not later:
        return first.estimates
    filters, weights = first.filters, first.filters["weight"]
    lasting, steps = np.ones((*first.ages.shape, 1), bool), []
    for frame, own in zip(later, rows):
        lasting = lasting & ((own >= 0)[:, None] & (frame.ages[own] > 0))[..., None]
        steps.append((frame.filters.take(own, 0), lasting))
        weights = np.where(lasting, steps[-1][0]["weight"], weights)
    on_position = on_velocity = np.zeros(filters.shape)
    for step, lasting in reversed(steps):
        explained = step["position_gain"] * on_position + step["velocity_gain"] * on_velocity
        on_position = np.where(lasting, on_position + step["surprise"] - explained, 0)
        on_velocity = on_position + _SPEED_KEPT * on_velocity
    correction = filters["position_variance"] * on_position + filters["covariance"] * on_velocity
    return (weights * (filters["position"] + correction)).sum(-1) / weights.sum(-1)


@kernel
def _advance(
    filters: Array,
    ages: Array,
    last_filters: Array,
    last_ages: Array,
    forecasts: Array,
    parents: Array,
    shift: Array,
    values: Array,
    scales: Array,
    confidences: Array,
    noises: Array,
    video_errors: Array,
    error_sums: Array,
    error_weights: Array,
) -> None:
    """Kalman's prediction for every filter, and its correction where there is a measurement."""
    for axis in range(len(shift)):
        for model in range(_MODELS):
            error_sums[axis, model] *= 1 - _VIDEO_RATE
            error_weights[axis, model] = error_weights[axis, model] * (1 - _VIDEO_RATE) + 1e-8
    for row in range(len(parents)):
        parent, detected = parents[row], row < len(values)
        for axis in range(len(shift)):
            starts = parent < 0
            if detected and not starts:
                expected = forecasts[parent, axis] + shift[axis]
                # A NaN on either side counts as a jump, so a hidden point comes back in its place.
                starts = not abs(values[row, axis] - expected) < JUMP * scales[row, axis]
            if starts:
                for model in range(_MODELS):
                    new = filters[row, axis, model]
                    new.position, new.error = values[row, axis], video_errors[axis, model]
                    new.position_variance, new.velocity_variance = 1.0, _FIRST_SPEED[model]
                    new.velocity = new.covariance = 0.0
                    new.surprise = new.position_gain = new.velocity_gain = 0.0
                continue
            age = ages[row, axis] = last_ages[parent, axis] + 1
            rate = trust = 0.0
            value, noise, unit = 0.0, 1.0, 0.0
            if detected:
                rate, trust = max(_OBJECT_RATE, 1 / (age + 1)), confidences[row] * (age > 1)
                value, noise = values[row, axis], noises[row]
                unit = 1 / (scales[row, axis] * scales[row, axis] * noise)
            for model in range(_MODELS):
                old, new = last_filters[parent, axis, model], filters[row, axis, model]
                kept = _SPEED_KEPT[model]
                position = old.position + old.velocity + shift[axis]
                spread = old.covariance + old.velocity_variance
                variance = old.position_variance + old.covariance + spread + _WANDER[model]
                miss, precision = (
                    (value - position, 1 / (variance + noise)) if detected else (0.0, 0.0)
                )
                gain, velocity_gain = variance * precision, kept * spread * precision
                # In the second frame all models predict alike, so what they leave over is judged.
                judged = miss if age > 1 else miss * (1 - gain)
                error = min(judged * judged * unit, 1.0)
                new.position = position + gain * miss
                new.velocity = kept * old.velocity + velocity_gain * miss
                new.position_variance = variance * (1 - gain)
                new.covariance = kept * spread * (1 - gain)
                new.velocity_variance = _ACCELERATION[model] + kept * (
                    kept * old.velocity_variance - velocity_gain * spread
                )
                new.surprise = miss * precision
                new.position_gain, new.velocity_gain = gain, velocity_gain
                new.error, new.weight = old.error + rate * (error - old.error), old.weight
                error_sums[axis, model] += trust * error
                error_weights[axis, model] += trust


@kernel
def _mix(
    filters: Array,
    estimates: Array,
    forecasts: Array,
    errors: Array,
    confidences: Array,
    video_errors: Array,
    floors: Array,
    calm: float,
) -> None:
    """Weigh the models of each detected object, and average their positions."""
    for row in range(len(filters)):
        for axis in range(len(floors)):
            total = estimate = velocity = mean_error = 0.0
            for model in range(_MODELS):
                own = filters[row, axis, model]
                if row < len(confidences):
                    # A detector that is unsure of an object is also unsure of its outline, and
                    # that error lasts long enough to look like motion. So rough models pay more.
                    handicap = 1 + calm * (1.03 - confidences[row]) * _ROUGHNESS[model]
                    error = own.error + video_errors[axis, model] + floors[axis]
                    own.weight = 1 / (error * handicap) ** 8
                total += own.weight
                estimate += own.weight * own.position
                velocity += own.weight * own.velocity
                mean_error += own.weight * own.error
            estimates[row, axis], errors[row, axis] = estimate / total, mean_error / total
            forecasts[row, axis] = (estimate + velocity) / total
