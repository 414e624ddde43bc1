"""Pyramid levels and crops, all read from one summed-area table of the image.

Any window's mean then costs four look-ups, however large the window. Results are network input:
`(N, H, W, 3)`, scaled to about [-1, 1].
"""

import numpy as np

from ...core.boxes import Array
from ...core.jit import kernel


@kernel
def summed_area(image: Array) -> Array:
    height, width, _ = image.shape
    table = np.empty((height + 1, width + 1, 3))
    table[0] = 0
    for y in range(height):
        above, row = table[y], table[y + 1]
        red = green = blue = row[0, 0] = row[0, 1] = row[0, 2] = 0.0
        for x in range(width):
            red, green, blue = red + image[y, x, 0], green + image[y, x, 1], blue + image[y, x, 2]
            row[x + 1, 0] = above[x + 1, 0] + red
            row[x + 1, 1] = above[x + 1, 1] + green
            row[x + 1, 2] = above[x + 1, 2] + blue
    return table


@kernel
def whole_pixel_crops(table: Array, windows: Array, height: int, width: int) -> Array:
    """Resize integer windows exactly as torch's `area` mode does, which stock MTCNN uses."""
    crops = np.empty((len(windows), height, width, 3), np.float32)
    for crop, (x1, y1, x2, y2) in zip(crops, windows):
        lefts, rights = _spans(x1, x2, width)
        tops, bottoms = _spans(y1, y2, height)
        for y in range(height):
            top, bottom, rows = table[tops[y]], table[bottoms[y]], np.float32(bottoms[y] - tops[y])
            for x in range(width):
                left, right = lefts[x], rights[x]
                for c in range(3):
                    total = bottom[right, c] - bottom[left, c] - top[right, c] + top[left, c]
                    crop[y, x, c] = _scaled(np.float32(total) / rows / np.float32(right - left))
    return crops


@kernel
def exact_crops(table: Array, windows: Array, size: int) -> Array:
    """Resize windows at their exact positions, so that a crop changes smoothly as its box moves.

    A window with `x2 < x1` is mirrored. Past the border, the edge pixels repeat.
    """
    crops = np.empty((len(windows), size, size, 3), np.float32)
    for crop, (x1, y1, x2, y2) in zip(crops, windows):
        columns, column_weights = _taps(x1, x2, size, table.shape[1] - 1)
        rows, row_weights = _taps(y1, y2, size, table.shape[0] - 1)
        first, last = columns.min(), columns.max() + np.uint64(1)
        line = np.empty(table.shape[1] * 3)
        for y in range(size):
            a, b = table[rows[y, 0]].ravel(), table[rows[y, 1]].ravel()
            c, d = table[rows[y, 2]].ravel(), table[rows[y, 3]].ravel()
            wa, wb, wc, wd = row_weights[y]
            for i in range(first * np.uint64(3), last * np.uint64(3)):
                line[i] = wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
            sums = line.reshape(-1, 3)
            for x in range(size):
                for channel in range(3):
                    mean = 0.0
                    for tap in range(4):
                        mean += column_weights[x, tap] * sums[columns[x, tap], channel]
                    crop[y, x, channel] = _scaled(np.float32(mean))
    return crops


@kernel
def _spans(start: int, end: int, count: int) -> tuple[Array, Array]:
    starts, ends = np.empty(count, np.uint64), np.empty(count, np.uint64)
    for i in range(count):
        starts[i] = start + i * (end - start) // count
        ends[i] = start + ((i + 1) * (end - start) + count - 1) // count
    return starts, ends


@kernel
def _taps(start: float, end: float, count: int, length: int) -> tuple[Array, Array]:
    """For each output pixel, four entries of the table and the weights that give its window's mean.

    A window is at least a pixel wide, which makes enlarging bilinear.
    """
    places, weights = np.empty((count, 4), np.uint64), np.empty((count, 4))
    step = (end - start) / count
    width = max(abs(step), 1.0)
    for i in range(count):
        middle = start + (i + 0.5) * step
        low = min(max(middle - width / 2, 0.0), length - 1.0)
        high = max(min(middle + width / 2, length), low + 1.0)
        for tap, edge, sign in ((0, low, -1.0), (2, high, 1.0)):
            below = min(int(edge), length - 1)
            places[i, tap], places[i, tap + 1] = below, below + 1
            weights[i, tap] = sign * (below + 1 - edge) / (high - low)
            weights[i, tap + 1] = sign * (edge - below) / (high - low)
    return places, weights


@kernel
def _scaled(value: np.float32) -> np.float32:
    return (value - np.float32(127.5)) * np.float32(1 / 128)
