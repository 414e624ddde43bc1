"""An Ultralytics checkpoint, or a loaded model, as a `Detector`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import ultralytics
from ultralytics.engine.model import Model
from ultralytics.utils.checks import check_imgsz, check_yolov5u_filename
from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES

from ...core.boxes import Array, Size, size_of
from ...core.detections import Detections
from ...core.errors import InputError
from ...core.fingerprints import digest
from ...pipeline.detector import Detector
from ...pipeline.settings import Plan, Setting
from ..checkpoints import model_fingerprint
from ..devices import choose_device, environment_of
from ..rerouting import stabilize_snippet
from ..yolo.detector import YoloDetector
from ..yolo.head import Output
from ..yolo.letterbox import Letterbox
from .network import Network, check_model

_GPU_BATCH = 8


class UltralyticsDetector(YoloDetector):
    """Finds what `model.predict` would, with the arguments that are in `model.overrides`."""

    def __init__(self, model: Model, device: str | None = None) -> None:
        check_model(model)
        arguments = model.overrides | {"mode": "predict", "conf": None}
        arguments |= {"device": device} if device else {}
        if isinstance(model, ultralytics.YOLOE):  # whose `predict` has this default
            arguments["agnostic_nms"] = True
        # A predictor of our own leaves the user's model and its callbacks as they are.
        predictor = model.task_map[model.task]["predictor"](overrides=arguments)
        predictor.setup_model(model.model, verbose=False)
        args, backend = predictor.args, predictor.model
        if getattr(backend, "channels", 3) != 3:
            raise InputError(f"this model takes {backend.channels} channels, but images have 3")
        if args.classes is not None or args.augment:
            raise InputError("the overrides classes and augment of this model can't take effect")
        self._model = model.model
        self._network = Network(backend, model.task, isinstance(model, ultralytics.RTDETR))
        self.head, self.classes = self._network.head, self._network.classes
        self.stages, self.gives_final_boxes = (self._network.stage(args),), self.head.final
        self.holds_nms = bool((getattr(backend, "metadata", None) or {}).get("args", {}).get("nms"))

        is_torch = isinstance(model.model, torch.nn.Module)
        if is_torch and getattr(backend, "end2end", False):
            # The head itself picks the best boxes. `predict` tells it these only as it starts.
            head = backend.model.model[-1]
            head.max_det, head.agnostic_nms = max(args.max_det, head.max_det), args.agnostic_nms
        is_free = is_torch or getattr(backend, "dynamic", False)
        size = args.imgsz if is_free else getattr(backend, "imgsz", args.imgsz)
        height, width = check_imgsz(size, stride=backend.stride, min_dim=2)
        self._canvas, self._stride = (width, height), int(backend.stride) if is_free else None
        self.device = backend.device
        self.batch_size = _GPU_BATCH if is_torch and backend.device.type == "cuda" else 1

    def letterbox(self, size: Size) -> Letterbox:
        return self._network.letterbox(size, self._canvas, self._stride)

    @torch.inference_mode()
    def forward(self, canvases: Sequence[Array]) -> list[Output]:
        backend = self._network.backend
        pixels = torch.from_numpy(np.stack(canvases)).to(backend.device).permute(0, 3, 1, 2)
        return [
            output
            for batch in pixels.contiguous().split(self.batch_size)
            for output in self._network.read(backend(batch / 255), size_of(canvases[0]))
        ]

    def finish(self, image: Array, kept: Detections, plan: Plan) -> Detections:
        """A model without NMS has no other step that applies `max_det`."""
        limit = self.stages[0].stock["max_output"]
        return kept.by_score()[:limit] if len(kept) > limit else kept

    def environment(self) -> str:
        backend = self._network.backend
        precision = torch.float16 if backend.fp16 else torch.float32
        return environment_of(backend.device, precision, ultralytics)

    def fingerprint(self) -> str | None:
        recipe = repr((ultralytics.__version__, self._canvas, self.head, self.stages))
        if isinstance(self._model, torch.nn.Module):
            prompts = getattr(self._model, "txt_feats", None), getattr(self._model, "pe", None)
            # The classes of an open-vocabulary model are not among its weights.
            has_prompts = any(prompt is not None for prompt in prompts)
            return None if has_prompts else model_fingerprint(self._model, recipe)
        return digest(Path(self._model), recipe) if Path(self._model).is_file() else None

    def snippet(self, setting: Setting) -> str:
        return stabilize_snippet(__package__, setting.name)


def load(name: str, device: str | None) -> Detector:
    if not Path(name).is_file() and name not in GITHUB_ASSETS_NAMES:  # those are downloaded
        raise InputError(f"--detector {name}: no such file")
    if (other := check_yolov5u_filename(name, verbose=False)) != name:
        raise InputError(
            f"Ultralytics would load {other} in place of {name}, because it can't run checkpoints"
            " of the original YOLOv3 or YOLOv5. Export the model to ONNX, and pass that file"
        )
    chosen = choose_device(device)
    try:
        model = ultralytics.YOLO(name)
    except Exception as error:  # unpickling a checkpoint can raise anything
        raise InputError(f"{name}: Ultralytics can't load this checkpoint: {error}") from error
    try:
        return UltralyticsDetector(model, chosen)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def wrap(model: Model) -> Detector:
    return UltralyticsDetector(model)
