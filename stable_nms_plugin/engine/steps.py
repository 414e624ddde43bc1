"""The steps that `run` and `steady` share: detect in batches, steady, and fill skipped frames."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ..core.boxes import Array, Size, area, clip_to, size_of
from ..core.detections import Detections, Kind, located
from .job import Job

T = TypeVar("T")
Found = TypeVar("Found")


def steady_frames(job: Job, frames: Iterable[Array], batch_size: int) -> Iterator[Detections]:
    """One result for each of one video's RGB frames, as soon as it is ready."""

    def detect(images: list[Array]) -> list[Detections]:
        return [found for (found,) in job.detector.detect_batch(images, [job.setting])]

    steadier = Steadier(job)
    for image, found in detect_every(frames, job.every, batch_size, detect):
        yield from steadier.add(found, size_of(image))
    yield from steadier.flush()


def detect_every(
    frames: Iterable[T], every: int, batch_size: int, detect: Callable[[list[T]], Sequence[Found]]
) -> Iterator[tuple[T, Found | None]]:
    """Each frame with what `detect` found in it, or with None if it is one that is skipped."""
    waiting: list[T] = []  # starts with a frame to detect in

    def finish_batch() -> Iterator[tuple[T, Found | None]]:
        found = detect(waiting[::every]) if waiting else []
        for place, frame in enumerate(waiting):
            yield frame, None if place % every else found[place // every]
        waiting.clear()

    for index, frame in enumerate(frames):
        if index % every and not waiting:
            yield frame, None
            continue
        waiting.append(frame)
        if len(waiting) > (batch_size - 1) * every:
            yield from finish_batch()
    yield from finish_batch()


class Steadier:
    """Takes the frames of one video in order, and gives one result for each, though later.

    The stabiliser sees only the frames in which the detector ran, as a video with a lower frame
    rate. The frames between them are filled in from its output.
    """

    def __init__(self, job: Job) -> None:
        setting = job.setting
        if setting.video:  # a delay counts frames of the video, which must all wait in memory
            options = {**dict(setting.video)}
            if isinstance(delay := options.get("delay"), int):
                options["delay"] = math.ceil(delay / job.every)
            setting = replace(setting, video=tuple(options.items()))
        self._job, self._pipeline = job, job.detector.pipeline(setting)
        self._previous = self._latest = Detections.none()
        self._taken = self._given = 0
        self._size: Size = (0, 0)

    def add(self, found: Detections | None, size: Size) -> list[Detections]:
        """Take the next frame, with None if it was skipped, and return the results now ready."""
        self._taken, self._size = self._taken + 1, size
        steady = None if found is None else self._pipeline.update(found, size)
        return [] if steady is None else list(map(self._job.kept, self._up_to(steady)))

    def flush(self) -> list[Detections]:
        """End the video, and return the remaining results."""
        results = [one for steady in self._pipeline.flush() for one in self._up_to(steady)]
        for step in range(1, self._taken - self._given + 1):  # objects keep their last velocity
            moved = _towards(self._latest, self._previous, -step / self._job.every)
            moved = moved.with_values(boxes=clip_to(moved.boxes, self._size))
            results.append(moved[area(moved.boxes) > 0])
        return list(map(self._job.kept, results))

    def _up_to(self, steady: Detections) -> list[Detections]:
        self._previous, self._latest = self._latest, steady
        every = self._job.every
        shares = [step / every for step in range(1, every)] if self._given else []
        # A skipped frame shows the objects of the nearer of the two frames around it.
        results = [
            _towards(self._previous, steady, share)
            if share <= 0.5
            else _towards(steady, self._previous, 1 - share)
            for share in shares
        ]
        self._given += len(results) + 1
        return [*results, steady]


def _towards(found: Detections, other: Detections, share: float) -> Detections:
    """Move each object by `share` of the way to where `other` has the same id.

    A negative share moves it the opposite way, and changes positions only.
    """
    if found.ids is None or other.ids is None:
        return found
    ids, rows, other_rows = np.intersect1d(found.ids, other.ids, return_indices=True)
    rows, other_rows = rows[ids >= 0], other_rows[ids >= 0]

    def mixed(own: Array, theirs: Array, share: float) -> Array:
        result = own.astype(np.result_type(own, np.float16))
        step = share * (theirs[other_rows] - result[rows])
        result[rows] += np.nan_to_num(step)
        return result

    changes = {
        "boxes": mixed(found.boxes, other.boxes, share),
        "scores": mixed(found.scores, other.scores, max(share, 0)),
    }
    for name in found.fields.keys() & other.fields.keys() if len(rows) else ():
        own, theirs = found.fields[name].values, other.fields[name].values
        if found.fields[name].kind is Kind.AVERAGED:
            changes[name] = mixed(own, theirs, max(share, 0))
        elif found.fields[name].kind is Kind.POINTS:
            theirs = np.where(located(theirs)[..., None], theirs, np.nan)
            theirs[..., 2:] = np.nan  # a confidence stays as it is
            changes[name] = np.where(located(own)[..., None], mixed(own, theirs, share), own)
    return found.with_values(**changes)
