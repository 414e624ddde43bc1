"""Which detection continues which of the remembered objects."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.jit import kernel

IN_THE_OPEN, HIDDEN, REPLACED = range(3)  # how the detections cover an object

_REACH = 1.8  # boxes are enlarged by this factor before they are compared, so that fast ones link
_SAME_OBJECT = 0.42  # the least IoU of two enlarged boxes
_SPEED_UNKNOWN = 0.25  # the same, for an object that has been seen only once
_WEAK_EXTRA = 0.4  # how much more a detection needs if it scores far less than its object
_OTHER_LABEL = 0.75  # the least IoU when the labels differ
_DUPLICATE = 0.85  # the IoU at which an object that is left over has been replaced by a detection
_ROUNDS = 8  # a limit that only a heap of nearly identical boxes reaches
_LEAST_SCORE = 1e-30  # lets a score of 0 act as a weight

_CANDIDATE = np.dtype(
    [(name, np.float64) for name in ("left", "top", "right", "bottom", "score", "overlap", "worth")]
    + [(name, np.int64) for name in ("label", "id", "seen", "unseen", "partner", "choice", "cover")]
)


class Links(NamedTuple):
    """The remembered objects, where they are expected, followed by the detections.

    Each candidate has the row of its `partner`, or -1, and the `overlap` of that link.
    """

    candidates: Array
    shapes: Array  # centre x, centre y, width and height
    known: int  # the number of objects
    linked_objects: float  # the share that is linked well, in which confident boxes count most
    linked_detections: float


def link(objects: Array, forecasts: Array, found: Detections, ids: Array | None) -> Links:
    """Link by a tracker's `ids` where there are any, and the rest by overlap, best pairs first."""
    known = len(objects)
    candidates, shapes = np.zeros(known + len(found), _CANDIDATE), np.empty((known + len(found), 4))
    _describe(candidates, shapes, objects, forecasts, found.boxes, found.scores, found.labels)
    if ids is not None:
        candidates["id"][known:] = ids
        old, new = np.flatnonzero(objects["tracked"]), np.flatnonzero(ids >= 0)
        _, first, second = np.intersect1d(objects["id"][old], ids[new], True, return_indices=True)
        pairs = np.stack([old[first], known + new[second]])
        candidates["partner"][pairs], candidates["overlap"][pairs] = pairs[::-1], 1
    return Links(candidates, shapes, known, *_link(candidates, known, _sweep_order(candidates)))


def _sweep_order(candidates: Array) -> Array:
    """The boxes from left to right. To keep the work linear, a crowd is cut into bands."""
    order, bands = candidates["left"].argsort(), int(len(candidates) ** 0.5 / 12)
    if bands < 2:
        return order
    tops, bottoms = candidates["top"][order], candidates["bottom"][order]
    limits = [*np.unique(np.quantile(tops, np.arange(bands) / bands)), np.inf]
    return np.concatenate(
        [order[(tops < lower) & (bottoms >= upper)] for upper, lower in pairwise(limits)]
    )


@kernel
def _describe(
    candidates: Array,
    shapes: Array,
    objects: Array,
    forecasts: Array,
    boxes: Array,
    scores: Array,
    labels: Array,
) -> None:
    for row in range(len(candidates)):
        own, index = candidates[row], row - len(objects)
        if index < 0:
            old, x, y = objects[row], forecasts[row, 0], forecasts[row, 1]
            width, height = math.exp(forecasts[row, 2]), math.exp(forecasts[row, 3])
            own.score, own.label, own.seen, own.unseen = old.score, old.label, old.seen, old.unseen
            own.id = old.id if old.tracked else -1
        else:
            width, height = boxes[index, 2] - boxes[index, 0], boxes[index, 3] - boxes[index, 1]
            x, y = boxes[index, 0] + width / 2, boxes[index, 1] + height / 2
            own.score, own.label, own.id = scores[index] + _LEAST_SCORE, labels[index], -1
        shapes[row, 0], shapes[row, 1], shapes[row, 2], shapes[row, 3] = x, y, width, height
        own.left, own.right = x - _REACH * width / 2, x + _REACH * width / 2
        own.top, own.bottom = y - _REACH * height / 2, y + _REACH * height / 2
        own.partner = -1


@kernel
def _link(candidates: Array, known: int, order: Array) -> tuple[float, float]:
    """In each round, link the pairs that are each other's best choice, and go on with the rest."""
    count = len(order)
    for _ in range(_ROUNDS):
        for place in range(count):
            candidates[order[place]].choice, candidates[order[place]].worth = -1, 0.0
        for place in range(count):
            a, is_old = candidates[order[place]], order[place] < known
            left, top, right, bottom = a.left, a.top, a.right, a.bottom
            for row in order[place + 1 : count]:
                b = candidates[row]
                if (b.left >= right) | (b.left < left):  # the second ends a band
                    break
                if (b.top >= bottom) | (b.bottom <= top) | ((row < known) == is_old):
                    continue
                old_row, new_row = min(order[place], row), max(order[place], row)
                old, new = candidates[old_row], candidates[new_row]
                shared = (min(right, b.right) - b.left) * (min(bottom, b.bottom) - max(top, b.top))
                area = (old.right - old.left) * (old.bottom - old.top)
                overlap = shared / (area + (new.right - new.left) * (new.bottom - new.top) - shared)
                if overlap > _DUPLICATE:
                    old.cover = REPLACED
                elif shared > area / 2 and new.score > old.score and old.cover == IN_THE_OPEN:
                    old.cover = HIDDEN
                weaker = min(old.score, new.score)
                needed, worth = _OTHER_LABEL, 0.7
                if old.label == new.label:
                    needed, worth = _SAME_OBJECT if old.seen > 1 else _SPEED_UNKNOWN, 1.0
                    needed += _WEAK_EXTRA * (1 - weaker / old.score)
                if overlap <= needed or max(old.partner, new.partner, min(old.id, new.id)) >= 0:
                    continue
                worth *= overlap * overlap * weaker**0.65 / (1 + old.unseen / 10)
                if worth > old.worth:
                    old.choice, old.worth, old.overlap = new_row, worth, overlap
                if worth > new.worth:
                    new.choice, new.worth, new.overlap = old_row, worth, overlap
        remaining = 0
        for place in range(count):
            own = candidates[order[place]]
            if own.choice >= 0 and candidates[own.choice].choice == order[place]:
                own.partner = own.choice
            elif own.choice >= 0:
                order[remaining], remaining = order[place], remaining + 1
        count = remaining

    objects = detections = linked_objects = linked_detections = 0.0
    for row in range(len(candidates)):
        own = candidates[row]
        weight = own.score * own.score / (1 + own.unseen * own.unseen)
        linked = weight * own.overlap * own.overlap if own.partner >= 0 else 0.0
        if row < known:
            objects, linked_objects = objects + weight, linked_objects + linked
        else:
            detections, linked_detections = detections + weight, linked_detections + linked
    return linked_objects / objects, linked_detections / detections
