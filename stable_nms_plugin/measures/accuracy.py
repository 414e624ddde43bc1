"""COCO's twelve accuracy figures. The tests hold them to pycocotools.

They are computed here because a bootstrap needs AP under a weight for each image, hundreds of times
for each setting, and pycocotools can only start again from the boxes.
"""

from collections.abc import Sequence
from typing import TypedDict, cast

import numpy as np

from ..core.boxes import Array, area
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
_FIGURES = {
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

    def __init__(self, frames: Sequence[Frame], score_threshold: float | None = None) -> None:
        groups: dict[int, list[Frame]] = {}
        for frame in sorted(frames, key=lambda f: (f.group, f.sequence, f.index)):
            groups.setdefault(frame.group, []).append(frame)
        self.groups = [_Group(group, score_threshold) for group in groups.values()]
        self.sequences = max((frame.sequence for frame in frames), default=0) + 1

    def figures(self) -> Accuracy:
        each = [group.figures(np.ones(self.sequences)) for group in self.groups]
        means = {name: mean(np.array([one[name] for one in each], float)) for name in _FIGURES}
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


class _Group:
    """The detections of some frames, sorted by label and then by falling score.

    `verdicts[size, _HIT or _EXCUSED, detection]` has one bit for each IoU threshold. The columns
    are filled in place and have narrow types, because a data set can have millions of rows.
    """

    def __init__(self, frames: list[Frame], score_threshold: float | None) -> None:
        most = sum(len(frame.detections) for frame in frames)
        scores, ranks = np.empty(most), np.empty(most, np.uint8)
        labels, sequences = np.empty(most, np.int32), np.empty(most, np.int32)
        verdicts = np.empty((len(_RANGES), 2, most), np.uint16)
        labelled, end = [], 0
        for frame in frames:
            detections = contenders(frame, score_threshold)
            truth = frame.labelled[np.flatnonzero(frame.labelled.roles <= Role.CROWD.value)]
            crowd = truth.roles == Role.CROWD.value
            counts = _in_ranges(truth.areas) & (truth.roles == Role.OBJECT.value)
            in_range = _in_ranges(area(detections.boxes))
            rows = slice(end, end := end + len(detections))
            verdicts[..., rows] = _judge(
                overlaps(detections, truth, crowd), in_range, counts, crowd
            )
            scores[rows], labels[rows] = detections.scores, detections.labels
            ranks[rows] = np.minimum(_ranks(labels[rows]), _MOST_DETECTIONS)
            sequences[rows] = frame.sequence
            labelled.append((truth.labels.astype(np.int32), counts))
        order = np.lexsort((-scores[:end], labels[:end]))
        columns: list[Array] = [scores, labels, ranks, sequences]
        for column in [*columns, *verdicts.reshape(2 * len(_RANGES), most)]:
            column[:end] = column[order]
        self.scores, self.labels, self.ranks, self.sequences, self.verdicts = (
            column[..., :end] for column in (*columns, verdicts)
        )
        object_labels, self.object_counts = (np.concatenate(c, -1) for c in zip(*labelled))
        self.object_sequences = np.repeat(
            np.array([frame.sequence for frame in frames], np.int32), [len(c) for c, _ in labelled]
        )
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
        tables = {key: self.table(weights, *key) for key in {f[1:3] for f in _FIGURES.values()}}
        return {
            name: mean(tables[size, limit][kind, thresholds].ravel())
            for name, (kind, size, limit, thresholds) in _FIGURES.items()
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
