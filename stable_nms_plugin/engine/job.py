"""A detector with the options that `run` and `steady` share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..core.detections import Detections
from ..core.errors import InputError
from ..pipeline.detector import Detector
from ..pipeline.settings import MethodSpec, Setting
from ..video.driver import Driver
from ..video.skipping.schedule import Every, Schedule
from .classes import Labels, chosen_labels, with_labels
from .options import SHOWN_CONFIDENCE, SteadyOptions
from .stabilise import Stabilise
from .steady_frame import SteadyFrame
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

    def steadied(
        self, detected: Iterable[StreamFrame], masks: bool = True
    ) -> Iterator[SteadyFrame]:
        """The frames after the stabiliser, with its own ids. The last of `found` is steadied.

        Without `masks`, these are left out at once, since they take most of the time.
        """

        @lru_cache(maxsize=1)  # an idle camera gives the same detections again and again
        def kept(steady: Detections) -> Detections:
            return with_labels(steady.at_least(self.confidence), self.labels)

        stabilise = Stabilise({0: (-1, Driver(self.setting.stabilizer_options))})
        for item in stabilise(_prepared(item, masks) for item in detected):
            yield SteadyFrame(
                video=item.source,
                number=item.frame.index + 1,
                time=item.frame.seconds,
                image=item.image.pixels,
                detections=kept(item.steady[0]),
                raw=item.found[-1] if item.found else None,
                baseline=item.found[0] if item.found else None,
                shared_image=item.image,
                timed=item.timed,
                is_idle=item.is_idle,
            )


def _prepared(item: StreamFrame, keeps_masks: bool) -> StreamFrame:
    """Masks are stored in half precision, in which NumPy is slow."""

    def prepared(found: Detections) -> Detections:
        if not found.has_masks:
            return found
        return found.with_masks(found.masks.astype(np.float32) if keeps_masks else None)

    item.found = item.found and list(map(prepared, item.found))
    return item
