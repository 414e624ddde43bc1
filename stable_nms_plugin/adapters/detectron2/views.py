"""Pooled views, as a kind of Detectron2's test-time augmentation."""

from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from detectron2.data.detection_utils import read_image
from detectron2.data.transforms import ResizeTransform
from detectron2.modeling import GeneralizedRCNNWithTTA, PanopticFPN, detector_postprocess
from detectron2.structures import Instances

from ...core.boxes import Array
from ...core.errors import InputError
from ...pipeline.settings import MAX_VIEWS, Setting
from .inference import ModelRunner

#: In a model's input, the image before it was resized, if that image is not in `file_name`.
ORIGINAL_KEY = "original_image"


class PooledViews(GeneralizedRCNNWithTTA):
    """A model whose last NMS runs over the candidates of `count` views of each image.

    Masks and keypoints are predicted for the pooled boxes, on the image itself.
    """

    def __init__(self, model: Any, count: int = 4) -> None:
        torch.nn.Module.__init__(self)  # the parent's needs a YAML config, and takes only an R-CNN
        self.model, self.count = getattr(model, "module", model), count
        if not 1 <= count <= MAX_VIEWS:
            raise InputError(f"the number of views must be from 1 to {MAX_VIEWS}; got {count}")
        if isinstance(self.model, PanopticFPN):
            raise InputError("pooled views give instances only, so they cannot serve PanopticFPN")
        ModelRunner(self.model, np.asarray)  # refuses an unsuitable model now

    def _inference_one_image(self, record: dict[str, Any]) -> dict[str, Instances]:
        if torch.jit.is_tracing():
            refuse_export()
        given = record["image"].permute(1, 2, 0).numpy(force=True)
        runner = ModelRunner(self.model, lambda view: _resized_like(view, given))
        setting = Setting.parse("stock" if self.count == 1 else f"stock+views={self.count}")
        instances = runner.host_output(_original(record, given), setting)
        shape = record.get("height", given.shape[0]), record.get("width", given.shape[1])
        return {"instances": detector_postprocess(instances, *shape)}


class PooledForward:
    """Takes the place of one model's `forward`, so that its weights keep their names."""

    def __init__(self, model: torch.nn.Module, count: int) -> None:
        self.views = PooledViews(model, count)

    def __call__(self, batched_inputs: list[dict[str, Any]]) -> Any:
        model = self.views.model
        if model.training:
            return type(model).forward(model, batched_inputs)
        return self.views(batched_inputs)


def refuse_export() -> NoReturn:
    raise InputError("pooled views can't be scripted or exported. Export the model without them")


def without_views(model: Any) -> tuple[Any, int]:
    """The model that detects in each view, and the number of views."""
    if isinstance(forward := vars(model).get("forward"), PooledForward):
        model = forward.views
    return (model.model, model.count) if isinstance(model, PooledViews) else (model, 1)


def _original(record: dict[str, Any], given: Array) -> Array:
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
