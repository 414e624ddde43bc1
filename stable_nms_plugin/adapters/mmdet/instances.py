"""Conversion between MMEngine's `InstanceData` and `Detections`."""

import numpy as np
import torch
from mmengine.structures import InstanceData

from ...core.boxes import Array, extent
from ...core.detections import Detections

_MASK_GRID = 64


def to_detections(instances: InstanceData) -> Detections:
    """All the fields of the instances. Masks remain boolean images of the whole frame."""
    fields = {name: _single_precision(v).numpy(force=True) for name, v in instances.items()}
    boxes, scores, labels = (fields.pop(name) for name in ("bboxes", "scores", "labels"))
    return Detections(boxes, scores, labels.astype(np.int64), **fields)


def to_instances(detections: Detections, device: torch.device) -> InstanceData:
    values = {name: field.values for name, field in detections.fields.items()}
    values.update(bboxes=detections.boxes, scores=detections.scores, labels=detections.labels)
    return InstanceData(**{name: _single_precision(v).to(device) for name, v in values.items()})


def with_masks_on_grid(found: Detections) -> Detections:
    """Keep no field but the masks, in the form that the studies measure and draw."""
    masks = _masks_within(found.boxes, found.masks) if "masks" in found.fields else None
    return Detections(found.boxes, found.scores, found.labels, masks=masks)


def _single_precision(values: Array | torch.Tensor) -> torch.Tensor:
    tensor = torch.as_tensor(values)
    return tensor.float() if tensor.is_floating_point() else tensor


def _masks_within(boxes: Array, masks: Array) -> Array:
    """Sample each whole-frame mask on a grid that spans its box."""
    steps = (np.arange(_MASK_GRID)[:, None] + 0.5) / _MASK_GRID
    pixels = (boxes[:, None, :2] + steps * extent(boxes)[:, None]).astype(np.intp)
    x, y = pixels.clip(0, np.array(masks.shape[:0:-1]) - 1).transpose(2, 0, 1)
    rows = np.arange(len(masks))[:, None, None]
    return masks[rows, y[:, :, None], x[:, None, :]].astype(np.float16)
