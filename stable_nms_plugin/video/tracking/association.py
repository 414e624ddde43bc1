"""Which detection continues which of the remembered objects."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.jit import in_place_kernel, inlined, kernel
from ..parameters import Packed, Parameters
from ..pixels.colours import colour_difference

# How the detections cover an object. A fast one is outrun if one like it appears elsewhere.
IN_THE_OPEN, HIDDEN, REPLACED, OUTRUN = range(4)
OVERLAPPED, LEAPT, RESIZED = range(3)  # how a detection continues its object

# These limits keep the time linear. Only a heap of nearly identical boxes reaches them.
_ROUNDS, _NEIGHBOURS, _LEFT_OVER = 8, 256, 64
_BRIEF = 1.5  # steps between two frames. In a longer time, too much else can get to a place.
_LEAST_SCORE = 1e-30  # lets a score of 0 act as a weight

_CANDIDATE = np.dtype(
    [(name, np.float64) for name in ("left", "top", "right", "bottom", "score", "overlap", "worth")]
    + [("absence", np.float64), ("least_overlap", np.float64)]
    + [(name, np.int64) for name in ("label", "id", "seen", "unseen")]
    + [(name, np.int64) for name in ("partner", "choice", "cover", "way", "locked")]
)


class Links(NamedTuple):
    """The remembered objects, where they are expected, followed by the detections.

    Each candidate has the row of its `partner`, or -1, and the `overlap` of that link.
    """

    candidates: Array
    shapes: Array  # centre x, centre y, width and height
    known: int  # the number of objects


class Sightings(NamedTuple):
    """A frame's detections, and what else helps to link them."""

    found: Detections
    ids: Array | None  # a tracker's
    colours: Array  # of the objects and then of the detections. It is empty without pixels.


def link(objects: Array, forecasts: Array, sightings: Sightings, parameters: Parameters) -> Links:
    """Link by a tracker's ids where there are any, and the rest by overlap, best pairs first."""
    found, ids, colours = sightings
    known = len(objects)
    candidates, shapes = np.zeros(known + len(found), _CANDIDATE), np.empty((known + len(found), 4))
    columns = found.boxes, found.scores, found.labels
    _describe(candidates, shapes, objects, forecasts, *columns, parameters.reach)
    if ids is not None:
        candidates["id"][known:] = ids
        old, new = np.flatnonzero(objects["tracked"]), np.flatnonzero(ids >= 0)
        _, first, second = np.intersect1d(objects["id"][old], ids[new], True, return_indices=True)
        pairs = np.stack([old[first], known + new[second]])
        candidates["partner"][pairs], candidates["overlap"][pairs] = pairs[::-1], 1
    _link(candidates, known, colours, _sweep_order(candidates), parameters.packed)
    return Links(candidates, shapes, known)


@in_place_kernel
def linked_shares(candidates: Array, known: int) -> tuple[float, float]:
    """The shares of the objects and of the detections that are linked well.

    Confident boxes count most.
    """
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


