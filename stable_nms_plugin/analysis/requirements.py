"""Conditions such as `SE<0.3,AP>=0.25`, by which a build can be made to fail."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import InputError
from ..measures.accuracy import FIGURES
from .record import LANDMARK_NAMES, Check, Record, figure, leading_confidence

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
#: COCO's twelve figures, which count all boxes unless a confidence is given.
COCO_FIGURES = tuple(FIGURES)
#: The figures that are fractions, which a report shows in points.
SHARES = (
    *("recall", "precision", "late", "mask_iou", "mask_iou_change", *COCO_FIGURES),
    *("brief", "lost", "added", "late_tracks", "repeatability", "HOTA", "IDF1", "still_moves"),
)
_NAMES = (
    *("SE", "FE", "CPE", "SRE", "N", "landmarks", "shake", *SHARES),
    *("unsteadiness", "flicker", "jitter", "jitter_pixels", "tracks", "boxes", "correspondences"),
    *("lag", "stray", "drift", "mask_jitter", "keypoint_jitter"),
    *("keypoint_lag", "keypoint_distance", "keypoint_furthest", "ids"),
)


class Requirement(NamedTuple):
    name: str
    comparison: str
    bound: float

    def __str__(self) -> str:
        return f"{self.name}{self.comparison}{self.bound:g}"


def parse_requirements(text: str | None) -> list[Requirement]:
    return [] if text is None else [_parse(part) for part in text.split(",")]


def check_requirements(requirements: Sequence[Requirement], record: Record) -> list[Check]:
    """Whether the last run meets each. A figure that is undefined meets none."""
    return [_check(requirement, record) for requirement in requirements]


def _check(requirement: Requirement, record: Record) -> Check:
    name, comparison, bound = requirement
    value, given = figure(record["runs"][-1], name), record["scoring"]["score_threshold"]
    return {
        "requirement": str(requirement),
        "figure": name,
        "value": value,
        "met": value is not None and bool(_COMPARISONS[comparison](value, bound)),
        "confidence": given if name in COCO_FIGURES else leading_confidence(record),
    }


def _parse(text: str) -> Requirement:
    parts = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*([-+]?\d*\.?\d+(?:e[-+]?\d+)?)\s*", text)
    if not parts:
        raise InputError(
            "--require takes conditions separated by commas, such as 'SE<0.3,AP>=0.25'; got"
            f" {text!r}"
        )
    name, bound = parts[1], float(parts[3])
    if name not in (*_NAMES, *LANDMARK_NAMES):
        raise InputError(
            f"--require: there is no figure called {name}. The figures are {', '.join(_NAMES)}"
        )
    if name in SHARES and bound > 1:
        raise InputError(
            f"--require: {name} is a fraction, so write {bound / 100:g} for {bound:g}%"
        )
    return Requirement(name, parts[2], bound)
