"""The masks of one shot's steadied boxes. A mask stays on its object, wherever its box goes."""

from collections import deque
from collections.abc import Iterable
from copy import copy
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, extent
from ...core.detections import Detections, Kind
from ...core.masks import BITMAPS, Patch, mask_bounds, regrid, union
from ..pixels.camera import NO_MOTION, camera_motion, move_boxes
from ..pixels.flow import dense_flow
from ..pixels.image import CameraPose, FrameImage, camera_of
from ..timeline import Steadied
from .mask_vote import LEAST_SCORE, REACH, Neighbour, vote

#: The largest share of a mask that a steadied box may cut off at one edge. The box gives way.
SLIVER = 0.01
_SAME_BOX = 0.01  # box sizes by which a locked box may differ from where a moving camera puts it
_DETECTED, _HELD = 1.5, 0.45  # the weight of an object's own mask, where a neighbour's has up to 1


class _Frame:
    def __init__(self, found: Detections, keys: Array, image: FrameImage | None) -> None:
        self.image = image if image is not None and image.has_vote else None
        self.camera, self._found = camera_of(image), found
        self.rows = {key: row for row, key in enumerate(keys.tolist())} if _has_masks(found) else {}
        self._masks: dict[int, Patch | None] = {}

    def mask(self, key: int) -> Patch | None:
        """The object's mask in single precision. It is kept, since it votes in several frames."""
        if key in self.rows and key not in self._masks:
            mask = _mask_of(self._found, self.rows[key])
            self._masks[key] = mask and Patch(
                mask.values.astype(np.float32, order="C"), mask.box.copy()
            )
        return self._masks.get(key)


class _Locked(NamedTuple):
    """The mask of a still object as it was last shown."""

    mask: Array | Patch | None
    box: Array
    camera: CameraPose | None


