"""Conditions such as `SE<0.3,AP>=0.25`, by which a build can be made to fail."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import InputError
from .record import Record, figure

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_SHARES = (
    *("recall", "repeatability", "AP", "AP50", "AP75", "APs", "APm", "APl"),
    *("AR1", "AR10", "AR100", "ARs", "ARm", "ARl"),
)
_LABELLED = ("SE", "FE", "CPE", "SRE", "N", "landmarks", *_SHARES[:1], *_SHARES[2:])
_OTHERS = (
    *("unsteadiness", "flicker", "jitter", "jitter_pixels", "landmark_jitter", "mask_jitter"),
    *("lag", "tracks", "boxes", "repeatability", "correspondences"),
)


class Requirement(NamedTuple):
    name: str
    comparison: str
    bound: float

    def __str__(self) -> str:
        return f"{self.name}{self.comparison}{self.bound:g}"


def parse_requirements(text: str | None) -> list[Requirement]:
    return [] if text is None else [_parse(part) for part in text.split(",")]


def check_requirements(requirements: Sequence[Requirement], run: Record) -> list[Record]:
    """Whether the run meets each. A figure that is undefined meets none."""
    checks = []
    for requirement in requirements:
        value = figure(run, requirement.name)
        if value is None and requirement.name == "jitter" and figure(run, "CPE") is not None:
            value = figure(run, "CPE") + figure(run, "SRE")
        met = value is not None and _COMPARISONS[requirement.comparison](value, requirement.bound)
        checks.append(
            {
                "requirement": str(requirement),
                "figure": requirement.name,
                "value": value,
                "met": met,
            }
        )
    return checks


def _parse(text: str) -> Requirement:
    parts = re.fullmatch(r"\s*(\w+)\s*([<>]=?)\s*([-+]?\d*\.?\d+(?:e[-+]?\d+)?)\s*", text)
    if not parts:
        raise InputError(
            "--require takes conditions separated by commas, such as 'SE<0.3,AP>=0.25'; got"
            f" {text!r}"
        )
    name, bound = parts[1], float(parts[3])
    if name not in _LABELLED + _OTHERS:
        raise InputError(
            f"--require: there is no figure called {name}."
            f" The figures are {', '.join(_LABELLED + _OTHERS)}"
        )
    if name in _SHARES and bound > 1:
        raise InputError(
            f"--require: {name} is a fraction, so write {bound / 100:g} for {bound:g}%"
        )
    return Requirement(name, parts[2], bound)
