"""Flicker and jitter in video that has no labels.

The measure takes one frame at a time, and its memory does not grow with the video's length.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array, Size, area
from ..core.detections import Detections, visible_points
from ..core.frames import Frame, by_sequence
from ..core.jit import in_place_kernel
from .linking import VideoLinker, confident, shared_rows
from .sums import Sums, figure_of
from .unlabelled import TrackFigures

# A track's row holds its last two boxes and the sums of their squared bends, each as the centre,
# the scale, the ratio and the four edges. Three counts of frames follow.
_VALUES = 8
_OLDER, _LAST, _SQUARES = range(0, 3 * _VALUES, _VALUES)
_BENDS, _IN_A_ROW, _UNSEEN, _COLUMNS = range(3 * _VALUES, 3 * _VALUES + 4)
_CHANGES, _STEPS, _TRACKS, _BOXES = range(4)
_JITTERS = "jitter", "jitter_pixels", "keypoint_jitter"


class _Seen(NamedTuple):
    ids: Array
    found: Detections
    time: float | None


class VideoFigures(TrackFigures):
    boxes: int


class VideoSteadiness:
    """Flicker, and jitter as what is left after smooth motion.

    Flicker is appearances and disappearances for each frame of the tracks' lives. Jitter comes from
    second differences, which steady motion does not reach; noise of deviation σ gives σ.
    """

    _tracks: Array

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold = score_threshold
        self._counts = np.zeros(4, np.int64)
        # For each jitter: its sum over the finished tracks, weighted by length, and the weight.
        self._totals = {name: np.zeros(2) for name in _JITTERS}
        self._start_video()

    def add(
        self, detections: Detections, size: Size | None = None, time: float | None = None
    ) -> None:
        """Take the next frame. With its `time`, in any unit, a dropped frame adds no jitter."""
        found, linker, recent = (
            confident(detections, self._threshold, size),
            self._linker,
            self._recent,
        )
        before, ids = linker.ids, linker.add(found)
        self._end_tracks(before, ~linker.kept)
        recent.append(_Seen(ids, found, time))
        born = np.zeros((len(linker.ids) - np.count_nonzero(linker.kept), _COLUMNS))
        self._tracks = np.concatenate([self._tracks[linker.kept], born])
        weights = _bend_weights([seen.time for seen in recent])
        boxes = np.ascontiguousarray(found.boxes, np.float64)
        _advance(self._tracks, linker.rows, boxes, weights, len(recent) > 1, self._counts)
        if len(recent) == 3 and all(seen.found.points is not None for seen in recent):
            self._add_points(weights)

    def end_video(self) -> None:
        """The next frame will be the first of another video."""
        self._end_tracks(self._linker.ids, np.ones(len(self._tracks), bool))
        self._start_video()

    def sums(self) -> Sums:
        """End the video, and sum up all videos so far."""
        self.end_video()
        sums = {"flicker": self._counts[[_CHANGES, _STEPS]]} | self._totals
        return {name: pair.tolist() for name, pair in sums.items() if pair[1]}

    def figures(self) -> VideoFigures:
        sums = self.sums()
        flicker, box, pixels, points = (figure_of(sums, name) for name in ("flicker", *_JITTERS))
        tracks, boxes = self._counts[[_TRACKS, _BOXES]].tolist()
        return {
            "unsteadiness": None if flicker is None or box is None else flicker + box,
            "flicker": flicker,
            "jitter": box,
            "jitter_pixels": pixels,
            "keypoint_jitter": points,
            "tracks": tracks,
            "boxes": boxes,
        }

    def _start_video(self) -> None:
        self._linker = VideoLinker()
        self._recent: deque[_Seen] = deque(maxlen=3)
        self._tracks = np.zeros((0, _COLUMNS))  # a row for each of the linker's tracks
        # For each live track, the sums of its points' squared bends, with their counts.
        self._point_sums: dict[int, Array] = {}

    def _add_points(self, weights: Array) -> None:
        rows = shared_rows(*(seen.ids for seen in self._recent))
        if not len(rows[0]):
            return
        found = [seen.found[own] for seen, own in zip(self._recent, rows)]
        points = np.array([one.points for one in found], float)
        visible = visible_points(points).all(0)
        bends = np.tensordot(weights, points[..., :2], 1)
        squares = np.where(visible, (bends**2).sum(-1) / area(found[1].boxes)[:, None], 0)
        tracks = self._recent[0].ids[rows[0]].tolist()
        for track, sums in zip(tracks, np.stack([squares, visible], 1)):
            self._point_sums[track] = self._point_sums.get(track, 0) + sums

    def _end_tracks(self, ids: Array, ended: Array) -> None:
        _add_noise(self._tracks, ended, self._totals["jitter"], self._totals["jitter_pixels"])
        for track in ids[ended].tolist() if self._point_sums else ():
            if (sums := self._point_sums.pop(track, None)) is not None and sums[1].any():
                squares, counts = sums[:, sums[1] > 0]
                self._totals["keypoint_jitter"] += np.sqrt(squares / counts) @ counts, counts.sum()


def video_steadiness(frames: Sequence[Frame], score_threshold: float | None) -> VideoFigures:
    measure = VideoSteadiness(score_threshold)
    for video in by_sequence(frames):
        for frame in video:
            time = frame.index if frame.time is None else frame.time
            measure.add(frame.detections, frame.size, time)
        measure.end_video()
    return measure.figures()


def _bend_weights(times: list[float | None]) -> Array:
    """The weights of three frames that cancel steady motion, and leave noise at its own size."""
    known = [time for time in times if time is not None]
    first, second = 1.0, 1.0
    if len(known) == 3 and known[0] < known[1] < known[2]:
        first, second = known[1] - known[0], known[2] - known[1]
    weights = second, -first - second, first
    return np.array(weights) / math.hypot(*weights)


@in_place_kernel
def _advance(
    tracks: Array, rows: Array, boxes: Array, weights: Array, started: bool, counts: Array
) -> None:
    """Give the tracks at `rows` their next boxes. `started` is false in a video's first frame."""
    for track in tracks:
        track[_UNSEEN] += 1
    for row, box in zip(rows, boxes):
        track = tracks[row]
        gap = int(track[_UNSEEN]) - 1
        if track[_IN_A_ROW] == 0:
            counts[_CHANGES] += started
            counts[_STEPS] += started
            counts[_TRACKS] += 1
        else:  # a return adds the frames in between, less the step counted when it vanished
            counts[_CHANGES] += gap > 0
            counts[_STEPS] += max(gap, 1)
        track[_IN_A_ROW], track[_UNSEEN] = 1 if gap else track[_IN_A_ROW] + 1, 0
        width, height = box[2] - box[0], box[3] - box[1]
        x, y, scale = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2, np.log(width * height) / 2
        values = x, y, scale, np.log(width / height), box[0], box[1], box[2], box[3]
        sizes = track[_LAST + 6] - track[_LAST + 4], track[_LAST + 7] - track[_LAST + 5]
        for column in range(_VALUES):
            older, last, value = track[_OLDER + column], track[_LAST + column], values[column]
            if track[_IN_A_ROW] >= 3:
                bend = weights[0] * older + weights[1] * last + weights[2] * value
                track[_SQUARES + column] += (bend / sizes[column] if column < 2 else bend) ** 2
            track[_OLDER + column], track[_LAST + column] = last, value
        track[_BENDS] += track[_IN_A_ROW] >= 3
    for track in tracks:
        counts[_CHANGES] += track[_UNSEEN] == 1
        counts[_STEPS] += track[_UNSEEN] == 1
    counts[_BOXES] += len(rows)


@in_place_kernel
def _add_noise(tracks: Array, ended: Array, box: Array, pixels: Array) -> None:
    for row in range(len(tracks)):
        count = tracks[row, _BENDS]
        if ended[row] and count:
            for column in range(4):
                box[0] += np.sqrt(tracks[row, _SQUARES + column] * count)
                pixels[0] += np.sqrt(tracks[row, _SQUARES + 4 + column] * count) / 4
            box[1] += count
            pixels[1] += count
