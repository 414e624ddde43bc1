"""The figures by which a method is judged on a labelled set, against the raw detections."""

from functools import cache

import numpy as np
from video_sets import Video, load_set

from stable_nms_plugin.core.boxes import Array, area
from stable_nms_plugin.core.frames import Frame
from stable_nms_plugin.measures import stability
from stable_nms_plugin.measures.accuracy import MatchedDetections
from stable_nms_plugin.measures.harm import harm, stray
from stable_nms_plugin.measures.stability import Scoring

Figures = dict[str, float]
FORMATS = {
    **{"SE": ".3f", "ΔSE": "+.1%", "AP": ".1f", "ΔAP": "+.1f", "N": ".0f"},
    **{"recall": ".1f", "Δrecall": "+.1f", "precision": ".1f", "Δprecision": "+.1f"},
    **{"late": ".1%", "Δshake": "+.0%", "stray": ".2f", "spoiled in 10,000": ".1f"},
}
_SPOILED = 0.2  # the IoU with its label that a spoiled box has lost


def score(videos: list[Video], threshold: float) -> Figures:
    """AP is of all boxes, with no limit on their number. The rest is of those over `threshold`."""
    frames = _frames(videos)
    steady, matched = stability(frames, score_threshold=threshold), MatchedDetections(frames)
    scores, _, correct, _ = matched.at_half_overlap()
    precisions, _ = matched.groups[0].table(np.ones(matched.sequences), 0, limit=255)
    return {
        "SE": steady["SE"],
        "AP": 100 * np.nanmean(precisions),
        "N": steady["N"],
        "recall": 100 * steady["recall"],
        "precision": 100 * correct[scores >= threshold].mean(),
    }


@cache
def raw_score(name: str, threshold: float) -> Figures:
    return score(load_set(name), threshold)


def changes(name: str, videos: list[Video], threshold: float) -> Figures:
    """`score` for the output that was made of a set, and how it differs from the raw one."""
    raw, own = raw_score(name, threshold), score(videos, threshold)
    differences = {f"Δ{key}": own[key] - raw[key] for key in ("AP", "recall", "precision")}
    return own | differences | {"ΔSE": own["SE"] / raw["SE"] - 1}


def harms(name: str, videos: list[Video], threshold: float) -> Figures:
    raw, output = _frames(load_set(name)), _frames(videos)
    done = harm(raw, output, threshold)
    figures = {"late": done["late"], "Δshake": done["shake"] / done["raw_shake"] - 1}
    if "indices" in output[0].detections.fields:
        figures["stray"] = stray(raw, output, threshold)
        figures["spoiled in 10,000"] = 1e4 * _spoiled(raw, output, threshold)
    return figures


def row(figures: Figures, columns: list[str]) -> list[str]:
    return [format(figures[key], FORMATS[key]) if key in figures else "" for key in columns]


def mean(sets: list[Figures]) -> Figures:
    return {key: float(np.mean([one[key] for one in sets])) for key in sets[0]}


def _spoiled(raw: list[Frame], output: list[Frame], threshold: float) -> float:
    """The share of the confident, correct detections whose box has become much worse."""
    moved = []
    for before, after in zip(raw, output):
        boxes, indices = before.detections.boxes.copy(), after.detections.indices
        boxes[indices[indices >= 0]] = after.detections.boxes[indices >= 0]
        moved.append(before.with_detections(before.detections.with_values(moved=boxes)))
    losses = []
    for _, objects, found, rows in Scoring(score_threshold=threshold).sightings(moved):
        labels, found = objects.boxes[rows >= 0], found[rows[rows >= 0]]
        losses.append(_iou(found.boxes, labels) - _iou(found.moved, labels))
    return float((np.concatenate(losses) > _SPOILED).mean())


def _iou(a: Array, b: Array) -> Array:
    shared = area(np.hstack([np.maximum(a, b)[:, :2], np.minimum(a, b)[:, 2:]]))
    return shared / (area(a) + area(b) - shared)


def _frames(videos: list[Video]) -> list[Frame]:
    return [frame for video in videos for frame in video]
