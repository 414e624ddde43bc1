"""A stream's decoded frames, on one clock across lost connections."""

from __future__ import annotations

import errno
import logging
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from time import monotonic, sleep
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.frames import DEFAULT_RATE
from . import addresses
from .addresses import Address
from .clocks import LiveClock
from .decoding import Decoded, Decoder, missed_segments
from .ffmpeg import pyav
from .packets import end_of, has_flag, sound_track, stated_size
from .sound import SoundQueue

if TYPE_CHECKING:
    from av import Packet

#: A lost connection is tried again for this long.
RETRY_SECONDS = 30.0

_PAUSE = 0.5  # between two attempts to connect
_TRIAL, _FILE_LEAD = 1, 10  # a server that sends 10 seconds of video in 1 is sending a file
_UNSURE = 2  # the last frames before a connection breaks may be incomplete
_WAIT = 0.012  # a packet that takes longer than this to read was not waiting in a buffer
_log = logging.getLogger(__name__)


class Receiver:
    """The attributes are known once it `is_connected`. Set `stopped` to end `frames`.

    `gaps` describes what was missing from a live playlist.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self.is_connected = self.is_live = self.stopped = False
        self.rate, self.length = DEFAULT_RATE, 0
        self.sound: SoundQueue | None = None
        self.notes: list[str] = []
        self.gaps: list[str] = []
        self.comes_in_parts = False
        self._last: Decoded | None = None
        self._offset: Fraction | None = Fraction(0)  # from the connection's clock to the stream's
        self._opened_at = self._heard_at = self._last_at = monotonic()
        self._first_due: tuple[float, Fraction] | None = None
        self._lost_at: float | None = None
        self._cause = ""
        self._error: int | None = None
        self._caught_up = False

    def frames(self) -> Generator[Decoded, None, None]:
        with self._address.opened() as (container, playlist):
            decoder = Decoder(container, self._address.name, playlist)
            packets = self._examine(decoder, self._packets(decoder))
            if not self.is_live:
                yield from self._finite(decoder, packets)
                return
            yield from self._live(decoder, packets)
        if self._last is None:
            raise InputError(f"{self._address.name}: sent no frame that can be decoded")
        if self.comes_in_parts:
            has_ended = not self._cause
        else:  # a file of unknown size on a slow line seems to be live, but is quicker than that
            too_quick = self._last.time > 2 * (monotonic() - self._opened_at)
            has_ended = too_quick and self._address.kind == "http"
        if not has_ended:
            for decoder in self._reconnections():
                yield from self._live(decoder, self._packets(decoder))

    def is_due(self, one: Decoded) -> bool:
        """A live playlist comes many frames at a time, and each is due only when it would play."""
        if not self.comes_in_parts:
            return True
        clock, time = self._first_due = self._first_due or (monotonic(), one.time)
        return monotonic() - clock >= one.time - time

    def _examine(self, decoder: Decoder, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Learn the attributes. That may take some packets, which are given back."""
        container, kind = decoder.container, self._address.kind
        early: list[Packet] = []
        self.comes_in_parts = container.format.name == "hls"
        self.notes = decoder.notes
        if kind in ("camera", "pipe"):
            self.is_live = kind == "camera"
        elif kind == "rtsp" or self.comes_in_parts:  # a recording states its length
            self.is_live = not container.duration
        elif container.format.name == "mpjpeg":
            self.is_live = True
        elif not stated_size(container):
            early, self.is_live = self._try_out(packets)
        self.rate, self.length = decoder.rate, 0 if self.is_live else decoder.length
        if track := sound_track(container):
            self.sound = SoundQueue(track)
        self.is_connected = True
        return chain(early, packets)

    def _try_out(self, packets: Iterator[Packet]) -> tuple[list[Packet], bool]:
        """The first packets of a stream of unknown size, and whether they came as live ones do."""
        early, ends, start = [], [], monotonic()
        for packet in packets:
            early.append(packet)
            ends.append(end_of(packet) or 0)
            if monotonic() - start > _TRIAL:
                return early, True
            if ends[-1] - ends[0] > _FILE_LEAD + monotonic() - self._opened_at:
                break
        return early, False

    def _packets(self, decoder: Decoder) -> Iterator[Packet]:
        """One connection's packets. If it breaks, `_cause` says why."""
        self._cause, self._error = "", None
        asked_at = monotonic()
        while not self.stopped:
            try:
                for packet in decoder.packets():
                    if self.stopped:
                        return
                    yield packet
                    asked_at = monotonic()
            except BlockingIOError:  # some cameras' drivers don't wait for the next frame
                if monotonic() - asked_at < addresses.STALL_SECONDS:
                    sleep(0.005)
                    continue
                self._cause = "it stalled"
            except pyav().FFmpegError as error:  # its text holds the address, so it goes no further
                timed_out = isinstance(error, pyav().ExitError)
                self._cause = "it stalled" if timed_out else error.strerror
                self._error = error.errno
            return

    def _finite(self, decoder: Decoder, packets: Iterator[Packet]) -> Iterator[Decoded]:
        # Without a size, FFmpeg reports the end of a download in the same way as a break.
        can_resume = self._address.kind == "http" and stated_size(decoder.container) > 0
        if can_resume:
            packets = self._resumed(packets, decoder.track.index)
        yield from decoder.frames(self._keeping_sound(decoder, packets))
        decoder.check_whole()
        if self._error not in (None, errno.EIO):
            raise InputError(f"{self._address.name}: can't be read to its end: {self._cause}")

    def _resumed(self, packets: Iterator[Packet], video: int) -> Iterator[Packet]:
        """A file's packets. After a break, it is fetched again, and those it gave are skipped."""
        given: Counter[int] = Counter()
        connections = self._reconnections()
        while True:
            seen: Counter[int] = Counter()
            held: deque[Packet] = deque()
            for packet in packets:
                seen[packet.stream_index] += 1
                if seen[packet.stream_index] > given[packet.stream_index]:
                    held.append(packet)
                while seen[video] - given[video] > _UNSURE:
                    given[held[0].stream_index] += 1
                    self._note_progress()
                    yield held.popleft()
            if not self._cause:
                yield from held
                return
            if (decoder := next(connections, None)) is None:
                return
            packets = self._packets(decoder)

    def _live(self, decoder: Decoder, packets: Iterable[Packet]) -> Iterator[Decoded]:
        """One connection's frames. They follow the earlier ones after the time that has passed."""
        # Motion JPEG has no times, and FFmpeg makes some up.
        container = decoder.container
        untimed = "jpeg" in container.format.name or has_flag(container, "no_timestamps")
        self._offset, first_number = None, 0
        if not (untimed or decoder.playlist):
            packets = map(LiveClock(decoder.track.index).mended, packets)
        earlier_gaps = self.gaps
        for one in decoder.frames(self._keeping_sound(decoder, self._watched(decoder, packets))):
            if decoder.playlist and decoder.playlist.missed:
                self.gaps = [*earlier_gaps, f"{missed_segments(decoder.name, decoder.playlist)}."]
            if not (self._caught_up or self.comes_in_parts):  # what came while connecting is stale
                continue
            stated = _seconds(self._heard_at) if untimed else one.time
            if self._offset is None:
                time, number = self._present()
                self._offset, first_number = time - stated, number - one.number
            time = stated + self._offset
            if self._last:
                time = max(time, self._last.time + Fraction(1, 1000))
            self._last = one._replace(time=time, number=first_number + one.number)
            self._last_at = self._heard_at
            self._note_progress()
            yield self._last

    def _present(self) -> tuple[Fraction, int]:
        """The time and the number of a frame that has just come, as if none had been missed."""
        if self._last is None:
            return Fraction(0), 0
        gap = max(_seconds(self._heard_at - self._last_at), self._last.duration)
        return self._last.time + gap, self._last.number + max(round(gap * self.rate), 1)

    def _watched(self, decoder: Decoder, packets: Iterable[Packet]) -> Iterator[Packet]:
        """Note when packets come, and give up on a connection that carries on without pictures."""
        last = self._last
        start = seen_at = asked_at = monotonic()
        for packet in packets:
            self._caught_up |= monotonic() - asked_at > _WAIT or asked_at - start > _TRIAL
            if packet.stream is decoder.track:
                self._heard_at = monotonic()
            yield packet
            asked_at = monotonic()
            if self._last is not last:
                last, seen_at = self._last, asked_at
            elif asked_at - seen_at > RETRY_SECONDS:
                self._cause = "it sends no pictures"
                return

    def _keeping_sound(self, decoder: Decoder, packets: Iterable[Packet]) -> Iterator[Packet]:
        track = sound_track(decoder.container)
        for packet in packets:
            is_sound = track is not None and packet.stream_index == track.index
            if is_sound and self.sound and self._offset is not None:
                self.sound.add(packet, self._offset)
            yield packet

    def _reconnections(self) -> Iterator[Decoder]:
        """A new connection whenever one is asked for, until none has brought anything for long."""
        name = self._address.name
        while not self.stopped:
            if self._lost_at is None:
                self._lost_at = monotonic()
                _log.warning(
                    "%s: the connection was lost (%s). Trying again for up to %g seconds.",
                    *(name, self._cause or "the stream ended", RETRY_SECONDS),
                )
            elif monotonic() - self._lost_at > RETRY_SECONDS:
                raise InputError(
                    f"{name}: the connection was lost, and did not come back within"
                    f" {RETRY_SECONDS:g} seconds"
                )
            else:
                sleep(_PAUSE)
            self._first_due, self._caught_up = None, False
            with suppress(InputError), self._address.opened() as (container, playlist):
                yield Decoder(container, name, playlist)

    def _note_progress(self) -> None:
        if self._lost_at is not None:
            _log.warning("%s: the connection is back.", self._address.name)
            self._lost_at = None


def _seconds(clock: float) -> Fraction:
    return Fraction(round(clock * 1000), 1000)
