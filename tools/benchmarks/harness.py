"""What the benchmarks share: interleaved timing, synthetic loads, and Markdown tables."""

import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.formats.discover import read_dataset
from stable_nms_plugin.formats.images import read_image
from stable_nms_plugin.pipeline.detector import Detector

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("STABLE_NMS_DATA", "data"))
FACES_CONFIG = ROOT / "configs/mmdet/faster-rcnn_r18_faces.py"
FACES_WEIGHTS = ROOT / "work_dirs/faces/iter_5000.pth"


class Load(NamedTuple):
    boxes: torch.Tensor
    scores: torch.Tensor
    labels: torch.Tensor
    threshold: float


def clustered(count: int, labels: int, threshold: float, side: float = 1000) -> Load:
    """About ten candidates round each object of 20 to 200 px, their edges off by 8% of its size."""
    rng = np.random.default_rng(0)
    objects = max(count // 10, 1)
    centres, sizes = rng.uniform(0, side, (objects, 2)), rng.uniform(20, 200, (objects, 2))
    owner = rng.integers(objects, size=count)
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])[owner]
    boxes += rng.normal(0, 0.08, (count, 4)) * np.tile(sizes[owner], 2) + 150
    scores = rng.uniform(0.05, 1, count)
    classes = torch.tensor(owner % labels)
    return Load(torch.tensor(boxes).float(), torch.tensor(scores).float(), classes, threshold)


def race(
    runners: Mapping[str, Callable[[], object]], seconds: float = 2, rounds: int = 5
) -> dict[str, float]:
    """Each runner's median time. They take turns, so that a busy spell slows all alike."""
    for run in runners.values():
        run()
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            end = time.perf_counter() + seconds / rounds / len(runners)
            while True:
                start = time.perf_counter()
                run()
                now = time.perf_counter()
                times[name].append(now - start)
                if now > end:
                    break
    return {name: float(np.median(spans)) for name, spans in times.items()}


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def one_thread() -> None:
    torch.set_num_threads(1)
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    print(f"{model[1] if model else platform.processor()}, one thread, torch {torch.__version__}")


def synthetic_loads() -> dict[str, Load]:
    return {
        "tiny": clustered(50, 3, 0.5),
        "RoI head": clustered(655, 15, 0.5),
        "RPN": clustered(4741, 5, 0.7),
        "dense head": clustered(30_000, 80, 0.5),
        "crowd": clustered(30_000, 1, 0.5),
    }


def sample_images(name: str, count: int) -> list[np.ndarray]:
    """Images spread over one of the data sets under STABLE_NMS_DATA."""
    clips = read_dataset(DATA / name).clips
    return [read_image(clip.files[0]) for clip in clips[:: len(clips) // count][:count]]


def yolox() -> Detector:
    config = ROOT / "configs/mmdet/yolox_nano_coco.py"
    return load_detector(str(config), DATA / "weights/yolox_nano_coco.pth", "cpu")


def faces_rcnn() -> Detector:
    """The two-stage detector that `make faces` trains."""
    return load_detector(str(FACES_CONFIG), FACES_WEIGHTS, "cpu")
