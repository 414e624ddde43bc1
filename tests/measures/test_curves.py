import numpy as np
import pytest
from numpy.testing import assert_allclose

from stable_nms_plugin.measures import (
    f_score,
    inlier_frequency,
    precision_recall,
    roc,
    roc_from_histograms,
)


def test_roc_agrees_with_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    rng = np.random.default_rng(0)
    correct = rng.random(4000) < 0.3
    scores = (rng.normal(size=4000) + 2 * correct).round(1)
    curve = roc(scores, correct)
    assert_allclose(curve[:2], metrics.roc_curve(correct, scores, drop_intermediate=False)[:2])
    assert curve.area == pytest.approx(metrics.roc_auc_score(correct, scores))
    assert curve.equal_error_rate == pytest.approx(0.159, abs=0.015)  # Φ(−1)
    assert roc(scores, correct, 2 * correct.sum()).area == pytest.approx(curve.area / 2)


def test_roc_from_histograms():
    curve = roc_from_histograms([3, 1, 0], [0, 1, 3])
    assert_allclose(curve[:2], [[0, 0, 0.25, 1], [0, 0.75, 1, 1]])
    assert (curve.area, curve.equal_error_rate) == pytest.approx((31 / 32, 0.125))


def test_precision_is_interpolated_through_roc_space():
    # From 5 hits and 5 misses to 10 and 30, of 20 positives: each hit brings five misses.
    curve = precision_recall([2] * 10 + [1] * 30, [1] * 5 + [0] * 5 + [1] * 5 + [0] * 25, 20)
    assert_allclose(curve.precision[4:], [5 / 10, 6 / 16, 7 / 22, 8 / 28, 9 / 34, 10 / 40])
    hits = np.linspace(5, 10, 100_001)
    assert curve.area == pytest.approx((2.5 + 5 * np.mean(hits / (6 * hits - 20))) / 20, abs=1e-5)


def test_areas_at_the_extremes():
    assert precision_recall([3, 2, 1], [1, 1, 0]).area == pytest.approx(1)
    assert precision_recall([2, 1], [0, 1]).area == pytest.approx(1 - np.log(2))
    assert precision_recall([], [], 3).area == 0
    assert np.isnan(roc([1], [1]).area)


def test_inlier_frequency_and_f_scores():
    assert_allclose(inlier_frequency([1, 3, 2], [1, 1, 0]), [1, 1 / 2, 2 / 3])
    assert [f_score(0.5, 1, k) for k in (1, 2)] == pytest.approx([2 / 3, 5 / 6])
    assert f_score(0, 0) == 0
