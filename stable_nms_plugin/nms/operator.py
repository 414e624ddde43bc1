"""Non-maximum suppression that averages each cluster instead of discarding it."""

import sys
from typing import Any

import numpy as np

from .arrays import suppress_arrays
from .kept import ArrayOrTensor, Kept
from .options import Options, check_shapes, make_options

_TENSORS = f"{__package__}.tensors"


def multi_nms(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: ArrayOrTensor | None = None,
    method: str = "stable",
    iou_threshold: float = 0.5,
    *,
    extras: ArrayOrTensor | None = None,
    overlap: str = "iou",
    score: str | None = None,
    score_threshold: float | None = None,
    max_output: int | None = None,
    class_agnostic: bool = False,
    offset: int = 0,
    decay: str | None = None,
    sigma: float | None = None,
    vote_threshold: float | None = None,
    vote_rounds: int | None = None,
) -> Kept[ArrayOrTensor]:
    """Reduce each cluster of overlapping boxes to one.

    Within a label, the remaining box with the top score is a *leader*, and its *cluster* is the
    remaining boxes that overlap it by more than `iou_threshold`. Tensors give tensors of the same
    device and dtype, and arrays give arrays; integers come back as floats. The inputs are never
    changed. A row whose box or score is not finite is dropped.

    Args:
        boxes: `(N, 4)` as `x1, y1, x2, y2`.
        scores: `(N,)`. They are weights, so only `greedy` takes negative ones.
        labels: `(N,)` classes, pyramid levels or images. Different labels never meet.
        method: What a cluster becomes.
            `greedy`: the leader.
            `average`: the mean, weighted by score.
            `average_iou`: the mean, weighted by score × overlap with the leader.
            `stable`: the leader, moved `vote_rounds` times to the mean of all boxes of its label,
            each weighted by `√min(score, leader's score) × max(0, IoU − vote_threshold)`.
            `soft`: nothing is removed at once; overlapped scores decay.
        iou_threshold: Gaussian `soft` has no threshold, and does not read it.
        extras: `(N, ...)` landmarks, offsets or class scores, averaged with the boxes' weights.
        overlap: `iou`, or `min` for the intersection over the smaller area.
        score: `mean` (the default of the two averages), or `max` for the leader's.
        score_threshold: Boxes at or under it are dropped, though in `stable` they still vote.
            `soft` also drops those that decay to it, or to 0.001 if it is None.
        max_output: The most rows to return, after ordering by the new score.
        class_agnostic: Let different labels meet; each result has its leader's label.
        offset: 1 to count widths and heights with +1 px.
        decay: For `soft`: `gaussian`, `exp(−overlap² / sigma)`; or `linear`, `1 − overlap`.
        sigma: 0.5 by default.
        vote_threshold: 0.05 under `iou_threshold` by default.
        vote_rounds: 2 by default.

    Returns:
        `indices`, `boxes`, `scores`, `labels` and `extras`, by falling new score. Equal scores keep
        the input's order.
    """
    options = make_options(
        method,
        iou_threshold,
        overlap,
        score,
        score_threshold,
        max_output,
        class_agnostic,
        offset,
        decay,
        sigma,
        vote_threshold,
        vote_rounds,
    )
    return suppress(boxes, scores, labels, extras, options)


def suppress(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: ArrayOrTensor | None,
    extras: ArrayOrTensor | None,
    options: Options,
) -> Kept[ArrayOrTensor]:
    """`multi_nms` for callers that checked their options beforehand."""
    if isinstance(boxes, np.ndarray):
        kind, run = np.ndarray, suppress_arrays
    else:
        tensors = _tensors()
        kind, run = tensors.Tensor, tensors.suppress_tensors
    groups, columns = scores if labels is None else labels, scores if extras is None else extras
    for value in (boxes, scores, groups, columns):
        if not isinstance(value, kind):
            raise TypeError(
                "boxes, scores, labels and extras must be all tensors or all arrays;"
                f" got {type(value).__name__} with boxes as {type(boxes).__name__}"
            )
    check_shapes(boxes.shape, scores.shape, groups.shape, columns.shape)
    return run(boxes, scores, labels, extras, options)


def _tensors() -> Any:
    """Loaded on first use, so that NumPy users never wait for torch."""
    if _TENSORS not in sys.modules:
        from . import tensors  # noqa: F401
    return sys.modules[_TENSORS]


def _scriptable() -> Any:
    import torch

    from .tensor_path import scriptable_multi_nms

    torch.jit.script(scriptable_multi_nms)  # now, or torch 2.1 looks its names up in this module
    return scriptable_multi_nms


multi_nms.__prepare_scriptable__ = _scriptable  # type: ignore[attr-defined]
