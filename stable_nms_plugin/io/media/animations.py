"""Image files that hold a video: an animated GIF, PNG or WebP, or a TIFF of many pages."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from ...core.errors import MAX_FRAMES, InputError, check_limit
from ...core.frames import DEFAULT_RATE
from .decoding import period_of
from .display import TimedFrame
from .images import Scale, extremes_of, is_deep, opened_image, sample, scale_for, to_rgb, values_of

TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
_SUFFIXES = TIFF_SUFFIXES | {".gif", ".png", ".webp", ".avif"}


def is_animation(path: Path) -> bool:
    if path.suffix.lower() not in _SUFFIXES:
        return False
    try:
        with opened_image(path) as image:
            if not getattr(image, "is_animated", False):
                return False
            size = image.size
            image.seek(1)
            return image.size == size  # the other pages of a TIFF may be thumbnails
    except InputError:  # reported when it is read
        return False


class Animation:
    """The same as a `VideoFile`. Pillow reads these, because FFmpeg reads one page of a TIFF."""

    def __init__(self, path: Path, rate: float | None = None) -> None:
        self.path = path
        with opened_image(path) as image:
            self.length: int = getattr(image, "n_frames", 1)
            image.load()  # WebP states a frame's duration only once it is decoded
            milliseconds = image.info.get("duration")
        check_limit(self.length, MAX_FRAMES, "frames", path)
        self.rate: float = 1000 / milliseconds if milliseconds else rate or DEFAULT_RATE

    def timed_frames(self, skip: Callable[[int], bool] | None = None) -> Iterator[TimedFrame]:
        time = Fraction(0)
        with opened_image(self.path) as image:
            scale = self._scale(image) if is_deep(image) else None
            for index in range(self.length):
                image.seek(index)
                image.load()
                stated = Fraction(image.info.get("duration") or 0).limit_denominator(1000) / 1000
                duration = stated or period_of(self.rate)
                if not (skip and skip(index)):
                    yield TimedFrame(to_rgb(image, scale), time, duration, index)
                time += duration

    def _scale(self, image: Image.Image) -> Scale:
        extremes = []
        for index in sample(range(self.length)):
            image.seek(index)
            extremes.append(extremes_of(values_of(image)))
        return scale_for(np.concatenate(extremes))
