"""Flicker, jitter and lag in video that has no labels.

Both measures take one frame at a time, and their memory does not grow with the video's length.
"""

from collections import deque
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ..core.boxes import Array, Size, area, centre, extent
from ..core.detections import Detections, visible_points
from ..core.frames import Frame, by_sequence
from ..core.overlap import best_pairs, overlaps
from .linking import VideoLinker, confident, shared_rows
from .shapes import mask_change

_LAG_SPAN = 4  # frames on each side over which an object's velocity is taken
_MOVING = 0.15  # box sizes that an object must travel in that time, which is well over its jitter
_LAG_IOU = 0.1  # low, so that a box that trails far behind is still counted
_LEAST_TRAVEL = 0.1  # box sizes: keeps a few noisy boxes in a still scene from deciding the lag


class VideoFigures(TypedDict):
    unsteadiness: float | None
    flicker: float | None
    jitter: float | None
    jitter_pixels: float | None
    landmark_jitter: float | None
    mask_jitter: float | None
    tracks: int
    boxes: int


class VideoSteadiness:
    """Flicker, and jitter as what is left after smooth motion.

    Flicker is appearances and disappearances for each frame of the tracks' lives. Jitter comes from
    second differences, which steady motion does not reach; noise of deviation σ gives σ.
    """

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold = score_threshold
        self._changes = self._steps = self._tracks = self._boxes = 0
        # For each jitter: its sum over the finished tracks, weighted by length, and the weight.
        self._totals = {name: np.zeros(2) for name in ("box", "pixels", "points", "mask")}
        self._start_video()

    def add(self, detections: Detections, size: Size | None = None) -> None:
        found, linker = confident(detections, self._threshold, size), self._linker
        before, unseen = linker.ids, linker.unseen
        ids = linker.add(found)
        self._end_tracks(np.setdiff1d(before, linker.ids, assume_unique=True))
        gaps = unseen[np.isin(before, ids)]
        appeared = (len(ids) - len(gaps)) * bool(self._recent)
        vanished = int((linker.unseen == 1).sum())
        # A return after a gap adds the frames in between, less the step counted when it vanished.
        self._changes += appeared + vanished + int((gaps > 0).sum())
        self._steps += appeared + vanished + int(np.maximum(gaps, 1).sum())
        self._tracks += len(ids) - len(gaps)
        self._boxes += len(ids)
        self._recent.append((ids, found))
        self._add_masks()
        self._add_bends()

    def end_video(self) -> None:
        """The next frame will be the first of another video."""
        self._end_tracks(self._linker.ids)
        self._start_video()

    def figures(self) -> VideoFigures:
        """End the video, and sum up all videos so far."""
        self.end_video()
        flicker = self._changes / self._steps if self._steps else None
        box, pixels, points, mask = (
            float(total / weight) if weight else None for total, weight in self._totals.values()
        )
        return {
            "unsteadiness": None if flicker is None or box is None else flicker + box,
            "flicker": flicker,
            "jitter": box,
            "jitter_pixels": pixels,
            "landmark_jitter": points,
            "mask_jitter": mask,
            "tracks": self._tracks,
            "boxes": self._boxes,
        }

    def _start_video(self) -> None:
        self._linker = VideoLinker()
        self._recent: deque[tuple[Array, Detections]] = deque(maxlen=3)
        # For each live track, the sums of squared second differences, with their counts.
        self._box_sums: dict[int, Array] = {}
        self._point_sums: dict[int, Array] = {}

    def _add_masks(self) -> None:
        (ids, found), (last_ids, last) = (
            self._recent[-1],
            self._recent[max(len(self._recent) - 2, 0)],
        )
        if found is not last and "masks" in found.fields and "masks" in last.fields:
            for old, new in zip(*shared_rows(last_ids, ids)):
                shift = centre(found.boxes[new]) - centre(last.boxes[old])
                moved = last.boxes[old] + np.tile(shift, 2)
                change = mask_change(last.masks[old], moved, found.masks[new], found.boxes[new])
                self._totals["mask"] += (change, 1) if np.isfinite(change) else 0

    def _add_bends(self) -> None:
        if len(self._recent) < 3:
            return
        rows = shared_rows(*(ids for ids, _ in self._recent))
        tracks = self._recent[0][0][rows[0]].tolist()
        if not tracks:
            return
        boxes = np.array([found.boxes[own] for (_, found), own in zip(self._recent, rows)], float)
        width, height = np.moveaxis(np.log(extent(boxes)), -1, 0)
        bends = np.column_stack(
            [
                _bend(centre(boxes)) / extent(boxes[1]),
                _bend((width + height) / 2),
                _bend(width - height),
                _bend(boxes),
                np.ones(len(tracks)),
            ]
        )
        _accumulate(self._box_sums, tracks, bends**2)
        points = [p[own] for (_, d), own in zip(self._recent, rows) if (p := d.points) is not None]
        if len(points) == 3:
            seen = visible_points(np.array(points)).all(0)
            moves = _bend(np.array(points, float)[..., :2]) / np.sqrt(area(boxes[1]))[:, None, None]
            squares = np.where(seen, (moves**2).sum(-1), 0)
            _accumulate(self._point_sums, tracks, np.stack([squares, seen], 1))

    def _end_tracks(self, tracks: Array) -> None:
        for track in tracks.tolist():
            if (sums := self._box_sums.pop(track, None)) is not None:
                noise, count = np.sqrt(sums[:-1] / sums[-1] / 6), sums[-1]
                self._totals["box"] += noise[:4].sum() * count, count
                self._totals["pixels"] += noise[4:].mean() * count, count
            if (sums := self._point_sums.pop(track, None)) is not None and sums[1].any():
                squares, counts = sums[:, sums[1] > 0]
                self._totals["points"] += np.sqrt(squares / counts / 6) @ counts, counts.sum()


