"""What steadying can cost: objects that are shown late, and boxes that leave their detections.

Each measure compares a detector's raw detections with the output that was made from them.
"""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from ..core.boxes import Array, Size, clip_to, extent
from ..core.detections import Detections
from ..core.frames import Frame
from ..core.overlap import best_pairs, overlaps
from .stability import Scoring
from .trajectories import mean

_FIRST_FRAMES = 3  # in a row, in which the detector must find an object for it to count as late
_SAME_BOX_IOU = 0.3  # the least overlap of a detection and its output, if no `indices` pair them


class HarmFigures(TypedDict):
    late: float | None
    shake: float | None
    raw_shake: float | None


def harm(
    raw: Sequence[Frame], output: Sequence[Frame], score_threshold: float | None
) -> HarmFigures:
    """The share of late objects, and the shake, for two lists of the same labelled frames.

    An object is late if the output shows it in none of the first three frames in a row in which
    the raw detections do. Shake is the mean size of the second difference of an edge's error, in
    box sizes, over the frames in which both show the object. `raw_shake` is of the same frames.
    """
    objects, steps, before = _errors(raw, score_threshold)
    after = _errors(_beside(raw, output), score_threshold)[2]
    triples = np.arange(len(objects) - _FIRST_FRAMES + 1)[:, None] + np.arange(_FIRST_FRAMES)
    first, last = triples[:, 0], triples[:, -1]
    in_a_row = (objects[first] == objects[last]) & (steps[last] - steps[first] < _FIRST_FRAMES)
    triples = triples[in_a_row & np.isfinite(before[triples, 0]).all(1)]
    shown = np.isfinite(after[triples, 0])
    starts = np.unique(objects[triples[:, 0]], return_index=True)[1]
    raw_shake, shake = (
        mean(np.abs(np.diff(errors[triples[shown.all(1)]], 2, axis=1)).ravel())
        for errors in (before, after)
    )
    return {"late": mean(1.0 - shown[starts].any(1)), "shake": shake, "raw_shake": raw_shake}


class Stray:
    """The furthest that an edge of a box has moved from its confident detection, in box sizes.

    It needs no labels and takes one frame at a time. `furthest` is None until a box is compared.
    """

    def __init__(self, score_threshold: float | None) -> None:
        self._threshold = -np.inf if score_threshold is None else score_threshold
        self.furthest: float | None = None

    def add(self, raw: Detections, output: Detections, size: Size | None = None) -> None:
        """Take a frame's raw detections, and the output for that same frame.

        The output's `indices`, if it has them, must be rows of `raw`. With the picture's `size`,
        what lies outside the picture does not count.
        """
        rows, columns = _pairs(raw, output)
        confident = raw.scores[rows] >= self._threshold
        before, after = raw.boxes[rows[confident]], output.boxes[columns[confident]]
        moves = after - before if size is None else clip_to(after, size) - clip_to(before, size)
        if len(moves):
            furthest = float((np.abs(moves) / np.tile(extent(before), 2)).max())
            self.furthest = max(furthest, self.furthest or 0.0)


def stray(
    raw: Sequence[Frame], output: Sequence[Frame], score_threshold: float | None
) -> float | None:
    """`Stray` for two lists of the same frames."""
    measure = Stray(score_threshold)
    for before, after in zip(raw, _beside(raw, output)):
        measure.add(before.detections, after.detections, before.size)
    return measure.furthest


def _beside(raw: Sequence[Frame], output: Sequence[Frame]) -> list[Frame]:
    """The frames of `raw`, each with the output's detections for it."""
    shown = {(frame.sequence, frame.index): frame.detections for frame in output}
    none = Detections.none()
    return [frame.with_detections(shown.get((frame.sequence, frame.index), none)) for frame in raw]


def _errors(frames: Sequence[Frame], score_threshold: float | None) -> tuple[Array, Array, Array]:
    """For each label, sorted by object and time: its object, its frame, and its edges' errors."""
    parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 4)))]
    parts += _frame_errors(frames, score_threshold)
    objects, steps, errors = map(np.concatenate, zip(*parts))
    order = np.argsort(objects, kind="stable")
    return objects[order], steps[order], errors[order]


def _frame_errors(
    frames: Sequence[Frame], score_threshold: float | None
) -> Iterator[tuple[Array, Array, Array]]:
    sightings = Scoring(score_threshold=score_threshold).sightings(frames)
    for step, (frame, objects, detections, rows) in enumerate(sightings):
        boxes = np.vstack([detections.boxes, np.full(4, np.nan)])[rows]  # NaN where it is missed
        errors = (boxes - objects.boxes) / np.tile(extent(objects.boxes), 2)
        yield (frame.sequence << 32) + objects.ids, np.full(len(objects), step), errors


def _pairs(raw: Detections, output: Detections) -> tuple[Array, Array]:
    """The rows of the raw detections that are in the output, and their rows there."""
    if (indices := output.get("indices")) is not None:
        columns = np.flatnonzero(indices >= 0)
        return indices[columns], columns
    # A label may have been voted down, so labels are left out.
    overlap = overlaps(*(Detections(found.boxes, found.scores) for found in (raw, output)))
    return best_pairs(overlap**2 * (overlap >= _SAME_BOX_IOU))
