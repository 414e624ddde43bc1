"""Checkpoints, read as weights only: nothing in the file is ever run."""

import codecs
import pickle
from collections import OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from ..core.errors import InputError
from ..core.fingerprints import digest


class _Inert:
    """Stands for any object of a checkpoint that is not data, such as MMEngine's log history."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def __call__(self, *arguments: Any) -> "_Inert":
        return self


_DATA: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): OrderedDict,
    ("_codecs", "encode"): codecs.encode,
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): np.zeros(0).__reduce__()[0],
    ("numpy.core.numeric", "_frombuffer"): np.zeros(0).__reduce_ex__(5)[0],
    ("torch", "Size"): torch.Size,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): torch._utils._rebuild_parameter,
}


class _WeightsOnly(pickle.Unpickler):
    """torch's `weights_only` reads neither MMEngine's checkpoints nor Detectron2's `.pkl`."""

    def find_class(self, module: str, name: str) -> Any:
        return _DATA.get((module.replace("numpy._core", "numpy.core"), name), _Inert)


def _load(file: Any, **options: Any) -> Any:
    return _WeightsOnly(file, **options).load()


def read_checkpoint(path: Path) -> dict[str, Any]:
    module = SimpleNamespace(__name__="weights_only", Unpickler=_WeightsOnly, load=_load)
    try:
        with path.open("rb") as file:
            if path.suffix == ".pkl":
                content = _load(file, encoding="latin1")
            else:
                content = torch.load(file, "cpu", module, weights_only=False)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{path}: can't be read as a checkpoint: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: holds no state dict; save model.state_dict(), not the model")
    return content


def model_fingerprint(model: torch.nn.Module, *recipe: object) -> str:
    """A digest of the weights, and of whatever else decides the output, such as a config."""
    tensors = (tensor.detach().cpu().float().numpy() for tensor in model.state_dict().values())
    return digest(torch.__version__, *recipe, *tensors)


def state_of(checkpoint: dict[str, Any]) -> dict[str, torch.Tensor]:
    state = checkpoint.get("state_dict") or checkpoint.get("model") or checkpoint
    return {
        name.removeprefix("module."): torch.as_tensor(value)
        for name, value in (state.items() if isinstance(state, dict) else [])
        if isinstance(value, torch.Tensor | np.ndarray)
    }


def load_weights(model: torch.nn.Module, checkpoint: dict[str, Any], path: Path) -> None:
    """Load every parameter or stop: a partly random model would give figures that mean nothing."""
    try:
        missing = model.load_state_dict(state_of(checkpoint), strict=False).missing_keys
    except RuntimeError as error:
        raise InputError(f"{path}: does not fit the model: {str(error)[:400]}") from error
    missing = [name for name, _ in model.named_parameters() if name in missing]
    if missing:
        raise InputError(f"{path}: lacks {len(missing)} of the model's weights, as {missing[0]}")
