"""Which objects each frame shows, with their boxes and scores."""

import numpy as np

from ..core.boxes import Array
from ..core.frames import DEFAULT_RATE
from ..core.jit import kernel
from .linking import HIDDEN, REPLACED
from .parameters import Parameters
from .placing import Placer
from .scoring import Scorer
from .tracking import Step

_NO_SIZE = np.zeros(0)


class Display:
    """Decides what each frame shows, one frame after another.

    Args:
        hold: For how many frames an object that is not detected is still shown, or None to go by
            the times in `parameters`.
    """

    def __init__(self, hold: int | None, strength: float, parameters: Parameters) -> None:
        self._hold, self._parameters = -1 if hold is None else hold, parameters
        self._placer, self._scorer = Placer(strength, parameters), Scorer(hold, parameters)

    def show(
        self, step: Step, estimates: Array, outlook: Array, seconds_ahead: float, size: Array | None
    ) -> tuple[Array, Array, Array]:
        """The rows of the objects that are shown, and their boxes and scores."""
        looks_ahead = seconds_ahead > 0 and step.seconds < self._parameters.longest_blip
        boxes = self._placer.place(step, estimates, outlook)
        scores = self._scorer.score(step, outlook, seconds_ahead, looks_ahead)
        rows = np.empty(len(boxes), np.int64)
        count = _select(
            *(rows, boxes, scores, step.objects, outlook, step.found.boxes, step.boxes.velocities),
            *(_NO_SIZE if size is None else size, self._hold, looks_ahead, self._parameters.record),
        )
        return rows[:count], boxes[:count], scores[:count]


@kernel
def _select(
    rows: Array,
    boxes: Array,
    scores: Array,
    objects: Array,
    outlook: Array,
    found: Array,
    velocities: Array,
    size: Array,
    hold: int,
    looks_ahead: bool,
    parameters: Parameters,
) -> int:
    """Move what is shown to the front of the first three arrays, clip it, and count it."""
    count = 0
    for row in range(len(objects)):
        own, detected, returns = objects[row], row < len(found), outlook[row].detections > 0
        blip, held = looks_ahead and own.seen == 1 and not returns, not (detected or returns)
        shown = not blip and (detected or own.cover != REPLACED)
        rows[count], scores[count] = row, scores[row]
        for edge in range(4):
            boxes[count, edge] = boxes[row, edge]
        if held and hold >= 0:
            shown &= own.unseen <= hold
        elif held:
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
            shown &= high > low and not (held and max(outward) > parameters.leaving)
            boxes[count, axis], boxes[count, 2 + axis] = low, high
        count += shown
    return count
