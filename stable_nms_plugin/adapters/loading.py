"""Turn `--detector`, or a model in memory, into a `Detector`, importing only the host it needs.

Each host's `detector` module has two functions: `load(name, weights, device)` for what the command
line names, and `wrap(model)` for a model that is already loaded. Where the name stands for the
weights too, `load` takes no `weights`.
"""

import os
import re
from collections.abc import Iterable
from importlib import import_module
from inspect import isfunction
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ..core.errors import InputError, require
from ..pipeline.detector import Detector
from .frameworks import framework_of
from .function import FunctionDetector, import_function

# The package that defines a model's class, and its adapter.
_HOSTS = {
    "facenet_pytorch": "mtcnn",
    "torchvision": "torchvision",
    "mmdet": "mmdet",
    "detectron2": "detectron2",
    "ultralytics": "ultralytics",
    "transformers": "transformers",
    "onnxruntime": "onnx",
}
# The hosts whose files or names stand for the weights too, and how the command line names them.
_SELF_CONTAINED = {
    "onnx": r"(?i).*\.onnx(:normalize=.*)?|(?-i:yunet)",
    "ultralytics": r"(?i).*\.pt",
    "transformers": r"hf:.*",
    "mtcnn": r"mtcnn",
}
_RESULT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".xml")
_PACKAGES = {
    "onnx": "onnxruntime",
    "ultralytics": "ultralytics",
    "transformers": "transformers timm torch torchvision",
    "mtcnn": "facenet-pytorch==2.5.3 torch torchvision",
    "torchvision": "torch torchvision",
}


class GivenDetector(NamedTuple):
    """A detector as the user gave it: a name, a file, a loaded model or a function."""

    source: object
    weights: Path | None = None
    device: str | None = None
    classes: tuple[str, ...] | None = None

    @classmethod
    def of(
        cls,
        source: object,
        weights: str | os.PathLike[str] | None,
        device: str | None,
        classes: str | Iterable[str] | None,
    ) -> "GivenDetector":
        names = classes.split(",") if isinstance(classes, str) else classes
        return cls(
            source,
            None if weights is None else Path(weights),
            None if device is None else _device_name(str(device)),
            None if names is None else tuple(name.strip() for name in names),
        )

    def load(self) -> Detector:
        detector = load_detector(self.source, self.weights, self.device)
        if self.classes is not None:
            detector.rename_classes(self.classes)
        return detector

    def as_options(self) -> list[str] | None:
        """The words that name it on the command line, unless it exists only in memory."""
        if not isinstance(self.source, str | os.PathLike):
            return None
        classes = ",".join(self.classes or ())
        options = {"--detector": self.name, "--weights": self.weights, "--classes": classes}
        return [word for name, value in options.items() if value for word in (name, str(value))]

    @property
    def name(self) -> str:
        if isinstance(self.source, str | os.PathLike):
            return os.fspath(self.source)
        return getattr(self.source, "__name__", type(self.source).__name__)

    def as_arguments(self, data: str) -> str:
        """Python source for the first arguments of a call such as `steady`."""
        named = isinstance(self.source, str | os.PathLike)
        variable = self.name if isfunction(self.source) and self.name.isidentifier() else "model"
        weights = f", weights={str(self.weights)!r}" if self.weights else ""
        return f"{repr(self.name) if named else variable}, {data}{weights}"


def _device_name(device: str) -> str:
    """Ultralytics' users write 0 for cuda:0."""
    return f"cuda:{device}" if device.isdecimal() else device


def load_detector(
    detector: object, weights: Path | None = None, device: str | None = None
) -> Detector:
    if weights and not weights.is_file():
        raise InputError(f"--weights {weights}: no such file")
    file = None
    if isinstance(detector, str | os.PathLike):
        name = os.fspath(detector)
        if not (function := re.fullmatch(r"(.+\.py):([\w.]+)", name)):
            return _load_named(name, weights, device)
        file = Path(function[1])
        detector = import_function(file, function[2])
    for option, value in ("--weights", weights), ("--device", device):
        if value is not None:
            raise InputError(f"{option} can't take effect with a function or a loaded model")
    if isinstance(detector, Detector):
        return detector
    for kind in type(detector).__mro__:
        if host := _HOSTS.get(kind.__module__.partition(".")[0]):
            return _adapter(host, type(detector).__name__).wrap(detector)
    if not callable(detector):
        raise InputError(
            f"a detector is a name, a file, a model or a function; got {type(detector).__name__}"
        )
    return FunctionDetector(detector, file)


def _load_named(name: str, weights: Path | None, device: str | None) -> Detector:
    for host, pattern in _SELF_CONTAINED.items():
        if re.fullmatch(pattern, name):
            if weights is not None:
                raise InputError(f"--weights can't take effect, because {name} has its own weights")
            return _adapter(host, name).load(name, device)
    if Path(name).suffix.lower() in _RESULT_SUFFIXES:
        raise InputError(
            f"--detector {name}: this is a file of detections, and no detector. To draw or hide its"
            " rows, give it to `stable-nms render` as --detections"
        )
    if Path(name).suffix.lower() not in (".py", ".yaml", ".yml"):
        taken_for = f"{name}, taken as the name of a torchvision model,"
        return _adapter("torchvision", taken_for).load(name, weights, device)
    framework = framework_of(Path(name))
    require(framework, name, "run this in the environment where that framework is installed")
    try:
        return _adapter(framework, name).load(name, weights, device)
    except InputError:
        raise
    except Exception as error:  # a config is the user's code, and can raise anything
        raise InputError(f"{name}: {framework} can't build it: {error!r}") from error


def _adapter(host: str, model: str) -> ModuleType:
    try:
        return import_module(f".{host}.detector", __package__)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{model} needs {error.name}, which is not installed."
            f" Run `pip install {_PACKAGES.get(host, error.name)}`"
        ) from error
