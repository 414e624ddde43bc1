"""The step of `run --blur` that adds what the detector missed to each frame's detections."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..core.detections import Detections
from ..video.redaction.carrying import Carrier, Moment
from .classes import Labels, has_label
from .steady_frame import SteadyFrame


def with_all_to_hide(
    frames: Iterable[SteadyFrame], confidence: float, labels: Labels
) -> Iterator[SteadyFrame]:
    """An object is hidden before it is first detected too, so the frames come out later."""
    carrier = Carrier[SteadyFrame](confidence)

    def finished(ready: list[tuple[SteadyFrame, Detections]]) -> list[SteadyFrame]:
        return [replace(frame, detections=found) for frame, found in ready]

    for frame in frames:
        raw = frame.raw
        if raw is not None:  # the other classes keep their rows, to which `indices` refer
            raw = raw.with_values(scores=np.where(has_label(raw, labels), raw.scores, -np.inf))
        moment = Moment(frame.time, frame.shared_image, frame.detections, raw, frame.is_idle)
        yield from finished(carrier.add(frame, moment))
    yield from finished(carrier.flush())
