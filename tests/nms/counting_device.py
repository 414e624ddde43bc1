"""A device that is not the CPU, for machines without a GPU. It counts what is asked of it.

Its tensors say that they are on torch's `meta` device, and keep their values in a CPU tensor.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

DEVICE = torch.device("meta")
# The CPU needs the result of these, or its shape, before it can go on.
_WAITING = {"_local_scalar_dense", "equal", "is_nonzero", "masked_select", "nms", "nonzero"}


class OnDevice(torch.Tensor):
    """A copy of a CPU tensor on the device. Use it within `counting()`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), keywords=None):
        return _run(Log(), operation, arguments, keywords or {})

    def __repr__(self):
        return f"OnDevice({self.on_cpu})"


@dataclass
class Log:
    operations: list = field(default_factory=list)  # names, with views and transfers among them
    transfers: int = 0
    waits: int = 0


@contextmanager
def counting():
    log = Log()

    class Counter(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            return _run(log, operation, arguments, keywords or {})

    with Counter():
        yield log


def _run(log, operation, arguments, keywords):
    tensors = [x for x in tree_flatten((arguments, keywords))[0] if isinstance(x, torch.Tensor)]
    comes_from_device = any(isinstance(tensor, OnDevice) for tensor in tensors)
    goes_to_device = keywords["device"] == DEVICE if keywords.get("device") else comes_from_device
    if not (comes_from_device or goes_to_device):
        return operation(*arguments, **keywords)

    name = operation.overloadpacket.__name__
    log.operations.append(name)
    if name == "_to_copy" and comes_from_device != goes_to_device:
        log.transfers += 1
        log.waits += comes_from_device or not keywords.get("non_blocking")
    masks = name == "index" and any(tensor.dtype is torch.bool for tensor in tensors[1:])
    log.waits += name in _WAITING or masks

    if keywords.get("device"):
        keywords = keywords | {"device": torch.device("cpu")}
    values, keywords = tree_map(lambda x: getattr(x, "on_cpu", x), (arguments, keywords))
    result = operation(*values, **keywords)
    if name.endswith("_"):  # in place
        return arguments[0]
    wrap = goes_to_device
    return tree_map(lambda x: OnDevice(x) if wrap and isinstance(x, torch.Tensor) else x, result)
