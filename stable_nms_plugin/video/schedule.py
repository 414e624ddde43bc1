"""On which frames of a video the detector runs."""

from ..core.detections import Detections
from ..core.frames import Frame
from .driver import Every
from .flow import GreyFrame


class Schedule:
    """Is asked about each frame of one video, in order. The same video gives the same answers."""

    def __init__(self, every: Every) -> None:
        self._every, self._count = every, -1
        #: Whether `saw` must be told a frame's detections before the next frame is asked about.
        self.needs_results = every == "auto"

    def wants(self, frame: Frame, image: GreyFrame | None) -> bool:
        self._count += 1
        return self._every == "auto" or self._count % self._every == 0

    def saw(self, found: Detections) -> None:
        """Take the detections of the last frame that was wanted."""
