"""Carrying detections from one frame to a neighbouring one, along OpenCV's optical flow."""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, centre, extent
from ...core.detections import Detections, Kind, located, visible_points
from .flow import places_in, sample
from .image import FrameImage
from .opencv import opencv

#: The trust under which the flow has lost a box, so that a guess is better.
LOST = 0.2

_SIDE = 4  # a box is followed by a square grid of points, this many on each side
_INNER = 0.7  # the share of the box's width and height that the grid spans
_WINDOW, _LEVELS = 8, 3  # of the Lucas-Kanade method, in pixels of `FrameImage.grey` and halvings
_ROUND_TRIP = 1.0  # in those pixels, how far a point may end from its start, there and back
_CROP = 64  # the side in pixels to which a box is scaled, for the dense flow inside it

_STEPS = ((np.arange(_SIDE) + 0.5) / _SIDE - 0.5) * _INNER
_GRID = np.dstack(np.meshgrid(_STEPS, _STEPS)).reshape(-1, 2)
_CROP_BOX = np.array([0, 0, _CROP, _CROP])
_CROP_PLACES = places_in(_CROP_BOX, (_CROP, _CROP))


class Carried(NamedTuple):
    """Detections in another frame, and how far each can be trusted, from 0 to 1.

    The trust is the share of the box's points that come back to their place when they are followed
    there and back. It is near 1 for a textured object in plain view, and falls when the object is
    blurred, turns, is covered or leaves the picture.
    """

    found: Detections
    trust: Array


def carry(
    found: Detections,
    start: FrameImage,
    end: FrameImage,
    guesses: Array | None = None,
    followed: Array | None = None,
) -> Carried:
    """Move the detections of `start` to where their objects are in `end`, before it or after it.

    Each box moves by the median of its points' moves, so that those on the background or on a
    swinging limb are outvoted. It keeps its size, since the flow's estimate of that does more harm
    than good, and it is not clipped to the picture. A mask moves with its box. A keypoint follows
    the flow at its own place, or else its box. Rows, scores and other fields stay as they are.

    Args:
        guesses: `(N, 2)`, the move of each box if the flow loses it. By default it stays.
        followed: `(N,)`, which boxes are worth the time. The others have a trust of 0.
    """
    points = {n: f.values for n, f in found.fields.items() if f.kind is Kind.POINTS}
    visible = [np.where(visible_points(p)[..., None], p[..., :2], np.nan) for p in points.values()]
    places = np.concatenate([points_in(found.boxes), *visible], 1)
    if followed is not None:
        places[~followed] = np.nan
    grid, *own_moves = np.split(
        follow(places, start, end), np.cumsum([len(_GRID), *(v.shape[1] for v in visible)]), 1
    )
    shifts, trust = median_move(grid), np.isfinite(grid[..., 0]).mean(1)
    if guesses is not None:
        shifts[trust < LOST] = guesses[trust < LOST]
    moved = shifted(found, shifts)
    for name, moves in zip(points, own_moves):
        moved.fields[name].values[..., :2] += np.nan_to_num(moves - shifts[:, None])
    return Carried(moved, trust)


def bent_masks(
    found: Detections, moved: Detections, rows: Array, start: FrameImage, end: FrameImage
) -> Array:
    """The masks of `moved`, which `carry` made of `found`, with these rows bent as limbs move.

    Dense flow inside a few boxes takes far less time than in the whole picture, and is finer.
    """
    cv2, masks = opencv(), moved.masks.copy()
    method = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    method.setFinestScale(1)
    for row in rows:
        moves = method.calc(_crop(end, moved.boxes[row]), _crop(start, found.boxes[row]), None)
        places = cv2.resize(_CROP_PLACES + moves, masks.shape[:0:-1])
        masks[row] = sample(masks[row].astype(np.float32), _CROP_BOX, places)
    return masks


def _crop(frame: FrameImage, box: Array) -> Array:
    cv2, (left, top, right, bottom) = opencv(), box * np.tile(frame.grey_scale, 2)
    across, down = (right - left) / _CROP, (bottom - top) / _CROP
    source = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return cv2.warpAffine(frame.grey, source, (_CROP, _CROP), flags=flags, borderMode=border)


def shifted(found: Detections, shifts: Array) -> Detections:
    """A copy in which each box has moved by its row of `(N, 2)` shifts, with its points."""
    changes = {"boxes": found.boxes + np.tile(shifts, 2)}
    for name, field in found.fields.items():
        if field.kind is Kind.POINTS:
            changes[name] = points = field.values.astype(np.result_type(field.values, np.float32))
            points[..., :2] += located(points)[..., None] * shifts[:, None]
    return found.with_values(**changes)


def points_in(boxes: Array) -> Array:
    """The `(N, P, 2)` points by which boxes are followed."""
    return centre(boxes)[:, None] + extent(boxes)[:, None] * _GRID


def follow(points: Array, start: FrameImage, end: FrameImage) -> Array:
    """How far each of `(..., 2)` points moves, or NaN where the flow disagrees with itself."""
    cv2, scale = opencv(), start.grey_scale
    moves = np.full(points.shape, np.nan)
    inside = ((points >= 0) & (points <= start.size)).all(-1)
    if start.size != end.size or not inside.any():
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


def median_move(moves: Array) -> Array:
    """For each box, the median of those `(N, P, 2)` moves that are known, or 0 if none is."""
    ordered, count = np.sort(moves, 1), np.isfinite(moves[..., 0]).sum(1)  # nanmedian is far slower
    rows = np.arange(len(moves))
    middle = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return np.where(count[:, None] > 0, middle, 0)
