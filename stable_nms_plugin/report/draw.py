"""Detections drawn on a frame: masks, boxes, keypoints, and a caption for each box.

Lines and points are drawn to a fraction of a pixel, because rounding would add jitter of its own.
Only the pixels that they cover are touched, so the time taken hardly depends on the frame's size.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..core.boxes import Array, area, size_of
from ..core.detections import Detections, visible_points
from ..core.jit import inlined, kernel
from ..core.masks import mask_window
from ..io.dataset import unnamed_class

Colour = tuple[int, int, int]

# All are light enough to stand out on a photograph, and to carry black text.
_PALETTE = (
    *("#22d3ee", "#ff9d1c", "#a3e635", "#f472b6", "#fde047"),
    *("#a78bfa", "#34d399", "#fb7185", "#60a5fa", "#e5e7eb"),
)
_MASK_OPACITY = 0.4


def draw(
    pixels: Array, found: Detections, classes: Sequence[str] | None, colour: str | None = None
) -> Array:
    """A copy of the RGB image with the detections on it.

    Without `colour`, each object has its own if there are ids, and otherwise each class.
    """
    image, line = pixels.copy(), _line_width(pixels)
    found = found[np.isfinite(found.boxes).all(1) & (area(found.boxes) > 0)]
    ids = np.full(len(found), -1) if found.ids is None else found.ids.astype(int)
    keys = np.where(ids >= 0, ids, found.labels).astype(int)
    colours = [_rgb(colour or _PALETTE[key % len(_PALETTE)]) for key in keys]
    for mask, box, rgb in zip(found.masks if "masks" in found.fields else [], found.boxes, colours):
        (rows, columns), inside = mask_window(mask, box, size_of(image))
        _tint(image, columns.start, rows.start, np.ascontiguousarray(inside), rgb)
    for box, rgb in zip(found.boxes.astype(float).tolist(), colours):
        _outline(image, box, line, rgb)
    for points, rgb in zip([] if found.points is None else found.points, colours):
        for x, y in points[visible_points(points), :2].astype(float).tolist():
            _disc(image, x, y, 1.25 * line, rgb)
    # In a fixed order, or overlapping captions would swap places whenever their scores do.
    for row in np.argsort(keys, kind="stable"):
        label = int(found.labels[row])
        name = classes[label] if classes and 0 <= label < len(classes) else unnamed_class(label)
        words = [name, *[f"#{ids[row]}"] * int(ids[row] >= 0), f"{found.scores[row]:.2f}"]
        left, top = (found.boxes[row, :2] - line / 2).tolist()
        _caption(image, words, left, top, round(5.5 * line), colours[row])
    return image


def draw_title(image: Array, title: str, colour: str) -> None:
    """Write in the top left corner of the image itself."""
    _caption(image, [title], 0, 0, round(9 * _line_width(image)), _rgb(colour))


def _line_width(image: Array) -> float:
    return max(2.0, max(size_of(image)) / 480)


def _outline(image: Array, box: Sequence[float], line: float, rgb: Colour) -> None:
    left, top, right, bottom = box
    half = line / 2
    for y in top, bottom:
        _rectangle(image, left - half, y - half, right + half, y + half, rgb)
    for x in left, right:
        _rectangle(image, x - half, top, x + half, bottom, rgb)


def _caption(
    image: Array, words: Sequence[str], left: float, bottom: float, size: int, rgb: Colour
) -> None:
    """Black words on a coloured ground, moved into the picture if they would be outside it."""
    caption = np.hstack([_word(word, size, rgb) for word in words])
    height, width = caption.shape[:2]
    x = max(min(round(left), image.shape[1] - width), 0)
    y = max(round(bottom) - height, 0)
    ground = image[y : y + height, x : x + width]
    ground[:] = caption[: ground.shape[0], : ground.shape[1]]


@lru_cache(maxsize=2048)  # setting a word in type takes longer than drawing all the rest of a box
def _word(word: str, size: int, rgb: Colour) -> Array:
    font, margin = _font(size), size // 5
    word = " ".join(word.split())
    picture = Image.new("RGB", (round(font.getlength(word)) + 2 * margin, round(1.25 * size)), rgb)
    ImageDraw.Draw(picture).text((margin, 0), word, "black", font)
    return np.asarray(picture)


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)


def _rgb(colour: str) -> Colour:
    return ImageColor.getrgb(colour)[:3]


@inlined
def _blend(image: Array, x: int, y: int, opacity: float, rgb: Colour) -> None:
    for channel in range(3):
        image[y, x, channel] = (1 - opacity) * image[y, x, channel] + opacity * rgb[channel] + 0.5


@inlined
def _touched(start: float, end: float, length: int) -> range:
    """The pixels, of `length` in a row or a column, that the interval reaches."""
    return range(int(min(max(start, 0), length)), int(min(max(end + 1, 0), length)))


@kernel
def _rectangle(
    image: Array, left: float, top: float, right: float, bottom: float, rgb: Colour
) -> None:
    for y in _touched(top, bottom, image.shape[0]):
        for x in _touched(left, right, image.shape[1]):
            covered = (min(x + 1, right) - max(x, left)) * (min(y + 1, bottom) - max(y, top))
            _blend(image, x, y, covered, rgb)


@kernel
def _disc(image: Array, centre_x: float, centre_y: float, radius: float, rgb: Colour) -> None:
    for y in _touched(centre_y - radius, centre_y + radius, image.shape[0]):
        for x in _touched(centre_x - radius, centre_x + radius, image.shape[1]):
            distance = math.hypot(x + 0.5 - centre_x, y + 0.5 - centre_y)
            _blend(image, x, y, min(max(radius + 0.5 - distance, 0), 1), rgb)


@kernel
def _tint(image: Array, left: int, top: int, inside: Array, rgb: Colour) -> None:
    for row in range(inside.shape[0]):
        for column in range(inside.shape[1]):
            if inside[row, column]:
                _blend(image, left + column, top + row, _MASK_OPACITY, rgb)
