"""Which detection stands for which labelled object."""

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.frames import Frame, Role
from ..core.jit import kernel
from ..core.overlap import assign, best_pairs, overlaps

MATCHINGS = ("coco", "optimal")
COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_DISTRACTOR_IOU = 0.5


def contenders(frame: Frame, score_threshold: float | None) -> Detections:
    """The frame's detections by score, without those that MOT's rules assign to a distractor."""
    detections, truth = frame.detections, frame.labelled
    order = np.argsort(-detections.scores, kind="stable")
    if score_threshold is not None:
        order = order[detections.scores[order] >= score_threshold]
    distractor = truth.roles == Role.DISTRACTOR.value
    if distractor.any():
        near, rivals, contested = _contest(overlaps(detections, truth), order, distractor)
        rows, columns = best_pairs(contested)
        kept = np.ones(len(detections), bool)
        kept[near[rows[distractor[rivals[columns]]]]] = False
        order = order[kept[order]]
    return detections[order]


def match_objects(overlap: Array, threshold: float, matching: str) -> Array:
    """For each object (column), the row of its detection, or -1. Rows are in order of score."""
    if matching == "optimal":
        rows, columns = assign(overlap, threshold)
    else:
        never = np.zeros(overlap.shape[1], bool)
        partner = match_in_order(overlap, close_pairs(overlap, threshold), threshold, never, never)
        rows = np.flatnonzero(partner >= 0)
        columns = partner[rows]
    found = np.full(overlap.shape[1], -1)
    found[columns] = rows
    return found


@kernel
def close_pairs(overlap: Array, threshold: float) -> Array:
    """The row and column of each overlap at or over the threshold, in order of rows."""
    pairs, count = np.empty((overlap.size, 2), np.int32), 0
    for row in range(overlap.shape[0]):
        for column in range(overlap.shape[1]):
            if overlap[row, column] >= threshold:
                pairs[count, 0], pairs[count, 1] = row, column
                count += 1
    return pairs[:count]


@kernel
def match_in_order(
    overlap: Array, pairs: Array, threshold: float, ignored: Array, crowd: Array
) -> Array:
    """COCO's rule: for each row in turn, the free column that it overlaps most, or -1.

    Only the `close_pairs` are tried. An ignored column is taken only if there is no other, and a
    crowd can be taken any number of times.
    """
    partner = np.full(overlap.shape[0], -1)
    taken = np.zeros(overlap.shape[1], np.bool_)
    for pair in range(len(pairs)):
        row, column = pairs[pair, 0], pairs[pair, 1]
        best = partner[row]
        if overlap[row, column] < threshold or taken[column]:
            continue
        if best >= 0:
            if ignored[column] > ignored[best]:
                continue
            if ignored[column] == ignored[best] and overlap[row, column] < overlap[row, best]:
                continue
            taken[best] = False
        partner[row], taken[column] = column, not crowd[column]
    return partner


@kernel
def _contest(overlap: Array, order: Array, distractor: Array) -> tuple[Array, Array, Array]:
    """The rows of `order` and the columns that compete for the distractors, and their overlaps.

    Only boxes that a chain of overlaps joins to a distractor can change what it is assigned.
    """
    allowed, rows = np.zeros(len(overlap), np.bool_), np.zeros(len(overlap), np.bool_)
    allowed[order] = True
    pairs, columns, grew = close_pairs(overlap, _DISTRACTOR_IOU), distractor.copy(), True
    while grew:
        grew = False
        for pair in range(len(pairs)):
            row, column = pairs[pair, 0], pairs[pair, 1]
            if allowed[row] and rows[row] != columns[column]:
                rows[row] = columns[column] = grew = True
    near, rivals = order[rows[order]], np.nonzero(columns)[0]
    contested = np.zeros((len(near), len(rivals)))
    for i, row in enumerate(near):
        for j, column in enumerate(rivals):
            if overlap[row, column] >= _DISTRACTOR_IOU:
                contested[i, j] = overlap[row, column]
    return near, rivals, contested
