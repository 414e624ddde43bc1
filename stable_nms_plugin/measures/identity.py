"""How well ids follow the labelled objects: HOTA (Luiten et al.) and IDF1 (Ristani et al.).

The figures are those of TrackEval, for the detections that have an id.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from ..core.boxes import Array
from ..core.frames import Frame, by_sequence
from ..core.overlap import best_pairs, overlaps
from .matching import contenders

_ALPHAS = np.arange(0.05, 0.99, 0.05)  # the IoU thresholds over which HOTA is averaged
_IDF1_IOU = 0.5
_SLACK = np.finfo(float).eps


class IdentityFigures(TypedDict, total=False):
    HOTA: float | None
    IDF1: float | None
    ids: int


class _Pairs(NamedTuple):
    """Each label and detection of a video that overlap."""

    frames: Array  # the place at which each frame's pairs start, and the end
    rows: Array  # in their frame
    columns: Array
    ious: Array
    shares: Array  # of the IoU in all that these two have with any box
    kinds: Array  # the number of their two ids among `ids`
    ids: Array  # (kinds, 2): of the label and of the detection, numbered from 0
    label_counts: Array  # how many boxes each id has
    counts: Array


def identity_figures(frames: Sequence[Frame], score_threshold: float | None) -> IdentityFigures:
    """There are none if the detections have no ids."""
    if not any((f.detections.ids >= 0).any() for f in frames if f.detections.ids is not None):
        return {}
    videos = [_pairs(video, score_threshold) for video in by_sequence(frames)]
    boxes = sum(int(video.label_counts.sum() + video.counts.sum()) for video in videos)
    if not boxes:
        return {}
    matches, agreement = np.sum([_associations(video) for video in videos], 0)
    return {
        "HOTA": float(np.sqrt(agreement / np.maximum(boxes - matches, 1)).mean()),
        "IDF1": 2 * sum(map(_boxes_under_one_id, videos)) / boxes,
        "ids": sum(len(video.counts) for video in videos),
    }


def _pairs(video: Sequence[Frame], score_threshold: float | None) -> _Pairs:
    label_ids, ids, parts = [], [], []
    for frame in video:
        objects, found = frame.labelled.objects, contenders(frame, score_threshold)
        own = np.full(len(found), -1) if found.ids is None else found.ids.astype(np.int64)
        found, own = found[own >= 0], own[own >= 0]
        overlap = overlaps(objects, found)
        rows, columns = np.nonzero(overlap)
        ious = overlap[rows, columns]
        shares = ious / (overlap.sum(1)[rows] + overlap.sum(0)[columns] - ious)
        parts.append((rows, columns, ious, shares, objects.ids[rows], own[columns]))
        label_ids.append(objects.ids)
        ids.append(own)
    rows, columns, ious, shares, first, second = map(np.concatenate, zip(*parts))
    known_labels, label_counts = np.unique(np.concatenate(label_ids), return_counts=True)
    known, counts = np.unique(np.concatenate(ids), return_counts=True)
    width = max(len(known), 1)
    codes = np.searchsorted(known_labels, first) * width + np.searchsorted(known, second)
    codes, kinds = np.unique(codes, return_inverse=True)
    starts = np.cumsum([0, *(len(part[0]) for part in parts)])
    pairs_of_ids = np.column_stack(np.divmod(codes, width))
    return _Pairs(starts, rows, columns, ious, shares, kinds, pairs_of_ids, label_counts, counts)


def _associations(pairs: _Pairs) -> Array:
    """At each threshold, the number of matches, and the sum of how well their ids agree."""
    lengths = pairs.label_counts[pairs.ids[:, 0]] + pairs.counts[pairs.ids[:, 1]]
    likely = np.bincount(pairs.kinds, pairs.shares, len(lengths))
    worth = (likely / (lengths - likely))[pairs.kinds] * pairs.ious
    is_match = np.zeros(len(worth), bool)
    for own in map(slice, pairs.frames[:-1], pairs.frames[1:]):
        is_match[own] = _best(pairs.rows[own], pairs.columns[own], worth[own])
    results = np.zeros((2, len(_ALPHAS)))
    for column, alpha in enumerate(_ALPHAS):
        kinds = pairs.kinds[is_match & (pairs.ious >= alpha - _SLACK)]
        matches = np.bincount(kinds, minlength=len(lengths))
        results[:, column] = len(kinds), (matches**2 / (lengths - matches)).sum()
    return results


def _boxes_under_one_id(pairs: _Pairs) -> int:
    """How many labels are found, if each object may have only one id, and each id one object."""
    matches = np.bincount(pairs.kinds[pairs.ious >= _IDF1_IOU], minlength=len(pairs.ids))
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in pairs.ids[matches > 0].T)
    return int(matches[matches > 0][_best(rows, columns, matches[matches > 0])].sum())


def _best(rows: Array, columns: Array, worth: Array) -> Array:
    """Which of these pairs form the one-to-one assignment that is worth most."""
    table = np.zeros((rows.max(initial=-1) + 1, columns.max(initial=-1) + 1))
    table[rows, columns] = worth
    chosen = np.zeros(table.shape, bool)
    chosen[best_pairs(table)] = True
    return chosen[rows, columns]
