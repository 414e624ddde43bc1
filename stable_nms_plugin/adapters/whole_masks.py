"""Masks as the hosts return them, over the whole frame, to and from our grids over each box."""

import numpy as np

from ..core.boxes import Array, Size, extent
from ..core.masks import paste_mask

_MASK_GRID = 64


def masks_on_grid(masks: Array, boxes: Array) -> Array:
    """Sample each whole-frame mask on a grid that spans its box."""
    steps = (np.arange(_MASK_GRID)[:, None] + 0.5) / _MASK_GRID
    pixels = (boxes[:, None, :2] + steps * extent(boxes)[:, None]).astype(np.intp)
    x, y = pixels.clip(0, np.array(masks.shape[:0:-1]) - 1).transpose(2, 0, 1)
    rows = np.arange(len(masks))[:, None, None]
    return masks[rows, y[:, :, None], x[:, None, :]].astype(np.float16)


def whole_masks(masks: Array, boxes: Array, size: Size) -> Array:
    """The reverse of `masks_on_grid`: `(N, height, width)` booleans."""
    pasted = [paste_mask(mask, box, size) for mask, box in zip(masks, boxes)]
    return np.array(pasted, bool).reshape(-1, *size[::-1])
