"""The shape that is hidden round a box: a rounded rectangle with a margin and a soft rim.

Lengths are shares of the box's size, which is the square root of its area.
"""

import numpy as np

from ...core.boxes import Array, area, centre, extent

#: Within the margin, nothing of the picture is left. Over the rim, it fades back in.
_MARGIN, RIM = 0.13, 0.07
_LEAST_MARGIN = 4.0  # pixels, since the box of a tiny face is seldom exact
_RADIUS = 2.5  # of the corners, in margins. Up to 3.4, the box's own corners lie inside.


def size_of_box(box: Array) -> float:
    return float(np.sqrt(area(box)))


def margin_of(box: Array) -> float:
    return max(_MARGIN * size_of_box(box), _LEAST_MARGIN)


def distances_outside(box: Array, xs: Array, ys: Array) -> Array:
    """For a grid of places, how many pixels each lies outside the margin, or less than 0."""
    margin = margin_of(box)
    halves = extent(box) / 2 + margin
    radius = float(min(_RADIUS * margin, halves.min()))
    (x, y), (half_width, half_height) = centre(box), halves - radius
    across = (np.abs(xs - x) - half_width).clip(0).astype(np.float32)
    down = (np.abs(ys - y) - half_height).clip(0).astype(np.float32)
    return np.sqrt(across**2 + down[:, None] ** 2) - radius


def hides(box: Array, other: Array) -> bool:
    """Whether hiding `box` hides all of the other box."""
    return bool(distances_outside(box, other[::2], other[1::2]).max() <= 0)
