"""What the benchmarks share: interleaved timing, synthetic loads, and Markdown tables."""

import math
import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from stable_nms_plugin.adapters.loading import load_detector
from stable_nms_plugin.io.discover import read_dataset
from stable_nms_plugin.io.media.images import read_image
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
    runners: Mapping[str, Callable[[], object]],
    seconds: float = 2,
    rounds: int = 5,
    clock: Callable[[], float] = time.thread_time,
) -> dict[str, float]:
    """Each runner's best time. They take turns, so that a busy spell slows all alike.

    The default clock counts only this thread's CPU time, which other programs disturb least.
    """
    for run in runners.values():
        run()
    best = dict.fromkeys(runners, math.inf)
    for _ in range(rounds):
        for name, run in runners.items():
            end = clock() + seconds / rounds / len(runners)
            while True:
                start = clock()
                run()
                now = clock()
                best[name] = min(best[name], now - start)
                if now > end:
                    break
    return best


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


def scattered(sizes: np.ndarray, side: float, labels: int = 1) -> Load:
    """Boxes of these widths and heights, placed at random, with no clusters."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, side, sizes.shape)
    boxes = torch.tensor(np.hstack([centres - sizes / 2, centres + sizes / 2])).float()
    scores = torch.tensor(rng.uniform(0.05, 1, len(sizes))).float()
    return Load(boxes, scores, torch.tensor(rng.integers(labels, size=len(sizes))), 0.5)


def awkward_loads() -> dict[str, Load]:
    """An ordinary load of 20,000 boxes, and as many boxes in the worst arrangements we know."""
    count, rng = 20_000, np.random.default_rng(1)
    ordinary = clustered(count, 1, 0.5, side=4000)
    odd_boxes = {
        "one huge box": [-1e6, -1e6, 1e6, 1e6],
        "one box far away": [1e7, 1e7, 1e7 + 9, 1e7 + 9],
        "one box as large as the image": [0.0, 0, 4300, 4300],
    }
    corners = torch.cartesian_prod(torch.arange(200.0), torch.arange(100.0)) * 12
    far = (ordinary.boxes[:, :1] > 2000) * 1e6
    thin = rng.uniform(2, 6, (count, 2)) * rng.permuted(np.tile([1, 150], (count, 1)), axis=1)
    decades = 10 ** rng.uniform(0, 4, (count, 1)) * rng.uniform(0.7, 1.4, (count, 2))
    return {
        "ordinary": ordinary,
        **{
            name: ordinary._replace(boxes=torch.cat([torch.tensor([box]), ordinary.boxes[1:]]))
            for name, box in odd_boxes.items()
        },
        "two groups far apart": ordinary._replace(boxes=ordinary.boxes + far),
        "2,000 labels": clustered(count, 2000, 0.5),
        "all overlap": scattered(rng.uniform(100, 105, (count, 2)), 3),
        "no two overlap": ordinary._replace(boxes=torch.cat([corners, corners + 10], 1)),
        "small and scattered": scattered(rng.uniform(10, 40, (count, 2)), 4000),
        "thin boxes that cross": scattered(thin, 2000),
        "sizes from 1 to 10,000 px": scattered(decades, 10_000),
    }


def multi_nms_runs(function: Callable, load: Load) -> dict[str, Callable[[], object]]:
    """The calls that search in different ways."""
    run = partial(function, *load[:3], iou_threshold=load.threshold)
    return {
        "`average`": partial(run, "average"),
        "`stable`": partial(run, "stable"),
        '`overlap="min"`': partial(run, "average", overlap="min"),
        "`soft`": partial(run, "soft"),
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
