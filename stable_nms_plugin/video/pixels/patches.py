"""Whether a part of the picture still looks as it did, apart from noise and the light.

A patch is the grey level at each cell of a square grid. The inner cells span a box, and a margin of
further cells lies round them. All patches of a frame are handled together.
"""

from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, extent
from .image import FrameImage
from .opencv import opencv

_NOISE = 6.0  # grey levels by which a cell may differ
_BLUR = 0.5  # pixels by which an edge may seem to move, through compression or a shaking camera
_FURTHEST_SHIFT = 1.5  # pixels. A cell that differs by more than this explains is left out.
_BLACK = 20.0  # is added to grey levels before they are scaled, since light also adds some glare
_RARE = 7.0  # times its mean size, which noise reaches nowhere in a picture
_OUTSIDE = -1e7  # the level outside the picture, which makes each cell that touches it negative
_LEAST_CONTRAST = 3.0  # the deviation of the grey levels, under which no motion could be seen
# A reference follows slow changes with these time constants in seconds: for unchanged cells, for
# changed ones, and for what looks like a shift, which has to add up if the object creeps.
_FOLLOWING, _ABSORBING, _FORGIVING = 1.0, 4.0, 10.0


class Comparison(NamedTuple):
    """`N` patches of `P` cells, each against its reference. Pixels are those of the grey copy."""

    levels: Array  # (N, P): the present patches, which are negative outside the picture
    changed: Array  # (N, P)
    shifts: Array  # (N, 2): how far the content has moved, in pixels, if that is about 1 or less
    explained: Array  # (N,): the share of the difference that is due to this shift
    shift_levels: Array  # (N, P): what the shift adds to each cell


class PatchGrid:
    """`inner` cells across a box, and `margin` more on each side.

    Attributes:
        cells: `(P, 2)`, the place of each cell, from 0 to 1 inside the box.
        inside: `(P,)`, which cells lie inside the box.
        rim: `(P,)`, which cells are the outermost.
    """

    def __init__(self, inner: int, margin: int) -> None:
        self.side = inner + 2 * margin
        steps = (np.arange(self.side) - margin + 0.5) / inner
        self.cells = np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2)
        self.inside = ((self.cells > 0) & (self.cells < 1)).all(1)
        self.rim = np.isin(self.cells, steps[[0, -1]]).any(1)
        self._homogeneous = np.vstack([self.cells.T, np.ones(len(self.cells))]).astype(np.float32)

    def levels(self, image: FrameImage, placements: Array) -> Array:
        return _sample(image.levels_and_slopes[0], self._places(image, placements), _OUTSIDE)

    def compare(self, image: FrameImage, placements: Array, references: Array) -> Comparison:
        places, (smooth, *slopes) = self._places(image, placements), image.levels_and_slopes
        levels = _sample(smooth, places, outside=_OUTSIDE)
        across, down = (_sample(slope, places, outside=0) for slope in slopes)
        known = (levels >= 0) & (references >= 0)
        differences = self._apart_from_light((levels - references) * known, references)
        differences *= known
        sizes, steepness = np.abs(differences), np.abs(across) + np.abs(down)
        changed = sizes > _NOISE + _BLUR * steepness
        usable = known & self.inside & (sizes < _NOISE + _FURTHEST_SHIFT * steepness)
        across, down = across * usable, down * usable
        shifts, explained = _lucas_kanade(differences * usable, across, down)
        shift_levels = -(shifts[:, :1] * across + shifts[:, 1:] * down)
        return Comparison(levels, changed, shifts, explained, shift_levels)

    def _places(self, image: FrameImage, placements: Array) -> Array:
        """`(2, N, P)`: the x and the y of each cell in the grey copy."""
        in_grey = placements * image.grey_scale[:, None] - [0, 0, 0.5]
        return in_grey.astype(np.float32).transpose(1, 0, 2) @ self._homogeneous

    def _apart_from_light(self, differences: Array, references: Array) -> Array:
        """Light changes the rim as much as the rest. A plain object that has gone does not."""
        brightness = np.abs(references) + _BLACK
        gains = differences / brightness
        overall, at_rim = _median(gains[:, ::3]), _median(gains[:, self.rim])
        gain = overall.clip(np.minimum(at_rim, 0), np.maximum(at_rim, 0))
        return differences - gain[:, None] * brightness


def placements_of(boxes: Array) -> Array:
    """For each box, the 2 × 3 matrix that maps a grid's cells onto it. The camera can move it."""
    placements = np.zeros((len(boxes), 2, 3))
    placements[:, [0, 1], [0, 1]], placements[:, :, 2] = extent(boxes), boxes[:, :2]
    return placements


def move_placements(motion: Array, placements: Array) -> Array:
    moved = motion[:2, :2] @ placements
    moved[..., 2] += motion[:2, 2]
    return moved


def has_changed(before: FrameImage, after: FrameImage) -> bool:
    """The same test for the whole picture, in which one small spot is enough."""
    if before.size != after.size:
        return True
    cv2 = opencv()
    differences = cv2.subtract(after.grey, before.grey, dtype=cv2.CV_16S)
    for sizes, least in (differences, 2 * _NOISE), (cv2.blur(differences, (3, 3)), _NOISE):
        noise = min(cv2.norm(sizes, cv2.NORM_L1) / sizes.size, least / 3)
        if cv2.norm(sizes, cv2.NORM_INF) > least + _RARE * noise:
            return True
    return False


def has_texture(levels: Array) -> Array:
    known = levels >= 0
    count = known.sum(1).clip(1)
    mean = (levels * known).sum(1) / count
    return ((levels - mean[:, None]) ** 2 * known).sum(1) > _LEAST_CONTRAST**2 * count


def adapted(references: Array, now: Comparison, seconds: float, absorbs: Array) -> Array:
    """The references after a further frame. `absorbs` says whose changed cells follow too."""
    following, absorbing, forgiving = (
        np.float32(1 - np.exp(-seconds / time)) for time in (_FOLLOWING, _ABSORBING, _FORGIVING)
    )
    rates = np.where(now.changed, absorbing * absorbs[:, None], following)
    steps = (now.levels - references - now.shift_levels).clip(-_NOISE, _NOISE)
    followed = (references + rates * steps + forgiving * now.shift_levels).clip(0)
    return np.where((references < 0) | (now.levels < 0), now.levels, followed)


def _sample(picture: Array, places: Array, outside: float) -> Array:
    cv2, (xs, ys) = opencv(), places
    return cv2.remap(picture, xs, ys, cv2.INTER_LINEAR, borderValue=outside) if len(xs) else xs


def _median(values: Array) -> Array:
    middle = values.shape[1] // 2
    return np.partition(values, middle, 1)[:, middle]  # quicker than NumPy's own


def _lucas_kanade(differences: Array, across: Array, down: Array) -> tuple[Array, Array]:
    """The shifts that best explain the differences, and the share that they explain."""

    def dot(first: Array, second: Array) -> Array:
        return np.einsum("np,np->n", first, second)

    damping = 0.3 * differences.shape[1]  # keeps a plain patch from seeming to move
    xx, xy, yy = dot(across, across) + damping, dot(across, down), dot(down, down) + damping
    along_x, along_y = -dot(across, differences), -dot(down, differences)
    determinant: Array = (xx * yy - xy * xy).clip(1)
    x, y = (yy * along_x - xy * along_y) / determinant, (xx * along_y - xy * along_x) / determinant
    explained = (x * along_x + y * along_y) / (dot(differences, differences) + damping)
    return np.column_stack([x, y]), explained
