"""The content of `results.json`, which docs/files.md describes.

A key is optional if it does not apply to every command, or if an earlier format could not measure
it. A figure that is undefined is None.
"""

import math
import platform
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, TypeVar, cast

import numpy as np

from ..io.files import printable
from ..measures.accuracy import Accuracy
from ..measures.identity import IdentityFigures
from ..measures.stability import Headline, Scoring, Stability, numbers
from ..storage.format import FORMAT
from ..version import __version__

Value = TypeVar("Value")
Box = list[float]
Numbers = Mapping[str, float | None]
Decision = Literal["switch", "keep", "not enough data"]
SampleUnit = Literal["images", "videos", "objects", "stretches"]

#: Figures were released under these names too.
LANDMARK_NAMES = {
    f"landmark_{name}": f"keypoint_{name}" for name in ("jitter", "lag", "distance", "furthest")
}

_LIBRARIES = (
    *("numpy", "numba", "scipy", "PIL", "torch", "torchvision", "mmdet", "mmcv", "detectron2"),
    *("onnxruntime", "ultralytics", "transformers"),
)


class Change(TypedDict):
    value: float
    interval: Sequence[float] | None


class Confident(Headline, IdentityFigures, total=False):
    """The figures against the labels, for the boxes at the record's confidence."""

    precision: float | None
    late: float | None
    shake: float | None
    baseline_shake: float | None
    change: dict[str, Change | None]


class Unlabelled(TypedDict, total=False):
    unsteadiness: float | None
    flicker: float | None
    jitter: float | None
    jitter_pixels: float | None
    keypoint_jitter: float | None
    mask_jitter: float | None
    tracks: int
    # For video.
    boxes: int
    brief: float | None
    lost: float | None
    added: float | None
    late_tracks: float | None
    drift: float | None
    # For still images.
    repeatability: float | None
    correspondences: int


class Line(TypedDict):
    x: list[float]
    y: list[float]


class PrecisionRecall(Line):
    area: float | None
    classes: dict[str, float | None]


class Roc(Line):
    area: float | None
    equal_error_rate: float | None


class Curves(TypedDict, total=False):
    precision_recall: PrecisionRecall
    roc: Roc
    f_scores: dict[str, float]
    repeatability: Line
    correspondences: Line
    inlier_frequency: Line


class Steadying(TypedDict, total=False):
    """The figures that need the stabiliser's input or the pixels, and the masks' accuracy."""

    lag: float | None
    stray: float | None
    keypoint_lag: float | None
    keypoint_distance: float | None
    keypoint_furthest: float | None
    mask_iou: float | None
    mask_iou_change: float | None
    mask_jitter: float | None
    still_moves: float | None


class _RunExtras(Steadying, total=False):
    confident: Confident | None
    change: dict[str, Change | None]
    paired_p: float | None
    sweeps: dict[str, list[Numbers]]


class Run(_RunExtras):
    """One setting or result file."""

    name: str
    stability: Stability | None
    accuracy: Accuracy | None
    unlabelled: Unlabelled | None
    curves: Curves


class Welch(TypedDict):
    name: str
    against: dict[str, float | None]


class Summary(TypedDict):
    sequences: int
    frames: int
    samples: SampleUnit
    confidence: float | None
    level: float
    runs: list[Run]
    welch: list[Welch]


class StoredVerdict(TypedDict):
    decision: Decision
    setting: str | None
    excluded: dict[str, list[str]]
    limits: dict[str, float]


class Outcome(TypedDict):
    verdict: StoredVerdict
    best: str | None
    shown: str


class StoredScoring(TypedDict):
    iou_threshold: float
    score_threshold: float | None
    matching: str
    area: bool


class Provenance(TypedDict):
    format: int
    versions: dict[str, str]
    scoring: StoredScoring


class StoredMotion(TypedDict):
    name: str
    labels: str
    sweeps: Sequence[str]
    amounts: Sequence[float]
    camera: str | None
    small: bool
    length: int
    seed: int


