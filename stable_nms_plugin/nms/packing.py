"""The order in which the tree stores a label's boxes, so that each leaf holds similar ones.

The order affects only the speed of a search, never what it finds.
"""

import numpy as np

from ..core.boxes import Array
from ..core.jit import inlined, inner
from .lanes import WIDTH, highest, load, lowest, maximum, minimum
from .sorting import radix_sort

_HEIGHT, _WIDTH, _Y, _X = range(4)  # the axes of a grid, of which the last changes fastest
_LOW, _SPAN, _CELLS, _SPREAD = range(4)  # what a grid records for each axis
_BOXES_IN_CELL = 5
_CROWDED = 48  # a cell with more boxes than this gets a grid of its own
_OCTAVE = 2.0**23  # what doubling a float32 adds to its bits


@inner
def pack(boxes: Array, rows: Array, first: int, last: int, core: float, scratch: Array) -> None:
    """Sort `rows[first:last]` by the cells of a grid over height, width, y and x.

    `core` is the share of a box's size that a search looks at. `scratch[:4, first:last]` is
    overwritten. A box that is far larger than the rest, or far from them, leaves the rest in one
    cell. That cell is then sorted in the same way, so such a box costs only one more pass.
    """
    grid = np.empty((4, 4), np.float64)
    pending = np.empty(2 * ((last - first) // _CROWDED + 1), np.int64)
    pending[0], pending[1], top = first, last, 2
    while top:
        top -= 2
        first, count = pending[top], pending[top + 1] - pending[top]
        keys, members = np.empty(count, np.int64), np.empty(count, np.uint32)
        for i in range(count):
            members[i] = rows[np.uint64(first + i)]
        width, height = _locate(boxes, members, scratch, first)
        if not _lay_out(grid, scratch, first, count, core, width, height):
            continue
        _find_cells(grid, scratch, first, keys)
        keys, members = radix_sort(keys, members)
        for i in range(count):
            rows[np.uint64(first + i)] = members[i]
        start = 0
        while start + _CROWDED < count:
            end = start + 1
            if keys[start + _CROWDED] == keys[start]:
                while end < count and keys[end] == keys[start]:
                    end += 1
                if end - start < count:
                    pending[top], pending[top + 1], top = first + start, first + end, top + 2
            start = end


@inlined
def _locate(boxes: Array, rows: Array, positions: Array, first: int) -> tuple[float, float]:
    """Write each box's position on the four axes, and return the mean width and height."""
    widths = heights = 0.0
    half = np.float32(0.5)
    for i in range(len(rows)):
        row, column = rows[i], np.uint64(first + i)
        x1, y1, x2, y2 = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        width, height = abs(x2 - x1), abs(y2 - y1)
        positions[_HEIGHT, column] = np.float32(height).view(np.int32)  # nearly its logarithm
        positions[_WIDTH, column] = np.float32(width).view(np.int32)
        positions[_Y, column], positions[_X, column] = half * y1 + half * y2, half * x1 + half * x2
        widths, heights = widths + width, heights + height
    return widths / len(rows), heights / len(rows)


@inlined
def _lay_out(
    grid: Array, positions: Array, first: int, count: int, core: float, width: float, height: float
) -> bool:
    """Choose each axis's cells. Returns False if a search would find all of the boxes or none."""
    # How far a search reaches on each axis. Cells are narrow in x, where a leaf spans several.
    reaches, spread = (3 * _OCTAVE, 3 * _OCTAVE, height, width / 4), 0.0
    for axis in range(4):
        low = high = load(positions, axis, first + count - WIDTH)
        for start in range(first, first + count - WIDTH, WIDTH):
            values = load(positions, axis, start)
            low, high = minimum(low, values), maximum(high, values)
        grid[axis, _LOW], grid[axis, _CELLS] = lowest(low), 1
        grid[axis, _SPAN] = highest(high) - grid[axis, _LOW]
        grid[axis, _SPREAD] = grid[axis, _SPAN] / (core * reaches[axis] + 1e-300)
        spread += grid[axis, _SPREAD]
    while count > _BOXES_IN_CELL:  # halve the cells on the axis where they are longest
        longest = _X
        for axis in range(_X):
            if grid[axis, _SPREAD] > grid[longest, _SPREAD]:
                longest = axis
        grid[longest, _SPREAD] /= 2
        grid[longest, _CELLS] *= 2
        count //= 2
    return spread > 1


@inlined
def _find_cells(grid: Array, positions: Array, first: int, keys: Array) -> None:
    for i in range(len(keys)):
        keys[i] = 0
    for axis in range(4):
        low, cells = grid[axis, _LOW], grid[axis, _CELLS]
        scale = cells / grid[axis, _SPAN]
        for i in range(len(keys) if cells > 1 else 0):
            cell = (positions[axis, np.uint64(first + i)] - low) * scale
            cell = cell if cell < cells - 1 else cells - 1  # even if it is infinite or undefined
            # Odd lines run backwards, so that a leaf at the end of one does not span the image.
            backwards = -(keys[i] & 1) & np.int32(cells - 1)
            keys[i] = keys[i] * np.int32(cells) + (np.int32(cell) ^ backwards)
