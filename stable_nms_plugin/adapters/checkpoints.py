"""Checkpoints, read as weights only: nothing in the file is ever run."""

import codecs
import pickle
import re
from collections import Counter, OrderedDict
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, TypeVar

import numpy as np
import torch

from ..core.errors import InputError
from ..core.fingerprints import digest

State = dict[str, torch.Tensor]
#: Whatever a training script saved.
Checkpoint = dict[str, Any]
Value = TypeVar("Value")

# Where training scripts keep the weights, beside their optimiser and any moving average.
_CONTAINERS = ("state_dict", "model_state_dict", "model")
# No box depends on these tensors. The first may be missing, and all may be left over.
_TRAINING_ONLY = re.compile(r"num_batches_tracked$|\.loss_\w+\.")
_UNUSED = re.compile(
    rf"{_TRAINING_ONLY.pattern}"
    r"|^(ema_|teacher)"  # a moving average of the weights, or the teacher of a distilled model
    r"|^(pixel_mean|pixel_std|data_preprocessor\.)|\.cell_anchors\."  # now set by the config
    r"|^roi_heads?\.(mask|keypoint)_"  # a Mask R-CNN's weights also serve a Faster R-CNN
)


class _Inert:
    """Stands for any object of a checkpoint that is not data, such as MMEngine's log history."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def extend(self, items: object) -> None:
        pass

    def __call__(self, *arguments: object) -> "_Inert":
        return self


_DATA: dict[tuple[str, str], object] = {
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

    def find_class(self, module: str, name: str) -> object:
        return _DATA.get((module.replace("numpy._core", "numpy.core"), name), _Inert)


def _load(file: BinaryIO, encoding: str = "ASCII") -> object:
    return _WeightsOnly(file, encoding=encoding).load()


def read_checkpoint(path: Path) -> Checkpoint:
    module = SimpleNamespace(__name__="weights_only", Unpickler=_WeightsOnly, load=_load)
    try:
        with path.open("rb") as file:
            if path.suffix == ".pkl":
                content = _load(file, encoding="latin1")
            else:
                content = torch.load(file, "cpu", module, weights_only=False)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{path} cannot be read as a checkpoint: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path} holds no state dict. Save model.state_dict(), not the model")
    return content


def model_fingerprint(model: torch.nn.Module, *recipe: object) -> str:
    """A digest of the weights, and of whatever else decides the output, such as a config."""
    tensors = (tensor.detach().cpu().float().numpy() for tensor in model.state_dict().values())
    return digest(torch.__version__, *recipe, *tensors)


def weights_for(model: torch.nn.Module, checkpoint: Checkpoint, path: Path) -> State:
    """The checkpoint's tensors under the names that this model gives them.

    Training code wraps a model, as Lightning, `DistributedDataParallel` and `torch.compile` do, and
    each wrapper adds a prefix to the names. The right prefix is the one under which most fit.
    """
    saved = next((checkpoint[key] for key in _CONTAINERS if key in checkpoint), checkpoint)
    tensors, wanted = tensors_in(saved), model.state_dict().keys()
    fits = Counter(
        name[: dot.end()]
        for name in tensors
        for dot in re.finditer(r"^|\.", name)
        if name[dot.end() :] in wanted
    )
    prefix, *rivals = [name for name in fits if fits[name] == max(fits.values())] or [""]
    if rivals:
        raise InputError(
            f"{path} holds the model's weights more than once, under {prefix!r} and {rivals[0]!r}."
            " Save the ones that you want in a file of their own"
        )
    state = OrderedDict(_under(prefix, tensors))
    # A layer reads its version here, and converts the weights of an older one.
    versions = getattr(saved, "_metadata", {})
    vars(state)["_metadata"] = _under(prefix, versions) | {"": versions.get(prefix[:-1], {})}
    return state


def tensors_in(saved: object, prefix: str = "") -> State:
    """The tensors of nested dicts, with their keys joined by dots."""
    if isinstance(saved, torch.Tensor | np.ndarray):
        return {prefix[:-1].replace("._orig_mod.", "."): torch.as_tensor(saved)}
    parts = saved.items() if isinstance(saved, dict) else ()
    return {n: t for key, part in parts for n, t in tensors_in(part, f"{prefix}{key}.").items()}


def _under(prefix: str, named: dict[str, Value]) -> dict[str, Value]:
    return {name[len(prefix) :]: value for name, value in named.items() if name.startswith(prefix)}


def load_weights(model: torch.nn.Module, checkpoint: Checkpoint, path: Path) -> None:
    """Load the whole model or stop, because figures from a partly loaded one would mean nothing."""
    state = weights_for(model, checkpoint, path)
    try:
        missing, unexpected = model.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise InputError(f"{path} does not fit the model: {str(error)[:400]}") from error
    # Detectron2's frozen batch norm makes up the statistics that it does not find.
    statistics = {name for name in model.state_dict() if re.search(r"running_(mean|var)$", name)}
    missing = sorted({*missing, *(statistics - state.keys())})
    if missing := [name for name in missing if not _TRAINING_ONLY.search(name)]:
        raise InputError(
            f"{path} does not fit the model: it lacks {len(missing)} of the model's tensors,"
            f" such as {missing[0]}"
        )
    if unexpected := [name for name in unexpected if not _UNUSED.search(name)]:
        raise InputError(
            f"{path} does not fit the model: the model has no place for {len(unexpected)} of its"
            f" tensors, such as {unexpected[0]}. Was it trained with another architecture?"
        )
