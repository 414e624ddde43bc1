"""On which frames of a video the detector runs."""

from typing import Literal

from ..core.detections import Detections
from ..core.frames import Frame
from .cuts import CutFinder
from .flow import GreyFrame, opencv

Every = int | Literal["auto"]


class Schedule:
    """Is asked about each frame of one video, in order. The same video gives the same answers."""

    def __init__(self, every: Every) -> None:
        if every == "auto":
            opencv()
        self._every, self._count, self._cut_finder = every, -1, CutFinder()
        #: Whether `saw` must be told a frame's detections before the next frame is asked about.
        self.needs_results = every == "auto"

    def wants(self, frame: Frame, image: GreyFrame | None) -> bool:
        if self._every == 1:
            return True
        self._count = 0 if self._cut_finder.is_cut(image) else self._count + 1
        return self._every == "auto" or self._count % self._every == 0

    def saw(self, found: Detections) -> None:
        """Take the detections of the last frame that was wanted."""
