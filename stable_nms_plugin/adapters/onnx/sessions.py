"""Opening an ONNX file in onnxruntime, on the right device."""

import logging
import os
import re
from pathlib import Path

import onnxruntime

from ...core.errors import InputError
from ..gpus import count_gpus, own_gpu

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# In ONNX's protobuf, the key "location" and then the length of the name of a file of weights.
_EXTERNAL_DATA = re.compile(rb"\x0a\x08location\x12([\x01-\x7f]|[\x80-\xff]\x01)")


def open_session(name: str, device: str | None) -> onnxruntime.InferenceSession:
    if not Path(name).is_file():
        raise InputError(f"--detector {name}: no such file")
    options, providers = onnxruntime.SessionOptions(), _providers(device)
    # Idle threads would otherwise spin, and take the cores from video decoding and encoding.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        options.intra_op_num_threads = int(threads)
    wants_gpu = providers != [_CPU]
    if wants_gpu and hasattr(onnxruntime, "preload_dlls"):  # from version 1.21 on
        onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip has put them
    try:
        session = onnxruntime.InferenceSession(name, options, providers)
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise InputError(f"{name}: onnxruntime can't load this file: {error}") from error
    if wants_gpu and device_of(session) == "cpu":
        if device is not None:
            raise InputError(f"--device {device}: onnxruntime could not start on this GPU")
        logging.getLogger(__name__).warning("onnxruntime could not start on a GPU.")
    return session


def device_of(session: onnxruntime.InferenceSession) -> str:
    if _CUDA not in session.get_providers():
        return "cpu"
    return f"cuda:{session.get_provider_options()[_CUDA].get('device_id', 0)}"


def environment_of(session: onnxruntime.InferenceSession) -> str:
    return f"onnxruntime {onnxruntime.__version__}, {session.get_providers()[0]}"


def model_files(path: Path) -> list[Path]:
    """The file, and those beside it that hold its weights."""
    content, names = path.read_bytes(), set()
    for found in _EXTERNAL_DATA.finditer(content):
        length = found[1][0]  # a second byte of 1 stands for the 128 that the first byte has too
        names.add(os.fsdecode(content[found.end() : found.end() + length]))
    return [path, *(path.parent / name for name in sorted(names))]


def _providers(device: str | None) -> list[str | tuple[str, dict[str, int]]]:
    has_gpu = _CUDA in onnxruntime.get_available_providers()
    if device == "cpu" or (device is None and not has_gpu):
        return [_CPU]
    if not (gpu := re.fullmatch(r"cuda(?::(\d+))?", device or "cuda")):
        raise InputError(f"--device must be cpu, cuda or cuda:N for an ONNX file; got {device!r}")
    if not has_gpu:
        raise InputError(f"--device {device} needs the package onnxruntime-gpu")
    return [(_CUDA, {"device_id": int(gpu[1]) if gpu[1] else own_gpu(count_gpus())}), _CPU]
