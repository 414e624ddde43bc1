"""Stability beside pycocotools' AP, on 1,000 images × 4 frames × 100 detections."""

import contextlib
import io
import resource
import time
from collections.abc import Callable

import numpy as np
from harness import print_table
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from stable_nms_plugin.measures import Detections, Frame, Truth, accuracy, stability

OBJECTS, DETECTIONS, CLASSES = 7, 100, 80


def frames_of(images: int) -> list[Frame]:
    rng, frames = np.random.default_rng(0), []
    for number in range(images):
        corners = rng.uniform(0, 500, (OBJECTS, 2))
        boxes = np.hstack([corners, corners + rng.uniform(20, 200, (OBJECTS, 2))])
        truth = Truth.of(boxes, rng.integers(CLASSES, size=OBJECTS))
        for index in range(4):
            owner = rng.integers(OBJECTS, size=DETECTIONS)
            found = (boxes[owner] + rng.uniform(-9, 9, (DETECTIONS, 4))).astype(np.float32)
            labels = np.where(rng.random(DETECTIONS) < 0.3, truth.labels[owner], rng.integers(10))
            scores = rng.random(DETECTIONS, np.float32)
            frames.append(Frame(number, index, truth, Detections(found, scores, labels), index))
    return frames


def pycocotools_seconds(frames: list[Frame]) -> float:
    """Its evaluation alone, with the loading left out."""

    def index(rows: list[tuple]) -> COCO:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": frame.sequence} for frame in frames],
            "categories": [{"id": label} for label in range(CLASSES)],
            "annotations": [
                {"id": n, "image_id": image, "category_id": label, "score": score, "iscrowd": 0}
                | {"bbox": [x, y, right - x, bottom - y], "area": (right - x) * (bottom - y)}
                for n, (image, (x, y, right, bottom), label, score) in enumerate(rows, 1)
            ],
        }
        coco.createIndex()
        return coco

    truth = [
        (f.sequence, *row, 1)
        for f in frames
        for row in zip(f.truth.boxes.tolist(), f.truth.labels.tolist())
    ]
    found = [
        (f.sequence, *row)
        for f in frames
        for row in zip(
            *(c.tolist() for c in (f.detections.boxes, f.detections.labels, f.detections.scores))
        )
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(index(truth), index(found), "bbox")
        return seconds(evaluation.evaluate) + seconds(evaluation.accumulate)


def seconds(run: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - start


def peak() -> str:
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f}"


if __name__ == "__main__":
    stability(frames_of(1)), accuracy(frames_of(1))
    frames = frames_of(1000)
    rows = [["stability", f"{seconds(stability, frames):.1f}", peak()]]
    rows.append(
        ["stability, ten times the size", f"{seconds(stability, frames_of(10_000)):.1f}", peak()]
    )
    rows.append(["our twelve accuracy figures", f"{seconds(accuracy, frames):.1f}", ""])
    reference = sum(pycocotools_seconds(frames[index::4]) for index in range(4))
    rows.append(["pycocotools' AP", f"{reference:.1f}", ""])
    print_table(["", "seconds", "the process's peak, GB"], rows)
