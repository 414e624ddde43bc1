"""MTCNN as a `Detector`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from facenet_pytorch import MTCNN

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.detector import Detector
from ...pipeline.settings import Plan, Setting
from ..checkpoints import model_fingerprint
from ..devices import choose_device
from . import cascade


class MTCNNDetector(Detector):
    classes = ("face",)

    def __init__(self, model: Any) -> None:
        self.model, self.stages = model, cascade.stages(model.thresholds)
        self.recipe = repr((model.thresholds, model.min_face_size, model.factor))

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        return cascade.candidates(self.model, image, plans)

    def fingerprint(self) -> str:
        return model_fingerprint(self.model, self.recipe)

    def snippet(self, setting: Setting) -> str:
        return (
            "from stable_nms_plugin.adapters.mtcnn import StableMTCNN\n"
            f"mtcnn = StableMTCNN(nms={setting.name!r})"
        )


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    if weights:
        raise InputError("--weights can't take effect: MTCNN's ship with facenet-pytorch")
    return wrap(MTCNN(device=choose_device(device)))


def wrap(model: MTCNN) -> Detector:
    return MTCNNDetector(model)
