"""The independent samples behind a confidence interval, and the resampling of a figure over them.

They are whole images or videos where there are enough. A few long sequences still hold much
evidence, so there the samples are the labelled objects, or stretches of time.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.frames import Frame, by_sequence
from ..measures import significance
from ..measures.significance import MIN_IMAGES
from ..measures.trajectories import Trajectories
from ..measures.video import video_steadiness
from .record import SampleUnit

_MIN_OBJECTS = 5
MIN_STRETCHES = 5
MIN_STRETCH = 5  # frames
_LONGEST_STRETCH = 50


class Resampled(NamedTuple):
    """A figure under each resample, or under none if there are too few samples."""

    values: Array
    samples: float  # how many samples of equal weight the data is worth


_TOO_FEW = Resampled(np.zeros(0), 0)


class Samples:
    """Chosen from the baseline's frames. `objects` is the number of labelled ones that it found."""

    def __init__(self, frames: Sequence[Frame], is_video: bool, objects: int | None) -> None:
        sequences = by_sequence(frames)
        self.sequences = np.array([sequence[0].sequence for sequence in sequences])
        length = int(np.clip(len(frames) // MIN_IMAGES, MIN_STRETCH, _LONGEST_STRETCH))
        self._starts = np.array([_key(f) for sequence in sequences for f in sequence[::length]])
        self._enough_stretches = len(frames) >= MIN_STRETCHES * MIN_STRETCH
        #: A short video has few labelled objects, so its unsteadiness is tested beside SE.
        self.is_short = len(frames) <= MIN_IMAGES * _LONGEST_STRETCH
        self.unit: SampleUnit = "videos" if is_video else "images"
        if is_video and objects is None:
            self.unit = "stretches"
        elif len(sequences) < MIN_IMAGES:
            if is_video and (objects or 0) >= _MIN_OBJECTS:
                self.unit = "objects"
            elif is_video or min(map(len, sequences)) >= 2 * MIN_STRETCH:
                self.unit = "stretches"

    def by_sequence(
        self, figure: Callable[[Array], float | None], objects: Trajectories
    ) -> Resampled:
        """`figure` takes a weight for each sequence."""
        if len(self.sequences) < MIN_IMAGES:
            return _TOO_FEW
        values = significance.bootstrap(figure, self.sequences)
        return Resampled(values, significance.effective_images(objects))

    def error(
        self,
        frames: Sequence[Frame],
        levels: list[Trajectories],
        trace: Callable[[Sequence[Frame]], list[Trajectories]],
    ) -> Resampled:
        """The mean error of `levels`, which `trace` made of the frames."""
        if self.unit == "objects":
            numbers, count = np.arange(len(levels[0].ids)), float(len(levels[0].found.ids))
            levels = [replace(level, sequences=numbers) for level in levels]
        elif self.unit != "stretches":
            return self.by_sequence(significance.weighted_error(levels), levels[0])
        elif self._enough_stretches:
            numbers, levels = np.arange(len(self._starts)), trace(self._in_stretches(frames))
            count = significance.effective_images(levels[0])
        else:
            return _TOO_FEW
        return Resampled(
            significance.bootstrap(significance.weighted_error(levels), numbers), count
        )

    def unsteadiness(self, frames: Sequence[Frame], confidence: float) -> Resampled:
        if not self._enough_stretches:
            return _TOO_FEW
        errors, boxes = np.zeros((2, len(self._starts)))
        for stretch in by_sequence(self._in_stretches(frames)):
            figures, number = video_steadiness(stretch, confidence), stretch[0].sequence
            if figures["unsteadiness"] is not None:
                errors[number], boxes[number] = figures["unsteadiness"], figures["boxes"]

        def mean(weights: Array) -> float | None:
            return np.average(errors, weights=weights * boxes) if (weights * boxes).any() else None

        values = significance.bootstrap(mean, np.arange(len(errors)))
        return Resampled(values, float(boxes.sum() ** 2 / max((boxes**2).sum(), 1)))

    def _in_stretches(self, frames: Sequence[Frame]) -> list[Frame]:
        """The frames, with each stretch as a sequence of its own."""
        places = np.searchsorted(self._starts[1:], list(map(_key, frames)), "right")
        return [replace(frame, sequence=n) for frame, n in zip(frames, places.tolist())]


def _key(frame: Frame) -> int:
    return (frame.sequence << 32) + frame.index
