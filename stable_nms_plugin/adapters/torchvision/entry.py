"""`stabilize`, and the pooled views that it can add to a model."""

from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ...core.boxes import clip_to, size_of
from ...core.errors import InputError
from ...pipeline.settings import KEEP_ALL, MethodSpec, Setting, Stage
from ...pipeline.views import pool, view_warps
from ..rerouting import as_detections
from .models import sites_of, use

Model = TypeVar("Model", bound=nn.Module)


def stabilize(model: Model, nms: str = "stable") -> Model:
    """Change how this one model suppresses, and return it.

    `nms` is a setting as on the command line, such as `average/soft` or `stable+views`. Each stage
    keeps the model's own thresholds and limits. Weights, `state_dict` and training are unchanged.
    """
    setting, sites = Setting.parse(nms), sites_of(model)
    setting.refuse_video()
    plan = setting.plan([stage for _, stage in sites])
    last = sites[-1][0]
    if setting.views > 1 and hasattr(last, "has_mask") and (last.has_mask() or last.has_keypoint()):
        raise InputError(f"{nms}: views pool boxes, so they can't serve masks or keypoints")
    pooled = vars(model).pop("forward", None)
    if isinstance(pooled, _PooledForward):  # undo an earlier call's
        del model.__prepare_scriptable__
        last.detections_per_img, sites[-1] = pooled.limit, (last, pooled.stage)
    elif pooled is not None:
        model.forward = pooled
    for (module, stage), choice in zip(sites, plan):
        use(module, stage, choice)
    if setting.views > 1:
        stage = sites[-1][1]
        model.forward = _PooledForward(
            model, stage, last.detections_per_img, plan[-1], setting.views
        )
        model.__prepare_scriptable__ = model.forward.refuse_script
        disable_suppression(last, stage)
    return model


def disable_suppression(module: Any, stage: Stage) -> None:
    use(module, stage, KEEP_ALL)
    module.detections_per_img = 10**9


class _PooledForward:
    def __init__(
        self, model: Any, stage: Stage, limit: int, choice: MethodSpec, count: int
    ) -> None:
        self.model, self.stage, self.limit = model, stage, limit
        self.choice, self.count = choice, count

    def __call__(self, images: list[Tensor], targets: Any = None) -> Any:
        if self.model.training:
            return type(self.model).forward(self.model, images, targets)
        if torch.jit.is_tracing():
            raise InputError("pooled views can't be exported: export the model without +views")
        return [self._detect(image) for image in images]

    def _detect(self, image: Tensor) -> dict[str, Tensor]:
        pixels = image.permute(1, 2, 0).float().numpy(force=True)
        size = size_of(pixels)
        views = [image.new_tensor(w.apply(pixels)) for w in view_warps(size, self.count)]
        outputs = type(self.model).forward(self.model, [view.permute(2, 0, 1) for view in views])
        found = [as_detections(**output) for output in outputs]
        kept = pool(found, size, self.stage.with_defaults(max_output=self.limit), self.choice)
        return {
            "boxes": outputs[0]["boxes"].new_tensor(clip_to(kept.boxes, size)),
            "scores": outputs[0]["scores"].new_tensor(kept.scores),
            "labels": outputs[0]["labels"].new_tensor(kept.labels),
        }

    def refuse_script(self) -> None:
        raise InputError("pooled views can't be scripted: script the model without +views")
