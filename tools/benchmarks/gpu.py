"""The tensor path's time as a multiple of torchvision's NMS on the same device."""

import sys
from functools import partial

import torch
from harness import print_table, race, synthetic_loads
from torchvision.ops import batched_nms

from stable_nms_plugin.nms.options import make_options
from stable_nms_plugin.nms.tensor_path import suppress_on_device


def finished(run: partial) -> None:
    run()
    if device == "cuda":
        torch.cuda.synchronize()


if __name__ == "__main__":
    device = sys.argv[1] if sys.argv[1:] else "cuda"  # `cpu` only tries the script out
    if device == "cuda":
        print(torch.cuda.get_device_name(), torch.__version__)
    methods, rows = ("greedy", "average", "stable"), []
    for name, (*tensors, threshold) in synthetic_loads().items():
        inputs = [tensor.to(device) for tensor in tensors]
        runs = {
            m: partial(suppress_on_device, *inputs, None, make_options(m, threshold))
            for m in methods
        }
        runs["torchvision"] = partial(batched_nms, *inputs, threshold)
        times = race({key: partial(finished, run) for key, run in runs.items()}, rounds=2)
        rows.append(
            [
                name,
                f"{times['torchvision'] * 1e3:.3g}",
                *(f"{times[m] / times['torchvision']:.1f}" for m in methods),
            ]
        )
    print_table(["", "torchvision, ms", *methods], rows)
