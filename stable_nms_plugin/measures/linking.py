"""Follow detections from frame to frame where there are no labels to say which is which."""

import numpy as np

from ..core.boxes import Array, Size, area, clip_to
from ..core.detections import Detections
from ..core.overlap import assign, overlaps

_VIDEO_LINK_IOU = 0.3  # low, because the motion between video frames is not known
_VIDEO_GAP = 10  # frames for which a lost box may come back as the same track


def confident(
    detections: Detections, score_threshold: float | None, size: Size | None
) -> Detections:
    """The detections that a user would see: over the threshold, and in the picture."""
    detections = detections.at_least(score_threshold)
    boxes = detections.boxes if size is None else clip_to(detections.boxes, size)
    return detections[np.isfinite(detections.boxes).all(1) & (area(boxes) > 0)]


def link(tracks: Detections, detections: Detections, threshold: float) -> tuple[Array, Array]:
    """Each detection's track, numbered on from the last for those that start one; and which do."""
    rows = np.full(len(detections), -1)
    found, columns = assign(overlaps(detections, tracks), threshold)
    rows[found] = columns
    new = rows < 0
    rows[new] = len(tracks) + np.arange(new.sum())
    return rows, new


class VideoLinker:
    """Gives each detection of one video a track number. Only the live tracks are kept.

    `ids` are their numbers in rising order, and `unseen` the frames since each was last detected.
    """

    def __init__(self) -> None:
        self.ids = self.unseen = np.zeros(0, np.int64)
        self._latest, self._count = Detections.none(), 0

    def add(self, detections: Detections) -> Array:
        """The track of each detection of the next frame."""
        live = self.unseen < _VIDEO_GAP
        plain = Detections(detections.boxes, detections.scores, detections.labels)
        rows, new = link(self._latest[live], plain, _VIDEO_LINK_IOU)
        born = np.arange(self._count, self._count + new.sum())
        self._count += len(born)
        self._latest = Detections.concatenate([self._latest[live], plain[new]])
        self._latest.boxes[rows] = plain.boxes
        self.ids = np.append(self.ids[live], born)
        self.unseen = np.append(self.unseen[live] + 1, born)
        self.unseen[rows] = 0
        return self.ids[rows]


def shared_rows(*frames: Array) -> list[Array]:
    """Given each frame's track numbers, the rows in each of the tracks that all of them have."""
    shared = frames[0]
    for ids in frames[1:]:
        shared = np.intersect1d(shared, ids, assume_unique=True)
    return [np.intersect1d(ids, shared, True, return_indices=True)[1] for ids in frames]
