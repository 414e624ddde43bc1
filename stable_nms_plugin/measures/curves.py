"""Curves over a score threshold: inlier frequency, ROC and precision–recall."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import trapezoid

from ..core.boxes import Array

_BLOCK = 1 << 16  # hits at a time, so that millions of them need little memory


class ROC(NamedTuple):
    false_positive_rate: Array
    true_positive_rate: Array
    area: float
    equal_error_rate: float


class PrecisionRecall(NamedTuple):
    recall: Array
    precision: Array
    area: float


def inlier_frequency(scores: ArrayLike, correct: ArrayLike) -> Array:
    """Entry `k − 1` is the share of correct pairs among the top `k` by score."""
    ranked = np.asarray(correct, bool)[np.argsort(-np.asarray(scores, float), kind="stable")]
    return ranked.cumsum() / np.arange(1, len(ranked) + 1)


def roc(scores: ArrayLike, correct: ArrayLike, positives: int | None = None) -> ROC:
    """The ROC of scored decisions; the wrong ones are its negatives.

    `positives` counts also the objects that no decision found, which hold the curve under 1.
    """
    hits, misses = _counts(scores, correct)
    return _roc(hits, misses, hits[-1] if positives is None else positives)


def roc_from_histograms(inliers: ArrayLike, outliers: ArrayLike) -> ROC:
    """The ROC of a threshold on an error, from two histograms over the same rising bins."""
    hits, misses = (np.append(0, np.cumsum(counts)) for counts in (inliers, outliers))
    return _roc(hits, misses, hits[-1])


def precision_recall(
    scores: ArrayLike, correct: ArrayLike, positives: int | None = None
) -> PrecisionRecall:
    """A point for every hit, interpolated by way of ROC space (Davis and Goadrich, 2006).

    Across equal scores, misses grow in proportion to hits; a straight line overstates the area.
    """
    hits, misses = _counts(scores, correct)
    total = hits[-1] if positives is None else positives
    if not hits[-1]:
        return PrecisionRecall(np.zeros(0), np.zeros(0), 0.0 if total else np.nan)
    total_hits = int(hits[-1])
    precision, area = np.empty(total_hits), 0.0
    for start in range(0, total_hits, _BLOCK):
        found = np.arange(start, min(start + _BLOCK, total_hits)) + 1
        precision[start : start + _BLOCK], areas = _precision_at(found, hits, misses)
        area += areas.sum()
    return PrecisionRecall(np.arange(1, total_hits + 1) / total, precision, float(area / total))


def _precision_at(found: Array, hits: Array, misses: Array) -> tuple[Array, Array]:
    """The precision at these numbers of hits, and its integral over the hit before each."""
    after = np.searchsorted(hits, found)  # the threshold at which each hit comes in
    slope = (misses[after] - misses[after - 1]) / (hits[after] - hits[after - 1])
    wrong = misses[after - 1] + slope * (found - hits[after - 1])
    # Over one hit, precision is t / (rate · t + excess), whose integral is exact.
    rate, excess = 1 + slope, wrong - slope * found
    start = np.maximum(found + wrong - rate, 1e-12)
    return found / (found + wrong), 1 / rate - excess / rate**2 * np.log((found + wrong) / start)


def f_score(precision: float, recall: float, k: float = 1) -> float:
    """`F_k`, in which recall counts `k` times as much as precision."""
    if precision == 0 or recall == 0:
        return 0.0
    return (1 + k**2) * precision * recall / (recall + k**2 * precision)


def _counts(scores: ArrayLike, correct: ArrayLike) -> tuple[Array, Array]:
    """Hits and misses at or over each distinct score, from above the highest downwards."""
    values, right = np.asarray(scores, float), np.asarray(correct, bool)
    thresholds = np.unique(values)[::-1]
    hits, misses = (
        np.append(0, rows.sum() - np.searchsorted(np.sort(values[rows]), thresholds))
        for rows in (right, ~right)
    )
    return hits, misses


def _roc(hits: Array, misses: Array, positives: float) -> ROC:
    if not positives or not misses[-1]:
        return ROC(np.zeros(0), np.zeros(0), np.nan, np.nan)
    false, true = misses / misses[-1], hits / positives
    return ROC(false, true, float(trapezoid(true, false)), float(np.interp(1, false + true, false)))
