"""`multi_nms` beside its peers' public functions. Figures are speeds, torchvision's being 1.

With `--no-peers`, only torchvision is timed beside it.
"""

import sys
import warnings
from collections.abc import Callable
from importlib import import_module
from unittest import mock

import numpy as np
import torch
from harness import (
    FACES_WEIGHTS,
    Load,
    faces_rcnn,
    one_thread,
    print_table,
    race,
    sample_images,
    synthetic_loads,
    yolox,
)

# isort: split
import mmcv.ops
import torchvision

from stable_nms_plugin import multi_nms
from stable_nms_plugin.adapters.mtcnn import StableMTCNN, cascade
from stable_nms_plugin.pipeline.settings import GREEDY

SLOW_PEER_LIMIT = 10_000  # boxes, past which ensemble-boxes' Python loops take minutes


def real_loads() -> dict[str, Load]:
    """The candidates that trained detectors hand to NMS, from the busiest of a few images."""
    dense, mtcnn, faces = yolox(), StableMTCNN(), sample_images("widerface", 10)
    found = [dense.candidates(image, [(GREEDY,)])[0] for image in sample_images("coco", 10)]
    scans = [cascade.scan_pyramid(mtcnn, cascade.summed_area(image)) for image in faces]
    loads = {
        "YOLOX-nano": [(d.boxes, d.scores, d.labels, 0.65) for d in found],
        "P-Net": [(windows.boxes, windows.scores, levels, 0.5) for windows, levels in scans],
    }
    if FACES_WEIGHTS.exists():
        loads["a trained RPN"] = [(*proposals_of(faces[0]), 0.7)]
    busiest = {name: max(each, key=lambda load: len(load[0])) for name, each in loads.items()}
    return {name: Load(*map(torch.as_tensor, load[:3]), load[3]) for name, load in busiest.items()}


def proposals_of(image: np.ndarray) -> list[torch.Tensor]:
    """The boxes, scores and levels that the small Faster R-CNN's RPN hands to NMS."""
    detector, rpn = faces_rcnn(), import_module("mmdet.models.dense_heads.rpn_head")
    detector.model.rpn_head.test_cfg.nms_pre = 1000  # as in the stock configs
    with mock.patch.object(rpn, "batched_nms", wraps=rpn.batched_nms) as calls:
        detector.candidates(image, [(GREEDY, GREEDY)])
    return calls.call_args.args[:3]


def runners(load: Load) -> dict[str, Callable[[], object]]:
    boxes, scores, labels, threshold = load
    ours = {
        "torchvision": lambda: torchvision.ops.batched_nms(boxes, scores, labels, threshold),
        "`average`": lambda: multi_nms(boxes, scores, labels, "average", threshold),
        "`stable`": lambda: multi_nms(boxes, scores, labels, "stable", threshold),
        "`soft`": lambda: multi_nms(boxes, scores, labels, "soft"),
    }
    return ours if "--no-peers" in sys.argv else ours | peers(load)


def peers(load: Load) -> dict[str, Callable[[], object]]:
    """Each peer gets its input ready in its own form, outside the timing."""
    import cv2
    import ensemble_boxes
    import lsnms
    import powerboxes

    cv2.setNumThreads(1)
    boxes, scores, labels, threshold = load
    corners, values, classes = (
        (boxes - boxes.min()).double().numpy(),
        scores.numpy(),
        labels.numpy(),
    )
    sized = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
    apart, unit = corners + classes[:, None] * (corners.max() + 1), corners / corners.max()
    doubles, soft = values.astype(float), {"type": "soft_nms", "method": "gaussian"}
    everyone = {
        "mmcv": lambda: mmcv.ops.batched_nms(boxes, scores, labels, {"iou_threshold": threshold}),
        "powerboxes": lambda: powerboxes.nms(apart, doubles, threshold, 0.0),
        "powerboxes, R-tree": lambda: powerboxes.rtree_nms(apart, doubles, threshold, 0.0),
        "lsnms": lambda: lsnms.nms(corners, doubles, threshold, class_ids=classes),
        "OpenCV": lambda: cv2.dnn.NMSBoxesBatched(sized, values, classes, 0.0, threshold),
        "ensemble-boxes": lambda: ensemble_boxes.non_maximum_weighted(
            [unit], [values], [classes], iou_thr=threshold
        ),
        "mmcv soft": lambda: mmcv.ops.batched_nms(boxes, scores, labels, soft),
    }
    if len(boxes) > SLOW_PEER_LIMIT:
        del everyone["ensemble-boxes"]
    return everyone


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    one_thread()
    loads = synthetic_loads() | real_loads()
    times = {
        name: race(
            runners(load), seconds=1.5, rounds=5 if len(load.boxes) > SLOW_PEER_LIMIT else 30
        )
        for name, load in loads.items()
    }
    rows = [
        ["boxes, labels", *(f"{len(x.boxes):,}, {len(x.labels.unique())}" for x in loads.values())],
        ["torchvision, ms", *(f"{t['torchvision'] * 1e3:.3g}" for t in times.values())],
    ]
    for peer in list(times["tiny"])[1:]:
        speeds = (
            f"{t['torchvision'] / t[peer]:.3g}" if peer in t else "not run" for t in times.values()
        )
        rows.append([peer, *speeds])
    print_table(["", *loads], rows)
