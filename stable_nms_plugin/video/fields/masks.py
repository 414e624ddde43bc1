"""The masks of one shot's steadied boxes. A mask stays on its object, wherever its box goes."""

from collections import deque
from collections.abc import Iterable
from itertools import islice

import numpy as np

from ...core.boxes import Array, extent
from ...core.detections import Detections
from ...core.masks import BITMAPS, Patch, mask_bounds, regrid, union
from ..pixels.flow import dense_flow
from ..pixels.image import FrameImage
from .mask_vote import LEAST_SCORE, REACH, Neighbour, vote

#: The largest share of a mask that a steadied box may cut off at one edge. The box gives way.
SLIVER = 0.01
_HELD = 0.3  # the weight of a missed object's last mask, where a detected one has 1


class _Frame:
    def __init__(self, found: Detections, keys: Array, image: FrameImage | None) -> None:
        self.image, self._found = image, found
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


class MaskKeeper:
    """Frames go in with `add`, and `pop` steadies the masks of the oldest one."""

    def __init__(self, strength: float) -> None:
        self._share = min(strength, 1.0)
        self._past: deque[_Frame] = deque(maxlen=REACH)
        self._waiting: deque[_Frame] = deque()

    def add(self, found: Detections, keys: Array, image: FrameImage | None) -> None:
        self._waiting.append(_Frame(found, keys, image))

    def skip(self) -> None:
        """Drop the oldest frame, in a shot that has had no masks."""
        self._waiting.popleft()

    def pop(self, shown: Detections, keys: Array, boxes: Array) -> Detections:
        """Give `shown` the steadied `boxes`, and steady its masks.

        `shown` has the boxes that its masks span, and the steadied scores.
        """
        now = self._waiting.popleft()
        votes = now.image is not None and self._share > 0 and _has_masks(shown)
        rows = np.flatnonzero(shown.scores >= LEAST_SCORE).tolist() if votes else []
        if shown.has_masks and len(shown):
            masks, spans = shown.masks.astype(np.float32), shown.boxes.copy()
            for row in rows:  # the neighbours may add to a mask, as far as either box reaches
                span = union(spans[row], boxes[row])
                own = regrid(masks[row, None], spans[row, None], span[None])[0]
                if (voted := self._vote(Patch(own, span), keys[row], now)) is not None:
                    masks[row], spans[row] = voted, span
            detected = np.array([key in now.rows for key in keys.tolist()], bool)
            needed = union(boxes, mask_bounds(masks, spans, SLIVER))
            boxes = np.where(detected[:, None], needed, boxes)
            masks = regrid(masks, spans, boxes).astype(np.result_type(shown.masks, np.float16))
            shown = shown.with_masks(masks)
        else:
            for row in rows:
                if (bitmap := _mask_of(shown, row)) is not None:
                    own = _padded(bitmap, boxes[row])
                    if (voted := self._vote(own, keys[row], now)) is not None:
                        shown.fields[BITMAPS].values[row] = Patch(voted > 0.5, own.box)
        self._past.appendleft(now)
        return shown.with_values(boxes=boxes)

    def _vote(self, own: Patch, key: int, now: _Frame) -> Array | None:
        sides = [_neighbours(now, side, key) for side in (self._past, self._waiting)]
        weight = (1 if key in now.rows else _HELD) / self._share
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