@kernel
def link_leftovers(
    candidates: Array,
    shapes: Array,
    known: int,
    velocities: Array,
    steps: float,
    span: float,
    packed: Packed,
) -> int:
    """Link objects that were just lost to new detections that look like them, and count the links.

    Overlap misses three cases: a small object that moves further than its own size, one that is hit
    or bounces, and a box that shrinks to a part of its object or grows back.
    `span` stands for the picture's size.
    """
    parameters = packed[0]
    lost, new = np.empty(_LEFT_OVER, np.int64), np.empty(_LEFT_OVER, np.int64)
    lost_count = new_count = count = 0
    largest = parameters.small * span
    for row in range(len(candidates)):
        own = candidates[row]
        own.choice, own.worth = -1, 0.0
        if own.partner >= 0 or own.unseen > 0 or own.cover == REPLACED:
            continue
        if row < known and lost_count < _LEFT_OVER:
            lost[lost_count], lost_count = row, lost_count + 1
        elif row >= known and new_count < _LEFT_OVER:
            new[new_count], new_count = row, new_count + 1
    for old_row in lost[:lost_count]:
        old, a = candidates[old_row], shapes[old_row]
        velocity = steps * velocities[old_row, 0], steps * velocities[old_row, 1]
        travel = math.hypot(velocity[0], velocity[1])
        radius = (
            parameters.leap * math.sqrt(a[2] * a[3])
            if old.seen == 1
            else parameters.swerve * travel
        )
        for new_row in new[:new_count]:
            found, b = candidates[new_row], shapes[new_row]
            scores = min(old.score, found.score) / max(old.score, found.score)
            if old.label != found.label or min(old.id, found.id) >= 0:
                continue
            width, height = min(a[2], b[2]), min(a[3], b[3])
            sizes = width * height / (max(a[2], b[2]) * max(a[3], b[3]))
            across = min((a[2] + b[2]) / 2 - abs(a[0] - b[0]), width)
            down = min((a[3] + b[3]) / 2 - abs(a[1] - b[1]), height)
            inside = max(across, 0.0) * max(down, 0.0) / min(a[2] * a[3], b[2] * b[3])
            distance = math.hypot(a[0] - b[0], a[1] - b[1])
            is_alike = scores >= parameters.alike
            is_ball = steps < _BRIEF and max(b[2], b[3]) < min(
                parameters.roundness * min(b[2], b[3]), largest
            )
            if (
                is_ball
                and travel > parameters.fast * width
                and min(scores, sizes) > parameters.blurred
            ):
                old.cover = OUTRUN
            if is_alike and inside > parameters.inside and sizes > parameters.least_part:
                way = RESIZED
            elif (is_alike and distance < radius and sizes > parameters.alike) or (
                is_ball and _can_rebound(a, b, velocity, min(scores, sizes), parameters)
            ):
                way = LEAPT
            else:
                continue
            if _offer(candidates, old_row, new_row, sizes / distance, sizes):
                found.way = way
    for row in new[:new_count]:
        found = candidates[row]
        if found.choice >= 0 and candidates[found.choice].choice == row:
            found.partner, candidates[found.choice].partner, count = found.choice, row, count + 1
        else:
            found.way = OVERLAPPED
    return count


@inlined
def _can_rebound(
    expected: Array,
    found: Array,
    move: tuple[float, float],
    likeness: float,
    parameters: Parameters,
) -> bool:
    """Whether a ball can have got there, in any direction. Its `move` led to `expected`."""
    distance = math.hypot(found[0] - expected[0] + move[0], found[1] - expected[1] + move[1])
    side, travel = min(found[2], found[3]), math.hypot(move[0], move[1])
    is_alike = likeness > (
        parameters.blurred if travel > parameters.fast * side else parameters.twin
    )
    return is_alike and distance < parameters.rebound * (travel + side)


def _sweep_order(candidates: Array) -> Array:
    """The boxes from left to right. To keep the work linear, a crowd is cut into bands."""
    order, bands = candidates["left"].argsort(), int(len(candidates) ** 0.5 / 12)
    if bands < 2:
        return order
    tops, bottoms = candidates["top"][order], candidates["bottom"][order]
    bands = int(
        np.clip(np.ptp(tops) / (bottoms - tops).mean(), 1, bands)
    )  # none thinner than a box
    limits = [*np.unique(np.quantile(tops, np.arange(bands) / bands)), np.inf]
    return np.concatenate(
        [order[(tops < lower) & (bottoms >= upper)] for upper, lower in pairwise(limits)]
    )


