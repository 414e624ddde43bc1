"""The object of a video whose box shakes most, for the report's plot and clip."""

from collections.abc import Sequence

import numpy as np

from ..core.boxes import Array, area
from ..core.detections import Detections
from ..core.frames import Frame, by_sequence
from ..core.overlap import overlaps
from ..measures.linking import VideoLinker, confident
from .record import Record

_WINDOW = 75  # frames
_LONG_ENOUGH = 25  # frames in which an object must be seen to be preferred
_BOXES_SEARCHED = 30_000  # keeps the search quick in crowds and in long videos
_SAME_OBJECT = 0.3
_LEAP = 0.35  # box sizes by which an edge may move in one step

_Track = dict[int, Array]  # a box for each position in its video


def shakiest_object(
    before: Sequence[Frame], after: Sequence[Frame], confidence: float | None
) -> Record | None:
    """Its frames, with its box in each under both settings; None stands for a missing box."""
    budget, choices = _BOXES_SEARCHED, []
    for video in by_sequence(before):
        for start in range(0, len(video), _WINDOW):
            if budget > 0:
                window = video[start : start + _WINDOW]
                tracks = _tracks(window, confidence)
                budget -= sum(map(len, tracks))
                choices += [(_shake(track), window, track) for track in tracks if len(track) > 2]
    if not choices:
        return None
    _, window, track = max(choices, key=lambda one: (min(len(one[2]), _LONG_ENOUGH), one[0]))
    shown = {(frame.sequence, frame.index): frame for frame in after}
    seen, boxes = list(track), np.array(list(track.values()))
    places = range(seen[0], seen[-1] + 1)
    path = np.column_stack([np.interp(places, seen, edge) for edge in boxes.T])
    frames = [window[place] for place in places]
    return {
        "sequence": frames[0].sequence,
        "frames": [frame.index for frame in frames],
        "boxes": [
            [track[place].round(2) if place in track else None for place in places],
            [
                _nearest(shown.get((f.sequence, f.index)), box, confidence)
                for f, box in zip(frames, path)
            ],
        ],
    }


def _tracks(frames: Sequence[Frame], confidence: float | None) -> list[_Track]:
    """A track is cut where its box leaps, because it has probably passed to another object."""
    linker, tracks, open_tracks = VideoLinker(), list[_Track](), dict[int, _Track]()
    for place, frame in enumerate(frames):
        found = confident(frame.detections, confidence, frame.size)
        for number, box in zip(linker.add(found).tolist(), found.boxes.astype(float)):
            last = next(reversed(open_tracks.get(number, {}).values()), None)
            if last is None or (np.abs(box - last) > _LEAP * np.sqrt(area(last))).any():
                tracks.append({})
                open_tracks[number] = tracks[-1]
            open_tracks[number][place] = box
    return tracks


def _shake(track: _Track) -> float:
    boxes = np.array(list(track.values()))
    bends = np.abs(np.diff(boxes, 2, axis=0)).sum(1)
    return float(np.median(bends) / np.sqrt(np.median(area(boxes))))


def _nearest(frame: Frame | None, box: Array, confidence: float | None) -> Array | None:
    found = frame.detections.at_least(confidence) if frame else Detections.none()
    (overlap,) = overlaps(Detections([box], [1]), Detections(found.boxes, found.scores))
    if overlap.max(initial=0) < _SAME_OBJECT:
        return None
    return found.boxes[overlap.argmax()].astype(float).round(2)
