"""MTCNN as a `Detector`."""

from collections.abc import Sequence
from importlib.metadata import version

from facenet_pytorch import MTCNN

from ...core.boxes import Array
from ...core.detections import Detections
from ...pipeline.detector import Detector
from ...pipeline.settings import Plan, Setting
from ..checkpoints import model_fingerprint
from ..devices import choose_device, model_environment
from . import cascade


class MTCNNDetector(Detector):
    classes = ("face",)

    def __init__(self, model: MTCNN) -> None:
        self.model, self.stages = model, cascade.stages(model.thresholds)
        self.device = model.device
        self.recipe = repr((model.thresholds, model.min_face_size, model.factor))

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        return cascade.candidates(self.model, image, plans)

    def fingerprint(self) -> str:
        return model_fingerprint(self.model, self.recipe)

    def environment(self) -> str:
        return f"facenet-pytorch {version('facenet-pytorch')}, {model_environment(self.model)}"

    def snippet(self, setting: Setting) -> str:
        return (
            "from stable_nms_plugin.adapters.mtcnn import StableMTCNN\n"
            f"mtcnn = StableMTCNN(nms={setting.name!r})"
        )


def load(name: str, device: str | None) -> Detector:
    return wrap(MTCNN(device=choose_device(device)))


def wrap(model: MTCNN) -> Detector:
    return MTCNNDetector(model)
