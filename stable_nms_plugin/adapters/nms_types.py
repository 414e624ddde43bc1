"""The five NMS types that both frameworks' registries hold."""

from typing import Any

from torch import Tensor

from ..nms.operator import Kept, suppress
from ..pipeline.settings import MethodSpec, Stage


class NMS:
    """A method with its options, which are those of `multi_nms`."""

    method: str

    def __init__(self, **options: Any) -> None:
        self.choice = MethodSpec(self.method, tuple(options.items()))

    def __call__(self, boxes: Tensor, scores: Tensor, labels: Tensor, stage: Stage) -> Kept:
        return suppress(boxes, scores, labels, None, stage.options(self.choice))

    def __repr__(self) -> str:
        return str(self.choice)


class GreedyNMS(NMS):
    method = "greedy"


class SoftNMS(NMS):
    method = "soft"


class AverageNMS(NMS):
    method = "average"


class AverageIoUNMS(NMS):
    method = "average_iou"


class StableNMS(NMS):
    method = "stable"


TYPES = {kind.method: kind for kind in (GreedyNMS, SoftNMS, AverageNMS, AverageIoUNMS, StableNMS)}


def nms_for(choice: MethodSpec) -> NMS:
    return TYPES[choice.method](**dict(choice.given))
