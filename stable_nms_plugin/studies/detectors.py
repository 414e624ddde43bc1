"""Turn `--detector` into a `Detector`, loading only the host that it needs."""

import difflib
from pathlib import Path

import torch

from ..detector import Detector
from ..errors import InputError, require
from ..frameworks import framework_of


def load_detector(name: str, weights: Path | None, device: str) -> Detector:
    if weights and not weights.is_file():
        raise InputError(f"--weights {weights}: no such file")
    if name == "mtcnn":
        if weights:
            raise InputError("--weights can't take effect: MTCNN's ship with facenet-pytorch")
        from ..adapters.mtcnn import StableMTCNN
        from ..adapters.mtcnn.detector import MTCNNDetector

        return MTCNNDetector(StableMTCNN(device=device))
    if Path(name).suffix in (".py", ".yaml", ".yml"):
        return _from_config(Path(name), weights, device)
    from ..adapters.torchvision.detector import MODELS, TorchvisionDetector

    if name not in MODELS:
        close = difflib.get_close_matches(name, [*MODELS, "mtcnn"], 1)
        raise InputError(
            f"--detector {name} is not mtcnn, a config file or one of torchvision's detectors"
            + (f"; did you mean {close[0]}?" if close else f" ({', '.join(MODELS)})")
        )
    return TorchvisionDetector(name, weights, device)


def choose_device(wanted: str | None, local_rank: int = 0) -> str:
    if wanted is None:
        gpus = torch.cuda.device_count()
        return f"cuda:{local_rank % gpus}" if gpus else "cpu"
    try:
        torch.zeros(1, device=wanted)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {wanted}: {str(error).splitlines()[0]}") from error
    return wanted


def _from_config(path: Path, weights: Path | None, device: str) -> Detector:
    framework = framework_of(path)
    require(framework, str(path), "run this in the environment where that framework is installed")
    try:
        if framework == "detectron2":
            from ..adapters.detectron2.detector import Detectron2Detector

            return Detectron2Detector(path, weights, device)
        from ..adapters.mmdet.detector import MMDetector

        return MMDetector(path, weights, device)
    except InputError:
        raise
    except Exception as error:  # a config is the user's code, and can raise anything
        raise InputError(f"{path}: {framework} can't build it: {error!r}") from error
