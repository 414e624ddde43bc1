"""NumPy arrays in and out of the CPU kernels."""

import math

import numpy as np

from ..core.boxes import Array
from . import kernels, merging, soft
from .kept import Kept
from .options import Options, refuse_negative_scores, vote_floor

_CODES = {
    "greedy": merging.GREEDY,
    "average": merging.AVERAGE,
    "average_iou": merging.AVERAGE_IOU,
    "stable": merging.STABLE,
}
_SINGLE, _DOUBLE, _INTEGER = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)


def suppress_arrays(
    boxes: Array, scores: Array, labels: Array | None, extras: Array | None, options: Options
) -> Kept[Array]:
    """Suppress candidates whose shapes have been checked."""
    if extras is not None and extras.ndim == 1 and extras.dtype.kind != "f":
        kept = suppress_arrays(boxes, scores, labels, None, options)
        return kept._replace(extras=extras[kept.indices])  # ids, whose mean would mean nothing
    double = boxes.itemsize == 8 or scores.itemsize == 8
    dtype = _DOUBLE if double or (extras is not None and extras.itemsize == 8) else _SINGLE
    groups = np.zeros(len(boxes), _INTEGER) if labels is None or options.class_agnostic else labels
    inputs = _plain(boxes, dtype), _plain(scores, dtype), _integers(groups)
    floor = options.score_threshold
    # Rounded as the scores are, so that `scores > score_threshold` means what it does in torch.
    floor = -math.inf if floor is None else float(_restore(np.array(floor, float), scores))
    limit = len(boxes) if options.max_output is None else options.max_output
    method, threshold, by_smaller = options.method, options.iou_threshold, options.overlap == "min"
    if method == "soft":
        gaussian = options.decay == "gaussian"
        negative, indices, kept_boxes, kept_scores = soft.decay(
            *inputs, gaussian, threshold, by_smaller, floor, limit, options.offset, options.sigma
        )
        kept_extras = None if extras is None else _plain(extras[indices], dtype)
    else:
        negative, indices, kept_boxes, kept_scores, kept_extras = kernels.cluster(
            *inputs,
            None if extras is None else _plain(_columns(extras), dtype),
            _CODES[method],
            threshold,
            by_smaller,
            options.score == "mean",
            floor,
            limit,
            options.offset,
            vote_floor(options),
            options.vote_rounds,
        )
    if negative and method != "greedy":
        refuse_negative_scores(method)
    if extras is not None and kept_extras is not None:
        kept_extras = _restore(kept_extras, extras).reshape(len(indices), *extras.shape[1:])
    return Kept(
        indices,
        _restore(kept_boxes, boxes),
        _restore(kept_scores, scores),
        None if labels is None else labels[indices],
        kept_extras,
    )


def _plain(array: Array, dtype: np.dtype) -> Array:
    """Contiguous and writeable, so that one compiled kernel serves all callers."""
    if array.dtype is dtype and array.flags.carray:
        return array
    return array.astype(dtype, order="C", casting="same_kind")


def _integers(labels: Array) -> Array:
    if labels.dtype.kind in "iub":
        return _plain(labels, _INTEGER)
    return np.unique(labels, return_inverse=True)[1].astype(_INTEGER)


def _columns(extras: Array) -> Array:
    return extras.reshape(len(extras), math.prod(extras.shape[1:]))


def _restore(result: Array, original: Array) -> Array:
    same = result.dtype is original.dtype
    return result if same or original.dtype.kind != "f" else result.astype(original.dtype)
