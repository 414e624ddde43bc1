"""The measures of masks and keypoints.

Mask jitter is 1 − the IoU of an object's masks in consecutive frames, after undoing the motion.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypedDict

import numpy as np
from pycocotools import mask as coco_mask

from ..core.boxes import Array, Size, area, extent
from ..core.detections import Detections, visible_points
from ..core.frames import Frame, by_sequence
from ..core.masks import mask_at, mask_on_grid, to_rle
from ..core.overlap import assign, overlaps
from ..sequences.labels import move_boxes
from ..sequences.warps import move_points
from ..video.flow import GreyFrame, has_opencv, places_in
from .linking import VideoLinker, confident, shared_rows
from .trajectories import Sighting, mean

_SAMPLES = 64  # along each side of the area in which two masks are compared
_STEPS = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
_MARGIN = 0.1  # box sizes round a mask, in which its earlier self is looked for
_SAME_IOU = 0.3  # low, so that an object that has strayed from its detection is still counted
_MOVING = 0.02  # box sizes that a point must travel in a frame, which is well over its jitter
_LAG_SPAN = 2  # frames on each side over which a point's velocity is taken


class MaskFigures(TypedDict):
    mask_iou: float | None
    mask_iou_change: float | None


class PointFigures(TypedDict):
    landmark_lag: float | None
    landmark_distance: float | None
    landmark_furthest: float | None


class MaskJitter:
    """Mask jitter in video without labels, where the motion is undone along optical flow.

    It takes one frame at a time, and its memory does not grow with the video's length.
    """

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold, self._can_see = score_threshold, has_opencv()
        self._total, self._count = 0.0, 0
        self.end_video()

    def add(
        self, detections: Detections, image: GreyFrame | None, raw: Detections | None = None
    ) -> None:
        """Take the next frame.

        A mask that is left behind on a still background does not change. So, given the detections
        from before the stabiliser, a mask counts as changing no less than it differs from theirs.
        """
        if image is None or not self._can_see or "masks" not in detections.fields:
            self._last = None
            return
        found = confident(detections, self._threshold, image.size)
        ids = self._linker.add(found)
        last, self._last = self._last, (found, ids, image)
        if last is None or image.cut or last[2].size != image.size:
            return
        offsets = np.zeros(len(found))
        if raw is not None and raw is not detections and "masks" in raw.fields:
            for own, theirs in zip(*assign(overlaps(found, raw), _SAME_IOU)):
                offsets[own] = mask_change(
                    found.masks[own], found.boxes[own], raw.masks[theirs], raw.boxes[theirs]
                )
        before, known, earlier = last
        for old, new in zip(*shared_rows(known, ids)):
            change = _change_along_flow(before[old], earlier, found[new], image)
            if np.isfinite(change):
                self._total += float(np.fmax(change, offsets[new]))
                self._count += 1

    def end_video(self) -> None:
        self._linker = VideoLinker()
        self._last: tuple[Detections, Array, GreyFrame] | None = None

    @property
    def figure(self) -> float | None:
        """The mean, or None if there were no masks, no pixels or no OpenCV."""
        return self._total / self._count if self._count else None


class PointLag:
    """How far keypoints are from the raw detections, and how many frames they trail their motion.

    Distances are in box sizes. The lag is defined as `Lag` defines it for boxes.
    """

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold = score_threshold
        self._behind = self._travel = self._distance = self._furthest = 0.0
        self._count = 0
        self.end_video()

    def add(self, raw: Detections, output: Detections) -> None:
        """Take the raw detections of the next frame, and the output for that same frame."""
        raw, output = (confident(found, self._threshold, None) for found in (raw, output))
        if not len(raw) or raw.points is None:
            self._recent.clear()
            return
        points, sizes = _visible(raw.points), np.sqrt(area(raw.boxes))[:, None, None]
        offsets = np.full(points.shape, np.nan)
        if len(output) and output.points is not None:
            rows, columns = assign(overlaps(raw, output), _SAME_IOU)
            offsets[rows] = (points[rows] - _visible(output.points)[columns]) / sizes[rows]
        distances = np.linalg.norm(offsets, axis=2)
        distances = distances[np.isfinite(distances)]
        self._distance, self._count = self._distance + distances.sum(), self._count + len(distances)
        self._furthest = distances.max(initial=self._furthest)
        self._recent.append((self._linker.add(raw), points, offsets, sizes))
        if len(self._recent) == self._recent.maxlen:
            self._add_middle_frame()

    def end_video(self) -> None:
        self._linker = VideoLinker()
        self._recent: deque[tuple[Array, Array, Array, Array]] = deque(maxlen=2 * _LAG_SPAN + 1)

    def figures(self) -> PointFigures:
        """Each is None if there were no points to compare. The lag is 0 if none of them moved."""
        if not self._count:
            return {"landmark_lag": None, "landmark_distance": None, "landmark_furthest": None}
        return {
            "landmark_lag": self._behind / self._travel if self._travel else 0.0,
            "landmark_distance": float(self._distance / self._count),
            "landmark_furthest": float(self._furthest),
        }

    def _add_middle_frame(self) -> None:
        first, (ids, _, offsets, sizes), last = (self._recent[n] for n in (0, _LAG_SPAN, -1))
        start, now, end = shared_rows(first[0], ids, last[0])
        steps = (last[1][end] - first[1][start]) / sizes[now] / (2 * _LAG_SPAN)
        speeds, along = np.linalg.norm(steps, axis=2), (offsets[now] * steps).sum(2)
        moving = (speeds > _MOVING) & np.isfinite(along)
        self._behind += float((along[moving] / speeds[moving]).sum())
        self._travel += float(speeds[moving].sum())


def mask_accuracy(
    frames: Sequence[Frame], score_threshold: float | None, any_class: bool = False
) -> MaskFigures:
    """The IoU of each labelled mask with its detection, and the change of that between frames.

    Both are means over the objects, and an object that is missed has an IoU of 0. Labels that have
    no class (`any_class`) may join a rider and what they ride, so there the best detection is
    joined by the others that lie mostly inside the label.
    """
    objects: list[list[float]] = []
    for video in by_sequence(frames):
        overlaps_by_id: dict[int, list[float]] = {}
        for frame in video:
            for number, overlap in _label_overlaps(frame, score_threshold, any_class):
                overlaps_by_id.setdefault(number, []).append(overlap)
        objects += overlaps_by_id.values()
    changes = [np.abs(np.diff(own)).mean() for own in objects if len(own) > 1]
    return {
        "mask_iou": mean(np.array([np.mean(own) for own in objects])),
        "mask_iou_change": mean(np.array(changes)),
    }


def mask_change(first: Array, first_box: Array, second: Array, second_box: Array) -> float:
    """1 − the IoU of two masks in one frame's coordinates. It is NaN if both are empty."""
    xs, ys = _grid_round(first_box, second_box)
    return _disagreement(
        mask_on_grid(first, first_box, xs, ys), mask_on_grid(second, second_box, xs, ys)
    )


