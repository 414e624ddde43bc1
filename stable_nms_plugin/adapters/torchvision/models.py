"""Subclasses that change one routine each, and the means to move an instance to them."""

from typing import Any

from torch import nn
from torchvision.models.detection import FCOS, RetinaNet
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.models.detection.ssd import SSD

from ...core.errors import InputError
from ...nms.options import Options, make_options
from ...pipeline.settings import DENSE_HEAD, ROI_HEAD, RPN, MethodSpec, Stage
from ..rerouting import with_globals
from . import box_ops


class _Stabilised(nn.Module):
    """`nms_thresh` holds the options in force. Training keeps to greedy NMS."""

    nms_thresh: Options
    _test_nms: Options

    def train(self, mode: bool = True) -> Any:
        super().train(mode)
        self.nms_thresh = self._test_nms
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "nms_thresh":
            if not isinstance(value, Options):  # a threshold, set as on a stock model
                value = self._test_nms._replace(iou_threshold=float(value))
            self._test_nms = value
            if self.training:
                value = make_options("greedy", value.iou_threshold)
        super().__setattr__(name, value)


class StableRPN(_Stabilised, RegionProposalNetwork):
    filter_proposals = with_globals(RegionProposalNetwork.filter_proposals, box_ops=box_ops)


class StableRoIHeads(_Stabilised, RoIHeads):
    postprocess_detections = with_globals(RoIHeads.postprocess_detections, box_ops=box_ops)


class StableRetinaNet(_Stabilised, RetinaNet):
    postprocess_detections = with_globals(RetinaNet.postprocess_detections, box_ops=box_ops)


class StableFCOS(_Stabilised, FCOS):
    postprocess_detections = with_globals(FCOS.postprocess_detections, box_ops=box_ops)


class StableSSD(_Stabilised, SSD):
    postprocess_detections = with_globals(SSD.postprocess_detections, box_ops=box_ops)


_OURS = {
    kind: ours
    for ours in (StableRPN, StableRoIHeads, StableRetinaNet, StableFCOS, StableSSD)
    for kind in (ours, ours.__bases__[1])
}


def sites_of(model: nn.Module) -> list[tuple[Any, Stage]]:
    """The modules that suppress, each with its stage at the module's own threshold."""
    two_stage = hasattr(model, "rpn") and hasattr(model, "roi_heads")
    sites = [(model.rpn, RPN), (model.roi_heads, ROI_HEAD)] if two_stage else [(model, DENSE_HEAD)]
    for module, _ in sites:
        if type(module) not in _OURS:
            raise InputError(
                f"can't stabilise a {type(module).__name__}: only torchvision's Faster, Mask and"
                " Keypoint R-CNN, RetinaNet, FCOS and SSD. In code of your own, call multi_nms"
            )
    return [
        (module, stage.with_defaults(iou_threshold=_threshold(module))) for module, stage in sites
    ]


def use(module: Any, stage: Stage, choice: MethodSpec) -> None:
    """Make this one instance suppress so. Its class changes; its weights and other models don't."""
    options = stage.options(choice)
    module.__class__ = _OURS[type(module)]
    module.nms_thresh = options


def _threshold(module: Any) -> float:
    return getattr(module.nms_thresh, "iou_threshold", module.nms_thresh)
