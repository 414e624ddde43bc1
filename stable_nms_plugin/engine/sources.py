"""Sources of video: a file, a folder of frames, a stream, or images that a program hands over."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ..core.boxes import Array, size_of
from ..core.errors import InputError
from ..core.frames import DEFAULT_RATE, Frame
from ..core.tensors import as_array
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader
from ..video.pixels.image import FrameImage
from .stream import StreamFrame


def video_frames(
    reader: ClipReader | StreamReader,
    clip: Clip,
    sequence: int = 0,
    skip: Callable[[int], bool] | None = None,
) -> Iterator[StreamFrame]:
    """The frames of a reader, each with its labels. A video's time starts at its first frame."""
    pictures = dict(zip(clip.frame_numbers, clip.pictures))
    start = None if clip.video or not pictures else Fraction(0)

    def is_unneeded(index: int) -> bool:
        """The first frame is needed for its time, even if it is to be skipped."""
        return skip is not None and start is not None and skip(index)

    for timed in reader.frames(is_unneeded):
        start = timed.time if start is None else start
        if skip and skip(timed.index):
            continue
        truth = pictures[timed.index].truth if pictures else None
        truth = None if truth is None else replace(truth, outlines=None)  # only warps use them
        size, time = size_of(timed.pixels), float(timed.time - start)
        frame = Frame(sequence, timed.index, truth, size=size, time=time)
        yield StreamFrame(frame, FrameImage(timed.pixels), clip.name, timed)


def array_frames(images: Iterable[object], rate: float | None) -> Iterator[StreamFrame]:
    for index, pixels in enumerate(map(_as_rgb, images)):
        frame = Frame(0, index, None, size=size_of(pixels), time=index / (rate or DEFAULT_RATE))
        yield StreamFrame(frame, FrameImage(pixels), "the video")


def lasts(duration: float | None) -> Callable[[StreamFrame], bool]:
    """Tells whether a frame is within the first `duration` seconds."""
    return lambda item: duration is None or (item.frame.time or 0) < duration - 1e-9


def _as_rgb(image: object) -> Array:
    pixels = as_array(image)
    if pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.dtype != np.uint8 or not pixels.size:
        raise InputError(
            "each frame must be an RGB image, as a (height, width, 3) array of uint8;"
            f" got {type(image).__name__} of shape {pixels.shape} and type {pixels.dtype}"
        )
    return np.ascontiguousarray(pixels)  # torch refuses a view such as frame[..., ::-1]
