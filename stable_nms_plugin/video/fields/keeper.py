"""The named fields of `Detections` over the frames of one shot, each according to its kind."""

from collections import deque

import numpy as np

from ...core.boxes import Array, centre
from ...core.detections import Detections, Field, Kind
from ...core.errors import InputError
from ...core.masks import BITMAPS
from ..clock import Clock
from ..keys import rows_of
from ..pixels.image import FrameImage, camera_of
from ..pixels.propagation import shifted
from ..timeline import Steadied
from .masks import MaskKeeper
from .series import Seen, SeriesFilter
from .still import StillPoints

_PATIENCE = 30  # frames for which the values of an object that is not shown are kept

_Layout = tuple[Kind, tuple[int, ...]]


class FieldKeeper:
    """Gives the steadied boxes their fields. Frames go in with `add`, and come out with `pop`."""

    def __init__(self, strength: float) -> None:
        self._strength = strength
        self._waiting: deque[Seen] = deque()
        self._images: deque[tuple[FrameImage | None, float]] = deque()  # each after its interval
        self._clock, self._time = Clock(), 0.0
        self._masks, self._series = MaskKeeper(strength), SeriesFilter(strength)
        self._still_points: dict[str, StillPoints] = {}
        self._layouts: dict[str, _Layout | None] | None = None  # None until there is a box
        # Each object as it was last shown, with its key and the number of frames since then.
        self._shown, self._keys, self._idle = Detections.none(), np.zeros(0, int), np.zeros(0, int)

    def check(self, found: Detections) -> None:
        """Refuse fields that can't be joined to those of the earlier frames."""
        if self._layouts is None or not len(found):
            return
        for name in self._layouts.keys() | found.fields.keys():
            old, new = self._layouts.get(name), _layout(found.fields.get(name))
            if old != new and ((old and new) or Kind.POINTS in (old or new or ())):
                raise InputError(
                    f"every frame must have the same {name}, but this frame's differ in shape from"
                    " the last one's. Call reset() to start a new video"
                )

    def add(
        self, found: Detections, keys: Array, time: float | None, image: FrameImage | None
    ) -> None:
        if len(found):
            layouts = {name: _layout(field) for name, field in found.fields.items()}
            self._layouts = (self._layouts or {}) | layouts
        if found.fields:
            # This also makes a copy, so the caller may reuse the arrays.
            found, keys = found[keys >= 0], keys[keys >= 0]
        seconds = self._clock.advance(time)
        self._time += seconds
        self._masks.add(found, keys, image)
        self._waiting.append(Seen(found, keys, self._time, camera_of(image)))
        self._images.append((image, seconds))

    def pop(self, result: Steadied) -> Detections:
        """The oldest frame's result, from that of its boxes, in which the detected come first."""
        now, (image, seconds) = self._waiting.popleft(), self._images.popleft()
        steady, keys = result.found, result.keys
        if not self._layouts and not now.found.fields:
            self._masks.skip()
            return steady
        count = np.count_nonzero(steady.indices >= 0)
        whole = self._series.steadied(now, self._waiting)[rows_of(keys[:count], now.keys)]
        if count < len(steady):
            whole = Detections.concatenate([whole, self._held(keys[count:], steady.boxes[count:])])
        lacking = {name: f for name, f in self._shown.fields.items() if name not in whole.fields}
        blanks = {name: f.with_values(f.blank(len(whole))) for name, f in lacking.items()}
        whole = whole.with_fields({**whole.fields, **blanks, **steady.fields})
        whole = whole.with_values(scores=steady.scores, labels=steady.labels)
        whole = self._masks.pop(whole, result)
        if image and result.changes and self._strength > 0:
            whole = self._with_still_points(whole, keys, result.changes.foreign, image, seconds)
        own = {name: field for name, field in whole.fields.items() if name not in steady.fields}
        self._remember(whole.with_fields(own), keys, result.dormant_keys)
        return whole

    def _with_still_points(
        self, shown: Detections, keys: Array, foreign: Array, image: FrameImage, seconds: float
    ) -> Detections:
        for name, field in shown.fields.items():
            if field.kind is Kind.POINTS:
                own = self._still_points.setdefault(name, StillPoints(name))
                shown = shown.with_values(**{name: own.held(shown, keys, foreign, image, seconds)})
        return shown

    def _held(self, keys: Array, boxes: Array) -> Detections:
        """Objects as they were last shown, or else as they are next detected, moved to `boxes`."""
        parts, places, missing = [], [], np.arange(len(keys))
        later = [(seen.found, seen.keys) for seen in self._waiting]
        for found, known in (self._shown, self._keys), *later:
            if len(missing):
                rows = rows_of(keys[missing], known)
                parts.append(found[rows[rows >= 0]])
                places.append(missing[rows >= 0])
                missing = missing[rows < 0]
        parts.append(Detections(boxes[missing], np.zeros(len(missing))))
        last = Detections.concatenate(parts)[np.argsort(np.concatenate([*places, missing]))]
        shifts = centre(boxes) - centre(last.boxes)
        for row, patch in enumerate(last.bitmaps if BITMAPS in last.fields else ()):
            if patch is not None:
                last.bitmaps[row] = patch._replace(box=patch.box + np.tile(shifts[row], 2))
        return shifted(last, shifts).with_values(boxes=boxes)

    def _remember(self, shown: Detections, keys: Array, dormant: Array) -> None:
        is_wanted = (self._idle < _PATIENCE) | (rows_of(self._keys, dormant) >= 0)
        others = (rows_of(self._keys, keys) < 0) & is_wanted
        self._shown = Detections.concatenate([shown, self._shown[others]])
        self._keys = np.concatenate([keys, self._keys[others]])
        self._idle = np.concatenate([np.zeros_like(keys), self._idle[others] + 1])


def _layout(field: Field | None) -> _Layout | None:
    return None if field is None else (field.kind, field.values.shape[1:])
