"""The CPU kernels. They visit the boxes in order of score, and ask the grid for neighbours."""

import heapq

import numpy as np

from ..core.boxes import Array
from ..core.jit import inlined, kernel
from .grid import SCORE, X1, X2, Y1, Y2, Grid, box_at, build, find, reach_of
from .sorting import by_falling_score, number_groups

GREEDY, AVERAGE, AVERAGE_IOU, STABLE, GAUSSIAN, LINEAR = range(6)


@kernel
def suppress(
    boxes: Array,
    scores: Array,
    labels: Array,
    extras: Array,
    method: int,
    threshold: float,
    by_smaller: bool,
    mean_score: bool,
    score_threshold: float,
    limit: int,
    offset: float,
    sigma: float,
    vote_floor: float,
    vote_rounds: int,
) -> tuple[bool, Array, Array, Array, Array]:
    """Whether the scores were usable; then the leaders' rows, boxes, scores and extras."""
    # Under `stable`, boxes below the score threshold can't lead, but they vote.
    rows, usable = _admit(boxes, scores, -np.inf if method == STABLE else score_threshold, method)
    groups, count = number_groups(labels, rows)
    reach = reach_of(0.0 if method == GAUSSIAN else threshold, by_smaller)
    order = by_falling_score(scores, rows)  # first, so that the grid reuses its scratch memory
    grid = build(boxes, scores, rows, groups, count, offset, reach)
    if method in (GAUSSIAN, LINEAR):
        leaders, kept_scores = _decay(
            grid, order, groups, method, threshold, by_smaller, score_threshold, limit, sigma
        )
        return usable, leaders, _take(boxes, leaders), kept_scores, _take(extras, leaders)

    # A mean score can overtake an earlier leader's, so then every cluster is needed.
    leading = order[: _count_over(scores, order, score_threshold)]
    most = len(leading) if mean_score else min(limit, len(leading))
    leaders, means, mean_extras = _cluster(
        grid, leading, groups, extras, most, method, threshold, by_smaller, vote_floor, vote_rounds
    )
    ranking = np.arange(len(leaders))
    if mean_score:
        ranking = _rerank(leaders, means[:, SCORE], len(boxes))[:limit]
    leaders = leaders[ranking]
    kept_boxes = np.empty((len(ranking), 4), boxes.dtype)
    kept_scores = np.empty(len(ranking), scores.dtype)
    for place, row in enumerate(leaders):
        mean, slot = ranking[place], grid.slots[row]
        kept_scores[place] = means[mean, SCORE] if mean_score else scores[row]
        for side in range(4):  # as a move from the input's box, which has no offset
            moved = np.float64(means[mean, side]) - grid.planes[side, slot]
            kept_boxes[place, side] = boxes[row, side] + moved
    return usable, leaders, kept_boxes, kept_scores, _take(mean_extras, ranking)


@kernel
def _cluster(
    grid: Grid,
    order: Array,
    groups: Array,
    extras: Array,
    most: int,
    method: int,
    threshold: float,
    by_smaller: bool,
    vote_floor: float,
    vote_rounds: int,
) -> tuple[Array, Array, Array]:
    """The first `most` leaders' rows, with their mean boxes and scores, and mean extras.

    A round looks up the neighbours of the box so far, and moves it to their weighted mean. The
    first also claims the cluster; under `stable` that look-up serves the first vote too, if it can.
    """
    planes, slots = grid.planes, len(grid.rows)
    leaders, means = np.empty(most, np.int64), np.empty((most, 5), planes.dtype)
    mean_extras = np.empty((most, extras.shape[1]), extras.dtype)
    found, weights = np.empty(slots + 1, np.uint32), np.empty(slots + 1, planes.dtype)
    free, kept = np.ones(slots, np.bool_), 0
    roots = np.sqrt(planes[SCORE, : slots * (method == STABLE)])
    votes_at_once = method == STABLE and not by_smaller and vote_floor <= threshold
    rounds = vote_rounds + (not votes_at_once) if method == STABLE else 1
    for row in order:
        slot = grid.slots[row]
        if not free[slot]:
            continue
        if kept == most:
            break
        leaders[kept] = row
        for column in range(5):
            means[kept, column] = planes[column, slot]
        for round_ in range(rounds):
            votes = round_ > 0 or votes_at_once
            box, floor = box_at(means.T, kept), vote_floor if votes else threshold
            near = find(grid, groups[row], box, floor, by_smaller and not votes, found, weights)
            if round_ == 0:
                _claim(planes, free, found, weights, near, threshold, method)
            if votes:
                _weigh_votes(roots, found, weights, near, vote_floor, slot)
            elif method in (GREEDY, STABLE):
                continue
            if near == 1 and round_ == 0:  # alone, so nothing can move it
                break
            _average(planes, slot, found, weights, near, means, kept)
        if extras.shape[1]:
            voters = 0 if method == GREEDY else near
            _average_extras(extras, grid.rows, row, found, weights, voters, mean_extras[kept])
        kept += 1
    return leaders[:kept], means[:kept], mean_extras[:kept]


@kernel
def _count_over(scores: Array, order: Array, threshold: float) -> int:
    count = len(order)
    while count and scores[order[count - 1]] <= threshold:
        count -= 1
    return count


