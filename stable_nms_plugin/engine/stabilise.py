"""The step that takes a stream through the stabiliser, under one setting or several."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..core.detections import Detections
from ..core.frames import Frame
from ..pipeline.settings import Setting
from ..video.driver import Driver
from .stream import StreamFrame

_TIMED_FRAMES = 200


class Stabilise:
    """Fills in `steady`. A frame comes out when the setting with the longest delay is done with it.

    Args:
        drivers: By each setting's number, which of a frame's `found` it steadies, and its driver.

    Attributes:
        seconds: For each setting, what its latest frames took.
    """

    def __init__(self, drivers: Mapping[int, tuple[int, Driver[StreamFrame]]]) -> None:
        self._drivers, self._waiting = drivers, deque[StreamFrame]()
        self.seconds = {number: deque[float](maxlen=_TIMED_FRAMES) for number in drivers}

    def add(self, item: StreamFrame) -> list[StreamFrame]:
        self._waiting.append(item)
        for number, (column, driver) in self._drivers.items():
            start, found = time.perf_counter(), item.found
            frame = item.frame if found is None else item.frame.with_detections(found[column])
            if item.is_idle:
                self._note(number, driver.repeat(item))
            else:
                self._note(number, driver.add(item, frame, item.image, skipped=found is None))
            self.seconds[number].append(time.perf_counter() - start)
        return self._ready()

    def flush(self) -> list[StreamFrame]:
        for number, (_, driver) in self._drivers.items():
            self._note(number, driver.flush())
        return self._ready()

    def __call__(self, frames: Iterable[StreamFrame]) -> Iterator[StreamFrame]:
        for item in frames:
            yield from self.add(item)
        yield from self.flush()

    def _note(self, number: int, results: Iterable[tuple[StreamFrame, Detections]]) -> None:
        for item, steady in results:
            item.steady[number] = steady

    def _ready(self) -> list[StreamFrame]:
        ready = []
        while self._waiting and len(self._waiting[0].steady) == len(self._drivers):
            ready.append(self._waiting.popleft())
        return ready


def steadied(frames: Sequence[Frame], setting: Setting) -> list[Frame]:
    """Stored frames, which have no pixels, after the setting's stabiliser."""
    driver: Driver[Frame] = Driver(setting.stabilizer_options)
    results = [result for frame in frames for result in driver.add(frame, frame)]
    return [frame.with_detections(steady) for frame, steady in results + driver.flush()]
