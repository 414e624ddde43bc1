"""The detections of frames that the detector skipped, from those of the frames around them.

The detections at each end are carried through the skipped frames to the other end. Two whose paths
overlap are one object, and are blended. An object that is seen at one end only fades out. Without
pixels or OpenCV, the same steps give straight lines.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, area, centre, clip_to, extent
from ...core.detections import Detections, Kind, visible_points
from ...core.frames import Frame
from ...core.masks import regrid
from ...core.overlap import best_pairs, overlaps
from ..pixels.image import FrameImage
from ..pixels.opencv import has_opencv
from ..pixels.propagation import LOST, bent_masks, carry, shifted

# To bound the time, the flow follows the best boxes and those that score nearly as much.
_BEST, _NEARLY = 8, 0.25  # a number of boxes, and a share of the highest score
_MOST_BENT = 3  # the masks, among those, that also change their shape along the flow
_SAME_OBJECT = 0.25  # the least mean IoU of two paths
_OTHER_LABEL = 0.6  # what the IoU of two boxes counts for if their labels differ
_REACH = 0.7  # the share by which a box that the flow did not follow is enlarged for linking
_LEAST_SCORE = 1e-9  # lets a score of 0 act as a weight
_FADE = 1.5  # the power of the distance by which a score fades. Over 1, it falls slowly at first.


class _Moment(NamedTuple):
    frame: Frame
    image: FrameImage | None
    skipped: bool = False


class _Path(NamedTuple):
    """The detections of one end in each frame from that end on."""

    found: list[Detections]
    trust: Array  # the mean of each row's steps
    bent: Array  # whether each row's mask has followed the pixels


class _Links(NamedTuple):
    """The rows at the two ends that are the same object."""

    old: Array
    new: Array
    trust: Array  # that of the more doubtful of the two paths
    bent: Array  # whether both masks were bent


class Filler:
    """Takes the frames of one shot in order, and gives detections for those that were skipped."""

    def __init__(self) -> None:
        self._has_flow = has_opencv()
        self._moments: list[_Moment] = []  # the last detected frame, and those skipped since
        self._speeds: Array | None = None  # of its boxes, in pixels for each frame

    def skip(self, frame: Frame, image: FrameImage | None) -> None:
        if not self._moments:  # the shot starts here, so nothing was known before
            before = replace(frame, index=frame.index - 1, detections=Detections.none())
            self._moments.append(_Moment(before, None))
        self._moments.append(_Moment(frame, image, skipped=True))

    def reach(self, frame: Frame, image: FrameImage | None) -> list[Detections]:
        """Take a detected frame, and return the detections of those that were skipped before it."""
        moments = [*self._moments, _Moment(frame, image)]
        self._moments, self._speeds = moments[-1:], None
        if len(moments) < 3:
            return []
        ahead, back = self._path(moments), self._path(moments[::-1])
        old, new = _link(ahead, back)
        first, self._speeds = moments[0].frame, np.zeros((len(frame.detections), 2))
        span = frame.index - first.index
        way = centre(frame.detections.boxes[new]) - centre(first.detections.boxes[old])
        self._speeds[new] = way / span
        trust = np.minimum(ahead.trust[old], back.trust[new])
        links, results = _Links(old, new, trust, ahead.bent[old] & back.bent[new]), []
        for (own, *_), before, after in zip(moments[1:-1], ahead.found[1:], back.found[-2::-1]):
            share = (own.index - first.index) / span
            results.append(_in_picture(_join(before, after, links, share), own))
        return results

    def finish(self) -> list[Detections]:
        """End the shot, and return the detections of the skipped frames at its end."""
        moments, speeds = self._moments, self._speeds
        self._moments, self._speeds = [], None
        if len(moments) < 2:
            return []
        path = self._path(moments, speeds).found
        return [_in_picture(found, frame) for found, (frame, *_) in zip(path[1:], moments[1:])]

    def _path(self, moments: Sequence[_Moment], speeds: Array | None = None) -> _Path:
        """Carry the first frame's detections on. A box that the flow loses keeps its speed."""
        found = moments[0].frame.detections
        speeds = np.zeros((len(found), 2)) if speeds is None else speeds
        ranks = np.argsort(np.argsort(-found.scores, kind="stable"))
        strong = found.scores >= _NEARLY * found.scores.max(initial=0)
        followed, bendable = strong | (ranks < _BEST), strong & (ranks < _MOST_BENT)
        path, trust = [found], np.zeros(len(found))
        for start, end in pairwise(moments):
            last, frames = path[-1], abs(end.frame.index - start.frame.index)
            if self._has_flow and start.image and end.image:
                found, step = carry(last, start.image, end.image, speeds * frames, followed)
                trust += step / (len(moments) - 1)
                rows = np.flatnonzero(bendable & (step >= LOST))
                if end.skipped and found.has_masks and len(rows):
                    masks = bent_masks(last, found, rows, start.image, end.image)
                    found = found.with_masks(masks)
            else:
                found = shifted(last, speeds * frames)
            speeds = (centre(found.boxes) - centre(last.boxes)) / frames
            path.append(found)
        return _Path(path, trust, bendable & (trust >= LOST))


