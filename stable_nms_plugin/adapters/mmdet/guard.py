"""An NMS setting that would be ignored is an error."""

from collections.abc import Iterator, Mapping

from mmdet.models.detectors import BaseDetector
from mmengine import ConfigDict
from torch.nn import Module

from ...core.errors import InputError
from .sites import build_nms, is_ours
from .stages import heads_by_key, part_that_ignores_nms, refuse_rotated


def check_settings(model: Module) -> None:
    name = type(model).__name__
    if is_ours(getattr(model, "dqs_cfg", None)):
        raise InputError(f"{name} uses dqs_cfg only to pick queries, so it cannot average boxes")
    for key, config in _our_configs(getattr(model, "test_cfg", None)):
        build_nms(config)
        heads = heads_by_key(model)
        if key not in heads:
            wanted = " or ".join(f"model.test_cfg.{place}" for place in heads)
            raise InputError(f"{name} never reads model.test_cfg.{key}; set {wanted}")
        refuse_rotated(heads[key])
        if part := part_that_ignores_nms(heads[key]):
            raise InputError(f"{part} ignores its nms config, so {config['type']} cannot work")
        if _is_being_exported(model):
            raise InputError(
                f"MMDeploy exports its own greedy NMS, so {config['type']} cannot take effect."
                f" Export the model with model.test_cfg.{key}.type='nms', and apply"
                " VideoStabilizer to its output"
            )


def check_settings_when_called() -> None:
    """Check each detector at its first call, as MMDetection does not report unused keys.

    The check is placed on `__call__`, because MMDeploy replaces `forward`.
    """
    call = BaseDetector.__call__

    def checked_call(self: BaseDetector, *arguments: object, **keywords: object) -> object:
        if not hasattr(self, "_nms_checked") or _is_being_exported(self):
            check_settings(self)
            self._nms_checked = True
        return call(self, *arguments, **keywords)

    BaseDetector.__call__ = checked_call


def _is_being_exported(model: Module) -> bool:
    return (type(model).forward.__module__ or "").startswith("mmdeploy.")


def _our_configs(config: object, path: str = "") -> Iterator[tuple[str, ConfigDict]]:
    if is_ours(config):
        yield path.rstrip("."), config
    elif isinstance(config, Mapping):
        for key, value in config.items():
            yield from _our_configs(value, f"{path}{key}.")
