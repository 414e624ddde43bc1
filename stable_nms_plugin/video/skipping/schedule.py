"""On which frames of a video the detector runs."""

from collections.abc import Callable
from typing import Literal

from ...core.detections import Detections
from ...core.frames import Frame
from ..pixels.image import FrameImage
from ..pixels.opencv import opencv
from ..pixels.patches import has_changed
from ..pixels.scene import Scene
from .doubt import Doubt

Every = int | Literal["auto"]

# With `auto`, in seconds: the longest gap between two detected frames while something moves, the
# time without a change after which the camera is idle, and the longest gap while it is.
_LONGEST_GAP, _SETTLING, _IDLE_GAP = 0.25, 0.5, 3.0
_MOST_SKIPPED = 30  # frames, which all wait in memory
_SPARE_FRAMES = 1  # so many may wait for a detector that keeps up with a live source


class Schedule:
    """Is asked about each frame of one video, in order.

    With a number, the first frame of each shot is wanted, and then every Nth. With `auto`, each
    frame is wanted whose detections can't be supplied by the flow, or by repeating the last ones.

    Args:
        backlog: For a live source, tells how many newer frames are waiting. Only the newest is
            wanted then. Without it, the same video gives the same answers.

    Attributes:
        needs_results: Whether `saw` must be given a wanted frame's detections before the next
            frame is asked about.
        is_idle: Whether the picture has not changed for a while.
    """

    def __init__(self, every: Every, backlog: Callable[[], int] | None = None) -> None:
        if every == "auto":
            opencv()
        self._every, self._backlog = every, backlog
        self.needs_results, self.is_idle = every == "auto", False
        self._scene, self._doubt = Scene(), Doubt()
        self._wanted: FrameImage | None = None  # the last one
        self._wanted_at: float | None = None
        self._changed_at = 0.0
        self._skipped = self._behind = 0

    def wants(self, frame: Frame, image: FrameImage | None) -> bool:
        time = frame.seconds
        if self._every == "auto" and self._stays_idle(image, time):
            return False
        if self._every != 1 and self._scene.look(image):
            self._wanted_at, self._doubt = None, Doubt()
        if self._backlog and not self._skipped:
            self._behind = waiting if (waiting := self._backlog()) > _SPARE_FRAMES else 0
        is_due = self._is_due(image, time) and self._skipped >= self._behind
        if self._wanted_at is not None and not (is_due or self.is_idle):
            self._skipped += 1
            if image is not None:  # a fixed step or a live source is short of time
                image.has_vote = self._every == "auto" and not self._backlog
            return False
        self._wanted, self._wanted_at, self._skipped = image, time, 0
        self.is_idle = self._every == "auto" and time - self._changed_at >= _SETTLING
        return True

    def saw(self, found: Detections) -> None:
        """Take the detections of the last frame that was wanted."""
        if self.needs_results:
            self._doubt.restart(found)

    def _stays_idle(self, image: FrameImage | None, time: float) -> bool:
        last = self._wanted
        if image is None or last is None or self._wanted_at is None or has_changed(last, image):
            self._changed_at = time
            return False
        if not self.is_idle or time - self._wanted_at >= _IDLE_GAP:
            return False
        image.cut, image.camera = False, last.camera
        return True

    def _is_due(self, image: FrameImage | None, time: float) -> bool:
        if self._every != "auto":
            return self._skipped + 1 >= self._every
        is_old = self._wanted_at is not None and time - self._wanted_at >= _LONGEST_GAP
        return self._doubt.is_too_high(image) or is_old or self._skipped >= _MOST_SKIPPED
