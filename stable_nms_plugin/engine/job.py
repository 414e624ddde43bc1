"""A detector with the options that `run` and `steady` share, checked once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral

import numpy as np

from ..core.detections import Detections
from ..core.errors import InputError, check_confidence
from ..io.dataset import canonical_name
from ..io.files import first_few
from ..pipeline.detector import Detector
from ..pipeline.settings import MethodSpec, Setting

#: The frames that `run` looks ahead by default. docs/run.md says how this was chosen.
DEFAULT_DELAY = 4
#: Without a confidence, the files have every box, and those from this score on are shown.
SHOWN_CONFIDENCE = 0.3


@dataclass(frozen=True)
class Choices:
    """The options as the user gave them. What can be checked without a detector is checked here."""

    nms: str | None = None
    confidence: float | None = None
    every: int = 1
    only: str | int | Iterable[str | int] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.every, Integral) or self.every < 1:
            raise InputError(f"--every must be a whole number, 1 or more; got {self.every!r}")
        check_confidence(self.confidence)
        if self.nms is not None:
            if "," in self.nms:
                raise InputError(f"--nms takes one setting here; got {self.nms!r}")
            Setting.parse(self.nms)

    def job(self, detector: Detector, delay: int) -> "Job":
        """`delay` is that of the default setting."""
        method = "none" if detector.gives_final_boxes else "stable"
        default = f"{method}+video" + f":delay={delay}" * bool(delay)
        setting = Setting.parse(default if self.nms is None else self.nms)
        detector.pipeline(setting)  # refuses a setting that does not fit this detector
        labels = None if self.only is None else _labels(self.only, detector.classes)
        return Job(detector, setting, self.confidence, int(self.every), labels)


@dataclass(frozen=True)
class Job:
    """`labels` are the classes to keep, or None for all."""

    detector: Detector
    setting: Setting
    confidence: float | None
    every: int
    labels: tuple[int, ...] | None

    @property
    def baseline(self) -> Setting:
        """The detector's own last NMS, which the setting is compared with.

        Earlier stages follow the setting, because otherwise most of the model would run twice.
        """
        stages, own = self.detector.stages, Setting.parse(self.detector.baseline)
        earlier = self.setting.plan(stages)[:-1]
        if earlier == own.plan(stages)[:-1]:
            return own
        choices = (*earlier, MethodSpec(own.name))
        return Setting("/".join(map(str, choices)), choices)

    @property
    def shown_confidence(self) -> float:
        return SHOWN_CONFIDENCE if self.confidence is None else self.confidence

    def kept(self, found: Detections) -> Detections:
        """The detections that belong in the results."""
        found = found.at_least(self.confidence)
        return found if self.labels is None else found[np.isin(found.labels, self.labels)]

    def shown(self, found: Detections) -> Detections:
        """The detections that are drawn and measured."""
        return self.kept(found.at_least(self.shown_confidence))


def _labels(
    only: str | int | Iterable[str | int], classes: Sequence[str] | None
) -> tuple[int, ...]:
    words = (
        only if isinstance(only, Iterable) and not isinstance(only, str) else str(only).split(",")
    )
    labels = {label for word in words for label in _labels_called(str(word).strip(), classes)}
    if not labels:
        raise InputError("--only must name at least one class")
    return tuple(sorted(labels))


def _labels_called(word: str, classes: Sequence[str] | None) -> list[int]:
    names = [canonical_name(name) for name in classes or ()]
    if labels := [label for label, name in enumerate(names) if name == canonical_name(word)]:
        return labels
    if word.isdecimal() and (classes is None or int(word) < len(classes)):
        return [int(word)]
    if classes is None:
        raise InputError(
            f"--only {word}: this detector has no class names. Give label numbers, or name the"
            " classes with --classes"
        )
    similar = get_close_matches(word, classes, 1)
    hint = f"Did you mean {similar[0]}?" if similar else f"Its classes are {first_few(classes)}"
    raise InputError(f"--only: the detector has no class {word!r}. {hint}")
