"""A container's packets on one continuous clock, and how far they reach."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING

from ...core.errors import InputError
from .ffmpeg import pyav

if TYPE_CHECKING:
    from av import AudioStream, Packet, VideoStream
    from av.container import InputContainer

# The steps of a clock, in seconds, past which FFmpeg's own command takes it to have been reset.
_BACK, _FORWARD = Fraction(1, 10), 10
_SKEW = 1  # the seconds by which the picture and the sound may differ in length


def video_track(container: InputContainer, name: object) -> VideoStream:
    cover = pyav().stream.Disposition.attached_pic
    tracks = [track for track in container.streams.video if not track.disposition & cover]
    if not tracks or container.format.name == "tty":  # FFmpeg can draw a text file
        only = ", only a cover picture" if container.streams.video and not tracks else ""
        raise InputError(f"{name}: contains no video{only}")
    best = container.streams.best("video")
    track = next((track for track in tracks if track is best), tracks[0])
    if track.codec_context is None:
        raise InputError(f"{name}: PyAV has no decoder for this video's codec")
    return track


def sound_track(container: InputContainer) -> AudioStream | None:
    return next((track for track in container.streams.audio if track.codec_context), None)


def has_flag(container: InputContainer, flag: str) -> bool:
    return bool(container.format.flags & pyav().format.Flags[flag].value)


def read_packets(video: VideoStream, container: InputContainer) -> Iterator[Packet]:
    """The packets of every track. Where recordings were joined, their times carry on."""
    clock = _Clock(video.index) if has_flag(container, "ts_discont") else None
    for packet in container.demux():
        if packet.size:
            yield clock.mended(packet) if clock else packet


def end_of(packet: Packet) -> Fraction | None:
    """The time in seconds at which a packet has been shown."""
    stamps = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
    return (max(stamps) + (packet.duration or 0)) * packet.time_base if stamps else None


class _Clock:
    """Closes the jumps in each track's times. The others follow the video, to stay in step."""

    def __init__(self, video: int) -> None:
        self._video = video
        self._offsets: dict[int, Fraction] = {}
        self._expected: dict[int, Fraction] = {}

    def mended(self, packet: Packet) -> Packet:
        if packet.dts is None:
            return packet
        track, stated = packet.stream_index, packet.dts * packet.time_base
        exact = self._expected.get(track, stated) - stated
        offset = self._offsets.get(track, Fraction(0))
        leading = self._offsets.get(self._video, offset)
        if track != self._video and abs(leading - exact) < _SKEW:
            offset = leading
        elif not -_BACK <= offset - exact <= _FORWARD:
            offset = exact
        self._offsets[track] = offset
        self._expected[track] = stated + offset + (packet.duration or 0) * packet.time_base
        ticks = round(offset / packet.time_base)
        packet.dts += ticks
        packet.pts = None if packet.pts is None else packet.pts + ticks
        return packet
