"""Averaging non-maximum suppression for steadier boxes, and the measures to prove it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .nms.operator import multi_nms
    from .video.stabilizer import VideoStabilizer

__all__ = ["VideoStabilizer", "multi_nms"]
__version__ = "0.1.0"

# Loaded on first use, so that `stable-nms --help` does not wait for numba.
_HOMES = {"multi_nms": ".nms.operator", "VideoStabilizer": ".video.stabilizer"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name], __name__), name)
    return globals()[name]
