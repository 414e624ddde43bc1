"""Video files, read through PyAV one frame at a time, as a player shows them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from ...core.boxes import Array
from ...core.errors import MAX_FRAMES, MAX_PIXELS, InputError, check_limit
from ...core.frames import DEFAULT_RATE
from .ffmpeg import check_video_support, open_video, pyav
from .video_writing import write_video

__all__ = [
    "DEFAULT_RATE",
    "VIDEO_SUFFIXES",
    "TimedFrame",
    "VideoFile",
    "check_video_support",
    "write_video",
]

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf"}
    | {".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".flv", ".f4v"}
    | {".ogv", ".y4m", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
_SLACK = 3.5  # frames by which a header may overstate the length of a whole file


def period_of(rate: float) -> Fraction:
    """The seconds between two frames, exact for rates such as 30000 / 1001."""
    return 1 / Fraction(rate).limit_denominator(100_000)


@dataclass(frozen=True, eq=False)
class TimedFrame:
    """RGB pixels, with when and for how long they are shown, in seconds on the file's clock.

    `index` is the frame's number, counted from 0.
    """

    pixels: Array
    time: Fraction
    duration: Fraction
    index: int = 0


class VideoFile:
    """A video's frames, upright and with square pixels.

    `rate` is the average number of frames in a second. `length` is the number of frames that the
    header implies. It is an estimate for some containers, and 0 if the header does not say.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_video(path) as container:
            stream = self._stream(container)
            self.rate = _rate(stream)
            self.length = round(_stated_duration(stream) * self.rate)
            check_limit(stream.width * stream.height, MAX_PIXELS, "pixels", path)
        check_limit(self.length, MAX_FRAMES, "frames", path)

    def frames(self) -> Iterator[Array]:
        """RGB frames. If the file is truncated or damaged, an error follows the last one."""
        return (frame.pixels for frame in self.timed_frames())

    def timed_frames(self, skip: Callable[[int], bool] | None = None) -> Iterator[TimedFrame]:
        """The same as `frames`, with times that always increase."""
        with open_video(self.path) as container:
            stream = self._stream(container)
            period = period_of(self.rate)
            display, time = None, None
            for index, frame in enumerate(self._decode(stream)):
                display = display or _Display(stream, frame)
                # AVI stores no presentation times, so those of reordered frames are out of order.
                stamp = frame.dts if container.format.name == "avi" else frame.pts
                stated = None if stamp is None else stamp * stream.time_base
                if time is None:
                    time = stated or Fraction(0)
                else:
                    time = stated if stated is not None and stated > time else time + period
                duration = frame.duration * stream.time_base or period
                if not (skip and skip(index)):
                    yield TimedFrame(display.pixels(frame), time, duration, index)

    def _stream(self, container: Any) -> Any:
        stream = container.streams.best("video")
        if stream is None or container.format.name == "tty":  # FFmpeg can draw a text file
            raise InputError(f"{self.path}: this file contains no video")
        if stream.codec_context is None:
            raise InputError(f"{self.path}: PyAV has no decoder for this video's codec")
        return stream

    def _decode(self, stream: Any) -> Iterator[Any]:
        extent, count, damaged = _Extent(stream), 0, 0
        for packet in extent.packets():
            try:
                frames = stream.decode(packet)
            except pyav().FFmpegError:
                damaged += count > 0  # a recording may start between two key frames
                continue
            count += len(frames)
            check_limit(count, MAX_FRAMES, "frames", self.path)
            yield from frames
        if not count:
            raise InputError(f"{self.path}: none of this video's frames can be decoded")
        if extent.is_short(_SLACK / self.rate):
            stated = f" of {self.length}" if self.length > count else ""
            raise InputError(
                f"{self.path}: ends after {count}{stated} frames, because the file is truncated"
            )
        if damaged:
            raise InputError(
                f"{self.path}: the file is damaged, and {damaged} of its frames cannot be decoded"
            )


class _Extent:
    """Reads a video stream's packets, and tells whether they reach the end that the header states.

    The number of frames alone cannot tell: a trimmed clip stores frames that it does not show.
    """

    def __init__(self, stream: Any) -> None:
        self._stream, self._count, self._end, self._cut = stream, 0, 0.0, False

    def packets(self) -> Iterator[Any]:
        """The last one is None, which makes a decoder give up the frames that it holds."""
        stream = self._stream
        try:
            for packet in stream.container.demux():
                is_video = packet.stream.index == stream.index
                stamps = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
                # A header that counts no frames states the length of the longest stream.
                if stamps and (is_video or not stream.frames):
                    end = (max(stamps) + (packet.duration or 0)) * packet.time_base
                    self._end = max(self._end, float(end))
                if is_video and packet.size:
                    self._count, self._cut = self._count + 1, packet.is_corrupt
                    yield packet
        except pyav().FFmpegError:
            self._cut = True
        yield None

    def is_short(self, slack: float) -> bool:
        if self._cut or 0 < self._stream.frames <= self._count:
            return self._cut
        return self._end > 0 and self._end + slack < _stated_duration(self._stream)


def _rate(stream: Any) -> float:
    # An AVI file's average counts the empty frames with which it pads its timeline.
    average = None if stream.container.format.name == "avi" else stream.average_rate
    return float(average or stream.guessed_rate or DEFAULT_RATE)


def _stated_duration(stream: Any) -> float:
    if stream.container.format.name == "avi":  # FFmpeg shortens `duration` to fit a truncated file
        return float(stream.frames * stream.time_base)
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return (stream.container.duration or 0) / pyav().time_base


class _Display:
    """Converts frames to RGB, stretches anamorphic ones, and turns them as the file asks."""

    def __init__(self, stream: Any, first: Any) -> None:
        self._reformatter = pyav().video.reformatter.VideoReformatter()
        self._size = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
        check_limit(self._size[0] * first.height, MAX_PIXELS, "pixels", stream.container.name)
        # The display matrix takes the point (x, y) to (a x + c y, b x + d y).
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5]
        self._transposed = abs(b) > abs(a)
        self._steps = [-1 if n < 0 else 1 for n in ((b, c) if self._transposed else (d, a))]

    def pixels(self, frame: Any) -> Array:
        pixels = self._reformatter.reformat(frame, *self._size, "rgb24").to_ndarray()
        pixels = pixels.swapaxes(0, 1) if self._transposed else pixels
        return np.ascontiguousarray(pixels[:: self._steps[0], :: self._steps[1]])
