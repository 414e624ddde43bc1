"""The frames that wait for their results, and what the later ones tell about the oldest."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections, Field, Kind
from ..core.errors import InputError
from ..core.jit import in_place_kernel
from .clock import Clock
from .output.locks import Later, with_hindsight
from .output.scores import OUTLOOK, look_ahead
from .output.visibility import Display
from .parameters import PARAMETERS, Parameters
from .pixels.image import FrameImage
from .tracking.changes import Changes
from .tracking.kalman import smooth
from .tracking.tracker import Step, Tracker


class _Waiting(NamedTuple):
    step: Step
    indices: Array  # the input row of each object's detection, or -1
    size: Array | None


class Steadied(NamedTuple):
    """One frame's boxes, with the fields `ids`, `indices` and, if it had pixels, `still`."""

    found: Detections
    keys: Array
    changes: Changes | None  # in the patch of each
    dormant_keys: Array  # of still objects that are out of sight


class Timeline:
    """Frames go in with `add`. `pop` gives the oldest one's result, using the later ones."""

    def __init__(
        self,
        hold: int | None,
        delay: int,
        strength: float,
        first_id: int = 0,
        parameters: Parameters = PARAMETERS,
    ) -> None:
        self._tracker = Tracker(hold or 0, delay, first_id, parameters)
        self._display = Display(hold, strength, parameters)
        self._waiting: deque[_Waiting] = deque()
        self._clock, self._given_ids = Clock(), False

    def add(
        self,
        found: Detections,
        ids: Array | None,
        size: Array | None,
        time: float | None,
        image: FrameImage | None = None,
    ) -> Array:
        """Returns the key of each row's object, or -1 for a row that is dropped.

        `found` has float64 boxes and scores, and int64 labels, which nobody else changes. Keys
        count up from `first_id`, and the results have them too.
        """
        keys = np.full(len(found), -1)
        sound = np.empty_like(keys)
        if (count := _find_sound_rows(sound, found.boxes, found.scores)) < 0:
            raise InputError("scores can't be negative. If they are logits, pass their sigmoid")
        if count < len(keys):
            sound = sound[:count]
            found, ids = found[sound], None if ids is None else ids[sound]
        step = self._tracker.step(found, ids, self._clock.advance(time), image)
        indices = np.full(len(step.objects), -1)
        indices[:count], keys[sound] = sound, step.objects["key"][:count]
        self._waiting.append(_Waiting(step, indices, size))
        self._given_ids |= ids is not None and bool((ids >= 0).any())
        return keys

    def pop(self) -> Steadied:
        step, indices, size = self._waiting.popleft()
        objects, later = step.objects, [frame.step for frame in self._waiting]
        outlook, rows = np.zeros(len(objects), OUTLOOK), _follow(step, later)
        outlook["label"] = objects["label"]
        for frame, own in zip(later, rows):
            look_ahead(outlook, objects, frame.objects, own)
        estimates = smooth(step.boxes, [frame.boxes for frame in later[: len(rows)]], rows)
        seconds_ahead = sum(frame.seconds for frame in later)
        locks = step.locks and with_hindsight(
            step.locks, outlook["label"], [*map(Later, later, rows)]
        )
        shown, boxes, scores = self._display.show(
            step, locks, estimates, outlook, seconds_ahead, size
        )

        ids = objects["id"]
        if locks:
            ids, is_single = _recognised(objects, later, rows)
            boxes, scores, shown = (column[is_single[shown]] for column in (boxes, scores, shown))
        if self._given_ids:  # ours could collide with the tracker's
            ids = np.where(objects["tracked"], ids, -1)
        columns = {"ids": ids, "indices": indices} | ({"still": locks.still} if locks else {})
        fields = {name: Field(column[shown], Kind.LEADER) for name, column in columns.items()}
        found = Detections(boxes, scores, outlook["label"][shown]).with_fields(fields)
        keys, changes = objects["key"], locks and locks.changes.rows(shown)
        return Steadied(found, keys[shown], changes, keys[locks.dormant] if locks else keys[:0])


def _recognised(objects: Array, later: list[Step], rows: list[Array]) -> tuple[Array, Array]:
    """Each object's id, as far as later frames know it, and which objects are no leftovers.

    A leftover is a missed track whose identity a new one takes over.
    """
    ids, is_single = objects["id"].copy(), ~objects["succeeded"] | (objects["unseen"] == 0)
    for step, own in zip(later, rows):
        known = np.flatnonzero(own >= 0)
        then = step.objects[own[known]]
        is_heir = (then["id"] != ids[known]) & ~then["succeeded"] & ~then["tracked"]
        for row, number in zip(known[is_heir], then["id"][is_heir]):
            if objects["unseen"][row] == 0:
                is_single &= (ids != number) | (objects["unseen"] == 0)
                ids[ids == number], ids[row] = ids[row], number
    return ids, is_single


def _follow(first: Step, later: list[Step]) -> list[Array]:
    """Each object's row, or -1, in each later step, for as long as any of them is remembered."""
    rows: list[Array] = []
    for before, step in zip([first, *later], later):
        own = rows[-1].copy() if rows else np.arange(len(first.parents))
        children = np.full(len(before.parents), -1)
        if not _to_children(own, children, step.parents):
            break
        rows.append(own)
    return rows


@in_place_kernel
def _to_children(rows: Array, children: Array, parents: Array) -> bool:
    """Replace rows by those in the next frame, which `children` gets too. False if none is left."""
    any_left = False
    for child, parent in enumerate(parents):
        if parent >= 0:
            children[parent] = child
    for place, row in enumerate(rows):
        rows[place] = children[row] if row >= 0 else -1
        any_left |= rows[place] >= 0
    return any_left


@in_place_kernel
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
