"""A frame's pixels, with the small grey copies that all who look at them share."""

from __future__ import annotations

import logging
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.boxes import Array, size_of
from ...core.errors import InputError
from ...core.tensors import as_array
from .opencv import OPENCV_REMEDY, has_opencv, opencv

_LONGEST_SIDE, _SHORTEST_SIDE = 480, 64  # OpenCV's dense flow fails on a very narrow picture
_SMALL_SIDE = 240


class CameraPose(NamedTuple):
    """`matrix` maps the scenery into the picture. Poses with one `origin` can be compared."""

    origin: object
    matrix: Array


class FrameImage:
    """One frame. Each copy of it is made only once.

    Attributes:
        pixels: The frame as it was given, RGB or grey.
        size: Its width and height, in the unit of the boxes.
        cut: Whether it is the first frame of a new shot, or None until a `Scene` has looked.
        camera: Where the camera is, once a `Scene` has looked.
        has_vote: Whether its masks are worth the dense flow that steadies them.
    """

    def __init__(self, pixels: Array) -> None:
        self.pixels, self.size = pixels, size_of(pixels)
        self.cut: bool | None = None
        self.camera: CameraPose | None = None
        self.has_vote = True

    @cached_property
    def grey(self) -> Array:
        """The frame in grey, reduced if it is large."""
        cv2, pixels = opencv(), self.pixels
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim > 2 else pixels
        return _reduced(grey, _LONGEST_SIDE)

    @cached_property
    def small(self) -> Array:
        """A smaller grey copy."""
        return _reduced(self.grey, _SMALL_SIDE)

    @cached_property
    def levels_and_slopes(self) -> tuple[Array, Array, Array]:
        """`grey` with less noise, and its slopes to the right and downwards."""
        cv2 = opencv()
        smooth = cv2.GaussianBlur(self.grey, (5, 5), 0)
        across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
        down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
        return smooth.astype(np.float32), across, down

    @cached_property
    def grey_scale(self) -> Array:
        """What a place's x and y are multiplied by to give its place in `grey`."""
        return np.divide(size_of(self.grey), self.size)


def camera_of(image: FrameImage | None) -> CameraPose | None:
    return None if image is None else image.camera


def usable_frame(image: ArrayLike | FrameImage, size: Array | None) -> FrameImage | None:
    """The caller's image, or None without OpenCV. `size` is its size in the unit of the boxes."""
    if not isinstance(image, FrameImage):
        pixels = as_array(image)
        if (
            pixels.dtype != np.uint8
            or pixels.ndim < 2
            or pixels.shape[2:] not in [(), (1,), (3,)]
            or not pixels.size
        ):
            raise InputError(
                "image must be an array of uint8, (height, width, 3) for RGB or (height, width) for"
                f" grey; got shape {pixels.shape} and type {pixels.dtype}"
            )
        image = FrameImage(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
        if size is not None:
            image.size = tuple(size.tolist())
    return image if _can_see() else None


@cache
def _can_see() -> bool:
    if not has_opencv():
        logging.getLogger(__name__).warning(
            "OpenCV is missing, so masks are not steadied, and cuts are not looked for in the"
            " pixels. To use them, %s.",
            OPENCV_REMEDY,
        )
    return has_opencv()


def _reduced(grey: Array, longest: int) -> Array:
    """It is halved as often as that fits, since OpenCV averages other areas far more slowly."""
    cv2, scale = opencv(), min(longest / max(grey.shape), 1)
    size = [max(round(side * scale), _SHORTEST_SIDE) for side in size_of(grey)]
    while min(np.divide(size_of(grey), size)) >= 2:
        grey = cv2.resize(grey, np.floor_divide(size_of(grey), 2), interpolation=cv2.INTER_AREA)
    return cv2.resize(grey, size, interpolation=cv2.INTER_LINEAR)
