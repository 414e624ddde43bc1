"""Registered subclasses that run Detectron2's own routines with our NMS in them.

Each takes `nms`: a method with options, such as `average:score=max`, or a name in `NMS_REGISTRY`.
Thresholds and limits stay the host's, read at each call. Training is stock.
"""

from functools import partial
from typing import Any

import torch
from detectron2.config import configurable
from detectron2.modeling import (
    META_ARCH_REGISTRY,
    PROPOSAL_GENERATOR_REGISTRY,
    ROI_HEADS_REGISTRY,
    RetinaNet,
)
from detectron2.modeling.meta_arch.fcos import FCOS
from detectron2.modeling.proposal_generator import RPN, proposal_utils
from detectron2.modeling.roi_heads import CascadeROIHeads, Res5ROIHeads, StandardROIHeads, fast_rcnn
from detectron2.utils.registry import Registry
from torch import Tensor

from ...core.errors import InputError
from ...pipeline import settings
from ...pipeline.settings import MethodSpec, Stage
from ..nms_types import NMS, TYPES, nms_for
from ..rerouting import with_globals, write_back

NMS_REGISTRY = Registry("NMS")
for _kind in TYPES.values():
    NMS_REGISTRY.register(_kind)


def build_nms(nms: str | NMS) -> NMS:
    if isinstance(nms, NMS):
        return nms
    name, colon, options = nms.partition(":")
    if name not in NMS_REGISTRY:
        return nms_for(MethodSpec.parse(nms))
    kind = NMS_REGISTRY.get(name)
    return kind(**dict(MethodSpec.parse(kind.method + colon + options).given))


class Site:
    """What the components share. `config_node` is where under `MODEL` their `NMS` key stands."""

    config_node: str
    nms: NMS

    @configurable
    def __init__(self, *, nms: str | NMS = "stable", **arguments: Any) -> None:
        super().__init__(**arguments)
        self.use(build_nms(nms))

    @classmethod
    def from_config(cls, cfg: Any, *arguments: Any) -> dict[str, Any]:
        nms = cfg.MODEL[cls.config_node].NMS or "stable"
        return super().from_config(cfg, *arguments) | {"nms": nms}  # type: ignore[misc]

    def use(self, nms: NMS) -> None:
        self.nms = nms

    def stage(self) -> Stage:
        raise NotImplementedError

    def set_limit(self, limit: int) -> None:
        raise NotImplementedError

    def batched_nms(
        self, boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float
    ) -> Tensor:
        kept = self.nms(boxes, scores, labels, self.stage())
        write_back(boxes, scores, kept.indices, kept.boxes, kept.scores)
        return kept.indices


@PROPOSAL_GENERATOR_REGISTRY.register()
class StableRPN(Site, RPN):
    config_node = "RPN"

    def stage(self) -> Stage:
        limit = self.post_nms_topk[False]
        return settings.RPN.with_defaults(iou_threshold=self.nms_thresh, max_output=limit)

    def predict_proposals(self, *arguments: Any) -> Any:
        if self.training:
            return super().predict_proposals(*arguments)
        find = with_globals(proposal_utils.find_top_rpn_proposals, batched_nms=self.batched_nms)
        return with_globals(RPN.predict_proposals, find_top_rpn_proposals=find)(self, *arguments)

    def batched_nms(
        self, boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float
    ) -> Tensor:
        if (
            self.nms.method == "greedy"
            and self.stage().options(self.nms.choice).score_threshold is None
        ):
            return super().batched_nms(boxes, scores, labels, threshold)
        # The scores are logits, and weights must be probabilities. Single precision would round all
        # logits over 17 to one probability, and lose their order.
        exact = torch.float32 if scores.is_mps else torch.float64
        probabilities = scores.to(exact).sigmoid()
        kept = self.nms(boxes, probabilities, labels, self.stage())
        same = kept.scores == probabilities[kept.indices]
        logits = torch.where(same, scores[kept.indices], kept.scores.logit(1e-15).to(scores.dtype))
        write_back(boxes, scores, kept.indices, kept.boxes, logits)
        return kept.indices


