"""Masks that are weighted sums of an image's prototypes, as in YOLO's segmentation models."""

from collections.abc import Iterator, Sequence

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
    left, top, right, bottom = (boxes * np.tile(np.divide((width, height), canvas), 2)).T[..., None]
    for mask, weights, (columns, across), (rows, down) in zip(
        logits,
        coefficients,
        _interpolations(left + steps * (right - left), width),
        _interpolations(top + steps * (bottom - top), height),
    ):
        window = prototypes[:, rows, columns]
        summed = (weights @ window.reshape(len(weights), -1)).reshape(window.shape[1:])
        mask[:] = down @ summed @ across.T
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
        ((columns, across),) = _interpolations(x[None, :width], width)
        ((rows, down),) = _interpolations(y[None, :height], height)
        stack.append(down @ prototypes[number][:, rows, columns] @ across.T)
        others = (number * count, (len(views) - 1 - number) * count)
        coefficients = np.pad(views[number].mask_coefficients, [(0, 0), others])
        shared.append(views[number].with_values(mask_coefficients=coefficients))
    return shared, np.concatenate(stack)


def _interpolations(positions: Array, length: int) -> Iterator[tuple[slice, Array]]:
    """For each row of positions, the cells of an axis that it touches, and how to sample them."""
    centres = (positions - 0.5).clip(0, length - 1).astype(np.float32)
    firsts, lasts = centres.min(1).astype(int).tolist(), centres.max(1).astype(int).tolist()
    cells = np.arange(length, dtype=np.float32)
    for own, first, last in zip(centres[..., None], firsts, lasts):
        touched = slice(first, last + 2)
        yield touched, np.maximum(1 - np.abs(own - cells[touched]), 0)
