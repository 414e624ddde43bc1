"""Subclasses that run torchvision's own routines with our NMS, and the means to switch to them."""

from dataclasses import replace

from torch import nn
from torchvision.models.detection import FCOS, RetinaNet
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork
from torchvision.models.detection.ssd import SSD

from ...core.errors import InputError
from ...nms.options import Options, make_options
from ...pipeline.settings import DENSE_HEAD, GREEDY, ROI_HEAD, RPN, MethodSpec, Stage
from ..rerouting import with_globals
from . import box_ops


class _Stabilised(nn.Module):
    """`nms_thresh` holds the options in force. Training keeps to the model's own greedy NMS."""

    nms_thresh: Options
    _test_nms: Options

    def train(self, mode: bool = True) -> "_Stabilised":
        super().train(mode)
        self.nms_thresh = self._test_nms
        return self

    def __setattr__(self, name: str, value: float | Options) -> None:
        if name == "nms_thresh":
            if not isinstance(value, Options):  # a threshold, set as on a stock model
                self._own_threshold = float(value)
                value = self._test_nms._replace(iou_threshold=float(value))
            self._test_nms = value
            if self.training:
                value = make_options("greedy", _own_threshold(self))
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


_STABLE_CLASSES = {
    kind: ours
    for ours in (StableRPN, StableRoIHeads, StableRetinaNet, StableFCOS, StableSSD)
    for kind in (ours, ours.__bases__[1])
}


def suppressing_modules(model: nn.Module) -> list[tuple[nn.Module, Stage]]:
    """The modules that run NMS, in order, each with its stage as torchvision would run it."""
    two_stage = hasattr(model, "rpn") and hasattr(model, "roi_heads")
    found: list[tuple[nn.Module, Stage]] = (
        [(model.rpn, RPN), (model.roi_heads, ROI_HEAD)] if two_stage else [(model, DENSE_HEAD)]
    )
    for module, _ in found:
        if type(module) not in _STABLE_CLASSES:
            raise InputError(
                f"can't stabilise a {type(module).__name__}. The supported models are torchvision's"
                " Faster, Mask and Keypoint R-CNN, RetinaNet, FCOS and SSD. In code of your own,"
                " call multi_nms"
            )
    return [(module, _stage_of(module, stage)) for module, stage in found]


def set_method(module: nn.Module, stage: Stage, spec: MethodSpec) -> None:
    """Change the NMS of this one instance. Its weights and all other models stay as they are."""
    limit, wanted = stage.stock["max_output"], dict(spec.given).get("max_output", 0)
    if wanted is None or wanted > limit:
        raise InputError(
            f"{spec}: the model keeps at most {limit} boxes there. Raise its own limit"
        )
    # The module applies its limit itself, so that a later change to that limit takes effect.
    options = stage.with_defaults(max_output=None).options(spec)
    module._own_threshold, module.nms_spec = stage.stock["iou_threshold"], spec
    module.__class__ = _STABLE_CLASSES[type(module)]
    module.nms_thresh = options


def method_of(module: nn.Module) -> MethodSpec:
    return getattr(module, "nms_spec", GREEDY)


def _stage_of(module: nn.Module, stage: Stage) -> Stage:
    limit = module._post_nms_top_n["testing"] if stage is RPN else module.detections_per_img
    stage = stage.with_defaults(iou_threshold=_own_threshold(module), max_output=limit)
    return replace(
        stage, score_floor=module.score_thresh, clips_candidates=True, drops_empty_boxes=False
    )


def _own_threshold(module: nn.Module) -> float:
    in_force = getattr(module.nms_thresh, "iou_threshold", module.nms_thresh)
    return getattr(module, "_own_threshold", in_force)
