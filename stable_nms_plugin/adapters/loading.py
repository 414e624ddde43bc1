"""Turn `--detector`, or a model in memory, into a `Detector`, importing only the host it needs.

Each host's `detector` module has two functions: `load(name, weights, device)` for what the command
line names, and `wrap(model)` for a model that is already loaded.
"""

import os
import re
from importlib import import_module
from pathlib import Path
from types import ModuleType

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
_SUFFIXES = {".onnx": "onnx", ".pt": "ultralytics"}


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
            return _adapter(host).wrap(detector)
    if not callable(detector):
        raise InputError(
            f"a detector is a name, a file, a model or a function; got {type(detector).__name__}"
        )
    return FunctionDetector(detector, file)


def detector_name(detector: object) -> str:
    """What reports call it."""
    if isinstance(detector, str | os.PathLike):
        return os.fspath(detector)
    return getattr(detector, "__name__", type(detector).__name__)


def _load_named(name: str, weights: Path | None, device: str | None) -> Detector:
    suffix = Path(name).suffix.lower()
    if name.startswith("hf:"):
        return _adapter("transformers").load(name.removeprefix("hf:"), weights, device)
    if suffix not in (".py", ".yaml", ".yml"):
        host = "mtcnn" if name == "mtcnn" else _SUFFIXES.get(suffix, "torchvision")
        return _adapter(host).load(name, weights, device)
    framework = framework_of(Path(name))
    require(framework, name, "run this in the environment where that framework is installed")
    try:
        return _adapter(framework).load(name, weights, device)
    except InputError:
        raise
    except Exception as error:  # a config is the user's code, and can raise anything
        raise InputError(f"{name}: {framework} can't build it: {error!r}") from error


def _adapter(host: str) -> ModuleType:
    try:
        return import_module(f".{host}.detector", __package__)
    except ModuleNotFoundError as error:
        raise InputError(f"a {host} detector needs {error.name}, which is not installed") from error
