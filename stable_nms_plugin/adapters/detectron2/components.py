"""Registered subclasses that take the candidates from Detectron2's routines, and run our NMS.

Each takes `nms`: a method with options, such as `average:score=max`, or a name in `NMS_REGISTRY`.
Training is the same as with the stock classes. The methods that run at inference are also compiled
by TorchScript, so they keep to that subset of Python.
"""

from dataclasses import replace
from functools import cache
from typing import ClassVar

import torch
from detectron2.modeling import (
    META_ARCH_REGISTRY,
    PROPOSAL_GENERATOR_REGISTRY,
    ROI_HEADS_REGISTRY,
    RetinaNet,
)
from detectron2.modeling.meta_arch.fcos import FCOS
from detectron2.modeling.proposal_generator import RPN, proposal_utils
from detectron2.modeling.roi_heads import CascadeROIHeads, Res5ROIHeads, StandardROIHeads, fast_rcnn
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn

from ...core.errors import InputError
from ...pipeline import settings
from ...pipeline.settings import Stage
from ..nms_types import NMS, GreedyNMS
from ..rerouting import renamed, with_attributes, with_globals
from .suppression import RunsNMS, StableComponent, keep_all

_rpn_candidates = with_globals(proposal_utils.find_top_rpn_proposals, batched_nms=keep_all)
_roi_candidates = with_globals(
    fast_rcnn.fast_rcnn_inference,
    fast_rcnn_inference_single_image=with_globals(
        fast_rcnn.fast_rcnn_inference_single_image, batched_nms=keep_all
    ),
)


@PROPOSAL_GENERATOR_REGISTRY.register()
class StableRPN(StableComponent, RunsNMS, RPN):
    config_node = "RPN"

    def stage(self) -> Stage:
        limit = self.post_nms_topk[False]
        return settings.RPN.with_defaults(iou_threshold=self.nms_thresh, max_output=limit)

    def predict_proposals(
        self,
        anchors: list[Boxes],
        logits: list[Tensor],
        deltas: list[Tensor],
        image_sizes: list[tuple[int, int]],
    ) -> list[Instances]:
        if self.training:
            return super().predict_proposals(anchors, logits, deltas, image_sizes)
        # The routine does not return each candidate's level, so it gets one level at a time.
        count, smallest = self.pre_nms_topk[False], self.min_box_size
        levels = [
            _rpn_candidates(
                [b.detach()], [s.detach()], image_sizes, 1.0, count, count, smallest, False
            )
            for b, s in zip(self._decode_proposals(anchors, deltas), logits)
        ]
        images = [_joined([level[n] for level in levels]) for n in range(len(image_sizes))]
        results: list[Instances] = []
        for size, (boxes, scores) in zip(image_sizes, self.suppress_logits(images)):
            proposals = Instances(size)
            proposals.proposal_boxes = Boxes(boxes)
            proposals.objectness_logits = scores
            results.append(proposals)
        return results

    def suppress_logits(
        self, images: list[tuple[Tensor, Tensor, Tensor]]
    ) -> list[tuple[Tensor, Tensor]]:
        """From each image's boxes, logits and levels, the kept boxes and their logits."""
        options = self.nms_options()
        if options.method == "greedy" and options.score_threshold is None:
            return [(kept[1], kept[2]) for kept in self.suppress(images)]
        weighted = [(image[0], _probabilities(image[1]), image[2]) for image in images]
        results: list[tuple[Tensor, Tensor]] = []
        for image, (rows, boxes, scores) in zip(images, self.suppress(weighted)):
            logits = image[1][rows]
            changed = scores != _probabilities(image[1])[rows]
            results.append((boxes, torch.where(changed, scores.logit(1e-15).to(logits), logits)))
        return results


def _joined(levels: list[Instances]) -> tuple[Tensor, Tensor, Tensor]:
    logits = [level.objectness_logits for level in levels]
    numbers = [torch.full_like(logits[n], n, dtype=torch.int64) for n in range(len(logits))]
    boxes = [level.proposal_boxes.tensor for level in levels]
    return torch.cat(boxes), torch.cat(logits), torch.cat(numbers)


def _probabilities(logits: Tensor) -> Tensor:
    # Single precision would round all logits over 17 to one probability, and lose their order.
    return (logits.float() if logits.is_mps else logits.double()).sigmoid()


class _StablePredictor(RunsNMS, fast_rcnn.FastRCNNOutputLayers):
    """RoI heads leave their NMS to their box predictor."""

    def stage(self) -> Stage:
        limit = None if self.test_topk_per_image < 0 else self.test_topk_per_image
        stage = settings.ROI_HEAD.with_defaults(
            iou_threshold=self.test_nms_thresh, max_output=limit
        )
        floor = self.test_score_thresh
        return replace(stage, score_floor=floor, clips_candidates=True, clips_output=True)

    def inference(
        self, predictions: tuple[Tensor, Tensor], proposals: list[Instances]
    ) -> tuple[list[Instances], list[Tensor]]:
        boxes = self.predict_boxes(predictions, proposals)
        scores = self.predict_probs(predictions, proposals)
        return self.select(boxes, scores, [image.image_size for image in proposals])

    def select(
        self, boxes: list[Tensor], scores: list[Tensor], image_sizes: list[tuple[int, int]]
    ) -> tuple[list[Instances], list[Tensor]]:
        """Each image's detections, and the proposal from which each one comes."""
        found, origins = _roi_candidates(
            boxes, scores, image_sizes, self.test_score_thresh, 1.0, -1
        )
        instances, kept = self.suppress_instances(found)
        return instances, [origin[rows] for origin, rows in zip(origins, kept)]

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return _empty_predictor, type(self).__bases__[1:], vars(self)


