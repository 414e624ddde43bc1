"""Which parts of each frame to hide, so that an object stays hidden when the detector misses it.

Every detection is covered, with a margin. One that the next frame lacks is carried on along the
optical flow, and one that the previous frame lacks is carried back. Unless the detection is
doubtful, its margin widens on the way.
"""

from collections import deque
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...core.boxes import Array, area, centre, clip_to
from ...core.detections import Detections
from ...core.frames import Frame, Rows
from ..pixels.image import FrameImage
from ..pixels.opencv import opencv
from ..pixels.propagation import carry

Item = TypeVar("Item")

#: A miss exposes someone, while a wrong box only hides some background.
DEFAULT_CONFIDENCE = 0.1
_SURE = 0.3  # the score from which a detection is probably of a real object
# Lengths are shares of a box's size, which is the square root of its area.
_MARGIN = 0.2  # on each side
_WIDENING, _SLIP = 0.03, 0.25  # for each frame that it is carried, and of the distance
# A margin widens up to this share of the picture's longer side, kept between these two lengths.
_WIDEST_IN_PICTURE, _WIDEST = 0.07, (0.3, 1.2)
_SECONDS = 0.5  # for which a box is carried, backwards and forwards
_FEWEST_FRAMES = 10  # or this many frames, if they last longer
_SECONDS_EARNED, _MOST_SECONDS = 0.15, 2.0  # forwards, by each further sure detection
_MOST_BYTES = 512 << 20  # of waiting pixels, which is 21 frames of 4K
_BETWEEN_REPORTS = 1.0  # seconds


class Cover(NamedTuple):
    """A box, or the mask that spans it, and the width in pixels of the margin round it."""

    box: Array
    margin: float
    mask: Array | None = None


class Covered(NamedTuple):
    pixels: Array
    covers: list[Cover]


@dataclass(frozen=True, eq=False)
class _Carried(Rows):
    """Boxes on their way from the frame in which they were detected, at the time `seen`."""

    boxes: Array
    masks: Array  # of objects: each box's mask, or None
    sightings: Array  # how many sure detections the object has had
    seen: Array
    steps: Array
    margins: Array  # in pixels

    @classmethod
    def of(cls, found: Detections, time: float) -> "_Carried":
        zeros = np.zeros(len(found))
        sightings = (found.scores >= _SURE).astype(int)
        boxes = found.boxes.astype(float)
        masks = np.fromiter(found.masks if found.has_masks else repeat(None), object, len(found))
        return cls(boxes, masks, sightings, zeros + time, zeros, _MARGIN * _size(boxes))

    def moved(self, start: FrameImage, end: FrameImage) -> "_Carried":
        """The boxes in the neighbouring frame, without those that have left the picture."""
        if not len(self):
            return self
        boxes = carry(Detections(self.boxes, np.ones(len(self))), start, end).found.boxes
        distance = np.hypot(*(centre(boxes) - centre(self.boxes)).T)
        size = _size(boxes)
        widest = np.clip(_WIDEST_IN_PICTURE * max(end.size), *np.outer(_WIDEST, size))
        widening = np.where(self.sightings > 0, _WIDENING * size + _SLIP * distance, 0)
        margins = np.minimum(self.margins + widening, widest)
        moved = replace(self, boxes=boxes, steps=self.steps + 1, margins=margins)
        return moved[area(clip_to(_grown(boxes, margins), end.size)) > 0]

    def recent(self, time: float) -> "_Carried":
        earned = _SECONDS + _SECONDS_EARNED * (self.sightings - 1).clip(0)
        in_time = time - self.seen <= np.minimum(earned, _MOST_SECONDS)
        return self[in_time | (self.steps <= _FEWEST_FRAMES)]

    def covers(self) -> list[Cover]:
        return list(map(Cover, self.boxes, self.margins.tolist(), self.masks))


@dataclass(frozen=True)
class _Waiting(Generic[Item]):
    item: Item
    time: float
    image: FrameImage
    found: _Carried
    covers: list[Cover]


class Covering(Generic[Item]):
    """Takes the frames of one video in order, and gives each back later with what to hide in it.

    Attributes:
        lost: The times, in seconds, at which the detector lost an object inside the picture.
    """

    def __init__(self, confidence: float | None) -> None:
        opencv()
        self.confidence = DEFAULT_CONFIDENCE if confidence is None else confidence
        self.lost: list[float] = []
        self._waiting: deque[_Waiting[Item]] = deque()
        self._carried = _Carried.of(Detections.none(), 0)

    def add(
        self, item: Item, frame: Frame, raw: Detections, image: FrameImage
    ) -> list[tuple[Item, Covered]]:
        time = frame.seconds
        found, steady = (_Carried.of(self._usable(one), time) for one in (raw, frame.detections))
        now = _Waiting(item, time, image, found, found.covers() + steady.covers())
        ready = self.flush() if image.cut else []
        if self._waiting:
            self._carry_backwards(now)
            self._carry_forwards(now)
        else:
            self._carried = now.found
        self._waiting.append(now)
        while self._can_release():
            ready.append(self._release())
        return ready

    def flush(self) -> list[tuple[Item, Covered]]:
        return [self._release() for _ in range(len(self._waiting))]

    def _usable(self, found: Detections) -> Detections:
        found = found.at_least(self.confidence)
        return found[np.isfinite(found.boxes).all(1) & (area(found.boxes) > 0)]

    def _carry_forwards(self, now: _Waiting[Item]) -> None:
        moved = self._carried.moved(self._waiting[-1].image, now.image)
        same = _stands_for(moved.boxes, now.found.boxes)
        missed = moved[~same.any(1)].recent(now.time)
        now.covers.extend(missed.covers())
        is_new = not self.lost or now.time >= self.lost[-1] + _BETWEEN_REPORTS
        if is_new and (missed.steps == 1).any():
            self.lost.append(now.time)
        earlier = np.where(same, moved.sightings[:, None], 0).max(0, initial=0)
        found = replace(now.found, sightings=now.found.sightings + earlier)
        self._carried = _Carried.concatenate([found, missed])

    def _carry_backwards(self, now: _Waiting[Item]) -> None:
        carried, later = now.found, now
        for earlier in reversed(self._waiting):
            carried = carried.moved(later.image, earlier.image)
            carried = carried[~_stands_for(carried.boxes, earlier.found.boxes).any(1)]
            if not len(carried):
                return
            earlier.covers.extend(carried.covers())
            later = earlier

    def _can_release(self) -> bool:
        first, last, count = self._waiting[0], self._waiting[-1], len(self._waiting)
        if count > 1 and count * last.image.pixels.nbytes > _MOST_BYTES:
            return True
        return count > _FEWEST_FRAMES and last.time - first.time >= _SECONDS

    def _release(self) -> tuple[Item, Covered]:
        first = self._waiting.popleft()
        return first.item, Covered(first.image.pixels, first.covers)


def _stands_for(carried: Array, detected: Array) -> Array:
    """Which detected box (column) is so like a carried one (row) that it can take its place."""
    wide = _grown(detected, _MARGIN / 2 * _size(detected))
    low = np.maximum(carried[:, None, :2], wide[:, :2])
    shared = (np.minimum(carried[:, None, 2:], wide[:, 2:]) - low).clip(0).prod(-1)
    return (shared >= 0.85 * area(carried)[:, None]) & (shared >= 0.5 * area(detected))


def _size(boxes: Array) -> Array:
    return np.sqrt(area(boxes))


def _grown(boxes: Array, margins: Array) -> Array:
    return boxes + margins[:, None] * [-1, -1, 1, 1]
