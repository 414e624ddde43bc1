"""Mask jitter: 1 − the IoU of an object's masks in consecutive frames, after undoing the motion."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy.ndimage import map_coordinates

from ..core.boxes import Array, extent
from ..core.masks import mask_on_grid
from ..sequences.labels import move_boxes
from ..sequences.warps import move_points
from .linking import shared_rows
from .trajectories import Sighting, mean

_SAMPLES = 64  # along each side of the area in which two masks are compared
_STEPS = (np.arange(_SAMPLES) + 0.5) / _SAMPLES


def mask_change(first: Array, first_box: Array, second: Array, second_box: Array) -> float:
    """1 − the IoU of two masks in one frame's coordinates. It is NaN if both are empty."""
    xs, ys = _grid_round(first_box, second_box)
    return _disagreement(
        mask_on_grid(first, first_box, xs, ys), mask_on_grid(second, second_box, xs, ys)
    )


def mask_jitter(sightings: Iterable[Sighting]) -> float | None:
    """The mean over the objects of stills, whose frames have known warps."""
    changes: dict[tuple[int, int], list[float]] = {}
    ordered = sorted(sightings, key=lambda s: (s.frame.sequence, s.frame.index))
    for old, new in pairwise(ordered):
        start, end = old.frame.homography, new.frame.homography
        if old.frame.sequence != new.frame.sequence or start is None or end is None:
            continue
        warp = end @ np.linalg.inv(start)
        for a, b in zip(*shared_rows(old.objects.ids, new.objects.ids)):
            if min(old.rows[a], new.rows[b]) >= 0:
                key = old.frame.sequence, old.objects.ids[a]
                change = _warped_change(old, old.rows[a], new, new.rows[b], warp)
                changes.setdefault(key, []).append(change)
    return mean(np.array([mean(np.array(values)) for values in changes.values()], float))


def _warped_change(old: Sighting, a: int, new: Sighting, b: int, warp: Array) -> float:
    first, second = old.detections[a], new.detections[b]
    grid = _grid_round(first.boxes[0], move_boxes(second.boxes, np.linalg.inv(warp))[0])
    points = np.stack(np.meshgrid(*grid), -1).reshape(-1, 2)
    moved = move_points(points, warp)
    # What has left either picture can't be compared.
    seen = (np.hstack([points, moved]) >= 0).all(1)
    seen &= (points <= old.frame.size).all(1) & (moved <= new.frame.size).all(1)
    return _disagreement(
        _covers(first.masks[0], first.boxes[0], points[seen]),
        _covers(second.masks[0], second.boxes[0], moved[seen]),
    )


def _grid_round(first: Array, second: Array) -> Array:
    """The x and the y positions of a grid that spans both boxes."""
    low, high = np.minimum(first[:2], second[:2]), np.maximum(first[2:], second[2:])
    return low[:, None] + _STEPS * (high - low)[:, None]


def _covers(mask: Array, box: Array, points: Array) -> Array:
    places = (points - box[:2]) / np.maximum(extent(box), 1e-9)
    cells = (places[:, ::-1] * mask.shape - 0.5).T
    values = map_coordinates(mask.astype(np.float32), cells, order=1, mode="nearest")
    return (values > 0.5) & ((places >= 0) & (places <= 1)).all(1)


def _disagreement(first: Array, second: Array) -> float:
    either = (first | second).sum()
    return float(1 - (first & second).sum() / either) if either else np.nan
