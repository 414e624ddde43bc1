"""Pooled views, as a kind of Detectron2's test-time augmentation."""

from pathlib import Path

import numpy as np
import torch
from detectron2.data.detection_utils import read_image
from detectron2.data.transforms import ResizeTransform
from detectron2.modeling import GeneralizedRCNNWithTTA, PanopticFPN, detector_postprocess
from detectron2.structures import Instances
from torch import nn

from ...core.boxes import Array
from ...core.errors import InputError
from ...pipeline.settings import MAX_VIEWS
from ..pooled_forward import PooledForward, refuse_export, views_of
from ..video_evaluation import Record
from .inference import ModelRunner

#: In a model's input, the image before it was resized, if that image is not in `file_name`.
ORIGINAL_KEY = "original_image"


class PooledViews(GeneralizedRCNNWithTTA):
    """A model whose last NMS runs over the candidates of `count` views of each image.

    Masks and keypoints are predicted for the pooled boxes, on the image itself.
    """

    def __init__(self, model: nn.Module, count: int = 4) -> None:
        nn.Module.__init__(self)  # the parent's needs a YAML config, and takes only an R-CNN
        self.model, self.count = getattr(model, "module", model), count
        check_view_count(count)
        if isinstance(self.model, PanopticFPN):
            raise InputError("pooled views give instances only, so they cannot serve PanopticFPN")
        ModelRunner(self.model, np.asarray)  # refuses an unsuitable model now

    def __call__(self, batched_inputs: list[Record]) -> list[dict[str, Instances]]:
        # The parent's fails on an input that has no height and width, which a model accepts.
        return [self._inference_one_image(record) for record in batched_inputs]

    def _inference_one_image(self, record: Record) -> dict[str, Instances]:
        if torch.jit.is_tracing():
            refuse_export()
        given = record["image"].permute(1, 2, 0).numpy(force=True)
        runner = ModelRunner(self.model, lambda view: _resized_like(view, given))
        instances = runner.host_output(_original(record, given), self.count)
        shape = record.get("height", given.shape[0]), record.get("width", given.shape[1])
        return {"instances": detector_postprocess(instances, *shape)}


class PooledModelForward(PooledForward):
    def pooled(self, batched_inputs: list[Record]) -> list[dict[str, Instances]]:
        return PooledViews(self.model, self.count)(batched_inputs)


def check_view_count(count: int) -> None:
    if not 1 <= count <= MAX_VIEWS:
        raise InputError(f"the number of views must be from 1 to {MAX_VIEWS}; got {count}")


def without_views(model: nn.Module) -> tuple[nn.Module, int]:
    """The model that detects in each view, and the number of views."""
    if isinstance(model, PooledViews):
        return model.model, model.count
    return model, views_of(model)


def _original(record: Record, given: Array) -> Array:
    """The image of which the model's input is a resized copy. `compare` makes its views from that.

    If the mapper did more than resize, we cannot repeat it, and the views are made from the input.
    """
    image = record.get(ORIGINAL_KEY)
    if image is None and Path(record.get("file_name", "")).is_file():
        image = read_image(record["file_name"], "RGB")
    either_order = [] if image is None else [image[..., ::-1], image]
    return next((i for i in either_order if np.array_equal(_resized_like(i, given), given)), given)


def _resized_like(image: Array, given: Array) -> Array:
    if image.shape == given.shape:
        return image
    return ResizeTransform(*image.shape[:2], *given.shape[:2]).apply_image(image)