@in_place_kernel
def _describe(
    candidates: Array,
    shapes: Array,
    objects: Array,
    forecasts: Array,
    boxes: Array,
    scores: Array,
    labels: Array,
    reach: float,
) -> None:
    for row in range(len(candidates)):
        own, index = candidates[row], row - len(objects)
        if index < 0:
            old, x, y = objects[row], forecasts[row, 0], forecasts[row, 1]
            width, height = math.exp(forecasts[row, 2]), math.exp(forecasts[row, 3])
            own.score, own.label, own.seen, own.unseen = old.score, old.label, old.seen, old.unseen
            own.id, own.absence = old.id if old.tracked else -1, old.absence
            own.least_overlap, own.locked = old.least_overlap, old.locked
        else:
            width, height = boxes[index, 2] - boxes[index, 0], boxes[index, 3] - boxes[index, 1]
            x, y = boxes[index, 0] + width / 2, boxes[index, 1] + height / 2
            own.score, own.label, own.id = scores[index] + _LEAST_SCORE, labels[index], -1
        shapes[row, 0], shapes[row, 1], shapes[row, 2], shapes[row, 3] = x, y, width, height
        own.left, own.right = x - reach * width / 2, x + reach * width / 2
        own.top, own.bottom = y - reach * height / 2, y + reach * height / 2
        own.partner = -1


@in_place_kernel
def _link(candidates: Array, known: int, colours: Array, order: Array, packed: Packed) -> None:
    """In each round, link the pairs that are each other's best choice, and go on with the rest."""
    parameters = packed[0]
    count = len(order)
    for _ in range(_ROUNDS):
        for place in range(count):
            candidates[order[place]].choice, candidates[order[place]].worth = -1, 0.0
        for place in range(count):
            a, is_old = candidates[order[place]], order[place] < known
            left, top, right, bottom = a.left, a.top, a.right, a.bottom
            for row in order[place + 1 : min(count, place + _NEIGHBOURS)]:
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
                if overlap > parameters.duplicate:
                    old.cover = REPLACED
                elif shared > area / 2 and new.score > old.score and old.cover == IN_THE_OPEN:
                    old.cover = HIDDEN
                weaker = min(old.score, new.score)
                needed, worth = parameters.other_label, parameters.other_worth
                if old.label == new.label:
                    needed = parameters.same_object if old.seen > 1 else parameters.speed_unknown
                    needed, worth = needed + parameters.weak_extra * (1 - weaker / old.score), 1.0
                is_taken = max(old.partner, new.partner, min(old.id, new.id)) >= 0
                if is_taken or overlap <= max(needed, old.least_overlap):
                    continue
                worth *= overlap * overlap * math.sqrt(weaker)
                if len(colours):
                    # Colours keep neighbours apart, so a strong object can claim more.
                    worth *= weaker**parameters.claim * _likeness(
                        candidates, colours, old_row, new_row, parameters
                    )
                worth /= 1 + old.absence / parameters.staleness
                _offer(candidates, old_row, new_row, worth, overlap)
        remaining = 0
        for place in range(count):
            own = candidates[order[place]]
            if own.choice >= 0 and candidates[own.choice].choice == order[place]:
                own.partner = own.choice
            elif own.choice >= 0:
                order[remaining], remaining = order[place], remaining + 1
        count = remaining


@inlined
def _likeness(
    candidates: Array, colours: Array, old_row: int, new_row: int, parameters: Parameters
) -> float:
    """How alike an object and a detection are in their colours, from 0 to 1."""
    old = candidates[old_row]
    if old.locked and old.absence == 0:  # its patch shows that it is there
        return 1.0
    difference = colour_difference(colours[old_row], colours[new_row])
    if old.locked or math.isnan(difference):
        difference = parameters.unknown_colours
    if old.unseen and difference > parameters.other_colours:
        return 0.0
    return 1 / (1 + (difference / parameters.like_colours) ** 2)


@inlined
def _offer(candidates: Array, old_row: int, new_row: int, worth: float, overlap: float) -> bool:
    """Let each of a pair choose the other if it knows no better. True if the detection does."""
    old, new = candidates[old_row], candidates[new_row]
    if worth > old.worth:
        old.choice, old.worth, old.overlap = new_row, worth, overlap
    if worth > new.worth:
        new.choice, new.worth, new.overlap = old_row, worth, overlap
    return new.choice == old_row
