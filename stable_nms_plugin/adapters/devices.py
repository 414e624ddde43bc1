"""The device on which a torch model runs."""

import os

import torch

from ..core.errors import InputError


def choose_device(wanted: str | None) -> str:
    """The device that the user named, or else this process's GPU if there is one."""
    if wanted is None:
        gpus = torch.cuda.device_count()
        return f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % gpus}" if gpus else "cpu"
    try:
        torch.zeros(1, device=wanted)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {wanted}: {str(error).splitlines()[0]}") from error
    return wanted
