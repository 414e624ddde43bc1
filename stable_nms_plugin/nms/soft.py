"""The CPU kernel of Soft-NMS. It stands apart so that it is compiled only when it is used."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..core.boxes import Array
from ..core.jit import inlined, kernel
from .lanes import WIDTH, store
from .search import HEAD, PLACE, ROW, TAIL, box_in, new_queries, overlaps, round_down, search
from .sorting import rank
from .tree import FREE, SCORE, Tree, admit, build, is_free, load_boxes, slot_of


@kernel
def decay(
    boxes: Array,
    scores: Array,
    labels: Array,
    gaussian: bool,
    threshold: float,
    by_smaller: bool,
    score_threshold: float,
    limit: int,
    offset: float,
    sigma: float,
) -> tuple[bool, Array, Array, Array]:
    """Whether any score is negative; then the leaders' rows, boxes and decayed scores.

    Boxes wait in a heap. Scores only fall, so a stale entry is renewed when it comes to the top.
    """
    admitted, negative = admit(boxes, scores, score_threshold)
    floor, real = score_threshold if score_threshold > -np.inf else 1e-3, boxes.dtype.type
    threshold = 0.0 if gaussian else threshold
    tree = build(boxes, scores, labels, admitted, offset, 0.0 if by_smaller else threshold)
    order, cut = rank(scores, admitted, tree.places, -np.inf, np.inf), round_down(threshold, boxes)
    query, leader = new_queries(tree, 1), np.empty((1, 4), real)
    overlap = np.empty((1, WIDTH), real)

    # An entry has a score, and its row and place in one integer. Sorted entries are a heap.
    waiting = len(order)
    queued, entries = np.empty(waiting, real), np.empty(waiting, np.int64)
    for i in range(waiting):
        slot = slot_of(tree, order[i])
        queued[i], entries[i] = tree.planes[SCORE, slot], np.int64(tree.rows[slot]) << 32 | order[i]
    kept, most = 0, waiting if waiting < limit else limit
    indices, new_boxes = np.empty(most, np.int64), np.empty((most, 4), real)
    new_scores = np.empty(most, real)
    while waiting and kept < most:
        row, place = entries[0] >> 32, np.uint32(entries[0])
        slot, free = slot_of(tree, place), is_free(tree, place)
        score = tree.planes[SCORE, slot]
        if free and score < queued[0]:
            _replace_top(queued, entries, waiting, score, entries[0])
            continue
        waiting -= 1
        _replace_top(queued, entries, waiting, queued[waiting], entries[waiting])
        if free:
            tree.leaves[place // WIDTH, FREE] ^= 1 << place % WIDTH
            for side in range(4):
                new_boxes[kept, side], leader[0, side] = boxes[row, side], tree.planes[side, slot]
            indices[kept], new_scores[kept], kept = row, score, kept + 1
            query[0, PLACE], query[0, ROW] = place, 0
            search(tree, leader, query, 1)
            box = box_in(leader, query[0, ROW])
            for i in range(query[0, HEAD], query[0, TAIL]):
                leaf = query[0, np.uint32(i)]
                lanes = overlaps(load_boxes(tree, leaf), box, by_smaller)
                store(overlap, 0, 0, lanes)
                _lower_scores(tree, leaf, lanes > cut, overlap, gaussian, sigma, floor)
    return negative, indices[:kept], new_boxes[:kept], new_scores[:kept]


@inlined
def _lower_scores(
    tree: Tree, leaf: int, hits: int, overlaps: Array, gaussian: bool, sigma: float, floor: float
) -> None:
    """Decay the free boxes among `hits`, and suppress those that fall to the floor."""
    hits, dropped = hits & tree.leaves[leaf, FREE], 0
    while hits:
        lane, hits = trailing_zeros(hits), hits & (hits - 1)
        slot, overlap = np.uint32(tree.starts[leaf] + lane), overlaps[0, np.uint32(lane)]
        tree.planes[SCORE, slot] *= np.exp(-overlap * overlap / sigma) if gaussian else 1 - overlap
        dropped |= (not tree.planes[SCORE, slot] > floor) << lane
    tree.leaves[leaf, FREE] ^= dropped


@inlined
def _replace_top(scores: Array, entries: Array, size: int, score: float, entry: int) -> None:
    """Sift an entry down from the top of the heap. Of equal scores, the earlier row comes first."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            a, b = scores[child], scores[child + 1]
            child += (b > a) | ((b == a) & (entries[child + 1] < entries[child]))
        if scores[child] < score or (scores[child] == score and entries[child] > entry):
            break
        scores[place], entries[place], place = scores[child], entries[child], child
    scores[place], entries[place] = score, entry
