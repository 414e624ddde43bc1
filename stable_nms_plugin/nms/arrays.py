"""NumPy arrays in and out of the CPU kernels."""

import math

import numpy as np

from ..core.boxes import Array
from . import kernels
from .kept import Kept
from .options import Options, refuse_negative_scores, vote_floor

_CODES = {
    "greedy": kernels.GREEDY,
    "average": kernels.AVERAGE,
    "average_iou": kernels.AVERAGE_IOU,
    "stable": kernels.STABLE,
    "gaussian": kernels.GAUSSIAN,
    "linear": kernels.LINEAR,
}
_SINGLE, _DOUBLE, _INTEGER = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)
_NO_EXTRAS = {dtype: np.empty((0, 0), dtype) for dtype in (_SINGLE, _DOUBLE)}


def suppress_arrays(
    boxes: Array, scores: Array, labels: Array | None, extras: Array | None, options: Options
) -> Kept[Array]:
    """Suppress candidates whose shapes have been checked."""
    if extras is not None and extras.ndim == 1 and extras.dtype.kind != "f":
        kept = suppress_arrays(boxes, scores, labels, None, options)
        return kept._replace(extras=extras[kept.indices])  # ids, whose mean would mean nothing
    double = boxes.itemsize == 8 or scores.itemsize == 8
    dtype = _DOUBLE if double or (extras is not None and extras.itemsize == 8) else _SINGLE
    floor = options.score_threshold
    usable, indices, kept_boxes, kept_scores, kept_extras = kernels.suppress(
        _plain(boxes, dtype),
        _plain(scores, dtype),
        np.zeros(len(boxes), _INTEGER)
        if labels is None or options.class_agnostic
        else _ints(labels),
        _NO_EXTRAS[dtype] if extras is None else _plain(_columns(extras), dtype),
        _CODES[options.decay if options.method == "soft" else options.method],
        options.iou_threshold,
        options.overlap == "min",
        options.score == "mean",
        # Rounded as the scores are, so that `scores > score_threshold` means what it does in torch.
        -math.inf if floor is None else float(_restore(np.array(floor, float), scores)),
        len(boxes) if options.max_output is None else options.max_output,
        options.offset,
        options.sigma,
        vote_floor(options),
        options.vote_rounds,
    )
    if not usable:
        refuse_negative_scores(options.method)
    return Kept(
        indices,
        _restore(kept_boxes, boxes),
        _restore(kept_scores, scores),
        None if labels is None else labels[indices],
        None
        if extras is None
        else _restore(kept_extras, extras).reshape(len(indices), *extras.shape[1:]),
    )


def _plain(array: Array, dtype: np.dtype) -> Array:
    """Contiguous and writeable, so that one compiled kernel serves all callers."""
    if array.dtype is dtype and array.flags.carray:
        return array
    return array.astype(dtype, order="C", casting="same_kind")


def _ints(labels: Array) -> Array:
    if labels.dtype.kind in "iub":
        return _plain(labels, _INTEGER)
    return np.unique(labels, return_inverse=True)[1].astype(_INTEGER)


def _columns(extras: Array) -> Array:
    return extras.reshape(len(extras), math.prod(extras.shape[1:]))


def _restore(result: Array, original: Array) -> Array:
    same = result.dtype is original.dtype
    return result if same or original.dtype.kind != "f" else result.astype(original.dtype)
