"""A model such as DETR, which has no NMS, as a `Detector`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from inspect import signature

import torch
import transformers
from PIL import Image
from transformers import BaseImageProcessor, PreTrainedModel

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...pipeline.detector import BatchDetector, Detector
from ...pipeline.settings import DENSE_HEAD, NO_NMS, Plan
from ..checkpoints import model_fingerprint
from ..class_names import names_by_label
from ..devices import choose_device, model_environment
from ..rerouting import as_detections

_WEAK_SCORE = 0.05
_GPU_BATCH = 4


class TransformersDetector(BatchDetector):
    stages = (replace(DENSE_HEAD, own=NO_NMS),)
    gives_final_boxes = True

    def __init__(self, model: PreTrainedModel, processor: BaseImageProcessor) -> None:
        self._model, self._processor = model, processor
        self.classes = names_by_label(model.config.id2label)
        self.device = model.device
        self.batch_size = _GPU_BATCH if model.device.type == "cuda" else 1

    @torch.inference_mode()
    def batch_candidates(
        self, images: Sequence[Array], plans: Sequence[Plan]
    ) -> list[list[Detections]]:
        inputs = self._processor([Image.fromarray(image) for image in images], return_tensors="pt")
        outputs = self._model.eval()(**inputs.to(self._model.device, self._model.dtype))
        sizes = torch.tensor([image.shape[:2] for image in images])
        results = self._processor.post_process_object_detection(
            outputs, threshold=_WEAK_SCORE, target_sizes=sizes
        )
        return [[self._detections(result)] * len(plans) for result in results]

    def fingerprint(self) -> str:
        settings = self._model.config.to_json_string(), self._processor.to_json_string()
        return model_fingerprint(self._model, repr(settings))

    def environment(self) -> str:
        return model_environment(self._model, transformers)

    def _detections(self, result: Mapping[str, torch.Tensor]) -> Detections:
        if result["boxes"].ndim > 2:
            raise InputError(f"{type(self._model).__name__} returns polygons, not upright boxes")
        return as_detections(result["boxes"], result["scores"], result["labels"]).by_score()


def load(text: str, device: str | None) -> Detector:
    name = text.removeprefix("hf:")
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


def wrap(model: PreTrainedModel | transformers.Pipeline) -> Detector:
    """`model` is a model from `from_pretrained`, or a `pipeline("object-detection")`."""
    network = model.model if isinstance(model, transformers.Pipeline) else model
    if not any(kind.__name__.endswith("ForObjectDetection") for kind in type(network).__mro__):
        raise InputError(f"{type(network).__name__} is not a model for object detection")
    if "input_ids" in signature(network.forward).parameters:
        raise InputError(
            f"{type(network).__name__} needs a text that says what to find. Write a function that"
            " gives it your text and returns boxes, scores and labels, and pass that function"
        )
    processor = getattr(model, "image_processor", None) or _processor(network.name_or_path)
    return TransformersDetector(network, processor)


def _processor(name: str) -> BaseImageProcessor:
    try:
        return transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"there is no image processor for the model {name!r}. Save one in the model's folder,"
            " or pass pipeline('object-detection', model, image_processor=...) as the detector"
        ) from error
