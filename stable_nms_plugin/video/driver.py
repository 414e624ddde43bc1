"""The one driver of `VideoStabilizer`, which the commands and the hosts' own loops all use."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from ..core.boxes import Array, area, clip_to
from ..core.detections import Detections, Kind, located
from ..core.errors import InputError
from ..core.frames import Frame
from .flow import GreyFrame
from .stabilizer import VideoStabilizer

Item = TypeVar("Item")
Every = int | Literal["auto"]


class Driver(Generic[Item]):
    """Takes the frames of any number of videos in order, and gives one result for each.

    Each frame comes with an item, which is the caller's own record of it. The item is returned
    with the frame's final detections. With a delay or with skipped frames, that happens in a later
    call, so `flush` must follow the last frame.

    Args:
        options: Those of `VideoStabilizer`, or None to leave the detections as they are.
        every: The detector runs on one frame in this many, and the others are filled in.

    Attributes:
        cuts: The sequence and the index of each frame that starts a new shot.
    """

    def __init__(self, options: Mapping[str, Any] | None, every: int = 1) -> None:
        self._every, self._stabilizer = every, None
        if options is not None:  # a delay counts frames of the video, which must all wait in memory
            delay = math.ceil(VideoStabilizer(**options).delay / every)
            self._stabilizer = VideoStabilizer(**{**options, "delay": delay})
        self._waiting: deque[Item] = deque()
        self._last: Frame | None = None
        self._recent: list[Detections] = []
        self.cuts: list[tuple[int, int]] = []

    def add(
        self, item: Item, frame: Frame, image: GreyFrame | None = None, skipped: bool = False
    ) -> list[tuple[Item, Detections]]:
        """Take the next frame, and return those that are now ready.

        A frame of another sequence starts a new video. An index that is left out is a gap.
        """
        last, ready = self._last, []
        if last is not None and last.sequence != frame.sequence:
            ready = self.flush()
        elif last is not None and frame.index <= last.index:
            raise InputError(f"frame {frame.index} of video {frame.sequence} arrived out of order")
        self._last = frame
        self._waiting.append(item)
        steady: Detections | None = None if skipped else frame.detections
        if steady is not None and self._stabilizer:
            steady = self._stabilizer.update(steady, size=frame.size, time=frame.time, image=image)
        return ready if steady is None else ready + self._up_to(steady)

    def flush(self) -> list[tuple[Item, Detections]]:
        """End the video, and return the frames that are still waiting."""
        ready = []
        if self._stabilizer:
            ready = [one for steady in self._stabilizer.flush() for one in self._up_to(steady)]
            self._stabilizer.reset()
        for step in range(1, len(self._waiting) + 1):  # objects keep their last velocity
            assert self._last and self._last.size
            moved = _towards(self._recent[-1], self._recent[0], -step / self._every)
            moved = moved.with_values(boxes=clip_to(moved.boxes, self._last.size))
            ready.append((self._waiting.popleft(), moved[area(moved.boxes) > 0]))
        self._last, self._recent = None, []
        return ready

    def _up_to(self, steady: Detections) -> list[tuple[Item, Detections]]:
        results = [
            _towards(previous, steady, share)
            if share <= 0.5
            else _towards(steady, previous, 1 - share)
            for previous in self._recent[-1:]
            for share in np.arange(1, self._every) / self._every
        ]
        self._recent = [*self._recent[-1:], steady]
        return [(self._waiting.popleft(), found) for found in [*results, steady]]


def _towards(found: Detections, other: Detections, share: float) -> Detections:
    """Move each object by `share` of the way to where `other` has the same id.

    A negative share moves it the opposite way, and changes positions only.
    """
    if found.ids is None or other.ids is None:
        return found
    ids, rows, other_rows = np.intersect1d(found.ids, other.ids, return_indices=True)
    rows, other_rows = rows[ids >= 0], other_rows[ids >= 0]

    def mixed(own: Array, theirs: Array, share: float) -> Array:
        result = own.astype(np.result_type(own, np.float16))
        step = share * (theirs[other_rows] - result[rows])
        result[rows] += np.nan_to_num(step)
        return result

    changes = {
        "boxes": mixed(found.boxes, other.boxes, share),
        "scores": mixed(found.scores, other.scores, max(share, 0)),
    }
    for name in found.fields.keys() & other.fields.keys() if len(rows) else ():
        own, theirs = found.fields[name].values, other.fields[name].values
        if found.fields[name].kind is Kind.AVERAGED:
            changes[name] = mixed(own, theirs, max(share, 0))
        elif found.fields[name].kind is Kind.POINTS:
            theirs = np.where(located(theirs)[..., None], theirs, np.nan)
            theirs[..., 2:] = np.nan  # a confidence stays as it is
            changes[name] = np.where(located(own)[..., None], mixed(own, theirs, share), own)
    return found.with_values(**changes)
