"""Zhang and Wang's stability error (arXiv:1611.06467), against labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from ..core.boxes import Array
from ..core.errors import InputError, check_choice
from ..core.frames import Frame
from ..core.overlap import overlaps
from .accuracy import SIZES, accuracy
from .matching import COCO_THRESHOLDS, MATCHINGS, contenders, match_objects
from .trajectories import Sighting, Trajectories, mean, trace
from .video import video_steadiness


class _Points(TypedDict, total=False):
    landmarks: float | None


class Headline(_Points):
    SE: float | None
    FE: float | None
    CPE: float | None
    SRE: float | None
    N: int | None
    recall: float | None


class Stability(Headline):
    classes: dict[str | int, Headline]
    sizes: dict[str, Headline]


class StabilityAndJitter(Stability):
    jitter_pixels: float | None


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

    def sightings(
        self, frames: Sequence[Frame], watch: Callable[[Sighting], None] | None = None
    ) -> Iterator[Sighting]:
        """`watch` is shown each sighting on its way, which saves matching the frames again."""
        for frame in sorted(frames, key=lambda frame: (frame.sequence, frame.index)):
            objects, detections = frame.labelled.objects, contenders(frame, self.score_threshold)
            rows = match_objects(overlaps(detections, objects), self.iou_threshold, self.matching)
            sighting = Sighting(frame, objects, detections, rows)
            if watch:
                watch(sighting)
            yield sighting

    def trace(
        self, frames: Sequence[Frame], watch: Callable[[Sighting], None] | None = None
    ) -> list[Trajectories]:
        """The trajectories at each IoU threshold. `watch` sees the sightings at the first."""
        thresholds = COCO_THRESHOLDS if self.area else [self.iou_threshold]
        first, *others = (Scoring(iou, self.score_threshold, self.matching) for iou in thresholds)
        return [
            trace(first.sightings(frames, watch)),
            *(trace(o.sightings(frames)) for o in others),
        ]


def stability(
    frames: Sequence[Frame],
    iou_threshold: float = 0.5,
    score_threshold: float | None = None,
    matching: str = "coco",
) -> StabilityAndJitter:
    """`SE`, `FE`, `CPE`, `SRE`, `N` and `recall`; the same under `classes` and `sizes`.

    `jitter_pixels` is the shake of the boxes' edges that is left once the motion is taken out.
    The errors are None when `N` is 0. `matching` is `coco` (in order of score) or `optimal`.
    """
    return _with_jitter(frames, Scoring(iou_threshold, score_threshold, matching))


def stability_area(
    frames: Sequence[Frame], score_threshold: float | None = None, matching: str = "coco"
) -> StabilityAndJitter:
    """`stability`, averaged over those of COCO's ten IoU thresholds at which `N` is not 0."""
    return _with_jitter(frames, Scoring(0.5, score_threshold, matching, area=True))


def summarise(levels: list[Trajectories], classes: Sequence[str] | None = None) -> Stability:
    objects = levels[0]

    def of(rows: Array) -> Headline:
        return headline([level[rows] for level in levels])

    return {
        **headline(levels),
        "classes": {
            classes[label] if classes else int(label): of(objects.labels == label)
            for label in np.unique(objects.labels)
        },
        "sizes": {
            name: of((objects.areas >= low) & (objects.areas < high))
            for name, (low, high) in SIZES.items()
        },
    }


def headline(levels: list[Trajectories]) -> Headline:
    labels, keypoints = int(levels[0].frames.sum()) * len(levels), _mean(levels, "keypoints")
    points: _Points = {} if keypoints is None else {"landmarks": keypoints}
    return {
        "SE": _mean(levels, "error"),
        "FE": _mean(levels, "fragment"),
        "CPE": _mean(levels, "position"),
        "SRE": _mean(levels, "shape"),
        **points,
        "N": round(sum(len(level.found.ids) for level in levels) / len(levels)),
        "recall": sum(int(level.matches.sum()) for level in levels) / labels if labels else None,
    }


def metric_values(
    frames: Sequence[Frame], scoring: Scoring, classes: Sequence[str] | None = None
) -> dict[str, float]:
    """Everything that a framework's metric reports, flat, with NaN for what is undefined.

    With `classes`, the figures of each class are among them.
    """
    steady = _with_jitter(frames, scoring, classes)
    accurate = accuracy(frames, scoring.score_threshold)
    parts: dict[str, Mapping[str, object]] = {
        **steady["sizes"],
        **{f"frame{number}": figures for number, figures in enumerate(accurate["frames"], 1)},
        **{f"class_{name}": figures for name, figures in steady["classes"].items() if classes},
    }
    flat = numbers(steady, accurate)
    flat |= {f"{part}_{k}": value for part in parts for k, value in numbers(parts[part]).items()}
    flat["jitter_pixels"] = flat.pop("jitter_pixels")  # last: Detectron2 prints columns by position
    return {key: float("nan") if value is None else value for key, value in flat.items()}


def numbers(*sections: Mapping[str, object] | None) -> dict[str, float | None]:
    """The figures of some sections by name, without their breakdowns. A later section wins."""
    items = (item for section in sections for item in (section or {}).items())
    return {name: value for name, value in items if value is None or isinstance(value, int | float)}


def _with_jitter(
    frames: Sequence[Frame], scoring: Scoring, classes: Sequence[str] | None = None
) -> StabilityAndJitter:
    levels = scoring.trace(frames)
    if any(frame.homography is not None for frame in frames):
        pixels = _mean(levels, "pixels")
    else:  # the spread round the labels of a video is mostly slow, and is no shake
        pixels = video_steadiness(frames, scoring.score_threshold)["jitter_pixels"]
    return {**summarise(levels, classes), "jitter_pixels": pixels}


def _mean(levels: list[Trajectories], column: str) -> float | None:
    """The mean over the objects that were found, and then over the levels that have any."""
    return mean(np.array([mean(getattr(level.found, column)) for level in levels], float))
