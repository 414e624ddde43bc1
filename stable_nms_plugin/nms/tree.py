"""A spatial index of boxes: a packed R-tree for each label.

Boxes are stored label by label, with one array for each coordinate. A box's position there is its
*slot*. Up to sixteen neighbouring slots make a *leaf*, and a *branch* holds the bounds of up to
sixteen leaves or lower branches, so that a few vector operations test all of a node's children.
A box's *place* is its leaf × WIDTH + its lane in that leaf.

If the IoU of two boxes is over `t`, then whatever their sizes and shapes:

- their *cores* meet, which are what is left after cutting `t / (1 + t)` of the size off each side;
- their ranges from `t × width` to `width` meet, and likewise for the height.

So each box has an interval on each of four axes, and a node's bounds enclose those of its boxes.
An odd box widens the bounds of its own leaf and of the branches above it, and no others.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.boxes import Array
from ..core.jit import inlined, inner
from .lanes import WIDTH, Lanes, highest, load, lowest, where
from .packing import pack
from .sorting import radix_sort

Real: TypeAlias = float | np.floating
#: Indices are often cast to an unsigned type, for which numba need not test the sign.
Index: TypeAlias = int | np.integer
Box: TypeAlias = tuple[Real, Real, Real, Real]
#: A label with no more leaves than this has no branches, as testing them all is quicker.
MAX_ROOTS = 8
#: The rows of `Tree.planes`. The last is left for the caller to fill.
X1, Y1, X2, Y2, SCORE, STRENGTH = range(6)
#: The columns of `Tree.leaves`: the mask of the lanes that hold a box, the mask of those whose box
#: is not yet suppressed, and the range of the nodes at which a search in the leaf's label starts.
OCCUPIED, FREE, FIRST_ROOT, END_ROOT = range(4)


class Tree(NamedTuple):
    """Nodes are numbered with the leaves first."""

    planes: Array  # (6, slots)
    rows: Array  # each slot's row in the input
    places: Array  # the place of each row of the input
    starts: Array  # each leaf's first slot, and each branch's first child
    leaves: Array  # (leaves, 4)
    bounds: Array  # (branches × 8, WIDTH): the children's four lower ends, then their upper ends
    threshold: float  # the `t` above


@inner
def admit(boxes: Array, scores: Array, floor: float) -> tuple[Array, bool]:
    """The finite rows that score over `floor`, and whether any finite row's score is negative."""
    rows, plain = np.empty(len(scores), np.uint32), True
    for row in range(len(scores)):  # the usual input passes this loop, which vectorises
        rows[row], score = row, scores[row]
        plain &= _is_finite(boxes, row, score) & (score >= 0) & (score > floor)
    if plain:
        return rows, False
    count, negative = 0, False
    for row in range(len(scores)):
        finite, rows[np.uint64(count)] = _is_finite(boxes, row, scores[row]), row
        negative |= finite & (scores[row] < 0)
        count += finite & (scores[row] > floor)
    return rows[:count], negative


@inlined
def _is_finite(boxes: Array, row: int, score: float) -> bool:
    x1, y1, x2, y2 = boxes[row, X1], boxes[row, Y1], boxes[row, X2], boxes[row, Y2]
    return (x1 - x1) + (y1 - y1) + (x2 - x2) + (y2 - y2) + (score - score) == 0


@inner
def build(
    boxes: Array, scores: Array, labels: Array, admitted: Array, offset: float, threshold: float
) -> Tree:
    """Index the admitted rows of the input, for searches for an IoU over `threshold`."""
    count, real = len(admitted), boxes.dtype.type
    threshold = threshold - 1e-3 if threshold > 1e-3 else 0.0  # room for rounding
    keys, rows = np.empty(count, np.int64), np.empty(count, np.uint32)
    for i in range(count):
        keys[i], rows[i] = labels[admitted[i]], admitted[i]
    keys, rows = radix_sort(keys, rows)

    planes, ends = np.empty((6, count + WIDTH), real), np.empty(count, np.int64)
    groups = leaves = branches = first = 0
    while first < count:
        last = first + 1
        while last < count and keys[np.uint64(last)] == keys[np.uint64(first)]:
            last += 1
        nodes = (last - first - 1) // WIDTH + 1
        leaves += nodes
        if nodes > MAX_ROOTS:
            pack(boxes, rows, first, last, (1 - threshold) / (1 + threshold), planes)
            while nodes > 1:
                nodes = (nodes - 1) // WIDTH + 1
                branches += nodes
        for slot in range(np.uint64(first), np.uint64(last)):
            row = rows[slot]
            planes[X1, slot], planes[X2, slot] = boxes[row, X1], boxes[row, X2] + real(offset)
            planes[Y1, slot], planes[Y2, slot] = boxes[row, Y1], boxes[row, Y2] + real(offset)
            planes[SCORE, slot] = scores[row]
        ends[groups], groups, first = last, groups + 1, last
    for plane in range(6):  # the last leaf is loaded whole
        for lane in range(WIDTH):
            planes[plane, count + lane] = 0

    tree = Tree(
        planes,
        rows,
        np.empty(len(boxes), np.uint32),
        np.empty(leaves + branches, np.uint32),
        np.empty((leaves, 4), np.uint32),
        np.empty((branches * 8, WIDTH), real),
        real(threshold),
    )
    _link(tree, ends, groups)
    return tree


