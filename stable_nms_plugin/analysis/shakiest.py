"""The object of a video whose box shakes most, for the report's plot and clip."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, area
from ..core.detections import Detections
from ..core.frames import Frame, by_sequence
from ..core.overlap import overlaps
from ..measures.linking import VideoLinker, confident
from .record import Box, Shakiest

_WINDOW = 75  # frames
_LONG_ENOUGH = 25  # frames in which an object must be seen to be preferred
_BOXES_SEARCHED = 30_000  # keeps the search quick in crowds and in long videos
_SAME_OBJECT = 0.3
_LEAP = 0.35  # box sizes by which an edge may move in one step


class _Track(NamedTuple):
    places: Array  # the positions of its frames
    boxes: Array


def shakiest_object(
    before: Sequence[Frame], after: Sequence[Frame], confidence: float | None
) -> Shakiest | None:
    """Its frames, with its box in each under both settings; None stands for a missing box."""
    budget, choices = _BOXES_SEARCHED, []
    for video in by_sequence(before):
        for start in range(0, len(video), _WINDOW):
            if budget > 0:
                window = video[start : start + _WINDOW]
                tracks = _tracks(window, confidence)
                budget -= sum(len(track.places) for track in tracks)
                choices += [(window, track) for track in tracks if len(track.places) > 2]
    if not choices:
        return None
    length = min(max(len(track.places) for _, track in choices), _LONG_ENOUGH)
    window, (seen, boxes) = max(
        (choice for choice in choices if len(choice[1].places) >= length),
        key=lambda choice: _shake(choice[1].boxes),
    )
    shown = {(frame.sequence, frame.index): frame for frame in after}
    track = dict(zip(seen.tolist(), boxes.round(2).tolist()))
    places = range(seen[0], seen[-1] + 1)
    path = np.column_stack([np.interp(places, seen, edge) for edge in boxes.T])
    frames = [window[place] for place in places]
    return {
        "sequence": frames[0].sequence,
        "frames": [frame.index for frame in frames],
        "boxes": [
            [track.get(place) for place in places],
            [
                _nearest(shown.get((f.sequence, f.index)), box, confidence)
                for f, box in zip(frames, path)
            ],
        ],
    }


def _tracks(frames: Sequence[Frame], confidence: float | None) -> list[_Track]:
    """A track is cut where its box leaps, because it has probably passed to another object."""
    linker, found = VideoLinker(), [confident(f.detections, confidence, f.size) for f in frames]
    ids = np.concatenate([linker.add(one) for one in found])
    order = np.argsort(ids, kind="stable")
    places = np.repeat(np.arange(len(frames)), list(map(len, found)))[order]
    boxes = np.concatenate([one.boxes for one in found], dtype=float)[order]
    leaps = np.abs(np.diff(boxes, axis=0)).max(1) > _LEAP * np.sqrt(area(boxes[:-1]))
    cuts = np.flatnonzero(leaps | (np.diff(ids[order]) > 0)) + 1
    return list(map(_Track, np.split(places, cuts), np.split(boxes, cuts)))


def _shake(boxes: Array) -> float:
    bends = np.abs(np.diff(boxes, 2, axis=0)).sum(1)
    return float(np.median(bends) / np.sqrt(np.median(area(boxes))))


def _nearest(frame: Frame | None, box: Array, confidence: float | None) -> Box | None:
    found = frame.detections.at_least(confidence) if frame else Detections.none()
    (overlap,) = overlaps(Detections([box], [1]), Detections(found.boxes, found.scores))
    if overlap.max(initial=0) < _SAME_OBJECT:
        return None
    return found.boxes[overlap.argmax()].astype(float).round(2).tolist()
