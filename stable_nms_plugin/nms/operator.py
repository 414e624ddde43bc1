"""Non-maximum suppression that averages each cluster instead of discarding it."""

# ruff: noqa: UP045  (TorchScript compiles `multi_nms`, and needs Optional)

import sys
from types import FunctionType
from typing import Any, Optional

import numpy as np

from .arrays import suppress_arrays
from .kept import ArrayOrTensor, Kept
from .options import Options, check_shapes, make_options

_TENSORS = f"{__package__}.tensors"


def multi_nms(
    boxes: ArrayOrTensor,
    scores: ArrayOrTensor,
    labels: Optional[ArrayOrTensor] = None,
    method: str = "stable",
    iou_threshold: float = 0.5,
    extras: Optional[ArrayOrTensor] = None,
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
) -> Kept[ArrayOrTensor]:
    """Reduce each cluster of overlapping boxes to one box.

    Within each label, the remaining box with the highest score is a *leader*. Its *cluster* is the
    leader and the remaining boxes that overlap it by more than `iou_threshold`.

    Tensors give tensors of the same device and dtype, and arrays give arrays. Integer boxes and
    scores come back as floats. The inputs are never changed. A row whose box or score is not finite
    is dropped. Pass the arguments after `iou_threshold` by name.

    Args:
        boxes: `(N, 4)`, as `x1, y1, x2, y2`.
        scores: `(N,)`. They are used as weights, so only `greedy` accepts negative scores.
        labels: `(N,)` classes, pyramid levels or image numbers. Boxes with different labels do not
            affect each other.
        method: What each cluster becomes.
            `greedy`: the leader's box.
            `average`: the mean box, weighted by score.
            `average_iou`: the mean box, weighted by score × overlap with the leader.
            `stable`: the leader's box, moved `vote_rounds` times to the mean of all boxes of its
            label, each weighted by `√min(score, leader's score) × max(0, IoU − vote_threshold)`.
            `soft`: Soft-NMS, which lowers the scores of overlapping boxes instead of removing them.
        iou_threshold: The overlap above which a box joins a cluster. Gaussian `soft` ignores it.
        extras: `(N, ...)` values such as landmarks, which are averaged with the same weights as the
            boxes. One-dimensional integers, such as ids, are taken from the leader instead.
        overlap: `iou`, or `min` for the intersection divided by the smaller area.
        score: `mean` for the weighted mean score, which is the default of `average` and
            `average_iou`, or `max` for the leader's score.
        score_threshold: Boxes with this score or less are dropped, although in `stable` they still
            vote. `soft` also drops boxes whose score decays to it, or to 0.001 if it is None.
        max_output: The largest number of rows to return, after ordering by the new score.
        class_agnostic: Ignore the labels when forming clusters. A result has its leader's label.
        offset: 1 to add one pixel to every width and height, as older detectors do.
        decay: For `soft`. `gaussian` multiplies a score by `exp(−overlap² / sigma)`, and `linear`
            multiplies it by `1 − overlap`.
        sigma: For `gaussian` decay. The default is 0.5.
        vote_threshold: For `stable`. The default is `iou_threshold − 0.05`.
        vote_rounds: For `stable`. The default is 2.

    Returns:
        `indices`, `boxes`, `scores`, `labels` and `extras`, in order of decreasing new score. Equal
        scores keep the order of the input.
    """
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
    check_shapes(boxes.shape, scores.shape, groups.shape, columns.shape)  # type: ignore[arg-type]
    return run(boxes, scores, labels, extras, options)


def _tensors() -> Any:
    """Loaded on first use, so that NumPy users never wait for torch."""
    if _TENSORS not in sys.modules:
        from . import tensors  # noqa: F401
    return sys.modules[_TENSORS]


def _scriptable() -> Any:
    """What TorchScript compiles: `multi_nms` itself, with its global names set for tensors.

    TorchScript has no keyword-only arguments, which is why `multi_nms` has none.
    """
    import torch

    from .tensor_path import KeptTensors, suppress_in_script

    names = {
        "ArrayOrTensor": torch.Tensor,
        "Kept": {torch.Tensor: KeptTensors},
        "suppress": suppress_in_script,
    }
    function = FunctionType(multi_nms.__code__, globals() | names, None, multi_nms.__defaults__)
    torch.jit.script(function)  # now, or torch 2.1 looks its names up in this module
    return function


multi_nms.__prepare_scriptable__ = _scriptable  # type: ignore[attr-defined]
