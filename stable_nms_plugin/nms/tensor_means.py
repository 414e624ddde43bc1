"""The leaders' weighted means, in tensor operations.

The weights are a matrix of leaders × boxes, which is worked through in blocks of rows so that its
memory is bounded. Sums are plain reductions: a scatter's order varies from run to run, and a matrix
product loses whole pixels under autocast or TF32.
"""

import torch
from torch import Tensor

from .options import Options, vote_floor

# Whether the method is `stable`; whether it is `average_iou`; whether the overlap is `min`; the
# IoU threshold; the vote threshold; the rounds; the offset. A tracer can't pass on `Options`.
_Rule = tuple[bool, bool, bool, float, float, int, float]
_is_exporting = getattr(torch.compiler, "is_exporting", lambda: False)
_EXPORTS_LOOPS = torch.__version__ >= "2.14"  # the first version in which we have tested it


def weighted_means(
    table: Tensor, groups: Tensor, leaders: Tensor, options: Options, graph: bool, block: int
) -> Tensor:
    """The new rows of `table` (box, score, extras) for the leaders, which are in order of score."""
    rule = (
        options.method == "stable",
        options.method == "average_iou",
        options.overlap == "min",
        options.iou_threshold,
        vote_floor(options),
        options.vote_rounds,
        options.offset,
    )
    if not torch.jit.is_scripting():  # noqa: SIM102  (TorchScript skips only a block of its own)
        if graph:
            return _in_graph(table, groups, leaders, rule, options)
    return _in_blocks(table, groups, leaders, rule, max(block // max(len(table), 1), 1))


def _in_blocks(table: Tensor, groups: Tensor, leaders: Tensor, rule: _Rule, step: int) -> Tensor:
    means, free, start = table[:0], torch.ones_like(groups) > 0, 0
    while start < leaders.size(0):
        part, free = _block(table, groups, leaders[start : start + step], free, rule)
        means, start = torch.cat([means, part]), start + step
    return means


def _in_graph(
    table: Tensor, groups: Tensor, leaders: Tensor, rule: _Rule, options: Options
) -> Tensor:
    """A tracer would unroll a Python loop for one input, so each exporter gets its own kind."""
    step = 128
    # Not every runtime has loops, so a graph gets none if its limit already bounds the leaders.
    few = options.score == "max" and options.max_output is not None and options.max_output <= 512
    if not few and torch.jit.is_tracing():
        return torch.jit.script(_in_blocks)(table, groups, leaders, rule, step)
    free = torch.ones_like(groups, dtype=torch.bool)
    if few or not (_EXPORTS_LOOPS and _is_exporting()):
        return _block(table, groups, leaders, free, rule)[0]

    count = torch.ones_like(leaders).sum()

    def next_block(start: Tensor, means: Tensor, free: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = start + torch.arange(step, device=table.device)
        part, free = _block(table, groups, leaders[torch.minimum(rows, count - 1)], free, rule)
        return start + step, means.index_put((rows,), part), free

    # Shapes can't change within the loop, so the last block overflows into spare rows.
    state = count * 0, torch.cat([table[leaders], table.new_zeros(step, table.shape[1])]), free
    means = torch.while_loop(lambda start, means, free: start < count, next_block, state)[1]
    return means[torch.ones_like(leaders).cumsum(0) - 1]


def _block(
    table: Tensor, groups: Tensor, leaders: Tensor, free: Tensor, rule: _Rule
) -> tuple[Tensor, Tensor]:
    """These leaders' means, and which boxes are still in no cluster."""
    stable, by_overlap, by_smaller, threshold, floor, rounds, offset = rule
    corners = with_offset(table[:, :4], offset).detach()
    scores = table[:, 4].detach().relu()  # a graph can't refuse a negative one
    means = table[leaders]
    if stable:
        strength = torch.minimum(scores[leaders][:, None], scores).sqrt()
        for _ in range(rounds):
            centres = with_offset(means[:, :4], offset).detach()
            overlap = overlap_matrix(centres, corners, groups[leaders], groups, False)
            means = _mean(table, means, strength * (overlap - floor).relu())
        free = free.clone()  # a loop's body may not return its input
    else:
        overlap = overlap_matrix(corners[leaders], corners, groups[leaders], groups, by_smaller)
        hits = (overlap > threshold).to(torch.int32)
        members = (hits * hits.cumsum(0, dtype=torch.int32) == 1) & free  # the first leader's
        weights = members.to(scores.dtype) * scores
        means = _mean(table, means, weights * overlap if by_overlap else weights)
        free = free & (hits.sum(0) == 0)
    return means, free


def _mean(table: Tensor, own: Tensor, weights: Tensor) -> Tensor:
    """Each row of `own`, moved to the weighted mean of the table's finite values, if any."""
    known = torch.isfinite(table)
    values = torch.where(known, table, table.new_zeros(1))
    origin = torch.where(torch.isfinite(own), own, own.new_zeros(1))
    total, means = weights.sum(1), []
    for column in range(table.shape[1]):
        weight = weights if column < 5 else weights * known[:, column].to(weights.dtype)
        share = total if column < 5 else weight.sum(1)
        moved = (weight * (values[:, column] - origin[:, column, None])).sum(1)
        mean = origin[:, column] + moved / torch.where(share > 0, share, share.new_ones(1))
        means.append(torch.where(share > 0, mean, own[:, column]))
    return torch.stack(means, 1)


def overlap_matrix(
    a: Tensor, b: Tensor, a_groups: Tensor, b_groups: Tensor, by_smaller: bool
) -> Tensor:
    width = torch.minimum(a[:, 2:3], b[:, 2]) - torch.maximum(a[:, 0:1], b[:, 0])
    height = torch.minimum(a[:, 3:4], b[:, 3]) - torch.maximum(a[:, 1:2], b[:, 1])
    shared = width.relu() * height.relu()
    own = (a[:, 2:3] - a[:, 0:1]) * (a[:, 3:4] - a[:, 1:2])
    other = (b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1])
    overlap = shared / (torch.minimum(own, other) if by_smaller else own + other - shared)
    return torch.where(
        (a_groups[:, None] == b_groups) & (overlap > 0), overlap, overlap.new_zeros(1)
    )


def with_offset(boxes: Tensor, offset: float) -> Tensor:
    return boxes if offset == 0 else torch.cat([boxes[:, :2], boxes[:, 2:] + offset], 1)
