"""Hiding objects in a picture.

A blur of a fixed width leaves a large face recognisable, and a weak one can be undone. So a region
is reduced to the mean colours of a few cells, however large it is, and painted from those alone.
"""

import math

import numpy as np

from ..core.boxes import Array, area, size_of
from ..core.detections import Detections
from ..core.masks import mask_on_grid
from ..video.pixels.opencv import opencv
from ..video.redaction.regions import RIM, distances_outside, margin_of, size_of_box

_CELLS = 3  # along the longer side of a box with its margin
_SAMPLES = 16  # along a cell's side, which is enough for its mean
_MASK_STEPS = 64  # a mask is grown on a grid with about this many points across its box


def hide(pixels: Array, found: Detections) -> tuple[Array, float]:
    """A copy of the RGB image in which these are hidden, and the share of it that has changed."""
    image, changed = pixels.copy(), np.zeros(pixels.shape[:2], bool)
    boxes = found.boxes.astype(float)
    for row in np.flatnonzero(np.isfinite(boxes).all(1) & (area(boxes) > 0)):
        box, size = boxes[row], size_of_box(boxes[row])
        rim = max(RIM * size, 1.0)
        wide = box + np.array([-1, -1, 1, 1]) * (margin_of(box) + rim)
        left, top = np.floor(wide[:2]).clip(0, size_of(image)).astype(int).tolist()
        right, bottom = np.ceil(wide[2:]).clip(0, size_of(image)).astype(int).tolist()
        window = image[top:bottom, left:right]
        if not window.size:
            continue
        xs, ys = np.arange(left, right) + 0.5, np.arange(top, bottom) + 0.5
        distances = _distances_from_mask(found.masks[row], box, xs, ys) if found.has_masks else None
        distances = distances_outside(box, xs, ys) if distances is None else distances
        kept = (distances / rim).clip(0, 1).astype(np.float32, copy=False)
        # The cell's size comes from the whole region, even if the picture shows only a part.
        smooth = _smoothed(window, max(*(wide[2:] - wide[:2]), 8 * _CELLS) / _CELLS)
        window[:] = opencv().blendLinear(window, smooth, kept, 1 - kept)
        changed[top:bottom, left:right] |= kept < 1
    return image, np.count_nonzero(changed) / changed.size


def _smoothed(window: Array, cell: float) -> Array:
    cv2, step = opencv(), max(int(cell / _SAMPLES), 1)
    cells = [max(round(side / cell), 1) for side in size_of(window)]
    means = cv2.resize(window[::step, ::step], cells, interpolation=cv2.INTER_AREA)
    return cv2.resize(means, size_of(window), interpolation=cv2.INTER_LINEAR)


def _distances_from_mask(mask: Array, box: Array, xs: Array, ys: Array) -> Array | None:
    """How many pixels each place lies outside the mask's margin, unless the mask is empty there."""
    cv2, size = opencv(), size_of_box(box)
    step = max(size / _MASK_STEPS, 1)
    coarse_xs, coarse_ys = (
        np.linspace(own[0] - 0.5, own[-1] + 0.5, 2 * math.ceil(len(own) / step) + 1)[1::2]
        for own in (xs, ys)
    )
    inside = mask_on_grid(mask, box, coarse_xs, coarse_ys)
    if not inside.any():
        return None
    distances = cv2.distanceTransform((~inside).astype(np.uint8, order="C"), cv2.DIST_L2, 5)
    return cv2.resize(distances * step, (len(xs), len(ys))) - margin_of(box)
