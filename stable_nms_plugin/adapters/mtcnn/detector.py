"""MTCNN as a `Detector`."""

from collections.abc import Sequence
from typing import Any

from ...detector import Detector
from ...settings import Plan, Setting
from ...structures import Array, Detections
from . import cascade


class MTCNNDetector(Detector):
    classes = ("face",)
    mirrored_landmarks = cascade.MIRRORED_LANDMARKS

    def __init__(self, model: Any) -> None:
        self.model, self.stages = model, cascade.stages(model.thresholds)
        self.recipe = repr((model.thresholds, model.min_face_size, model.factor))

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        return cascade.candidates(self.model, image, plans)

    def snippet(self, setting: Setting) -> str:
        return (
            "from stable_nms_plugin.adapters.mtcnn import StableMTCNN\n"
            f"mtcnn = StableMTCNN(nms={setting.name!r})"
        )
