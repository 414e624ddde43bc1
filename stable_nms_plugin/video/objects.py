"""What is remembered of each object besides its position: its identity, label and score."""

import math

import numpy as np

from ..core.boxes import Array
from ..core.jit import kernel
from .filtering import Measured
from .linking import Links

OBJECT = np.dtype(
    [
        ("id", np.int64),
        ("key", np.int64),  # our own number for it, which a tracker's id does not replace
        ("label", np.int64),
        ("lead", np.float64),  # by how many votes the label is ahead of all others
        ("score", np.float64),  # the running mean
        ("last_score", np.float64),  # of its detection in the last frame, or 0
        ("seen", np.int64),  # in how many frames it was detected
        ("unseen", np.int64),  # for how many frames it has not been detected
        ("cover", np.int64),  # how the detections cover it, if it is not detected itself
        ("tracked", np.bool_),  # whether the id is a tracker's
        ("confirmed", np.bool_),  # whether it was seen twice, or in the first frame of the video
    ],
    align=True,
)

_MEMORY = 15  # frames for which an object is remembered, but not over twice as many as it was seen
_NEWCOMER = 0.75  # the share of its score that an object starts with, as it may be a false one
_RISE, _FALL = 0.15, 0.2  # the rates of the running mean
_SURE_RATE = 0.23  # added to them near the top of the scale
_FADE = 0.92  # the share of its score that an object keeps when the detector misses it
_VOTES_KEPT = 0.9


class Roster:
    """The objects that are remembered. Those that the last frame detected come first.

    An object is remembered for at least `hold` frames, and for `delay` up to the usual limit.
    """

    def __init__(self, hold: int, delay: int, first_id: int) -> None:
        self.objects = np.zeros(0, OBJECT)
        #: The top of the scores' scale: 1 for probabilities, 100 for percentages, and so on.
        self.full_score = 0.0
        self._patience = max(hold, min(delay, _MEMORY))
        # An object that was weak for long, and then clear twice, is trusted like a new one. With a
        # delay, the following frames raise its score in time.
        self._hurries = delay == 0
        self._next_id, self._started = first_id, False

    def forget(self) -> None:
        self.objects = self.objects[:0]

    def update(self, links: Links) -> tuple[Array, Measured]:
        """Returns each object's row in the last frame, or -1, and what was measured."""
        candidates, count = links.candidates, len(links.candidates) - links.known
        objects, parents = np.zeros(len(candidates), OBJECT), np.empty(len(candidates), np.int64)
        scales, confidences, noises = np.empty((count, 4)), np.empty(count), np.empty(count)
        measured = Measured(links.shapes[links.known :], scales, confidences, noises)
        length, self._next_id, self.full_score = _update(
            *(objects, parents, *measured, self.objects, candidates),
            *(self._next_id, self._patience, self._hurries, self.full_score),
        )
        self.objects = objects[:length]
        if not self._started:
            self.objects["confirmed"] = self._started = True
        return parents[:length], measured


@kernel
def _update(
    objects: Array,
    parents: Array,
    values: Array,
    scales: Array,
    confidences: Array,
    noises: Array,
    last: Array,
    candidates: Array,
    next_id: int,
    patience: int,
    hurries: bool,
    full_score: float,
) -> tuple[int, int, float]:
    """Returns the number of objects, the next free id, and the top of the scores' scale."""
    for row in range(len(last), len(candidates)):
        if candidates[row].score > full_score:
            full_score = 10.0 ** np.ceil(math.log10(candidates[row].score))

    for row in range(len(values)):
        found = candidates[len(last) + row]
        parents[row], noises[row], own = found.partner, 1.0, objects[row]
        if found.partner < 0:
            own.id, own.key, own.label, next_id = next_id, next_id, found.label, next_id + 1
            own.score = found.score * _NEWCOMER if len(last) else found.score
        else:
            objects[row] = last[found.partner]
            # A detection that is weaker than usual for its object is also less accurate.
            noises[row] = max(own.score / found.score, 1.0)
            rate = _RISE if found.score > own.score else _FALL
            rate += _SURE_RATE * (found.score / full_score) ** 8
            own.score += rate * (found.score - own.score)
            if hurries:
                own.score = max(own.score, _NEWCOMER * min(found.score, own.last_score))
        own.last_score = found.score
        own.seen, own.unseen, own.confirmed = own.seen + 1, 0, own.seen > 0
        if found.id >= 0:
            own.id, own.tracked = found.id, True
        agrees = found.label == own.label
        own.lead = _VOTES_KEPT * own.lead + found.score if agrees else own.lead - found.score
        if own.lead < 0:
            own.label, own.lead = found.label, -own.lead
        confidences[row] = own.score / full_score
        for axis in range(2):
            scales[row, axis], scales[row, 2 + axis] = values[row, 2 + axis], 1.0
            values[row, 2 + axis] = math.log(scales[row, axis])

    length = len(values)
    for row in range(len(last)):
        old = candidates[row]
        if old.partner < 0 and old.unseen < max(patience, min(2 * old.seen, _MEMORY)):
            objects[length], parents[length] = last[row], row
            own, length = objects[length], length + 1
            own.unseen, own.cover, own.last_score = own.unseen + 1, old.cover, 0.0
            # A frame with no detections at all may be one on which the detector was not run.
            own.score *= _FADE if len(values) else 1.0
    return length, next_id, full_score
