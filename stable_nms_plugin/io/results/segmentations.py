"""Masks in COCO's forms, which are run lengths or polygons, as the masks of `Detections`."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from ...core.boxes import Array, Size
from ...core.detections import Detections
from ...core.errors import MAX_PIXELS, InputError

_FINER = 4  # a polygon is drawn on a grid that is this much finer than the mask's


def with_masks(found: Detections, cells: int, place: Callable[[int], str]) -> Detections:
    """Replace `segmentations` with `masks` on a grid of this many cells. NaN stands for none."""
    if (segmentations := found.get("segmentations")) is None:
        return found
    masks = np.full((len(found), cells, cells), np.nan, np.float16)
    for row, (one, box) in enumerate(zip(segmentations, found.boxes)):
        if one is None or (box[2:] <= box[:2]).any():
            continue
        try:
            draw = _from_runs if isinstance(one, dict) else _from_polygons
            masks[row] = np.asarray(draw(one, box, cells)) / 255
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{place(found.rows[row])}: segmentation is neither polygons nor run lengths"
                f" ({error})"
            ) from error
    return found.with_values(segmentations=None, masks=masks)


def mask_size(frames: Iterable[Detections]) -> Size | None:
    """The picture's size, if the first mask is in run lengths, which state it."""
    masks = (mask for one in frames if "segmentations" in one.fields for mask in one.segmentations)
    match next(filter(None, masks), None):
        case {"size": [int(height), int(width)]}:
            return width, height
    return None


def _from_runs(rle: Any, box: Array, cells: int) -> Image.Image:
    height, width = rle["size"]
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"its size is {rle['size']}")
    if isinstance(rle["counts"], list):
        rle = coco_mask.frPyObjects(rle, height, width)
    left, top, right, bottom = box.tolist()
    # As when a mask is pasted, a pixel belongs to the box if its centre lies inside.
    columns, rows = (
        np.arange(math.floor(low), math.ceil(high))
        .clip(math.ceil(low - 0.5), math.ceil(high - 0.5) - 1)
        .clip(0, length - 1)
        for low, high, length in ((left, right, width), (top, bottom, height))
    )
    if len(columns) * len(rows) > MAX_PIXELS:
        raise ValueError("its box is too large")
    window = Image.fromarray(coco_mask.decode(rle)[np.ix_(rows, columns)] * np.uint8(255))
    inside = box - np.tile(np.floor(box[:2]), 2)
    return window.resize((cells, cells), Image.Resampling.BOX, tuple(inside.tolist()))


def _from_polygons(polygons: Any, box: Array, cells: int) -> Image.Image:
    side = cells * _FINER
    image = Image.new("L", (side, side))
    for polygon in [polygons] if np.isscalar(polygons[0]) else polygons:
        points = (np.reshape(polygon, (-1, 2)) - box[:2]) / (box[2:] - box[:2]) * side - 0.5
        if len(points) >= 3:
            ImageDraw.Draw(image).polygon(points.round().ravel().tolist(), 255)
    return image.reduce(_FINER)
