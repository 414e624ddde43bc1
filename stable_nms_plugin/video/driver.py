"""The one driver of `VideoStabilizer`, which the commands and the hosts' own loops all use."""

from collections import deque
from typing import Generic, TypeVar

import numpy as np

from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame
from .options import StabilizerOptions
from .pixels.image import FrameImage
from .pixels.scene import Scene
from .skipping.interpolation import Filler
from .stabilizer import VideoStabilizer

Item = TypeVar("Item")


class Driver(Generic[Item]):
    """Takes the frames of any number of videos in order, and gives one result for each.

    Each frame comes with an item, which is the caller's own record of it. The item is returned
    with the frame's final detections. With a delay or with skipped frames, that happens in a later
    call, so `flush` must follow the last frame.

    Skipped frames are filled in first, so the stabiliser sees the video at its full rate. With any
    options, each image's `cut` is set.

    Args:
        options: Those of `VideoStabilizer`, or None to leave the detections as they are.
    """

    def __init__(self, options: StabilizerOptions | None) -> None:
        self._stabilizer = None if options is None else VideoStabilizer(**options)
        self._scene, self._filler = Scene(), Filler()
        self._items: deque[tuple[Item, bool]] = deque()  # each with whether it was skipped
        self._unfilled: list[tuple[Frame, FrameImage | None]] = []
        self._last: Frame | None = None
        self._latest = Detections.none()

    def add(
        self, item: Item, frame: Frame, image: FrameImage | None = None, skipped: bool = False
    ) -> list[tuple[Item, Detections]]:
        """Take the next frame, and return those that are now ready.

        A frame of another sequence starts a new video. An index that is left out is a gap. The
        detections of a `skipped` frame are not read.
        """
        last, ready = self._last, []
        if last is not None and last.sequence != frame.sequence:
            ready = self.flush()
        elif last is not None and frame.index <= last.index:
            raise InputError(f"frame {frame.index} of video {frame.sequence} arrived out of order")
        self._last = frame
        self._items.append((item, skipped))
        if self._scene.look(image):
            ready += self._steady_skipped(self._filler.finish())
        if skipped:
            self._filler.skip(frame, image)
            self._unfilled.append((frame, image))
            return ready
        ready += self._steady_skipped(self._filler.reach(frame, image))
        return ready + self._steady(frame.detections, frame, image)

    def repeat(self, item: Item) -> list[tuple[Item, Detections]]:
        """Take a frame that shows just what the last one did, which was not skipped.

        The frames that wait are given out at once, since there is nothing to look ahead to.
        """
        ready = list(map(self._with_item, self._stabilizer.flush())) if self._stabilizer else []
        if (indices := self._latest.get("indices")) is not None and (indices >= 0).any():
            self._latest = _without_rows(self._latest)
        return [*ready, (item, self._latest)]

    def flush(self) -> list[tuple[Item, Detections]]:
        """End the video, and return the frames that are still waiting."""
        ready = self._steady_skipped(self._filler.finish())
        if self._stabilizer:
            ready += map(self._with_item, self._stabilizer.flush())
            self._stabilizer.reset()
        self._last, self._scene = None, Scene()
        return ready

    def _steady_skipped(self, filled: list[Detections]) -> list[tuple[Item, Detections]]:
        frames, self._unfilled = zip(filled, self._unfilled, strict=True), []
        return [one for found, moment in frames for one in self._steady(found, *moment)]

    def _steady(
        self, found: Detections, frame: Frame, image: FrameImage | None
    ) -> list[tuple[Item, Detections]]:
        if self._stabilizer is None:
            return [self._with_item(found)]
        steady = self._stabilizer.update(found, size=frame.size, time=frame.seconds, image=image)
        return [] if steady is None else [self._with_item(steady)]

    def _with_item(self, found: Detections) -> tuple[Item, Detections]:
        item, skipped = self._items.popleft()
        self._latest = _without_rows(found) if skipped and self._stabilizer else found
        return item, self._latest


def _without_rows(found: Detections) -> Detections:
    """For a frame in which no box is a row of the detector's."""
    return found.with_values(indices=np.full(len(found), -1))
