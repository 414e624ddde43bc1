"""Detections drawn on a frame: masks, boxes, keypoints, and a caption for each box.

Lines and points are drawn to a fraction of a pixel, because rounding would add jitter of its own.
Only the pixels that they cover are touched, so the time taken hardly depends on the frame's size.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..core.boxes import Array, area, size_of
from ..core.detections import Detections, visible_points
from ..core.masks import mask_window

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
        _blend(image, columns.start, rows.start, inside * np.float32(_MASK_OPACITY), rgb)
    for box, rgb in zip(found.boxes.tolist(), colours):
        _outline(image, box, line, rgb)
    for points, rgb in zip([] if found.points is None else found.points, colours):
        for x, y in points[visible_points(points), :2].tolist():
            _disc(image, x, y, 1.25 * line, rgb)
    # In a fixed order, or overlapping captions would swap places whenever their scores do.
    for row in np.argsort(keys, kind="stable"):
        label = int(found.labels[row])
        name = classes[label] if classes and 0 <= label < len(classes) else f"class {label}"
        words = [name, *[f"#{ids[row]}"] * int(ids[row] >= 0), f"{found.scores[row]:.2f}"]
        left, top = found.boxes[row, :2] - line / 2
        _caption(image, words, left, top, round(5.5 * line), colours[row])
    return image


def draw_title(image: Array, title: str, colour: str) -> None:
    """Write in the top left corner of the image itself."""
    _caption(image, [title], 0, 0, round(9 * _line_width(image)), _rgb(colour))


def _line_width(image: Array) -> float:
    return max(2.0, max(size_of(image)) / 480)


def _outline(image: Array, box: Sequence[float], line: float, rgb: Array) -> None:
    left, top, right, bottom = box
    half = line / 2
    for y in top, bottom:
        _rectangle(image, left - half, y - half, right + half, y + half, rgb)
    for x in left, right:
        _rectangle(image, x - half, top, x + half, bottom, rgb)


def _rectangle(
    image: Array, left: float, top: float, right: float, bottom: float, rgb: Array
) -> None:
    width, height = size_of(image)
    (x, across), (y, down) = _coverage(left, right, width), _coverage(top, bottom, height)
    _blend(image, x, y, down[:, None] * across, rgb)


def _coverage(start: float, end: float, length: int) -> tuple[int, Array]:
    """The first pixel that the interval touches, and the share of it and of each later one."""
    first = int(min(max(start, 0), length))
    edges = np.arange(first, int(min(max(end, 0) + 1, length)), dtype=np.float32)
    return first, np.maximum(np.minimum(edges + 1, end) - np.maximum(edges, start), 0)


def _disc(image: Array, x: float, y: float, radius: float, rgb: Array) -> None:
    left, top = int(x - radius) - 1, int(y - radius) - 1
    centres = np.arange(2 * radius + 3, dtype=np.float32) + 0.5
    distances = np.hypot(centres + (left - x), centres[:, None] + (top - y))
    _blend(image, left, top, (radius + 0.5 - distances).clip(0, 1), rgb)


def _caption(
    image: Array, words: Sequence[str], left: float, bottom: float, size: int, rgb: Array
) -> None:
    """Black words on a coloured ground, moved into the picture if they would be outside it."""
    ink = np.hstack([_word(word, size) for word in words])
    height, width = ink.shape
    x = max(min(round(left), image.shape[1] - width), 0)
    y = max(round(bottom) - height, 0)
    ground = image[y : y + height, x : x + width]
    ground[:] = (1 - ink[: ground.shape[0], : ground.shape[1], None]) * rgb


def _blend(image: Array, left: int, top: int, opacity: Array, rgb: Array) -> None:
    opacity = opacity[max(-top, 0) :, max(-left, 0) :]
    region = image[max(top, 0) :, max(left, 0) :][: opacity.shape[0], : opacity.shape[1]]
    opacity = opacity[: region.shape[0], : region.shape[1], None]
    region[:] = region + opacity * (rgb - region) + 0.5


@lru_cache(maxsize=1024)  # setting a word in type takes longer than drawing all the rest of a box
def _word(word: str, size: int) -> Array:
    font, margin = _font(size), size // 5
    word = " ".join(word.split())
    ink = Image.new("L", (round(font.getlength(word)) + 2 * margin, round(1.25 * size)))
    ImageDraw.Draw(ink).text((margin, 0), word, 255, font)
    return np.asarray(ink, np.float32) / 255


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)


@lru_cache
def _rgb(colour: str) -> Array:
    return np.array(ImageColor.getrgb(colour)[:3], np.float32)
