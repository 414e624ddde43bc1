"""A spatial index that finds the boxes overlapping a given one.

Each label has a grid, and each box lies in the one cell that holds its centre, so memory is linear.
That is enough because a box whose IoU with one of width `w` is over `t` has its centre within
`w (1 − t) / 2t` of that one's, however large it is. Boxes are stored cell by cell, one array for
each coordinate, so a row of cells is one run of memory. A box's place there is its *slot*.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..core.boxes import Array
from ..core.jit import inlined, kernel

X1, Y1, X2, Y2, SCORE = range(5)
_ONE, _BITS = np.uint64(1), np.uint64(64)  # unsigned, or numba would mix them into floats
_FEW = 128  # so few boxes are scanned faster than they are looked up

# Where a label's grid lies, its cells to the pixel, and its widest and tallest box.
_LAYOUT = np.dtype(
    [(name, np.float64) for name in ("left", "top", "right", "bottom", "across", "down")]
    + [(name, np.float64) for name in ("widest", "tallest", "heights", "slack")]
    + [(name, np.int64) for name in ("count", "columns", "rows", "first_cell")]
)


class Grid(NamedTuple):
    planes: Array  # (5, slots): the coordinates and the score
    rows: Array  # each slot's row in the input
    slots: Array  # each input row's slot
    starts: Array  # each cell's first slot
    layouts: Array


@kernel
def build(
    boxes: Array, scores: Array, rows: Array, groups: Array, count: int, offset: float, reach: float
) -> Grid:
    """Index these `rows` of the input, for queries that reach this share of a box's size."""
    layouts = _lay_out(boxes, rows, groups, count, reach)
    cells = 0
    for layout in layouts:
        layout.first_cell = cells
        layout.slack = offset  # centres and sizes are laid out without it
        cells += layout.columns * layout.rows
    starts, slots = np.zeros(cells + 2, np.uint32), groups.copy()  # each box's cell, for now
    if cells == count:  # no label has enough boxes for more than one cell
        for group in range(count):
            starts[group + 2] = layouts[group].count
    else:
        for row in rows:
            layout = layouts[groups[row]]
            x, y = _centre(boxes[row, X1], boxes[row, Y1], boxes[row, X2], boxes[row, Y2])
            cell = layout.first_cell + _cell(x - layout.left, layout.across, layout.columns)
            slots[row] = cell + _cell(y - layout.top, layout.down, layout.rows) * layout.columns
            starts[slots[row] + 2] += 1
    for cell in range(2, cells + 2):
        starts[cell] += starts[cell - 1]
    planes, owners = np.empty((5, len(rows)), boxes.dtype), np.empty(len(rows), np.uint32)
    following = starts[1:]
    for row in rows:
        cell = slots[row]
        slot = following[cell]
        following[cell], slots[row], owners[slot] = slot + 1, slot, row
    for slot, row in enumerate(owners):  # apart, as scattered reads cost less than scattered writes
        planes[X1, slot], planes[Y1, slot] = boxes[row, X1], boxes[row, Y1]
        planes[X2, slot], planes[Y2, slot] = boxes[row, X2] + offset, boxes[row, Y2] + offset
        planes[SCORE, slot] = scores[row]
    return Grid(planes, owners, slots, starts, layouts)


@kernel
def reach_of(threshold: float, by_smaller: bool) -> float:
    """How far, in a box's sizes, another's centre can lie and their overlap exceed `threshold`."""
    if by_smaller or threshold < 1e-6:
        return 1e6
    return (1 - threshold) / (2 * threshold) + 1e-3  # with room for rounding


