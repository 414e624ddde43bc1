"""What is remembered of each object besides its position: its identity, label and usual score."""

import math

import numpy as np

from ...core.boxes import Array
from ...core.frames import DEFAULT_RATE
from ...core.jit import in_place_kernel, inlined
from ..parameters import Packed, Parameters
from .association import IN_THE_OPEN, OUTRUN, Links
from .kalman import Measured

OBJECT = np.dtype(
    [
        ("id", np.int64),
        ("key", np.int64),  # our own number for it, which a tracker's id does not replace
        ("label", np.int64),
        ("label_since", np.int64),  # the value of `seen` from which the label holds
        ("doubt", np.float64),  # by how many votes the other labels are ahead
        ("doubt_since", np.int64),  # the value of `seen` at the first of those votes
        ("score", np.float64),  # the running mean
        ("found_score", np.float64),  # of its last detection
        ("seen", np.int64),  # in how many frames it was detected
        ("confident_frames", np.int64),  # how many of those were confident, in its present spell
        ("weakness", np.float64),  # for how many seconds it has had only weak detections
        ("unseen", np.int64),  # for how many frames it has not been detected
        ("presence", np.float64),  # the same two in seconds
        ("absence", np.float64),
        ("cover", np.int64),  # how the detections cover it, if it is not detected itself
        ("least_overlap", np.float64),  # of a link, for a still object that is out of sight
        ("locked_frames", np.int64),  # in how many frames it was detected while it stood still
        ("locked", np.bool_),  # whether its pixels show that it stands still
        ("succeeded", np.bool_),  # whether a new track has taken over its identity
        ("tracked", np.bool_),  # whether the id is a tracker's
        ("confirmed", np.bool_),  # whether it was seen twice, or in the first frame of the video
    ],
    align=True,
)

_LEAST_PATIENCE, _MOST_PATIENCE = 2, 15  # frames
# A still object's label is that of most of its detections, so this share more must vote against it.
_STILL_VOTES, _MOST_VOTES = 0.3, 750
_SLACK = 1.5  # a score may pass the top of its scale by this factor before the scale is changed


class Roster:
    """The objects that are remembered. Those that the last frame detected come first.

    However far apart the frames are, an object is remembered for `hold` of them, and for `delay`
    of them within reason.
    """

    def __init__(self, hold: int, delay: int, first_id: int, parameters: Parameters) -> None:
        self.objects: Array = np.zeros(0, OBJECT)
        # The top of the scores' scale: 1 for probabilities, 100 for percentages, and so on.
        self.full_score = 1.0
        self._parameters = parameters
        self._patience = max(hold, min(max(delay, _LEAST_PATIENCE), _MOST_PATIENCE))
        self._next_id, self._started = first_id, False

    @property
    def strengths(self) -> Array:
        """Each object's usual score, on a scale from 0 to 1."""
        return self.objects["score"] / self.full_score

    def forget(self) -> None:
        self.objects = self.objects[:0]

    def update(self, links: Links, seconds: float) -> tuple[Array, Measured]:
        """Returns each object's row in the last frame, or -1, and what was measured."""
        candidates, count = links.candidates, len(links.candidates) - links.known
        objects, parents = np.zeros(len(candidates), OBJECT), np.empty(len(candidates), np.int64)
        scales, confidences, noises = np.empty((count, 4)), np.empty(count), np.empty(count)
        measured = Measured(links.shapes[links.known :], scales, confidences, noises)
        length, self._next_id, self.full_score = _update(
            *(objects, parents, *measured, self.objects, candidates, seconds),
            *(self._next_id, self._patience, self.full_score, self._parameters.packed),
        )
        self.objects = objects[:length]
        if not self._started:
            self.objects["confirmed"] = self._started = True
        return parents[:length], measured


@in_place_kernel
def _update(
    objects: Array,
    parents: Array,
    values: Array,
    scales: Array,
    confidences: Array,
    noises: Array,
    last: Array,
    candidates: Array,
    seconds: float,
    next_id: int,
    patience: int,
    full_score: float,
    packed: Packed,
) -> tuple[int, int, float]:
    """Returns the number of objects, the next free id, and the top of the scores' scale."""
    parameters = packed[0]
    for row in range(len(last), len(candidates)):
        while candidates[row].score > _SLACK * full_score:
            full_score *= 10

    rate = 1 - math.exp(-seconds / parameters.score_time)
    for row in range(len(values)):
        found = candidates[len(last) + row]
        parents[row], own = found.partner, objects[row]
        if found.partner < 0:
            own.id, own.key, own.label, next_id = next_id, next_id, found.label, next_id + 1
            own.score = found.score
        else:
            objects[row] = last[found.partner]
        # A detection that is weaker than usual for its object is also less accurate.
        noises[row] = max(own.score / found.score, 1.0) ** 2
        own.score += max(rate, 1 / (own.seen + 1)) * (found.score - own.score)
        own.found_score, own.confirmed, own.succeeded = found.score, own.seen > 0, False
        own.seen, own.unseen, own.presence, own.absence = own.seen + 1, 0, own.presence + seconds, 0
        is_confident = found.score >= parameters.recognised * full_score
        own.weakness = 0.0 if is_confident else own.weakness + seconds
        own.confident_frames += is_confident
        own.confident_frames *= own.weakness < parameters.weak_time
        own.cover = IN_THE_OPEN
        if found.id >= 0:
            own.id, own.tracked = found.id, True
        _vote(objects, row, found.label, min(seconds * DEFAULT_RATE, 1.0), parameters.label_votes)
        confidences[row] = min(own.score / full_score, 1.0)
        for axis in range(2):
            scales[row, axis], scales[row, 2 + axis] = values[row, 2 + axis], 1.0
            values[row, 2 + axis] = math.log(scales[row, axis])

    length = len(values)
    for row in range(len(last)):
        old = last[row]
        memory = min(max(2 * old.presence, parameters.least_memory), parameters.memory)
        is_remembered = old.unseen < patience or old.absence + seconds < memory or old.locked
        has_ended = old.succeeded or candidates[row].cover == OUTRUN
        if candidates[row].partner < 0 and is_remembered and not has_ended:
            objects[length], parents[length] = old, row
            own, length = objects[length], length + 1
            own.unseen, own.absence = own.unseen + 1, own.absence + seconds
            own.cover = candidates[row].cover
            # A frame with no detections at all may be one on which the detector was not run.
            if len(values) and not own.locked:
                own.score *= math.exp(-seconds / parameters.staleness)
    return length, next_id, full_score


@inlined
def _vote(objects: Array, row: int, label: int, weight: float, needed: float) -> None:
    """Change an object's label once the detector has named others for a few frames."""
    own = objects[row]
    if label == own.label:
        own.doubt = max(own.doubt - weight, 0.0)
        return
    if own.doubt == 0:
        own.doubt_since = own.seen
    own.doubt += weight * min(2 * own.found_score / own.score, 1.0)
    outvoted = own.doubt > weight * (own.doubt_since - 1)  # a young object has little to go by
    if outvoted or own.doubt > needed + _STILL_VOTES * weight * min(own.locked_frames, _MOST_VOTES):
        own.label, own.label_since, own.doubt = label, 0 if outvoted else own.doubt_since, 0.0
