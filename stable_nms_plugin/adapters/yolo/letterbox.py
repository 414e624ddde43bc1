"""Fitting an image into a network's input, and moving detections back to the image."""

from dataclasses import dataclass

import numpy as np

from ...core.boxes import Array, Size
from ...core.detections import Detections
from ...core.jit import in_place_kernel

PADDING = 114  # the grey that every YOLO is trained with
_WEIGHT_SCALE = 2048


@dataclass(frozen=True)
class Letterbox:
    """An image of `size` is resized to `resized`, and placed at `corner` on a grey `canvas`."""

    size: Size
    resized: Size
    canvas: Size
    corner: tuple[int, int]
    scale: tuple[float, float]

    @classmethod
    def centred(cls, size: Size, canvas: Size, stride: int | None = None) -> "Letterbox":
        """As in Ultralytics and YOLOv5. With a `stride`, spare strides of padding are left out."""
        resized = np.maximum(np.round(np.divide(canvas, size).min() * np.array(size)), 1)
        padding = (canvas - resized) % stride if stride else canvas - resized
        pairs = (resized, resized + padding, padding // 2)
        inner, outer, corner = ((int(x), int(y)) for x, y in pairs)
        return cls(size, inner, outer, corner, (inner[0] / size[0], inner[1] / size[1]))

    @classmethod
    def top_left(cls, size: Size, canvas: Size) -> "Letterbox":
        """As in YOLOX."""
        scale = min(canvas[0] / size[0], canvas[1] / size[1])
        width, height = (max(int(length * scale), 1) for length in size)
        return cls(size, (width, height), canvas, (0, 0), (scale, scale))

    @classmethod
    def stretched(cls, size: Size, canvas: Size) -> "Letterbox":
        """As in RT-DETR, which changes the proportions instead of padding."""
        return cls(size, canvas, canvas, (0, 0), (canvas[0] / size[0], canvas[1] / size[1]))

    def apply(self, image: Array) -> Array:
        (left, top), (width, height) = self.corner, self.resized
        canvas = np.full((self.canvas[1], self.canvas[0], 3), PADDING, np.uint8)
        _resize(
            np.require(image, np.uint8, ["C", "W"]),
            *_neighbours(self.size[0], width),
            *_neighbours(self.size[1], height),
            canvas.reshape(-1)[3 * (top * self.canvas[0] + left) :],
            3 * self.canvas[0],
        )
        return canvas

    def undo(self, found: Detections) -> Detections:
        """Move detections from the canvas to the image, and clip them to it."""
        keypoints = found.get("keypoints")
        if keypoints is not None:
            keypoints = keypoints.copy()
            keypoints[..., :2] = self._to_image(keypoints[..., :2])
        boxes = self._to_image(found.boxes.reshape(-1, 2)).reshape(-1, 4)
        return found.with_values(boxes=boxes, keypoints=keypoints)

    def to_canvas(self, boxes: Array) -> Array:
        return boxes * np.tile(self.scale, 2) + np.tile(self.corner, 2)

    def _to_image(self, points: Array) -> Array:
        return ((points - self.corner) / self.scale).clip(0, self.size).astype(np.float32)


def _neighbours(length: int, new_length: int) -> tuple[Array, Array]:
    """For each new pixel along one axis, the two nearest old pixels and their integer weights."""
    position = ((np.arange(new_length) + 0.5) * (length / new_length) - 0.5).astype(np.float32)
    before = np.floor(position)
    pixels = np.column_stack([before, before + 1]).clip(0, length - 1)
    weights = np.column_stack([1 - (position - before), position - before])
    return pixels.astype(np.uint32), np.rint(weights * _WEIGHT_SCALE).astype(np.int32)


@in_place_kernel
def _resize(
    image: Array,
    columns: Array,
    across: Array,
    rows: Array,
    down: Array,
    target: Array,
    row_length: int,
) -> None:
    # The networks were trained on OpenCV's bilinear resizing, which does not smooth first as
    # Pillow's does. Rounding at the same steps as OpenCV gives the same pixels without needing it.
    for y in range(len(rows)):
        above, below = image[rows[y, 0]], image[rows[y, 1]]
        for x in range(len(columns)):
            left, right = columns[x, 0], columns[x, 1]
            for colour in range(3):
                upper = above[left, colour] * across[x, 0] + above[right, colour] * across[x, 1]
                lower = below[left, colour] * across[x, 0] + below[right, colour] * across[x, 1]
                total = (down[y, 0] * (upper >> 4) >> 16) + (down[y, 1] * (lower >> 4) >> 16)
                target[y * row_length + 3 * x + colour] = (total + 2) >> 2
