"""`stabilize`, and the pooled views that it can add to a model."""

from typing import Any

import torch
from torch import Tensor

from ...core.errors import InputError
from ...pipeline.settings import Setting
from ..rerouting import Module
from .detector import TorchvisionDetector
from .models import set_method, suppressing_modules


def stabilize(model: Module, nms: str = "stable") -> Module:
    """Change the NMS of one torchvision detection model, and return that model.

    The model keeps its weights, its `state_dict`, its thresholds and its limits, and it trains as
    before.

    Args:
        model: A Faster, Mask or Keypoint R-CNN, a RetinaNet, an FCOS or an SSD.
        nms: A setting as on the command line, such as `average/soft` or `stable+views`.
            `stock` gives torchvision's own result again.
    """
    setting = Setting.parse(nms)
    setting.refuse_video()
    modules, stages = zip(*suppressing_modules(model))
    for module, stage, spec in zip(modules, stages, setting.plan(stages)):
        set_method(module, stage, spec)
    if isinstance(vars(model).get("forward"), PooledForward):
        del model.forward, model.__prepare_scriptable__
    if setting.views > 1:
        pooled = PooledForward(model, setting)
        vars(model).update(forward=pooled, __prepare_scriptable__=pooled.refuse_export)
    return model


class PooledForward:
    """Takes the place of one model's `forward`, to pool several views of each image."""

    def __init__(self, model: Any, setting: Setting) -> None:
        self.model, self.setting = model, setting

    def __call__(self, images: list[Tensor], targets: object = None) -> Any:
        if self.model.training:
            return type(self.model).forward(self.model, images, targets)
        if torch.jit.is_tracing():
            self.refuse_export()
        detector = TorchvisionDetector(self.model)
        pixels = (image.permute(1, 2, 0).float().numpy(force=True) for image in images)
        return [detector.host_output(image, self.setting) for image in pixels]

    def refuse_export(self) -> None:
        raise InputError("pooled views can't be scripted or exported. Use a setting without +views")