@inlined
def _link(tree: Tree, ends: Array, groups: int) -> None:
    """Cut each label's slots into leaves, and put branches over them until one is left."""
    leaf, branch, first = 0, len(tree.leaves), 0
    for group in range(groups):
        first_leaf, last = leaf, ends[group]
        for i in range(last - first):
            tree.places[tree.rows[np.uint64(first + i)]] = leaf * WIDTH + i
        while first < last:
            size = last - first if last - first < WIDTH else WIDTH
            tree.leaves[leaf, OCCUPIED] = tree.leaves[leaf, FREE] = (1 << size) - 1
            tree.starts[leaf], leaf, first = first, leaf + 1, first + size
        low, high = first_leaf, leaf
        while high - low > 1 and leaf - first_leaf > MAX_ROOTS:
            first_parent = branch
            for child in range(low, high, WIDTH):
                _enclose(tree, branch, child, high)
                branch += 1
            low, high = first_parent, branch
        for node in range(first_leaf, leaf):
            tree.leaves[node, FIRST_ROOT], tree.leaves[node, END_ROOT] = low, high


@inlined
def _enclose(tree: Tree, branch: int, first: int, end: int) -> None:
    """Make the nodes from `first` on the branch's children, and record their bounds."""
    row, tree.starts[branch] = (branch - len(tree.leaves)) * 8, first
    for lane in range(WIDTH):
        child = first + lane
        if child >= end:
            for axis in range(4):  # no search finds a child that is not there
                tree.bounds[row + axis, lane], tree.bounds[row + 4 + axis, lane] = np.inf, -np.inf
            continue
        if child < len(tree.leaves):
            lows, highs = intervals(load_boxes(tree, np.uint32(child)), tree.threshold)
            mask = tree.leaves[child, OCCUPIED]
        else:
            (lows, highs), mask = load_bounds(tree, np.uint32(child)), -1
        for axis in range(4):
            tree.bounds[row + axis, lane] = lowest(where(mask, lows[axis], np.inf))
            tree.bounds[row + 4 + axis, lane] = highest(where(mask, highs[axis], -np.inf))


@inlined
def intervals(box: Box, threshold: float) -> tuple[Box, Box]:
    """The lower and the upper ends on the four axes, for one box or for lanes of them."""
    x1, y1, x2, y2 = box
    half = np.float32(0.5)
    width, height = x2 * half - x1 * half, y2 * half - y1 * half  # halved, or they could overflow
    cut = threshold / (half + half * threshold)
    return (
        (x1 + width * cut, y1 + height * cut, width * threshold, height * threshold),
        (x2 - width * cut, y2 - height * cut, width, height),
    )


@inlined
def load_boxes(tree: Tree, leaf: Index) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    planes, at = tree.planes, tree.starts[leaf]
    return load(planes, X1, at), load(planes, Y1, at), load(planes, X2, at), load(planes, Y2, at)


@inlined
def load_bounds(tree: Tree, branch: Index) -> tuple[Lanes, Lanes]:
    """The children's lower and upper ends, each as four vectors."""
    ends, r = tree.bounds, (branch - len(tree.leaves)) * 8
    return (
        (load(ends, r, 0), load(ends, r + 1, 0), load(ends, r + 2, 0), load(ends, r + 3, 0)),
        (load(ends, r + 4, 0), load(ends, r + 5, 0), load(ends, r + 6, 0), load(ends, r + 7, 0)),
    )


@inlined
def slot_of(tree: Tree, place: Index) -> np.uint32:
    return np.uint32(tree.starts[np.uint32(place // WIDTH)] + place % WIDTH)


@inlined
def is_free(tree: Tree, place: Index) -> int:
    return tree.leaves[np.uint32(place // WIDTH), FREE] >> place % WIDTH & 1