@kernel
def _admit(boxes: Array, scores: Array, score_threshold: float, method: int) -> tuple[Array, bool]:
    """The rows that are finite and over the threshold, and whether the scores can be weights."""
    rows, corners, plain = np.arange(len(boxes), dtype=np.uint32), boxes.ravel(), True
    # The usual input passes these two loops, which vectorise.
    for i in range(len(corners)):
        plain &= corners[i] - corners[i] == 0
    for i in range(len(scores)):
        plain &= (scores[i] >= 0) & (scores[i] > score_threshold) & (scores[i] < np.inf)
    if plain:
        return rows, True
    count, negative = 0, False
    for row in range(len(boxes)):
        (x1, y1, x2, y2), score = box_at(boxes.T, row), scores[row]
        finite = (x1 - x1) + (y1 - y1) + (x2 - x2) + (y2 - y2) + (score - score) == 0
        negative |= finite & (score < 0)
        rows[count] = row
        count += finite & (score > score_threshold)
    usable = method == GREEDY or not negative
    return rows[: count * usable], usable


@inlined
def _claim(
    planes: Array,
    free: Array,
    found: Array,
    weights: Array,
    near: int,
    threshold: float,
    method: int,
) -> None:
    """Remove the cluster. For the two plain averages, turn its overlaps into weights."""
    for i in range(near):
        slot, overlap = found[i], weights[i]
        if method != STABLE:
            weights[i] = (
                planes[SCORE, slot] * free[slot] * (overlap if method == AVERAGE_IOU else 1)
            )
        free[slot] &= not overlap > threshold


@inlined
def _weigh_votes(
    roots: Array, found: Array, weights: Array, near: int, floor: float, leader: int
) -> None:
    # The weight falls to 0 at the floor, so a box that comes or goes moves the mean by nothing.
    # The cap keeps a stronger neighbour from taking over a weak leader.
    cap = roots[leader]
    for i in range(near):
        weights[i] = min(roots[found[i]], cap) * (weights[i] - floor)


@inlined
def _average(
    planes: Array, leader: int, found: Array, weights: Array, near: int, means: Array, row: int
) -> None:
    """Write the weighted mean to `means[row]`, unless there is no weight."""
    x1 = y1 = x2 = y2 = score = total = 0.0
    for i in range(near):
        slot, weight = found[i], 1.0 * weights[i]  # in double precision
        total += weight
        x1 += weight * (planes[X1, slot] - planes[X1, leader])
        y1 += weight * (planes[Y1, slot] - planes[Y1, leader])
        x2 += weight * (planes[X2, slot] - planes[X2, leader])
        y2 += weight * (planes[Y2, slot] - planes[Y2, leader])
        score += weight * (planes[SCORE, slot] - planes[SCORE, leader])
    if total > 0:
        share = 1 / total
        for column, moved in enumerate((x1, y1, x2, y2, score)):
            means[row, column] = planes[column, leader] + moved * share


@kernel
def _average_extras(
    extras: Array, rows: Array, leader: int, found: Array, weights: Array, near: int, mean: Array
) -> None:
    for column in range(extras.shape[1]):
        summed = total = 0.0
        for i in range(near):
            value = extras[rows[found[i]], column]
            if np.isfinite(value):  # a landmark that one box lacks is left to the others
                summed += np.float64(weights[i]) * value
                total += weights[i]
        mean[column] = summed / total if total > 0 else extras[leader, column]


@kernel
def _rerank(leaders: Array, scores: Array, count: int) -> Array:
    """Positions in `leaders` by falling score, and for equal scores by row."""
    position = np.full(count, -1, np.int32)
    for place, row in enumerate(leaders):
        position[row] = place
    by_row = position[position >= 0].astype(np.uint32)
    return by_falling_score(scores.copy(), by_row).astype(np.int64)


@kernel
def _decay(
    grid: Grid,
    order: Array,
    groups: Array,
    method: int,
    threshold: float,
    by_smaller: bool,
    score_threshold: float,
    limit: int,
    sigma: float,
) -> tuple[Array, Array]:
    """Soft-NMS. Scores only fall, so a stale entry of the queue is renewed when it comes up."""
    planes, scores = grid.planes, grid.planes[SCORE]
    floor = score_threshold if score_threshold > -np.inf else 1e-3
    threshold = 0.0 if method == GAUSSIAN else threshold
    leaders, kept_scores = np.empty(len(order), np.int64), np.empty(len(order), scores.dtype)
    found, overlaps = np.empty(len(order) + 1, np.uint32), np.empty(len(order) + 1, scores.dtype)
    free, kept = np.ones(len(order), np.bool_), 0
    queue = [(-scores[grid.slots[row]], row) for row in order]  # sorted, and so a heap
    while queue and kept < limit:
        negated, row = heapq.heappop(queue)
        slot = grid.slots[row]
        if free[slot] and scores[slot] < -negated:
            heapq.heappush(queue, (-scores[slot], row))
        elif free[slot]:
            free[slot], leaders[kept], kept_scores[kept] = False, row, scores[slot]
            kept += 1
            box = box_at(planes, slot)
            for i in range(find(grid, groups[row], box, threshold, by_smaller, found, overlaps)):
                other, overlap = found[i], overlaps[i]
                if free[other]:
                    scores[other] *= (
                        np.exp(-(overlap**2) / sigma) if method == GAUSSIAN else 1 - overlap
                    )
                    free[other] = scores[other] > floor
    return leaders[:kept], kept_scores[:kept]


@kernel
def _take(table: Array, rows: Array) -> Array:
    taken = np.empty((len(rows), table.shape[1]), table.dtype)
    for place, row in enumerate(rows):
        for column in range(table.shape[1]):
            taken[place, column] = table[row, column]
    return taken
