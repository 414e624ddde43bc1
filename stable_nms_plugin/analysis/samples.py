"""The independent samples behind a confidence interval, and the resampling of a figure over them.

They are whole images or videos where there are enough. A few videos still hold much evidence, so
there the samples are the labelled objects or, without labels, stretches of time.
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

MIN_OBJECTS = 5
MIN_STRETCH = 5  # frames
_LONGEST_STRETCH = 50


class Resampled(NamedTuple):
    """A figure under each resample, or under none if there are too few samples."""

    values: Array
    samples: float  # how many samples of equal weight the data is worth


_TOO_FEW = Resampled(np.zeros(0), 0)


class Samples:
    def __init__(self, frames: Sequence[Frame], is_video: bool) -> None:
        self.sequences = np.unique([frame.sequence for frame in frames])
        self.unit = "videos" if is_video else "images"
        if is_video and frames[0].truth is None:
            self.unit = "stretches"
        elif is_video and len(self.sequences) < MIN_IMAGES:
            self.unit = "objects"

    def by_sequence(
        self, figure: Callable[[Array], float | None], objects: Trajectories
    ) -> Resampled:
        """`figure` takes a weight for each sequence."""
        if len(self.sequences) < MIN_IMAGES:
            return _TOO_FEW
        values = significance.bootstrap(figure, self.sequences)
        return Resampled(values, significance.effective_images(objects))

    def error(self, levels: list[Trajectories]) -> Resampled:
        if self.unit != "objects":
            return self.by_sequence(significance.weighted_error(levels), levels[0])
        numbers, found = np.arange(len(levels[0].ids)), len(levels[0].found.ids)
        if len(numbers) < MIN_OBJECTS:
            return _TOO_FEW
        error = significance.weighted_error([replace(level, sequences=numbers) for level in levels])
        return Resampled(significance.bootstrap(error, numbers), found)

    def unsteadiness(self, frames: Sequence[Frame], confidence: float) -> Resampled:
        length = min(len(frames) // MIN_IMAGES, _LONGEST_STRETCH)
        if length < MIN_STRETCH:
            return _TOO_FEW
        stretches = [
            video_steadiness(video[start : start + length], confidence)
            for video in by_sequence(frames)
            for start in range(0, len(video), length)
        ]
        errors = np.array([one["unsteadiness"] or 0.0 for one in stretches])
        boxes = np.array([one["boxes"] * (one["unsteadiness"] is not None) for one in stretches])

        def mean(weights: Array) -> float | None:
            return np.average(errors, weights=weights * boxes) if (weights * boxes).any() else None

        values = significance.bootstrap(mean, np.arange(len(stretches)))
        return Resampled(values, float(boxes.sum() ** 2 / max((boxes**2).sum(), 1)))
