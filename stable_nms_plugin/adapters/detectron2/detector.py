"""A Detectron2 config, YAML or lazy, as a `Detector`."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.config import LazyConfig, get_cfg, instantiate
from detectron2.data import DatasetMapper, MetadataCatalog, transforms
from detectron2.modeling import build_model
from detectron2.utils.file_io import PathManager

from ...core.boxes import Array, size_of
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.detector import Detector
from ...pipeline.settings import Plan, Setting
from ..checkpoints import load_weights, model_fingerprint, read_checkpoint, tensors_in
from ..devices import choose_device
from ..nms_types import nms_for
from ..rerouting import computed_once, share_earlier_stages
from .components import sites_of
from .views import candidates_of, without_suppression

_NAME_KEYS = {"RPN": "PROPOSAL_GENERATOR.NAME", "ROI_HEADS": "ROI_HEADS.NAME"}
_LAZY_KEYS = {"RPN": "model.proposal_generator", "ROI_HEADS": "model.roi_heads"}


class Detectron2Detector(Detector):
    def __init__(self, path: Path, weights: Path | None, device: str) -> None:
        self._lazy = path.suffix == ".py"
        if self._lazy:
            cfg = LazyConfig.load(str(path))
            model, self._mapper = instantiate(cfg.model), instantiate(cfg.dataloader.test.mapper)
            test, named = cfg.dataloader.test, cfg.train.init_checkpoint
            dataset = test.get("dataset_name") or test.dataset.names
            self.recipe = re.sub(r" at 0x\w+", "", str(cfg))
        else:
            cfg = get_cfg()
            cfg.merge_from_file(str(path))
            cfg.MODEL.DEVICE = device
            model, self._mapper = build_model(cfg), DatasetMapper(cfg, is_train=False)
            dataset, named, self.recipe = cfg.DATASETS.TEST, cfg.MODEL.WEIGHTS, cfg.dump()
        if not weights and (not named or "ImageNetPretrained" in named):
            raise InputError(f"{path}: names no trained checkpoint; pass --weights")
        self.model, self._sites = model.to(device).eval(), sites_of(model)
        if not hasattr(model, "roi_heads") and self._sites != [model]:
            raise InputError(f"{path}: the model gives proposals, and no instances to score")
        _load(self.model, weights or Path(PathManager.get_local_path(named)))
        self.stages = [site.stage() for site in self._sites]
        self.stages[-1] = replace(self.stages[-1], clips_output=True)
        self.classes = _classes(dataset, self._sites[-1].num_classes)

    @torch.no_grad()
    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        resized = transforms.AugInput(
            image[..., :: -1 if self._mapper.image_format == "BGR" else 1]
        )
        self._mapper.augmentations(resized)
        pixels = torch.from_numpy(resized.image.transpose(2, 0, 1).copy())
        scale = np.divide(size_of(image) * 2, size_of(resized.image) * 2, dtype=np.float32)

        def run(start: Plan) -> Detections:
            for site, choice in zip(self._sites, start):
                site.use(nms_for(choice))
            found = candidates_of(self.model, pixels)
            return replace(found, boxes=found.boxes * scale)

        with ExitStack() as shared:
            shared.enter_context(without_suppression(self._sites[-1]))
            shared.enter_context(computed_once(self.model.backbone, "forward"))
            if len(self._sites) > 1:
                shared.enter_context(computed_once(self._sites[0].rpn_head, "forward"))
            return share_earlier_stages(plans, run)

    def fingerprint(self) -> str:
        return model_fingerprint(self.model, self.recipe)

    def snippet(self, setting: Setting) -> str:
        lines = []
        for site, choice in zip(self._sites, setting.plan(self.stages)):
            node, name = site.config_node, type(site).__name__
            if self._lazy:
                key = _LAZY_KEYS.get(node, "model")
                lines.append(f"{key}.update(_target_='{__package__}.{name}', nms='{choice}')")
            else:
                key = _NAME_KEYS.get(node, "META_ARCHITECTURE")
                lines.append(f"MODEL.{key} {name} MODEL.{node}.NMS {choice}")
        if setting.views > 1:
            wrap = f"# then wrap the built model: PooledViews(model, {setting.views})"
            lines.append(wrap if self._lazy else f"TEST.VIEWS {setting.views}")
        return ("\n" if self._lazy else " \\\n").join(lines)


def _load(model: Any, path: Path) -> None:
    checkpoint = read_checkpoint(path)
    if path.suffix == ".pkl" and "__author__" not in checkpoint:  # Caffe2's names, from Detectron
        blobs = tensors_in(checkpoint.get("blobs", checkpoint))
        blobs = {name: blob for name, blob in blobs.items() if not name.endswith("_momentum")}
        checkpoint = align_and_update_state_dicts(model.state_dict(), blobs)
    load_weights(model, checkpoint, path)


def _classes(dataset: Any, count: int) -> list[str]:
    """The test set's names. A custom one is registered in code that we don't run."""
    name = dataset if isinstance(dataset, str) else next(iter(dataset), "")
    names = MetadataCatalog.get(name).get("thing_classes") if name else None
    return names if names and len(names) == count else [f"class {n}" for n in range(count)]


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    return Detectron2Detector(Path(name), weights, choose_device(device))
