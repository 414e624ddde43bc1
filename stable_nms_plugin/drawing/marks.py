"""Detections drawn on a frame: masks, trails, boxes, skeletons, and a caption for each box.

Lines and points are drawn to a fraction of a pixel, because rounding would add jitter of its own.
Only the pixels that they cover are touched, so the time taken hardly depends on the frame's size.
"""

import math
from collections import deque
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from ..core.boxes import Array, area, size_of
from ..core.detections import Detections, visible_points
from ..core.errors import check_choice
from ..core.frames import Frame
from ..core.jit import in_place_kernel, inlined
from ..core.masks import mask_window
from ..core.skeletons import skeleton_of
from ..io.dataset import unnamed_class

Colour = tuple[int, int, int]

DEFAULT_PARTS = ("boxes", "labels", "masks", "skeletons")
PARTS = (*DEFAULT_PARTS, "trails")

# All are light enough to stand out on a photograph, and to carry black text.
_PALETTE = (
    *("#22d3ee", "#ff9d1c", "#a3e635", "#f472b6", "#fde047"),
    *("#a78bfa", "#34d399", "#fb7185", "#60a5fa", "#e5e7eb"),
)
_MASK_OPACITY = 0.4
_TRAIL_SECONDS, _TRAIL_POINTS = 2.0, 240


class Drawing:
    """Draws the frames of one video, in order.

    Args:
        parts: Which of `PARTS` to draw.
        classes: The names of the classes, if they have any.
        colour: One colour for everything. By default each object has its own if there are ids,
            and otherwise each class.
    """

    def __init__(
        self, parts: Collection[str], classes: Sequence[str] | None, colour: str | None = None
    ) -> None:
        for part in parts:
            check_choice("--draw", part, PARTS)
        self._parts, self._classes, self._colour = parts, classes, colour
        self._trails: dict[int, deque[tuple[float, float, float]]] = {}

    def paint(self, frame: Frame, pixels: Array) -> Array:
        """A copy of the RGB image with the frame's detections on it."""
        image, line, found = pixels.copy(), _line_width(pixels), frame.detections
        found = found[np.isfinite(found.boxes).all(1) & (area(found.boxes) > 0)]
        ids = np.full(len(found), -1) if found.ids is None else found.ids.astype(int)
        keys = np.where(ids >= 0, ids, found.labels).astype(int)
        colours = [_rgb(self._colour or _PALETTE[key % len(_PALETTE)]) for key in keys]
        if "masks" in self._parts and found.has_masks:
            for mask, box, rgb in zip(found.masks, found.boxes, colours):
                (rows, columns), inside = mask_window(mask, box, size_of(image))
                _tint(image, columns.start, rows.start, np.ascontiguousarray(inside), rgb)
        if "trails" in self._parts:
            self._extend_trails(ids, found.boxes, frame.seconds)
            for track, rgb in zip(ids.tolist(), colours):
                if track >= 0:
                    path = np.array(self._trails[track])[:, 1:]
                    _segments(image, np.hstack([path[:-1], path[1:]]), line / 2, rgb)
        if "boxes" in self._parts:
            for box, rgb in zip(found.boxes.astype(float).tolist(), colours):
                _outline(image, box, line, rgb)
        if "skeletons" in self._parts and found.points is not None:
            for points, rgb in zip(found.points.astype(float), colours):
                _skeleton(image, points, line, rgb)
        if "labels" in self._parts:
            # In a fixed order, or overlapping captions would swap places whenever their scores do.
            for row in np.argsort(keys, kind="stable"):
                words = [self._name(int(found.labels[row])), *[f"#{ids[row]}"] * int(ids[row] >= 0)]
                words.append(f"{found.scores[row]:.2f}")
                left, top = (found.boxes[row, :2] - line / 2).tolist()
                _caption(image, words, left, top, _type_size(image), colours[row])
        return image

    def _name(self, label: int) -> str:
        classes = self._classes or ()
        return classes[label] if 0 <= label < len(classes) else unnamed_class(label)

    def _extend_trails(self, ids: Array, boxes: Array, time: float) -> None:
        """A trail follows the middle of the box's lower edge, where the object meets the ground."""
        for track, (left, _, right, bottom) in zip(
            ids[ids >= 0].tolist(), boxes[ids >= 0].tolist()
        ):
            trail = self._trails.setdefault(track, deque(maxlen=_TRAIL_POINTS))
            trail.append((time, (left + right) / 2, bottom))
        for trail in self._trails.values():
            while trail and trail[0][0] < time - _TRAIL_SECONDS:
                trail.popleft()
        self._trails = {track: trail for track, trail in self._trails.items() if trail}


