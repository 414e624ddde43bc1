"""An NMS setting that a model would ignore is an error."""

from collections.abc import Iterator, Mapping
from functools import wraps
from typing import Any

from mmdet.models.detectors import BaseDetector

from ...core.errors import InputError
from .sites import build_nms, is_ours

# These have no NMS or one of their own, or (CenterNet) are never asked to run it.
_DEAF = {
    "CenterNetHead",
    "DETRHead",
    "EmbeddingRPNHead",
    "GARPNHead",
    "MaskFormerHead",
    "MultiInstanceBBoxHead",
    "SOLOHead",
    "SparseRoIHead",
    "YOLACTHead",
}


def nms_places(model: Any) -> dict[str, Any]:
    """The keys under `test_cfg` from which this model reads an `nms` config, and who reads each."""
    rpn = {"rpn.nms": model.rpn_head} if hasattr(model, "rpn_head") else {}
    if hasattr(model, "roi_head"):
        return rpn | {"rcnn.nms": model.roi_head}
    if "rpn" in (model.test_cfg or {}) and type(model).__name__ == "RPN":
        return {"rpn.nms": model.bbox_head}
    return {"nms": getattr(model, "bbox_head", None) or model}


def check_settings(model: Any) -> None:
    name = type(model).__name__
    if is_ours(getattr(model, "dqs_cfg", None)):
        raise InputError(f"{name} uses dqs_cfg only to pick queries, so it can't average boxes")
    for path, config in _our_configs(getattr(model, "test_cfg", None)):
        build_nms(config)
        places = nms_places(model)
        if path not in places:
            wanted = " or ".join(f"model.test_cfg.{place}" for place in places)
            raise InputError(f"{name} never reads model.test_cfg.{path}; set {wanted}")
        kinds = {kind.__name__ for part in places[path].modules() for kind in type(part).__mro__}
        for deaf in sorted(kinds & _DEAF):
            raise InputError(f"{deaf} does not run its nms config, so {config['type']} can't work")


def refuse_idle_settings() -> None:
    """Check each detector at its first call: MMDetection never reports a key that nothing reads."""
    forward = BaseDetector.forward
    if hasattr(forward, "checks_nms"):
        return

    @wraps(forward)
    def checked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        if not hasattr(self, "_nms_checked"):
            check_settings(self)
            self._nms_checked = True
        return forward(self, *arguments, **keywords)

    checked.checks_nms = True  # type: ignore[attr-defined]
    BaseDetector.forward = checked


def _our_configs(config: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if is_ours(config):
        yield path.rstrip("."), config
    elif isinstance(config, Mapping):
        for key, value in config.items():
            yield from _our_configs(value, f"{path}{key}.")
