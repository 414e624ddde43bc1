"""Both routes for a GPU's tensors, as multiples of the time of torchvision's NMS on that GPU."""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import torch
from harness import Load, print_table, race, synthetic_loads
from torchvision.ops import batched_nms

from stable_nms_plugin import multi_nms
from stable_nms_plugin.nms.options import make_options
from stable_nms_plugin.nms.tensor_path import suppress_on_device
from stable_nms_plugin.nms.tensors import suppress_batch

BATCH = 8


def runners(load: Load, device: str) -> dict[str, Callable[[], object]]:
    inputs, threshold = [tensor.to(device) for tensor in load[:3]], load.threshold
    runs = {"torchvision": partial(batched_nms, *inputs, threshold)}
    if find_spec("mmcv"):
        import mmcv.ops

        runs["mmcv"] = partial(mmcv.ops.batched_nms, *inputs, {"iou_threshold": threshold})
    for method in ("greedy", "average", "stable"):
        options = make_options(method, threshold)
        runs[f"`{method}`, copy"] = partial(multi_nms, *inputs, method, threshold)
        runs[f"`{method}`, tensor path"] = partial(suppress_on_device, *inputs, None, options)
    batch = [(*inputs, None)] * BATCH
    runs[f"`stable`, one copy for {BATCH} images"] = partial(suppress_batch, batch, options)
    return runs


def until_finished(run: Callable[[], object], device: str) -> None:
    run()
    if device == "cuda":
        torch.cuda.synchronize()


def measure(load: Load, device: str) -> dict[str, str]:
    runs = {
        name: partial(until_finished, run, device) for name, run in runners(load, device).items()
    }
    times = race(runs, rounds=2, clock=time.perf_counter)
    unit = times.pop("torchvision")
    return {"torchvision, ms": f"{unit * 1e3:.3g}"} | {
        n: f"{t / unit:.2f}" for n, t in times.items()
    }


if __name__ == "__main__":
    device = sys.argv[1] if sys.argv[1:] else "cuda"  # `cpu` only tries the script out
    if device == "cuda":
        print(torch.cuda.get_device_name(), torch.__version__)
    columns = {name: measure(load, device) for name, load in synthetic_loads().items()}
    print_table(
        ["", *columns],
        ([row, *(column[row] for column in columns.values())] for row in columns["tiny"]),
    )
