"""A container's packets on one continuous clock, and whether they reach its end."""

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
_SLACK = 3.5  # frames by which a header may overstate the length of a whole file
_TRANSPORT_BLOCKS = 188, 192, 204  # a transport stream is made of blocks of one of these sizes
_BLOCK_HEADER = 64  # the most bytes that Matroska stores round a frame
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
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


def stated_size(container: InputContainer) -> int:
    """The bytes of a file, or those that a server says it will send. It is 0 if it is not known."""
    return max(container.size or 0, 0)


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


def stated_span(video: VideoStream, container: InputContainer) -> tuple[float, float]:
    """The times at which the header says that the video starts and ends."""
    tick = video.time_base or 0
    start, duration = float((video.start_time or 0) * tick), float((video.duration or 0) * tick)
    if container.format.name == "avi":  # FFmpeg shortens `duration` to fit a truncated file
        return 0, float(video.frames * tick)
    if duration and container.format.name != "asf":
        return start, start + duration
    # Some containers count this from 0, and others from the start. The lesser is safe.
    duration = duration or (container.duration or 0) / pyav().time_base
    return start, duration if duration > start else start + duration


class Extent:
    """Is shown a container's packets, and tells whether it was cut short.

    The number of frames alone cannot tell: a trimmed clip stores frames that it does not show.
    """

    def __init__(self, video: VideoStream, container: InputContainer, rate: float) -> None:
        self._video, self._container, self._slack = video, container, _SLACK / rate
        self._frames, self._end = 0, 0.0
        self._last_place = 0, 0  # the position and the size of the packet that is stored last
        self._is_corrupt: dict[int, bool] = {}
        self._last_frame: Packet | None = None

    def add(self, packet: Packet) -> None:
        is_video = packet.stream_index == self._video.index
        if is_video:
            self._frames, self._last_frame = self._frames + 1, packet
        self._is_corrupt[packet.stream_index] = packet.is_corrupt
        self._last_place = max(self._last_place, (packet.pos or 0, packet.size))
        # A header that counts no frames states the length of the longest track.
        if is_video or not self._video.frames:
            self._end = max(self._end, float(end_of(packet) or 0))

    def is_short(self) -> bool:
        container, (position, size) = self._container, self._last_place
        rest = max(stated_size(container) - position, 0)
        if any(self._is_corrupt.values()):
            return True
        if container.format.name == "mpegts":
            return all(rest % block for block in _TRANSPORT_BLOCKS)
        if container.format.name == "yuv4mpegpipe":
            return rest > size
        if container.format.name in ("mjpeg", "jpeg_pipe"):  # FFmpeg shows half a picture as whole
            picture = bytes(self._last_frame or b"")
            return picture.rfind(_JPEG_START) > picture.rfind(_JPEG_END)
        if container.format.name.startswith("matroska") and not container.duration:
            return rest > size + _BLOCK_HEADER  # FFmpeg drops the cut frame, and only logs that
        if 0 < self._video.frames <= self._frames or has_flag(container, "ts_discont"):
            return False  # no header states the length of the latter
        return 0 < self._end < stated_span(self._video, container)[1] - self._slack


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
