"""The errors of each object over the frames in which it stands. Every stability figure's source."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, area
from ..core.detections import Detections, visible_points
from ..core.frames import Frame, Truth
from ..core.jit import in_place_kernel, kernel
from ..sequences.warps import move_points


class Sighting(NamedTuple):
    """A frame's objects, and for each the row of `detections` that found it, or -1."""

    frame: Frame
    objects: Truth
    detections: Detections
    rows: Array


@dataclass(frozen=True)
class Trajectories:
    """One row for each object, found or not. `keypoints` is NaN where it is not known.

    `pixels` is the jitter of the box's edges in pixels; the other errors have no unit.
    """

    sequences: Array
    ids: Array
    labels: Array
    areas: Array
    frames: Array
    matches: Array
    fragment: Array
    position: Array
    shape: Array
    keypoints: Array
    pixels: Array

    def __getitem__(self, rows: Array) -> "Trajectories":
        return Trajectories(*(column[rows] for column in vars(self).values()))

    @property
    def found(self) -> "Trajectories":
        """Those that were matched at least once. A label with a negative id has no track."""
        return self[(self.matches > 0) & (self.ids >= 0)]

    @property
    def error(self) -> Array:
        return self.fragment + self.position + self.shape

    @property
    def keys(self) -> Array:
        return (self.sequences << 32) + self.ids


def trace(sightings: Iterable[Sighting]) -> Trajectories:
    """Follow each object through the sightings, which come in order of time in each sequence.

    Only running totals are kept, so memory grows with the objects and not with the frames.
    """
    numbers: dict[tuple[int, int], int] = defaultdict(itertools.count().__next__)
    firsts = [Truth.of([])]
    history, boxes, points = np.zeros((0, 3), np.int64), _Spread(8), _Spread(0)
    for frame, objects, detections, rows in sightings:
        known = len(numbers)
        keys = zip(itertools.repeat(frame.sequence), objects.ids.tolist())
        owners = np.fromiter(map(numbers.__getitem__, keys), np.int64, len(objects))
        if len(numbers) > known:
            firsts.append(objects[owners >= known])
            history = _with_room(history, len(numbers))
        matched = rows >= 0
        _note_matches(history, owners, matched)
        found, owners = rows[matched], owners[matched]
        detected = np.asarray(detections.boxes[found], np.float64)
        boxes.add(owners, _residuals(detected, objects.boxes[matched]))
        # A mirror swaps left and right, so mirrored frames say nothing about the points' jitter.
        warp, marks = frame.homography, detections.points
        if marks is not None and len(found) and warp is not None and np.linalg.det(warp) > 0:
            points.add(owners, _unwarped(marks[found], warp))
    count = len(numbers)
    sequences, ids = np.array(list(numbers), np.int64).reshape(count, 2).T
    labels, areas, sizes = map(
        np.concatenate, zip(*((t.labels, t.areas, area(t.boxes)) for t in firsts))
    )
    frames, changes, _ = history[:count].T
    matches, spread = boxes.result(count)
    trajectories = Trajectories(
        sequences,
        ids,
        labels,
        areas,
        frames,
        matches[:, 0],
        changes / np.maximum(frames - 1, 1),
        spread[:, 0] + spread[:, 1],
        spread[:, 2] + spread[:, 3],
        _point_jitter(*points.result(count)) / np.sqrt(sizes),
        spread[:, 4:].mean(1),
    )
    return trajectories[np.argsort(trajectories.keys)]


def mean(values: Array) -> float | None:
    """The mean of the values that are known; undefined, not 0, when there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


class _Spread:
    """The running standard deviation of some columns for each object. NaN values are left out."""

    def __init__(self, columns: int) -> None:
        self._moments = np.zeros((0, columns, 3))

    def add(self, owners: Array, values: Array) -> None:
        if not self._moments.shape[1]:  # the number of points is known only once some are seen
            self._moments = np.zeros((0, values.shape[1], 3))
        if values.shape[1] != self._moments.shape[1]:
            raise ValueError("the detections of all frames must have the same number of points")
        self._moments = _with_room(self._moments, owners.max(initial=-1) + 1)
        _add_to_moments(self._moments, owners, values)

    def result(self, count: int) -> tuple[Array, Array]:
        """The number of values, and their sample standard deviation, which is 0 for under two."""
        counts, _, squares = np.moveaxis(_with_room(self._moments, count)[:count], -1, 0)
        return counts.astype(np.int64), np.sqrt(squares / np.maximum(counts - 1, 1))


def _with_room(totals: Array, count: int) -> Array:
    if count <= len(totals):
        return totals
    return np.concatenate([totals, np.zeros((count, *totals.shape[1:]), totals.dtype)])


def _unwarped(points: Array, warp: Array) -> Array:
    """`(N, 2 K)` positions in the still image, which are NaN for a hidden point."""
    moved = move_points(points[..., :2].astype(np.float64), np.linalg.inv(warp))
    moved[~visible_points(points)] = np.nan
    return moved.reshape(len(points), 2 * points.shape[1])


def _point_jitter(counts: Array, spread: Array) -> Array:
    """The mean over those of an object's points that were seen at least twice, or else NaN."""
    seen = (counts[:, 0::2] > 1).sum(1)
    return np.hypot(spread[:, 0::2], spread[:, 1::2]).sum(1) / np.where(seen, seen, np.nan)


@in_place_kernel
def _note_matches(history: Array, owners: Array, matched: Array) -> None:
    """An object's history is its frames, its changes between found and missed, and its state."""
    for row, owner in enumerate(owners):
        history[owner, 1] += history[owner, 0] > 0 and history[owner, 2] != matched[row]
        history[owner, 0] += 1
        history[owner, 2] = matched[row]


@kernel
def _residuals(boxes: Array, truth: Array) -> Array:
    """Each box's x, y, scale and ratio relative to its label, and then its edges' offsets."""
    result = np.empty((len(boxes), 8))
    for row in range(len(boxes)):
        box, label = boxes[row], truth[row]
        width, height = label[2] - label[0], label[3] - label[1]
        wider, taller = (box[2] - box[0]) / width, (box[3] - box[1]) / height
        for edge in range(4):
            result[row, 4 + edge] = box[edge] - label[edge]
        result[row, 0] = (result[row, 4] + result[row, 6]) / 2 / width
        result[row, 1] = (result[row, 5] + result[row, 7]) / 2 / height
        result[row, 2], result[row, 3] = np.sqrt(wider * taller), wider / taller
    return result


@in_place_kernel
def _add_to_moments(moments: Array, owners: Array, values: Array) -> None:
    """Welford's update of the count, the mean and the sum of squared deviations."""
    for row, owner in enumerate(owners):
        for column in range(values.shape[1]):
            value, own = values[row, column], moments[owner, column]
            if not np.isnan(value):
                step = value - own[1]
                own[0] += 1
                own[1] += step / own[0]
                own[2] += step * (value - own[1])