class MaskKeeper:
    """Frames go in with `add`, and `pop` steadies the masks of the oldest one."""

    def __init__(self, strength: float) -> None:
        self._share = min(strength, 1.0)
        self._past: deque[_Frame] = deque(maxlen=REACH)
        self._waiting: deque[_Frame] = deque()
        self._locked: dict[int, _Locked] = {}

    def add(self, found: Detections, keys: Array, image: FrameImage | None) -> None:
        self._waiting.append(_Frame(found, keys, image))

    def skip(self) -> None:
        """Drop the oldest frame, in a shot that has had no masks."""
        self._waiting.popleft()

    def pop(self, shown: Detections, result: Steadied) -> Detections:
        """Give `shown` the steadied boxes of `result`, and steady its masks.

        `shown` has the boxes that its masks span, and the steadied scores.
        """
        now, keys, boxes = self._waiting.popleft(), result.keys, result.found.boxes
        if not _has_masks(shown) or not len(shown):
            self._past.appendleft(now)
            return shown.with_values(boxes=boxes)
        is_still = self._still_rows(result)
        kept = self._locked_masks(now, keys, boxes, is_still)
        votes = (shown.scores >= LEAST_SCORE) & (now.image is not None and self._share > 0)
        rows = [row for row in np.flatnonzero(votes).tolist() if row not in kept]
        if shown.has_masks:
            shown, name = self._with_grids(shown, now, rows, result), shown.name_of(Kind.MASK)
        else:
            shown, name = self._with_bitmaps(shown, now, rows, result), BITMAPS
        masks = shown.fields[name].values
        for row, mask in kept.items():
            masks[row] = mask
        self._locked = {
            keys[row]: _Locked(copy(masks[row]), boxes[row], now.camera)
            for row in np.flatnonzero(is_still)
        }
        self._past.appendleft(now)
        return shown

    def _still_rows(self, result: Steadied) -> Array:
        """Which objects are still in all of their parts."""
        if result.changes is None or not self._share:
            return np.zeros(len(result.keys), bool)
        return result.found.still & ~result.changes.stirs

    def _locked_masks(
        self, now: _Frame, keys: Array, boxes: Array, is_still: Array
    ) -> dict[int, Array | Patch | None]:
        """By row, the masks that stay as they are. One is made anew if its box is corrected."""
        masks = {}
        for row in np.flatnonzero(is_still).tolist():
            if (last := self._locked.get(keys[row])) is None:
                continue
            motion = camera_motion(last.camera, now.camera)
            if motion is None or not isinstance(last.mask, np.ndarray):  # a bitmap can't be scaled
                motion = NO_MOTION
            tolerance = 0 if motion is NO_MOTION else _SAME_BOX * extent(last.box).min()
            if np.abs(move_boxes(motion, last.box) - boxes[row]).max() <= tolerance:
                masks[row] = last.mask
        return masks

    def _with_grids(
        self, shown: Detections, now: _Frame, rows: list[int], result: Steadied
    ) -> Detections:
        keys, boxes = result.keys, result.found.boxes
        masks, spans = shown.masks.astype(np.float32), shown.boxes.copy()
        for row in rows:  # the neighbours may add to a mask, as far as either box reaches
            span = union(spans[row], boxes[row])
            own = regrid(masks[row, None], spans[row, None], span[None])[0]
            if (voted := self._vote(Patch(own, span), keys[row], now)) is not None:
                masks[row], spans[row] = voted, span
        gives_way = np.array([key in now.rows for key in keys.tolist()], bool)
        if result.changes is not None and self._share:
            gives_way &= ~result.found.still
        needed = union(boxes, mask_bounds(masks, spans, SLIVER))
        boxes = np.where(gives_way[:, None], needed, boxes)
        masks = regrid(masks, spans, boxes).astype(np.result_type(shown.masks, np.float16))
        return shown.with_masks(masks).with_values(boxes=boxes)

    def _with_bitmaps(
        self, shown: Detections, now: _Frame, rows: list[int], result: Steadied
    ) -> Detections:
        for row in rows:
            if (bitmap := _mask_of(shown, row)) is not None:
                own = _padded(bitmap, result.found.boxes[row])
                if (voted := self._vote(own, result.keys[row], now)) is not None:
                    shown.fields[BITMAPS].values[row] = Patch(voted > 0.5, own.box)
        return shown.with_values(boxes=result.found.boxes)

    def _vote(self, own: Patch, key: int, now: _Frame) -> Array | None:
        sides = [_neighbours(now, side, key) for side in (self._past, self._waiting)]
        weight = (_DETECTED if key in now.rows else _HELD) / self._share
        return vote(own, weight, sides) if any(sides) else None


def _neighbours(now: _Frame, side: Iterable[_Frame], key: int) -> list[Neighbour]:
    """The frames on one side, as far as the last one that has this object's mask and pixels."""
    images, masks = [now.image], []
    for frame in islice(side, REACH):
        if frame.image is None or now.image is None or frame.image.size != now.image.size:
            break
        images.append(frame.image)
        masks.append(frame.mask(key))
    while masks and masks[-1] is None:
        masks.pop()
    return [
        Neighbour(dense_flow(a, b), mask)
        for a, b, mask in zip(images, images[1:], masks)
        if a and b
    ]


def _has_masks(found: Detections) -> bool:
    return found.has_masks or BITMAPS in found.fields


def _mask_of(found: Detections, row: int) -> Patch | None:
    if not found.has_masks:
        return found.fields[BITMAPS].values[row]
    return None if np.isnan(found.masks[row, 0, 0]) else Patch(found.masks[row], found.boxes[row])


def _padded(bitmap: Patch, box: Array) -> Patch:
    """The bitmap with as many more pixels as it takes to cover `box`."""
    pixel = np.tile(extent(bitmap.box) / bitmap.values.shape[::-1], 2)
    more = np.rint((union(bitmap.box, box) - bitmap.box) / pixel).astype(int)
    left, top, right, bottom = abs(more)
    return Patch(np.pad(bitmap.values, ((top, bottom), (left, right))), bitmap.box + more * pixel)
