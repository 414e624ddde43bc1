"""What the detectors of torchvision and Detectron2 share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from ..core.boxes import Array, Size
from ..core.detections import Detections, Field, Kind
from ..pipeline.detector import BatchDetector
from ..pipeline.pipeline import Pipeline
from ..pipeline.settings import GREEDY, Plan, Setting
from .rerouting import with_attributes

Output = TypeVar("Output")


class Features(NamedTuple):
    """The backbone's output for a batch, and the size to which its images were resized."""

    maps: dict[str, Tensor]
    input_size: Size


class TorchDetector(BatchDetector, Generic[Output]):
    """A model that may predict a mask or keypoints for each box that its last NMS keeps.

    `Output` is the host's own type for the result of one image. The model is never changed.
    """

    has_masks_or_keypoints = False
    #: How many views the model itself pools.
    views = 1

    def __init__(self, model: nn.Module) -> None:
        self.model, self.device = model, next(model.parameters()).device
        self.batch_size = 1 if self.device.type == "cpu" else 4  # a CPU gains nothing from batches
        self._last_features: list[tuple[Array, Features]] = []

    @property
    def baseline(self) -> str:
        return f"stock+views={self.views}" if self.views > 1 else super().baseline

    def run_to_last_nms(
        self, images: list[Array], plans: Sequence[Plan]
    ) -> tuple[list[list[Detections]], Features]:
        """For each plan, the candidates in each of these images, which have one size."""
        raise NotImplementedError

    def complete(self, image: Array, kept: Detections) -> Output:
        """These detections as the host gives them, with their masks and keypoints."""
        raise NotImplementedError

    @torch.no_grad()
    def batch_candidates(
        self, images: Sequence[Array], plans: Sequence[Plan]
    ) -> list[list[Detections]]:
        by_plan, (maps, size) = self.run_to_last_nms(list(images), plans)
        if self.has_masks_or_keypoints:
            self._last_features = [
                (image, Features({name: m[n : n + 1] for name, m in maps.items()}, size))
                for n, image in enumerate(images)
            ]
        return [list(of_image) for of_image in zip(*by_plan)]

    def features_of(self, image: Array) -> Features:
        if not any(image is seen for seen, _ in self._last_features):
            self.candidates(image, [tuple(stage.own for stage in self.stages)])
        return next(features for seen, features in self._last_features if image is seen)

    def host_output(self, image: Array, views: int) -> Output:
        """What a deployed model returns when its own NMS pools this many views."""
        pipeline = Pipeline("stock" if views == 1 else f"stock+views={views}", self.stages)
        kept = pipeline.detect(
            image, lambda images: [self.candidates(one, [pipeline.plan])[0] for one in images]
        )
        return self.complete(image, kept)

    def stabilize_argument(self, setting: Setting) -> str:
        """The setting for `stabilize`, where `stock` means greedy NMS and not this model's own."""
        plan = setting.plan(self.stages)
        if plan != setting.plan([replace(stage, own=GREEDY) for stage in self.stages]):
            setting = replace(setting, choices=plan)
        return setting.for_one_frame().name


def running_once(module: nn.Module) -> nn.Module:
    """A copy of a module that runs in the first call only, and keeps the result in `outputs`."""
    outputs: list[object] = []

    def forward(*inputs: object) -> object:
        if not outputs:
            outputs.append(module.forward(*inputs))
        return outputs[0]

    return with_attributes(module, forward=forward, outputs=outputs)


def mask_field(probabilities: Tensor) -> Field:
    """From a mask head's `(N, 1, M, M)` output."""
    return Field(probabilities[:, 0].half().numpy(force=True), Kind.MASK)