def draw(
    pixels: Array, found: Detections, classes: Sequence[str] | None, colour: str | None = None
) -> Array:
    """A copy of one RGB image with the default parts of the detections on it."""
    return Drawing(DEFAULT_PARTS, classes, colour).paint(Frame(0, 0, None, found), pixels)


def draw_title(image: Array, title: str, colour: str) -> None:
    """Write in the top left corner of the image itself."""
    _caption(image, [title], 0, 0, round(9 * _line_width(image)), _rgb(colour))


def _line_width(image: Array) -> float:
    return max(2.0, max(size_of(image)) / 480)


def _type_size(image: Array) -> int:
    """The same share of the picture at any resolution, but never too few pixels to be read."""
    return max(11, round(max(size_of(image)) / 72))


def _outline(image: Array, box: Sequence[float], line: float, rgb: Colour) -> None:
    left, top, right, bottom = box
    half = line / 2
    for y in top, bottom:
        _rectangle(image, left - half, y - half, right + half, y + half, rgb)
    for x in left, right:
        _rectangle(image, x - half, top, x + half, bottom, rgb)


def _skeleton(image: Array, points: Array, line: float, rgb: Colour) -> None:
    seen, places = visible_points(points), points[:, :2]
    limbs = np.array(skeleton_of(len(points)).limbs, int).reshape(-1, 2)
    _segments(image, places[limbs[seen[limbs].all(1)]].reshape(-1, 4), line / 2, rgb)
    _segments(image, np.hstack([places[seen], places[seen]]), 1.25 * line, rgb)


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


@in_place_kernel
def _rectangle(
    image: Array, left: float, top: float, right: float, bottom: float, rgb: Colour
) -> None:
    for y in _touched(top, bottom, image.shape[0]):
        for x in _touched(left, right, image.shape[1]):
            covered = (min(x + 1, right) - max(x, left)) * (min(y + 1, bottom) - max(y, top))
            _blend(image, x, y, covered, rgb)


@in_place_kernel
def _segments(image: Array, ends: Array, radius: float, rgb: Colour) -> None:
    """Lines with round ends, each given as `x1, y1, x2, y2`. One with no length is a disc."""
    reach = radius + 0.5
    for n in range(len(ends)):
        x1, y1 = ends[n, 0], ends[n, 1]
        across, down = ends[n, 2] - x1, ends[n, 3] - y1
        squared_length = max(across**2 + down**2, 1e-12)
        for y in _touched(y1 + min(down, 0) - reach, y1 + max(down, 0) + reach, image.shape[0]):
            start, end = 0.0, 1.0  # the part of the line that is within reach of this row
            if down != 0:
                start = min(max((y + 0.5 - reach - y1) / down, 0), 1)
                end = min(max((y + 0.5 + reach - y1) / down, 0), 1)
            left, right = min(start * across, end * across), max(start * across, end * across)
            for x in _touched(x1 + left - reach, x1 + right + reach, image.shape[1]):
                dx, dy = x + 0.5 - x1, y + 0.5 - y1
                share = min(max((dx * across + dy * down) / squared_length, 0), 1)
                distance = math.hypot(dx - share * across, dy - share * down)
                _blend(image, x, y, min(max(reach - distance, 0), 1), rgb)


@in_place_kernel
def _tint(image: Array, left: int, top: int, inside: Array, rgb: Colour) -> None:
    for row in range(inside.shape[0]):
        for column in range(inside.shape[1]):
            if inside[row, column]:
                _blend(image, left + column, top + row, _MASK_OPACITY, rgb)
