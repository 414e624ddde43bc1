"""Hiding objects in a video. `video/redaction` decides where, and this replaces the pixels.

A blur of a fixed width leaves a large face recognisable, and a weak one can be undone. So a region
is reduced to the mean colours of a few cells, however large it is, and painted from those alone.
"""

import math
from collections.abc import Iterable
from typing import Generic, TypeVar

import numpy as np

from ..core.boxes import Array, area, size_of
from ..core.detections import Detections
from ..core.frames import Frame
from ..core.masks import mask_on_grid
from ..video.pixels.image import FrameImage
from ..video.pixels.opencv import opencv
from ..video.redaction.regions import Cover, Covered, Covering

Item = TypeVar("Item")

_CELLS = 3  # along the longer side of a box with its margin
_SAMPLES = 16  # along a cell's side, which is enough for its mean
_MASK_STEPS = 64  # a mask is grown on a grid with about this many points across its box


class Blurring(Generic[Item]):
    """Takes the frames of one video in order, and gives each back with its objects hidden.

    An object is also hidden before it is first detected, so a frame's pixels are returned in a
    later call, with the item that came with the frame, and `flush` must follow the last frame.

    Args:
        confidence: The lowest score that is hidden, or None for a low default.
    """

    def __init__(self, confidence: float | None = None) -> None:
        self._covering = Covering[Item](confidence)
        self.confidence = self._covering.confidence

    @property
    def lost(self) -> list[float]:
        """The times, in seconds, at which the detector lost an object inside the picture."""
        return self._covering.lost

    def add(
        self, item: Item, frame: Frame, raw: Detections, image: FrameImage
    ) -> list[tuple[Item, Array]]:
        """`frame` has the steadied detections, and `raw` the detector's own, of any score."""
        return self._hidden(self._covering.add(item, frame, raw, image))

    def flush(self) -> list[tuple[Item, Array]]:
        return self._hidden(self._covering.flush())

    def _hidden(self, ready: list[tuple[Item, Covered]]) -> list[tuple[Item, Array]]:
        return [(item, hide(*covered)) for item, covered in ready]


def hide(pixels: Array, covers: Iterable[Cover]) -> Array:
    """A copy of the RGB image in which these regions are hidden."""
    image = pixels.copy()
    for cover in covers:
        wide = cover.box + np.array([-1, -1, 1, 1]) * cover.margin
        left, top = np.floor(wide[:2]).clip(0, size_of(image)).astype(int).tolist()
        right, bottom = np.ceil(wide[2:]).clip(0, size_of(image)).astype(int).tolist()
        window = image[top:bottom, left:right]
        if not window.size:
            continue
        # The cell's size comes from the whole region, even if the picture shows only a part.
        smooth = _smoothed(window, max(*(wide[2:] - wide[:2]), 8 * _CELLS) / _CELLS)
        inside = _grown_mask(cover, left, top, right, bottom)
        if inside is None:
            window[:] = smooth
        else:
            opencv().copyTo(smooth, inside, window)
    return image


def _smoothed(window: Array, cell: float) -> Array:
    cv2, step = opencv(), max(int(cell / _SAMPLES), 1)
    cells = [max(round(side / cell), 1) for side in size_of(window)]
    means = cv2.resize(window[::step, ::step], cells, interpolation=cv2.INTER_AREA)
    return cv2.resize(means, size_of(window), interpolation=cv2.INTER_LINEAR)


def _grown_mask(cover: Cover, left: int, top: int, right: int, bottom: int) -> Array | None:
    """Which pixels of the window lie within the margin of the mask, if it has any pixels there."""
    if cover.mask is None:
        return None
    cv2, step = opencv(), max(math.sqrt(area(cover.box)) / _MASK_STEPS, 1)
    xs, ys = (
        np.linspace(low, high, 2 * math.ceil((high - low) / step) + 1)[1::2]
        for low, high in [(left, right), (top, bottom)]
    )
    inside = mask_on_grid(cover.mask, cover.box, xs, ys)
    if not inside.any():
        return None
    distances = cv2.distanceTransform((~inside).astype(np.uint8, order="C"), cv2.DIST_L2, 5)
    near = cv2.resize(distances * step, (right - left, bottom - top)) <= cover.margin
    return near.view(np.uint8)
