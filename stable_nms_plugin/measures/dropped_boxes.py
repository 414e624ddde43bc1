"""Which of the baseline's boxes a setting leaves out or adds, in video that has no labels.

A filter lowers flicker by dropping boxes. That is a gain if they were false, and a loss if they
were objects. Without labels, the two are told apart by how long the baseline keeps finding them.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from ..core.boxes import Array, extent
from ..core.detections import Detections
from ..core.frames import Frame, by_sequence
from ..core.overlap import assign, overlaps
from .linking import VideoLinker, confident, still_rows
from .trajectories import mean

#: A track is an object if the baseline finds it in this many frames, and is brief otherwise.
LASTING = 5
_FIRST_FRAMES = 3  # in a row; a track is late if it is shown in none of them
_SHOWN_IOU = 0.5
_DRIFT_SPAN = 10  # boxes of a track over which offsets are averaged, so that shake cancels
_TRACE_IOU = 0.3
_TRACE_SPAN = 3  # frames on each side in which a box of the baseline accounts for a setting's box


class DroppedFigures(TypedDict):
    """`brief`, `lost` and `added` are numbers of boxes, as shares of the baseline's."""

    brief: float | None
    lost: float | None
    added: float | None
    late_tracks: float | None
    drift: float | None


class Dropped(NamedTuple):
    """A box of the baseline that a setting does not show."""

    frame: Frame
    found: Detections
    brief: bool


class BaselineTracks:
    """The baseline's confident boxes, each with its track, in order of frames."""

    def __init__(self, frames: Sequence[Frame], score_threshold: float | None) -> None:
        self._threshold, self._frames = score_threshold, list[Frame]()
        found, ids = [], []
        for video in by_sequence(frames):
            linker = VideoLinker()
            self._frames += video
            for own in map(self._confident, video):
                ids.append((video[0].sequence << 32) + linker.add(own))
                found.append(_classless(own))
        counts, every = list(map(len, ids)), np.concatenate(ids)
        self._boxes, self._sequences = Detections.concatenate(found), every >> 32
        self._starts = np.cumsum([0, *counts])
        self._steps = np.repeat(np.arange(len(ids)), counts)
        _, self._tracks, lengths = np.unique(every, return_inverse=True, return_counts=True)
        self._lasting = lengths[self._tracks] >= LASTING
        self._openings = self._first_frames()

    def figures(self, output: Sequence[Frame]) -> DroppedFigures:
        offsets, added = self._compare(output)
        shown, count = np.isfinite(offsets[:, 0]), len(offsets)
        brief, lost = (int((~shown & kind).sum()) for kind in (~self._lasting, self._lasting))
        return {
            "brief": brief / count if count else None,
            "lost": lost / count if count else None,
            "added": added / count if count else None,
            "late_tracks": mean(1.0 - shown[self._openings].any(1)),
            "drift": _drift(self._tracks[shown], offsets[shown]),
        }

    def dropped(self, output: Sequence[Frame], most: int) -> list[Dropped]:
        """One box from each of the first `most` tracks of each kind that lose any."""
        missing, chosen = np.isnan(self._compare(output)[0][:, 0]), []
        for brief in True, False:
            rows = np.flatnonzero(missing & (self._lasting != brief))
            for row in np.sort(rows[np.unique(self._tracks[rows], return_index=True)[1]])[:most]:
                frame = self._frames[self._steps[row]]
                place = row - self._starts[self._steps[row]]
                chosen.append(Dropped(frame, self._confident(frame)[place], brief))
        return chosen

    def _confident(self, frame: Frame) -> Detections:
        return confident(frame.detections, self._threshold, frame.size)

    def _first_frames(self) -> Array:
        """For each lasting track, the rows of its first boxes in consecutive frames."""
        order = np.argsort(self._tracks, kind="stable")
        rows = order[np.arange(len(order) - _FIRST_FRAMES + 1)[:, None] + range(_FIRST_FRAMES)]
        first, last = rows[:, 0], rows[:, -1]
        in_a_row = self._steps[last] - self._steps[first] == _FIRST_FRAMES - 1
        rows = rows[in_a_row & (self._tracks[first] == self._tracks[last]) & self._lasting[first]]
        return rows[np.unique(self._tracks[rows[:, 0]], return_index=True)[1]]

    def _compare(self, output: Sequence[Frame]) -> tuple[Array, int]:
        """Each box's offsets in the output, NaN if it is dropped; and the number of boxes added.

        Several boxes may share one in the output, since a duplicate that is removed is no loss.
        But each accounts for only one, or a box that lingers in a crowd would go unnoticed.
        """
        shown = {(f.sequence, f.index): _classless(self._confident(f)) for f in output}
        offsets, added, nothing = [], 0, _classless(Detections.none())
        for step, frame in enumerate(self._frames):
            own = shown.get((frame.sequence, frame.index), nothing)
            found = self._boxes[self._starts[step] : self._starts[step + 1]]
            overlap = overlaps(found, own)
            offsets.append(_offsets(found.boxes, own, overlap))
            own, overlap = own[~own.still], overlap[:, ~own.still]  # these may be missed for long
            if len(assign(overlap, _TRACE_IOU)[0]) < len(own):
                added += len(own) - len(assign(overlaps(self._traces(step), own), _TRACE_IOU)[0])
        return np.concatenate(offsets), added

    def _traces(self, step: int) -> Detections:
        """For each track, its nearest box in time, if it has one within a few frames."""
        last = min(step + _TRACE_SPAN + 1, len(self._frames))
        rows = np.arange(self._starts[max(step - _TRACE_SPAN, 0)], self._starts[last])
        rows = rows[np.argsort(np.abs(self._steps[rows] - step), kind="stable")]
        rows = rows[np.unique(self._tracks[rows], return_index=True)[1]]
        return self._boxes[rows[self._sequences[rows] == self._frames[step].sequence]]


def _offsets(boxes: Array, others: Detections, overlap: Array) -> Array:
    """From each box's edges to those of the closest of the others, in box sizes."""
    offsets, near = np.full(boxes.shape, np.nan), overlap.max(1, initial=0) >= _SHOWN_IOU
    if near.any():
        closest = others[overlap[near].argmax(1)]
        moves = (closest.boxes - boxes[near]) * ~closest.still[:, None]  # a locked box is no drift
        offsets[near] = moves / np.tile(extent(boxes[near]), 2)
    return offsets


def _drift(tracks: Array, offsets: Array) -> float | None:
    """The mean size of the offset that is left when a track's consecutive ones are averaged."""
    order = np.argsort(tracks, kind="stable")
    tracks, sums = tracks[order], np.cumsum(offsets[order], 0)
    within = tracks[_DRIFT_SPAN:] == tracks[:-_DRIFT_SPAN]
    return mean(np.abs(sums[_DRIFT_SPAN:] - sums[:-_DRIFT_SPAN])[within].ravel() / _DRIFT_SPAN)


def _classless(found: Detections) -> Detections:
    """A box whose class was voted down is still shown."""
    return Detections(found.boxes, found.scores, still=still_rows(found))
