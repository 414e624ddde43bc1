"""Taking torch's tensors in, without importing torch."""

import sys
from typing import Any

import numpy as np


def is_tensor(value: object) -> bool:
    if isinstance(value, np.ndarray):  # the usual case, and a check for a tensor is slow
        return False
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def as_array(values: Any) -> np.ndarray[Any, Any]:
    """`np.asarray`, which also takes a tensor on any device, with or without a gradient."""
    if not is_tensor(values):
        return np.asarray(values)
    on_cpu = values.detach().cpu()
    is_unknown_to_numpy = on_cpu.dtype == sys.modules["torch"].bfloat16
    return np.asarray(on_cpu.float() if is_unknown_to_numpy else on_cpu)
