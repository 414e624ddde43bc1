"""A frame's pixels in the form that optical flow needs. OpenCV computes the flow."""

from functools import cached_property
from importlib.util import find_spec
from types import ModuleType

from ..core.boxes import Array, size_of
from ..core.errors import require

#: How to get OpenCV. Its packages overwrite one another, so we never install one unasked.
OPENCV_REMEDY = "install it with `pip install opencv-python-headless`"
_LONGEST_SIDE = 480


def has_opencv() -> bool:
    return find_spec("cv2") is not None


def opencv() -> ModuleType:
    return require("cv2", "optical flow", OPENCV_REMEDY)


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

    @cached_property
    def grey(self) -> Array:
        """The frame in grey, reduced if it is large."""
        cv2, scale = opencv(), min(_LONGEST_SIDE / max(self.size), 1)
        grey = (
            cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY) if self.pixels.ndim > 2 else self.pixels
        )
        size = [max(round(side * scale), 1) for side in self.size]
        return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
