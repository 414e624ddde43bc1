"""`stabilize`, for a model that is already built."""

from typing import TypeVar

from detectron2.engine import DefaultPredictor
from torch import nn

from ...pipeline.settings import Setting
from ..nms_types import nms_for
from .components import stable_components
from .views import PooledModelForward, PooledViews, without_views

Model = TypeVar("Model", bound=nn.Module | DefaultPredictor)


def stabilize(model: Model, nms: str = "stable") -> Model:
    """Change the NMS of one Detectron2 model or `DefaultPredictor`, and return it.

    Args:
        model: It keeps its weights, its `state_dict`, its thresholds and its limits.
        nms: A setting as on the command line, such as `average/soft` or `stable+views`.
            `stock` gives Detectron2's own result again.
    """
    if isinstance(model, DefaultPredictor):
        model.model = stabilize(model.model, nms)
        return model
    setting, (model, _) = Setting.parse(nms), without_views(model)
    setting.refuse_video()
    components = stable_components(model)
    for component, spec in zip(components, setting.plan([part.stage() for part in components])):
        component.nms = nms_for(spec)
    if setting.views > 1:
        PooledViews(model, setting.views)  # refuses an unsuitable model now
    PooledModelForward.install(model, setting.views)
    return model
