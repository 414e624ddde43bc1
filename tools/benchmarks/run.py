"""The time that `run` takes, beside its detector alone and beside Ultralytics' tracker.

All use the same ONNX file, on two cores. The detector alone is given frames that are already
decoded. `run` and `track(save=True)` also decode, draw and encode. Loading the model is not timed.
"""

import os
import tempfile
import time
from collections.abc import Callable

import numpy as np
from harness import DATA, print_table
from ultralytics import YOLO

from stable_nms_plugin import run
from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.pipeline.settings import Setting

CLIP, MODEL = DATA / "video/PETS09-S2L1.mp4", DATA / "weights/yolov8n-seg.onnx"
ROUNDS = 2


def seconds(work: Callable[[str], object]) -> np.ndarray:
    """The elapsed time, and the CPU time of all threads."""
    with tempfile.TemporaryDirectory() as out:
        start = np.array([time.perf_counter(), time.process_time()])
        work(out)
        return np.array([time.perf_counter(), time.process_time()]) - start


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    frames, own = list(VideoFile(CLIP).frames()), [Setting.parse("greedy")]
    detector, peer = load_detector(MODEL), YOLO(MODEL, "segment")
    runners: dict[str, Callable[[str], object]] = {
        "The detector alone": lambda out: [detector.detect(frame, own) for frame in frames],
        "`run`": lambda out: run(detector, CLIP, out),
        "`run --no-video`": lambda out: run(detector, CLIP, out, video=False),
        "Ultralytics' `track(save=True)`": lambda out: sum(
            1 for _ in peer.track(CLIP, save=True, project=out, stream=True, verbose=False)
        ),
    }
    # They take turns, so that a busy spell slows all alike. The first round compiles the kernels.
    times = np.min([list(map(seconds, runners.values())) for _ in range(ROUNDS)], 0)
    print(f"{CLIP.name}, {len(frames)} frames")
    print_table(
        ["", "Elapsed ms for a frame", "CPU ms for a frame"],
        (
            [
                name,
                *(
                    f"{1e3 * t / len(frames):.0f} ({t / b:.2f}×)"
                    for t, b in zip(own_times, times[0])
                ),
            ]
            for name, own_times in zip(runners, times)
        ),
    )
