"""Find the leaves of the tree that may overlap some boxes, and the overlaps within a leaf."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..core.boxes import Array
from ..core.jit import inlined, inner
from .lanes import WIDTH, Lanes, maximum, minimum
from .tree import END_ROOT, FIRST_ROOT, MAX_ROOTS, X1, X2, Y1, Y2, Box, Tree, intervals, load_bounds

#: A search waits for memory at every level of the tree, so this many go down side by side.
BATCH = 16
#: The columns of a query: the place of a box of the label to search in; the row of a table that
#: holds the box to search near; and from `FOUND` on, a queue of nodes, with its head and tail.
PLACE, ROW, HEAD, TAIL, FOUND = range(5)
_AT_ONCE = 4


@inner
def new_queries(tree: Tree, count: int) -> Array:
    return np.empty((count, FOUND + len(tree.starts) + MAX_ROOTS), np.uint32)


@inlined
def search(tree: Tree, boxes: Array, queries: Array, count: int) -> None:
    """Leave in the queues of the first `count` queries the leaves that are near their boxes."""
    leaves, deeper = len(tree.leaves), False
    for i in range(count):
        home = np.uint32(queries[i, PLACE] // WIDTH)
        first, end = tree.leaves[home, FIRST_ROOT], tree.leaves[home, END_ROOT]
        queries[i, HEAD], queries[i, TAIL] = FOUND, FOUND + end - first
        for root in range(MAX_ROOTS):
            queries[i, FOUND + root] = first + root
        deeper |= first >= leaves
    while deeper:
        deeper = False
        for i in range(count):
            head, end = queries[i, HEAD], queries[i, TAIL]
            if head == end or queries[i, head] < leaves:
                continue
            own_lows, own_highs = intervals(box_in(boxes, queries[i, ROW]), tree.threshold)
            tail = end
            for j in range(head, end):
                lows, highs = load_bounds(tree, queries[i, np.uint32(j)])
                near, first = -1, tree.starts[queries[i, np.uint32(j)]]
                for axis in range(4):
                    near &= (lows[axis] <= own_highs[axis]) & (highs[axis] >= own_lows[axis])
                deeper |= first >= leaves
                while True:
                    for _ in range(_AT_ONCE):  # because the CPU can't predict how many there are
                        queries[i, np.uint32(tail)] = first + trailing_zeros(near)
                        tail, near = tail + (near != 0), near & (near - 1)
                    if not near:
                        break
            queries[i, HEAD], queries[i, TAIL] = end, tail


@inlined
def box_in(table: Array, row: int) -> Box:
    return table[row, X1], table[row, Y1], table[row, X2], table[row, Y2]


@inlined
def overlaps(others: tuple[Lanes, ...], box: Box, by_smaller: bool) -> Lanes:
    """The arithmetic is torchvision's, so that a tie with a threshold falls the same way."""
    (u1, v1, u2, v2), (x1, y1, x2, y2) = others, box
    width, height = minimum(u2, x2) - maximum(u1, x1), minimum(v2, y2) - maximum(v1, y1)
    shared = maximum(width, 0) * maximum(height, 0)
    area, areas = (x2 - x1) * (y2 - y1), (u2 - u1) * (v2 - v1)
    return shared / (minimum(areas, area) if by_smaller else areas + area - shared)


@inner
def round_down(threshold: float, like: Array) -> float:
    """The threshold in the array's dtype, rounded so that the same values exceed it."""
    nearest, zero = like.dtype.type(threshold), like.dtype.type(0)
    return nearest if nearest <= threshold else np.nextafter(nearest, zero)