@inlined
def find(
    grid: Grid,
    group: int,
    box: tuple[float, float, float, float],
    threshold: float,
    by_smaller: bool,
    found: Array,
    overlaps: Array,
) -> int:
    """Fill `found` and `overlaps` with the slots that overlap `box` by more than `threshold`.

    Returns their number. The arithmetic is torchvision's, so that ties fall the same way.
    """
    planes, layout, (x1, y1, x2, y2) = grid.planes, grid.layouts[group], box
    area, zero = (x2 - x1) * (y2 - y1), x1 - x1
    if not (x2 > x1 and y2 > y1):
        return 0
    x, y = _centre(x1, y1, x2, y2)
    x, y, reach = x - layout.left, y - layout.top, reach_of(threshold, by_smaller)
    wide = min(reach * (x2 - x1), (x2 - x1 + layout.widest) / 2) + layout.slack
    high = min(reach * (y2 - y1), (y2 - y1 + layout.tallest) / 2) + layout.slack
    left = layout.first_cell + _cell(x - wide, layout.across, layout.columns)
    right = layout.first_cell + _cell(x + wide, layout.across, layout.columns) + 1
    top = _cell(y - high, layout.down, layout.rows)
    bottom = _cell(y + high, layout.down, layout.rows)
    count = np.uint64(0)
    for line in range(top, bottom + 1):
        start = np.uint64(grid.starts[np.uint64(left + line * layout.columns)])
        end = np.uint64(grid.starts[np.uint64(right + line * layout.columns)])
        while start < end:
            # The first loop vectorises, and marks in a word the few slots that the second visits.
            first, hits = count, np.uint64(0)
            for i in range(min(end - start, _BITS)):
                u1, v1, u2, v2 = box_at(planes, start + i)
                shared = max(zero, min(x2, u2) - max(x1, u1)) * max(zero, min(y2, v2) - max(y1, v1))
                other = (u2 - u1) * (v2 - v1)
                overlap = shared / (min(area, other) if by_smaller else area + other - shared)
                overlaps[first + i] = overlap
                hits |= np.uint64(overlap > threshold) << np.uint64(i)
            while hits:
                hit = trailing_zeros(hits)
                found[count], overlaps[count] = start + hit, overlaps[first + hit]
                count, hits = count + _ONE, hits & (hits - _ONE)
            start += _BITS
    return np.int64(count)  # type: ignore[return-value]


@inlined
def box_at(planes: Array, slot: int) -> tuple[float, float, float, float]:
    return planes[X1, slot], planes[Y1, slot], planes[X2, slot], planes[Y2, slot]


@kernel
def _lay_out(boxes: Array, rows: Array, groups: Array, count: int, reach: float) -> Array:
    layouts = np.zeros(count, _LAYOUT)
    sizes = np.zeros(count, np.uint32)
    for row in rows:
        sizes[groups[row]] += 1
    for group, layout in enumerate(layouts):
        layout.count, layout.rows, layout.columns = sizes[group], 1, 1
        layout.left = layout.top = np.inf
        layout.right = layout.bottom = -np.inf
    if not (sizes > _FEW).any():
        return layouts
    for row in rows:
        layout = layouts[groups[row]]
        x, y = _centre(boxes[row, X1], boxes[row, Y1], boxes[row, X2], boxes[row, Y2])
        width, height = boxes[row, X2] - boxes[row, X1], boxes[row, Y2] - boxes[row, Y1]
        layout.left, layout.right = min(layout.left, x), max(layout.right, x)
        layout.top, layout.bottom = min(layout.top, y), max(layout.bottom, y)
        layout.widest, layout.tallest = max(layout.widest, width), max(layout.tallest, height)
        layout.heights += abs(height)
    for layout in layouts:
        if layout.count > _FEW:
            # A query should span one or two rows of cells. Columns are cheap: four boxes a cell.
            width, height = layout.right - layout.left, layout.bottom - layout.top
            window = 3 * min(reach, 1.0) * layout.heights / layout.count
            layout.rows += _cell(height, 1 / window, layout.count // 64)
            layout.columns = layout.count // layout.rows // 4
            layout.across, layout.down = layout.columns / width, layout.rows / height
    return layouts


@kernel
def _centre(x1: float, y1: float, x2: float, y2: float) -> tuple[float, float]:
    return 0.5 * x1 + 0.5 * x2, 0.5 * y1 + 0.5 * y2


@kernel
def _cell(distance: float, scale: float, cells: int) -> int:
    """Always a cell of the grid, even for an infinite or undefined position."""
    position = distance * scale
    return int(min(position, cells - 1)) if position > 0 else 0
