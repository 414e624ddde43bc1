"""Conversion between MMEngine's `InstanceData` and `Detections`."""

import numpy as np
import torch
from mmengine.structures import InstanceData

from ...core.boxes import Array, extent
from ...core.detections import Detections

_MASK_GRID = 64


def to_detections(instances: InstanceData) -> Detections:
    """All the fields of the instances. Masks remain boolean images of the whole frame."""
    fields = {}
    for name, value in instances.items():
        tensor = torch.as_tensor(value)  # MMYOLO's pose head returns arrays
        fields[name] = (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)
    boxes, scores, labels = (fields.pop(name) for name in ("bboxes", "scores", "labels"))
    return Detections(boxes, scores, labels.astype(np.int64), **fields)


def to_instances(detections: Detections, device: torch.device) -> InstanceData:
    values = {name: field.values for name, field in detections.fields.items()}
    values.update(bboxes=detections.boxes, scores=detections.scores, labels=detections.labels)
    tensors = {name: torch.as_tensor(array, device=device) for name, array in values.items()}
    return InstanceData(
        **{name: t.float() if t.is_floating_point() else t for name, t in tensors.items()}
    )


def with_standard_fields(found: Detections) -> Detections:
    """Keep only the masks and keypoints, in the form that the studies measure and draw."""
    masks, points = found.get("masks"), found.get("keypoints")
    if points is not None and "keypoint_scores" in found.fields:
        points = np.dstack([points, found.keypoint_scores])
    if masks is not None:
        masks = _masks_within(found.boxes, masks)
    return Detections(found.boxes, found.scores, found.labels, masks=masks, keypoints=points)


def _masks_within(boxes: Array, masks: Array) -> Array:
    """Sample each whole-frame mask on a grid that spans its box."""
    steps = (np.arange(_MASK_GRID)[:, None] + 0.5) / _MASK_GRID
    pixels = (boxes[:, None, :2] + steps * extent(boxes)[:, None]).astype(np.intp)
    x, y = pixels.clip(0, np.array(masks.shape[:0:-1]) - 1).transpose(2, 0, 1)
    rows = np.arange(len(masks))[:, None, None]
    return masks[rows, y[:, :, None], x[:, None, :]].astype(np.float16)
