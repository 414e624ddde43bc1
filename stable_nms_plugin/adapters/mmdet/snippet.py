"""A setting, written as a config that inherits from the user's own."""

import re
from pathlib import Path

from mmengine import Config, ConfigDict

from ...pipeline.settings import MethodSpec, Setting, Stage
from ..nms_types import TYPES
from .split import SplitModel
from .stages import SHARED_OPTIONS

_PLUGIN = "stable_nms_plugin.adapters.mmdet"


def child_config(config: Config, split: SplitModel, setting: Setting) -> str | None:
    """A whole file. The same lines at the end of the user's config would replace its `model`."""
    if getattr(config, "_imported_names", None):
        return None  # `_base_` cannot name a config in MMEngine's pure Python style
    base = Path(config.filename).resolve() if config.filename else Path("your_config.py")
    name = re.sub(r"[^\w.-]+", "_", f"{base.stem}_{setting.for_one_frame().name}")
    imports = (config.get("custom_imports") or {}).get("imports") or []
    imports = list(dict.fromkeys([*([imports] if isinstance(imports, str) else imports), _PLUGIN]))
    lines = [f"# {name}.py", f"_base_ = {str(base)!r}", f"custom_imports = dict({imports=})"]
    stages = zip(split.nms_configs.items(), split.stages, setting.plan(split.stages))
    parts = [_nms_entry(key, old, stage, spec) for (key, old), stage, spec in stages]
    if parts:
        lines.append(f"model = dict(test_cfg=dict({', '.join(parts)}))")
    if setting.views > 1:
        lines += _views_lines(config, setting.views)
    return "\n".join(lines)


def _nms_entry(key: str, old: ConfigDict, stage: Stage, spec: MethodSpec) -> str:
    options: dict[str, object] = {"type": TYPES[spec.method].__name__}
    shared = {name: stage.stock[name] for name in SHARED_OPTIONS if name in stage.stock}
    if {name: value for name, value in old.items() if name != "type"} != shared:
        options = {"_delete_": True, **options, **shared}  # the old method's options must not stay
    text = ", ".join(f"{name}={value!r}" for name, value in (options | dict(spec.given)).items())
    parent = key.removesuffix("nms").rstrip(".")
    return f"{parent}=dict(nms=dict({text}))" if parent else f"nms=dict({text})"


def _views_lines(config: Config, count: int) -> list[str]:
    dataset, path = config.test_dataloader.dataset, "_base_.test_dataloader.dataset"
    while "pipeline" not in dataset:
        if "dataset" in dataset:
            dataset, path = dataset.dataset, f"{path}.dataset"
        else:
            dataset, path = dataset.datasets[0], f"{path}.datasets[0]"
    # MMEngine removes `_delete_` only where the base config has the same key.
    delete = "_delete_=True, " if "tta_model" in config else ""
    return [
        "# To use the views, run tools/test.py with --tta.",
        f"tta_model = dict({delete}type='PooledViews')",
        "tta_pipeline = [",
        f"    {path}.pipeline[0],",
        f"    dict(type='MakeViews', transforms={path}.pipeline[1:], {count=}),",
        "]",
    ]
