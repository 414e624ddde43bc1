"""The config or code that puts a setting into a Detectron2 model."""

import math
from collections.abc import Sequence
from pathlib import Path

import yaml

from ...pipeline.settings import MethodSpec
from .suppression import StableComponent

Methods = Sequence[tuple[StableComponent, MethodSpec]]


def yaml_snippet(base: Path, methods: Methods, views: int | None) -> str:
    model: dict[str, object] = {}
    for component, spec in methods:
        node, name = component.config_node, type(component).__name__
        method = {"NMS": str(spec)}
        if node == "RETINANET":
            model |= {"META_ARCHITECTURE": name, node: method}
        elif node == "RPN":
            model |= {"PROPOSAL_GENERATOR": {"NAME": name}, node: method}
        else:
            model[node] = {"NAME": name} | method
    child: dict[str, object] = {"_BASE_": str(base.absolute()), "MODEL": model}
    if views is not None:
        child["TEST"] = {"VIEWS": views}
    return (
        f"# {_child_name(base)}\n"
        f"# Import {__package__} before get_cfg(). For train_net.py, set\n"
        f"# DETECTRON2_ENV_MODULE={__package__}\n"
    ) + yaml.safe_dump(child, sort_keys=False, width=math.inf).rstrip()


def lazy_snippet(base: Path, setting: str) -> str:
    return (
        f"# {_child_name(base)}\n"
        "from detectron2.config import LazyCall, LazyConfig\n\n"
        f"from {__package__} import stabilize\n\n"
        f"_base = LazyConfig.load({str(base.absolute())!r})\n"
        "globals().update(_base)  # inherit everything\n"
        f"model = LazyCall(stabilize)(model=_base.model, nms={setting!r})"
    )


def _child_name(base: Path) -> str:
    stem = "".join(letter if letter.isalnum() else "_" for letter in base.stem)
    return f"{stem}_stable{base.suffix}"
