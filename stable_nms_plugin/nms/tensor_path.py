"""The operator in tensor operations, for autograd, TorchScript and exported graphs.

torchvision's NMS kernel finds the leaders, and `tensor_means` averages their neighbours.
"""

from typing import NamedTuple, Optional

import torch
from torch import Tensor

from .options import Options, check_shapes, refuse_negative_scores
from .tensor_means import overlap_matrix, weighted_means, with_offset

# This module is loaded by the first call, which may be traced, and importing torchvision runs an
# operator that a tracer can't record.
_trace = torch._C._get_tracing_state()
torch._C._set_tracing_state(None)
try:
    from torchvision.ops import nms
finally:
    torch._C._set_tracing_state(_trace)
    del _trace


class KeptTensors(NamedTuple):
    indices: Tensor
    boxes: Tensor
    scores: Tensor
    labels: Optional[Tensor]
    extras: Optional[Tensor]


def suppress_in_script(
    boxes: Tensor,
    scores: Tensor,
    labels: Optional[Tensor],
    extras: Optional[Tensor],
    options: Options,
) -> KeptTensors:
    """What TorchScript compiles in place of `suppress`."""
    check_shapes(
        list(boxes.shape),
        list(scores.shape),
        list((scores if labels is None else labels).shape),
        list((scores if extras is None else extras).shape),
    )
    return suppress_on_device(boxes, scores, labels, extras, options)


def suppress_on_device(
    boxes: Tensor,
    scores: Tensor,
    labels: Optional[Tensor],
    extras: Optional[Tensor],
    options: Options,
    graph: bool = False,
    block: int = 1 << 21,
) -> KeptTensors:
    """`block` bounds the matrix's entries. For a `graph`, no step may depend on the data."""
    if options.method == "soft" or (graph and options.overlap == "min"):
        raise ValueError("soft and overlap='min' can't be exported: no standard operator does them")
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

    corners = with_offset(table[:, :4], options.offset).detach()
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
        means = weighted_means(table, groups, leaders, options, graph, block)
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
        overlap = overlap_matrix(
            boxes[start:end], boxes[start:], groups[start:end], groups[start:], True
        )
        hits = (overlap > options.iou_threshold).triu(1)
        free, leading, settled = kept[start:end].clone(), kept[start:end].clone(), False
        while not settled:
            after = free & ~(hits[:, :step] & leading[:, None]).any(0)
            leading, settled = after, torch.equal(after, leading)
        kept[start:] = kept[start:] & ~(hits & leading[:, None]).any(0)
    return torch.nonzero(kept)[:, 0]
