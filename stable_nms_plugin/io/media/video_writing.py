"""H.264 video that plays in a browser, optionally with the timing and sound of another file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ...core.boxes import Array
from ...core.errors import InputError
from .ffmpeg import open_video, pyav

# Without B-frames, frames are stored in the order shown, and a variable frame rate stays exact.
_X264 = {"preset": "superfast", "crf": "22", "bf": "0"}
# The conversion from RGB uses BT.601. Unless that is stated, browsers assume BT.709 for HD video.
_COLOURS = {"colorspace": "smpte170m", "color_range": "tv"}


def write_video(target: Path | BinaryIO, frames: Iterable[Array], rate: float) -> None:
    """Write RGB frames at a constant rate, to a path or to a binary file that can seek."""
    with VideoWriter(target, rate) as writer:
        for frame in frames:
            writer.write(frame)


class VideoWriter:
    """A context manager that encodes RGB frames as they are given.

    The video has the size of its first frame. An odd width or height grows by one pixel, because
    browsers play H.264 only with even sides. The sound of the video file `source` is included,
    and the frames' times are then read on that file's clock.
    """

    def __init__(self, target: Path | BinaryIO, rate: float, source: Path | None = None) -> None:
        self._target, self._source = target, source
        self._rate = Fraction(rate).limit_denominator(1001)
        self._files = ExitStack()
        self._stream: Any = None
        self._sound: _Sound | None = None
        self._start = Fraction(0)
        self._stamp, self._ticks = -1, 1

    def __enter__(self) -> VideoWriter:
        return self

    def write(
        self, pixels: Array, time: Fraction | None = None, duration: Fraction | None = None
    ) -> None:
        """Add a frame. Without a `time` in seconds, it follows the last at the constant rate."""
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        frame = pyav().VideoFrame.from_ndarray(pixels, "rgb24")
        with self._reporting_failure():
            if self._stream is None:
                self._open(frame, time or Fraction(0))
            tick = self._stream.codec_context.time_base
            stamp = self._stamp + self._ticks if time is None else (time - self._start) / tick
            self._stamp = max(round(stamp), self._stamp + 1)
            self._ticks = max(round((duration or 1 / self._rate) / tick), 1)
            frame.pts, frame.time_base = self._stamp, tick
            self._encode(frame)
            if self._sound:
                self._sound.write_until(self._stamp * tick)

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            with suppress(pyav().FFmpegError, OSError):  # the first error is the one to report
                self._files.close()
            return
        with self._reporting_failure(), self._files:
            if self._stream is not None:
                self._encode(None)
            if self._sound:
                self._sound.write_until(float("inf"))

    def _open(self, first: Any, start: Fraction) -> None:
        if isinstance(self._target, Path):
            # With its index at the front, a video starts to play before it is fully loaded.
            options = {"movflags": "+faststart"}
            output = pyav().open(str(self._target.absolute()), "w", container_options=options)
        else:
            output = pyav().open(self._target, "w", format="mp4")
        self._files.enter_context(output)
        self._start = start
        self._stream = stream = output.add_stream("libx264", self._rate, _X264 | _COLOURS)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, "yuv420p"
        stream.codec_context.time_base = 1 / self._rate
        if self._source:
            source = self._files.enter_context(open_video(self._source))
            stream.codec_context.time_base = source.streams.best("video").time_base
            if tracks := [track for track in source.streams.audio if track.codec_context]:
                self._sound = _Sound(tracks[0], output, start)

    def _encode(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._ticks  # the container keeps only that of the last frame
            self._stream.container.mux(packet)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (pyav().FFmpegError, OSError) as error:
            name = self._target if isinstance(self._target, Path) else "the video"
            raise InputError(f"{name}: can't be written: {error.strerror}") from error


class _Sound:
    """A sound track on its way into `output`. AAC is copied, and other codecs become AAC."""

    def __init__(self, track: Any, output: Any, start: Fraction) -> None:
        self._output, self._time = output, -float("inf")
        if track.codec_context.name == "aac":
            self._stream = output.add_stream_from_template(track)
            self._packets = _readable_packets(track)
        else:
            layout = "mono" if track.channels == 1 else "stereo"
            self._stream = output.add_stream("aac", 48_000, layout=layout)
            self._packets = self._encoded(track)
        self._start = start

    def write_until(self, time: Fraction | float) -> None:
        while self._time < time and (packet := next(self._packets, None)) is not None:
            if packet.pts is None:
                continue
            packet.pts = packet.dts = packet.pts - round(self._start / packet.time_base)
            if packet.pts * packet.time_base > self._time:  # MP4 refuses a step back in time
                self._time, packet.stream = packet.pts * packet.time_base, self._stream
                self._output.mux(packet)

    def _encoded(self, track: Any) -> Iterator[Any]:
        for packet in _readable_packets(track):
            # Damaged sound leaves a gap, as does a change of its format, which is a ValueError.
            with suppress(pyav().FFmpegError, ValueError):
                for frame in packet.decode():
                    yield from self._stream.encode(frame)
        yield from self._stream.encode(None)


def _readable_packets(track: Any) -> Iterator[Any]:
    with suppress(pyav().FFmpegError):  # reading the frames reports a truncated file
        yield from (p for p in track.container.demux(track) if p.size and not p.is_corrupt)
