"""The box and the score that are shown for each object, and whether it is shown at all."""

import math
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, extent
from ..core.jit import kernel
from .linking import HIDDEN, REPLACED
from .tracking import Step

_PLAY = 0.34  # how far, as a share, the score that is shown may stay under the running mean
_CREEP = 0.03  # the share of that distance that it closes in a frame
_STRAY = 8.0  # how fast the score of a sure box falls with its distance from its detection
_HELD = 0.97  # the share of its score that a held box is shown with
_GONE = 0.5  # the same, if the following frames do not have its object either
_BEHIND = 0.25  # the same, if it is behind another box, where a tracker could confuse the two
_ENDING = 0.75  # the share of its score that an object keeps if it will not be detected again
_BRIEF = 0.4  # the most that it loses if, even with the following frames, it is seen only briefly
_BRIEF_KEPT = 0.85  # the share of that loss that remains after each detection
_MOVING = 0.01  # box sizes in a frame


class Outlook(NamedTuple):
    """What the frames that follow, if there are any, tell about each object."""

    estimates: Array  # its smoothed coordinates
    last_seen: Array  # the object as it is when it is last detected
    looks_ahead: bool  # whether there are later frames
    sees_ahead: bool  # whether any of them has a detection


class Display:
    """Decides what each frame shows, one frame after another.

    Args:
        hold: For how many frames an object that is not detected is still shown.
        hold_hidden: The same, while it is behind another box.
        share: How far a box goes from its detection towards its estimate.
    """

    def __init__(self, hold: int, hold_hidden: int, share: float) -> None:
        self._options = hold, hold_hidden, share
        self._settled = np.zeros(0)

    def show(self, step: Step, outlook: Outlook, size: Array | None) -> tuple[Array, ...]:
        """For each object: its box, its score, the share that was used, and whether it is shown."""
        count = len(step.objects)
        boxes, shown = np.empty((count, 4)), np.empty(count, bool)
        scores, shares, settled = np.empty(count), np.empty(count), np.empty(count)
        _show(
            *(boxes, scores, shares, shown, settled, self._settled),
            *(step.objects, step.parents, step.found.boxes, step.found.scores, step.full_score),
            *outlook,
            *self._options,
        )
        self._settled = settled
        if size is not None:
            speeds = (step.boxes.forecasts - step.boxes.estimates)[:, :2] / extent(boxes)
            leaving = (boxes[:, :2] <= 0) & (speeds < -_MOVING) | (boxes[:, 2:] >= size) & (
                speeds > _MOVING
            )
            boxes = boxes.clip(0, np.tile(size, 2))
            returns = outlook.last_seen["seen"] > step.objects["seen"]
            inside = (extent(boxes) > 0).all(1) & (returns | ~leaving.any(1))
            shown[len(step.found) :] &= inside[len(step.found) :]
        return boxes, scores, shares, shown


@kernel
def _show(
    boxes: Array,
    scores: Array,
    shares: Array,
    shown: Array,
    settled: Array,
    last_settled: Array,
    objects: Array,
    parents: Array,
    found_boxes: Array,
    found_scores: Array,
    full_score: float,
    estimates: Array,
    last_seen: Array,
    looks_ahead: bool,
    sees_ahead: bool,
    hold: int,
    hold_hidden: int,
    share: float,
) -> None:
    for row in range(len(objects)):
        own, detected = objects[row], row < len(found_scores)
        returns = last_seen[row].seen > own.seen

        # The score follows its mean down at once, but up only with some play, so it does not blink.
        mean = (own.score + last_seen[row].score) / 2
        score = mean = mean * _ENDING if sees_ahead and not returns else mean
        if parents[row] >= 0:
            before = last_settled[parents[row]]
            lowest = mean * (1 - _PLAY * (1 - mean / full_score))
            score = min(max(before + _CREEP * (mean - before), lowest), mean)
        settled[row] = score
        if sees_ahead:
            score *= 1 - _BRIEF * _BRIEF_KEPT ** last_seen[row].seen

        # A new object keeps exactly its own box.
        shares[row] = 1.0 if not detected else share if returns or parents[row] >= 0 else 0.0
        stray = 0.0
        for axis in range(2):
            half = math.exp(estimates[row, 2 + axis]) / 2
            low, high = estimates[row, axis] - half, estimates[row, axis] + half
            if detected:
                start, end = found_boxes[row, axis], found_boxes[row, 2 + axis]
                low, high = start + shares[row] * (low - start), end + shares[row] * (high - end)
                stray += (abs(low - start) + abs(high - end)) / (end - start)
            boxes[row, axis], boxes[row, 2 + axis] = low, high

        if detected:
            # Nobody sets a threshold near the top of the scale, so there a score can follow its
            # detection without flicker. That ranks the accurate boxes above the others.
            sureness = (min(score, found_scores[row]) / full_score) ** 8
            doubt = _STRAY * stray * (1 - found_scores[row] / full_score)
            scores[row] = score + sureness * (found_scores[row] / (1 + doubt) - score)
        elif returns:
            scores[row] = score
        else:
            scores[row] = score * (
                _BEHIND if own.cover == HIDDEN else _GONE if looks_ahead else _HELD
            )
        limit = 0 if own.cover == REPLACED else hold_hidden if own.cover == HIDDEN else hold
        held = own.confirmed and own.unseen <= limit
        shown[row] = returns or ((detected or held) and not (looks_ahead and own.seen == 1))
