"""The operator in tensor operations, for GPUs, autograd, tracing and TorchScript.

torchvision's NMS kernel finds the leaders. Their weights over all boxes are then a matrix, worked
through in blocks of rows. Sums are plain reductions: a scatter's order varies from run to run, and
a matrix product loses whole pixels under autocast or TF32.
"""

from typing import NamedTuple, Optional

import torch
from torch import Tensor
from torchvision.ops import nms

from .options import Options, check_shapes, make_options, refuse_negative_scores, vote_floor


class KeptTensors(NamedTuple):
    indices: Tensor
    boxes: Tensor
    scores: Tensor
    labels: Optional[Tensor]
    extras: Optional[Tensor]


def scriptable_multi_nms(
    boxes: Tensor,
    scores: Tensor,
    labels: Optional[Tensor] = None,
    method: str = "stable",
    iou_threshold: float = 0.5,
    extras: Optional[Tensor] = None,
    overlap: str = "iou",
    score: Optional[str] = None,
    score_threshold: Optional[float] = None,
    max_output: Optional[int] = None,
    class_agnostic: bool = False,
    offset: int = 0,
    decay: Optional[str] = None,
    sigma: Optional[float] = None,
    vote_threshold: Optional[float] = None,
    vote_rounds: Optional[int] = None,
) -> KeptTensors:
    """What TorchScript compiles in place of `multi_nms`."""
    check_shapes(
        list(boxes.shape),
        list(scores.shape),
        list((scores if labels is None else labels).shape),
        list((scores if extras is None else extras).shape),
    )
    options = make_options(
        method,
        iou_threshold,
        overlap,
        score,
        score_threshold,
        max_output,
        class_agnostic,
        float(offset),
        decay,
        sigma,
        vote_threshold,
        vote_rounds,
    )
    return suppress_on_device(boxes, scores, labels, extras, options)


def suppress_on_device(
    boxes: Tensor,
    scores: Tensor,
    labels: Optional[Tensor],
    extras: Optional[Tensor],
    options: Options,
    graph: bool = False,
    block: int = 1 << 24,
) -> KeptTensors:
    """`block` bounds the matrix's entries. For a `graph`, no step may depend on the data."""
    if options.method == "soft" or (graph and options.overlap == "min"):
        raise ValueError("soft and overlap='min' have no standard operators, so can't be exported")
    double = boxes.dtype == torch.float64 or scores.dtype == torch.float64
    columns = [boxes, scores[:, None]]
    are_ids = extras is not None and extras.dim() == 1 and not extras.is_floating_point()
    if extras is not None and not are_ids:
        double = double or extras.dtype == torch.float64
        columns.append(extras.unsqueeze(-1).flatten(1))
    table = torch.cat([c.to(torch.float64 if double else torch.float32) for c in columns], 1)

    admitted = torch.isfinite(table[:, :5]).all(1)
    if not graph and options.method != "greedy" and bool((admitted & (table[:, 4] < 0)).any()):
        refuse_negative_scores(options.method)
    floor = options.score_threshold
    if floor is not None and options.method != "stable":
        admitted = admitted & (scores > floor)
    rows = torch.nonzero(admitted)[:, 0]
    rows = rows[_falling(table[rows, 4])]
    table = table[rows]
    groups = torch.zeros_like(rows) if labels is None or options.class_agnostic else labels[rows]

    corners = _padded(table[:, :4], options.offset).detach()
    if options.overlap == "min":
        leaders = _leaders_by_matrix(corners, groups, options, block)
    else:
        leaders = _leaders_by_host(corners, groups, options.iou_threshold)
    if floor is not None and options.method == "stable":
        leaders = leaders[scores[rows[leaders]] > floor]
    limit = options.max_output
    if limit is not None and options.score == "max":
        leaders = leaders[:limit]

    if options.method == "greedy":
        means = table[leaders]
    else:
        means = _means(table, groups, leaders, options, graph, block)
    indices = rows[leaders]
    if options.score == "mean":
        by_row = torch.sort(indices)[1]
        ranking = by_row[_falling(means[by_row, 4])]
        ranking = ranking if limit is None else ranking[:limit]
        indices, means = indices[ranking], means[ranking]
    if extras is not None:
        extras = extras[indices]
        if not are_ids:
            extras = _like(means[:, 5:], extras).reshape_as(extras)
    return KeptTensors(
        indices,
        _like(means[:, :4], boxes),
        _like(means[:, 4] if options.score == "mean" else table[leaders, 4], scores),
        None if labels is None else labels[indices],
        extras,
    )


def _in_onnx() -> bool:
    if not torch.jit.is_scripting():  # noqa: SIM102  (TorchScript skips only a block of its own)
        if torch.onnx.is_in_onnx_export():
            return True
    return False


def _falling(values: Tensor) -> Tensor:
    if _in_onnx():  # whose sort is always stable, and whose exporter refuses to be told so
        return torch.sort(values, descending=True)[1]
    return torch.sort(values, stable=True, descending=True)[1]


