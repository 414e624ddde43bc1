"""The time from each frame to the next."""

from ..core.frames import DEFAULT_RATE

# In seconds. Two frames may bear the same time, and no motion can be extended over a long pause.
_SHORTEST, _LONGEST = 0.001, 1.0


class Clock:
    """Turns frames' times into intervals. A frame with no time repeats the last interval."""

    def __init__(self) -> None:
        self._time: float | None = None
        self._seconds = 1 / DEFAULT_RATE

    def advance(self, time: float | None) -> float:
        if time is not None and self._time is not None:
            # Rounding to microseconds removes the float error that a large offset brings.
            self._seconds = min(max(round(time - self._time, 6), _SHORTEST), _LONGEST)
        self._time = time
        return self._seconds
