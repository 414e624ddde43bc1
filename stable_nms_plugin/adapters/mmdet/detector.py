"""An MMDetection config as a `Detector`."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import DATASETS, MODELS
from mmdet.utils import get_test_pipeline_cfg
from mmengine import Config, init_default_scope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.model import revert_sync_batchnorm
from torch import Tensor

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...nms.operator import Kept
from ...pipeline.detector import Detector
from ...pipeline.settings import DENSE_HEAD, GREEDY, ROI_HEAD, RPN, MethodSpec, Plan, Setting, Stage
from ..checkpoints import load_weights, model_fingerprint, read_checkpoint
from ..devices import choose_device
from ..nms_types import NMS, TYPES
from ..rerouting import as_detections, computed_once, share_earlier_stages
from .guard import check_settings
from .views import stock_stage


class _Switch(NMS):
    """Stands in a config, to run whichever choice is asked for, or with none to note the input."""

    def __init__(self, stage: Stage, records: bool) -> None:
        self.stage, self.records, self.choice = stage, records, GREEDY
        self.seen: list[tuple[Tensor, Tensor, Tensor]] = []

    def __deepcopy__(self, memo: Any) -> "_Switch":  # heads keep copies of their configs
        return self

    def __call__(self, boxes: Tensor, scores: Tensor, labels: Tensor, stage: Stage) -> Kept:
        if not self.records:
            return super().__call__(boxes, scores, labels, self.stage)
        self.seen.append((boxes, scores, labels))
        return Kept(labels[:0].long(), boxes[:0], scores[:0], labels[:0], None)


class MMDetector(Detector):
    def __init__(self, path: Path, weights: Path | None, device: str) -> None:
        config = Config.fromfile(path)
        init_default_scope(config.get("default_scope", "mmdet"))
        self.recipe = config.pretty_text
        weights = weights or config.get("load_from")
        if not weights:
            raise InputError(f"{path}: an MMDetection config needs --weights")
        model = copy.deepcopy(config.model)
        tests = model.get("test_cfg") or {}
        self._keys = [key for key in ("rpn", "rcnn") if tests.get(key)] or [""]
        if self._keys == ["rpn"]:
            raise InputError(f"{path}: the model gives proposals, and no detections to score")
        self._switches = []
        for key in self._keys:
            part = tests[key] if key else tests
            stage = stock_stage({"rpn": RPN, "rcnn": ROI_HEAD, "": DENSE_HEAD}[key], part)
            self._switches.append(_Switch(stage, records=key == self._keys[-1]))
            part["nms"] = {"type": self._switches[-1]}
        self.stages = [switch.stage for switch in self._switches]
        self.model = revert_sync_batchnorm(MODELS.build(model)).to(device).eval()
        check_settings(self.model)
        if getattr(getattr(self.model, "bbox_head", None), "with_score_voting", False):
            raise InputError(f"{path}: score voting moves boxes after NMS; use tools/test.py")
        checkpoint = read_checkpoint(Path(weights))
        load_weights(self.model, checkpoint, Path(weights))
        self.classes = _classes(checkpoint, config)
        _, *rest = get_test_pipeline_cfg(config)
        rest = [step for step in rest if "LoadAnnotations" not in str(step["type"])]
        self._pipeline = Compose([{"type": "mmdet.LoadImageFromNDArray"}, *rest])

    @torch.no_grad()
    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        item = self._pipeline({"img": image[..., ::-1].copy(), "img_id": 0})
        batch = self.model.data_preprocessor(pseudo_collate([item]))
        scale = batch["data_samples"][0].get("scale_factor", (1, 1))

        def run(start: Plan) -> Detections:
            for switch, choice in zip(self._switches, start):
                switch.choice = choice
            seen = self._switches[-1].seen = []
            self.model.predict(batch["inputs"], batch["data_samples"], rescale=False)
            if not seen:
                return Detections.none()
            boxes, scores, labels = map(torch.cat, zip(*seen))
            return as_detections(boxes / boxes.new_tensor([*scale, *scale]), scores, labels)

        with ExitStack() as shared:
            shared.enter_context(computed_once(self.model, "extract_feat"))
            if len(self.stages) > 1:
                shared.enter_context(computed_once(self.model.rpn_head, "forward"))
            return share_earlier_stages(plans, run)

    def fingerprint(self) -> str:
        return model_fingerprint(self.model, self.recipe)

    def snippet(self, setting: Setting) -> str:
        parts = [
            f"{key}=dict({_nms_config(choice)})" if key else _nms_config(choice)
            for key, choice in zip(self._keys, setting.plan(self.stages))
        ]
        lines = (
            "custom_imports = dict(imports=['stable_nms_plugin.adapters.mmdet'])\n"
            f"model = dict(test_cfg=dict({', '.join(parts)}))"
        )
        if setting.views > 1:
            count = setting.views
            lines += (
                "\n# with tools/test.py --tta:\n"
                "tta_model = dict(_delete_=True, type='PooledViews')\n"
                "load, *rest = _base_.test_pipeline\n"
                f"tta_pipeline = [load, dict(type='MakeViews', transforms=rest, count={count})]"
            )
        return lines


def _nms_config(choice: MethodSpec) -> str:
    options = "".join(f", {name}={value!r}" for name, value in choice.given)
    return f"nms=dict(type='{TYPES[choice.method].__name__}'{options})"


def _classes(checkpoint: dict[str, Any], config: Config) -> tuple[str, ...]:
    meta = checkpoint.get("meta") or {}
    classes = (meta.get("dataset_meta") or {}).get("classes") or meta.get("CLASSES")
    if not classes:
        dataset = DATASETS.build({**config.test_dataloader.dataset, "lazy_init": True})
        classes = dataset.metainfo["classes"]
    return tuple(classes)


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    return MMDetector(Path(name), weights, choose_device(device))
