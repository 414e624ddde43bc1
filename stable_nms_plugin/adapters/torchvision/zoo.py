"""Build one of torchvision's detectors from its name, in the shape that a checkpoint needs."""

import difflib
import hashlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from torch import nn
from torchvision import models

from ...core.errors import InputError
from ...io.dataset import BACKGROUND, unnamed_class
from ..checkpoints import State, load_weights, read_checkpoint, weights_for
from ..rerouting import with_globals

MODELS = models.list_models(models.detection)
# torchvision sets batch norm's epsilon to 0 for the COCO_V1 weights of these, and so their
# fine-tunes have 0 too. Any other weights have 1e-5, and a state dict does not say which.
_ZERO_EPSILON = [
    f"{n}_resnet50_fpn" for n in ("fasterrcnn", "maskrcnn", "keypointrcnn", "retinanet")
]
_SSDLITE_TAIL = "backbone.features.1.3.0.weight"


class NamedModel(NamedTuple):
    model: nn.Module
    name: str
    classes: list[str]
    eps: float | None


def build_named_model(text: str, weights: Path | None) -> NamedModel:
    """`text` is a name, with `:eps=0` if need be. Without weights, torchvision downloads them."""
    name, eps = _parse(text)
    classes = models.get_model_weights(name).DEFAULT.meta["categories"]
    if weights is None:
        if eps is not None:
            raise InputError(f"{text}: eps describes your own checkpoint, so it needs --weights")
        try:
            return NamedModel(models.get_model(name, weights="DEFAULT"), name, classes, eps)
        except OSError as error:
            raise InputError(
                f"the weights of {name} cannot be downloaded ({error}). Pass a file as --weights"
            ) from error
    checkpoint, build = read_checkpoint(weights), models.get_model_builder(name)
    model = build(weights_backbone=None)
    state = weights_for(model, checkpoint, weights)
    if name.startswith("ssdlite") and _ratio(state, model, _SSDLITE_TAIL) > 1:
        build = _with_full_tail(build)
        model = build(weights_backbone=None)
    if sizes := _head_sizes(state, model, len(classes)):
        model = build(weights_backbone=None, **sizes)
    if "num_classes" in sizes:
        classes = [BACKGROUND, *(unnamed_class(n) for n in range(1, sizes["num_classes"]))]
    load_weights(model, checkpoint, weights)
    frozen = not any(key.endswith("num_batches_tracked") for key in state)
    if eps is None and frozen and name in _ZERO_EPSILON:
        if not _is_coco_v1(name, weights):
            raise InputError(
                f"{weights} does not show the epsilon of its batch norm, which changes the boxes."
                f" Pass --detector {name}:eps=0 if it was fine-tuned from torchvision's COCO_V1"
                f" weights, and otherwise {name}:eps=1e-5"
            )
        eps = 0.0
    for module in model.backbone.modules():
        if eps is not None and isinstance(module, nn.BatchNorm2d):
            module.eps = eps or 1e-30  # unlike the frozen kind, BatchNorm2d refuses 0
    return NamedModel(model, name, classes, eps)


def _parse(text: str) -> tuple[str, float | None]:
    name, colon, option = text.partition(":")
    if name not in MODELS:
        close = difflib.get_close_matches(name, [*MODELS, "mtcnn"], 1)
        raise InputError(
            f"--detector {text} is not mtcnn, a config file or one of torchvision's detectors"
            + (f"; did you mean {close[0]}?" if close else f" ({', '.join(MODELS)})")
        )
    eps = re.fullmatch(r"eps=(\d+\.?\d*(e-\d+)?)", option)
    if colon and not eps:
        raise InputError(f"--detector {text}: the only option is eps, as in {name}:eps=0")
    return name, float(eps[1]) if eps else None


def _ratio(state: State, model: nn.Module, key: str) -> float:
    """How many times as many outputs a layer has in the checkpoint as in the model."""
    built = model.state_dict()[key]
    return len(state.get(key, built)) / len(built)


def _head_sizes(state: State, model: nn.Module, classes: int) -> dict[str, int]:
    """The builder's arguments that differ from its defaults, as they do in a fine-tuned model."""
    sizes = {}
    for argument, default, layer in [
        ("num_classes", classes, r"cls_score|classification_head"),
        ("num_keypoints", 17, r"kps_score"),
    ]:
        keys = [key for key in model.state_dict() if re.search(rf"({layer}).*\.bias$", key)]
        if keys and (ratio := _ratio(state, model, keys[-1])) != 1:
            sizes[argument] = round(default * ratio)
    return sizes


def _with_full_tail(build: Callable[..., nn.Module]) -> Callable[..., nn.Module]:
    """SSDlite is wider when it starts from an ImageNet backbone, and no argument asks for that."""

    def backbone(**options: object) -> nn.Module:
        return models.mobilenet_v3_large(**options | {"reduced_tail": False})

    return with_globals(inspect.unwrap(build), mobilenet_v3_large=backbone)


def _is_coco_v1(name: str, weights: Path) -> bool:
    """The name of a published file ends with the start of its SHA-256 digest."""
    published = Path(models.get_model_weights(name).COCO_V1.url)
    checksum = hashlib.sha256(weights.read_bytes()).hexdigest()
    return weights.name == published.name or checksum.startswith(published.stem.split("-")[-1])
