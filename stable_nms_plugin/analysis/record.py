"""The content of `results.json`, which docs/stored-files.md describes."""

import math
import platform
import sys
from dataclasses import asdict
from typing import Any

import numpy as np

from ..io.files import printable
from ..measures.stability import Scoring
from ..storage.format import FORMAT
from ..version import __version__

#: JSON as Python values: the whole file, or one entry of its `runs`.
Record = dict[str, Any]

_LIBRARIES = (
    *("numpy", "numba", "scipy", "PIL", "torch", "torchvision", "mmdet", "mmcv", "detectron2"),
    *("onnxruntime", "ultralytics", "transformers"),
)


def provenance(scoring: Scoring) -> Record:
    """What every record starts with."""
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if sys.modules.get(name)
    }
    versions = {"stable_nms_plugin": __version__, "python": platform.python_version(), **loaded}
    return {"format": FORMAT, "versions": versions, "scoring": asdict(scoring)}


def figure(run: Record, name: str) -> Any:
    """A figure by its name. Where two sections have it, the one measured with labels wins."""
    sections = (run.get(section) or {} for section in ("stability", "accuracy", "unlabelled"))
    return next((section[name] for section in (*sections, run) if name in section), None)


def leading_figure(run: Record, name: str) -> Any:
    """The figure that a report leads with: of the confident boxes alone, if it has such a form."""
    confident = run.get("confident") or {}
    return confident[name] if name in confident else figure(run, name)


def leading_confidence(record: Record) -> float | None:
    """The confidence at which the leading figures stand. None stands for all boxes."""
    base = record["runs"][0]
    has_own = base.get("confident") or not base["stability"]
    return record["confidence"] if has_own else record["scoring"]["score_threshold"]


def error_name(run: Record) -> str:
    return "SE" if run["stability"] else "unsteadiness"


def leading_interval(run: Record) -> list[float] | None:
    """The confidence interval of the leading error's change from the baseline."""
    change = (run.get("confident") or run).get("change", {}).get(error_name(run))
    return change and change["interval"]


def as_json_values(value: Any) -> Any:
    """Plain Python values, with None for what is undefined, because JSON has no NaN."""
    if isinstance(value, dict):
        return {key: as_json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [as_json_values(item) for item in value]
    if isinstance(value, str):
        return "\n".join(map(printable, value.split("\n")))
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
