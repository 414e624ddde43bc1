"""The colours of an object, by which it is recognised when it comes back."""

import numpy as np

from ...core.boxes import Array, extent, size_of
from ...core.jit import inner
from .image import FrameImage
from .opencv import opencv

_BANDS, _ROWS, _COLUMNS = 8, 3, 5  # each band is sampled in so many rows and columns
SHAPE = _BANDS, 3
_ACROSS = 0.25 + 0.5 * (np.arange(_COLUMNS) + 0.5) / _COLUMNS  # the sides are mostly background
_DOWN = (np.arange(_BANDS * _ROWS) + 0.5) / (_BANDS * _ROWS)
# From OpenCV's bytes to CIELAB. Lightness counts half, because the light changes it most.
_UNITS = np.array([0.5 * 100 / 255, 1, 1])


def colours_of(image: FrameImage, boxes: Array) -> Array:
    """`(N, bands, 3)`: the median colour of each horizontal band in the middle of each box."""
    if not len(boxes):
        return np.zeros((0, *SHAPE))
    width, height = size_of(image.pixels)
    boxes = boxes * np.tile(np.divide((width, height), image.size), 2)
    columns = (boxes[:, :1] + extent(boxes)[:, :1] * _ACROSS).clip(0, width - 1).astype(int)
    rows = (boxes[:, 1:2] + extent(boxes)[:, 1:] * _DOWN).clip(0, height - 1).astype(int)
    samples = image.pixels[rows[:, :, None], columns[:, None]]
    samples = samples.reshape(len(boxes) * _BANDS, _ROWS * _COLUMNS, -1)
    cv2 = opencv()
    rgb = samples.repeat(3, 2) if samples.shape[2] == 1 else samples
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)
    return np.sort(lab, 1, kind="stable")[:, lab.shape[1] // 2].reshape(-1, *SHAPE) * _UNITS


def colour_differences(first: Array, second: Array) -> Array:
    """`(N, M)`, the mean over the bands."""
    return np.linalg.norm(first[:, None] - second, axis=3).mean(2)


@inner
def colour_difference(first: Array, second: Array) -> float:
    """The same for one pair, in a kernel."""
    total = 0.0
    for band in range(_BANDS):
        squares = 0.0
        for channel in range(3):
            squares += (first[band, channel] - second[band, channel]) ** 2
        total += squares**0.5
    return total / _BANDS
