"""The frames of a stream, with the same interface as those of a clip."""

from __future__ import annotations

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path

from ...core.errors import InputError
from .addresses import Address, is_stream
from .decoding import Decoded
from .display import Display, TimedFrame
from .ffmpeg import check_video_support
from .receiving import Receiver

__all__ = ["StreamReader", "is_stream"]

_MOST_WAITING, _MOST_LIVE_WAITING = 8, 64
_LONGEST_WAIT = 1.5  # the seconds by which a live frame may be older than the newest one
_POLL = 0.1  # a signal's handler can't take a lock, so `stop` wakes nobody


class StreamReader:
    """Reads a stream on a thread of its own, for `duration` seconds of video at most.

    The constructor connects, and raises an `InputError` if it can't. A finite stream waits for its
    reader. One that `is_live` can't, so the frames that its reader is too slow for are `dropped`;
    the others keep their index and their time, which count from the first frame that is read.

    `name` holds no password. The other attributes are those of a `ClipReader`.
    """

    step = 1

    def __init__(
        self, data: str | int | Path, duration: float | None = None, insecure: bool = False
    ) -> None:
        if duration is not None and not 0 < duration < math.inf:
            raise InputError(f"--duration must be a positive number of seconds; got {duration}")
        check_video_support()
        address = Address.of(data, insecure)
        if insecure and not address.may_have_certificate:
            raise InputError(f"--insecure can't take effect, as {address.name} has no certificate")
        self.name, self.dropped = address.name, 0
        self.problems: list[str] = []
        self._duration = None if duration is None else Fraction(str(duration))
        self._waiting: deque[Decoded] = deque()
        self._changed = threading.Condition()
        self._receiver = receiver = Receiver(address)
        self._started = self._ended = False
        self._failure: Exception | None = None
        # FFmpeg can't be interrupted, so the thread must not keep the program from ending.
        self._thread = threading.Thread(target=self._receive, name="stream", daemon=True)
        self._thread.start()
        try:
            with self._changed:
                self._wait(lambda: receiver.is_connected or self._ended)
        except BaseException:
            self.stop()
            raise
        if self._failure and not receiver.is_connected:
            raise self._failure
        self.rate, self.is_live, self.sound = receiver.rate, receiver.is_live, receiver.sound
        self.notes = receiver.notes
        lengths = [receiver.length, math.ceil((self._duration or 0) * self.rate)]
        self.length = min(filter(None, lengths), default=0)

    def __enter__(self) -> StreamReader:
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop()
        self._thread.join(5 * _POLL)  # so that a camera is free again, unless it has stalled

    def stop(self) -> None:
        """End `frames`, and disconnect. Any thread, or a signal's handler, may call this."""
        self._receiver.stopped = True

    def backlog(self) -> int:
        """How many frames have come, and have not been read yet."""
        return len(self._waiting)

    def frames(self, skip: Callable[[int], bool] | None = None) -> Iterator[TimedFrame]:
        """The frames as they come. They can be read only once."""
        try:
            yield from self._frames(skip)
        except InputError as error:
            self.problems.append(f"{error}. The results cover the frames that could be read.")
        finally:
            self.stop()
            self.problems += self._receiver.gaps

    def _frames(self, skip: Callable[[int], bool] | None) -> Iterator[TimedFrame]:
        if (first := self._take()) is None:
            return
        display = Display(first, self.name)
        origin, first_number = (first.time, first.number) if self.is_live else (Fraction(0), 0)
        if self.sound:
            self.sound.origin = origin
        one: Decoded | None = first
        while one and (self._duration is None or one.time - first.time < self._duration):
            one = one._replace(time=one.time - origin, number=one.number - first_number)
            if not (skip and skip(one.number)):
                yield display.show(one)
            one = self._take()

    def _take(self) -> Decoded | None:
        with self._changed:
            self._wait(lambda: bool(self._waiting) or self._ended)
            if self._receiver.stopped:
                return None
            if self._waiting:
                self._started = True
                self._changed.notify_all()
                return self._waiting.popleft()
        if self._failure:
            raise self._failure
        return None

    def _receive(self) -> None:
        try:
            with closing(self._receiver.frames()) as frames:
                for one in frames:
                    self._offer(one)
        except Exception as error:  # it is raised on the reader's thread
            self._failure = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _offer(self, one: Decoded) -> None:
        with self._changed:
            waiting, receiver = self._waiting, self._receiver
            if not receiver.is_live:
                self._wait(lambda: len(waiting) < _MOST_WAITING)
            else:
                self._wait(lambda: not waiting or receiver.is_due(one))
                while waiting and (
                    len(waiting) >= _MOST_LIVE_WAITING or one.time - waiting[0].time > _LONGEST_WAIT
                ):
                    waiting.popleft()
                    self.dropped += self._started
                if not self._started and not receiver.comes_in_parts:  # these are stale by now
                    waiting.clear()
            waiting.append(one)
            self._changed.notify_all()

    def _wait(self, is_ready: Callable[[], bool]) -> None:
        while not (is_ready() or self._receiver.stopped):
            self._changed.wait(_POLL)
