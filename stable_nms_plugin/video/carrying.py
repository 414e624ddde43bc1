"""Carrying detections from one frame to a neighbouring one, along OpenCV's sparse optical flow."""

from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, centre, extent
from ..core.detections import Detections, Kind, located, visible_points
from .flow import GreyFrame, opencv

_SIDE = 4  # a box is followed by a square grid of points, this many on each side
_INNER = 0.6  # the share of the box's width and height that the grid spans
_WINDOW, _LEVELS = 9, 3  # of the Lucas-Kanade method, in pixels of `GreyFrame.grey` and halvings
_ROUND_TRIP = 1.0  # in those pixels, how far a point may end from its start, there and back
_MOST_GROWTH = 1.1  # of a box's sides from one frame to the next

_STEPS = ((np.arange(_SIDE) + 0.5) / _SIDE - 0.5) * _INNER
_GRID = np.dstack(np.meshgrid(_STEPS, _STEPS)).reshape(-1, 2)


class Carried(NamedTuple):
    """Detections in another frame, and how far each can be trusted, from 0 to 1.

    The trust is the share of the box's points that come back to their place when they are followed
    there and back. It is near 1 for a textured object in plain view, and falls when the object is
    blurred, turns, is covered or leaves the picture. At 0, the box has not moved.
    """

    found: Detections
    trust: Array


def carry(found: Detections, start: GreyFrame, end: GreyFrame) -> Carried:
    """Move the detections of `start` to where their objects are in `end`.

    `end` is the next frame or the one before. Each box is shifted and scaled as the points in it
    are, and is not clipped to the picture. A mask moves with its box. A keypoint follows the flow
    at its own place, or else its box. Rows, scores and the other fields stay as they are.
    """
    if not len(found) or start.size != end.size:
        return Carried(found, np.zeros(len(found)))
    boxes = found.boxes.astype(np.float64)
    middles = centre(boxes)[:, None]
    offsets = extent(boxes)[:, None] * _GRID
    points = {n: f.values for n, f in found.fields.items() if f.kind is Kind.POINTS}
    visible = [np.where(visible_points(p)[..., None], p[..., :2], np.nan) for p in points.values()]
    moves = follow(np.concatenate([middles + offsets, *visible], 1), start, end)
    grid, *own_moves = np.split(moves, np.cumsum([len(_GRID), *(v.shape[1] for v in visible)]), 1)
    shift, growth = _shift_and_growth(offsets, grid)

    def with_box(places: Array) -> Array:
        return shift + growth * (places - middles)

    corners = boxes.reshape(-1, 2, 2)
    changes = {"boxes": (corners + with_box(corners)).reshape(-1, 4)}
    for (name, values), own in zip(points.items(), own_moves):
        moved = values.astype(np.result_type(values, np.float32))
        step = np.where(np.isnan(own), with_box(values[..., :2]), own)
        moved[..., :2] += np.where(located(values)[..., None], step, 0)
        changes[name] = moved
    return Carried(found.with_values(**changes), np.isfinite(grid[..., 0]).mean(1))


def follow(points: Array, start: GreyFrame, end: GreyFrame) -> Array:
    """How far each of `(..., 2)` points moves, or NaN where the flow disagrees with itself."""
    cv2, scale = opencv(), np.divide(start.grey.shape[::-1], start.size)
    moves = np.full(points.shape, np.nan)
    inside = ((points >= 0) & (points <= start.size)).all(-1)
    if not inside.any():
        return moves
    options = {
        "winSize": (_WINDOW, _WINDOW),
        "maxLevel": _LEVELS,
        "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
    }
    here = (points[inside] * scale - 0.5).astype(np.float32)
    there, arrived, _ = cv2.calcOpticalFlowPyrLK(start.grey, end.grey, here, None, **options)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(end.grey, start.grey, there, None, **options)
    agrees = (arrived & returned).ravel() & (np.hypot(*(back - here).T) < _ROUND_TRIP)
    moves[inside] = np.where(agrees[:, None], (there - here) / scale, np.nan)
    return moves


def _shift_and_growth(offsets: Array, moves: Array) -> tuple[Array, Array]:
    """For each box, the move of its centre and the share by which it grows.

    Both are medians, so that points on the background or on a swinging limb are outvoted.
    """
    first, second = np.triu_indices(len(_GRID), 1)
    apart = offsets[:, first] - offsets[:, second]
    with np.errstate(invalid="ignore", divide="ignore"):
        stretch = ((moves[:, first] - moves[:, second]) * apart).sum(-1) / (apart**2).sum(-1)
    growth = _median(stretch[..., None]).clip(1 / _MOST_GROWTH - 1, _MOST_GROWTH - 1)
    return _median(moves - growth * offsets), growth


def _median(values: Array) -> Array:
    """Along the second axis, without NaN, and 0 if that leaves none. `nanmedian` is far slower."""
    ordered, count = np.sort(values, 1), np.isfinite(values).sum(1, keepdims=True)
    low, high = (np.take_along_axis(ordered, n // 2, 1) for n in (count - 1, count))
    return np.nan_to_num((low + high) / 2)