def mask_jitter(sightings: Iterable[Sighting]) -> float | None:
    """The mean over the objects of stills, whose frames have known warps."""
    changes: dict[tuple[int, int], list[float]] = {}
    ordered = sorted(sightings, key=lambda s: (s.frame.sequence, s.frame.index))
    for old, new in pairwise(ordered):
        start, end = old.frame.homography, new.frame.homography
        if old.frame.sequence != new.frame.sequence or start is None or end is None:
            continue
        warp = end @ np.linalg.inv(start)
        for a, b in zip(*shared_rows(old.objects.ids, new.objects.ids)):
            if min(old.rows[a], new.rows[b]) >= 0:
                key = old.frame.sequence, old.objects.ids[a]
                change = _warped_change(old, old.rows[a], new, new.rows[b], warp)
                changes.setdefault(key, []).append(change)
    return mean(np.array([mean(np.array(values)) for values in changes.values()], float))


def _label_overlaps(
    frame: Frame, score_threshold: float | None, any_class: bool
) -> Iterable[tuple[int, float]]:
    truth, found = frame.labelled.objects, confident(frame.detections, score_threshold, None)
    for number, label, mask in zip(
        truth.ids, truth.labels, [] if truth.masks is None else truth.masks
    ):
        if mask is None:
            continue
        own = found if any_class else found[found.labels == label]
        if not len(own) or "masks" not in own.fields:
            yield number, 0.0
            continue
        size = mask["size"][1], mask["size"][0]
        masks = [to_rle(*pair, size) for pair in zip(own.masks, own.boxes)]
        # Against a crowd, COCO's IoU is the share of the detection that lies inside.
        ious, inside = coco_mask.iou(masks, [mask, mask], [False, True]).T
        parts = (any_class & (inside > 0.5)) | (np.arange(len(own)) == ious.argmax())
        joined = coco_mask.merge([one for one, is_part in zip(masks, parts) if is_part])
        yield number, max(ious.max(), coco_mask.iou([joined], [mask], [False]).item())


def _visible(points: Array) -> Array:
    return np.where(visible_points(points)[..., None], points[..., :2].astype(float), np.nan)


def _change_along_flow(
    old: Detections, earlier: GreyFrame, new: Detections, now: GreyFrame
) -> float:
    box = new.boxes[0] + _MARGIN * np.concatenate([-extent(new.boxes[0]), extent(new.boxes[0])])
    box = np.r_[np.minimum(box[:2], old.boxes[0, :2]), np.maximum(box[2:], old.boxes[0, 2:])]
    places = places_in(box, (_SAMPLES, _SAMPLES))
    moved = now.flow_to(earlier).follow(places)[0]
    return _seen_disagreement(new, places, now.size, old, moved, earlier.size)


def _warped_change(old: Sighting, a: int, new: Sighting, b: int, warp: Array) -> float:
    first, second = old.detections[a], new.detections[b]
    grid = _grid_round(first.boxes[0], move_boxes(second.boxes, np.linalg.inv(warp))[0])
    points = np.stack(np.meshgrid(*grid), -1).reshape(-1, 2)
    moved = move_points(points, warp)
    assert old.frame.size and new.frame.size
    return _seen_disagreement(first, points, old.frame.size, second, moved, new.frame.size)


def _seen_disagreement(
    first: Detections, places: Array, size: Size, second: Detections, moved: Array, other_size: Size
) -> float:
    """Of two masks at corresponding places. What has left either picture can't be compared."""
    a, b = (
        mask_at(found.masks[0], found.boxes[0], own.reshape(-1, 2), picture)
        for found, own, picture in ((first, places, size), (second, moved, other_size))
    )
    seen = np.isfinite(a + b)
    return _disagreement(seen & (a > 0.5), seen & (b > 0.5))


def _grid_round(first: Array, second: Array) -> Array:
    """The x and the y positions of a grid that spans both boxes."""
    low, high = np.minimum(first[:2], second[:2]), np.maximum(first[2:], second[2:])
    return low[:, None] + _STEPS * (high - low)[:, None]


def _disagreement(first: Array, second: Array) -> float:
    either = (first | second).sum()
    return float(1 - (first & second).sum() / either) if either else np.nan
