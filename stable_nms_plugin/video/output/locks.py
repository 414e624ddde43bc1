"""How still objects are shown: with a box, a score and a label that do not change."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, extent
from ..parameters import Parameters
from ..pixels.camera import NO_MOTION, camera_motion, move_boxes
from ..tracking.stillness import Locks
from ..tracking.tracker import Step

_SHOWN = np.dtype([("offset", np.float64, 4), ("score", np.float64)])


class Later(NamedTuple):
    """A frame that follows, and the row that each of the present objects has in it, or -1."""

    step: Step
    rows: Array


def with_hindsight(locks: Locks, labels: Array, later: Sequence[Later]) -> Locks:
    """An object that is locked in a later frame was still from the moment that its patch was taken.

    Its entry in `labels` is set too.
    """
    names = "still", "boxes", "score_means", "score_deviations"
    known, seconds = locks._replace(**{name: getattr(locks, name).copy() for name in names}), 0.0
    for step, rows in later:
        if (then := step.locks) is None or not len(step.objects):
            break
        seconds += step.seconds
        is_same = (rows >= 0) & (then.ages[rows] > seconds - 1e-9)
        own = np.flatnonzero(is_same & then.still[rows] & ~locks.dormant)
        motion = camera_motion(then.image.camera, locks.image.camera)
        known.still[own], labels[own] = True, step.objects["label"][rows[own]]
        known.boxes[own] = move_boxes(
            NO_MOTION if motion is None else motion, then.boxes[rows[own]]
        )
        known.score_means[own] = then.score_means[rows[own]]
        known.score_deviations[own] = then.score_deviations[rows[own]]
    return known


class LockedOutput:
    """Puts the locked values in the place of the filters' own, one frame after another."""

    def __init__(self, strength: float, parameters: Parameters) -> None:
        self._share, self._parameters = min(strength, 1.0), parameters
        self._last: Array = np.zeros(0, _SHOWN)

    def apply(self, step: Step, locks: Locks | None, boxes: Array, scores: Array) -> None:
        last, self._last = self._last, np.zeros(0 if locks is None else len(boxes), _SHOWN)
        if locks is None:
            return
        if len(last):
            self._last[step.parents >= 0] = last[step.parents[step.parents >= 0]]
        self._place(step, locks, boxes)
        self._score(locks, scores)

    def _place(self, step: Step, locks: Locks, boxes: Array) -> None:
        """A box that is let go leaves its lock smoothly, as far as its detection allows."""
        found, parameters = step.found.boxes, self._parameters
        eased = boxes + self._last["offset"] * math.exp(-step.seconds / parameters.release_time)
        bounds = parameters.stray * np.tile(extent(found), 2)
        eased[: len(found)] = eased[: len(found)].clip(found - bounds, found + bounds)
        locked = locks.boxes + (1 - self._share) * (boxes - locks.boxes)
        shown = np.where(locks.still[:, None] & ~locks.free_edges, locked, eased)
        self._last["offset"], boxes[:] = shown - boxes, shown

    def _score(self, locks: Locks, scores: Array) -> None:
        """A score stays as it is, unless it is clearly under or over the mean."""
        means, deviations, shown = locks.score_means, locks.score_deviations, self._last["score"]
        lowest, usual = means - deviations / 4, means + deviations / 4
        highest = means + deviations + self._parameters.score_slack * np.maximum(means, 1)
        held = np.where((shown >= lowest) & (shown <= highest), shown, usual)
        ceiling = np.where(means <= 1, 1.0, np.inf)  # a probability must stay one
        scores[locks.still] = np.minimum(held, ceiling)[locks.still]
        self._last["score"] = scores
