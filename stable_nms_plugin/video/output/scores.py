"""The score that is shown for each object. It holds for every threshold at once.

A score rises only when it must, and falls slowly, so that it seldom crosses a threshold. When it
must rise is decided by a *debt*: a detection that was shown with less than its own score. An object
has at most two debts, and a later frame that is shown with at least that score pays one. So at any
threshold, an object is shown in as many frames as the detector found it, less at most two.
"""

import math

import numpy as np

from ...core.boxes import Array
from ...core.jit import in_place_kernel, inlined
from ..parameters import Parameters
from ..tracking.tracker import Step

_STANDING = np.dtype(
    [
        ("score", np.float64),
        ("earned", np.float64),  # the score at its last detection
        ("high_debt", np.float64),
        ("low_debt", np.float64),
    ]
)

#: What the frames that follow, if there are any, tell about an object.
OUTLOOK = np.dtype(
    [
        ("detections", np.int64),
        ("confident", np.int64),  # how many of them have a confident score
        ("best", np.float64),  # the highest of their scores
        ("next", np.float64),  # the lower score of the first two
        ("support", np.float64),  # the highest score of other boxes at its place
        ("label", np.int64),
        ("still", np.bool_),
        ("dormant", np.bool_),  # whether it was still, and is now out of sight
    ],
    align=True,
)


class Scorer:
    """Gives the scores of one frame after another. `hold` is the user's, in frames, if any."""

    def __init__(self, hold: int | None, parameters: Parameters) -> None:
        self._parameters, self._standings = parameters, np.zeros(0, _STANDING)
        # Over a long hold, a score fades no further than over the usual one.
        self._longest_fade = parameters.hold_time / hold if hold else math.inf

    def score(self, step: Step, outlook: Array, seconds_ahead: float, drops_blips: bool) -> Array:
        # A slow fall waits for the score to come back. Looking ahead does that better.
        fall_time = self._parameters.fall_time - self._parameters.foresight * seconds_ahead
        kept = math.exp(-step.seconds / fall_time) if fall_time > 0 else 0.0
        # A frame with no detections at all may be one on which the detector was not run.
        fading = min(step.seconds, self._longest_fade) if len(step.found) else 0.0
        last, self._standings = self._standings, np.zeros(len(outlook), _STANDING)
        _settle(
            *(self._standings, last, step.parents, outlook, step.found.scores),
            *(kept, math.exp(-fading / self._parameters.fade_time), drops_blips),
        )
        return self._standings["score"].copy()


@in_place_kernel
def look_ahead(outlook: Array, objects: Array, later: Array, rows: Array) -> None:
    """Add one following frame, in which each of the objects has one of the `rows`, or -1."""
    for row in range(len(objects)):
        if rows[row] < 0 or later[rows[row]].unseen:
            continue
        own, then = outlook[row], later[rows[row]]
        if own.detections < 2:
            own.next = min(own.next, then.found_score) if own.detections else then.found_score
        own.detections, own.best = own.detections + 1, max(own.best, then.found_score)
        own.confident = max(then.confident_frames - objects[row].confident_frames, own.confident)
        if then.label_since <= objects[row].seen:
            own.label = then.label


@in_place_kernel
def _settle(
    standings: Array,
    last: Array,
    parents: Array,
    outlook: Array,
    found_scores: Array,
    kept: float,
    kept_if_missed: float,
    drops_blips: bool,
) -> None:
    """Fill in the objects' standings from the last frame's.

    `kept` is the share that remains of a score's lead over its detection, and `kept_if_missed` the
    share that remains of the score of an object that was not detected.
    """
    for row in range(len(standings)):
        if parents[row] >= 0:
            standings[row] = last[parents[row]]
        own, ahead = standings[row], outlook[row]
        bridge = min(own.score, ahead.best)  # over a dip that the following frames rise out of
        if row >= len(found_scores):
            own.score = max(own.score * kept_if_missed, bridge)
            continue
        found = found_scores[row]
        if parents[row] < 0:
            own.score = min(found, max(ahead.best, ahead.support)) if ahead.detections else found
        else:
            fallen = found + kept * (own.score - found) if own.score > found else 0.0
            due = min(found, max(own.earned, own.low_debt, ahead.next, ahead.support))
            own.score = max(fallen, bridge, due)
        own.earned = own.score
        is_blip = drops_blips and parents[row] < 0 and not ahead.detections
        if is_blip:
            own.score = min(found, ahead.support)
        own.high_debt, own.low_debt = _debts(own.high_debt, own.low_debt, found, own.score)


@inlined
def _debts(high: float, low: float, found: float, shown: float) -> tuple[float, float]:
    """The two debts that remain when the highest of three that `shown` can pay has been paid."""
    first, second, third = max(high, found), min(max(low, found), high), min(low, found)
    if first <= shown:
        return second, third
    return (first, third) if second <= shown else (first, second)