class Lag:
    """How many frames the output sits behind the raw detections, along their motion.

    It is the distance by which the boxes trail, divided by the distance that their objects move in
    a frame, summed over the objects that clearly move. A negative value means running ahead.
    """

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold = score_threshold
        self._behind = self._travel = 0.0
        self._compared = False
        self.end_video()

    def add(self, raw: Detections, output: Detections) -> None:
        """Take the raw detections of the next frame, and the output for that same frame."""
        raw, output = (confident(found, self._threshold, None) for found in (raw, output))
        overlap = overlaps(raw, output)
        rows, columns = best_pairs(overlap * (overlap >= _LAG_IOU))
        offsets = np.full((len(raw), 4), np.nan)
        offsets[rows] = raw.boxes[rows] - output.boxes[columns]
        self._recent.append((self._linker.add(raw), raw.boxes.astype(float), offsets))
        if len(self._recent) == self._recent.maxlen:
            self._add_middle_frame()

    def end_video(self) -> None:
        self._linker = VideoLinker()
        self._recent: deque[tuple[Array, Array, Array]] = deque(maxlen=2 * _LAG_SPAN + 1)

    @property
    def frames(self) -> float | None:
        """The lag, which is 0 if nothing moves, and undefined if nothing could be followed."""
        return self._behind / max(self._travel, _LEAST_TRAVEL) if self._compared else None

    def _add_middle_frame(self) -> None:
        first, middle, last = (self._recent[n] for n in (0, _LAG_SPAN, -1))
        start, now, end = shared_rows(first[0], middle[0], last[0])
        sizes = np.sqrt(area(middle[1][now]))[:, None]
        moves, offsets = (last[1][end] - first[1][start]) / sizes, middle[2][now] / sizes
        distances = np.sqrt((moves**2).sum(1) / 2)  # of a corner, so that growth counts too
        followed = np.isfinite(offsets[:, 0])
        moving = followed & (distances > _MOVING)
        self._compared |= bool(followed.any())
        self._behind += float(((offsets * moves).sum(1)[moving] / 2 / distances[moving]).sum())
        self._travel += float(distances[moving].sum()) / (2 * _LAG_SPAN)


def video_steadiness(frames: Sequence[Frame], score_threshold: float | None) -> VideoFigures:
    measure = VideoSteadiness(score_threshold)
    for video in by_sequence(frames):
        for frame in video:
            measure.add(frame.detections, frame.size)
        measure.end_video()
    return measure.figures()


def lag(
    raw: Sequence[Frame], output: Sequence[Frame], score_threshold: float | None
) -> float | None:
    """`Lag` for two lists of the same frames."""
    measure, shown = Lag(score_threshold), {(f.sequence, f.index): f.detections for f in output}
    for video in by_sequence(raw):
        for frame in video:
            measure.add(
                frame.detections, shown.get((frame.sequence, frame.index), Detections.none())
            )
        measure.end_video()
    return measure.frames


def _bend(values: Array) -> Array:
    return values[0] - 2 * values[1] + values[2]


def _accumulate(sums: dict[int, Array], tracks: list[int], values: Array) -> None:
    for track, value in zip(tracks, values):
        sums[track] = sums.get(track, 0) + value