class _ROISite(Site):
    config_node = "ROI_HEADS"
    box_predictor: Any

    @property
    def predictor(self) -> Any:
        return self.box_predictor

    def use(self, nms: NMS) -> None:
        if type(self.predictor).inference is not fast_rcnn.FastRCNNOutputLayers.inference:
            raise InputError(
                f"{type(self.predictor).__name__} has its own NMS, which we can't replace"
            )
        super().use(nms)
        self.predictor.inference = partial(_predict, self)

    def stage(self) -> Stage:
        threshold, limit = self.predictor.test_nms_thresh, self.predictor.test_topk_per_image
        return settings.ROI_HEAD.with_defaults(
            iou_threshold=threshold, max_output=None if limit < 0 else limit
        )

    def set_limit(self, limit: int) -> None:
        self.predictor.test_topk_per_image = limit

    def with_our_nms(self, routine: Any) -> Any:
        one = with_globals(fast_rcnn.fast_rcnn_inference_single_image, batched_nms=self.batched_nms)
        each = with_globals(fast_rcnn.fast_rcnn_inference, fast_rcnn_inference_single_image=one)
        return with_globals(routine, fast_rcnn_inference=each)


def _predict(heads: _ROISite, *arguments: Any) -> Any:
    return heads.with_our_nms(fast_rcnn.FastRCNNOutputLayers.inference)(heads.predictor, *arguments)


@ROI_HEADS_REGISTRY.register()
class StableROIHeads(_ROISite, StandardROIHeads):
    """For Faster, Mask and Keypoint R-CNN. Masks and keypoints are found on the averaged boxes."""


@ROI_HEADS_REGISTRY.register()
class StableRes5ROIHeads(_ROISite, Res5ROIHeads):
    """For the C4 models."""


@ROI_HEADS_REGISTRY.register()
class StableCascadeROIHeads(_ROISite, CascadeROIHeads):
    @property
    def predictor(self) -> Any:
        return self.box_predictor[-1]

    def _forward_box(self, *arguments: Any) -> Any:
        return self.with_our_nms(CascadeROIHeads._forward_box)(self, *arguments)


class _DenseSite(Site):
    config_node = "RETINANET"
    test_nms_thresh: float
    max_detections_per_image: int

    def stage(self) -> Stage:
        threshold, limit = self.test_nms_thresh, self.max_detections_per_image
        return settings.DENSE_HEAD.with_defaults(iou_threshold=threshold, max_output=limit)

    def set_limit(self, limit: int) -> None:
        self.max_detections_per_image = limit

    def inference_single_image(self, *arguments: Any) -> Any:
        stock = super().inference_single_image.__func__  # type: ignore[misc]
        return with_globals(stock, batched_nms=self.batched_nms)(self, *arguments)


@META_ARCH_REGISTRY.register()
class StableRetinaNet(_DenseSite, RetinaNet):
    pass


class StableFCOS(_DenseSite, FCOS):
    """Like Detectron2's FCOS, only for a LazyConfig."""


_OURS = {
    ours.__bases__[1]: ours
    for ours in (
        StableRPN,
        StableROIHeads,
        StableRes5ROIHeads,
        StableCascadeROIHeads,
        StableRetinaNet,
        StableFCOS,
    )
}


def sites_of(model: Any) -> list[Any]:
    """The parts of a model that suppress, in order. Stock ones become ours, with greedy NMS."""
    parts: list[Any] = [getattr(model, name, None) for name in ("proposal_generator", "roi_heads")]
    parts = [part for part in parts if part is not None] or [model]
    for part in parts:
        if not isinstance(part, Site) and type(part) not in _OURS:
            raise InputError(f"can't replace the NMS of a {type(part).__name__}")
    for part in parts:
        if not isinstance(part, Site):
            part.__class__ = _OURS[type(part)]
            part.use(nms_for(settings.GREEDY))
    return parts
