"""A Detectron2 model up to its last NMS, and from there to its masks and keypoints."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ...core.boxes import Array, Size, size_of
from ...core.detections import Detections
from ...core.errors import InputError
from ...nms.operator import Kept
from ...pipeline.settings import Plan, Stage
from ..nms_types import NMS, nms_for
from ..rerouting import as_detections, share_earlier_stages, with_attributes
from ..torch_detector import Features, TorchDetector, mask_field, running_once
from .components import stable_components
from .suppression import keep_all

# Detectron2 draws a keypoint whose score is over 0.05. Our fields put that limit at 0.5.
_VISIBLE_KEYPOINT = 0.05


class _NoNMS(NMS):
    method = "none"

    def __call__(self, boxes: Tensor, scores: Tensor, labels: Tensor, stage: Stage) -> Kept[Tensor]:
        return Kept(keep_all(boxes, scores, labels, 1.0), boxes, scores, labels, None)


class ModelRunner(TorchDetector[Instances]):
    """`preprocess` resizes an image, and puts its channels in the order that the model takes."""

    def __init__(self, model: nn.Module, preprocess: Callable[[Array], Array]) -> None:
        super().__init__(model)
        self.components, self._preprocess = stable_components(model), preprocess
        last = self.components[-1]
        if last.config_node == "RPN":
            raise InputError(f"{type(model).__name__} gives proposals, and no detections to score")
        if last is not model and len(self.components) == 1:
            raise InputError("Fast R-CNN needs precomputed proposals, which fit no other frame")
        self.stages = [replace(part.stage(), own=part.nms.choice) for part in self.components]
        self.has_masks_or_keypoints = any(vars(last).get(on) for on in ("mask_on", "keypoint_on"))

    def run_to_last_nms(
        self, images: list[Array], plans: Sequence[Plan]
    ) -> tuple[list[list[Detections]], Features]:
        resized = [self._preprocess(image) for image in images]
        inputs = [{"image": torch.from_numpy(image.transpose(2, 0, 1).copy())} for image in resized]
        scale = np.divide(size_of(images[0]) * 2, size_of(resized[0]) * 2, dtype=np.float32)
        *earlier, last = self.components
        last, backbone = last.with_nms(_NoNMS()), running_once(self.model.backbone)
        if earlier:
            rpn = with_attributes(earlier[0], rpn_head=running_once(earlier[0].rpn_head))
            last.mask_on = last.keypoint_on = False
            model = with_attributes(self.model, backbone=backbone, roi_heads=last)

        def run(start: Plan) -> list[Detections]:
            if start:
                is_own = start[0] == self.stages[0].own  # which may be a type of the user's
                model.proposal_generator = rpn if is_own else rpn.with_nms(nms_for(start[0]))
                found = model.inference(inputs, do_postprocess=False)
                found = found[0] if isinstance(found, tuple) else found  # as Panoptic FPN's is
            else:  # `forward` would clip the boxes, which a dense head does after its NMS
                batch = last.preprocess_image(inputs)
                maps = [backbone(batch.tensor)[name] for name in last.head_in_features]
                found = last.forward_inference(batch, maps, last.head(maps))
            return [d.with_values(boxes=d.boxes * scale) for d in map(to_detections, found)]

        return share_earlier_stages(plans, run), Features(backbone.outputs[0], size_of(resized[0]))

    @torch.no_grad()
    def complete(self, image: Array, kept: Detections) -> Instances:
        """The result is ready for `detector_postprocess`."""
        if not self.has_masks_or_keypoints:
            return to_instances(kept, size_of(image)).to(self.device)
        maps, input_size = self.features_of(image)
        boxes = kept.boxes * np.divide(input_size * 2, size_of(image) * 2)
        given = to_instances(kept.with_values(boxes=boxes), input_size).to(self.device)
        return self.model.roi_heads.forward_with_given_boxes(maps, [given])[0]

    def finish(self, image: Array, kept: Detections, plan: Plan) -> Detections:
        if not self.has_masks_or_keypoints:
            return kept
        instances = self.complete(image, kept)
        if instances.has("pred_masks"):
            kept = kept.with_values(masks=mask_field(instances.pred_masks))
        if instances.has("pred_keypoints"):
            points = keypoints_of(instances)
            points[..., :2] *= np.divide(size_of(image), instances.image_size[::-1])
            kept = kept.with_values(keypoints=points)
        return kept


def to_detections(instances: Instances) -> Detections:
    return as_detections(instances.pred_boxes.tensor, instances.scores, instances.pred_classes)


def to_instances(found: Detections, size: Size) -> Instances:
    return Instances(
        size[::-1],
        pred_boxes=Boxes(torch.tensor(found.boxes)),
        scores=torch.tensor(found.scores, dtype=torch.float32),
        pred_classes=torch.tensor(found.labels, dtype=torch.int64),
    )


def keypoints_of(instances: Instances) -> Array:
    points = instances.pred_keypoints.float().numpy(force=True).copy()
    points[..., 2] /= points[..., 2] + _VISIBLE_KEYPOINT
    return points
