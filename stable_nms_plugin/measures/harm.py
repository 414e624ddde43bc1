"""What steadying can cost: objects that are shown late, and boxes that leave their detections.

Each measure compares a detector's raw detections with the output that was made from them.
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from ..core.boxes import Array, Size, clip_to, extent
from ..core.detections import Detections
from ..core.frames import Frame, beside
from ..core.jit import kernel
from ..core.overlap import best_pairs, overlaps
from .linking import still_rows
from .stability import Scoring
from .sums import Sums
from .trajectories import Sighting

_SAME_BOX_IOU = 0.3  # the least overlap of a detection and its output, if no `indices` pair them


class HarmFigures(TypedDict):
    late: float | None
    shake: float | None
    raw_shake: float | None


class EdgeErrors:
    """How far each edge of a box is from its label's, in box sizes, for every label in turn.

    It takes the sightings of one run in order. Two runs of the same labels can then be compared.
    """

    def __init__(self) -> None:
        self._objects, self._errors = [np.zeros(0, np.int64)], [np.zeros((0, 4))]

    def add(self, sighting: Sighting) -> None:
        frame, objects, detections, rows = sighting
        if len(objects):
            self._objects.append((frame.sequence << 32) + objects.ids.astype(np.int64))
            boxes = np.ascontiguousarray(detections.boxes, np.float64)
            self._errors.append(_edge_errors(boxes, rows, objects.boxes))

    def harm(self, output: "EdgeErrors") -> HarmFigures:
        """The figures of `harm`, with these errors as the raw ones."""
        objects = np.concatenate(self._objects)
        steps = np.repeat(np.arange(len(self._objects), dtype=np.int32), [*map(len, self._objects)])
        before = np.concatenate(self._errors)
        after = before if output is self else np.concatenate(output._errors)
        order = np.argsort(objects, kind="stable")
        found, late, edges, raw_bends, bends = _harm(order, objects, steps, before, after)
        return {
            "late": late / found if found else None,
            "shake": bends / edges if edges else None,
            "raw_shake": raw_bends / edges if edges else None,
        }


def harm(
    raw: Sequence[Frame], output: Sequence[Frame], score_threshold: float | None
) -> HarmFigures:
    """The share of late objects, and the shake, for two lists of the same labelled frames.

    An object is late if the output shows it in none of the first three frames in a row in which
    the raw detections do. Shake is the mean size of the second difference of an edge's error, in
    box sizes, over the frames in which both show the object. `raw_shake` is of the same frames.
    """
    before, after = EdgeErrors(), EdgeErrors()
    for errors, frames in (before, raw), (after, beside(raw, output)):
        for sighting in Scoring(score_threshold=score_threshold).sightings(frames):
            errors.add(sighting)
    return before.harm(after)


class Stray:
    """The furthest that an edge of a box has moved from its confident detection, in box sizes.

    It needs no labels and takes one frame at a time. `furthest` is None until a box is compared.
    Still objects are left out, since there it is the detection that strays.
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
        confident = (raw.scores[rows] >= self._threshold) & ~still_rows(output)[columns]
        before, after = raw.boxes[rows[confident]], output.boxes[columns[confident]]
        moves = after - before if size is None else clip_to(after, size) - clip_to(before, size)
        if len(moves):
            furthest = float((np.abs(moves) / np.tile(extent(before), 2)).max())
            self.furthest = max(furthest, self.furthest or 0.0)
        elif (raw.scores[rows] >= self._threshold).any():
            self.furthest = self.furthest or 0.0

    def sums(self) -> Sums:
        return {} if self.furthest is None else {"stray": [self.furthest, 1]}


def stray(
    raw: Sequence[Frame], output: Sequence[Frame], score_threshold: float | None
) -> float | None:
    """`Stray` for two lists of the same frames."""
    measure = Stray(score_threshold)
    for before, after in zip(raw, beside(raw, output)):
        measure.add(before.detections, after.detections, before.size)
    return measure.furthest


@kernel
def _edge_errors(boxes: Array, rows: Array, labels: Array) -> Array:
    """NaN stands for a label that was missed."""
    errors = np.full((len(rows), 4), np.nan)
    for place, row in enumerate(rows):
        for edge in range(4 if row >= 0 else 0):
            size = labels[place, 2 + edge % 2] - labels[place, edge % 2]
            errors[place, edge] = (boxes[row, edge] - labels[place, edge]) / size
    return errors


@kernel
def _harm(
    order: Array, objects: Array, steps: Array, before: Array, after: Array
) -> tuple[int, int, int, float, float]:
    """The objects found and those that are late; the edges compared, and the sums of their bends.

    `order` sorts the labels by object and then by time.
    """
    found, late, edges, raw_bends, bends, opened = 0, 0, 0, 0.0, 0.0, -1
    for place in range(len(order) - 2):
        a, b, c = order[place], order[place + 1], order[place + 2]
        if objects[a] != objects[c] or steps[c] - steps[a] > 2:
            continue
        if np.isnan(before[a, 0] + before[b, 0] + before[c, 0]):
            continue
        if opened < 0 or objects[opened] != objects[a]:
            opened, found = a, found + 1
            late += np.isnan(after[a, 0]) and np.isnan(after[b, 0]) and np.isnan(after[c, 0])
        if not np.isnan(after[a, 0] + after[b, 0] + after[c, 0]):
            edges += 4
            for edge in range(4):
                raw_bends += abs(before[a, edge] - 2 * before[b, edge] + before[c, edge])
                bends += abs(after[a, edge] - 2 * after[b, edge] + after[c, edge])
    return found, late, edges, raw_bends, bends


def _pairs(raw: Detections, output: Detections) -> tuple[Array, Array]:
    """The rows of the raw detections that are in the output, and their rows there."""
    if (indices := output.get("indices")) is not None:
        columns = np.flatnonzero(indices >= 0)
        return indices[columns], columns
    # A label may have been voted down, so labels are left out.
    overlap = overlaps(Detections(raw.boxes, raw.scores), Detections(output.boxes, output.scores))
    return best_pairs(overlap**2 * (overlap >= _SAME_BOX_IOU))
