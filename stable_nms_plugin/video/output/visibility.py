"""Which objects each frame shows, with their boxes and scores."""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array
from ...core.frames import DEFAULT_RATE
from ...core.jit import in_place_kernel
from ..parameters import Packed, Parameters
from ..tracking.association import HIDDEN, REPLACED
from ..tracking.stillness import Locks
from ..tracking.tracker import Step
from .boxes import Placer
from .locks import LockedOutput
from .scores import Scorer
from .support import Support, merge_second_boxes

_NO_SIZE = np.zeros(0)


class _Shown(NamedTuple):
    rows: Array
    boxes: Array
    scores: Array


class Display:
    """Decides what each frame shows, one frame after another.

    Args:
        hold: For how many frames an object that is not detected is still shown, or None to go by
            the times in `parameters`.
    """

    def __init__(self, hold: int | None, strength: float, parameters: Parameters) -> None:
        self._hold, self._parameters = -1 if hold is None else hold, parameters
        self._placer, self._scorer = Placer(strength, parameters), Scorer(hold, parameters)
        self._locked, self._support = LockedOutput(strength, parameters), Support(parameters)

    def show(
        self,
        step: Step,
        locks: Locks | None,
        estimates: Array,
        outlook: Array,
        seconds_ahead: float,
        size: Array | None,
    ) -> tuple[Array, Array, Array]:
        """The rows of the objects that are shown, and their boxes and scores."""
        looks_ahead = seconds_ahead > 0 and step.seconds < self._parameters.longest_blip
        boxes = self._placer.place(step, estimates, outlook)
        outlook["support"] = self._support.scores(step, boxes, outlook["best"])
        scores = self._scorer.score(step, outlook, seconds_ahead, looks_ahead)
        merge_second_boxes(step, boxes, scores, outlook, self._parameters)
        self._locked.apply(step, locks, boxes, scores)
        if locks is not None:
            outlook["still"], outlook["dormant"] = locks.still, locks.dormant
        shown = _Shown(np.empty(len(boxes), np.int64), boxes, scores)
        count = _select(
            shown,
            step.objects,
            outlook,
            step.found.boxes,
            step.boxes.velocities,
            _NO_SIZE if size is None else size,
            self._hold,
            looks_ahead,
            self._parameters.packed,
        )
        return shown.rows[:count], boxes[:count], scores[:count]


@in_place_kernel
def _select(
    result: _Shown,
    objects: Array,
    outlook: Array,
    found: Array,
    velocities: Array,
    size: Array,
    hold: int,
    looks_ahead: bool,
    packed: Packed,
) -> int:
    """Move what is shown to the front of the result, clip it, and count it."""
    parameters = packed[0]
    rows, boxes, scores = result
    count = 0
    for row in range(len(objects)):
        own, detected, returns = objects[row], row < len(found), outlook[row].detections > 0
        still, held = outlook[row].still, not (detected or returns)
        blip = looks_ahead and own.seen == 1 and not returns and outlook[row].support == 0
        shown = not blip and (detected or own.cover != REPLACED or still)
        shown &= returns or not outlook[row].dormant
        rows[count], scores[count] = row, scores[row]
        for edge in range(4):
            boxes[count, edge] = boxes[row, edge]
        if held and hold >= 0:
            shown &= own.unseen <= hold
        elif held and not still:
            limit = parameters.hidden_time if own.cover == HIDDEN else parameters.hold_time
            shown &= own.confirmed and (own.unseen == 1 or own.absence <= limit)
            scores[count] *= parameters.gone if looks_ahead else 1.0
        for axis in range(len(size)):
            low, high = boxes[count, axis], boxes[count, 2 + axis]
            if detected and (high <= 0 or low >= size[axis]):  # a sliver may still be in view
                low, high = found[row, axis], found[row, 2 + axis]
            speed = DEFAULT_RATE * velocities[row, axis] / (high - low)
            outward = -speed if low <= 0 else 0.0, speed if high >= size[axis] else 0.0
            low, high = max(low, 0.0), min(high, size[axis])
            shown &= high > low and not (held and not still and max(outward) > parameters.leaving)
            boxes[count, axis], boxes[count, 2 + axis] = low, high
        count += shown
    return count
