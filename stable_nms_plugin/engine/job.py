"""A detector with the options that `run` and `steady` share."""

from dataclasses import dataclass

import numpy as np

from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame
from ..pipeline.detector import Detector
from ..pipeline.settings import MethodSpec, Setting
from ..video.driver import Driver
from ..video.skipping.schedule import Every, Schedule
from .classes import Labels, chosen_labels, with_labels
from .options import SHOWN_CONFIDENCE, SteadyOptions
from .stabilise import steadied
from .stream import StreamFrame


def named_setting(options: SteadyOptions) -> Setting | None:
    if (text := options["nms"]) is not None and "," in text:
        raise InputError(f"--nms takes one setting here; got {text!r}")
    return None if text is None else Setting.parse(text)


def default_setting(detector: Detector, delay: int) -> Setting:
    method = "none" if detector.gives_final_boxes else "stable"
    return Setting.parse(f"{method}+video" + f":delay={delay}" * bool(delay))


@dataclass(frozen=True)
class Job:
    detector: Detector
    setting: Setting
    confidence: float | None
    every: Every
    labels: Labels

    @classmethod
    def of(cls, detector: Detector, options: SteadyOptions, delay: int) -> "Job":
        """`delay` is that of the default setting."""
        setting = named_setting(options) or default_setting(detector, delay)
        detector.pipeline(setting)  # refuses a setting that does not fit this detector
        labels = chosen_labels(options["only"], detector.classes)
        Schedule(options["every"])  # refuses auto without OpenCV, before any work is done
        return cls(detector, setting, options["confidence"], options["every"], labels)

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

    def driver(self) -> Driver[StreamFrame]:
        return Driver(self.setting.stabilizer_options, self.every)

    def warm_up(self) -> None:
        """Load the stabiliser's kernels, so that a camera's first frames need not wait for that."""
        found = Detections([[0.0, 0, 8, 8]], [1.0])
        steadied([Frame(0, index, None, found, size=(9, 9)) for index in range(3)], self.setting)

    def shown(self, found: Detections) -> Detections:
        """The detections that are drawn and measured."""
        return with_labels(found.at_least(self.shown_confidence), self.labels)


class Keeper:
    """Picks the detections of one video that belong in the results, and numbers their objects.

    The stabiliser also gives ids to all that is not kept. Here ids count up from 1 without gaps.
    """

    _MEMORY = 2000  # frames after which an id that has not come again is forgotten

    def __init__(self, job: Job) -> None:
        self._job, self._count, self._frames = job, 0, 0
        self._numbers: dict[int, int] = {}
        self._seen: set[int] = set()

    def __call__(self, steady: Detections) -> Detections:
        kept = with_labels(steady.at_least(self._job.confidence), self._job.labels)
        if steady.ids is None:
            return kept
        self._seen.update(steady.ids.tolist())
        self._frames += 1
        if self._frames % self._MEMORY == 0:
            self._numbers = {own: n for own, n in self._numbers.items() if own in self._seen}
            self._seen.clear()
        owns = kept.fields["ids"].values
        for own in owns[np.argsort(-kept.scores, kind="stable")].tolist():
            if own >= 0 and own not in self._numbers:
                self._numbers[own] = self._count = self._count + 1
        ids = np.array([self._numbers.get(own, -1) for own in owns.tolist()], np.int64)
        return kept.with_values(ids=ids)
