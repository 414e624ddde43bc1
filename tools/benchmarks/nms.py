"""`multi_nms` beside its peers' public functions. Figures are speeds, torchvision's being 1."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from harness import (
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
import cv2
import ensemble_boxes
import lsnms
import mmcv.ops
import powerboxes
import torchvision

from stable_nms_plugin import multi_nms
from stable_nms_plugin.adapters.mmdet import sites
from stable_nms_plugin.adapters.mtcnn import StableMTCNN, cascade
from stable_nms_plugin.pipeline.settings import GREEDY

SLOW_PEER_LIMIT = 10_000  # boxes, past which ensemble-boxes' Python loops take minutes


def real_loads() -> dict[str, Load]:
    """The candidates that three trained detectors hand to NMS, from the busiest of a few images."""
    dense, two_stage, mtcnn = yolox(), faces_rcnn(), StableMTCNN()
    found = [dense.candidates(image, [(GREEDY,)])[0] for image in sample_images("coco", 10)]
    loads = {
        "YOLOX-nano": [(d.boxes, d.scores, d.labels, 0.65) for d in found],
        "a trained RPN": [],
    }

    def note(boxes, scores, levels, config):
        loads["a trained RPN"].append((boxes.clone(), scores.clone(), levels, 0.7))
        return stock(boxes, scores, levels, config)

    rpn = sites.import_module("mmdet.models.dense_heads.rpn_head")
    stock, rpn.batched_nms = rpn.batched_nms, note
    two_stage.model.rpn_head.test_cfg.nms_pre = 1000  # as in the stock configs
    faces = sample_images("widerface", 10)
    two_stage.candidates(faces[0], [(GREEDY, GREEDY)])
    rpn.batched_nms = stock
    scans = [cascade.scan_pyramid(mtcnn, cascade.summed_area(image)) for image in faces]
    loads["P-Net"] = [(windows.boxes, windows.scores, levels, 0.5) for windows, levels in scans]
    busiest = {name: max(each, key=lambda load: len(load[0])) for name, each in loads.items()}
    return {name: Load(*map(torch.as_tensor, load[:3]), load[3]) for name, load in busiest.items()}


def runners(load: Load) -> dict[str, Callable[[], object]]:
    """Each peer gets its input ready in its own form, outside the timing."""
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
        "torchvision": lambda: torchvision.ops.batched_nms(boxes, scores, labels, threshold),
        "`average`": lambda: multi_nms(boxes, scores, labels, "average", threshold),
        "`stable`": lambda: multi_nms(boxes, scores, labels, "stable", threshold),
        "mmcv": lambda: mmcv.ops.batched_nms(boxes, scores, labels, {"iou_threshold": threshold}),
        "powerboxes": lambda: powerboxes.nms(apart, doubles, threshold, 0.0),
        "powerboxes, R-tree": lambda: powerboxes.rtree_nms(apart, doubles, threshold, 0.0),
        "lsnms": lambda: lsnms.nms(corners, doubles, threshold, class_ids=classes),
        "OpenCV": lambda: cv2.dnn.NMSBoxesBatched(sized, values, classes, 0.0, threshold),
        "ensemble-boxes": lambda: ensemble_boxes.non_maximum_weighted(
            [unit], [values], [classes], iou_thr=threshold
        ),
        "`soft`": lambda: multi_nms(boxes, scores, labels, "soft"),
        "mmcv soft": lambda: mmcv.ops.batched_nms(boxes, scores, labels, soft),
    }
    if len(boxes) > SLOW_PEER_LIMIT:
        del everyone["ensemble-boxes"]
    return everyone


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    one_thread()
    cv2.setNumThreads(1)
    loads = synthetic_loads() | real_loads()
    times = {
        name: race(runners(load), seconds=6, rounds=5 if len(load.boxes) > SLOW_PEER_LIMIT else 30)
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
