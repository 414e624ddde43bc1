"""OpenCV, which is optional, and is imported when it is first needed."""

from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def opencv_on_one_thread() -> Iterator[None]:
    """Our pictures are so small that OpenCV's own threads only take time from the detector."""
    if not has_opencv():
        yield
        return
    threads = opencv().getNumThreads()
    opencv().setNumThreads(1)
    try:
        yield
    finally:
        opencv().setNumThreads(threads)
