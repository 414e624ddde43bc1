"""Zhang and Wang's stability error (arXiv:1611.06467), against labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import InputError, check_choice
from ..core.frames import Frame
from ..core.overlap import overlaps
from .accuracy import SIZES, accuracy
from .matching import COCO_THRESHOLDS, MATCHINGS, contenders, match_objects
from .trajectories import Sighting, Trajectories, mean, trace

ERRORS = ("SE", "FE", "CPE", "SRE")
Figures = dict[str, Any]


@dataclass(frozen=True)
class Scoring:
    """The choices behind a set of figures. With `area`, they are means over COCO's thresholds."""

    iou_threshold: float = 0.5
    score_threshold: float | None = None
    matching: str = "coco"
    area: bool = False

    def __post_init__(self) -> None:
        check_choice("matching", self.matching, MATCHINGS)
        if not 0 < self.iou_threshold <= 1:
            raise InputError(f"iou_threshold must be in (0, 1]; got {self.iou_threshold}")
        if self.score_threshold is not None and np.isnan(self.score_threshold):
            raise InputError("the score threshold must be a number; got nan")
        if self.area and self.iou_threshold != 0.5:
            raise InputError("the area spans IoU 0.5 to 0.95, so iou_threshold can't take effect")

    def sightings(self, frames: Sequence[Frame]) -> Iterator[Sighting]:
        for frame in sorted(frames, key=lambda frame: (frame.sequence, frame.index)):
            objects, detections = frame.labelled.objects, contenders(frame, self.score_threshold)
            rows = match_objects(overlaps(detections, objects), self.iou_threshold, self.matching)
            yield Sighting(frame, objects, detections, rows)

    def trace(self, frames: Sequence[Frame]) -> list[Trajectories]:
        """The trajectories at each IoU threshold."""
        thresholds = COCO_THRESHOLDS if self.area else [self.iou_threshold]
        levels = [Scoring(iou, self.score_threshold, self.matching) for iou in thresholds]
        return [trace(level.sightings(frames)) for level in levels]


def stability(
    frames: Sequence[Frame],
    iou_threshold: float = 0.5,
    score_threshold: float | None = None,
    matching: str = "coco",
) -> Figures:
    """`SE`, `FE`, `CPE`, `SRE`, `N` and `recall`; the same under `classes` and `sizes`.

    `jitter_pixels` is the standard deviation of the offsets of a box's edges from those of its
    label, in pixels, as a mean over the four edges and over the objects that were found.
    The errors are None when `N` is 0. `matching` is `coco` (in order of score) or `optimal`.
    """
    return summarise(Scoring(iou_threshold, score_threshold, matching).trace(frames))


def stability_area(
    frames: Sequence[Frame], score_threshold: float | None = None, matching: str = "coco"
) -> Figures:
    """`stability`, averaged over those of COCO's ten IoU thresholds at which `N` is not 0."""
    return summarise(Scoring(0.5, score_threshold, matching, area=True).trace(frames))


def summarise(levels: list[Trajectories], classes: Sequence[str] | None = None) -> Figures:
    objects = levels[0]
    by_class: dict[Any, Any] = {
        classes[label] if classes else int(label): objects.labels == label
        for label in np.unique(objects.labels)
    }
    by_size = {
        name: (objects.areas >= low) & (objects.areas < high) for name, (low, high) in SIZES.items()
    }
    pixels = mean(np.array([mean(level.found.pixels) for level in levels], float))
    return (
        headline(levels)
        | {"jitter_pixels": pixels}
        | {
            title: {
                name: headline([level[rows] for level in levels]) for name, rows in parts.items()
            }
            for title, parts in [("classes", by_class), ("sizes", by_size)]
        }
    )


def headline(levels: list[Trajectories]) -> Figures:
    found = [level.found for level in levels if level.matches.any()]
    columns = dict(zip(ERRORS, ["error", "fragment", "position", "shape"]))
    if any(np.isfinite(level.landmarks).any() for level in found):
        columns["landmarks"] = "landmarks"
    figures: Figures = {
        name: mean(np.array([mean(getattr(level, column)) for level in found], float))
        for name, column in columns.items()
    }
    labels = int(levels[0].frames.sum()) * len(levels)
    figures["N"] = round(sum(len(level.ids) for level in found) / len(levels))
    figures["recall"] = (
        sum(int(level.matches.sum()) for level in levels) / labels if labels else None
    )
    return figures


def metric_values(
    frames: Sequence[Frame], scoring: Scoring, classes: Sequence[str] | None = None
) -> dict[str, float]:
    """Everything that a framework's metric reports, flat, with NaN for what is undefined.

    With `classes`, the figures of each class are among them.
    """
    steady = summarise(scoring.trace(frames), classes)
    accurate = accuracy(frames, scoring.score_threshold)
    by_class, by_size, by_frame = steady.pop("classes"), steady.pop("sizes"), accurate.pop("frames")
    parts = by_size | {f"frame{number}": figures for number, figures in enumerate(by_frame, 1)}
    if classes:
        parts |= {f"class_{name}": figures for name, figures in by_class.items()}
    flat = steady | accurate
    flat |= {f"{part}_{key}": value for part in parts for key, value in parts[part].items()}
    flat["jitter_pixels"] = flat.pop("jitter_pixels")  # last: Detectron2 prints columns by position
    return {key: float("nan") if value is None else value for key, value in flat.items()}
