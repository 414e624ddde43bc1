"""Where a model suppresses boxes, and with which options, read from its heads and their configs."""

from dataclasses import replace

from mmdet.models import RPN as ProposalNetwork
from mmdet.models import YOLOXHead
from mmengine import ConfigDict
from torch.nn import Module

from ...core.errors import InputError
from ...pipeline.settings import DENSE_HEAD, ROI_HEAD, RPN, MethodSpec, Stage
from .sites import build_nms, is_ours, our_options, rotated_boxes_error

#: The options of an `nms` config that stay in force when its method is replaced.
SHARED_OPTIONS = ("iou_threshold", "class_agnostic", "offset")

# These have no NMS or one of their own, or (CenterNet) are never asked to run it.
_HEADS_THAT_IGNORE_NMS = {
    "CenterNetHead",
    "DETRHead",
    "EmbeddingRPNHead",
    "GARPNHead",
    "MaskFormerHead",
    "MultiInstanceBBoxHead",
    "SOLOHead",
    "SparseRoIHead",
    "YOLACTHead",
}
# These dense heads call the RoI head's routine, so that its defaults apply to them.
_HEADS_WITH_MULTICLASS_NMS = {"GuidedAnchorHead", "PAAHead"}


def heads_by_key(model: Module) -> dict[str, Module]:
    """Each key under `model.test_cfg` that may hold an `nms` config, and the head it is for."""
    if isinstance(model, ProposalNetwork):
        return {"rpn.nms": model.bbox_head}
    if hasattr(model, "roi_head"):
        first = {"rpn.nms": model.rpn_head} if hasattr(model, "rpn_head") else {}
        return first | {"rcnn.nms": model.roi_head}
    return {"nms": getattr(model, "bbox_head", None) or model}


def class_names(head: Module) -> set[str]:
    """The names of the classes of a head and its parts, with those of their base classes."""
    return {kind.__name__ for part in head.modules() for kind in type(part).__mro__}


def part_that_ignores_nms(head: Module) -> str | None:
    return min(class_names(head) & _HEADS_THAT_IGNORE_NMS, default=None)


def refuse_rotated(head: Module) -> None:
    """Some rotated heads suppress upright copies of their boxes, so their shape does not tell."""
    for name in sorted(class_names(head)):
        if name.startswith("Oriented") or "Rotated" in name:
            raise rotated_boxes_error(name)


def read_stage(key: str, head: Module) -> Stage:
    """The stage that gives the same result as this head does with its `test_cfg`."""
    refuse_rotated(head)
    config, names = head.test_cfg, class_names(head)
    stage = {"rpn.nms": RPN, "rcnn.nms": ROI_HEAD, "nms": DENSE_HEAD}[key]
    if names & _HEADS_WITH_MULTICLASS_NMS:
        stage = replace(stage, presets=ROI_HEAD.presets)
    method, options = _method_and_options(config["nms"])
    shared = {name: options.pop(name) for name in SHARED_OPTIONS if name in options}
    limit = config.get("max_per_img", -1)
    if limit <= 0 or isinstance(head, YOLOXHead) or config.get("yolox_style"):
        limit = None  # YOLOX ignores `max_per_img`
    if limit and "max_output" in options:
        options["max_output"] = min(options["max_output"] or limit, limit)
    is_mmyolo = "YOLOv5Head" in names  # the base class of all its heads
    coders = [getattr(part, "bbox_coder", None) for part in head.modules()]
    clips = any(getattr(coder, "clip_border", False) for coder in coders)
    return replace(
        stage.with_defaults(**shared, max_output=limit),
        own=MethodSpec(method, tuple(options.items())),
        score_floor=config.get("score_thr"),
        clips_candidates=clips and not is_mmyolo,
        clips_output=is_mmyolo,
        drops_empty_boxes=not is_mmyolo,
    )


def _method_and_options(config: ConfigDict) -> tuple[str, ConfigDict]:
    """An `nms` config in our terms, with mmcv's defaults written out where ours differ."""
    if is_ours(config):
        spec = build_nms(config).choice
        return spec.method, dict(spec.given)
    kind, options = config.get("type", "nms"), our_options(config)
    name = getattr(kind, "__name__", kind)  # a pure Python config gives the function itself
    if "iou_thr" in options:  # the older name, which mmcv still accepts
        options["iou_threshold"] = options.pop("iou_thr")
    if name == "nms":
        if not options.get("score_threshold"):
            options.pop("score_threshold", None)
        return "greedy", options
    if name in ("nms_rotated", "nms_quadri"):
        raise rotated_boxes_error(name)
    if name != "soft_nms":
        raise InputError(f"the NMS type {name} is not supported; use nms, soft_nms or one of ours")
    options = {"iou_threshold": 0.3, "decay": "linear", "score_threshold": 1e-3} | options
    if options["decay"] != "gaussian":
        options.pop("sigma", None)
    if options["decay"] == "naive":
        del options["decay"]
        return "greedy", options
    return "soft", options
