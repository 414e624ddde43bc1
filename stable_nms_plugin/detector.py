"""What a study asks of a detector, and how one image goes through it under many settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .errors import InputError
from .settings import Plan, Setting, Stage
from .structures import Array, Detections, area, clip_to, size_of
from .video.views import pool, view_warps


class Detector:
    """A model, up to its last suppression. An adapter fills in the fields and `candidates`."""

    model: Any  # a torch module, whose weights go into a study's fingerprint
    recipe: str = ""  # and so does this: whatever else decides the output, such as a config
    classes: Sequence[str]
    stages: Sequence[Stage]
    mirrored_landmarks: Sequence[int] = ()
    clips_output = False

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        """For each plan, the boxes that reach the last stage, in the RGB image's own coordinates.

        Whatever the plans share is to be computed once.
        """
        raise NotImplementedError

    def detect(self, image: Array, settings: Sequence[Setting]) -> list[Detections]:
        size, plans = size_of(image), [setting.plan(self.stages) for setting in settings]
        views: list[list[Detections]] = [[] for _ in settings]
        for number, warp in enumerate(view_warps(size, max(s.views for s in settings))):
            wanting = [index for index, setting in enumerate(settings) if setting.views > number]
            pixels = warp.apply(image) if number else image
            for index, found in zip(wanting, self.candidates(pixels, [plans[i] for i in wanting])):
                views[index].append(found)
        results = [
            pool(found, size, self.stages[-1], plan[-1], self.mirrored_landmarks)
            for found, plan in zip(views, plans)
        ]
        if self.clips_output:
            results = [replace(kept, boxes=clip_to(kept.boxes, size)) for kept in results]
            results = [kept[area(kept.boxes) > 0] for kept in results]
        return results

    def rename_classes(self, names: Sequence[str]) -> None:
        if len(names) != len(self.classes):
            raise InputError(
                f"--classes gives {len(names)} names for the model's {len(self.classes)} labels,"
                f" which start with {self.classes[0]}"
            )
        self.classes = names

    def snippet(self, setting: Setting) -> str:
        """The lines that put this setting into the user's own config or code."""
        raise NotImplementedError
