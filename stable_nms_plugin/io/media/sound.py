"""The sound of a file or a stream on its way into an MP4 file, as AAC."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import TYPE_CHECKING

from .ffmpeg import Filters, frame_format, pyav
from .packets import file_clock, read_packets, video_track

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet
    from av.container import InputContainer, OutputContainer

_SAMPLE_RATE = 48_000
_MOST_QUEUED = 2000  # about 40 seconds


class SoundQueue:
    """The sound of a stream, which can be read only once, waiting for its pictures to be written.

    It is decoded, so that it outlives its connection. The oldest goes if nobody takes it.
    """

    def __init__(self, track: AudioStream) -> None:
        self.layout = _layout(track)
        #: The time at which the pictures' clock is 0.
        self.origin = Fraction(0)
        self._frames: deque[AudioFrame] = deque(maxlen=_MOST_QUEUED)

    def add(self, packet: Packet, offset: Fraction) -> None:
        for frame in _decoded(packet):
            self._frames.append(_shifted(frame, offset))

    def take(self) -> Iterator[AudioFrame | None]:
        """Goes on without end, and gives None while nothing is waiting."""
        while True:
            yield _shifted(self._frames.popleft(), -self.origin) if self._frames else None


class Sound:
    """A sound track of `output`, whose first picture is at `start` on the source's clock."""

    def __init__(
        self, source: AudioStream | SoundQueue, output: OutputContainer, start: Fraction
    ) -> None:
        self._output, self._start = output, start
        self._written = self._last_picture = -float("inf")
        self._is_file = not isinstance(source, SoundQueue)
        self._next: Packet | None = None
        self._packets: Iterator[Packet | None]
        if not isinstance(source, SoundQueue) and source.codec_context.name == "aac":
            self._track = output.add_stream_from_template(source)
            self._packets = self._read(source)
            return
        if isinstance(source, SoundQueue):
            layout, frames = source.layout, source.take()
        else:
            layout, frames = _layout(source), (f for p in self._read(source) for f in _decoded(p))
        self._track = output.add_stream("aac", _SAMPLE_RATE, layout=layout)
        self._packets = self._encoded(frames, layout)

    def write_until(self, time: Fraction) -> None:
        """Write the sound that starts before this time in the output."""
        while (packet := self._take()) is not None:
            if _time(packet) >= self._start + time:
                self._next = packet
                return
            self._write(packet)

    def finish(self, last: Fraction, end: Fraction) -> None:
        """The sound ends with the picture that is shown from `last` to `end`.

        If that is the last picture of a file too, the sound that follows it there is kept.
        """
        self.write_until(end)
        rest: list[Packet] = []
        while self._is_file and self._last_picture < self._start + (last + end) / 2:
            if (packet := self._take()) is None:
                for packet in rest:
                    self._write(packet)
                return
            rest.append(packet)

    def _take(self) -> Packet | None:
        packet, self._next = self._next, None
        return next(self._packets, None) if packet is None else packet

    def _write(self, packet: Packet) -> None:
        stamp = round((_time(packet) - self._start) / packet.time_base)
        if stamp > self._written:  # MP4 refuses a step back in time
            self._written = packet.pts = packet.dts = stamp
            packet.stream = self._track
            self._output.mux(packet)

    def _read(self, track: AudioStream) -> Iterator[Packet]:
        container: InputContainer = track.container  # type: ignore[assignment]
        video = video_track(container, container.name)
        with suppress(pyav().FFmpegError):  # reading the frames reports a truncated file
            for packet in read_packets(container, file_clock(video, container)):
                if packet.stream_index == video.index:
                    self._last_picture = max(self._last_picture, float(_time(packet)))
                elif packet.stream is track and packet.pts is not None and not packet.is_corrupt:
                    yield packet

    def _encoded(self, frames: Iterable[AudioFrame | None], layout: str) -> Iterator[Packet | None]:
        # `async` fills gaps with silence and trims overlaps, so that the sound stays in step.
        chain = [f"aresample={_SAMPLE_RATE}:async=1", f"aformat=fltp:cl={layout}"]
        filters, known_format = None, None
        for frame in frames:
            if frame is None:
                yield None
            elif (frame.time or 0) + frame.samples / frame.sample_rate > self._start:
                if filters is None or frame_format(frame) != known_format:
                    filters, known_format = Filters(frame, chain), frame_format(frame)
                for converted in filters.apply(frame):
                    yield from self._track.encode(converted)
        yield from self._track.encode(None)


def _layout(track: AudioStream) -> str:
    return "mono" if track.codec_context.layout.nb_channels == 1 else "stereo"


def _time(packet: Packet) -> Fraction:
    return (packet.pts if packet.pts is not None else packet.dts or 0) * packet.time_base


def _decoded(packet: Packet[AudioStream]) -> list[AudioFrame]:
    try:
        return [frame for frame in packet.decode() if frame.pts is not None]
    except pyav().FFmpegError:  # damaged sound leaves a gap
        return []


def _shifted(frame: AudioFrame, offset: Fraction) -> AudioFrame:
    assert frame.pts is not None and frame.time_base
    frame.pts += round(offset / frame.time_base)
    return frame
