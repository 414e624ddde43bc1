"""A torchvision model, by name, as a `Detector`."""

import difflib
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torchvision import models

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...formats.dataset import BACKGROUND
from ...pipeline.detector import Detector
from ...pipeline.settings import Plan, Setting
from ..checkpoints import load_weights, model_fingerprint, read_checkpoint, weights_for
from ..devices import choose_device
from ..rerouting import as_detections, computed_once, share_earlier_stages
from .entry import disable_suppression
from .models import sites_of, use

MODELS = models.list_models(models.detection)


class TorchvisionDetector(Detector):
    """Without `weights`, torchvision downloads its own COCO checkpoint."""

    def __init__(self, name: str, weights: Path | None, device: str) -> None:
        self.recipe, self.classes = name, _published_classes(name)
        model, count = (
            _from_file(name, weights) if weights else (_download(name), len(self.classes))
        )
        self.model = model.to(device).eval()
        if count != len(self.classes):
            self.classes = [BACKGROUND, *(f"class {number}" for number in range(1, count))]
        self._device, self._sites = device, sites_of(self.model)
        last, stage = self._sites[-1]
        self.stages = [s for _, s in self._sites[:-1]]
        self.stages.append(stage.with_defaults(max_output=last.detections_per_img))
        disable_suppression(last, stage)
        if len(self._sites) > 1:
            last.mask_roi_pool = last.keypoint_roi_pool = None

    @torch.no_grad()
    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        pixels = torch.from_numpy(image).to(self._device).permute(2, 0, 1) / 255

        def run(start: Plan) -> Detections:
            for (module, stage), choice in zip(self._sites, start):
                use(module, stage, choice)
            return as_detections(**self.model([pixels])[0])

        with ExitStack() as shared:
            shared.enter_context(computed_once(self.model.backbone, "forward"))
            if len(self._sites) > 1:
                shared.enter_context(computed_once(self.model.rpn.head, "forward"))
            return share_earlier_stages(plans, run)

    def fingerprint(self) -> str:
        return model_fingerprint(self.model, self.recipe)

    def snippet(self, setting: Setting) -> str:
        return (
            "from stable_nms_plugin.adapters.torchvision import stabilize\n"
            f"stabilize(model, nms={setting.name!r})"
        )


def _published_classes(name: str) -> list[str]:
    return models.get_model_weights(name).DEFAULT.meta["categories"]


def _download(name: str) -> Any:
    try:
        return models.get_model(name, weights="DEFAULT")
    except OSError as error:
        raise InputError(f"can't download {name}'s weights ({error}); pass --weights") from error


def _from_file(name: str, path: Path) -> tuple[Any, int]:
    """The model as torchvision builds it for its own checkpoints, and its number of classes."""
    checkpoint, classes = read_checkpoint(path), len(_published_classes(name))
    build = partial(models.get_model, name, weights=None, weights_backbone=None)
    model = build()
    state = weights_for(model, checkpoint, path)
    for key, value in model.state_dict().items():
        # A fine-tuned model's classifier has outputs in proportion to its classes.
        classifies = ("cls_score" in key or "classification" in key) and key.endswith("bias")
        if classifies and len(state.get(key, value)) != len(value):
            classes = classes * len(state[key]) // len(value)
            model = build(num_classes=classes)
            break
    # A backbone that was trained frozen has no counters, and the first checkpoints no epsilon.
    frozen = not any(key.endswith("num_batches_tracked") for key in state)
    load_weights(model, checkpoint, path)
    if frozen and name.endswith("resnet50_fpn") and not name.startswith("fcos"):
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.eps = 1e-30  # batch norm refuses 0 itself
    return model, classes


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    if name not in MODELS:
        close = difflib.get_close_matches(name, [*MODELS, "mtcnn"], 1)
        raise InputError(
            f"--detector {name} is not mtcnn, a config file or one of torchvision's detectors"
            + (f"; did you mean {close[0]}?" if close else f" ({', '.join(MODELS)})")
        )
    return TorchvisionDetector(name, weights, choose_device(device))
