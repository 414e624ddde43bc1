"""Compiling the kernels sooner. Run as a program, this compiles those that follow the detector."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, Popen

import numpy as np

from ..core.detections import Detections
from ..core.frames import Frame
from ..core.jit import at_first_compilation
from ..core.masks import Patch, mask_at, to_rle
from ..core.overlap import overlaps
from ..video.driver import Driver
from ..video.pixels.image import FrameImage
from ..video.pixels.opencv import has_opencv


def warm_up() -> None:
    """Take a few small frames through the stabiliser."""
    pixels, size = np.zeros((64, 64), np.uint8), (64, 64)
    found = Detections([[8.0, 8, 40, 40]], [1.0], masks=np.ones((1, 8, 8), np.float16))
    driver: Driver[None] = Driver({"hold": None, "delay": 2, "strength": 1.0})
    for index in range(4):
        image = FrameImage(pixels) if has_opencv() else None
        driver.add(None, Frame(0, index, None, found, size=size), image)
    mask_at(Patch(found.masks[0], found.boxes[0]), np.ones((1, 2)))
    to_rle(found.masks[0], found.boxes[0], size)


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """If the kernels are not on disk yet, a second process compiles some of them meanwhile.

    numba compiles one kernel at a time in a process, so a thread would not help.
    """

    def start() -> None:
        command = [sys.executable, "-m", __name__]
        with suppress(OSError):  # then this process compiles them all
            helper = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
            stack.enter_context(helper)
            stack.callback(helper.terminate)

    with ExitStack() as stack, at_first_compilation(start):
        overlaps(Detections.none(), Detections.none())  # shows at once whether they are on disk
        yield


if __name__ == "__main__":
    warm_up()
