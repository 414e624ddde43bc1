"""Known motions of an image, applied to pixels and to points alike."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.boxes import Array, Size, size_of
from ..core.errors import MAX_PIXELS, InputError, check_limit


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
    import torch  # here, so that measuring stored detections does not wait for it

    # grid_sample wants source positions scaled to [-1, 1].
    to_grid = torch.tensor(back[:2] * 2 / np.array(size_of(image))[:, None] - [0, 0, 1]).float()
    x, y = (torch.arange(length)[:, None] + 0.5 for length in canvas)
    grid = (x * to_grid[:, 0])[None] + (y * to_grid[:, 1] + to_grid[:, 2])[:, None]
    pixels = torch.from_numpy(image.astype(np.float32)).permute(2, 0, 1)
    warped = torch.nn.functional.grid_sample(
        pixels[None], grid[None], padding_mode="border", align_corners=False
    )[0]
    if image.dtype.kind in "iu":
        warped.round_()
    return warped.permute(1, 2, 0).numpy().astype(image.dtype, order="C")
