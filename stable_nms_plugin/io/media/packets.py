"""A container's tracks and packets, and whether those reach its end."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING

from ...core.errors import InputError
from .clocks import Clock
from .ffmpeg import pyav

if TYPE_CHECKING:
    from av import AudioStream, Packet, VideoStream
    from av.container import InputContainer

_SLACK = 3.5  # frames by which a header may overstate the length of a whole file
_TRANSPORT_BLOCKS = 188, 192, 204  # a transport stream is made of blocks of one of these sizes
_BLOCK_HEADER = 64  # the most bytes that Matroska stores round a frame
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


def video_tracks(container: InputContainer) -> list[VideoStream]:
    cover = pyav().stream.Disposition.attached_pic
    return [track for track in container.streams.video if not track.disposition & cover]


def video_track(container: InputContainer, name: object) -> VideoStream:
    tracks = video_tracks(container)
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


def read_packets(container: InputContainer, clock: Clock | None) -> Iterator[Packet]:
    """The packets of every track, with the jumps in their times closed by `clock`."""
    for packet in container.demux():
        if packet.size:
            yield clock.mended(packet) if clock else packet


def file_clock(video: VideoStream, container: InputContainer) -> Clock | None:
    """Only some formats can be joined end to end, so that their times jump."""
    return Clock(video.index) if has_flag(container, "ts_discont") else None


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
