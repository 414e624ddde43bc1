"""The device on which a torch model runs."""

from types import ModuleType

import torch

from ..core.errors import InputError
from .gpus import own_gpu


def choose_device(wanted: str | None) -> str:
    """The device that the user named, or else this process's GPU if there is one."""
    if wanted in (None, "cuda") and (gpus := torch.cuda.device_count()):
        return f"cuda:{own_gpu(gpus)}"
    if wanted is None:
        return "cpu"
    try:
        torch.zeros(1, device=wanted)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {wanted}: {str(error).splitlines()[0]}") from error
    return wanted


def environment_of(device: torch.device, dtype: torch.dtype, *hosts: ModuleType) -> str:
    """For `Detector.environment`. GPUs of one kind are alike, whatever their numbers."""
    kind = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    versions = (f"{module.__name__} {module.__version__}" for module in (*hosts, torch))
    return ", ".join([*versions, kind, str(dtype)])


def model_environment(model: torch.nn.Module, *hosts: ModuleType) -> str:
    weight = next(model.parameters())
    return environment_of(weight.device, weight.dtype, *hosts)
