"""Instance masks.

The `masks` field of `Detections` is `(N, M, M)`: probabilities on a grid that spans each box, as in
Mask R-CNN. In that form a mask is small, moves with its box, and can be averaged over time.
"""

import numpy as np
from pycocotools import mask as coco_mask

from .boxes import Array, Size


def mask_window(mask: Array, box: Array, size: Size) -> tuple[tuple[slice, slice], Array]:
    """The rows and columns of the image that the box covers, and which of those pixels are set."""
    rows, down = _interpolation(box[1], box[3], mask.shape[0], size[1])
    columns, across = _interpolation(box[0], box[2], mask.shape[1], size[0])
    return (rows, columns), down @ mask.astype(np.float32) @ across.T > 0.5


def paste_mask(mask: Array, box: Array, size: Size) -> Array:
    """The mask as a `(height, width)` array of booleans."""
    window, inside = mask_window(mask, box, size)
    image = np.zeros(size[::-1], bool, order="F")  # the order in which RLE reads it
    image[window] = inside
    return image


def to_rle(mask: Array, box: Array, size: Size) -> dict[str, object]:
    """The mask in COCO's compressed run-length encoding, ready for JSON."""
    encoded = coco_mask.encode(paste_mask(mask, box, size).view(np.uint8))
    return {"size": list(encoded["size"]), "counts": encoded["counts"].decode()}  # type: ignore[union-attr]


def _interpolation(start: float, end: float, cells: int, length: int) -> tuple[slice, Array]:
    """The pixels whose centres lie from `start` to `end`, and each one's weight for each cell."""
    first, stop = np.ceil(np.array([start, end], float) - 0.5).clip(0, length).astype(int)
    places = (np.arange(first, stop) + 0.5 - start) / max(end - start, 1e-9) * cells - 0.5
    distances = np.abs(places.clip(0, cells - 1)[:, None] - np.arange(cells))
    return slice(first, max(stop, first)), (1 - distances).clip(0).astype(np.float32)
