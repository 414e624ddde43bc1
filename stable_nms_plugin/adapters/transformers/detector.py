"""A model such as DETR, which has no NMS, as a `Detector`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...io.dataset import unnamed_class
from ...pipeline.detector import Detector
from ...pipeline.settings import DENSE_HEAD, NO_NMS, Plan
from ..checkpoints import model_fingerprint
from ..devices import choose_device
from ..rerouting import as_detections

_WEAK_SCORE = 0.05
_GPU_BATCH = 4


class TransformersDetector(Detector):
    stages = (replace(DENSE_HEAD, own=NO_NMS),)
    gives_final_boxes = True

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        names = model.config.id2label
        self.classes = [names.get(label, unnamed_class(label)) for label in range(max(names) + 1)]
        self.batch_size = _GPU_BATCH if model.device.type == "cuda" else 1

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        return self.batch_candidates([image], plans)[0]

    @torch.inference_mode()
    def batch_candidates(
        self, images: Sequence[Array], plans: Sequence[Plan]
    ) -> list[list[Detections]]:
        if len({image.shape for image in images}) > 1:  # padding would change the detections
            return super().batch_candidates(images, plans)
        inputs = self._processor([Image.fromarray(image) for image in images], return_tensors="pt")
        outputs = self._model.eval()(**inputs.to(self._model.device, self._model.dtype))
        sizes = [image.shape[:2] for image in images]
        results = self._processor.post_process_object_detection(outputs, _WEAK_SCORE, sizes)
        return [[as_detections(**result).by_score()] * len(plans) for result in results]

    def fingerprint(self) -> str:
        settings = self._model.config.to_json_string(), self._processor.to_json_string()
        return model_fingerprint(self._model, repr(settings))


def load(name: str, weights: Path | None, device: str | None) -> Detector:
    if weights is not None:
        raise InputError(f"--weights can't take effect, because hf:{name} holds its own weights")
    chosen = choose_device(device)
    # A repository's own code is never run. A user who trusts it can pass the loaded model.
    try:
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            name, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"hf:{name} can't be loaded for object detection: {error}") from error
    if missing := sorted(report["missing_keys"]):  # transformers would leave them random
        raise InputError(f"hf:{name} lacks {len(missing)} of its weights, such as {missing[0]}")
    return TransformersDetector(model.to(chosen), _processor(name))


def wrap(model: Any) -> Detector:
    """`model` is a model from `from_pretrained`, or a `pipeline("object-detection")`."""
    if isinstance(model, transformers.ObjectDetectionPipeline):
        return TransformersDetector(model.model, model.image_processor)
    if not any(kind.__name__.endswith("ForObjectDetection") for kind in type(model).__mro__):
        raise InputError(f"{type(model).__name__} is not a model for object detection")
    return TransformersDetector(model, _processor(model.name_or_path))


def _processor(name: str) -> Any:
    try:
        return transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"there is no image processor for the model {name!r}. Save one in the model's folder,"
            " or pass pipeline('object-detection', model, image_processor=...) as the detector"
        ) from error
