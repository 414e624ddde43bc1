"""The keypoints of still objects. Each is locked by a small patch of its own, so lips can move."""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, area, extent
from ...core.detections import Detections, located, visible_points
from ..keys import rows_of
from ..parameters import PARAMETERS
from ..pixels.camera import NO_MOTION, camera_motion, move_points
from ..pixels.image import FrameImage
from ..pixels.patches import PatchGrid, adapted, move_placements, placements_of
from ..tracking.changes import GRID

_PATCH = PatchGrid(inner=5, margin=1)
_RADIUS, _LEAST_RADIUS = 0.025, 2.0  # of a patch, in box sizes and in pixels of the grey copy
_MOST_CHANGED = 2  # cells
_MOST_PATCHES = 30_000  # OpenCV samples no more at once
_MOVED = 0.1  # box sizes. A point that is seen this far off is followed, whatever is in front.


class _Points(NamedTuple):
    """`K` points of each of `N` objects."""

    keys: Array  # (N,)
    values: Array  # (N, K, 2 or 3)
    placements: Array  # (N, K, 2, 3)
    references: Array  # (N, K, cells)
    waits: Array  # (N, K): the seconds that are left until each is locked


class StillPoints:
    """Holds one field of points, one frame after another."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._last: tuple[_Points, FrameImage] | None = None

    def held(
        self, shown: Detections, keys: Array, foreign: Array, image: FrameImage, seconds: float
    ) -> Array:
        """The field's values. `foreign` says where something is in front of each object."""
        values, last = shown.fields[self._name].values.copy(), self._last
        rows = np.flatnonzero(shown.still)[: _MOST_PATCHES // max(values.shape[1], 1)]
        self._last = None
        if not values[rows].size:
            return values
        now = _new_points(keys[rows], values[rows], shown.boxes[rows], image)
        if last is not None:
            old = rows_of(now.keys, last[0].keys)
            known = np.flatnonzero(old >= 0)
            motion = camera_motion(last[1].camera, image.camera)
            before = _moved(_Points(*(column[old[known]] for column in last[0])), motion)
            _keep_unmoved(
                now, known, before, shown.boxes[rows[known]], foreign[rows[known]], image, seconds
            )
        self._last, values[rows] = (now, image), now.values
        return values


def _new_points(keys: Array, values: Array, boxes: Array, image: FrameImage) -> _Points:
    radii = np.maximum(_RADIUS * np.sqrt(area(boxes)), _LEAST_RADIUS / image.grey_scale.mean())
    places, radii = np.nan_to_num(values[..., :2]), radii[:, None, None]
    placements = placements_of(np.concatenate([places - radii, places + radii], 2).reshape(-1, 4))
    references, shape = _PATCH.levels(image, placements), values.shape[:2]
    return _Points(
        keys,
        values,
        placements.reshape(*shape, 2, 3),
        references.reshape(*shape, -1),
        np.zeros(shape),
    )


def _moved(points: _Points, motion: Array | None) -> _Points:
    if motion is None or motion is NO_MOTION:
        return points
    is_placed = located(points.values)
    points.values[is_placed, :2] = move_points(motion, points.values[is_placed, :2])
    return points._replace(placements=move_placements(motion, points.placements))


def _keep_unmoved(
    now: _Points,
    rows: Array,
    before: _Points,
    boxes: Array,
    foreign: Array,
    image: FrameImage,
    seconds: float,
) -> None:
    """In these rows of `now`, put back the earlier points whose pixels have not moved."""
    shape, references = before.waits.shape, before.references.reshape(-1, len(_PATCH.cells))
    seen = _PATCH.compare(image, before.placements.reshape(-1, 2, 3), references)
    has_shifted = np.hypot(*seen.shifts.T) > PARAMETERS.least_shift
    has_shifted &= seen.explained > PARAMETERS.certain_shift
    differs = ((seen.changed.sum(1) > _MOST_CHANGED) | has_shifted).reshape(shape)
    distances = np.linalg.norm(now.values[rows, :, :2] - before.values[..., :2], axis=2)
    is_far = visible_points(now.values[rows]) & (distances > _MOVED * np.sqrt(area(boxes))[:, None])
    moves = differs & (is_far | ~_is_behind(before.values, boxes, foreign))
    moves |= ~located(before.values)

    stays = np.zeros(now.waits.shape, bool)
    stays[rows] = ~moves
    followed = adapted(references, seen, seconds, np.zeros(len(references), bool))
    now.placements[stays] = before.placements[~moves]
    now.references[stays] = followed.reshape(before.references.shape)[~moves]
    now.waits[rows] = np.where(moves, PARAMETERS.still_time, before.waits - seconds)
    is_locked = ~moves & (before.waits <= 0)
    now.values[rows] = np.where(is_locked[..., None], before.values, now.values[rows])


def _is_behind(points: Array, boxes: Array, foreign: Array) -> Array:
    """Whether something else is at each point, or at a neighbouring cell of its object's patch."""
    places = (np.nan_to_num(points[..., :2]) - boxes[:, None, :2]) / extent(boxes)[:, None]
    is_near = (np.abs(places[:, :, None] - GRID.cells) < 2 / GRID.side).all(3)
    return (is_near & foreign[:, None]).any(2)
