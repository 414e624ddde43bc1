"""The syntax of a setting, such as `average/stable:iou_threshold=0.6+views+video:hold=3`.

`/` separates the stages, `:` gives a method's options, and `+` adds views or the video stabiliser.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.errors import InputError, check_choice
from ..core.options import filled
from ..nms.options import METHODS, Options, make_options
from ..video.options import StabilizerOptions

THESIS_METHODS = ("greedy", "soft", "average", "average_iou")
MAX_VIEWS = 8
#: Both names leave a model's result as it is. `none` reads better for a model that has no NMS.
_UNCHANGED = ("stock", "none")
_WORDS = {"true": True, "false": False, "none": None}
_OPTIONS = [name for name in Options._fields if name != "method"]
_WORDED = {"overlap", "score", "decay", "class_agnostic"}


@dataclass(frozen=True)
class MethodSpec:
    """A method, with those of its options that the user gave."""

    method: str
    given: tuple[tuple[str, Any], ...] = ()

    def __post_init__(self) -> None:
        check_choice("a method", self.method, [*METHODS, *_UNCHANGED])
        if self.method in _UNCHANGED:
            if self.given:
                raise InputError(
                    f"{self}: {self.method} leaves the boxes alone, so it has no options"
                )
            return
        for name, value in self.given:
            check_choice(f"an option of {self.method}", name, _OPTIONS)
            if isinstance(value, str) and (name not in _WORDED or name == "class_agnostic"):
                raise InputError(f"{name} can't be {value!r}")
        try:
            make_options(self.method, **dict(self.given))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self}: {error}") from error

    @classmethod
    def parse(cls, text: str) -> "MethodSpec":
        method, *options = text.split(":")
        choice = cls(method.strip(), _pairs(options))
        given = dict(choice.given)
        if choice.method == "soft" and "iou_threshold" in given and given.get("decay") != "linear":
            raise InputError(f"{text}: iou_threshold can't take effect without decay=linear")
        return choice

    def __str__(self) -> str:
        return ":".join([self.method, *(f"{name}={value}" for name, value in self.given)])


Plan = tuple[MethodSpec, ...]  # a choice for each stage
GREEDY = MethodSpec("greedy")
NO_NMS = MethodSpec("none")


@dataclass(frozen=True)
class Stage:
    """A place where a detector suppresses: the host's own options, and ours for each method.

    `own` is the method that gives the host's result. The fields after it describe a last stage: the
    host returns no score under `score_floor`, and it clips boxes to the image before its NMS,
    after it, or not at all. Most hosts then drop the boxes that have no area left.
    """

    name: str
    stock: Mapping[str, Any] = field(default_factory=dict)
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    own: MethodSpec = GREEDY
    score_floor: float | None = None
    clips_candidates: bool = False
    clips_output: bool = False
    drops_empty_boxes: bool = True

    def with_defaults(self, **stock: Any) -> "Stage":
        return replace(self, stock={**self.stock, **stock})

    def options(self, choice: MethodSpec) -> Options:
        preset = self.presets.get(choice.method, {})
        return make_options(choice.method, **{**self.stock, **preset, **dict(choice.given)})


# Soft-NMS's thresholds are the thesis's. docs/results.md has the measurements behind `stable`.
RPN = Stage("rpn", presets={"soft": {"score_threshold": 0.01}, "stable": {"vote_threshold": 0.5}})
ROI_HEAD = Stage("roi_head", presets={"soft": {"score_threshold": 0.1}})
DENSE_HEAD = Stage("head")


@dataclass(frozen=True)
class Setting:
    """A parsed setting. `video` holds the stabiliser's options, and is None without it."""

    name: str
    choices: tuple[MethodSpec, ...]
    views: int = 1
    video: tuple[tuple[str, Any], ...] | None = None

    @classmethod
    def parse(cls, text: str) -> "Setting":
        stages, *additions = re.split(r"\+(?![\d.])", text.strip())
        views, video = None, None
        for addition in additions:
            name, *options = addition.split(":")
            count = re.fullmatch(r"views(?:=(\d+))?", addition)
            if count and views is None and 2 <= int(count[1] or 4) <= MAX_VIEWS:
                views = int(count[1] or 4)
            elif name == "video" and video is None:
                video = _pairs(options)
                filled(StabilizerOptions, dict(video), "+video")
            else:
                raise InputError(
                    f"{text}: {addition!r} can't be added. A setting can have +views (or +views=2"
                    f" to {MAX_VIEWS}) and +video, each once"
                )
        return cls(text.strip(), tuple(map(MethodSpec.parse, stages.split("/"))), views or 1, video)

    @property
    def stabilizer_options(self) -> StabilizerOptions | None:
        return None if self.video is None else filled(StabilizerOptions, dict(self.video), "+video")

    def plan(self, stages: Sequence[Stage]) -> Plan:
        """One method is for the last stage, but `stable`, `stock` and `none` are for them all."""
        *earlier, last = self.choices
        if not earlier:
            everywhere = last.method in ("stable", *_UNCHANGED)
            earlier = [MethodSpec(last.method) if everywhere else GREEDY] * (len(stages) - 1)
        if len(earlier) + 1 != len(stages):
            raise InputError(
                f"{self.name} names {len(self.choices)} stages, but this detector has"
                f" {len(stages)}: {'/'.join(stage.name for stage in stages)}"
            )
        return tuple(
            stage.own if spec.method in _UNCHANGED else spec
            for spec, stage in zip((*earlier, last), stages)
        )

    def for_one_frame(self) -> "Setting":
        """The part that a model can do by itself: all but the video stabiliser."""
        views = f"+views={self.views}" * (self.views > 1)
        return Setting("/".join(map(str, self.choices)) + views, self.choices, self.views)

    def refuse_video(self) -> None:
        if self.video is not None:
            raise InputError(
                f"{self.name}: a model can't know which images form a video, so +video can't take"
                " effect here. Pass its output to VideoStabilizer.update"
            )


def parse_settings(text: str) -> list[Setting]:
    settings = [Setting.parse(part) for part in text.split(",")]
    if len({setting.name for setting in settings}) < len(settings):
        raise InputError(f"--nms names a setting twice: {text}")
    return settings


def grid(stages: Sequence[Stage]) -> list[Setting]:
    """The thesis's four methods at every stage, stock first."""
    combinations = itertools.product(THESIS_METHODS, repeat=len(stages))
    return [Setting.parse("/".join(methods)) for methods in combinations]


def _pairs(texts: Sequence[str]) -> tuple[tuple[str, Any], ...]:
    pairs: dict[str, Any] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or name in pairs:
            raise InputError(f"write each option once, as name=value; got {text!r}")
        pairs[name] = _value(value)
        if isinstance(pairs[name], float) and not math.isfinite(pairs[name]):
            raise InputError(f"{name} must be a finite number; got {value}")
    return tuple(pairs.items())


def _value(text: str) -> Any:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return _WORDS.get(text.lower(), text)
