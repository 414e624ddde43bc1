"""The time that `run` takes, beside that of its detector alone, on two cores.

The detector alone is given frames that are already decoded, and runs its own NMS. `run` also
decodes, steadies, measures, stores, writes, draws and encodes. Loading the model is not timed.

Usage: python tools/benchmarks/run.py [yolox] [onnx]
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import DATA, print_table, yolox

from stable_nms_plugin import run
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.pipeline.detector import Detector
from stable_nms_plugin.pipeline.settings import Setting

CLIP = DATA / "video/PETS09-S2L1.mp4"
ROUNDS = 3
DETECTORS = {
    "yolox": ("YOLOX-nano", yolox),
    "onnx": ("YOLOv8n-seg", lambda: load_detector(DATA / "weights/yolov8n-seg.onnx")),
}


def seconds(work: Callable[[], object]) -> np.ndarray:
    """The elapsed time, and the CPU time of all threads."""
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return np.array([time.perf_counter(), time.process_time()]) - start


def rows(name: str, detector: Detector, frames: list[np.ndarray]) -> list[list[str]]:
    own = [Setting.parse(detector.baseline)]

    def alone() -> None:
        for start in range(0, len(frames), detector.batch_size):
            detector.detect_batch(frames[start : start + detector.batch_size], own)

    def whole(video: bool, clip: Path = CLIP) -> None:
        with tempfile.TemporaryDirectory() as out:
            run(detector, clip, out, video=video)

    runners = {
        "alone": alone,
        "`run`": lambda: whole(True),
        "`run --no-video`": lambda: whole(False),
    }
    whole(True, DATA / "video/walker.mp4")  # compiles the kernels
    # They take turns, so that a busy spell slows all alike.
    times = np.median([list(map(seconds, runners.values())) for _ in range(ROUNDS)], 0)
    return [
        [
            f"{name}, {runner}",
            *(
                f"{1e3 * t / len(frames):.1f} ({t / base:.2f}×)"
                for t, base in zip(own_times, times[0])
            ),
        ]
        for runner, own_times in zip(runners, times)
    ]


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    frames = list(VideoFile(CLIP).frames())
    threads = os.environ.get("OMP_NUM_THREADS", "not set")
    print(f"{CLIP.name}, {len(frames)} frames; OMP_NUM_THREADS is {threads}")
    chosen = (DETECTORS[key] for key in sys.argv[1:] or DETECTORS)
    print_table(
        ["", "Elapsed ms a frame", "CPU ms a frame"],
        (row for name, load in chosen for row in rows(name, load(), frames)),
    )
