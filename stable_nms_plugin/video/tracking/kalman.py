"""Kalman filters that tune themselves. They steady the coordinates of boxes.

Each coordinate runs one filter for each of a few motion models, from standing still to moving
erratically. Their estimates are mixed by how well each model has predicted lately, on this object
and in this video. Errors are measured in box sizes, so nothing depends on the unit. Time is
measured in steps, each of which is one frame at `DEFAULT_RATE`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array
from ...core.frames import DEFAULT_RATE
from ...core.jit import in_place_kernel
from ..parameters import MOTIONS, PARAMETERS, Packed, Parameters

JUMP = PARAMETERS.jump
_MODELS = len(MOTIONS)
_WANDER, _ACCELERATION, _SPEED_KEPT, _FIRST_SPEED, _ROUGHNESS = np.array(MOTIONS).T.copy()
_FILTER = np.dtype(
    [
        ("position", np.float64),
        ("velocity", np.float64),
        ("position_variance", np.float64),
        ("covariance", np.float64),
        ("velocity_variance", np.float64),
        ("error", np.float64),  # the mean squared error of its predictions
        ("weight", np.float64),  # in the mix
        ("surprise", np.float64),  # this and the gains are kept for `smooth`
        ("position_gain", np.float64),
        ("velocity_gain", np.float64),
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
    velocities: Array  # (N, D), in a step
    errors: Array  # (N, D): the mean squared error of recent forecasts
    steps: float  # since the frame before
    speed_kept: Array  # (models,): the share of its velocity that each kept in that time

    def forecasts(self, seconds: float) -> Array:
        return self.estimates + seconds * DEFAULT_RATE * self.velocities


class _VideoErrors(NamedTuple):
    """How well each model has predicted each coordinate lately, over all objects."""

    sums: Array  # (D, models)
    weights: Array
    errors: Array  # their ratio before the present frame


class FilterBank:
    """Steadies the same `D` coordinates of every object in a video.

    Args:
        tolerances: `(D,)` errors, in box sizes, that are too small to count against a model.
        calm: How strongly the smooth models are preferred.
    """

    def __init__(self, tolerances: Array, calm: float, parameters: Parameters = PARAMETERS) -> None:
        self._floors, self._calm, self._parameters = tolerances**2 + 1e-8, calm, parameters
        shape = len(tolerances), _MODELS
        self._video = _VideoErrors(np.zeros(shape), np.full(shape, 1e-8), np.zeros(shape))
        self.last = self._allocate(0, 1.0)

    def step(self, parents: Array, measured: Measured, shifts: Array, seconds: float) -> Filtered:
        """Advance by one frame, which comes `seconds` after the last.

        `parents` gives each object's row in the last frame, or -1 if it is new, and `shifts` how
        far the camera has moved each coordinate of each of the last frame's objects.
        """
        now = self._allocate(len(parents), seconds * DEFAULT_RATE)
        _advance(now, self.last, parents, shifts, measured, self._video, self._parameters.packed)
        _mix(now, measured.confidences, self._video.errors, self._floors, self._calm)
        self.last = now
        return now

    def rest(self, rows: Array, values: Array) -> None:
        """Let these objects stand at these coordinates."""
        filters = self.last.filters
        self.last.estimates[rows], self.last.velocities[rows] = values, 0.0
        filters["position"][rows], filters["position_variance"][rows] = values[..., None], 1.0
        filters["velocity"][rows] = filters["covariance"][rows] = 0.0
        filters["velocity_variance"][rows] = _FIRST_SPEED

    def launch(self, rows: Array, moves: Array) -> None:
        """Give objects that have just started the velocity at which they made these moves."""
        filters, moving = self.last.filters, _SPEED_KEPT > 0
        self.last.velocities[rows] = velocities = moves / self.last.steps
        filters["velocity"][rows] = velocities[..., None] * moving
        filters["error"][rows] = np.where(velocities[..., None] != 0, ~moving, 0)
        filters["weight"][rows] *= moving

    def _allocate(self, count: int, steps: float) -> Filtered:
        shape = count, len(self._floors)
        filters, ages = np.empty((*shape, _MODELS), _FILTER), np.zeros(shape)
        mixed = np.empty(shape), np.empty(shape), np.empty(shape)
        return Filtered(filters, ages, *mixed, steps, _SPEED_KEPT**steps)


def smooth(first: Filtered, later: Sequence[Filtered], rows: Sequence[Array]) -> Array:
    """`first.estimates`, corrected by the frames that follow it.

    `rows` gives each object's row in each later frame, or -1 once it is forgotten. This is the
    Rauch-Tung-Striebel smoother in the form of Bryson and Frazier, which inverts no matrix.
    """
    if not later:
        return first.estimates
    on_position, on_velocity, weights = np.zeros((3, *first.filters.shape))
    for frame, own in zip(reversed(later), reversed(rows)):
        _retreat(on_position, on_velocity, weights, frame, own)
    estimates = np.empty_like(first.estimates)
    _correct(estimates, on_position, on_velocity, weights, first.filters)
    return estimates


@in_place_kernel
def _retreat(
    on_position: Array,
    on_velocity: Array,
    weights: Array,
    frame: Filtered,
    rows: Array,
) -> None:
    """Carry the corrections back through one frame. The models' weights are the latest ones."""
    filters, ages, steps, speed_kept = frame.filters, frame.ages, frame.steps, frame.speed_kept
    for row in range(len(rows)):
        for axis in range(ages.shape[1]):
            lasts = rows[row] >= 0 and ages[rows[row], axis] > 0
            for model in range(_MODELS):
                at = row, axis, model
                if not lasts:
                    on_position[at] = on_velocity[at] = weights[at] = 0.0
                    continue
                own = filters[rows[row], axis, model]
                explained = (
                    own.position_gain * on_position[at] + own.velocity_gain * on_velocity[at]
                )
                on_position[at] += own.surprise - explained
                on_velocity[at] = steps * on_position[at] + speed_kept[model] * on_velocity[at]
                weights[at] = weights[at] if weights[at] > 0 else own.weight


