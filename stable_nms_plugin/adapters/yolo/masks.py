"""Masks that are weighted sums of an image's prototypes, as in YOLO's segmentation models."""

from collections.abc import Sequence

import numpy as np

from ...core.boxes import Array, Size
from ...core.detections import Detections
from ...pipeline.views import view_warps
from ...sequences.warps import move_points

MASK_SIZE = 64


def box_masks(coefficients: Array, prototypes: Array, boxes: Array, canvas: Size) -> Array:
    """Each object's mask, as probabilities on a grid that spans its box on the canvas."""
    _, height, width = prototypes.shape
    steps = (np.arange(MASK_SIZE, dtype=np.float32) + 0.5) / MASK_SIZE
    logits = np.empty((len(boxes), MASK_SIZE, MASK_SIZE), np.float32)
    cells = boxes * np.tile(np.divide((width, height), canvas), 2)
    for mask, weights, (left, top, right, bottom) in zip(logits, coefficients, cells):
        columns, across = _interpolation(left + steps * (right - left), width)
        rows, down = _interpolation(top + steps * (bottom - top), height)
        mask[:] = down @ np.tensordot(weights, prototypes[:, rows, columns], 1) @ across.T
    return (0.5 + 0.5 * np.tanh(logits / 2)).astype(np.float16)


def share_prototypes(
    views: Sequence[Detections], prototypes: Sequence[Array], canvas: Size
) -> tuple[list[Detections], Array]:
    """Express the masks of all views in one set of prototypes, so that they can be averaged.

    Each view's prototypes are moved back to the first view's position, and all are stacked. A
    candidate has a coefficient of zero for every prototype that is not from its own view.
    """
    count, height, width = prototypes[0].shape
    cell = np.divide(canvas, (width, height))
    centres = (np.arange(max(width, height))[:, None] + 0.5) * cell
    shared, stack = [], []
    for number, warp in enumerate(view_warps(canvas, len(views))):
        x, y = (move_points(centres, warp.homography(canvas)) / cell).T  # views never rotate
        columns, across = _interpolation(x[:width], width)
        rows, down = _interpolation(y[:height], height)
        stack.append(down @ prototypes[number][:, rows, columns] @ across.T)
        others = (number * count, (len(views) - 1 - number) * count)
        coefficients = np.pad(views[number].mask_coefficients, [(0, 0), others])
        shared.append(views[number].with_values(mask_coefficients=coefficients))
    return shared, np.concatenate(stack)


def _interpolation(positions: Array, length: int) -> tuple[slice, Array]:
    """The cells of an axis that these positions touch, and the matrix that samples those cells."""
    centres = (positions - 0.5).clip(0, length - 1).astype(np.float32)
    first, end = int(centres.min()), min(int(centres.max()) + 2, length)
    distances = np.abs(centres[:, None] - np.arange(first, end, dtype=np.float32))
    return slice(first, end), np.maximum(1 - distances, 0)