class Data(TypedDict):
    path: str
    fingerprint: str
    clips: int
    kind: Literal["video", "images"]
    motion: StoredMotion | None


class StoredDetector(TypedDict):
    name: str
    stages: list[str]
    weights: str | None
    options: list[str] | None


class _SourceExtras(TypedDict, total=False):
    detector: StoredDetector
    parts: list[str]
    inputs: list[str]


class Source(Provenance, _SourceExtras):
    """How the figures were made."""

    data: Data
    unreadable: list[str]
    notes: list[str]


class Check(TypedDict):
    requirement: str
    figure: str
    value: float | None
    met: bool
    confidence: float | None


class Trial(TypedDict):
    name: str
    SE: float | None
    N: int | None
    recall: float | None
    AP: float | None
    allowed: bool


class Tuning(TypedDict):
    chosen: str
    sequences: int
    budget: dict[str, float]
    trials: list[Trial]


Example = TypedDict(
    "Example",
    {"source": str, "class": str, "image": str, "boxes": list[list[Box]], "jitter": list[float]},
)


class DroppedBox(TypedDict):
    kind: Literal["brief", "lost"]
    source: str
    caption: str
    image: str
    box: Box


class Shakiest(TypedDict):
    sequence: int
    frames: list[int]
    boxes: list[list[Box | None]]


class _RecordExtras(TypedDict, total=False):
    tuning: Tuning
    requirements: list[Check]
    milliseconds: dict[str, float]
    snippet: str | None
    shakiest: Shakiest | None
    # Only these three hold the user's pixels, as JPEG and MP4 files in Base64.
    examples: list[Example]
    dropped: list[DroppedBox]
    clip: str


class Record(Source, Summary, Outcome, _RecordExtras):
    """The whole file."""


def provenance(scoring: Scoring) -> Provenance:
    """What every record starts with."""
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if sys.modules.get(name)
    }
    return {
        "format": FORMAT,
        "versions": {"stable_nms_plugin": __version__, "python": platform.python_version()}
        | loaded,
        "scoring": {
            "iou_threshold": scoring.iou_threshold,
            "score_threshold": scoring.score_threshold,
            "matching": scoring.matching,
            "area": scoring.area,
        },
    }


def figure(run: Run, name: str) -> float | None:
    """The one figure of this name, for the verdict, `--require`, the first tables and `Figures`.

    It is of the confident boxes, except for COCO's twelve, which count all boxes.
    """
    sections = run["stability"], run["accuracy"], run.get("confident"), run["unlabelled"], run
    return numbers(*sections).get(name)


def with_both_names(runs: Value) -> Value:
    """The runs, in which each figure of keypoints has its present name and its released one."""
    twins = LANDMARK_NAMES | {new: old for old, new in LANDMARK_NAMES.items()}
    for run in cast(list[dict[str, Any]], runs):
        for section in run, run.get("unlabelled") or {}:
            section |= {twins[name]: section[name] for name in twins if name in section}
    return runs


def leading_confidence(record: Record) -> float | None:
    """The confidence at which `figure` stands. None stands for all boxes."""
    base = record["runs"][0]
    has_own = base.get("confident") or not base["stability"]
    return record["confidence"] if has_own else record["scoring"]["score_threshold"]


def error_name(run: Run) -> str:
    return "SE" if run["stability"] else "unsteadiness"


def leading_interval(run: Run) -> Sequence[float] | None:
    """The confidence interval of the leading error's change from the baseline."""
    confident = run.get("confident")
    own = confident if confident and confident.get("change") else run
    change = own.get("change", {}).get(error_name(run))
    return change["interval"] if change else None


def as_json_values(value: Value) -> Value:
    """Plain Python values, with None for what is undefined, because JSON has no NaN."""
    return cast(Value, _plain(value))


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return "\n".join(map(printable, value.split("\n")))
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