def _link(ahead: _Path, back: _Path) -> tuple[Array, Array]:
    """The rows at the first end and at the last that are the same object."""

    def enlarged(path: _Path, step: int) -> Detections:
        found = path.found[step]
        margin = extent(found.boxes) * (1 - path.trust[:, None]) * _REACH / 2
        return Detections(found.boxes + np.hstack([-margin, margin]), found.scores)

    first, last, steps = ahead.found[0], back.found[0], len(ahead.found) - 1
    overlap = np.mean(
        [overlaps(enlarged(ahead, n), enlarged(back, steps - n)) for n in (0, steps // 2, steps)], 0
    )
    overlap *= np.where(first.labels[:, None] == last.labels, 1, _OTHER_LABEL)
    weaker = np.minimum(first.scores[:, None], last.scores).clip(_LEAST_SCORE)
    worth = (overlap > _SAME_OBJECT) * overlap * np.sqrt(np.nan_to_num(weaker))
    if first.ids is not None and last.ids is not None:  # a tracker's ids overrule the overlap
        tracked = (first.ids[:, None] >= 0) & (last.ids >= 0)
        same = tracked & (first.ids[:, None] == last.ids)
        worth[tracked | same.any(0) | same.any(1, keepdims=True)] = 0
        worth[same] = 1
    return best_pairs(worth)


def _join(before: Detections, after: Detections, links: _Links, share: float) -> Detections:
    """One frame's detections from those of both ends, at this share of the way to the second."""
    old, new = links.old, links.new
    if share > 0.5:
        return _join(after, before, links._replace(old=new, new=old), 1 - share)
    parts = [_blend(before[old], after[new], links, share)]
    for found, linked, distance in (before, old, share), (after, new, 1 - share):
        alone = found[np.delete(np.arange(len(found)), linked)]
        parts.append(alone.with_values(scores=alone.scores * (1 - distance**_FADE)))
    return Detections.concatenate(parts).by_score()


def _blend(near: Detections, far: Detections, links: _Links, share: float) -> Detections:
    """The mean of linked rows, in which the nearer end and the higher score count more.

    What can't be averaged, such as the label, is that of the nearer end. Masks that were bent
    are on their object already, and stay there. The others are stretched to the mean box.
    """
    scores = (1 - share) * near.scores + share * far.scores
    # Boxes that the flow did not follow are still at their ends, so only time may weigh them.
    merit = ((far.scores + _LEAST_SCORE) / (scores + _LEAST_SCORE) - 1) * (links.trust >= LOST)
    weights = (share * (1 + merit)).astype(np.float32)

    def mixed(own: Array, theirs: Array) -> Array:
        exact = own.astype(np.result_type(own, np.float32))  # NumPy is slow in half precision
        step = weights.reshape(-1, *[1] * (own.ndim - 1)) * (theirs - exact)
        return np.where(np.isnan(step), exact, exact + step).astype(np.result_type(own, np.float16))

    changes = {"boxes": mixed(near.boxes, far.boxes), "scores": scores}
    if near.has_masks and far.has_masks:
        near, far = (_regridded(own, links.bent, changes["boxes"]) for own in (near, far))
    for name in near.fields.keys() & far.fields.keys() if len(near) else ():
        own, theirs = near.fields[name].values, far.fields[name].values
        if near.fields[name].kind in (Kind.AVERAGED, Kind.MASK):
            changes[name] = mixed(own, theirs)
        elif near.fields[name].kind is Kind.POINTS:
            both = visible_points(own) & visible_points(theirs)
            changes[name] = np.where(both[..., None], mixed(own, theirs), own)
    return near.with_values(**changes)


def _in_picture(found: Detections, frame: Frame) -> Detections:
    """Clip the boxes, without squeezing their masks, and drop those that have left."""
    if frame.size is None:
        return found
    found = found[area(clip_to(found.boxes, frame.size)) > 0]
    boxes = clip_to(found.boxes, frame.size)
    if found.has_masks:
        found = _regridded(found, (boxes != found.boxes).any(1), boxes)
    return found.with_values(boxes=boxes)


def _regridded(found: Detections, rows: Array, boxes: Array) -> Detections:
    """With the masks of these rows on grids that span other boxes."""
    masks = found.masks.copy()
    masks[rows] = regrid(masks[rows], found.boxes[rows], boxes[rows])
    return found.with_masks(masks)
