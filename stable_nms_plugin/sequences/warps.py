"""Known motions of an image, applied to pixels and to points alike."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.boxes import Array, Size, size_of
from ..core.errors import MAX_PIXELS, InputError, check_limit
from ..core.jit import inlined, kernel


@dataclass(frozen=True)
class Warp:
    """Mirror, zoom and turn an image about its centre, then shift it.

    `right` and `down` are in pixels and may be fractions; `rotate` is in degrees, clockwise on
    screen. With `grow`, the canvas of a turned image grows to hold all of it.
    """

    right: float = 0
    down: float = 0
    rotate: float = 0
    zoom: float = 1
    mirror: bool = False
    grow: bool = True

    def __post_init__(self) -> None:
        if not np.isfinite([self.right, self.down, self.rotate, self.zoom]).all() or self.zoom <= 0:
            raise InputError(f"a warp needs finite amounts and a zoom above 0; got {self}")

    def canvas(self, size: Size) -> Size:
        if not self.grow:
            return size
        width, height = np.ceil((np.abs(self._rotation()) @ size).round(6))
        return int(width), int(height)

    def homography(self, size: Size) -> Array:
        """The 3 × 3 matrix that maps points of an image of this size to the warped image."""
        linear = self._rotation() * self.zoom * [-1 if self.mirror else 1, 1]
        shift = (self.canvas(size) - linear @ size) / 2 + [self.right, self.down]
        return np.vstack([np.column_stack([linear, shift]), [0, 0, 1]])

    def apply(self, image: Array) -> Array:
        """Warp an `(H, W, C)` image bilinearly. Borders repeat the edge pixels."""
        size = size_of(image)
        canvas, back = self.canvas(size), np.linalg.inv(self.homography(size))
        check_limit(canvas[0] * canvas[1], MAX_PIXELS, "pixels", self)
        if self.rotate == 0 and self.zoom == 1 and self.right % 1 == 0 and self.down % 1 == 0:
            columns, rows = (
                np.floor(back[axis, axis] * (np.arange(length) + 0.5) + back[axis, 2]).astype(int)
                for axis, length in enumerate(canvas)
            )
            return image.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        return _resample(image, back, canvas)

    def _rotation(self) -> Array:
        cos, sin = math.cos(math.radians(self.rotate)), math.sin(math.radians(self.rotate))
        return np.array([[cos, -sin], [sin, cos]])


def move_points(points: Array, homography: Array) -> Array:
    """Map `(..., 2)` points through a 3 × 3 homography."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / moved[..., 2:]


def _resample(image: Array, back: Array, canvas: Size) -> Array:
    pixels = np.ascontiguousarray(image, np.float32)
    # Positions in the source, scaled to run from -1 to 1.
    to_source = (back[:2] * 2 / np.array(size_of(image))[:, None] - [0, 0, 1]).astype(np.float32)
    warped = _bilinear(pixels, to_source, *canvas)
    return (warped.round() if image.dtype.kind in "iu" else warped).astype(image.dtype)


@kernel
def _bilinear(image: Array, to_source: Array, width: int, height: int) -> Array:
    rows, columns, channels = image.shape
    warped = np.empty((height, width, channels), np.float32)
    for y in range(height):
        for x in range(width):
            left, right, across = _neighbours(to_source[0], x, y, columns)
            top, bottom, down = _neighbours(to_source[1], x, y, rows)
            back, up = np.float32(1) - across, np.float32(1) - down
            for c in range(channels):
                warped[y, x, c] = (
                    image[top, left, c] * (up * back)
                    + image[top, right, c] * (up * across)
                    + image[bottom, left, c] * (down * back)
                    + image[bottom, right, c] * (down * across)
                )
    return warped


@inlined
def _neighbours(to_source: Array, x: int, y: int, length: int) -> tuple[int, int, np.float32]:
    """Along one axis, the two source pixels round an output pixel, and the share of the second."""
    scaled = np.float32(x + 0.5) * to_source[0] + (
        np.float32(y + 0.5) * to_source[1] + to_source[2]
    )
    place = np.float32(np.float64(scaled + np.float32(1)) * (length / 2) - 0.5)
    place = min(max(place, np.float32(0)), np.float32(length - 1))
    return int(place), min(int(place) + 1, length - 1), place - np.float32(int(place))