@in_place_kernel
def _correct(
    estimates: Array, on_position: Array, on_velocity: Array, weights: Array, filters: Array
) -> None:
    for row in range(len(estimates)):
        for axis in range(estimates.shape[1]):
            total = estimate = 0.0
            for model in range(_MODELS):
                at = row, axis, model
                own = filters[at]
                weight = weights[at] if weights[at] > 0 else own.weight
                change = own.position_variance * on_position[at] + own.covariance * on_velocity[at]
                total, estimate = total + weight, estimate + weight * (own.position + change)
            estimates[row, axis] = estimate / total


@in_place_kernel
def _advance(
    now: Filtered,
    last: Filtered,
    parents: Array,
    shifts: Array,
    measured: Measured,
    video: _VideoErrors,
    packed: Packed,
) -> None:
    """Kalman's prediction for every filter, and its correction where there is a measurement."""
    parameters = packed[0]
    filters, ages, steps, speed_kept = now.filters, now.ages, now.steps, now.speed_kept
    last_filters, last_ages, last_estimates, last_velocities = last[:4]
    values, scales, confidences, noises = measured
    error_sums, error_weights, video_errors = video
    object_rate = 1 - math.exp(-steps / DEFAULT_RATE / parameters.object_time)
    video_kept = math.exp(-steps / DEFAULT_RATE / parameters.video_time)
    for axis in range(len(error_sums)):
        for model in range(_MODELS):
            video_errors[axis, model] = error_sums[axis, model] / error_weights[axis, model]
            error_sums[axis, model] *= video_kept
            error_weights[axis, model] = error_weights[axis, model] * video_kept + 1e-8
    for row in range(len(parents)):
        parent, detected = parents[row], row < len(values)
        for axis in range(len(error_sums)):
            starts = parent < 0
            moved = 0.0 if starts else shifts[parent, axis]
            if detected and not starts:
                expected = last_estimates[parent, axis] + steps * last_velocities[parent, axis]
                miss = values[row, axis] - expected
                # An object that the camera follows does not share the others' shift.
                if abs(miss - moved) > abs(miss) + parameters.dissent * scales[row, axis]:
                    moved = 0.0
                # A NaN on either side counts as a jump, so a hidden point comes back in its place.
                starts = not abs(miss - moved) < parameters.jump * scales[row, axis]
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
                rate, trust = max(object_rate, 1 / (age + 1)), confidences[row] * (age > 1)
                value, noise = values[row, axis], noises[row]
                unit = 1 / (scales[row, axis] * scales[row, axis] * noise)
            for model in range(_MODELS):
                old, new = last_filters[parent, axis, model], filters[row, axis, model]
                kept = speed_kept[model]
                position = old.position + steps * old.velocity + moved
                spread = old.covariance + steps * old.velocity_variance
                variance = old.position_variance + steps * (old.covariance + spread)
                variance += steps * _WANDER[model]
                miss = value - position if detected else 0.0
                precision = 1 / (variance + noise) if detected else 0.0
                gain, velocity_gain = variance * precision, kept * spread * precision
                # In the second frame all models predict alike, so what they leave over is judged.
                judged = miss if age > 1 else miss * (1 - gain)
                error = min(judged * judged * unit, 1.0)
                new.position = position + gain * miss
                new.velocity = kept * old.velocity + velocity_gain * miss
                new.position_variance = variance * (1 - gain)
                new.covariance = kept * spread * (1 - gain)
                new.velocity_variance = steps * _ACCELERATION[model] + kept * (
                    kept * old.velocity_variance - velocity_gain * spread
                )
                new.surprise = miss * precision
                new.position_gain, new.velocity_gain = gain, velocity_gain
                new.error, new.weight = old.error + rate * (error - old.error), old.weight
                error_sums[axis, model] += trust * error
                error_weights[axis, model] += trust


@in_place_kernel
def _mix(
    now: Filtered, confidences: Array, video_errors: Array, floors: Array, calm: float
) -> None:
    """Weigh the models of each detected object, and average their positions."""
    filters, _, estimates, velocities, errors = now[:5]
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
            estimates[row, axis], velocities[row, axis] = estimate / total, velocity / total
            errors[row, axis] = mean_error / total