def _like(result: Tensor, original: Tensor) -> Tensor:
    return (result.to(original.dtype) if original.is_floating_point() else result).contiguous()


def _padded(boxes: Tensor, offset: float) -> Tensor:
    return boxes if offset == 0 else torch.cat([boxes[:, :2], boxes[:, 2:] + offset], 1)


def _leaders_by_host(boxes: Tensor, groups: Tensor, threshold: float) -> Tensor:
    """The leaders' positions among boxes that are in order of score, in one call for all labels.

    Labels are moved apart by the whole span of the coordinates, so negative ones can't leak, and in
    double precision, where the move rounds nothing. ONNX and Apple's GPUs have only single.
    """
    dtype = torch.float32 if _in_onnx() or boxes.is_mps else torch.float64
    boxes = torch.cat([boxes[:, :2], torch.maximum(boxes[:, :2], boxes[:, 2:])], 1).to(dtype)
    # A box of no area beside the others keeps `max` defined, and ONNX's NMS fed, with no input.
    boxes = torch.cat([boxes, boxes.new_zeros(1, 4)])
    groups = torch.cat([groups, groups.new_zeros(1)])
    ordered, order = torch.sort(groups)
    steps = torch.cat([ordered[:1] != ordered[:1], ordered[1:] != ordered[:-1]]).long().cumsum(0)
    numbers = torch.zeros_like(steps).scatter(0, order, steps)
    apart = boxes + (numbers.to(dtype) * (boxes.max() - boxes.min() + 1))[:, None]
    # Ranks stand in for the scores, so that equal ones keep their order on every device.
    ranks = torch.ones_like(apart[:, 0]).cumsum(0).flip(0)
    return nms(apart, ranks, threshold)[:-1]


def _leaders_by_matrix(boxes: Tensor, groups: Tensor, options: Options, block: int) -> Tensor:
    """Greedy NMS for an overlap that the host lacks: each block is iterated until it settles."""
    kept = torch.ones_like(groups, dtype=torch.bool)
    step = max(block // max(len(boxes), 1), 1)
    for start in range(0, len(boxes), step):
        end = start + step
        overlap = _overlaps(
            boxes[start:end], boxes[start:], groups[start:end], groups[start:], True
        )
        hits = (overlap > options.iou_threshold).triu(1)
        free, leading, settled = kept[start:end].clone(), kept[start:end].clone(), False
        while not settled:
            after = free & ~(hits[:, :step] & leading[:, None]).any(0)
            leading, settled = after, torch.equal(after, leading)
        kept[start:] = kept[start:] & ~(hits & leading[:, None]).any(0)
    return torch.nonzero(kept)[:, 0]


def _overlaps(a: Tensor, b: Tensor, a_groups: Tensor, b_groups: Tensor, by_smaller: bool) -> Tensor:
    width = torch.minimum(a[:, 2:3], b[:, 2]) - torch.maximum(a[:, 0:1], b[:, 0])
    height = torch.minimum(a[:, 3:4], b[:, 3]) - torch.maximum(a[:, 1:2], b[:, 1])
    shared = width.relu() * height.relu()
    own = (a[:, 2:3] - a[:, 0:1]) * (a[:, 3:4] - a[:, 1:2])
    other = (b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1])
    overlap = shared / (torch.minimum(own, other) if by_smaller else own + other - shared)
    return torch.where(
        (a_groups[:, None] == b_groups) & (overlap > 0), overlap, overlap.new_zeros(1)
    )


def _means(
    table: Tensor, groups: Tensor, leaders: Tensor, options: Options, graph: bool, block: int
) -> Tensor:
    corners = _padded(table[:, :4], options.offset).detach()
    scores = table[:, 4].detach().relu()  # a graph can't refuse a negative one
    free = torch.ones_like(groups, dtype=torch.bool)
    parts = []
    for part in [leaders] if graph else leaders.split(max(block // max(len(table), 1), 1)):
        means = table[part]
        if options.method == "stable":
            strength = torch.minimum(scores[part][:, None], scores).sqrt()
            for _ in range(options.vote_rounds):
                centres = _padded(means[:, :4], options.offset).detach()
                overlap = _overlaps(centres, corners, groups[part], groups, False)
                means = _mean(table, means, strength * (overlap - vote_floor(options)).relu())
        else:
            overlap = _overlaps(
                corners[part], corners, groups[part], groups, options.overlap == "min"
            )
            hits = (overlap > options.iou_threshold).int()
            members = (hits * hits.cumsum(0, dtype=torch.int32) == 1) & free  # the first leader's
            free = free & (hits.sum(0) == 0)
            weights = members.to(scores.dtype) * scores
            if options.method == "average_iou":
                weights = weights * overlap
            means = _mean(table, means, weights)
        parts.append(means)
    return torch.cat(parts)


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
