"""What every `results.json` starts with."""

import platform
import sys
from dataclasses import asdict
from typing import Any

from .. import __version__
from ..measures.stability import Scoring
from .store import FORMAT

_LIBRARIES = (
    "numpy",
    "numba",
    "scipy",
    "torch",
    "torchvision",
    "mmdet",
    "mmcv",
    "detectron2",
    "PIL",
)


def provenance(scoring: Scoring) -> dict[str, Any]:
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules
    }
    versions = {"stable_nms_plugin": __version__, "python": platform.python_version(), **loaded}
    return {"format": FORMAT, "versions": versions, "scoring": asdict(scoring)}
