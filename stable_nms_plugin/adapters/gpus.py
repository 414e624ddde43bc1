"""Sharing a machine's GPUs among worker processes, with or without torch."""

import ctypes
import os
import sys


def own_gpu(count: int) -> int:
    """The number of this process's GPU. Workers take them in turn."""
    return int(os.environ.get("LOCAL_RANK", 0)) % max(count, 1)


def count_gpus() -> int:
    """Asks CUDA's driver, because onnxruntime does not tell."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value
