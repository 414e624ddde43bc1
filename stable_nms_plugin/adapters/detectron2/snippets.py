"""The config or code that puts a setting into a Detectron2 model."""

import json
from collections.abc import Sequence
from pathlib import Path

from ...pipeline.settings import MethodSpec
from .suppression import StableComponent

Methods = Sequence[tuple[StableComponent, MethodSpec]]
_NAME_KEYS = {
    "RPN": "PROPOSAL_GENERATOR:\n    NAME",
    "ROI_HEADS": "ROI_HEADS:\n    NAME",
    "RETINANET": "META_ARCHITECTURE",
}


def yaml_snippet(base: Path, methods: Methods, views: int | None) -> str:
    lines = [
        f"# {_child_name(base)}",
        f"# Import {__package__} before get_cfg(). For train_net.py, set",
        f"# DETECTRON2_ENV_MODULE={__package__}",
        f"_BASE_: {json.dumps(str(base.absolute()), ensure_ascii=False)}",
        "MODEL:",
    ]
    for component, spec in methods:
        node = component.config_node
        lines.append(f"  {_NAME_KEYS[node]}: {type(component).__name__}")
        lines += [f"  {node}:"] * (node != "ROI_HEADS") + [f'    NMS: "{spec}"']
    return "\n".join(lines + ["TEST:", f"  VIEWS: {views}"] * (views is not None))


def lazy_snippet(base: Path, setting: str) -> str:
    return (
        f"# {_child_name(base)}\n"
        "from detectron2.config import LazyCall, LazyConfig\n\n"
        f"from {__package__} import stabilize\n\n"
        f"_base = LazyConfig.load({str(base.absolute())!r})\n"
        "globals().update(_base)  # inherit everything\n"
        f"model = LazyCall(stabilize)(model=_base.model, nms={setting!r})"
    )


def model_snippet(setting: str) -> str:
    return f"from {__package__} import stabilize\n\nmodel = stabilize(model, nms={setting!r})"


def _child_name(base: Path) -> str:
    stem = "".join(letter if letter.isalnum() else "_" for letter in base.stem)
    return f"{stem}_stable{base.suffix}"