@cache
def _stable_predictor_class(stock: type) -> type:
    """The user's predictor may be a subclass, with a loss of its own, for example."""
    return type(f"Stable{stock.__name__}", (_StablePredictor, stock), {})


def _empty_predictor(stock: type) -> object:
    return object.__new__(_stable_predictor_class(stock))


class _StableHeads(StableComponent):
    config_node = "ROI_HEADS"
    __jit_unused_properties__: ClassVar = ["nms"]

    def last_predictor(self: nn.Module) -> nn.Module:
        return self.box_predictor

    def stage(self) -> Stage:
        return self.last_predictor().stage()

    @property
    def nms(self) -> NMS:
        return self.last_predictor().nms

    @nms.setter
    def nms(self, nms: NMS) -> None:
        predictor = self.last_predictor()
        if not isinstance(predictor, _StablePredictor):
            stock: type = type(predictor)
            if type(predictor).inference is not fast_rcnn.FastRCNNOutputLayers.inference:
                raise InputError(f"{stock.__name__} has its own NMS, which cannot be replaced")
            predictor.__class__ = _stable_predictor_class(stock)
        predictor.nms = nms

    def with_nms(self: nn.Module, nms: NMS) -> nn.Module:
        return with_attributes(self, box_predictor=self.box_predictor.with_nms(nms))


@ROI_HEADS_REGISTRY.register()
class StableROIHeads(_StableHeads, StandardROIHeads):
    """For Faster, Mask and Keypoint R-CNN. Masks and keypoints are found on the averaged boxes."""

    # TorchScript does not inherit these from the stock class.
    mask_on: torch.jit.Final[bool]
    keypoint_on: torch.jit.Final[bool]


@ROI_HEADS_REGISTRY.register()
class StableRes5ROIHeads(_StableHeads, Res5ROIHeads):
    """For the C4 models."""


@ROI_HEADS_REGISTRY.register()
class StableCascadeROIHeads(_StableHeads, CascadeROIHeads):
    """For Cascade R-CNN, whose NMS follows its last stage."""

    def last_predictor(self: nn.Module) -> nn.Module:
        return self.box_predictor[-1]

    def with_nms(self, nms: NMS) -> nn.Module:
        *earlier, last = self.box_predictor
        return with_attributes(self, box_predictor=nn.ModuleList([*earlier, last.with_nms(nms)]))

    def _forward_box(self, *arguments: object) -> object:
        def select(
            boxes: list[Tensor],
            scores: list[Tensor],
            image_sizes: list[tuple[int, int]],
            *thresholds: float,
        ) -> tuple[list[Instances], list[Tensor]]:
            return self.last_predictor().select(boxes, scores, image_sizes)

        stock = with_globals(CascadeROIHeads._forward_box, fast_rcnn_inference=select)
        return stock(self, *arguments)


class _StableDenseDetector(StableComponent, RunsNMS, nn.Module):
    config_node = "RETINANET"

    def stage(self) -> Stage:
        threshold, limit = self.test_nms_thresh, self.max_detections_per_image
        stage = settings.DENSE_HEAD.with_defaults(iou_threshold=threshold, max_output=limit)
        return replace(stage, score_floor=self.test_score_thresh, clips_output=True)

    def forward_inference(
        self, images: ImageList, features: list[Tensor], predictions: list[list[Tensor]]
    ) -> list[Instances]:
        return self.suppress_instances(self._candidates(images, features, predictions))[0]

    def inference_single_image(
        self,
        anchors: list[Boxes],
        scores: list[Tensor],
        deltas: list[Tensor],
        image_size: tuple[int, int],
    ) -> Instances:
        """One image's candidates. `forward_inference` suppresses those of a whole batch at once."""
        return self._decode_multi_level_predictions(
            anchors, scores, deltas, self.test_score_thresh, self.test_topk_candidates, image_size
        )


@META_ARCH_REGISTRY.register()
class StableRetinaNet(_StableDenseDetector, RetinaNet):
    _candidates = renamed(RetinaNet.forward_inference, "_candidates")


class StableFCOS(_StableDenseDetector, FCOS):
    """Like Detectron2's FCOS, this can only be named in a LazyConfig."""

    _candidates = renamed(FCOS.forward_inference, "_candidates")


_STABLE_CLASSES = {
    RPN: StableRPN,
    StandardROIHeads: StableROIHeads,
    Res5ROIHeads: StableRes5ROIHeads,
    CascadeROIHeads: StableCascadeROIHeads,
    RetinaNet: StableRetinaNet,
    FCOS: StableFCOS,
}


def stable_components(model: nn.Module) -> list[nn.Module]:
    """The parts of a model that run NMS, in order. Stock parts become ours, with greedy NMS."""
    parts: list[nn.Module] = [
        getattr(model, name, None) for name in ("proposal_generator", "roi_heads")
    ]
    parts = [part for part in parts if part is not None] or [model]
    stock = [part for part in parts if not isinstance(part, StableComponent)]
    for part in stock:
        if type(part) not in _STABLE_CLASSES:
            raise InputError(f"{type(part).__name__} has no NMS that can be replaced")
    for part in stock:
        part.__class__ = _STABLE_CLASSES[type(part)]
        part.nms = GreedyNMS()
    return parts
