"""How leaders claim their clusters, and move to the weighted mean of their neighbours."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..core.boxes import Array
from ..core.jit import inlined
from .lanes import load, minimum, store, total, where
from .search import BATCH, HEAD, PLACE, ROW, TAIL, box_in, overlaps, search
from .tree import (
    FREE,
    OCCUPIED,
    SCORE,
    STRENGTH,
    X1,
    X2,
    Y1,
    Y2,
    Index,
    Tree,
    is_free,
    load_boxes,
    slot_of,
)

GREEDY, AVERAGE, AVERAGE_IOU, STABLE = range(4)
#: A row of `Work.means` holds a box, a score, and from this column on the extras.
EXTRAS = 5


class Rule(NamedTuple):
    """The options, with the thresholds in the boxes' dtype."""

    method: int
    threshold: float
    by_smaller: bool
    mean_score: bool
    vote_floor: float
    rounds: int


class Work(NamedTuple):
    leaders: Array  # the slot of each result
    means: Array  # a row for each result, and BATCH more for candidates
    queries: Array
    weights: Array  # (1, slots): the weights of the latest vote, if there are extras
    sums: Array  # (2, extras): their weighted sums, and the sums of their weights


@inlined
def merge(tree: Tree, order: Array, extras: Array | None, rule: Rule, work: Work, kept: int) -> int:
    """Let each box in `order` that is still free lead a cluster, until `work.leaders` is full.

    `kept` results exist already, and their new number is returned. Candidates are taken in batches.
    In each round, their neighbours are looked up together, and then each in turn is moved.
    """
    queries, means, position, size = work.queries, work.means, 0, 2
    while position < len(order) and kept < len(work.leaders):
        count, before = 0, kept
        while count < size and position < len(order):
            queries[np.uint64(count), PLACE] = place = order[np.uint64(position)]
            count, position = count + is_free(tree, place), position + 1
        for i in range(count):
            queries[i, ROW], slot = kept + i, slot_of(tree, queries[i, PLACE])
            for column in range(EXTRAS):
                means[np.uint64(kept + i), column] = tree.planes[column, slot]
        for round_ in range(rule.rounds):
            search(tree, means, queries, count)
            moving = 0
            for i in range(count):
                place, slot = queries[i, PLACE], slot_of(tree, queries[i, PLACE])
                if round_ == 0:
                    if kept == len(work.leaders) or not is_free(tree, place):
                        continue
                    for column in range(EXTRAS):  # close the gaps that suppressed candidates leave
                        means[np.uint64(kept), column] = tree.planes[column, slot]
                    queries[i, ROW], work.leaders[np.uint64(kept)], kept = kept, slot, kept + 1
                if _move(tree, rule, work, i, slot, round_ == 0) and round_ + 1 < rule.rounds:
                    queries[np.uint64(moving), PLACE] = place
                    queries[np.uint64(moving), ROW], moving = queries[i, ROW], moving + 1
                elif extras is not None:
                    _average_extras(tree, extras, work, i, slot)
            count = moving
        # A search is wasted on a candidate that an earlier one of its batch suppresses.
        size = 2 * (kept - before) if 0 < kept - before < BATCH // 2 else BATCH
    return kept


@inlined
def _move(tree: Tree, rule: Rule, work: Work, query: int, slot: Index, claims: bool) -> bool:
    """One round for the leader in `slot`. Returns whether another round could move it further."""
    planes, queries, row = tree.planes, work.queries, work.queries[query, ROW]
    box, score = box_in(work.means, row), planes[SCORE, slot]
    votes = rule.method == STABLE and not (claims and rule.by_smaller)  # votes are always by IoU
    weighs = (votes or AVERAGE <= rule.method <= AVERAGE_IOU) and score > 0
    scale = np.float32(1) / planes[STRENGTH, slot]
    mass = x1 = y1 = x2 = y2 = gain = where(0, load(planes, 0, 0), 0)
    for i in range(queries[query, HEAD], queries[query, TAIL]):
        leaf = queries[query, np.uint32(i)]
        others, start, members = load_boxes(tree, leaf), tree.starts[leaf], 0
        overlap = overlaps(others, box, rule.by_smaller and not votes)
        if claims:
            members = (overlap > rule.threshold) & tree.leaves[leaf, FREE]
            tree.leaves[leaf, FREE] ^= members
        if not weighs:
            continue
        # The cap keeps a stronger neighbour from taking over a weak leader.
        weight = minimum(load(planes, STRENGTH, start) * scale, 1)
        if votes:  # the weight falls to 0 at the floor, so a box that comes or goes moves nothing
            members = (overlap > rule.vote_floor) & tree.leaves[leaf, OCCUPIED]
            weight = weight * (overlap - rule.vote_floor)
        elif rule.method == AVERAGE_IOU:
            weight = weight * overlap
        weight = where(members, weight, 0)
        if work.weights.size:
            store(work.weights, 0, start, weight)
        # Summing differences from the box keeps single precision accurate far from the origin.
        mass = mass + weight
        x1, y1 = x1 + weight * (others[X1] - box[X1]), y1 + weight * (others[Y1] - box[Y1])
        x2, y2 = x2 + weight * (others[X2] - box[X2]), y2 + weight * (others[Y2] - box[Y2])
        if rule.mean_score:
            gain = gain + weight * (load(planes, SCORE, start) - score)
    if not weighs:
        queries[query, TAIL] = queries[query, HEAD]  # no voters, so the extras stay the leader's
        return True
    share = np.float32(1) / total(mass)
    moves = total(x1) * share, total(y1) * share, total(x2) * share, total(y2) * share
    distance = abs(moves[X1]) + abs(moves[Y1]) + abs(moves[X2]) + abs(moves[Y2])
    if not distance < np.inf:  # nothing had any weight
        return False
    for side in range(4):
        work.means[row, side] = box[side] + moves[side]
    if rule.mean_score:
        work.means[row, SCORE] = score + total(gain) * share
    return distance > 0


@inlined
def _average_extras(tree: Tree, extras: Array, work: Work, query: int, slot: Index) -> None:
    """Give the leader in `slot` the mean of the extras, with the weights of its last round."""
    queries, sums = work.queries, work.sums
    for column in range(extras.shape[1]):
        sums[0, column] = sums[1, column] = 0
    for i in range(queries[query, HEAD], queries[query, TAIL]):
        start = tree.starts[queries[query, i]]
        voters = load(work.weights, 0, start) > 0
        while voters:
            voter, voters = start + trailing_zeros(voters), voters & (voters - 1)
            weight, row = np.float64(work.weights[0, voter]), tree.rows[voter]
            for column in range(extras.shape[1]):
                value = extras[row, column]
                if value - value == 0:  # a keypoint that one box lacks is left to the others
                    sums[0, column] += weight * value
                    sums[1, column] += weight
    for column in range(extras.shape[1]):
        own, weight = extras[tree.rows[slot], column], sums[1, column]
        mean = sums[0, column] / weight if weight > 0 else own
        work.means[queries[query, ROW], EXTRAS + column] = mean
