"""H.264 video that plays in a browser, with the times and the sound of its source."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from ...core.boxes import Array
from ...core.errors import InputError
from .appearance import BT709, SPHERE_PLACEHOLDER, UNSTATED, Appearance, mark_as_sphere
from .ffmpeg import open_video, pyav
from .images import IMAGE_SUFFIXES
from .packets import sound_track
from .sound import Sound, SoundQueue

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import OutputContainer

# Without B-frames, frames are stored in the order shown, and a variable frame rate stays exact.
_X264 = {"preset": "superfast", "crf": "22", "bf": "0"}
# With its index at the front, a video starts to play before it is fully loaded.
_WHOLE = {"movflags": "+faststart"}
# Each half second is a fragment with its own index, and does not wait for sound that is late.
_FRAGMENTED = {
    "movflags": "+empty_moov+default_base_moof",
    "frag_duration": "500000",
    "max_interleave_delta": "500000",
    "flush_packets": "1",
}
_CLOCK = 90_000  # ticks in a second, at least


def write_video(target: Path | BinaryIO, frames: Iterable[Array], rate: float) -> None:
    """Write RGB frames at a constant rate, to a path or to a binary file that can seek."""
    with VideoWriter(target, rate) as writer:
        for frame in frames:
            writer.write(frame)


class VideoWriter:
    """A context manager that encodes RGB frames as they are given.

    The video has the size of its first frame. An odd width or height grows by one pixel, because
    browsers play H.264 only with even sides. The file is whole however early the block is left.

    `sound` is a video file, or a stream's queue, on whose clock the frames' times are. Its first
    sound track is all that is taken from it. `has_sound` says whether there was one, once a frame
    has been written. A `fragmented` file can be played at any moment, even after a kill.
    """

    def __init__(
        self,
        target: Path | BinaryIO,
        rate: float,
        sound: Path | SoundQueue | None = None,
        appearance: Appearance | None = None,
        fragmented: bool = False,
    ) -> None:
        self._target, self._source, self._fragmented = target, sound, fragmented
        self._appearance = appearance or Appearance()
        self._rate = Fraction(rate).limit_denominator(1001)
        # A frame at the constant rate lasts a whole number of ticks.
        self._tick = Fraction(1, self._rate.numerator * math.ceil(_CLOCK / self._rate.numerator))
        self._reformatter = pyav().video.reformatter.VideoReformatter()
        self._files = ExitStack()
        self._track: VideoStream | None = None
        self._sound: Sound | None = None
        self._start = Fraction(0)
        self._stamp, self._ticks = -1, 1

    @property
    def has_sound(self) -> bool:
        return self._sound is not None

    def __enter__(self) -> VideoWriter:
        return self

    def write(
        self, pixels: Array, time: Fraction | None = None, duration: Fraction | None = None
    ) -> None:
        """Add a frame. Without a `time` in seconds, it follows the last at the constant rate."""
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        frame = self._reformatter.reformat(
            pyav().VideoFrame.from_ndarray(pixels, "rgb24"),
            format="yuv420p",
            dst_colorspace="ITU709" if self._appearance.matrix == BT709 else "ITU601",
            dst_color_range="MPEG",
        )
        with self._reporting_failure():
            if self._track is None:
                self._track = self._open(frame, time or Fraction(0))
            stamp = self._stamp + self._ticks if time is None else (time - self._start) / self._tick
            self._stamp = max(round(stamp), self._stamp + 1)
            self._ticks = max(round((duration or 1 / self._rate) / self._tick), 1)
            frame.pts, frame.time_base = self._stamp, self._tick
            self._encode(self._track, frame)
            if self._sound:
                self._sound.write_until(self._stamp * self._tick)

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            with suppress(InputError):  # the first error is the one to report
                self.close()
        else:
            self.close()

    def close(self) -> None:
        track, self._track = self._track, None
        with self._reporting_failure():
            with self._files:
                if track is None:
                    return
                self._encode(track, None)
                if self._sound:
                    last = self._stamp * self._tick
                    self._sound.finish(last, last + self._ticks * self._tick)
            if not self._fragmented:
                self._mark_sphere()

    def _mark_sphere(self) -> None:
        """This needs the file's header, which is written last unless the file is fragmented."""
        if self._appearance.sphere and isinstance(self._target, Path):
            mark_as_sphere(self._target, self._appearance.sphere)

    def _open(self, first: VideoFrame, start: Fraction) -> VideoStream:
        if isinstance(self._target, Path):
            options = _FRAGMENTED if self._fragmented else _WHOLE
            output = pyav().open(str(self._target.absolute()), "w", container_options=options)
        else:
            output = pyav().open(self._target, "w", format="mp4")
        self._output: OutputContainer = self._files.enter_context(output)
        self._start = start
        track = output.add_stream("libx264", self._rate, _X264 | {"color_range": "tv"})
        codec, appearance = track.codec_context, self._appearance
        codec.colorspace = appearance.matrix if appearance.states_matrix else UNSTATED
        codec.color_primaries, codec.color_trc = appearance.primaries, appearance.transfer
        if appearance.sphere:
            track.metadata["title"] = SPHERE_PLACEHOLDER
        codec.width, codec.height, codec.pix_fmt = first.width, first.height, "yuv420p"
        codec.time_base = self._tick
        if isinstance(self._source, SoundQueue):
            self._sound = Sound(self._source, output, start)
        elif self._source and self._source.suffix.lower() not in IMAGE_SUFFIXES:
            sound = sound_track(self._files.enter_context(open_video(self._source)))
            self._sound = Sound(sound, output, start) if sound else None
        if self._fragmented:
            output.start_encoding()
            self._mark_sphere()
        return track

    def _encode(self, track: VideoStream, frame: VideoFrame | None) -> None:
        for packet in track.encode(frame):
            packet.duration = self._ticks  # the container keeps only that of the last frame
            self._output.mux(packet)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (pyav().FFmpegError, OSError) as error:
            self._track = None  # FFmpeg crashes if it is given more after a failure
            name = self._target if isinstance(self._target, Path) else "the video"
            raise InputError(f"{name}: can't be written: {error.strerror}") from error
