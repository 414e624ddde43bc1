"""A frame's pixels in the form that optical flow needs. OpenCV computes the flow."""

from __future__ import annotations

import logging
from functools import cache, cached_property
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from ..core.boxes import Array, size_of
from ..core.errors import InputError, require
from ..core.tensors import as_array

#: How to get OpenCV. Its packages overwrite one another, so we never install one unasked.
OPENCV_REMEDY = "install it with `pip install opencv-python-headless`"
_LONGEST_SIDE, _SHORTEST_SIDE = 480, 64  # OpenCV's dense flow fails on a very narrow picture
# Dense flow is computed on a picture this long, from patches this far apart, in this many rounds.
# OpenCV's own 4 and 12 take nearly twice as long, and add 0.003 to the masks' IoU on DAVIS.
_DENSE_SIDE, _STRIDE, _ROUNDS = 240, 6, 6
# How well a place matches for each change of its grey level along the flow.
_MATCH = np.exp(-((np.arange(256, dtype=np.float32) / 15) ** 2))


def has_opencv() -> bool:
    return find_spec("cv2") is not None


@cache
def opencv() -> ModuleType:
    return require("cv2", "optical flow", OPENCV_REMEDY)


class Flow(NamedTuple):
    """Where each place of one frame is in another."""

    moves: Array  # `(rows, columns, 2)`: a grid over the picture, in the unit of the boxes
    match: Array  # `(rows, columns)`: how alike the two frames are along it, from 0 to 1
    picture: Array  # the box that the grid spans

    def follow(self, places: Array) -> Array:
        """Where `(P, 2)` places go."""
        return places + sample(self.moves, self.picture, places[None], "edge")[0]


def sample(grid: Array, box: Array, places: Array, outside: str = "zero") -> Array:
    """The values of a grid that spans `box`, at a `(rows, columns, 2)` array of places."""
    cv2 = opencv()
    scale = np.divide(grid.shape[1::-1], box[2:] - box[:2])
    cells = cv2.transform(places, np.column_stack([np.diag(scale), -box[:2] * scale - 0.5]))
    border = cv2.BORDER_REPLICATE if outside == "edge" else cv2.BORDER_CONSTANT
    return cv2.remap(grid, cells, None, cv2.INTER_LINEAR, borderMode=border)


def places_in(box: Array, shape: tuple[int, ...]) -> Array:
    """The centres of the cells of a grid that spans `box`, as `(rows, columns, 2)`."""
    places = np.empty((*shape, 2), np.float32)
    places[..., 0] = box[0] + (np.arange(shape[1]) + 0.5) * ((box[2] - box[0]) / shape[1])
    places[..., 1].T[:] = box[1] + (np.arange(shape[0]) + 0.5) * ((box[3] - box[1]) / shape[0])
    return places


class GreyFrame:
    """One frame, shared by all that look at it, so that each result is computed only once.

    Attributes:
        pixels: The frame as it was given, RGB or grey.
        size: Its width and height.
        cut: Whether it is the first frame of a new shot, or None until someone has looked.
    """

    def __init__(self, pixels: Array) -> None:
        self.pixels, self.size = pixels, size_of(pixels)
        self.cut: bool | None = None
        # The keys are weak, or else each frame would keep all the earlier ones in memory.
        self._flows: WeakKeyDictionary[GreyFrame, Flow] = WeakKeyDictionary()

    @cached_property
    def grey(self) -> Array:
        """The frame in grey, reduced if it is large."""
        cv2, pixels = opencv(), self.pixels
        return _reduced(
            cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim > 2 else pixels, _LONGEST_SIDE
        )

    @cached_property
    def _small(self) -> Array:
        return _reduced(self.grey, _DENSE_SIDE)

    def flow_to(self, other: GreyFrame) -> Flow:
        """The dense flow to a neighbouring frame of the same size."""
        if other not in self._flows:
            cv2, here = opencv(), self._small
            method = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
            method.setFinestScale(0)
            method.setPatchStride(_STRIDE)
            method.setGradientDescentIterations(_ROUNDS)
            moves = method.calc(here, other._small, None)
            whole = np.array([0, 0, *size_of(here)])
            there = sample(other._small, whole, places_in(whole, here.shape) + moves, "edge")
            match = cv2.LUT(cv2.blur(cv2.absdiff(here, there), (5, 5)), _MATCH)
            moves = cv2.transform(moves, np.diag(np.divide(self.size, size_of(here))))
            self._flows[other] = Flow(moves, match, np.array([0.0, 0, *self.size]))
        return self._flows[other]


def usable_frame(image: ArrayLike | GreyFrame, size: Array | None) -> GreyFrame | None:
    """The caller's image, or None without OpenCV. `size` is its size in the unit of the boxes."""
    if not isinstance(image, GreyFrame):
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
        image = GreyFrame(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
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
    cv2, scale = opencv(), min(longest / max(grey.shape), 1)
    size = [max(round(side * scale), _SHORTEST_SIDE) for side in size_of(grey)]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
