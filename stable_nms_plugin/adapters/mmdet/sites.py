"""Our NMS types at each place where MMDetection takes an `nms` config."""

import sys
from collections.abc import Callable, Mapping

import mmdet.models  # noqa: F401
import torch
from mmcv.ops import batched_nms as stock_nms
from mmengine import ConfigDict, Registry
from torch import Tensor

from ...core.errors import InputError
from ...nms.operator import Kept
from ...pipeline.settings import DENSE_HEAD, ROI_HEAD, RPN, Stage
from ..nms_types import NMS, TYPES
from ..rerouting import write_back

NMS_TYPES = Registry("nms", scope="stable_nms_plugin")
for _kind in TYPES.values():
    NMS_TYPES.register_module(module=_kind)

# Every other module that calls `batched_nms` is treated as a dense head.
_STAGE_OF_MODULE = {
    "mmdet.models.dense_heads.rpn_head": RPN,
    "mmdet.models.layers.bbox_nms": ROI_HEAD,
    "mmdet.models.roi_heads.trident_roi_head": ROI_HEAD,
}
_MMCV_NAMES = {"max_num": "max_output", "min_score": "score_threshold", "method": "decay"}

Suppress = Callable[[Tensor, Tensor, Tensor], Kept[Tensor]]  # takes boxes, scores and labels


class Interceptor:
    """Stands as the `type` of an `nms` config, and hands the boxes to whatever `suppress` is."""

    suppress: Suppress

    def __deepcopy__(self, memo: object) -> "Interceptor":  # heads copy their configs at each call
        return self


def is_ours(config: object) -> bool:
    kind = config.get("type") if isinstance(config, Mapping) else None
    if isinstance(kind, str):
        return kind in NMS_TYPES.module_dict
    return isinstance(kind, NMS) or (isinstance(kind, type) and issubclass(kind, NMS))


def our_options(config: ConfigDict) -> ConfigDict:
    """The options of an `nms` config, under our names."""
    options = {_MMCV_NAMES.get(name, name): value for name, value in config.items()}
    options.pop("type", None)
    options.pop("split_thr", None)  # only tells mmcv when to loop over the classes
    if config.get("max_num", 1) <= 0:
        del options["max_output"]
    return options


def build_nms(config: ConfigDict) -> NMS:
    kind = config["type"]
    if isinstance(kind, NMS):
        return kind
    # `NMS_TYPES.build` would warn that MMDetection's scope has no such registry.
    return NMS_TYPES.module_dict.get(kind, kind)(**our_options(config))


def rotated_boxes_error(name: object) -> InputError:
    return InputError(f"{name} works on rotated boxes, but our NMS types take only upright ones")


def wrap_batched_nms() -> None:
    """Replace mmcv's `batched_nms`, which has no registry and discards the boxes of a custom op.

    The name is replaced in every module that has imported it. mmcv itself is one of them, so
    heads that are imported later, such as MMYOLO's or the user's own, get the replacement too.
    """
    for name, module in list(sys.modules.items()):
        names = getattr(module, "__dict__", {})
        if names.get("batched_nms") is stock_nms:
            names["batched_nms"] = _batched_nms(_STAGE_OF_MODULE.get(name, DENSE_HEAD))


def _batched_nms(stage: Stage) -> Callable[..., tuple[Tensor, Tensor]]:
    def batched_nms(
        boxes: Tensor,
        scores: Tensor,
        idxs: Tensor,
        nms_cfg: ConfigDict,
        class_agnostic: bool = False,
    ) -> tuple[Tensor, Tensor]:
        kind = nms_cfg and nms_cfg.get("type")
        if not (isinstance(kind, Interceptor) or is_ours(nms_cfg)):
            return stock_nms(boxes, scores, idxs, nms_cfg, class_agnostic)
        if boxes.shape[-1] != 4:
            raise rotated_boxes_error("this head")
        if isinstance(kind, Interceptor):
            kept = kind.suppress(boxes, scores, idxs)
        else:
            defaults = stage.with_defaults(class_agnostic=class_agnostic)
            kept = build_nms(nms_cfg)(boxes, scores, idxs, defaults)
        if stage is not ROI_HEAD:  # these callers ignore the boxes returned, and read `boxes[keep]`
            write_back(boxes, scores, kept.indices, kept.boxes, kept.scores)
        return torch.cat([kept.boxes, kept.scores[:, None]], 1), kept.indices

    return batched_nms
