"""The named fields of `Detections` over the frames of one shot, each according to its kind."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, centre
from ...core.detections import Detections, Field, Kind
from ...core.errors import InputError
from ...core.masks import BITMAPS
from ..keys import rows_of
from ..pixels.image import FrameImage
from ..pixels.propagation import shifted
from .keypoints import PointFilter
from .masks import MaskKeeper

_NEW_SHARE = 0.6  # of an averaged field. It is over a half, so that the field does not lag.
_PATIENCE = 30  # frames for which the values of an object that is not shown are kept

_Layout = tuple[Kind, tuple[int, ...]]


class _Seen(NamedTuple):
    """A frame as it was given."""

    found: Detections
    keys: Array  # of each row's object


class FieldKeeper:
    """Gives the steadied boxes their fields. Frames go in with `add`, and come out with `pop`."""

    def __init__(self, strength: float) -> None:
        self._strength = strength
        self._waiting: deque[_Seen] = deque()
        self._masks = MaskKeeper(strength)
        self._points: dict[str, PointFilter] = {}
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
        for name, field in found.fields.items() if len(found) else ():
            if field.kind is Kind.POINTS and name not in self._points:
                self._points[name] = PointFilter(name, field.values.shape[1], self._strength)
                for earlier in self._waiting:
                    self._points[name].add(*earlier, None)
        for points in self._points.values():
            points.add(found, keys, time)
        self._masks.add(found, keys, image)
        self._waiting.append(_Seen(found, keys))

    def pop(self, steady: Detections) -> Detections:
        """The oldest frame's result, from that of its boxes, in which the detected come first."""
        now, numbers = self._waiting.popleft(), dict(steady.fields)
        keys = numbers.pop("keys").values
        if not self._layouts and not now.found.fields:
            self._masks.skip()
            return steady.with_fields(numbers)
        count = np.count_nonzero(steady.indices >= 0)
        whole = self._detected(now, keys[:count])
        if count < len(steady):
            whole = Detections.concatenate([whole, self._held(keys[count:], steady.boxes[count:])])
        lacking = {name: f for name, f in self._shown.fields.items() if name not in whole.fields}
        blanks = {name: f.with_values(f.blank(len(whole))) for name, f in lacking.items()}
        whole = whole.with_fields({**whole.fields, **blanks})
        whole = whole.with_values(scores=steady.scores, labels=steady.labels)
        whole = self._masks.pop(whole, keys, steady.boxes)
        self._remember(whole, keys)
        return whole.with_fields({**whole.fields, **numbers})

    def _detected(self, now: _Seen, keys: Array) -> Detections:
        rows = rows_of(keys, now.keys)
        points = {name: own.pop(now.found)[rows] for name, own in self._points.items()}
        found, changes = now.found[rows], {}
        for name, field in found.fields.items() if len(rows) else ():
            if field.kind is Kind.POINTS:
                changes[name] = points[name]
            elif field.kind is Kind.AVERAGED:
                changes[name] = self._blend(name, field.values, keys)
        return found.with_values(**changes)

    def _blend(self, name: str, given: Array, keys: Array) -> Array:
        values = given if given.dtype.kind == "f" else given.astype(float)
        if name in self._shown.fields:
            rows = rows_of(keys, self._keys)
            exact = np.result_type(values, np.float32)  # NumPy is slow in half precision
            now = values[rows >= 0].astype(exact)
            before = self._shown.fields[name].values[rows[rows >= 0]].astype(exact)
            mean = now + (1 - _NEW_SHARE) * min(self._strength, 1) * (before - now)
            values[rows >= 0] = np.where(np.isfinite(mean), mean, now)
        return values

    def _held(self, keys: Array, boxes: Array) -> Detections:
        """Objects as they were last shown, or else as they are next detected, moved to `boxes`."""
        parts, places, missing = [], [], np.arange(len(keys))
        for found, known in (self._shown, self._keys), *self._waiting:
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

    def _remember(self, shown: Detections, keys: Array) -> None:
        others = (rows_of(self._keys, keys) < 0) & (self._idle < _PATIENCE)
        self._shown = Detections.concatenate([shown, self._shown[others]])
        self._keys = np.concatenate([keys, self._keys[others]])
        self._idle = np.concatenate([np.zeros_like(keys), self._idle[others] + 1])


def _layout(field: Field | None) -> _Layout | None:
    return None if field is None else (field.kind, field.values.shape[1:])
