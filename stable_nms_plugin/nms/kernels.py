"""The CPU kernel of greedy NMS and the averaging methods."""

import numpy as np

from ..core.boxes import Array
from ..core.jit import inner, kernel
from .merging import EXTRAS, STABLE, Rule, Work, merge
from .search import BATCH, new_queries, round_down
from .sorting import falling_key, radix_sort, rank
from .tree import SCORE, STRENGTH, Tree, admit, build

_BOXES_IN_CLUSTER = 8  # a guess at how many of the best boxes it takes to find one leader
_SAMPLE = 64


@kernel
def cluster(
    boxes: Array,
    scores: Array,
    labels: Array,
    extras: Array | None,
    method: int,
    threshold: float,
    by_smaller: bool,
    mean_score: bool,
    score_threshold: float,
    limit: int,
    offset: float,
    vote_floor: float,
    vote_rounds: int,
) -> tuple[bool, Array, Array, Array, Array | None]:
    """Whether any score is negative; then the leaders' rows, boxes, scores and extras.

    numba leaves out the code for extras when they are None, which shortens the first call.
    """
    stable, real = method == STABLE, boxes.dtype.type
    columns = 0 if extras is None else extras.shape[1]
    # Under `stable`, boxes below the score threshold can't lead, but they vote.
    admitted, negative = admit(boxes, scores, -np.inf if stable else score_threshold)
    least = vote_floor if stable and vote_floor < threshold else threshold
    tree = build(boxes, scores, labels, admitted, offset, 0.0 if by_smaller else least)
    planes, count = tree.planes, len(admitted)
    for slot in range(count):
        planes[STRENGTH, slot] = np.sqrt(planes[SCORE, slot]) if stable else planes[SCORE, slot]
    rule = Rule(
        method,
        round_down(threshold, boxes),
        by_smaller,
        mean_score,
        round_down(vote_floor, boxes),
        vote_rounds + by_smaller if stable else 1,  # such a cluster is claimed in its own round
    )
    # A mean score can overtake an earlier leader's, so then every cluster is needed.
    most = count if mean_score or limit > count else limit
    work = Work(
        np.empty(most, np.uint32),
        np.empty((most + BATCH, EXTRAS + columns), real),
        new_queries(tree, BATCH),
        np.empty((1, planes.shape[1] if columns else 0), real),
        np.empty((2, columns), np.float64),
    )
    # Under a low limit the best boxes usually fill the result, and the rest are never sorted.
    kept, low, high = 0, _score_of_best(scores, admitted, most * _BOXES_IN_CLUSTER), np.inf
    while kept < most and high > score_threshold:
        low = low if low > score_threshold else score_threshold
        kept = merge(tree, rank(scores, admitted, tree.places, low, high), extras, rule, work, kept)
        low, high = -np.inf, low

    ranking = _order_results(tree, work, kept, mean_score)
    kept = kept if kept < limit else limit
    indices, new_boxes = np.empty(kept, np.int64), np.empty((kept, 4), real)
    new_scores = np.empty(kept, real)
    for i in range(kept):
        source, slot = ranking[i], work.leaders[ranking[i]]
        indices[i], new_scores[i] = tree.rows[slot], work.means[source, SCORE]
        for side in range(4):
            new_boxes[i, side] = work.means[source, side]
            if offset:  # as a move from the input's box, because subtracting the offset would round
                moved = np.float64(work.means[source, side]) - planes[side, slot]
                new_boxes[i, side] = boxes[tree.rows[slot], side] + moved
    if extras is None:
        return negative, indices, new_boxes, new_scores, None
    new_extras = np.empty((kept, columns), real)
    for i in range(kept):
        for column in range(columns):
            new_extras[i, column] = work.means[ranking[i], EXTRAS + column]
    return negative, indices, new_boxes, new_scores, new_extras


@inner
def _score_of_best(scores: Array, rows: Array, count: int) -> float:
    """A score that about `count` of the rows exceed, or -inf if that is a large part of them."""
    if 4 * count >= len(rows) or len(rows) < 16 * _SAMPLE:
        return -np.inf
    keys, sample = np.empty(_SAMPLE, np.int64), np.empty(_SAMPLE, np.uint32)
    for i in range(_SAMPLE):
        sample[i] = rows[i * len(rows) // _SAMPLE]
        keys[i] = falling_key(scores[sample[i]])
    return scores[radix_sort(keys, sample)[1][count * _SAMPLE // len(rows) + 2]]


@inner
def _order_results(tree: Tree, work: Work, kept: int, mean_score: bool) -> Array:
    """The results by falling score, and for equal scores by their leaders' rows in the input."""
    keys, ranking = np.empty(kept + 1, np.int64), np.empty(kept + 1, np.uint32)
    if not mean_score:  # they were found in that order
        for i in range(kept):
            ranking[i] = i
        return ranking
    results, count = np.empty(len(tree.places), np.uint32), 0
    for row in range(len(results)):
        results[row] = kept
    for i in range(kept):
        results[tree.rows[work.leaders[i]]] = i
    for row in range(len(results)):
        ranking[np.uint64(count)], count = results[row], count + (results[row] < kept)
    for i in range(kept):
        keys[i] = falling_key(work.means[ranking[i], SCORE])
    return radix_sort(keys[:kept], ranking[:kept])[1]
