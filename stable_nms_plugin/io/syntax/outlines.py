"""COCO's segmentations, reduced to what tight labels need."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from ...core.boxes import Array
from ...core.errors import MAX_PIXELS, check_limit


def outline_and_area(segmentation: Any) -> tuple[Array | None, float | None]:
    """Points that enclose a mask, given as polygons or as RLE, and its area; None for no mask."""
    if isinstance(segmentation, dict):
        return _from_rle(segmentation)
    if not isinstance(segmentation, list) or not segmentation:
        return None, None
    if np.isscalar(segmentation[0]):  # one polygon, without the list round it
        segmentation = [segmentation]
    polygons = [np.asarray(polygon, float).reshape(-1, 2) for polygon in segmentation]
    polygons = [polygon for polygon in polygons if len(polygon) >= 3]
    if not polygons:
        return None, None
    outline = np.concatenate(polygons)
    if not np.isfinite(outline).all():
        raise ValueError("a polygon's points must be finite")
    # Measured from the first corner, the edge that closes a polygon adds nothing to its area.
    corners = ((polygon - polygon[0]).T for polygon in polygons)
    shoelaces = (x[1:] @ y[:-1] - y[1:] @ x[:-1] for x, y in corners)
    return outline, float(sum(map(abs, shoelaces)) / 2)


def _from_rle(rle: dict[str, Any]) -> tuple[Array | None, float | None]:
    height, width = rle["size"]
    check_limit(height * width, MAX_PIXELS, "pixels", "a mask")
    if isinstance(rle["counts"], list):
        rle = coco_mask.frPyObjects(rle, height, width)
    mask = coco_mask.decode(rle).astype(bool)
    columns = np.flatnonzero(mask.any(0))
    if not len(columns):
        return None, None
    ends = mask[:, columns].argmax(0), height - mask[::-1, columns].argmax(0)
    corners = [np.column_stack([columns + side, end]) for side in (0, 1) for end in ends]
    return np.concatenate(corners).astype(float), float(mask.sum())
