"""An ONNX file, or an `onnxruntime.InferenceSession`, as a `Detector`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from ...core.boxes import Array, Size
from ...core.errors import InputError, check_choice
from ...core.fingerprints import digest
from ...pipeline.detector import Detector
from ..yolo.detector import YoloDetector
from ..yolo.head import Output
from ..yolo.letterbox import Letterbox
from .exports import Export, read_metadata, recognise
from .sessions import device_of, environment_of, model_files, open_session
from .yunet import YuNetDetector, downloaded, is_yunet

_INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_USUAL_SIZE = (640, 640)
_GPU_BATCH = 8
_IMAGENET_MEAN, _IMAGENET_STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class OnnxDetector(YoloDetector):
    """`normalize` says whether a YOLOX expects normalised input, which its file does not show."""

    def __init__(
        self,
        session: onnxruntime.InferenceSession,
        path: Path | None = None,
        normalize: bool | None = None,
    ) -> None:
        self._session, self._path, self._normalize = session, path, normalize
        metadata = read_metadata(session.get_modelmeta().custom_metadata_map)
        self._input, *others = session.get_inputs()
        shape = [length if isinstance(length, int) else None for length in self._input.shape]
        if others or len(shape) != 4 or shape[1] != 3 or self._input.type not in _INPUT_TYPES:
            raise self._unknown([output.shape for output in session.get_outputs()])
        self._fixed_batch, _, height, width = shape
        usual_height, usual_width = np.broadcast_to(metadata.get("imgsz", _USUAL_SIZE), 2).tolist()
        self._canvas = width or usual_width, height or usual_height
        is_free = "task" in metadata and not (width or height)
        self._stride = metadata.get("stride") if is_free else None

        blank = np.zeros((1, 3, self._canvas[1], self._canvas[0]), _INPUT_TYPES[self._input.type])
        try:
            self._blank_outputs = self._run(blank)
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise InputError(f"onnxruntime can't run it on a blank image: {error}") from error
        export = recognise(metadata, self._blank_outputs, self._canvas)
        if export is None:
            raise self._unknown([list(output.shape) for output in self._blank_outputs])
        _check_normalize(normalize, export)
        self._export, self.head, self.classes = export, export.head, metadata.get("names")
        self.stages = (self.head.stage(export.iou_threshold),)
        self.gives_final_boxes = self.head.final
        self.holds_nms = bool(metadata.get("args", {}).get("nms"))
        self.device = device_of(session)
        # A graph that holds its NMS is unrolled for the batch size that it was exported with.
        batches = self.device != "cpu" and not self.head.final
        self.batch_size = self._fixed_batch or (_GPU_BATCH if batches else 1)

    def letterbox(self, size: Size) -> Letterbox:
        if self._export.is_yolox:
            return Letterbox.top_left(size, self._canvas)
        return Letterbox.centred(size, self._canvas, self._stride)

    def forward(self, canvases: Sequence[Array]) -> list[Output]:
        outputs = []
        for start in range(0, len(canvases), self.batch_size):
            batch = self._scaled(np.stack(canvases[start : start + self.batch_size]))
            first, *rest = self._run(batch)
            for number in range(len(batch)):
                prototypes = rest[0][number] if self.head.has_masks else None
                outputs.append(Output(self._export.to_rows(first[number]), prototypes))
        return outputs

    def fingerprint(self) -> str | None:
        return None if self._path is None else digest(*model_files(self._path), self._normalize)

    def environment(self) -> str:
        return environment_of(self._session)

    def former_key(self) -> str | None:
        runtime = onnxruntime.__version__, self._session.get_providers()
        scaling = ["normalize"] if self._normalize else []
        return digest(self._path, runtime, *self._blank_outputs, *scaling)

    def _scaled(self, images: Array) -> Array:
        """The network's input for RGB images, with the channels first."""
        pixels = images.transpose(0, 3, 1, 2)
        if self._export.is_yolox and not self._normalize:
            return pixels[:, ::-1].astype(np.float32, order="C")
        batch = pixels.astype(np.float32, order="C") / 255
        if self._normalize:
            return (batch - _IMAGENET_MEAN[:, None, None]) / _IMAGENET_STD[:, None, None]
        return batch

    def _run(self, batch: Array) -> list[Array]:
        if self._fixed_batch not in (None, len(batch)):
            batch = np.resize(batch, (self._fixed_batch, *batch.shape[1:]))
        feed = {self._input.name: batch.astype(_INPUT_TYPES[self._input.type], copy=False)}
        return [np.asarray(output, np.float32) for output in self._session.run(None, feed)]

    def _unknown(self, output_shapes: Sequence[object]) -> InputError:
        inputs = ", ".join(f"{one.name} {one.shape}" for one in self._session.get_inputs())
        names = [output.name for output in self._session.get_outputs()]
        outputs = ", ".join(f"{name} {shape}" for name, shape in zip(names, output_shapes))
        return InputError(
            "this graph is not recognised as an export of Ultralytics YOLO, YOLOv5, YOLOX or YuNet."
            f" It takes {inputs} and returns {outputs}. To use it, write a function that runs it"
            " and returns boxes, scores and labels, and pass that as --detector file.py:function"
        )


def _check_normalize(normalize: bool | None, export: Export) -> None:
    if normalize is not None and not export.is_yolox:
        raise InputError("normalize can't take effect, because this model is not a YOLOX")
    if normalize is None and export.is_yolox:
        raise InputError(
            "a YOLOX export does not show which input it expects. Add :normalize=false to the"
            " file's name for weights of YOLOX 0.1.1 (August 2021) or later, or :normalize=true for"
            " older ones and for ByteTrack's. For a session, pass OnnxDetector(session,"
            " normalize=...)"
        )


def load(text: str, device: str | None) -> Detector:
    name, given, word = text.partition(":normalize=")
    if given:
        check_choice("normalize", word.lower(), ("true", "false"))
    name = downloaded() if name == "yunet" else name
    session = open_session(name, device)
    try:
        if is_yunet(session) and not given:
            return YuNetDetector(session, Path(name))
        return OnnxDetector(session, Path(name), word.lower() == "true" if given else None)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def wrap(model: onnxruntime.InferenceSession) -> Detector:
    return YuNetDetector(model) if is_yunet(model) else OnnxDetector(model)
