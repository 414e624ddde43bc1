"""Keeping an object hidden where the detector misses it.

Every detection is hidden in its own frame. An object is also carried along the optical flow,
forwards from its last detection and backwards from its first. That must be earned: the more often
and the more surely it was detected, the longer it is carried, and the more its box may widen.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...core.boxes import Array, area, centre, clip_to
from ...core.detections import Detections
from ...core.overlap import assign, overlaps
from ..pixels.camera import camera_motion, move_boxes
from ..pixels.image import FrameImage
from ..pixels.propagation import carry
from .regions import size_of_box
from .rows import Hidden, with_hidden

Item = TypeVar("Item")

# Evidence is the sum of an object's scores. Each unit earns this many seconds, or frames if longer.
_SECONDS_EARNED, _FRAMES_EARNED = 0.12, 1.5
_MOST_SECONDS, _MOST_FRAMES = 2.0, 10  # forwards
_SECONDS_BACK = 0.5  # for which frames wait
_MOST_BYTES = 512 << 20  # of waiting pixels, which is 21 frames of 4K
_STANDS_FOR = 3  # the most skipped frames that one detection vouches for too
# In each frame, a box widens by a share of its size that grows as the flow loses it, and by a share
# of its own move. With this much evidence, it may widen by its whole size on each side.
_WIDENING, _DOUBT, _SLIP, _FULL_EVIDENCE = 0.04, 0.08, 0.2, 8.0
_WIDEST = 0.07  # the same as a share of the picture's longer side
_SNATCHED = 0.6  # sizes. After a larger change of speed, the flow follows something in front of it.
_SAME_OBJECT, _UNMOVED = 0.15, 0.5  # the IoU of a link, and of one that needs no flow
_FIRST_OWN_ID = 1 << 40  # of objects that the stabiliser does not show, far above any of its own


class Moment(NamedTuple):
    """A frame as it comes from the stabiliser."""

    time: float
    image: FrameImage
    steady: Detections
    raw: Detections | None  # None if the detector did not run
    is_idle: bool = False


@dataclass(eq=False)
class _Object:
    id: int
    label: int = 0
    score: float = 0.0  # of its last detection
    evidence: float = 0.0

    def may_be_carried(self, seconds: float, frames: int) -> bool:
        in_time = seconds <= min(_SECONDS_EARNED * self.evidence, _MOST_SECONDS) + 1e-6
        return in_time or frames <= min(_FRAMES_EARNED * self.evidence, _MOST_FRAMES)


@dataclass(frozen=True)
class _Carried:
    """An object on its way from a frame in which it was detected."""

    object: _Object
    box: Array
    seen: float  # the time of that frame
    steps: int = 0
    speed: Array | None = None  # its last step, apart from the camera's motion
    margin: float = 0.0  # by which the box has widened, in pixels
    was_missed: bool = False  # whether it has come through a frame in which the detector ran

    @property
    def wide_box(self) -> Array:
        return self.box + self.margin * np.array([-1, -1, 1, 1])

    def as_hidden(self, row: int = -1) -> Hidden:
        return Hidden(self.object.id, self.object.label, self.object.score, self.wide_box, row)


@dataclass(eq=False)
class _Waiting(Generic[Item]):
    item: Item
    moment: Moment
    hidden: list[Hidden] = field(default_factory=list)
    detected: set[_Object] = field(default_factory=set)
    going_back: list[_Carried] = field(default_factory=list)  # those that have got this far


class Carrier(Generic[Item]):
    """Takes the frames of one video in order, and gives each back later with all that is to hide.

    Args:
        confidence: The lowest score that is hidden.
    """

    def __init__(self, confidence: float) -> None:
        self._confidence, self._own_ids = confidence, count(_FIRST_OWN_ID)
        self._waiting: deque[_Waiting[Item]] = deque()
        self._carried: list[_Carried] = []
        self._skipped = 0  # frames since the detector last ran

    def add(self, item: Item, moment: Moment) -> list[tuple[Item, Detections]]:
        ready = self.flush() if moment.image.cut else []
        now = _Waiting(item, moment)
        if moment.is_idle:
            self._carry_on(now, [replace(one, steps=one.steps + 1) for one in self._carried])
        elif moment.raw is None:
            self._carry_on(now, self._moved_on(self._carried, now))
            self._skipped += 1
        else:
            self._take_detections(now, moment.raw)
            self._skipped = 0
        self._waiting.append(now)
        self._carry_back()
        while self._can_release():
            ready.append(self._release())
        return ready

    def flush(self) -> list[tuple[Item, Detections]]:
        self._carried, self._skipped = [], 0
        return [self._release() for _ in range(len(self._waiting))]

    def _take_detections(self, now: _Waiting[Item], raw: Detections) -> None:
        is_usable = np.isfinite(raw.boxes).all(1) & (area(raw.boxes) > 0)
        rows = np.flatnonzero(is_usable & (raw.scores >= self._confidence))
        boxes, ids = raw.boxes[rows].astype(float), _ids_by_row(now.moment.steady)
        unmoved, rest = _linked(self._carried, boxes, _UNMOVED)
        earlier, missed = _linked(
            [*unmoved.values(), *self._moved_on(rest, now)], boxes, _SAME_OBJECT
        )
        self._carry_on(now, [replace(one, was_missed=True) for one in missed])
        for place, row in enumerate(rows.tolist()):
            before = earlier.get(place)
            own = before.object if before else _Object(next(self._own_ids))
            own.id, own.label, own.score = (
                ids.get(row, own.id),
                int(raw.labels[row]),
                float(raw.scores[row]),
            )
            own.evidence += min(own.score, 1.0) * (1 + min(self._skipped, _STANDS_FOR))
            found = _Carried(own, boxes[place], now.moment.time)
            self._carried.append(found)
            now.detected.add(own)
            now.hidden.append(found.as_hidden(row))
            if before is None or before.was_missed:
                now.going_back.append(found)

    def _moved_on(self, carried: list[_Carried], now: _Waiting[Item]) -> list[_Carried]:
        return _moved(carried, self._waiting[-1].moment.image, now.moment.image) if carried else []

    def _carry_on(self, now: _Waiting[Item], carried: list[_Carried]) -> None:
        """Nothing is given up in a skipped frame, before the detector has looked for it again."""
        self._carried = [
            one
            for one in carried
            if (now.moment.raw is None and not one.was_missed)
            or one.object.may_be_carried(now.moment.time - one.seen, one.steps)
        ]
        now.hidden += [one.as_hidden() for one in self._carried]

    def _carry_back(self) -> None:
        """Take each object back as far as it has earned, and at least through skipped frames."""
        frames = list(self._waiting)
        for later, earlier in zip(frames[::-1], frames[-2::-1]):
            moment, going, staying = earlier.moment, list[_Carried](), list[_Carried]()
            was_checked = moment.raw is not None or moment.is_idle
            for one in (one for one in later.going_back if one.object not in earlier.detected):
                has_earned = one.object.may_be_carried(one.seen - moment.time, one.steps + 1)
                goes_on = has_earned or not (was_checked or one.was_missed)
                (going if goes_on else staying).append(one)
            later.going_back = staying
            for one in _moved(going, later.moment.image, moment.image):
                earlier.going_back.append(replace(one, was_missed=one.was_missed or was_checked))
                earlier.hidden.append(one.as_hidden())

    def _can_release(self) -> bool:
        first, last, length = self._waiting[0].moment, self._waiting[-1].moment, len(self._waiting)
        if length <= self._skipped + 1:  # the detector has yet to look after the first one
            return False
        is_full = length * last.image.pixels.nbytes > _MOST_BYTES
        return is_full or (length > _MOST_FRAMES and last.time - first.time >= _SECONDS_BACK)

    def _release(self) -> tuple[Item, Detections]:
        first = self._waiting.popleft()
        moment = first.moment
        return first.item, with_hidden(moment.steady, moment.raw, first.hidden, self._confidence)


def _ids_by_row(steady: Detections) -> dict[int, int]:
    """The stabiliser's id for each row of the raw detections that has one."""
    if steady.ids is None or "indices" not in steady.fields:
        return {}
    return {row: own for row, own in zip(steady.indices.tolist(), steady.ids.tolist()) if own >= 0}


