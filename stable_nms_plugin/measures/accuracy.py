"""COCO's twelve accuracy figures. The tests hold them to pycocotools.

They are computed here because a bootstrap needs AP under a weight for each image, hundreds of times
for each setting, and pycocotools can only start again from the boxes.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TypedDict, cast

import numpy as np

from ..core.boxes import Array, area
from ..core.detections import Detections
from ..core.frames import Frame, Role
from ..core.jit import kernel
from ..core.overlap import overlaps
from .matching import COCO_THRESHOLDS, close_pairs, contenders, match_in_order
from .trajectories import mean

SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_RANGES = np.array([(0, 1e10), *SIZES.values()])
_RECALLS = np.linspace(0, 1, 101)
_HIT, _EXCUSED = 0, 1
_MOST_DETECTIONS = 100
_AP, _AR = 0, 1

# name: AP or AR, row of _RANGES, detections of a class in a frame, IoU thresholds
FIGURES = {
    "AP": (_AP, 0, 100, slice(None)),
    "AP50": (_AP, 0, 100, slice(0, 1)),
    "AP75": (_AP, 0, 100, slice(5, 6)),
    **{f"AP{size}": (_AP, row, 100, slice(None)) for row, size in enumerate("sml", 1)},
    **{f"AR{limit}": (_AR, 0, limit, slice(None)) for limit in (1, 10, 100)},
    **{f"AR{size}": (_AR, row, 100, slice(None)) for row, size in enumerate("sml", 1)},
}


class Accuracy(TypedDict):
    AP: float | None
    AP50: float | None
    AP75: float | None
    APs: float | None
    APm: float | None
    APl: float | None
    AR1: float | None
    AR10: float | None
    AR100: float | None
    ARs: float | None
    ARm: float | None
    ARl: float | None
    frames: list[dict[str, float | None]]


def accuracy(frames: Sequence[Frame], score_threshold: float | None = None) -> Accuracy:
    """The twelve figures as means over the groups of frames, and each group's under `frames`."""
    return MatchedDetections(frames, score_threshold).figures()


class MatchedDetections:
    """Whether each detection is right, for every IoU threshold and range of sizes."""

    def __init__(
        self, frames: Sequence[Frame], score_threshold: float | None = None, empty: bool = False
    ) -> None:
        """With `empty`, the caller gives each frame to `add`, in order of time."""
        most: Counter[int] = Counter()
        for frame in frames:
            most[frame.group] += len(frame.detections)
        self._rows = {group: _Rows(most[group]) for group in sorted(most)}
        self.sequences = max((frame.sequence for frame in frames), default=0) + 1
        for frame in [] if empty else sorted(frames, key=lambda f: (f.sequence, f.index)):
            self.add(frame, contenders(frame, score_threshold))

    def add(self, frame: Frame, detections: Detections) -> None:
        """`detections` are the frame's `contenders`."""
        self._rows[frame.group].add(frame, detections)

    @cached_property
    def groups(self) -> list["_Group"]:
        return list(map(_Group, self._rows.values()))

    def figures(self) -> Accuracy:
        each = [group.figures(np.ones(self.sequences)) for group in self.groups]
        means = {name: mean(np.array([one[name] for one in each], float)) for name in FIGURES}
        return cast(Accuracy, {**means, "frames": each})

    def weighted_ap(self, weights: Array) -> float | None:
        """AP as if sequence `i` had been there `weights[i]` times."""
        each = [mean(group.table(weights, 0, 100)[_AP].ravel()) for group in self.groups]
        return mean(np.array(each, float))

    def at_half_overlap(self) -> tuple[Array, Array, Array, Array]:
        """The detections' scores, labels and correctness at IoU 0.5, and the objects' labels."""
        parts = []
        for group in self.groups:
            hit, excused = (group.verdicts[0] & 1).astype(bool)
            objects = group.classes[group.object_classes[group.object_counts[0]]]
            parts.append((group.scores[~excused], group.labels[~excused], hit[~excused], objects))
        scores, labels, correct, objects = map(np.concatenate, zip(*parts))
        return scores, labels, correct, objects


