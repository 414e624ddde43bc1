"""What a study asks of a detector, and how images go through it under many settings at once."""

from collections.abc import Sequence
from itertools import groupby
from timeit import repeat
from typing import Any

from ..core.boxes import Array, size_of
from ..core.detections import Detections
from ..core.errors import InputError
from .pipeline import Pipeline
from .settings import DENSE_HEAD, GREEDY, NO_NMS, Plan, Setting, Stage


class Detector:
    """A model, up to its last suppression. An adapter need only write `candidates`."""

    #: The name of each label from 0 on, or None if the model has no names.
    classes: Sequence[str] | None = None
    stages: Sequence[Stage] = (DENSE_HEAD,)
    #: How many images `detect_batch` should be given at once.
    batch_size = 1
    #: Whether the model has no NMS, or one that cannot be taken out of it.
    gives_final_boxes = False
    #: The lowest score that `--blur` hides by default. A miss exposes someone, so it is low.
    least_hidden = 0.1
    #: Where it runs, such as "cuda:0", if that is known.
    device: Any = None

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        """For each plan, the boxes that reach the last stage, in the RGB image's own coordinates.

        Whatever the plans share is to be computed once.
        """
        raise NotImplementedError

    def batch_candidates(
        self, images: Sequence[Array], plans: Sequence[Plan]
    ) -> list[list[Detections]]:
        """`candidates` for each of these images, which have one size."""
        return [self.candidates(image, plans) for image in images]

    def finish(self, image: Array, kept: Detections, plan: Plan) -> Detections:
        """Whatever the model does after its last NMS, such as refining boxes or making masks."""
        return kept

    def fingerprint(self) -> str | None:
        """A digest of the weights and the config. Without one, stored work is never reused."""
        return None

    def environment(self) -> str:
        """What else can change the output: the host's version, the device and the precision."""
        return ""

    def resume_key(self) -> str | None:
        """A weaker digest, which is trusted only to continue a run that was interrupted."""
        return self.fingerprint()

    def former_key(self) -> str | None:
        """The `resume_key` that folders of formats 2 and 3 hold, if it was another one."""
        return None

    def seconds_per_frame(self, image: Array, setting: Setting) -> float:
        """How long one setting takes by itself, before the stabiliser."""
        return min(repeat(lambda: self.detect(image, [setting]), repeat=2, number=1))

    def snippet(self, setting: Setting) -> str | None:
        """The lines that put this setting, less any `+video`, into the user's config or code."""
        return None

    def notes(self, settings: Sequence[Setting]) -> list[str]:
        """What the user should know about the output seen so far under these settings."""
        return []

    @property
    def baseline(self) -> str:
        """The name of the setting that gives the model's own result."""
        if self.gives_final_boxes:
            return "none"
        return "greedy" if all(stage.own == GREEDY for stage in self.stages) else "stock"

    def pipeline(self, setting: Setting) -> Pipeline:
        """The pipeline of a setting, or an error if the setting can't take effect here."""
        pipeline = Pipeline(setting, self.stages)
        if self.gives_final_boxes:
            refuse_other_nms(pipeline)
        return pipeline

    def detect(self, image: Array, settings: Sequence[Setting]) -> list[Detections]:
        """One image's detections under each setting, before the stabiliser."""
        return self.detect_batch([image], settings)[0]

    def detect_batch(
        self, images: Sequence[Array], settings: Sequence[Setting]
    ) -> list[list[Detections]]:
        """`detect` for each image. No image's result depends on the others."""
        pipelines = [self.pipeline(setting.for_one_frame()) for setting in settings]
        # Padding to a common size would change the result, so only equal sizes share a batch.
        groups = (list(group) for _, group in groupby(images, size_of))
        return [found for group in groups for found in self.detect_one_size(group, pipelines)]

    def detect_one_size(
        self, images: Sequence[Array], pipelines: Sequence[Pipeline]
    ) -> list[list[Detections]]:
        widest = max(pipelines, key=lambda pipeline: pipeline.setting.views)
        found: list[list[list[Detections]]] = [[[] for _ in pipelines] for _ in images]
        for number, views in enumerate(zip(*map(widest.make_views, images))):
            users = [n for n, pipeline in enumerate(pipelines) if pipeline.setting.views > number]
            batch = self.batch_candidates(views, [pipelines[n].plan for n in users])
            for of_image, candidates in zip(found, batch):
                for user, one in zip(users, candidates):
                    of_image[user].append(one)
        return [
            [
                self.finish(image, pipeline.merge(candidates, size_of(image)), pipeline.plan)
                for pipeline, candidates in zip(pipelines, of_image)
            ]
            for image, of_image in zip(images, found)
        ]

    def rename_classes(self, names: Sequence[str]) -> None:
        if self.classes is not None and len(names) != len(self.classes):
            raise InputError(
                f"--classes gives {len(names)} names for the model's {len(self.classes)} labels,"
                f" which start with {self.classes[0]}"
            )
        self.classes = names


class BatchDetector(Detector):
    """A model that is quicker on a batch. An adapter writes `batch_candidates`."""

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        return self.batch_candidates([image], plans)[0]

    def batch_candidates(
        self, images: Sequence[Array], plans: Sequence[Plan]
    ) -> list[list[Detections]]:
        raise NotImplementedError


def refuse_other_nms(pipeline: Pipeline) -> None:
    """For a model that gives final boxes, where a method has work to do only in pooling views."""
    if pipeline.plan[-1] != NO_NMS and pipeline.setting.views == 1:
        raise InputError(
            f"{pipeline.setting.name} can't take effect, because this model gives final boxes and"
            " has no NMS to replace. Use none+video or none+views"
        )