def _linked(
    carried: Sequence[_Carried], boxes: Array, least: float
) -> tuple[dict[int, _Carried], list[_Carried]]:
    """The object that each detection continues, if any, and the objects that are left over."""
    old = Detections([one.box for one in carried], np.ones(len(carried)))
    rows, columns = assign(overlaps(Detections(boxes, np.ones(len(boxes))), old), least)
    left_over = [carried[column] for column in np.delete(np.arange(len(carried)), columns)]
    return {row: carried[column] for row, column in zip(rows.tolist(), columns)}, left_over


def _moved(carried: list[_Carried], start: FrameImage, end: FrameImage) -> list[_Carried]:
    """The objects in the neighbouring frame, without those that have left the picture."""
    if not carried:
        return []
    boxes, motion = np.array([one.box for one in carried]), camera_motion(start.camera, end.camera)
    with_camera = boxes if motion is None else move_boxes(motion, boxes)
    speeds = np.array([np.zeros(2) if one.speed is None else one.speed for one in carried])
    expected = with_camera + np.tile(speeds, 2)
    guesses = centre(expected) - centre(boxes)
    moved, trusts = carry(Detections(boxes, np.ones(len(boxes))), start, end, guesses)
    results = []
    for row, one in enumerate(carried):
        box, trust, size = moved.boxes[row], trusts[row], size_of_box(one.box)
        surprise = np.hypot(*(centre(box) - centre(expected[row])))
        if one.speed is not None and surprise > _SNATCHED * size:
            box, trust = one.box + np.tile(guesses[row], 2), 0.0
        speed = centre(box) - centre(with_camera[row])
        widening = size * (_WIDENING + _DOUBT * (1 - trust)) + _SLIP * np.hypot(*speed)
        earned = min(one.object.evidence / _FULL_EVIDENCE, 1.0) ** 2
        margin = min(one.margin + widening, earned * min(size, _WIDEST * max(end.size)))
        results.append(replace(one, box=box, steps=one.steps + 1, speed=speed, margin=margin))
    return [one for one in results if area(clip_to(one.wide_box, end.size)) > 0]
