"""OpenCV, which is optional, and is imported when it is first needed."""

from functools import cache
from importlib.util import find_spec
from types import ModuleType

from ...core.errors import require

#: How to get OpenCV. Its packages overwrite one another, so we never install one unasked.
OPENCV_REMEDY = "install it with `pip install opencv-python-headless`"


def has_opencv() -> bool:
    return find_spec("cv2") is not None


@cache
def opencv() -> ModuleType:
    return require("cv2", "optical flow", OPENCV_REMEDY)
