"""A new process's import and first call, beside a trivial numba kernel's. Both are cached."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import print_table, race

PROGRAMS = {
    "a trivial kernel": "import numba, numpy\n"
    "@numba.njit(cache=True)\ndef f(x): return x + 1\nf(numpy.ones(1))",
    "`multi_nms`": "import numpy\nfrom stable_nms_plugin import multi_nms\n"
    "multi_nms(numpy.float32([[0, 0, 1, 1]]), numpy.float32([1]))",
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        runs = {}
        for number, (name, program) in enumerate(PROGRAMS.items()):
            path = Path(folder, f"program{number}.py")
            path.write_text(program)
            runs[name] = partial(subprocess.run, [sys.executable, path], check=True)
        times = race(runs, 0, 7, time.perf_counter)
        print_table(["", "seconds"], ([name, f"{t:.2f}"] for name, t in times.items()))
