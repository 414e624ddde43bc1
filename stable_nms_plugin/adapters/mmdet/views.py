"""Pooled views through MMEngine's test-time augmentation."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from mmcv.transforms import BaseTransform, Compose
from mmdet.registry import MODELS, TRANSFORMS
from mmengine.model import BaseTTAModel
from mmengine.structures import InstanceData

from ...core.boxes import size_of
from ...core.errors import InputError
from ...pipeline.settings import DENSE_HEAD, ROI_HEAD, MethodSpec, Stage
from ...pipeline.views import pool, view_warps
from ..rerouting import as_detections
from .sites import build_nms, is_ours, our_options


@TRANSFORMS.register_module()
class MakeViews(BaseTransform):
    """Run `transforms`, the rest of the test pipeline, on `count` views of the loaded image."""

    def __init__(self, transforms: Sequence[Any], count: int = 4) -> None:
        self.transforms, self.count = Compose(transforms), count

    def transform(self, results: dict[str, Any]) -> dict[str, list[Any]]:
        image = results["img"]
        views = [
            self.transforms(copy.deepcopy(results | {"img": warp.apply(image)}))
            for warp in view_warps(size_of(image), self.count)
        ]
        views[0]["data_samples"].set_metainfo({"stable_nms_views": self.count})
        return {key: [view[key] for view in views] for key in views[0]}


@MODELS.register_module()
class PooledViews(BaseTTAModel):
    """Suppress the candidates of all views at once: by the model's NMS if ours, else `stable`."""

    def __init__(self, module: dict[str, Any]) -> None:
        module = copy.deepcopy(module)
        last = module["test_cfg"].get("rcnn", module["test_cfg"])
        self.stage = stock_stage(ROI_HEAD if "rcnn" in module["test_cfg"] else DENSE_HEAD, last)
        self.choice = (
            build_nms(last["nms"]).choice if is_ours(last["nms"]) else MethodSpec("stable")
        )
        last.update(max_per_img=10**9)
        last["nms"] = {"type": "GreedyNMS", "iou_threshold": 1.0}
        super().__init__(module)
        if any("Mask" in type(p).__name__ or "Ins" in type(p).__name__ for p in self.modules()):
            raise InputError("PooledViews pools boxes, so it can't serve a model with masks")

    def merge_preds(self, data_samples_list: list[list[Any]]) -> list[Any]:
        return [self._merge(views) for views in data_samples_list]

    def _merge(self, views: list[Any]) -> Any:
        first = views[0]
        if "stable_nms_views" not in first.metainfo:
            raise InputError("PooledViews needs MakeViews in tta_pipeline")
        found = [view.pred_instances for view in views]
        candidates = [as_detections(f.bboxes, f.scores, f.labels) for f in found]
        kept = pool(candidates, first.ori_shape[1::-1], self.stage, self.choice)
        first.pred_instances = InstanceData(
            bboxes=found[0].bboxes.new_tensor(kept.boxes),
            scores=found[0].scores.new_tensor(kept.scores),
            labels=torch.as_tensor(kept.labels, device=found[0].labels.device),
        )
        return first


def stock_stage(stage: Stage, config: dict[str, Any]) -> Stage:
    """A stage with the thresholds and limit that this part of a `test_cfg` gives it."""
    if not config.get("nms"):
        raise InputError("this model has no nms in its test_cfg, so there is nothing to replace")
    options = our_options(config["nms"])
    kept = {
        name: options[name]
        for name in ("iou_threshold", "class_agnostic", "offset")
        if name in options
    }
    limit = config.get("max_per_img", -1)
    return stage.with_defaults(**kept, max_output=limit if limit > 0 else None)
