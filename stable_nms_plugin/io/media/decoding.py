"""Packets become numbered, timed and deinterlaced frames, for files and streams alike."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from ...core.errors import MAX_PIXELS, InputError, check_limit
from ...core.frames import DEFAULT_RATE
from .clocks import Clock, PlaylistClock
from .ffmpeg import Filters, frame_format, pyav
from .packets import (
    Extent,
    file_clock,
    has_flag,
    read_packets,
    stated_span,
    video_track,
    video_tracks,
)

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer

    from .playlists import Playlist

_HIGHEST_GUESS = 480  # a higher guess of the rate is only the speed of the container's clock
_REORDERED = 4  # the last frame to be stored is usually among this many last to be shown


def period_of(rate: float) -> Fraction:
    """The seconds between two frames, exact for rates such as 30000 / 1001."""
    return 1 / Fraction(rate).limit_denominator(100_000)


class Decoded(NamedTuple):
    """A frame in the codec's own format. `aspect` is the width of a pixel over its height.

    `transfer` and `primaries` are codes of ITU-T H.273.
    """

    frame: VideoFrame
    aspect: Fraction
    transfer: int
    primaries: int
    time: Fraction
    duration: Fraction
    number: int


class Decoder:
    """The video of an open container. `name` stands for it in messages.

    `rate` is the average number of frames in a second. `length` is the number of frames that the
    header implies. It is an estimate for some containers, and 0 if the header does not say.
    `notes` say what is left out.
    """

    def __init__(
        self, container: InputContainer, name: object, playlist: Playlist | None = None
    ) -> None:
        self.container, self.name, self.playlist = container, name, playlist
        self.track = track = video_track(container, name)
        self._clock: Clock | None = (
            PlaylistClock(track.index, playlist) if playlist else file_clock(track, container)
        )
        self.notes: list[str] = []
        if (count := len(video_tracks(container))) > 1:
            self.notes.append(
                f"{name} has {count} video tracks. Only the one with the index {track.index} was"
                " read, and the results have nothing of the others."
            )
        self._codec, self._index = track.codec_context, track.index
        check_limit(self._codec.width * self._codec.height, MAX_PIXELS, "pixels", name)
        self._is_avi = container.format.name == "avi"
        self.rate = self._rate()
        start, end = stated_span(track, container)
        self.length = max(round((end - start) * self.rate), 0)
        self._shown = self._damaged = 0
        self._extent, self._cut = Extent(track, container, self.rate), False
        self._last_patched: deque[bool] = deque(maxlen=_REORDERED)

    def packets(self) -> Iterator[Packet]:
        return read_packets(self.container, self._clock)

    def frames(self, packets: Iterable[Packet]) -> Iterator[Decoded]:
        """The frames of these packets, with times that always increase."""
        for _, alike in groupby(self._timed(packets), lambda one: frame_format(one.frame)):
            yield from _deinterlaced(alike)

    def check_whole(self) -> None:
        """Once the frames have been read, raise an error if some were missing."""
        if not self._shown:
            raise InputError(f"{self.name}: none of this video's frames can be decoded")
        if self.playlist and self.playlist.missed:
            raise InputError(missed_segments(self.name, self.playlist))
        if self._cut or any(self._last_patched) or self._extent.is_short():
            stated = f" of {self.length}" if self.length > self._shown else ""
            raise InputError(
                f"{self.name}: ends after {self._shown}{stated} frames, because it is truncated"
            )
        if self._damaged:
            raise InputError(
                f"{self.name}: it is damaged, and {self._damaged} of its frames cannot be decoded"
            )

    def _timed(self, packets: Iterable[Packet]) -> Iterator[Decoded]:
        period, tick = period_of(self.rate), self.track.time_base or 1
        stated_aspect, codec = self.track.sample_aspect_ratio, self._codec
        first_aspect = codec.sample_aspect_ratio
        time, number, left_out = None, -1, 0
        for frame in self._decode(packets):
            # AVI stores no presentation times, so those of reordered frames are out of order.
            stamp = frame.dts if self._is_avi else frame.pts
            stated = None if stamp is None else Fraction(stamp * tick)
            if time is None:
                time = stated or Fraction(0)
                left_out = round(self.playlist.missed_at_start * self.rate) if self.playlist else 0
                number += left_out
            else:
                step = stated - time if stated is not None and stated > time else period
                gap = min(max(round(step / period) - 1, 0), self._lost_frames() - left_out)
                time, number, left_out = time + step, number + gap, left_out + gap
            number += 1
            aspect = codec.sample_aspect_ratio
            aspect = stated_aspect if aspect == first_aspect else aspect
            duration = Fraction(frame.duration * tick) or period
            colours = codec.color_trc, codec.color_primaries
            yield Decoded(frame, Fraction(1) * (aspect or 1), *colours, time, duration, number)

    def _lost_frames(self) -> int:
        """How many could not be fetched or decoded so far. They keep their numbers."""
        missed_seconds = self.playlist.missed_seconds if self.playlist else 0
        return self._damaged + round(missed_seconds * self.rate)

    def _decode(self, packets: Iterable[Packet]) -> Iterator[VideoFrame]:
        for packet in self._measured(packets):
            try:
                frames = self._codec.decode(packet)
            except pyav().FFmpegError:
                self._damaged += self._shown > 0  # a recording may start between two key frames
                continue
            for frame in frames:
                frame.time_base = self.track.time_base
                self._shown += 1
                self._last_patched.append(frame.is_corrupt)
                yield frame

    def _measured(self, packets: Iterable[Packet]) -> Iterator[Packet | None]:
        """The video's packets, and then None, which makes the decoder give up what it holds."""
        try:
            for packet in packets:
                self._extent.add(packet)
                if packet.stream_index == self._index:
                    yield packet
        except pyav().FFmpegError:
            self._cut = True
        yield None

    def _rate(self) -> float:
        # An AVI file's average counts the empty frames with which it pads its timeline. For raw
        # video and DV, the average is only a default.
        name = self.container.format.name
        has_average = name not in ("avi", "dv") and not has_flag(self.container, "no_timestamps")
        if has_average and self.track.average_rate:
            return float(self.track.average_rate)
        # For raw H.264, FFmpeg guesses the rate of the fields, which is twice as high.
        stated = self._codec.framerate if has_flag(self.container, "no_timestamps") else None
        guess = float(stated or self.track.guessed_rate or DEFAULT_RATE)
        return guess if guess <= _HIGHEST_GUESS or self._is_avi else DEFAULT_RATE


def missed_segments(name: object, playlist: Playlist) -> str:
    return (
        f"{name}: {playlist.missed} of the playlist's segments could not be fetched, which leaves"
        f" a gap of {playlist.missed_seconds:.3g} seconds in all"
    )


def _deinterlaced(frames: Iterable[Decoded]) -> Iterator[Decoded]:
    """From the first interlaced frame on, each frame waits for the next, which it is built from."""
    bwdif: Filters[VideoFrame] | None = None
    waiting: deque[Decoded] = deque()
    for one in frames:
        if bwdif is None and one.frame.interlaced_frame:
            bwdif = Filters(one.frame, ["bwdif=mode=send_frame:deint=interlaced"])
        if bwdif is None:
            yield one
            continue
        waiting.append(one)
        yield from (waiting.popleft()._replace(frame=frame) for frame in bwdif.apply(one.frame))
    if bwdif:
        yield from (waiting.popleft()._replace(frame=frame) for frame in bwdif.apply(None))
