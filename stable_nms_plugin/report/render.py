"""Several settings side by side, as a video. One frame is in memory at a time."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ..core.boxes import Array, Size, size_of
from ..core.detections import Detections
from ..drawing.marks import draw, draw_title
from ..io.media.video import write_video

Frames = Iterable[tuple[Array, Sequence[Detections]]]
Sides = Sequence[tuple[str, str]]


def render(
    path: Path | BinaryIO,
    frames: Frames,
    sides: Sides,
    classes: Sequence[str] | None,
    rate: float,
    width: int = 720,
) -> None:
    """Write a video with a panel for each side.

    Args:
        path: A path, or a binary file that can seek.
        frames: Each frame's RGB pixels, with the detections to draw on each side.
        sides: The title and the colour of each side.
        classes: The name of each label, if the detector has names.
        rate: Frames in a second.
        width: The width of each panel. Its height follows from the first frame, and a frame of
            another shape is fitted into it.
    """
    write_video(path, _side_by_side(frames, sides, classes, width), rate)


def _side_by_side(
    frames: Frames, sides: Sides, classes: Sequence[str] | None, width: int
) -> Iterator[Array]:
    canvas = None
    for pixels, detections in frames:
        canvas = canvas or (width, max(round(width * min(len(pixels) / pixels.shape[1], 2)), 1))
        background, scale = _fitted(pixels, canvas)
        panels = []
        for (title, colour), found in zip(sides, detections, strict=True):
            panels.append(draw(background, _scaled(found, scale), classes, colour))
            draw_title(panels[-1], title, colour)
        yield np.hstack(panels)


def _fitted(pixels: Array, canvas: Size) -> tuple[Array, float]:
    scale = min(np.divide(canvas, size_of(pixels)))
    width, height = (max(round(side * scale), 1) for side in size_of(pixels))
    panel = Image.new("RGB", canvas)
    panel.paste(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
    return np.asarray(panel), scale


def _scaled(found: Detections, scale: float) -> Detections:
    points = found.points
    if points is not None:
        points = points * np.array([scale, scale, 1])[: points.shape[2]]
    return Detections(
        found.boxes * scale,
        found.scores,
        found.labels,
        points,
        ids=found.ids,
        masks=found.masks if found.has_masks else None,
    )
