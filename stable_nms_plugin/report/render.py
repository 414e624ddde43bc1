"""Before and after, side by side, as a video. One frame is in memory at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from ..core.boxes import Array, Size, size_of
from ..core.detections import Detections
from ..core.errors import InputError
from ..formats.video import write_video
from ..studies.study import Study
from .plots import AFTER, BEFORE

_FONT = ImageFont.truetype(str(findfont("DejaVu Sans")), 20)
_WIDTH = 720  # of each side
_FINE = 2  # boxes are drawn this much larger and shrunk, or rounding would add jitter of its own


def render(study: Study, shown: str, confidence: float, path: Path) -> None:
    partial = path.with_suffix(".partial.mp4")
    write_video(partial, _frames(study, shown, confidence), study.footage.rate())
    partial.replace(path)


def _frames(study: Study, shown: str, confidence: float) -> Iterator[Array]:
    names = [setting.name for setting in study.settings]
    sides = [
        (
            name,
            colour,
            {(f.sequence, f.index): f.detections for f in study.frames(names.index(name))},
        )
        for name, colour in [(names[0], BEFORE), (shown, AFTER)]
    ]
    canvas = None
    for number in study.footage.numbers:
        for index, item in study.footage.frames(number):
            if isinstance(item, InputError):  # the report names it
                continue
            width, height = size_of(item[0])
            canvas = canvas or (_WIDTH, 2 * round(_WIDTH * min(height / width, 2) / 2 + 0.5))
            yield np.hstack(
                [
                    _panel(item[0], found[number, index].at_least(confidence), name, colour, canvas)
                    for name, colour, found in sides
                ]
            )


def _panel(pixels: Array, found: Detections, name: str, colour: str, canvas: Size) -> Array:
    scale = _FINE * min(np.divide(canvas, size_of(pixels)))
    width, height = (max(round(side * scale), 1) for side in size_of(pixels))
    panel = Image.new("RGB", (_FINE * canvas[0], _FINE * canvas[1]))
    panel.paste(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
    draw = ImageDraw.Draw(panel)
    for box in found.boxes[(found.boxes[:, 2:] > found.boxes[:, :2]).all(1)] * scale:
        draw.rectangle(box.tolist(), outline=colour, width=2 * _FINE)
    for point in [] if found.landmarks is None else found.landmarks.reshape(-1, 2) * scale:
        draw.ellipse([*(point - 2 * _FINE), *(point + 2 * _FINE)], fill=colour)
    panel = panel.reduce(_FINE)
    ImageDraw.Draw(panel).text((8, 6), name, colour, _FONT, stroke_width=2, stroke_fill="black")
    return np.array(panel)
