"""The box and the score that are shown for each object, and whether it is shown at all."""

import math

import numpy as np

from ..core.boxes import Array
from ..core.frames import DEFAULT_RATE
from ..core.jit import inner, kernel
from .linking import HIDDEN, REPLACED
from .parameters import Parameters
from .scoring import STANDING, settle_scores
from .tracking import Step

_NO_SIZE = np.zeros(0)


class Display:
    """Decides what each frame shows, one frame after another.

    Args:
        hold: For how many frames an object that is not detected is still shown, or None to go by
            the times in `parameters`.
        share: How far a box goes from its detection towards its estimate.
    """

    def __init__(self, hold: int | None, share: float, parameters: Parameters) -> None:
        self._hold, self._share, self._parameters = hold, share, parameters
        self._standings = np.zeros(0, STANDING)

    def show(
        self, step: Step, estimates: Array, outlook: Array, seconds_ahead: float, size: Array | None
    ) -> tuple[Array, Array, Array]:
        """The rows of the objects that are shown, and their boxes and scores."""
        count, parameters = len(step.objects), self._parameters
        looks_ahead = seconds_ahead > 0 and step.seconds < parameters.longest_blip
        last, self._standings = self._standings, np.zeros(count, STANDING)
        settle_scores(
            *(self._standings, last, step.parents, step.objects, outlook, step.found.scores),
            *self._shares_kept(step, seconds_ahead),
            looks_ahead,
        )
        rows, boxes, scores = np.empty(count, np.int64), np.empty((count, 4)), np.empty(count)
        count = _show(
            *(rows, boxes, scores, step.objects, self._standings, outlook, step.found.boxes),
            *(estimates, step.boxes.velocities, _NO_SIZE if size is None else size),
            *(
                -1 if self._hold is None else self._hold,
                self._share,
                looks_ahead,
                parameters.record,
            ),
        )
        return rows[:count], boxes[:count], scores[:count]

    def _shares_kept(self, step: Step, seconds_ahead: float) -> tuple[float, float]:
        """How slowly scores fall in this frame. See `settle_scores`."""
        parameters = self._parameters
        # A slow fall waits for the score to come back. Looking ahead makes that needless.
        fall_time = parameters.fall_time - 2 * seconds_ahead
        kept = math.exp(-step.seconds / fall_time) if fall_time > 0 else 0.0
        if not len(step.found):  # the detector may not have been run on this frame
            return kept, 1.0
        # Over a long hold, a score fades no further than over the usual one.
        fading = (
            min(step.seconds, parameters.hold_time / self._hold) if self._hold else step.seconds
        )
        return kept, math.exp(-fading / parameters.fall_time)


@kernel
def _show(
    rows: Array,
    boxes: Array,
    scores: Array,
    objects: Array,
    standings: Array,
    outlook: Array,
    found_boxes: Array,
    estimates: Array,
    velocities: Array,
    size: Array,
    hold: int,
    share: float,
    looks_ahead: bool,
    parameters: Parameters,
) -> int:
    """Fill in the first three arrays for the objects that are shown, and count them."""
    count = 0
    for row in range(len(objects)):
        own, detected, returns = objects[row], row < len(found_boxes), outlook[row].detections > 0
        held, alone = not (detected or returns), own.seen == 1 and not returns
        if (alone and looks_ahead) or (not detected and own.cover == REPLACED):
            continue
        rows[count], scores[count], shown = row, standings[row].score, True
        if held and hold >= 0:
            shown = own.unseen <= hold
        elif held:
            limit = parameters.hidden_time if own.cover == HIDDEN else parameters.hold_time
            shown = own.confirmed and (own.unseen == 1 or own.absence <= limit)
            scores[count] *= parameters.gone if looks_ahead else 1.0
        for axis in range(2):
            side = math.exp(estimates[row, 2 + axis])
            low, high = estimates[row, axis] - side / 2, estimates[row, axis] + side / 2
            if detected:
                start, end = found_boxes[row, axis], found_boxes[row, 2 + axis]
                pull, bound = 0.0 if alone else share, parameters.stray * (end - start)
                low = start + pull * _limited(low - start, bound)
                high = end + pull * _limited(high - end, bound)
                if len(size) and (high <= 0 or low >= size[axis]):  # a sliver is still in view
                    low, high = start, end
            if len(size):
                speed = DEFAULT_RATE * velocities[row, axis] / side / parameters.leaving
                leaves = (low <= 0 and speed < -1) or (high >= size[axis] and speed > 1)
                low, high = max(low, 0.0), min(high, size[axis])
                shown = shown and high > low and not (held and leaves)
            boxes[count, axis], boxes[count, 2 + axis] = low, high
        count += shown
    return count


@inner
def _limited(move: float, bound: float) -> float:
    """A small move as it is, and a large one as almost `bound`. A hard limit would add a jolt."""
    return move / math.sqrt(1 + (move / bound) ** 2)
