"""Our NMS types at each place where MMDetection takes an `nms` config."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import torch
from mmcv.ops import batched_nms as stock_nms
from mmengine import Registry
from torch import Tensor

from ...core.errors import InputError
from ...pipeline.settings import DENSE_HEAD, ROI_HEAD, RPN, Stage
from ..nms_types import NMS, TYPES
from ..rerouting import write_back

NMS_TYPES = Registry("nms", scope="stable_nms_plugin")
for _kind in TYPES.values():
    NMS_TYPES.register_module(module=_kind)

# Module: its stage, and whether it throws the op's boxes away and reads its own input again.
_SITES = {
    "models.dense_heads.rpn_head": (RPN, True),
    "models.dense_heads.base_dense_head": (DENSE_HEAD, True),
    "models.dense_heads.yolox_head": (DENSE_HEAD, True),
    "models.dense_heads.rtmdet_ins_head": (DENSE_HEAD, True),
    "utils.large_image": (DENSE_HEAD, True),
    "models.dense_heads.dense_test_mixins": (DENSE_HEAD, False),
    "models.dense_heads.centernet_head": (DENSE_HEAD, False),
    "models.dense_heads.corner_head": (DENSE_HEAD, False),
    "models.test_time_augs.det_tta": (DENSE_HEAD, False),
    "models.layers.bbox_nms": (ROI_HEAD, False),
    "models.roi_heads.trident_roi_head": (ROI_HEAD, False),
}
_MMCV_NAMES = {"max_num": "max_output", "min_score": "score_threshold", "method": "decay"}


def is_ours(config: Any) -> bool:
    kind = config.get("type") if isinstance(config, Mapping) else None
    if isinstance(kind, str):
        return kind in NMS_TYPES.module_dict
    return isinstance(kind, NMS) or (isinstance(kind, type) and issubclass(kind, NMS))


def our_options(config: Mapping[str, Any]) -> dict[str, Any]:
    """The options of an `nms` config, with mmcv's names and its values for "none" made ours."""
    options = {_MMCV_NAMES.get(name, name): value for name, value in config.items()}
    del options["type"]
    options.pop("split_thr", None)  # only tells mmcv when to loop over the classes
    if config.get("max_num", 1) <= 0:
        del options["max_output"]
    return options


def build_nms(config: Mapping[str, Any]) -> NMS:
    kind = config["type"]
    if isinstance(kind, NMS):
        return kind
    # Not `NMS_TYPES.build`, which would warn that MMDetection's scope has no such registry.
    return NMS_TYPES.module_dict.get(kind, kind)(**our_options(config))


def wrap_batched_nms() -> None:
    """Route our types round mmcv's `batched_nms`, which has no registry and drops an op's boxes."""
    for name, (stage, rereads) in _SITES.items():
        try:
            module = import_module(f"mmdet.{name}")
        except ModuleNotFoundError:  # a site that this version does not have
            continue
        if getattr(module, "batched_nms", None) is stock_nms:
            module.batched_nms = _batched_nms(stage, rereads)  # type: ignore[attr-defined]


def _batched_nms(stage: Stage, rereads: bool) -> Any:
    def batched_nms(
        boxes: Tensor, scores: Tensor, idxs: Tensor, nms_cfg: Any, class_agnostic: bool = False
    ) -> tuple[Tensor, Tensor]:
        if not is_ours(nms_cfg):
            return stock_nms(boxes, scores, idxs, nms_cfg, class_agnostic)
        if boxes.shape[-1] != 4:
            raise InputError(f"{nms_cfg['type']} takes upright boxes, not rotated ones")
        kept = build_nms(nms_cfg)(
            boxes, scores, idxs, stage.with_defaults(class_agnostic=class_agnostic)
        )
        if rereads:
            write_back(boxes, scores, kept.indices, kept.boxes, kept.scores)
        return torch.cat([kept.boxes, kept.scores[:, None]], 1), kept.indices

    return batched_nms
