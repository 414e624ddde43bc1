"""The colours of an object, by which it is recognised when it comes back."""

import numpy as np

from ...core.boxes import Array, extent, size_of
from ...core.jit import inlined
from .image import FrameImage
from .opencv import opencv

_BANDS, _ROWS, _COLUMNS = 8, 3, 5  # each band is sampled in so many rows and columns
SHAPE = _BANDS, 3
_ACROSS = 0.25 + 0.5 * (np.arange(_COLUMNS) + 0.5) / _COLUMNS  # the sides are mostly background
_DOWN = (np.arange(_BANDS * _ROWS) + 0.5) / (_BANDS * _ROWS)
_PLACES = np.dstack(np.meshgrid(_ACROSS, _DOWN)).reshape(-1, 2)
_MOST_AT_ONCE = 30_000  # boxes, since OpenCV samples no more
# From OpenCV's bytes to CIELAB. Lightness counts half, because the light changes it most.
_UNITS = np.array([0.5 * 100 / 255, 1, 1])


def colours_of(image: FrameImage, boxes: Array) -> Array:
    """`(N, bands, 3)`: the median colour of each horizontal band in the middle of each box."""
    if not len(boxes):
        return np.zeros((0, *SHAPE))
    cv2, size = opencv(), size_of(image.pixels)
    corners, sides = (part * np.divide(size, image.size) for part in (boxes[:, :2], extent(boxes)))
    places = (corners[:, None] + sides[:, None] * _PLACES).astype(np.float32) - 0.5
    samples = np.concatenate(
        [
            cv2.remap(image.pixels, part, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
            for part in np.split(places, range(_MOST_AT_ONCE, len(places), _MOST_AT_ONCE))
        ]
    )
    rgb = cv2.cvtColor(samples, cv2.COLOR_GRAY2RGB) if samples.ndim == 2 else samples
    bands = cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB).reshape(len(boxes), _BANDS, -1, 3)
    ordered = np.sort(bands.swapaxes(2, 3).astype(np.int32, order="C"))  # bytes sort far slower
    return ordered[..., _ROWS * _COLUMNS // 2] * _UNITS


def colour_differences(first: Array, second: Array) -> Array:
    """`(N, M)`, the mean over the bands."""
    return np.linalg.norm(first[:, None] - second, axis=3).mean(2)


@inlined
def colour_difference(first: Array, second: Array) -> float:
    """The same for one pair, in a kernel."""
    total = 0.0
    for band in range(_BANDS):
        squares = 0.0
        for channel in range(3):
            squares += (first[band, channel] - second[band, channel]) ** 2
        total += squares**0.5
    return total / _BANDS
