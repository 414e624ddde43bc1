"""Steadier boxes from any object detector, and the measures to prove it."""

from importlib import import_module
from typing import TYPE_CHECKING

from .version import __version__ as __version__

if TYPE_CHECKING:
    from .api.measuring import compare, score, tune
    from .api.rendering import render
    from .api.results import Results, load_results
    from .api.running import run, steady
    from .api.smoothing import smooth
    from .core.detections import Detections, Field, Kind
    from .core.errors import InputError
    from .engine.run_result import RunResult
    from .engine.steady_frame import SteadyFrame
    from .nms.operator import multi_nms
    from .video.stabilizer import VideoStabilizer

__all__ = [
    "Detections",
    "Field",
    "InputError",
    "Kind",
    "Results",
    "RunResult",
    "SteadyFrame",
    "VideoStabilizer",
    "compare",
    "load_results",
    "multi_nms",
    "render",
    "run",
    "score",
    "smooth",
    "steady",
    "tune",
]

# Each is loaded on first use, so that `stable-nms --help` does not wait for numba.
_MODULES = {
    ".api.measuring": ("compare", "score", "tune"),
    ".api.rendering": ("render",),
    ".engine.steady_frame": ("SteadyFrame",),
    ".api.results": ("Results", "load_results"),
    ".api.running": ("run", "steady"),
    ".engine.run_result": ("RunResult",),
    ".core.detections": ("Detections", "Field", "Kind"),
    ".core.errors": ("InputError",),
    ".nms.operator": ("multi_nms",),
    ".api.smoothing": ("smooth",),
    ".video.stabilizer": ("VideoStabilizer",),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(module, __name__), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
