"""Conversion between MMEngine's `InstanceData` and `Detections`."""

import numpy as np
import torch
from mmengine.structures import InstanceData

from ...core.boxes import Array, Size
from ...core.detections import Detections, Field, Kind
from ..whole_masks import masks_on_grid, whole_masks


def to_detections(instances: InstanceData) -> Detections:
    """The boxes with their masks and keypoints. Any other field only follows its box."""
    values = {name: _single_precision(v).numpy(force=True) for name, v in instances.items()}
    boxes, scores, labels = (values.pop(name) for name in ("bboxes", "scores", "labels"))
    masks, points = values.pop("masks", None), values.pop("keypoints", None)
    if points is not None and "keypoint_scores" in values:  # as MMYOLO's pose models give them
        points = np.dstack([points, values.pop("keypoint_scores")])
    return Detections(
        boxes,
        scores,
        labels.astype(np.int64),
        masks=None if masks is None else masks_on_grid(masks, boxes),
        keypoints=points,
        fields={name: Field(column, Kind.LEADER) for name, column in values.items()},
    )


def to_instances(found: Detections, size: Size, device: torch.device) -> InstanceData:
    values = {name: field.values for name, field in found.fields.items()}
    values.update(bboxes=found.boxes, scores=found.scores, labels=found.labels)
    if found.has_masks:
        values["masks"] = whole_masks(found.masks, found.boxes, size)
    if "keypoints" in values and found.keypoints.shape[-1] == 3:
        values.update(keypoints=found.keypoints[..., :2], keypoint_scores=found.keypoints[..., 2])
    return InstanceData(**{name: _single_precision(v).to(device) for name, v in values.items()})


def _single_precision(values: Array | torch.Tensor) -> torch.Tensor:
    tensor = torch.as_tensor(values)
    return tensor.float() if tensor.is_floating_point() else tensor