class _Rows:
    """The detections of some frames, as they arrive.

    `verdicts[size, _HIT or _EXCUSED, detection]` has one bit for each IoU threshold. The columns
    are filled in place and have narrow types, because a data set can have millions of rows.
    """

    def __init__(self, most: int) -> None:
        self.scores, self.ranks = np.empty(most), np.empty(most, np.uint8)
        self.labels, self.sequences = np.empty(most, np.int32), np.empty(most, np.int32)
        self.verdicts = np.empty((len(_RANGES), 2, most), np.uint16)
        self.objects: list[tuple[Array, Array, Array]] = []  # labels, counts and sequences
        self.end = 0

    def add(self, frame: Frame, detections: Detections) -> None:
        truth = frame.labelled[np.flatnonzero(frame.labelled.roles <= Role.CROWD.value)]
        crowd = truth.roles == Role.CROWD.value
        counts = _in_ranges(truth.areas) & (truth.roles == Role.OBJECT.value)
        in_range, overlap = _in_ranges(area(detections.boxes)), overlaps(detections, truth, crowd)
        rows = slice(self.end, self.end + len(detections))
        self.verdicts[..., rows] = _judge(overlap, in_range, counts, crowd)
        self.scores[rows], self.labels[rows] = detections.scores, detections.labels
        self.ranks[rows] = np.minimum(_ranks(self.labels[rows]), _MOST_DETECTIONS)
        self.sequences[rows], self.end = frame.sequence, rows.stop
        sequences = np.full(len(truth), frame.sequence, np.int32)
        self.objects.append((truth.labels.astype(np.int32), counts, sequences))


class _Group:
    """The same rows, sorted in place by label and then by falling score."""

    def __init__(self, rows: _Rows) -> None:
        end, columns = rows.end, list[Array]([rows.scores, rows.labels, rows.ranks, rows.sequences])
        order = np.lexsort((-rows.scores[:end], rows.labels[:end]))
        for column in [*columns, *rows.verdicts.reshape(2 * len(_RANGES), len(rows.scores))]:
            column[:end] = column[order]
        self.scores, self.labels, self.ranks, self.sequences, self.verdicts = (
            column[..., :end] for column in (*columns, rows.verdicts)
        )
        object_labels, self.object_counts, self.object_sequences = (
            np.concatenate(parts, -1) for parts in zip(*rows.objects)
        )
        rows.objects.clear()
        self.classes: Array = np.unique(object_labels)
        self.object_classes = np.searchsorted(self.classes, object_labels).astype(np.int32)
        self.starts: Array = np.searchsorted(self.labels, self.classes, "left")
        self.ends: Array = np.searchsorted(self.labels, self.classes, "right")

    def table(self, weights: Array, size: int, limit: int) -> Array:
        """AP and AR by IoU threshold and class, NaN for a class with no objects."""
        counted = weights[self.object_sequences] * self.object_counts[size]
        objects = np.bincount(self.object_classes, counted, len(self.starts)).astype(np.float64)
        votes = weights[self.sequences] * (self.ranks < limit)
        hits, excused = self.verdicts[size]
        return _integrate(hits, excused, votes, self.starts, self.ends, objects)

    def figures(self, weights: Array) -> dict[str, float | None]:
        tables = {key: self.table(weights, *key) for key in {f[1:3] for f in FIGURES.values()}}
        return {
            name: mean(tables[size, limit][kind, thresholds].ravel())
            for name, (kind, size, limit, thresholds) in FIGURES.items()
        }


def _in_ranges(areas: Array) -> Array:
    return (areas >= _RANGES[:, :1]) & (areas <= _RANGES[:, 1:])


def _ranks(labels: Array) -> Array:
    """How many earlier rows have the same label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return ranks


@kernel
def _judge(overlap: Array, in_range: Array, counts: Array, crowd: Array) -> Array:
    verdicts = np.zeros((len(counts), 2, len(overlap)), np.uint16)
    pairs = close_pairs(overlap, COCO_THRESHOLDS[0])
    for size in range(len(counts)):
        ignored = ~counts[size]
        for level, threshold in enumerate(COCO_THRESHOLDS):
            for row, column in enumerate(match_in_order(overlap, pairs, threshold, ignored, crowd)):
                if column >= 0:
                    verdicts[size, _EXCUSED if ignored[column] else _HIT, row] |= 1 << level
                elif not in_range[size, row]:
                    verdicts[size, _EXCUSED, row] |= 1 << level
    return verdicts


@kernel
def _integrate(
    hit: Array, excused: Array, votes: Array, starts: Array, ends: Array, objects: Array
) -> Array:
    table = np.full((2, len(COCO_THRESHOLDS), len(objects)), np.nan)
    precision = np.zeros(len(_RECALLS))
    for level in range(len(COCO_THRESHOLDS)):
        for label in range(len(objects)):
            if objects[label] == 0:
                continue
            precision[:] = 0
            hits, judged, step = 0.0, 0.0, 0
            for row in range(starts[label], ends[label]):
                judged += votes[row] * (1 - (excused[row] >> level & 1))
                if hit[row] >> level & 1 and votes[row] > 0:
                    hits += votes[row]
                    while step + 1 < len(_RECALLS) and _RECALLS[step + 1] <= hits / objects[label]:
                        step += 1
                    precision[step] = max(precision[step], hits / judged)
            for step in range(len(_RECALLS) - 2, -1, -1):
                precision[step] = max(precision[step], precision[step + 1])
            table[_AP, level, label] = precision.mean()
            table[_AR, level, label] = hits / objects[label]
    return table
