"""The one detector loop: in batches, on the frames that are not skipped or already in the cache."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..core.detections import Detections
from ..core.errors import InputError
from ..core.fingerprints import digest, source_digest
from ..pipeline.detector import Detector
from ..pipeline.settings import Setting
from ..storage.cache import Cache
from ..video.skipping.schedule import Schedule
from .classes import Labels, with_labels
from .stream import StreamFrame

_MOST_WAITING = 64  # frames, which bounds the memory when most are skipped
_SAME = 1e-3  # the relative difference up to which stored detections count as the detector's own


def detection_key(model: str, detector: Detector, settings: Sequence[Setting]) -> str:
    """A digest of all that decides the detections, other than the frames."""
    plans = [(setting.name, detector.pipeline(setting).plan) for setting in settings]
    return digest(
        model, detector.environment(), plans, source_digest("adapters", "pipeline", "nms")
    )


class DetectorLoop:
    """Fills in `found`, with one `Detections` for each of the settings.

    Args:
        floors: For each setting, the score under which its detections are not needed.
        doubts_cache: Whether the detector may have changed without our knowing. It then runs on
            stored frames too, until one with boxes agrees. If one differs, the cache is cleared.

    Attributes:
        detected: On how many frames the detector had to run.
        reused: For how many frames its output came from the cache.
    """

    def __init__(
        self,
        detector: Detector,
        settings: Sequence[Setting],
        cache: Cache | None = None,
        floors: Sequence[float | None] | None = None,
        doubts_cache: bool = False,
    ) -> None:
        self._detector, self._settings = detector, settings
        # Even one that keeps nothing rounds masks as they are stored, so all commands agree.
        self.cache = cache or Cache(None, {}, ())
        self._floors, self._doubts = floors or [None] * len(settings), doubts_cache
        self.detected = self.reused = 0

    def __call__(
        self,
        frames: Iterable[StreamFrame],
        schedule: Schedule | None = None,
        live: bool = False,
        watched: Labels = None,
    ) -> Iterator[StreamFrame]:
        """A `live` source waits for no batch to fill. The schedule sees the `watched` classes."""
        one_by_one = live or (schedule is not None and schedule.needs_results)
        batch_size = 1 if one_by_one else self._detector.batch_size
        waiting: list[StreamFrame] = []
        batch: list[StreamFrame] = []
        for item in frames:
            wanted = schedule is None or schedule.wants(item.frame, item.image)
            item.is_idle = not wanted and schedule is not None and schedule.is_idle
            if wanted and not self._reuse(item):
                # Some hosts pad a batch to its largest image, which would change the others' boxes.
                if batch and batch[0].image.size != item.image.size:
                    yield from self._finish(batch, waiting)
                batch.append(item)
            waiting.append(item)
            if len(batch) in (0, batch_size) or len(waiting) >= _MOST_WAITING:
                ready = self._finish(batch, waiting)
                if schedule and item.found is not None:
                    schedule.saw(with_labels(item.found[-1], watched))
                yield from ready
        yield from self._finish(batch, waiting)

    def _reuse(self, item: StreamFrame) -> bool:
        if (stored := self.cache.get(item.frame)) is None:
            return False
        if self._doubts:
            (now,) = self._detect([item])
            if not all(map(_agree, stored, now)):
                self.cache.clear()
                self._keep(item, now)
                return True
            self._doubts = not any(map(len, stored))
        item.found, self.reused = stored, self.reused + 1
        return True

    def _finish(self, batch: list[StreamFrame], waiting: list[StreamFrame]) -> list[StreamFrame]:
        for item, found in zip(batch, self._detect(batch) if batch else []):
            self._keep(item, found)
        ready = waiting.copy()
        batch.clear()
        waiting.clear()
        return ready

    def _detect(self, batch: Sequence[StreamFrame]) -> list[list[Detections]]:
        try:
            results = self._detector.detect_batch([i.image.pixels for i in batch], self._settings)
        except InputError as error:
            first, last = (item.frame.index + 1 for item in (batch[0], batch[-1]))
            frames = f"frame {first}" if len(batch) == 1 else f"frames {first} to {last}"
            raise InputError(f"{batch[0].source}, {frames}: {error}") from error
        return [list(map(Detections.at_least, found, self._floors)) for found in results]

    def _keep(self, item: StreamFrame, found: list[Detections]) -> None:
        item.found = self.cache.put(item.frame, found)
        self.detected += 1


def _agree(stored: Detections, now: Detections) -> bool:
    return len(stored) == len(now) and all(
        np.allclose(getattr(stored, name), getattr(now, name), _SAME)
        for name in ("boxes", "scores", "labels")
    )
