"""Labelled masks, in COCO's compressed run-length encoding as `Truth.masks` and JSON hold it."""

import numpy as np
from pycocotools import mask as coco_mask

from .boxes import Array, Size


def rle_of_pixels(inside: Array) -> dict[str, object]:
    """From a `(height, width)` array of booleans."""
    counts = coco_mask.encode(np.asfortranarray(inside).view(np.uint8))["counts"]
    return {"size": list(inside.shape), "counts": counts.decode()}


def rle_of_polygon(points: Array, size: Size) -> dict[str, object]:
    """From at least three `(K, 2)` corners, in an image of this size."""
    width, height = size
    (encoded,) = coco_mask.frPyObjects([points.ravel().tolist()], height, width)
    return {"size": [height, width], "counts": encoded["counts"].decode()}
