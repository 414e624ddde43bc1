"""The frames that wait for their results, and what the later ones tell about the oldest."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections, Field, Kind
from ..core.errors import InputError
from ..core.jit import kernel
from .fields import steady_fields
from .filtering import smooth
from .showing import Display, Outlook
from .tracking import Step, Tracker

_NO_ROW = np.array([-1])


class _Waiting(NamedTuple):
    step: Step
    indices: Array  # the input row of each detection
    size: Array | None


class Timeline:
    """Frames go in with `add`. `pop` gives the oldest one's result, using the later ones."""

    def __init__(
        self, hold: int, hold_hidden: int, delay: int, strength: float, first_id: int = 0
    ) -> None:
        self._tracker = Tracker(hold, delay, strength, first_id)
        self._display = Display(hold, hold_hidden, min(strength, 1.0))
        self._waiting: deque[_Waiting] = deque()
        self._given_ids = False

    def add(
        self, found: Detections, ids: Array | None, size: Array | None, time: float | None
    ) -> Array:
        """Returns the key of each row's object, or -1 for a row that is dropped.

        `found` has float64 boxes and scores, and int64 labels, which nobody else changes. Keys
        count up from `first_id`, and the results have them in the field `keys`.
        """
        keys = np.full(len(found), -1)
        indices = np.empty(len(found), np.int64)
        if (count := _find_sound_rows(indices, found.boxes, found.scores)) < 0:
            raise InputError("scores can't be negative. If they are logits, pass their sigmoid")
        if count < len(found):
            indices = indices[:count]
            found, ids = found[indices], None if ids is None else ids[indices]
        self._waiting.append(_Waiting(self._tracker.step(found, ids), indices, size))
        self._given_ids |= ids is not None and bool((ids >= 0).any())
        keys[indices] = self._waiting[-1].step.objects["key"][:count]
        return keys

    def pop(self) -> Detections:
        step, indices, size = self._waiting.popleft()
        following = [frame.step for frame in self._waiting]
        later, rows = _follow(step, following)
        last_seen = step.objects.copy() if later else step.objects
        for frame, own in zip(later, rows):
            (detected,) = ((own >= 0) & (own < len(frame.found))).nonzero()
            last_seen.put(detected, frame.objects.take(own[detected]))
        estimates = smooth(step.boxes, [frame.boxes for frame in later], rows)
        sees_ahead = any(len(frame.found) for frame in following)
        outlook = Outlook(estimates, last_seen, bool(following), sees_ahead)
        boxes, scores, shares, shown = self._display.show(step, outlook, size)

        (kept,), ids = shown.nonzero(), step.objects["id"]
        if self._given_ids:  # ours could collide with the tracker's
            ids = np.where(step.objects["tracked"], ids, -1)
        indices = np.concatenate([indices, _NO_ROW.repeat(len(shown) - len(indices))])
        fields = steady_fields(step.fields, [frame.fields for frame in later], rows, shares)
        fields = {name: field.with_values(field.values[kept]) for name, field in fields.items()}
        fields |= {
            "ids": Field(ids[kept], Kind.LEADER),
            "keys": Field(step.objects["key"][kept], Kind.LEADER),
            "indices": Field(indices[kept], Kind.LEADER),
        }
        return Detections(
            boxes.take(kept, 0), scores[kept], last_seen["label"][kept], fields=fields
        )


def _follow(first: Step, steps: Sequence[Step]) -> tuple[Sequence[Step], list[Array]]:
    """The steps in which any object of `first` is remembered, and each one's row in them, or -1."""
    rows: list[Array] = []
    for before, step in zip([first, *steps], steps):
        children = np.full(len(before.parents) + 1, -1)
        children[step.parents] = np.arange(len(step.parents))
        children[-1] = -1
        own = children[rows[-1]] if rows else children[:-1]
        if (own < 0).all():
            break
        rows.append(own)
    return steps[: len(rows)], rows


@kernel
def _find_sound_rows(rows: Array, boxes: Array, scores: Array) -> int:
    """List and count the rows that are finite and have an area. A negative score gives -1."""
    count = 0
    for row in range(len(scores)):
        width, height = boxes[row, 2] - boxes[row, 0], boxes[row, 3] - boxes[row, 1]
        if scores[row] < 0:
            return -1
        if width > 0 and height > 0 and math.isfinite(width * height + scores[row]):
            rows[count], count = row, count + 1
    return count
