"""A frame's pixels in the form that optical flow needs. OpenCV computes the flow."""

from __future__ import annotations

from functools import cached_property
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.boxes import Array, Size, size_of
from ..core.errors import require

#: How to get OpenCV. Its packages overwrite one another, so we never install one unasked.
OPENCV_REMEDY = "install it with `pip install opencv-python-headless`"
_LONGEST_SIDE, _SHORTEST_SIDE = 480, 64  # OpenCV's dense flow fails on a very narrow picture


def has_opencv() -> bool:
    return find_spec("cv2") is not None


def opencv() -> ModuleType:
    return require("cv2", "optical flow", OPENCV_REMEDY)


class Flow(NamedTuple):
    """Where each place of one frame is in another."""

    cells: Array  # a grid over the picture: the move in pixels, and the error of the grey level
    size: Size

    def follow(self, places: Array) -> tuple[Array, Array]:
        """For a `(rows, columns, 2)` array of places: where they go, and how unlike they look."""
        found = sample(self.cells, np.array([0, 0, *self.size]), places, "edge")
        return places + found[..., :2], found[..., 2]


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
        cv2, scale = opencv(), min(_LONGEST_SIDE / max(self.size), 1)
        grey = (
            cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY) if self.pixels.ndim > 2 else self.pixels
        )
        size = [max(round(side * scale), _SHORTEST_SIDE) for side in self.size]
        return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)

    def flow_to(self, other: GreyFrame) -> Flow:
        """The dense flow to a neighbouring frame of the same size."""
        if other not in self._flows:
            cv2 = opencv()
            method = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
            moves = method.calc(self.grey, other.grey, None)
            whole = np.array([0, 0, *size_of(self.grey)])
            there = sample(other.grey, whole, places_in(whole, self.grey.shape) + moves, "edge")
            error = cv2.blur(cv2.absdiff(self.grey, there), (5, 5))
            moves *= np.divide(self.size, whole[2:])
            self._flows[other] = Flow(np.dstack([moves, error]), self.size)
        return self._flows[other]
