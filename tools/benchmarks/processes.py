"""What the benchmarks of whole commands share. Each command runs in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stable_nms_plugin.io.media.video_writing import write_video

ROOT = Path(__file__).resolve().parents[2]
#: A detector that costs next to nothing, so that what is measured is our own work.
SQUARE_DETECTOR = """
import numpy as np

def detect(image):
    rows, columns = np.nonzero(image[::2, ::2, 0] > 128)
    box = 2 * np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    return [box + np.random.default_rng(box[0]).normal(0, 1, 4)], [0.9]
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost(*words: object, checkout: Path = ROOT, cores: int | None = None) -> Cost:
    """Run `stable-nms`, if need be from another checkout, or held to fewer cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    threads = {"OMP_NUM_THREADS": str(cores)} if cores else {}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "stable_nms_plugin", *map(str, words)],
        cwd=checkout,
        env=os.environ | threads,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"this failed in {checkout}: {' '.join(map(str, words))}")
    # The kernel's figure for a child is never under our own size, so this module stays light.
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def write_square_video(path: Path, length: int) -> Path:
    """A tiny video of a square that moves to and fro."""

    def frame(index: int) -> np.ndarray:
        pixels, left = np.zeros((96, 160, 3), np.uint8), round(60 + 50 * np.sin(index / 25))
        pixels[30:62, left : left + 32] = 255
        return pixels

    write_video(path, map(frame, range(length)), 25)
    return path
