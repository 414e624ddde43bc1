"""The overlap of boxes, and one-to-one assignment by it."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from .boxes import Array
from .detections import Detections
from .frames import Truth
from .jit import in_place_kernel


def overlaps(
    first: Detections | Truth, second: Detections | Truth, crowd: Array | None = None
) -> Array:
    """The `(N, M)` IoU of two sets of boxes, 0 where their labels differ.

    Against a `crowd` box of `second`, it is the share of the first box that lies inside.
    """
    result = np.zeros((len(first), len(second)))
    _overlaps(
        result,
        np.ascontiguousarray(first.boxes, np.float64),
        np.ascontiguousarray(first.labels, np.int64),
        np.ascontiguousarray(second.boxes.T, np.float64),
        np.ascontiguousarray(second.labels, np.int64),
        np.zeros(len(second), bool) if crowd is None else crowd,
    )
    return result


def best_pairs(worth: Array) -> tuple[Array, Array]:
    """Rows and columns of the one-to-one pairs whose summed worth is highest; none is worth 0."""
    rows, columns = linear_sum_assignment(worth, maximize=True)
    paired = worth[rows, columns] > 0
    return rows[paired], columns[paired]


def assign(overlap: Array, threshold: float) -> tuple[Array, Array]:
    """As many pairs at or over `threshold` as can be, and of those sets the closest."""
    return best_pairs((overlap >= threshold) * (overlap + min(overlap.shape)))


@in_place_kernel
def _overlaps(
    result: Array, a: Array, a_labels: Array, edges: Array, b_labels: Array, crowd: Array
) -> None:
    # With a row for each edge and no branches, the inner loop is vectorised.
    left, top, right, bottom = edges[0], edges[1], edges[2], edges[3]
    for i in range(len(a)):
        x1, y1, x2, y2, label = a[i, 0], a[i, 1], a[i, 2], a[i, 3], a_labels[i]
        own, row = (x2 - x1) * (y2 - y1), result[i]
        if not math.isfinite(own):
            continue
        for j in range(len(left)):
            width = min(x2, right[j]) - max(x1, left[j])
            height = min(y2, bottom[j]) - max(y1, top[j])
            shared, other = width * height, (right[j] - left[j]) * (bottom[j] - top[j])
            ratio = shared / (own if crowd[j] else own + other - shared)
            row[j] = ratio if (label == b_labels[j]) & (width > 0) & (height > 0) else 0.0
