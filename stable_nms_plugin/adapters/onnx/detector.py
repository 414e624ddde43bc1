"""An ONNX file, or an `onnxruntime.InferenceSession`, as a `Detector`."""

import os
import re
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

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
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
            raise self._unknown([output.shape for output in session.get_outputs()]) from error
        export = recognise(metadata, self._blank_outputs, self._canvas)
        if export is None:
            raise self._unknown([list(output.shape) for output in self._blank_outputs])
        _check_normalize(normalize, export)
        self._export, self.head, self.classes = export, export.head, metadata.get("names")
        self.stages = (self.head.stage(export.iou_threshold),)
        self.gives_final_boxes = self.head.final
        self.holds_nms = bool(metadata.get("args", {}).get("nms"))
        # A graph that holds its NMS is unrolled for the batch size that it was exported with.
        batches = _CUDA in session.get_providers() and not self.head.final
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
        if self._path is None:
            return None
        # The blank image's output stands for weights that are stored outside the file.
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
            f"this graph is not recognised as an export of Ultralytics YOLO, YOLOv5 or YOLOX. It"
            f" takes {inputs} and returns {outputs}. To use it, write a function that runs it and"
            " returns boxes, scores and labels, and pass that as --detector file.py:function"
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
    if not Path(name).is_file():
        raise InputError(f"--detector {name}: no such file")
    options, providers = onnxruntime.SessionOptions(), _providers(device)
    # Idle threads would otherwise spin, and take the cores from video decoding and encoding.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        options.intra_op_num_threads = int(threads)
    try:
        session = onnxruntime.InferenceSession(name, options, providers)
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise InputError(f"{name}: onnxruntime can't load this file: {error}") from error
    if device not in (None, "cpu") and _CUDA not in session.get_providers():
        raise InputError(f"--device {device}: onnxruntime could not start on this GPU")
    try:
        return OnnxDetector(session, Path(name), word.lower() == "true" if given else None)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def wrap(model: onnxruntime.InferenceSession) -> Detector:
    return OnnxDetector(model)


def _providers(device: str | None) -> list[str | tuple[str, dict[str, int]]]:
    has_gpu = _CUDA in onnxruntime.get_available_providers()
    if device == "cpu" or (device is None and not has_gpu):
        return [_CPU]
    if not (gpu := re.fullmatch(r"cuda(?::(\d+))?", device or "cuda")):
        raise InputError(f"--device must be cpu, cuda or cuda:N for an ONNX file; got {device!r}")
    if not has_gpu:
        raise InputError(f"--device {device} needs the package onnxruntime-gpu")
    return [(_CUDA, {"device_id": int(gpu[1] or 0)}), _CPU]
