"""Follow detections from frame to frame where there are no labels to say which is which."""

import numpy as np

from ..core.boxes import Array, Size, clip_to, extent
from ..core.detections import Detections
from ..core.jit import in_place_kernel
from ..core.overlap import assign, overlaps

_VIDEO_LINK_IOU = 0.3  # low, because the motion between video frames is not known
_VIDEO_GAP = 10  # frames for which a lost box may come back as the same track


def confident(
    detections: Detections, score_threshold: float | None, size: Size | None
) -> Detections:
    """The detections that a user would see: over the threshold, and in the picture."""
    detections = detections.at_least(score_threshold)
    boxes = detections.boxes if size is None else clip_to(detections.boxes, size)
    good = np.isfinite(detections.boxes.sum(1)) & (extent(boxes).min(1) > 0)
    return detections if good.all() else detections[good]


def still_rows(detections: Detections) -> Array:
    """Which objects the stabiliser has seen to stand still, so that their raw boxes are noise."""
    still = detections.get("still")
    return np.zeros(len(detections), bool) if still is None else still.astype(bool)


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

    `ids` are their numbers in rising order. After each frame, `kept` says which of the tracks
    before it are still live, and `rows` gives each detection's place among the live tracks.
    """

    def __init__(self) -> None:
        self.ids = self.rows = self._unseen = np.zeros(0, np.int64)
        self.kept = np.zeros(0, bool)
        self._latest, self._count = Detections.none(), 0

    def add(self, detections: Detections) -> Array:
        """The track of each detection of the next frame."""
        kept = self.kept = self._unseen < _VIDEO_GAP
        live = self._latest[kept]
        rows = self.rows = _closest_first(overlaps(detections, live), _VIDEO_LINK_IOU)
        new = rows >= len(live)
        born = np.arange(self._count, self._count + np.count_nonzero(new))
        self._count += len(born)
        self.ids = np.concatenate([self.ids[kept], born])
        self._unseen = np.concatenate([self._unseen[kept] + 1, born])
        self._unseen[rows] = 0
        boxes = np.concatenate([live.boxes, detections.boxes[new]])
        boxes[rows] = detections.boxes
        labels = np.concatenate([live.labels, detections.labels[new]])
        self._latest = Detections(boxes, np.empty(len(boxes)), labels)
        return self.ids[rows]


def shared_rows(*frames: Array) -> list[Array]:
    """Given each frame's track numbers, the rows in each of the tracks that all of them have."""
    shared = frames[0]
    for ids in frames[1:]:
        shared = np.intersect1d(shared, ids, assume_unique=True)
    return [np.intersect1d(ids, shared, True, return_indices=True)[1] for ids in frames]


def _closest_first(overlap: Array, threshold: float) -> Array:
    """Each row's column, taking the largest overlaps first. The other rows get new columns."""
    flat, columns = overlap.ravel(), np.full(len(overlap), -1)
    close = np.flatnonzero(flat >= threshold)
    _pair_off(close[np.argsort(-flat[close], kind="stable")], np.zeros(overlap.shape[1]), columns)
    return columns


@in_place_kernel
def _pair_off(pairs: Array, taken: Array, columns: Array) -> None:
    width = len(taken)
    for pair in pairs:
        row, column = pair // width, pair % width
        if columns[row] < 0 and not taken[column]:
            columns[row], taken[column] = column, 1
    for row in range(len(columns)):
        if columns[row] < 0:
            columns[row] = width
            width += 1
