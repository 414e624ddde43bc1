"""The measures of a video that need its pixels: the jitter of masks, and moves of still objects."""

from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.overlap import assign, overlaps
from ..video.parameters import PARAMETERS
from ..video.pixels.image import FrameImage
from ..video.pixels.opencv import has_opencv
from ..video.pixels.patches import PatchGrid, placements_of
from .linking import confident
from .shapes import MaskJitter
from .sums import Sums

_GRID = PatchGrid(inner=12, margin=1)
_STILL_SECONDS, _MOST_CHANGED = 0.3, 0.05  # the share of its cells that may change in that time
_SAME_IOU = 0.5
_MOST_BOXES = 1000  # of a frame, which bounds the time


class _Watched(NamedTuple):
    found: Detections
    placements: Array
    references: Array
    since: Array  # the time at which each reference was taken


class StillMoves:
    """The share of frames in which a box moves by a pixel, although its pixels stay as they are.

    It does not ask the stabiliser which objects are still, so it judges any boxes alike.
    """

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold, self._can_see = score_threshold, has_opencv()
        self._moves = self._count = 0
        self._last: _Watched | None = None

    def add(self, detections: Detections, image: FrameImage, time: float) -> None:
        if not self._can_see:
            return
        found = confident(detections.with_fields({}), self._threshold, image.size)[:_MOST_BOXES]
        placements, last = placements_of(found.boxes), self._last
        references, since = _GRID.levels(image, placements), np.full(len(found), time)
        self._last = _Watched(found, placements, references, since)
        if last is None or image.cut:
            return
        old, new = assign(overlaps(last.found, found), _SAME_IOU)
        seen = _GRID.compare(image, last.placements[old], last.references[old])
        has_shifted = np.hypot(*seen.shifts.T) > PARAMETERS.least_shift
        stays = (seen.changed.mean(1) < _MOST_CHANGED) & ~has_shifted
        old, new = old[stays], new[stays]
        placements[new], references[new] = last.placements[old], last.references[old]
        since[new] = last.since[old]
        is_still = time - since[new] >= _STILL_SECONDS
        moves = (last.found.boxes[old].round() != found.boxes[new].round()).any(1)
        self._moves += int((moves & is_still).sum())
        self._count += int(is_still.sum())

    def end_video(self) -> None:
        self._last = None

    def sums(self) -> Sums:
        return {"still_moves": [self._moves, self._count]} if self._count else {}


class PixelMeasures:
    """Both measures for one setting, one frame at a time."""

    FIGURES = "mask_jitter", "still_moves"

    def __init__(self, score_threshold: float | None) -> None:
        self._masks, self._still = MaskJitter(score_threshold), StillMoves(score_threshold)

    def add(
        self, shown: Detections, image: FrameImage, time: float, raw: Detections | None = None
    ) -> None:
        """`raw` is what the stabiliser made `shown` from."""
        self._masks.add(shown, image, raw)
        self._still.add(shown, image, time)

    def end_video(self) -> None:
        self._masks.end_video()
        self._still.end_video()

    def sums(self) -> Sums:
        return {**self._masks.sums(), **self._still.sums()}
