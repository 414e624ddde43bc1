"""Steadying masks: those of the neighbouring frames are moved along the flow, and vote."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, extent
from ...core.jit import in_place_kernel, inlined
from ...core.masks import Patch
from ..pixels.flow import Flow, places_in
from ..pixels.opencv import opencv

#: How many frames on each side have a vote.
REACH = 4
#: A mask with a lower score is seldom shown, so no time is spent on it.
LEAST_SCORE = 0.2
_FADE = 0.95  # the share of its weight that a vote keeps for each frame of distance
_CELL, _MOST_CELLS = 2.0, 128  # the votes are counted on a grid no finer than this, in pixels
_NO_MASK = Patch(np.zeros((0, 0), np.float32), np.zeros(4))


class Neighbour(NamedTuple):
    """The next frame in one direction: the flow that leads there, and the object's mask in it."""

    flow: Flow
    mask: Patch | None  # in single precision


def vote(own: Patch, weight: float, sides: Iterable[Sequence[Neighbour]]) -> Array:
    """The mean of `own`, which has this weight, and the same object's masks in other frames.

    A vote weighs 1 at most. It weighs less wherever the picture changes along the flow, because
    there the flow is wrong or the place was hidden.
    """
    cv2, size = opencv(), own.values.shape[::-1]
    columns, rows = np.ceil(extent(own.box) / _CELL).clip(8, _MOST_CELLS).clip(1, size).astype(int)
    start = places_in(own.box, (rows, columns)).reshape(-1, 2)
    sums = np.zeros((len(start), 2), np.float32)
    for side in sides:
        places, trust = start.copy(), np.ones(len(start), np.float32)
        for flow, mask in side:
            _count(sums, places, trust, *flow, *(mask or _NO_MASK))
    sums = cv2.resize(sums.reshape(rows, columns, 2), size)
    return (weight * own.values.astype(np.float32) + sums[..., 0]) / (weight + sums[..., 1])


@in_place_kernel
def _count(
    sums: Array,
    places: Array,
    trust: Array,
    moves: Array,
    match: Array,
    picture: Array,
    mask: Array,
    box: Array,
) -> None:
    """Move the places on by one frame, and add that frame's votes and their weights to `sums`."""
    for own in range(len(places)):
        row, column = _cell(match, picture, places[own, 0], places[own, 1])
        x, y = places[own, 0] + moves[row, column, 0], places[own, 1] + moves[row, column, 1]
        places[own, 0], places[own, 1] = x, y
        trust[own] *= _FADE * match[row, column]
        # What has left the picture was not seen by the detector.
        if mask.size and 0 <= x <= picture[2] and 0 <= y <= picture[3]:
            sums[own, 1] += trust[own]
            if box[0] <= x <= box[2] and box[1] <= y <= box[3]:
                sums[own, 0] += trust[own] * mask[_cell(mask, box, x, y)]


@inlined
def _cell(grid: Array, box: Array, x: float, y: float) -> tuple[int, int]:
    """The row and the column that are nearest to a place, in a grid that spans `box`."""
    rows, columns = grid.shape
    row, column = (
        (y - box[1]) * (rows / (box[3] - box[1])),
        (x - box[0]) * (columns / (box[2] - box[0])),
    )
    return min(max(int(row), 0), rows - 1), min(max(int(column), 0), columns - 1)
