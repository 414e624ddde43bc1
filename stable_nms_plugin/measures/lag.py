"""Lag: how many frames the output sits behind the raw detections, along their motion.

It is the distance by which the output trails, divided by the distance that is moved in a frame,
summed over all that clearly moves. A negative value means running ahead.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, area
from ..core.detections import Detections, visible_points
from ..core.frames import Frame, beside, by_sequence
from ..core.overlap import assign, best_pairs, overlaps
from .linking import VideoLinker, confident, shared_rows, still_rows
from .sums import Sums, figure_of

_BOX_IOU, _POINT_IOU = 0.1, 0.3  # low, so that what trails far behind is still counted


class _Seen(NamedTuple):
    """`K` things on each of `N` objects, such as its one box or its keypoints."""

    ids: Array  # (N,)
    sizes: Array  # (N,), of the boxes
    values: Array  # (N, K, coordinates)
    offsets: Array  # the same, less the output's. They are NaN where the output has none.


class _Trailing:
    """Takes one frame at a time, and its memory does not grow with the video's length.

    Attributes:
        span: The frames on each side over which a velocity is taken.
        moving: The box sizes in a frame that count as motion, which is well over any jitter.
    """

    span: int
    moving: float

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold, self._behind, self._travel = score_threshold, 0.0, 0.0
        self._has_compared = False
        self.end_video()

    def add(self, raw: Detections, output: Detections) -> None:
        """Take the raw detections of the next frame, and the output for that same frame."""
        raise NotImplementedError

    def end_video(self) -> None:
        self._linker, self._recent = VideoLinker(), deque[_Seen](maxlen=2 * self.span + 1)

    def add_videos(self, raw: Sequence[Frame], output: Sequence[Frame]) -> None:
        for video, shown in zip(by_sequence(raw), by_sequence(beside(raw, output))):
            for before, after in zip(video, shown):
                self.add(before.detections, after.detections)
            self.end_video()

    def _add(self, raw: Detections, values: Array, offsets: Array) -> None:
        recent = self._recent
        recent.append(_Seen(self._linker.add(raw), np.sqrt(area(raw.boxes)), values, offsets))
        if len(recent) <= 2 * self.span:
            return
        first, middle, last = recent[0], recent[self.span], recent[-1]
        start, now, end = shared_rows(first.ids, middle.ids, last.ids)
        sizes = middle.sizes[now, None, None]
        steps = (last.values[end] - first.values[start]) / sizes / (2 * self.span)
        speeds, along = np.linalg.norm(steps, axis=2), (middle.offsets[now] / sizes * steps).sum(2)
        moves = (speeds > self.moving) & np.isfinite(along)
        self._has_compared |= bool(np.isfinite(along).any())
        self._behind += float((along[moves] / speeds[moves]).sum())
        self._travel += float(speeds[moves].sum())


class Lag(_Trailing):
    """The lag of boxes. It follows their corners, so that growth counts too."""

    span, moving = 4, 0.15 / 8

    def add(self, raw: Detections, output: Detections) -> None:
        raw, output = (confident(found, self._threshold, None) for found in (raw, output))
        overlap = overlaps(raw, output)
        rows, columns = best_pairs(overlap * (overlap >= _BOX_IOU))
        offsets = np.full((len(raw), 4), np.nan)
        offsets[rows] = raw.boxes[rows] - output.boxes[columns]
        offsets[rows[still_rows(output)[columns]]] = 0  # what seems to move there is noise
        per_corner = np.sqrt(0.5)
        self._add(raw, per_corner * raw.boxes[:, None].astype(float), per_corner * offsets[:, None])

    def sums(self) -> Sums:
        return {"lag": [self._behind, self._travel]} if self._has_compared else {}

    @property
    def frames(self) -> float | None:
        """The lag, which is 0 if nothing moves, and undefined if nothing could be followed."""
        return figure_of(self.sums(), "lag")


class KeypointLag(_Trailing):
    """The lag of keypoints, and how far they are from the raw ones, in box sizes."""

    span, moving = 2, 0.02
    FIGURES = "keypoint_lag", "keypoint_distance", "keypoint_furthest"

    def __init__(self, score_threshold: float | None) -> None:
        super().__init__(score_threshold)
        self._distance, self._furthest, self._count = 0.0, 0.0, 0

    def add(self, raw: Detections, output: Detections) -> None:
        if not len(raw) or raw.points is None:
            self._recent.clear()
            return
        # The stabiliser may show a weak detection, and a held object has none to be compared with.
        raw, output = confident(raw, None, None), confident(output, self._threshold, None)
        output = output[output.indices >= 0] if "indices" in output.fields else output
        points = _visible(raw)
        offsets = np.full(points.shape, np.nan)
        if len(output) and output.points is not None:
            rows, columns = assign(overlaps(raw, output), _POINT_IOU)
            offsets[rows] = points[rows] - _visible(output)[columns]
        distances = np.linalg.norm(offsets, axis=2) / np.sqrt(area(raw.boxes))[:, None]
        distances = distances[np.isfinite(distances)]
        self._distance += float(distances.sum())
        self._furthest = float(distances.max(initial=self._furthest))
        self._count += len(distances)
        self._add(raw, points, offsets)

    def sums(self) -> Sums:
        pairs = [self._behind, self._travel], [self._distance, self._count], [self._furthest, 1]
        return dict(zip(self.FIGURES, pairs)) if self._count else {}

    def figures(self) -> dict[str, float | None]:
        """Each is None if there were no points to compare. The lag is 0 if none of them moved."""
        return {name: figure_of(self.sums(), name) for name in self.FIGURES}


def lag(
    raw: Sequence[Frame], output: Sequence[Frame], score_threshold: float | None
) -> float | None:
    """`Lag` for two lists of the same frames."""
    measure = Lag(score_threshold)
    measure.add_videos(raw, output)
    return measure.frames


def _visible(found: Detections) -> Array:
    points = found.points
    assert points is not None
    return np.where(visible_points(points)[..., None], points[..., :2].astype(float), np.nan)
