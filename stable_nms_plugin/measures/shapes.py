"""The measures of masks.

Mask jitter is 1 − the IoU of an object's masks in consecutive frames, after undoing the motion.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypedDict

import numpy as np
from pycocotools import mask as coco_mask

from ..core.boxes import Array, Size
from ..core.detections import Detections
from ..core.frames import Frame, by_sequence
from ..core.masks import Patch, mask_at, to_rle, union
from ..core.overlap import assign, overlaps
from ..sequences.labels import move_boxes
from ..sequences.warps import move_points
from ..video.pixels.flow import dense_flow, places_in
from ..video.pixels.image import FrameImage
from ..video.pixels.opencv import has_opencv
from .linking import VideoLinker, confident, shared_rows
from .sums import Sums
from .trajectories import Sighting, mean

_SAMPLES = 64, 64  # the grid on which two masks are compared
_FLOW_SAMPLES = 32, 32  # the same in a video, where it is done while the detector runs
_SAME_IOU = 0.3  # low, so that an object that has strayed from its detection is still counted


class MaskFigures(TypedDict):
    mask_iou: float | None
    mask_iou_change: float | None


class MaskJitter:
    """Mask jitter in video without labels, where the motion is undone along optical flow.

    It takes one frame at a time, and its memory does not grow with the video's length.
    """

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold, self._can_see = score_threshold, has_opencv()
        self._total, self._count = 0.0, 0
        self._last: tuple[list[Patch], Array, FrameImage] | None = None
        self.end_video()

    def add(
        self, detections: Detections, image: FrameImage | None, raw: Detections | None = None
    ) -> None:
        """Take the next frame.

        A mask that is left behind on a still background does not change. So, given the detections
        from before the stabiliser, a mask counts as changing no less than it differs from theirs.
        """
        if image is None or not self._can_see or not detections.has_masks:
            self._last = None
            return
        found = confident(detections, self._threshold, image.size)
        ids, masks = self._linker.add(found), _patches(found)
        last, self._last = self._last, (masks, ids, image)
        if last is None or image.cut or last[2].size != image.size:
            return
        detected = {}
        if raw is not None and raw is not detections and raw.has_masks:
            rows, theirs = assign(overlaps(found, raw), _SAME_IOU)
            detected = dict(zip(rows, _patches(raw[theirs])))
        before, known, earlier = last
        for old, new in zip(*shared_rows(known, ids)):
            places = _places_round(masks[new].box, before[old].box, _FLOW_SAMPLES)
            moved = dense_flow(image, earlier).follow(places)
            seen = _inside(places, image.size) & _inside(moved, image.size)
            change = _disagreement(masks[new], places[seen], before[old], moved[seen])
            if new in detected:
                offset = _disagreement(masks[new], places, detected[new], places)
                change = float(np.fmax(change, offset))
            if np.isfinite(change):
                self._total, self._count = self._total + change, self._count + 1

    def end_video(self) -> None:
        self._linker = VideoLinker()
        self._last = None

    def sums(self) -> Sums:
        """There are none if there were no masks, no pixels or no OpenCV."""
        return {"mask_jitter": [self._total, self._count]} if self._count else {}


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
        if not len(own) or not own.has_masks:
            yield number, 0.0
            continue
        size = mask["size"][1], mask["size"][0]
        masks = [to_rle(*pair, size) for pair in zip(own.masks, own.boxes)]
        # Against a crowd, COCO's IoU is the share of the detection that lies inside.
        ious, inside = coco_mask.iou(masks, [mask, mask], [False, True]).T
        parts = (any_class & (inside > 0.5)) | (np.arange(len(own)) == ious.argmax())
        joined = coco_mask.merge([one for one, is_part in zip(masks, parts) if is_part])
        yield number, max(ious.max(), coco_mask.iou([joined], [mask], [False]).item())


def _warped_change(old: Sighting, a: int, new: Sighting, b: int, warp: Array) -> float:
    (first,), (second,) = _patches(old.detections[a]), _patches(new.detections[b])
    back = move_boxes(second.box[None], np.linalg.inv(warp))[0]
    places = _places_round(first.box, back, _SAMPLES)
    moved = move_points(places, warp)
    assert old.frame.size and new.frame.size
    seen = _inside(places, old.frame.size) & _inside(moved, new.frame.size)
    return _disagreement(first, places[seen], second, moved[seen])


def _patches(found: Detections) -> list[Patch]:
    return list(map(Patch, found.masks.astype(np.float32), found.boxes.astype(float)))


def _places_round(first: Array, second: Array, shape: tuple[int, int]) -> Array:
    return places_in(union(first, second), shape).reshape(-1, 2)


def _inside(places: Array, size: Size) -> Array:
    """What has left either picture can't be compared."""
    x, y = places.T
    return (x >= 0) & (y >= 0) & (x <= size[0]) & (y <= size[1])


def _disagreement(first: Patch, places: Array, second: Patch, moved: Array) -> float:
    """1 − the IoU of two masks at places that correspond. It is NaN if both are empty."""
    a, b = mask_at(first, places) > 0.5, mask_at(second, moved) > 0.5
    either = np.count_nonzero(a | b)
    return np.count_nonzero(a != b) / either if either else np.nan
