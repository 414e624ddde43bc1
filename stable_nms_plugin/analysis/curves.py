"""A run's curves, thinned to what a plot needs."""

from collections.abc import Sequence

import numpy as np

from ..core.boxes import Array
from ..core.frames import Frame
from ..core.overlap import assign
from ..engine.footage import Motion
from ..measures.accuracy import Accuracy, MatchedDetections
from ..measures.curves import f_score, inlier_frequency, precision_recall, roc
from ..measures.stability import Scoring, headline, numbers
from ..measures.trajectories import trace
from ..measures.unlabelled import ViewPair, link_warped, pooled_repeatability, summarise_tracks
from .record import Curves, Line, Numbers, Unlabelled

_POINTS = 100
_OVERLAP_ERRORS = np.arange(1, 10) / 10
_SAME_REGION = 0.5


def detection_curves(
    matched: MatchedDetections, classes: Sequence[str], confidence: float
) -> Curves:
    scores, labels, correct, objects = matched.at_half_overlap()
    curve, receiver = (
        precision_recall(scores, correct, len(objects)),
        roc(scores, correct, len(objects)),
    )
    passed = correct[scores >= confidence]
    precision, recall = passed.sum() / max(len(passed), 1), passed.sum() / max(len(objects), 1)
    present, counts = np.unique(objects, return_counts=True)
    by_class: dict[str, float | None] = {
        classes[label]: curve.area
        if count == len(objects) and (labels == label).all()
        else precision_recall(scores[labels == label], correct[labels == label], count).area
        for label, count in zip(present, counts)
    }
    return {
        "precision_recall": {
            **_thinned(curve.recall, curve.precision),
            "area": curve.area,
            "classes": by_class,
        },
        "roc": {
            **_thinned(*receiver[:2]),
            "area": receiver.area,
            "equal_error_rate": receiver.equal_error_rate,
        },
        "f_scores": {"precision": precision, "recall": recall}
        | {f"F{k:g}": f_score(precision, recall, k) for k in (0.5, 1, 2)},
    }


def repeatability_curves(pairs: list[ViewPair]) -> tuple[Unlabelled, Curves]:
    """The figures at the default overlap error, and the curves."""
    counts, rates = pooled_repeatability(pairs, _OVERLAP_ERRORS)
    default = np.searchsorted(_OVERLAP_ERRORS, _SAME_REGION)
    scores, correct = [np.zeros(0)], [np.zeros(0, bool)]
    for pair in pairs:
        scores.append(pair.scores)
        correct.append(
            np.isin(np.arange(len(pair.scores)), assign(1 - pair.errors, 1 - _SAME_REGION)[0])
        )
    shares = inlier_frequency(np.concatenate(scores), np.concatenate(correct))
    return {"repeatability": rates[default].item(), "correspondences": counts[default].item()}, {
        "repeatability": _thinned(_OVERLAP_ERRORS, rates),
        "correspondences": _thinned(_OVERLAP_ERRORS, counts),
        "inlier_frequency": _thinned(np.arange(1, len(shares) + 1), shares),
    }


def sweep_curves(
    frames: list[Frame],
    motion: Motion,
    scoring: Scoring,
    confidence: float,
    accuracy: Accuracy | None,
) -> dict[str, list[Numbers]]:
    """For each sweep and amount, the figures of the sequences of two frames: unmoved, and moved."""
    by_index: dict[int, list[Frame]] = {}
    for frame in frames:
        by_index.setdefault(frame.index, []).append(frame)
    sweeps: dict[str, list[Numbers]] = {}
    for number, name in enumerate(motion.sweeps):
        sweeps[name] = []
        for index, amount in enumerate(motion.amounts, 1 + number * len(motion.amounts)):
            two = by_index[0] + by_index[index]
            if accuracy is None:
                figures = numbers(summarise_tracks(trace(link_warped(two, confidence))))
            else:
                figures = numbers(
                    headline(scoring.trace(two)), {"AP": accuracy["frames"][index]["AP"]}
                )
            sweeps[name].append({"amount": amount, **figures})
    return sweeps


def _thinned(x: Array, y: Array) -> Line:
    rows = np.unique(np.linspace(0, len(x) - 1, min(len(x), _POINTS)).round().astype(int))
    return {"x": x[rows].round(5).tolist(), "y": y[rows].round(5).tolist()}
