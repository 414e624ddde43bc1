"""Steadying keypoints. Each has filters of its own, so neither its box nor the camera drags it."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, area
from ...core.detections import Detections, located, visible_points
from ..clock import Clock
from ..keys import rows_of
from ..tracking.kalman import JUMP, FilterBank, Filtered, Measured, smooth

#: How far a point can be moved from its detection. All lengths here are in box sizes.
FURTHEST = 0.04
_LEAP = 0.2  # a point that is found this far from its forecast starts again, as after a swap
_TOLERANCE = 0.005  # it is small, because a hand or a lip moves within its box
_CALM = 0.8


class _Step(NamedTuple):
    keys: Array
    filtered: Filtered


class PointFilter:
    """Steadies the field `name`. Frames go in with `add`, and come out with `pop`."""

    def __init__(self, name: str, count: int, strength: float) -> None:
        self._name, self._count, self._share = name, count, min(strength, 1.0)
        tolerances = np.full(2 * count, _TOLERANCE * strength * JUMP / _LEAP)
        self._bank = FilterBank(tolerances, _CALM * strength)
        self._waiting: deque[_Step] = deque()
        self._keys = np.zeros(0, int)
        self._clock, self._has_depth = Clock(), False

    def add(self, found: Detections, keys: Array, time: float | None) -> None:
        count, width = len(found), 2 * self._count
        points = found.fields[self._name].values if count else np.zeros((0, self._count, 2))
        self._has_depth |= bool((points[..., 2:] < 0).any())  # which a confidence can't be
        usable = located(points) if self._has_depth else visible_points(points)
        values = np.where(usable[..., None], points[..., :2].astype(float), np.nan)
        scales = np.sqrt(area(found.boxes))[:, None].repeat(width, 1) * _LEAP / JUMP
        measured = Measured(values.reshape(count, width), scales, np.ones(count), np.ones(count))
        parents, seconds = rows_of(keys, self._keys), self._clock.advance(time)
        filtered = self._bank.step(parents, measured, np.zeros(width), seconds)
        self._keys = keys
        self._waiting.append(_Step(keys, filtered))

    def pop(self, found: Detections) -> Array:
        """The points of the oldest frame, which is `found`."""
        keys, filtered = self._waiting.popleft()
        later = [step for step in self._waiting if len(step.keys)]
        rows = [rows_of(keys, step.keys) for step in later]
        estimates = smooth(filtered, [step.filtered for step in later], rows)
        if not len(found):
            return np.zeros((0, self._count, 2))
        given = found.fields[self._name].values
        points = given.astype(np.result_type(given, np.float32))
        moves = np.nan_to_num(estimates.reshape(-1, self._count, 2) - points[..., :2])
        bounds = FURTHEST * np.sqrt(area(found.boxes))[:, None, None]
        lengths = np.linalg.norm(moves, axis=2, keepdims=True)
        points[..., :2] += self._share * moves * bounds / np.maximum(lengths, bounds)
        return points
