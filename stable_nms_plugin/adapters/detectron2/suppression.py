"""What our components share: the choice of NMS, and running it eagerly or under TorchScript."""

import torch
from detectron2.config import CfgNode, configurable
from detectron2.structures import Boxes, Instances
from detectron2.utils.registry import Registry
from torch import Tensor, nn

from ...core.errors import InputError
from ...nms.options import Options
from ...nms.tensor_path import suppress_on_device
from ...pipeline.settings import DENSE_HEAD, MethodSpec, Setting, Stage
from ..nms_types import NMS, TYPES, nms_for
from ..rerouting import with_attributes

NMS_REGISTRY = Registry("NMS")
for _kind in TYPES.values():
    NMS_REGISTRY.register(_kind)


def build_nms(nms: str | NMS) -> NMS:
    if isinstance(nms, NMS):
        return nms
    name, colon, options = nms.partition(":")
    if name in NMS_REGISTRY:
        kind = NMS_REGISTRY.get(name)
        return kind(**dict(MethodSpec.parse(kind.method + colon + options).given))
    setting = Setting.parse(nms)
    if len(setting.choices) > 1 or setting.views > 1 or setting.video is not None:
        raise InputError(
            f"{nms}: a component takes one method. Each stage has its own NMS key, and the keys"
            " for +views and +video are TEST.VIEWS and TEST.STABILIZER.ENABLED"
        )
    return nms_for(*setting.plan([DENSE_HEAD]))


def keep_all(boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float) -> Tensor:
    """Takes the place of `batched_nms`, so that a routine of Detectron2 gives its candidates."""
    return torch.arange(scores.shape[0], device=scores.device)


class StableComponent:
    """A registered class that takes `nms`. `config_node` is the node of `MODEL` with its key."""

    config_node: str

    @configurable
    def __init__(self, *, nms: str | NMS = "stable", **arguments: object) -> None:
        super().__init__(**arguments)
        self.nms = build_nms(nms)

    @classmethod
    def from_config(cls, cfg: CfgNode, *arguments: object) -> dict[str, object]:
        nms = cfg.MODEL[cls.config_node].NMS or "stable"
        return super().from_config(cfg, *arguments) | {"nms": nms}  # type: ignore[misc]


class RunsNMS:
    """A module that runs `nms`, with thresholds and limits read from the module at each call."""

    nms: NMS

    def stage(self) -> Stage:
        raise NotImplementedError

    def with_nms(self: nn.Module, nms: NMS) -> nn.Module:
        """A shallow copy that runs another NMS."""
        return with_attributes(self, nms=nms)

    def __prepare_scriptable__(self) -> "RunsNMS":
        self._script_options = torch.jit.Attribute(self.nms_options(), Options)
        return self

    def nms_options(self) -> Options:
        if torch.jit.is_scripting():
            return self._script_options
        else:  # TorchScript leaves this branch out
            return self.stage().options(self.nms.choice)

    def suppress(
        self, images: list[tuple[Tensor, Tensor, Tensor]]
    ) -> list[tuple[Tensor, Tensor, Tensor]]:
        """From each image's boxes, scores and labels, the kept rows and their boxes and scores."""
        if torch.jit.is_scripting():
            options = self.nms_options()
            return [suppress_on_device(i[0], i[1], i[2], None, options)[:3] for i in images]
        else:
            return [kept[:3] for kept in self.nms.batch(images, self.stage())]

    def suppress_instances(self, batch: list[Instances]) -> tuple[list[Instances], list[Tensor]]:
        """The kept instances of each image, and their rows among its candidates."""
        kept = self.suppress([(i.pred_boxes.tensor, i.scores, i.pred_classes) for i in batch])
        results: list[Instances] = []
        for candidates, (rows, boxes, scores) in zip(batch, kept):
            instances = candidates[rows]
            instances.pred_boxes = Boxes(boxes)
            instances.scores = scores
            results.append(instances)
        return results, [one[0] for one in kept]
