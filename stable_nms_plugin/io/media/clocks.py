"""Closing the jumps in packets' times, where files were joined or a camera's clock was set."""

from __future__ import annotations

from fractions import Fraction
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from av import Packet

    from .playlists import Playlist

# The steps of a clock, in seconds, past which FFmpeg's own command takes it to have been reset.
_BACK, _FORWARD = Fraction(1, 10), 10
_SKEW = 1  # the seconds by which the picture and the sound may differ in length
_LIVE_SLACK = 1  # the seconds by which a live packet may come early or out of order


class Clock:
    """Closes the jumps in each track's times. The others follow the video, to stay in step."""

    def __init__(self, video: int) -> None:
        self._video = video
        self._offsets: dict[int, Fraction] = {}
        self._expected: dict[int, Fraction] = {}

    def mended(self, packet: Packet) -> Packet:
        if packet.dts is None:
            return packet
        track, stated = packet.stream_index, packet.dts * packet.time_base
        expected = self._expected.get(track, stated)
        seamless = expected - stated  # the offset that would leave no step at all
        offset = self._offsets.get(track, Fraction(0))
        leading = self._offsets.get(self._video, offset)
        if track != self._video and abs(leading - seamless) < _SKEW:
            offset = leading
        elif self._is_jump(track, step=offset - seamless, time=stated + offset):
            offset = seamless
        self._offsets[track] = offset
        self._expected[track] = stated + offset + (packet.duration or 0) * packet.time_base
        ticks = round(offset / packet.time_base)
        packet.dts += ticks
        packet.pts = None if packet.pts is None else packet.pts + ticks
        return packet

    def _is_jump(self, track: int, step: Fraction, time: Fraction) -> bool:
        """Whether a packet that is `step` seconds later than expected shows a reset clock."""
        return not -_BACK <= step <= _FORWARD


class LiveClock(Clock):
    """A live source may pause, but its times can't run ahead of the time that has really passed."""

    def __init__(self, video: int) -> None:
        super().__init__(video)
        self._leads: dict[int, float] = {}  # the most that each track was ahead of our own clock

    def _is_jump(self, track: int, step: Fraction, time: Fraction) -> bool:
        lead = float(time) - monotonic()
        usual = self._leads.get(track, lead)
        if step < -_LIVE_SLACK or (step > _LIVE_SLACK and lead > usual + _LIVE_SLACK):
            return True
        self._leads[track] = max(lead, usual)
        return False


class PlaylistClock(Clock):
    """The time of a missing segment stays, however long it is."""

    def __init__(self, video: int, playlist: Playlist) -> None:
        super().__init__(video)
        self._playlist = playlist

    def _is_jump(self, track: int, step: Fraction, time: Fraction) -> bool:
        return not -_BACK <= step <= _FORWARD + self._playlist.missed_seconds
