"""The motion that all boxes share between two frames: the camera's."""

import numpy as np

from ..core.boxes import Array, centre, extent
from ..core.detections import Detections
from ..core.jit import kernel

_WITNESSES = 12  # the most confident boxes of each frame
_CLEARLY = 1.15  # times the agreement of no shift
_BOX_NOISE = 0.03  # of a confident box's size
_CAMERA_NOISE = 3.0  # pixels by which the camera may stray from its course in a frame


def sudden_shift(expected: Detections, seen: Detections) -> Array:
    """The shift that clearly lays the expected boxes better over those seen than none; else 0."""
    a, b = (d[np.argsort(-d.scores)[:_WITNESSES]] for d in (expected, seen))
    return _best_shift(a.boxes, a.scores, a.labels, b.boxes, b.scores, b.labels)


def shared_drift(expected: Detections, seen: Detections) -> Array:
    """What is left of the camera's shift, from pairs of boxes. Few or large boxes tell little."""
    drift = centre(seen.boxes) - centre(expected.boxes)
    variance = (_BOX_NOISE * extent(seen.boxes)) ** 2 / np.maximum(seen.scores, 1e-3)[:, None] + 0.1
    estimate = np.zeros(2)
    for _ in range(2):  # a box that moves by itself loses its say
        weights = 1 / (variance + (drift - estimate) ** 2 / 2)
        estimate = (weights * drift).sum(0) / (weights.sum(0) + _CAMERA_NOISE**-2)
    return estimate


@kernel
def _best_shift(
    a: Array, a_scores: Array, a_labels: Array, b: Array, b_scores: Array, b_labels: Array
) -> Array:
    best = np.zeros(2)
    most = _CLEARLY * _agreement(a, a_scores, a_labels, b, b_scores, b_labels, 0.0, 0.0)
    for i in range(len(a)):
        for j in range(len(b)):
            x = (b[j, 0] + b[j, 2] - a[i, 0] - a[i, 2]) / 2
            y = (b[j, 1] + b[j, 3] - a[i, 1] - a[i, 3]) / 2
            if a_labels[i] == b_labels[j] and _overlap(a[i], b[j], x, y) > 0.7:
                agreement = _agreement(a, a_scores, a_labels, b, b_scores, b_labels, x, y)
                if agreement > most:
                    most, best[0], best[1] = agreement, x, y
    return best


@kernel
def _agreement(
    a: Array,
    a_scores: Array,
    a_labels: Array,
    b: Array,
    b_scores: Array,
    b_labels: Array,
    x: float,
    y: float,
) -> float:
    total = 0.0
    for i in range(len(a)):
        best = 0.0
        for j in range(len(b)):
            if a_labels[i] == b_labels[j]:
                best = max(best, min(a_scores[i], b_scores[j]) * _overlap(a[i], b[j], x, y) ** 2)
        total += best
    return total


@kernel
def _overlap(a: Array, b: Array, x: float, y: float) -> float:
    width = max(0.0, min(a[2] + x, b[2]) - max(a[0] + x, b[0]))
    height = max(0.0, min(a[3] + y, b[3]) - max(a[1] + y, b[1]))
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return width * height / (areas - width * height) if width * height > 0 else 0.0
