"""The errors of each object over the frames in which it stands. Every stability figure's source."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, area, centre, extent
from ..core.detections import Detections
from ..core.frames import Frame, Truth
from ..sequences.warps import move_points


class Sighting(NamedTuple):
    """A frame's objects, and for each the row of `detections` that found it, or -1."""

    frame: Frame
    objects: Truth
    detections: Detections
    rows: Array


@dataclass(frozen=True)
class Trajectories:
    """One row for each object, found or not. `landmarks` is NaN where it is not known."""

    sequences: Array
    ids: Array
    labels: Array
    areas: Array
    frames: Array
    matches: Array
    fragment: Array
    position: Array
    shape: Array
    landmarks: Array

    def __getitem__(self, rows: Array) -> "Trajectories":
        return Trajectories(*(column[rows] for column in vars(self).values()))

    @property
    def found(self) -> "Trajectories":
        return self[self.matches > 0]

    @property
    def error(self) -> Array:
        return self.fragment + self.position + self.shape

    @property
    def keys(self) -> Array:
        return _keys(self.sequences, self.ids)


def trace(sightings: Iterable[Sighting]) -> Trajectories:
    """Follow each object through sightings that come in any order."""
    parts = [_NO_ROWS, *map(_rows, sightings)]
    sequences, indices, ids, labels, areas, matched, truth, boxes = (
        np.concatenate(column) for column in zip(*(part[:-1] for part in parts))
    )
    keys = _keys(sequences, ids)
    order = np.lexsort((indices, keys))
    _, first, members, frames = np.unique(
        keys[order], return_index=True, return_inverse=True, return_counts=True
    )
    first, count = order[first], len(first)
    changes = (np.diff(matched[order]) != 0) & (np.diff(members) == 0)
    seen, owners = order[matched[order]], members[matched[order]]
    spread = _deviation(_residuals(boxes[seen], truth[seen]), owners, count)
    return Trajectories(
        sequences[first],
        ids[first],
        labels[first],
        areas[first],
        frames,
        np.bincount(owners, minlength=count),
        np.bincount(members[1:], changes, count) / np.maximum(frames - 1, 1),
        spread[:, 0] + spread[:, 1],
        spread[:, 2] + spread[:, 3],
        _landmark_jitter(parts, seen, owners, np.sqrt(area(truth[first]))),
    )


def mean(values: Array) -> float | None:
    """The mean of the values that are known; undefined, not 0, when there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


class _Rows(NamedTuple):
    sequences: Array
    indices: Array
    ids: Array
    labels: Array
    areas: Array
    matched: Array
    truth: Array
    boxes: Array
    landmarks: Array | None


_INTEGERS, _BOXES = np.zeros(0, np.int64), np.zeros((0, 4))
_NO_ROWS = _Rows(
    _INTEGERS, _INTEGERS, _INTEGERS, _INTEGERS, np.zeros(0), _INTEGERS > 0, _BOXES, _BOXES, None
)


def _keys(sequences: Array, ids: Array) -> Array:
    return (sequences << 32) + ids


def _rows(sighting: Sighting) -> _Rows:
    frame, objects, detections, rows = sighting
    matched = rows >= 0
    boxes, landmarks = np.zeros((len(objects), 4)), None
    boxes[matched] = detections.boxes[rows[matched]]
    # A mirror swaps left and right landmarks, so mirrored frames say nothing about their jitter.
    warp = frame.homography
    if detections.landmarks is not None and warp is not None and np.linalg.det(warp) > 0:
        landmarks = np.zeros((len(objects), *detections.landmarks.shape[1:]))
        landmarks[matched] = move_points(detections.landmarks[rows[matched]], np.linalg.inv(warp))
    return _Rows(
        np.full(len(objects), frame.sequence),
        np.full(len(objects), frame.index),
        objects.ids,
        objects.labels,
        objects.areas,
        matched,
        objects.boxes,
        boxes,
        landmarks,
    )


def _residuals(boxes: Array, truth: Array) -> Array:
    """Each box's x, y, scale and ratio relative to its label."""
    width, height = (extent(boxes) / extent(truth)).T
    offset = (centre(boxes) - centre(truth)) / extent(truth)
    return np.column_stack([offset, np.sqrt(width * height), width / height])


def _deviation(values: Array, owners: Array, count: int) -> Array:
    """The sample standard deviation of each owner's rows, by column; 0 for under two rows."""
    sizes = np.bincount(owners, minlength=count)
    variances = []
    for column in values.T:
        means = np.bincount(owners, column, count) / np.maximum(sizes, 1)
        squares = np.bincount(owners, (column - means[owners]) ** 2, count)
        variances.append(squares / np.maximum(sizes - 1, 1))
    return np.sqrt(np.column_stack(variances))


def _landmark_jitter(parts: list[_Rows], seen: Array, owners: Array, sizes: Array) -> Array:
    shapes = [part.landmarks.shape[1:] for part in parts if part.landmarks is not None]
    if not shapes:
        return np.full(len(sizes), np.nan)
    points = np.concatenate(
        [
            np.full((len(part.ids), *shapes[0]), np.nan)
            if part.landmarks is None
            else part.landmarks
            for part in parts
        ]
    )[seen].reshape(len(seen), np.prod(shapes[0]))
    known = ~np.isnan(points).any(1)
    spread = _deviation(points[known], owners[known], len(sizes))
    jitter = np.hypot(spread[:, 0::2], spread[:, 1::2]).mean(1) / sizes
    return np.where(np.bincount(owners[known], minlength=len(sizes)) > 1, jitter, np.nan)
