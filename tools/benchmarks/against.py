"""This checkout beside another one, such as the last release: `against.py FOLDER`.

Each figure is this checkout's divided by the other's, so lower is better.
"""

import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness import (
    ROOT,
    awkward_loads,
    multi_nms_runs,
    one_thread,
    print_table,
    race,
    synthetic_loads,
)

# Each program is given a package's name, and prints its figures on one line.
FIRST_CALLS = """
import importlib, sys, time, numpy as np
multi_nms = importlib.import_module(sys.argv[1]).multi_nms
for real in np.float32, np.float64:
    start = time.process_time()
    multi_nms(real([[0, 0, 1, 1]]), real([1]))
    print(time.process_time() - start, end=" ")
"""
EXPORT_MEMORY = """
import importlib, io, sys, onnxruntime, torch, torchvision
multi_nms = importlib.import_module(sys.argv[1]).multi_nms
class Head(torch.nn.Module):
    def forward(self, boxes, scores):
        return multi_nms(boxes, scores).boxes
torch.manual_seed(0)
corners, scores = torch.rand(8000, 2) * 1000, torch.rand(8000)
inputs, file = {"boxes": torch.cat([corners, corners + 40], 1), "scores": scores}, io.BytesIO()
torch.onnx.export(Head(), tuple(tensor[:9] for tensor in inputs.values()), file, opset_version=17,
                  input_names=list(inputs), dynamic_axes=dict.fromkeys(inputs, [0]))
session = onnxruntime.InferenceSession(file.getvalue())
status = lambda key: int(open("/proc/self/status").read().split(key)[1].split()[0])
before = status("VmRSS:")
session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
print((status("VmHWM:") - before) / 1000)
"""


def side_by_side(program: str, folder: str, names: list[str]) -> list[list[str]]:
    """Run the program on both packages at once, so that both meet the same load on the machine."""
    command = [sys.executable, "-W", "ignore", "-c", program]
    started = [
        subprocess.Popen([*command, name], cwd=folder, stdout=subprocess.PIPE)
        for name in ("this", "other")
    ]
    ours, theirs = (map(float, process.communicate()[0].split()) for process in started)
    return [
        [name, f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"]
        for name, a, b in zip(names, ours, theirs, strict=True)
    ]


def compare_speed() -> None:
    ours, theirs = (import_module(name).multi_nms for name in ("this", "other"))
    rows = []
    for name, load in (synthetic_loads() | awkward_loads()).items():
        runs, others = multi_nms_runs(ours, load), multi_nms_runs(theirs, load)
        rounds = 3 if len(load.boxes) > 10_000 else 20
        times = [race({"a": runs[key], "b": others[key]}, 0.15, rounds) for key in runs]
        rows.append([name, *(f"{time['a'] / time['b']:.2f}" for time in times)])
    print_table(["", *runs], rows)


if __name__ == "__main__":
    one_thread()
    with tempfile.TemporaryDirectory() as folder:
        for name, checkout in ("this", ROOT), ("other", Path(sys.argv[1])):
            no_cache = shutil.ignore_patterns("__pycache__")
            shutil.copytree(checkout / "stable_nms_plugin", Path(folder, name), ignore=no_cache)
        rows = side_by_side(FIRST_CALLS, folder, ["First call, s", "Then in float64, s"])
        rows += side_by_side(EXPORT_MEMORY, folder, ["ONNX graph on 8,000 boxes, MB"])
        print_table(["", "This", "Other", "Ratio"], rows)
        sys.path.insert(0, folder)
        compare_speed()
