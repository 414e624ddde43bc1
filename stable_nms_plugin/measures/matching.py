"""Which detection stands for which labelled object."""

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.frames import Frame, Role
from ..core.jit import kernel
from ..core.overlap import assign, best_pairs, overlaps

MATCHINGS = ("coco", "optimal")
COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)


def contenders(frame: Frame, score_threshold: float | None) -> Detections:
    """The frame's detections by score, less those that MOT's rules put down to a distractor."""
    detections, truth = frame.detections.at_least(score_threshold).by_score(), frame.labelled
    distractor = truth.roles == Role.DISTRACTOR
    if not distractor.any():
        return detections
    overlap = overlaps(detections, truth)
    rows, columns = best_pairs(overlap * (overlap >= 0.5))
    return detections[np.delete(np.arange(len(detections)), rows[distractor[columns]])]


def match_objects(overlap: Array, threshold: float, matching: str) -> Array:
    """For each object (column), the row of its detection, or -1. Rows are in order of score."""
    if matching == "optimal":
        rows, columns = assign(overlap, threshold)
    else:
        never = np.zeros(overlap.shape[1], bool)
        partner = match_in_order(overlap, threshold, never, never)
        rows = np.flatnonzero(partner >= 0)
        columns = partner[rows]
    found = np.full(overlap.shape[1], -1)
    found[columns] = rows
    return found


@kernel
def match_in_order(overlap: Array, threshold: float, ignored: Array, crowd: Array) -> Array:
    """COCO's rule: for each row in turn, the free column that it overlaps most, or -1.

    An ignored column is taken only when no other will do, and a crowd is never used up.
    """
    partner = np.full(overlap.shape[0], -1)
    taken = np.zeros(overlap.shape[1], np.bool_)
    for row in range(overlap.shape[0]):
        best = -1
        for column in range(overlap.shape[1]):
            if overlap[row, column] < threshold or taken[column]:
                continue
            if best < 0 or ignored[column] < ignored[best]:  # noqa: SIM114
                best = column
            elif ignored[column] == ignored[best] and overlap[row, column] >= overlap[row, best]:
                best = column
        if best >= 0:
            partner[row] = best
            taken[best] = not crowd[best]
    return partner
