"""Instance masks.

The `masks` field of `Detections` is `(N, M, M)`: probabilities on a grid that spans each box, as in
Mask R-CNN. In that form a mask is small, and moves with its box.
"""

import math
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

from .boxes import Array, Size, extent
from .jit import inlined, kernel

#: The field in which the stabiliser keeps masks of the whole picture, each a `Patch` of booleans.
BITMAPS = "bitmaps"


class Patch(NamedTuple):
    """One mask, as values on a grid that spans `box`."""

    values: Array
    box: Array


def mask_window(mask: Array, box: Array, size: Size) -> tuple[tuple[slice, slice], Array]:
    """The rows and columns of the image that the box covers, and which of those pixels are set."""
    left, top, right, bottom = (
        min(max(math.ceil(edge - 0.5), 0), length) for edge, length in zip(box.tolist(), size * 2)
    )
    inside = mask_on_grid(mask, box, np.arange(left, right) + 0.5, np.arange(top, bottom) + 0.5)
    return (slice(top, max(bottom, top)), slice(left, max(right, left))), inside


def mask_on_grid(mask: Array, box: Array, xs: Array, ys: Array) -> Array:
    """Which points the mask covers, in a grid with columns at `xs` and rows at `ys`."""
    inside = np.zeros((len(ys), len(xs)), bool, order="F")  # the order in which RLE reads it
    _sample(np.ascontiguousarray(mask.T, np.float32), box.astype(np.float64), xs, ys, inside.T)
    return inside


def mask_at(mask: Patch, places: Array) -> Array:
    """The mask's probability at each of `(P, 2)` places."""
    values = np.ascontiguousarray(mask.values, np.float32)
    return _at(values, np.ascontiguousarray(mask.box, float), places.astype(np.float32, copy=False))


def paste_mask(mask: Array, box: Array, size: Size) -> Array:
    """The mask as a `(height, width)` array of booleans."""
    window, inside = mask_window(mask, box, size)
    image = np.zeros(size[::-1], bool)
    image[window] = inside
    return image


def regrid(masks: Array, boxes: Array, new_boxes: Array) -> Array:
    """The same masks, in the same places of the image, on grids that span other boxes."""
    return _regrid(
        np.ascontiguousarray(masks, np.float32), boxes.astype(float), new_boxes.astype(float)
    )


def mask_bounds(masks: Array, boxes: Array, sliver: float) -> Array:
    """The smallest boxes that cut at most this share off a mask at each edge. NaN if it's empty."""
    inside, bounds = masks > 0.5, np.empty((len(masks), 2, 2))
    for axis in range(2):
        counts = inside.sum(1 + axis, np.int32)
        allowed = sliver * counts.sum(1, keepdims=True)
        for end, ordered in enumerate([counts, counts[:, ::-1]]):
            bounds[:, end, axis] = (ordered.cumsum(1) <= allowed).mean(1)
    bounds[~inside.any((1, 2))] = np.nan
    return boxes + (bounds * [[1], [-1]] * extent(boxes)[:, None]).reshape(-1, 4)


def union(first: Array, second: Array) -> Array:
    """The boxes round both. One that is NaN is left out."""
    low, high = np.fmin(first[..., :2], second[..., :2]), np.fmax(first[..., 2:], second[..., 2:])
    return np.concatenate([low, high], -1)


def to_rle(mask: Array, box: Array, size: Size) -> dict[str, object]:
    """The mask in COCO's compressed run-length encoding, ready for JSON.

    Only the box's pixels are visited, so a small mask in a large image is quick.
    """
    (rows, columns), inside = mask_window(mask, box, size)
    width, height = size
    runs = _runs(inside.T, columns.start, rows.start, width, height)
    encoded = coco_mask.frPyObjects(
        {"size": [height, width], "counts": runs.tolist()}, height, width
    )
    return {"size": [height, width], "counts": encoded["counts"].decode()}


