"""The five NMS types that both frameworks' registries hold."""

from collections.abc import Sequence

from torch import Tensor

from ..nms.operator import Kept, suppress
from ..nms.tensors import suppress_batch
from ..pipeline.settings import MethodSpec, Stage


class NMS:
    """A method with its options, which are those of `multi_nms`."""

    method: str

    def __init__(self, **options: object) -> None:
        self.choice = MethodSpec(self.method, tuple(options.items()))

    def __call__(self, boxes: Tensor, scores: Tensor, labels: Tensor, stage: Stage) -> Kept[Tensor]:
        return suppress(boxes, scores, labels, None, stage.options(self.choice))

    def batch(
        self, images: Sequence[tuple[Tensor, Tensor, Tensor]], stage: Stage
    ) -> list[Kept[Tensor]]:
        """The result for each image's boxes, scores and labels. They leave a GPU in one copy."""
        if type(self).__call__ is not NMS.__call__:  # a subclass that suppresses in its own way
            return [self(*image, stage) for image in images]
        return suppress_batch([(*image, None) for image in images], stage.options(self.choice))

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
