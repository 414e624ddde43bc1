"""What the change in a still object's patch means: its own movement, or something that passes.

Whatever passes in front comes in through the rim of the patch, which lies outside the object's box.
A change that is not joined to the rim, and never was, is the object's own.
"""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, area, extent
from ..parameters import Parameters
from ..pixels.opencv import opencv
from ..pixels.patches import Comparison, PatchGrid

GRID = PatchGrid(inner=16, margin=2)

_BAND = 0.15  # the box sizes inside an edge in which a change can explain that edge's move
#: `(P, 4)`: which cells are near the left, top, right and bottom edge.
_NEAR_EDGES = np.hstack([GRID.cells < _BAND, GRID.cells > 1 - _BAND]).astype(np.float32)
_OUTWARDS = np.array([-1, -1, 1, 1])
_FEWEST_CELLS = 2  # a single cell may be noise


class Changes(NamedTuple):
    """The changes in `N` patches. Shares are of the cells inside the box, or on the rim."""

    cells: Array  # (N, P)
    foreign: Array  # (N, P): those of them that show something else
    share: Array
    own_share: Array
    rim_share: Array
    shift: Array  # the share of the difference that a shift explains, or 0 if the shift is tiny
    direction: Array  # (N, 2): that shift

    def rows(self, rows: Array) -> "Changes":
        return Changes(*(column[rows] for column in self))

    @property
    def stirs(self) -> Array:
        """Whether a part of the object moves."""
        return self.own_share * GRID.inside.sum() >= _FEWEST_CELLS


def sort_changes(now: Comparison, was_foreign: Array, locked: Array, limits: Parameters) -> Changes:
    foreign = np.zeros_like(now.changed)
    if len(rows := np.flatnonzero(locked & now.changed.any(1))):
        foreign[rows] = _joined_to(now.changed[rows], was_foreign[rows] | GRID.rim)
    share, foreign_share = (_share(cells, GRID.inside) for cells in (now.changed, foreign))
    rim_share = _share(now.changed, GRID.rim) / _share(now.levels >= 0, GRID.rim).clip(0.1)
    has_shifted = (np.hypot(*now.shifts.T) > limits.least_shift) & (share < limits.covered)
    shift = has_shifted * now.explained
    return Changes(now.changed, foreign, share, share - foreign_share, rim_share, shift, now.shifts)


def edges_have_moved(
    locked: Array, found: Array, noise: Array, changes: Changes, movers: Array, limits: Parameters
) -> Array:
    """Whether each detection has left its locked box where the pixels bear that out.

    Args:
        noise: `(N, 4)`, the usual deviation of each edge of the detections.
        movers: The boxes of the objects that are not still.
    """
    sides = np.tile(extent(locked), 2)
    growth = (found - locked) * _OUTWARDS / sides
    tolerance = (3 * noise / sides).clip(limits.stray / 2, limits.stray)
    changed = changes.cells @ _NEAR_EDGES >= _FEWEST_CELLS
    own = (changes.cells & ~changes.foreign) @ _NEAR_EDGES >= _FEWEST_CELLS
    goes_along = (found - locked) * np.tile(changes.direction, 2) > 0
    is_in_shadow = changes.rim_share > limits.covered  # which can look like a shift
    own |= goes_along & ((changes.shift > limits.likely_shift) & ~is_in_shadow)[:, None]
    stirred = (own & (np.abs(growth) > tolerance)).any(1)
    # What passes in front can cut a box short, but only one that is detected too can add to it.
    grown = changed & (growth > limits.stray)
    reached_out = grown.any(1) & (changes.share > 0) & ~_overlaps_any(found, movers)
    shifted = (grown & (np.roll(growth, 2, 1) < -limits.stray / 2)).any(1)
    return stirred | reached_out | (shifted & (changes.share > limits.own_change))


def is_unchanged_part(box: Array, locked: Array, cells: Array, limits: Parameters) -> bool:
    """Whether a detection is of the part of a still object that can be seen."""
    corners = (box.reshape(2, 2) - locked[:2]) / extent(locked)
    inside = ((GRID.cells > corners[0]) & (GRID.cells < corners[1])).all(1)
    is_part = area(corners.clip(0, 1).ravel()) > limits.still_part * area(corners.ravel())
    return bool(is_part and inside.any() and cells[inside].mean() < limits.own_change)


def _share(cells: Array, region: Array) -> Array:
    return cells @ (region / region.sum()).astype(np.float32)


def _overlaps_any(boxes: Array, others: Array) -> Array:
    low = np.maximum(boxes[:, None, :2], others[:, :2])
    shared = (np.minimum(boxes[:, None, 2:], others[:, 2:]) - low).clip(0).prod(-1)
    is_part = shared > 0.9 * area(others)  # such as a second box on an arm that moves
    return ((shared > 0) & ~is_part).any(1)


def _joined_to(changed: Array, seeds: Array) -> Array:
    """The changed cells from which a chain of others, with small gaps, leads to a seed."""
    cv2, count, side = opencv(), len(changed), GRID.side
    # All patches form one picture, with blank rows between them.
    picture = np.zeros((count, side + 3, side), np.uint8)
    picture[:, :side] = changed.reshape(count, side, side)
    _, regions = cv2.connectedComponents(cv2.dilate(picture.reshape(-1, side), None))
    regions = regions.reshape(picture.shape)[:, :side].reshape(count, -1)
    is_joined = np.zeros(regions.max() + 1, bool)
    is_joined[regions[changed & seeds]] = True
    return changed & is_joined[regions]