@inlined
def _neighbours(share: float, cells: int) -> tuple[int, int, float]:
    """The two cells around a place from 0 to 1, and the weight of the second."""
    place = min(max(share * cells - 0.5, 0.0), cells - 1.0)
    return int(place), min(int(place) + 1, cells - 1), place - int(place)


@kernel
def _sample(mask: Array, box: Array, xs: Array, ys: Array, inside: Array) -> None:
    """Bilinear interpolation. Both `mask` and `inside` are indexed by column and then by row."""
    stretched = np.zeros((len(mask), len(ys)), np.float32)
    for row in range(len(ys)):
        share = (ys[row] - box[1]) / (box[3] - box[1])
        if 0 <= share <= 1:
            a, b, weight = _neighbours(share, mask.shape[1])
            for cell in range(len(mask)):
                stretched[cell, row] = mask[cell, a] + weight * (mask[cell, b] - mask[cell, a])
    for column in range(len(xs)):
        share = (xs[column] - box[0]) / (box[2] - box[0])
        if 0 <= share <= 1:
            a, b, weight = _neighbours(share, len(mask))
            for row in range(len(ys)):
                first = stretched[a, row]
                inside[column, row] = first + weight * (stretched[b, row] - first) > 0.5


@kernel
def _at(mask: Array, box: Array, places: Array) -> Array:
    values = np.zeros(len(places), np.float32)
    for row in range(len(places)):
        x = (places[row, 0] - box[0]) / (box[2] - box[0])
        y = (places[row, 1] - box[1]) / (box[3] - box[1])
        if 0 <= x <= 1 and 0 <= y <= 1:
            a, b, down = _neighbours(y, mask.shape[0])
            c, d, across = _neighbours(x, mask.shape[1])
            upper = mask[a, c] + across * (mask[a, d] - mask[a, c])
            lower = mask[b, c] + across * (mask[b, d] - mask[b, c])
            values[row] = upper + down * (lower - upper)
    return values


@kernel
def _regrid(masks: Array, boxes: Array, new_boxes: Array) -> Array:
    """Bilinear interpolation, first down the columns and then along the rows."""
    count, rows, columns = masks.shape
    result, line = np.zeros_like(masks), np.empty(columns, np.float32)
    cells, weights = np.empty((columns, 2), np.uintp), np.empty((columns, 2), np.float32)
    for own in range(count):
        mask, box, new = masks[own], boxes[own], new_boxes[own]
        for column in range(columns):
            x = new[0] + (column + 0.5) / columns * (new[2] - new[0])
            share = (x - box[0]) / (box[2] - box[0])
            inside = 0 <= share <= 1
            cells[column, 0], cells[column, 1], weight = _neighbours(
                share if inside else 0.0, columns
            )
            weights[column, 0], weights[column, 1] = inside * (1 - weight), inside * weight
        for row in range(rows):
            y = new[1] + (row + 0.5) / rows * (new[3] - new[1])
            share = (y - box[1]) / (box[3] - box[1])
            if 0 <= share <= 1:
                a, b, weight = _neighbours(share, rows)
                for column in range(columns):
                    line[column] = mask[a, column] + weight * (mask[b, column] - mask[a, column])
                for column in range(columns):
                    first, second = line[cells[column, 0]], line[cells[column, 1]]
                    result[own, row, column] = (
                        first * weights[column, 0] + second * weights[column, 1]
                    )
    return result


@kernel
def _runs(window: Array, left: int, top: int, width: int, height: int) -> Array:
    """The lengths of the unset and the set stretches of the whole image, column by column."""
    runs = np.empty(window.size + len(window) + 2, np.int64)
    count = end = 0  # `end` is the place after the last set pixel
    for column in range(len(window)):
        for row in range(window.shape[1]):
            if window[column, row]:
                place = (left + column) * height + top + row
                if place > end or count == 0:
                    runs[count], runs[count + 1] = place - end, 0
                    count += 2
                runs[count - 1] += 1
                end = place + 1
    runs[count] = width * height - end
    return runs[: count + (runs[count] > 0)]
