"""A torchvision detection model as a `Detector`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import Tensor, nn
from torchvision.models.detection.transform import resize_boxes, resize_keypoints

from ...core.boxes import Array, Size
from ...core.detections import Detections
from ...pipeline.detector import Detector
from ...pipeline.settings import MethodSpec, Plan, Setting
from ..checkpoints import model_fingerprint
from ..devices import choose_device, model_environment
from ..pooled_forward import views_of
from ..rerouting import (
    as_detections,
    copy_sharing_weights,
    share_earlier_stages,
    stabilize_snippet,
    with_attributes,
)
from ..torch_detector import Features, TorchDetector, mask_field, running_once
from .models import method_of, set_method, suppressing_modules
from .zoo import NamedModel, build_named_model

_KEEP_ALL = MethodSpec("greedy", (("iou_threshold", 1.0),))


class TorchvisionDetector(TorchDetector[dict[str, Tensor]]):
    """A model in evaluation mode. `source` is given if we built that model from a name."""

    def __init__(self, model: nn.Module, source: NamedModel | None = None) -> None:
        super().__init__(model)
        self._source, self.classes = source, source.classes if source else None
        self.views = views_of(model)
        modules = suppressing_modules(model)
        self.stages = [replace(stage, own=method_of(module)) for module, stage in modules]
        if heads := getattr(model, "roi_heads", None):
            self.has_masks_or_keypoints = heads.has_mask() or heads.has_keypoint()

    def run_to_last_nms(
        self, images: list[Array], plans: Sequence[Plan]
    ) -> tuple[list[list[Detections]], Features]:
        dtype, scale = (
            next(self.model.parameters()).dtype,
            255 if images[0].dtype == np.uint8 else 1,
        )
        pixels = torch.from_numpy(np.stack(images)).to(self.device).permute(0, 3, 1, 2) / scale
        model = with_attributes(self.model)
        model.transform, model.backbone = map(running_once, (model.transform, model.backbone))
        last = model
        if len(self.stages) > 1:
            model.rpn = with_attributes(model.rpn, head=running_once(model.rpn.head))
            last = with_attributes(model.roi_heads, mask_roi_pool=None, keypoint_roi_pool=None)
            model.roi_heads = last
        set_method(last, self.stages[-1], _KEEP_ALL)
        last.detections_per_img = sys.maxsize

        def run(earlier: Plan) -> list[Detections]:
            if earlier:
                set_method(model.rpn, self.stages[0], *earlier)
            outputs = type(model).forward(model, list(pixels.to(dtype)))
            return [as_detections(**output) for output in outputs]

        found = share_earlier_stages(plans, run)
        ((resized, _),), (maps,) = model.transform.outputs, model.backbone.outputs
        maps = maps if isinstance(maps, dict) else {"0": maps}
        return found, Features(maps, resized.image_sizes[0][::-1])

    def finish(self, image: Array, kept: Detections, plan: Plan) -> Detections:
        if not self.has_masks_or_keypoints:
            return kept
        output, input_shape = self._run_heads(image, kept)
        if "masks" in output:
            kept = kept.with_values(masks=mask_field(output["masks"]))
        if "keypoints" in output:
            points = resize_keypoints(output["keypoints"].float(), input_shape, image.shape[:2])
            points[..., 2] = output["keypoints_scores"].sigmoid()
            kept = kept.with_values(keypoints=points.numpy(force=True))
        return kept

    def complete(self, image: Array, kept: Detections) -> dict[str, Tensor]:
        if not self.has_masks_or_keypoints:
            return dict(zip(("boxes", "scores", "labels"), self._tensors(kept)))
        output, input_shape = self._run_heads(image, kept)
        return self.model.transform.postprocess([output], [input_shape], [image.shape[:2]])[0]

    @torch.no_grad()
    def _run_heads(self, image: Array, kept: Detections) -> tuple[dict[str, Tensor], Size]:
        """The RoI heads' output if their NMS had kept these boxes, and the shape that they saw."""
        maps, (width, height) = self.features_of(image)
        boxes, scores, labels = self._tensors(kept)
        boxes = resize_boxes(boxes, image.shape[:2], (height, width))
        given = [boxes], [scores], [labels]
        heads = with_attributes(self.model.roi_heads, postprocess_detections=lambda *_: given)
        (output,), _ = heads(maps, [boxes], [(height, width)])
        return output, (height, width)

    def _tensors(self, found: Detections) -> list[Tensor]:
        dtype = next(self.model.parameters()).dtype
        columns = (found.boxes, dtype), (found.scores, dtype), (found.labels, torch.int64)
        return [torch.tensor(values, dtype=kind, device=self.device) for values, kind in columns]

    def fingerprint(self) -> str | None:
        """A model from the user has thresholds and sizes that its weights do not tell."""
        source = self._source
        return model_fingerprint(self.model, source.name, source.eps) if source else None

    def environment(self) -> str:
        return model_environment(self.model, torchvision)

    def snippet(self, setting: Setting) -> str:
        return stabilize_snippet(__package__, self.stabilize_argument(setting))


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    device = choose_device(device)
    source = build_named_model(name, weights)
    return TorchvisionDetector(source.model.to(device).eval(), source)


def wrap(model: nn.Module) -> Detector:
    return TorchvisionDetector(copy_sharing_weights(model).eval())
