"""The geometry of boxes.

Boxes are `x1, y1, x2, y2` in continuous coordinates: pixel `i` covers `[i, i + 1]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # width, height


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def extent(boxes: Array) -> Array:
    """Widths and heights, `(..., 2)`."""
    return boxes[..., 2:] - boxes[..., :2]


def centre(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def area(boxes: Array) -> Array:
    return extent(boxes).clip(0).prod(-1)


def clip_to(boxes: Array, size: Size) -> Array:
    return boxes.clip(0, np.array(size * 2, boxes.dtype))
