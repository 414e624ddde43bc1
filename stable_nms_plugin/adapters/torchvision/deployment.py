"""`stabilize`, and the pooled views that it can add to a model."""

from torch import Tensor

from ...pipeline.settings import Setting
from ..pooled_forward import PooledForward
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
    _PooledForward.install(model, setting.views)
    return model


class _PooledForward(PooledForward):
    def pooled(self, images: list[Tensor], targets: object = None) -> list[dict[str, Tensor]]:
        detector = TorchvisionDetector(self.model)
        pixels = (image.permute(1, 2, 0).float().numpy(force=True) for image in images)
        return [detector.host_output(image, self.count) for image in pixels]
