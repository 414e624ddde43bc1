"""Take the frames of a result file through the stabiliser."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..core.boxes import Array, Size, area
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import DEFAULT_RATE, Frame
from ..io.results.reading import ResultFile, with_rows
from ..io.results.segmentations import mask_size, with_masks
from ..io.results.timing import frames_at, lower_rate_note, positions_near, sampled_indices
from ..io.results.writing import Writer
from ..measures.lag import Lag
from ..video.driver import Driver
from .numbering import Numbering
from .options import SHOWN_CONFIDENCE, SmoothOptions

_LONGEST_MEMORY = 8  # seconds, after which the stabiliser has forgotten an object
_LONGEST_PERIOD = 0.4  # seconds that are assumed between frames, however large their step
_MASK_CELLS = 160  # only the frames that wait for the delay have their masks in memory
_NO_SIZE = "The polygons were copied, because steadying them needs the picture's size: give --size."


class Smoothing:
    """Steadies each video of a file, and counts and measures what it has given out.

    Args:
        form: The writer of another format, if one is written.
    """

    def __init__(
        self, results: ResultFile, options: SmoothOptions, form: type[Writer] | None
    ) -> None:
        self._results, self._options, self._form = results, options, form
        if options["confidence"] is not None and not results.has_scores:
            raise InputError(
                f"--confidence cannot take effect, because {results.path} has no scores"
            )
        timed = any(frame.time is not None for frames in results.frames for frame in frames)
        if options["fps"] is not None and timed:
            raise InputError(f"--fps cannot take effect, because {results.path} has its own times")
        results.check_ids_differ()
        self.lag = Lag(None)
        self.frames = self.boxes_read = self.boxes_written = 0

    def videos(self) -> Iterator[Iterator[Frame]]:
        return map(self._video, self._results.frames)

    def _video(self, given: list[Frame]) -> Iterator[Frame]:
        found = [frame.detections for frame in with_rows(given)]
        self.boxes_read += sum(map(len, found))
        scores = _Scores(np.concatenate([[], *(one.scores for one in found)]))
        has_all_ids = all(one.ids is not None and (one.ids >= 0).all() for one in found)
        has_ids = any(one.ids is not None and (one.ids >= 0).any() for one in found)
        confidence = self._options["confidence"]
        shown = scores.shown if confidence is None else confidence
        numbered = Numbering(shown)
        for frame, steady in self._steadied(given, scores):
            kept = scores.restored(steady).at_least(confidence)
            kept = kept[area(kept.boxes) > 0]
            if not has_ids:
                kept = numbered(kept)
            # Tracks that were chosen elsewhere are all kept.
            if self._form and self._form.is_for_correcting and not has_all_ids:
                kept = kept.at_least(shown)
            self.lag.add(frame.detections.at_least(shown), kept.at_least(shown))
            self.boxes_written += len(kept)
            yield frame.with_detections(kept)
        self.lag.end_video()

    def _steadied(
        self, given: list[Frame], scores: "_Scores"
    ) -> Iterator[tuple[Frame, Detections]]:
        options, results = self._options, self._results
        driver: Driver[Frame] = Driver(
            {"hold": options["hold"], "delay": options["delay"], "strength": options["strength"]}
        )
        limits = options["size"] or _size_if_inside(given)
        size = options["size"] or mask_size(frame.detections for frame in given)
        for moment, frame in self._frames(given):
            frame = replace(frame, size=frame.size or size)
            found = frame.detections
            if "segmentations" in found.fields and frame.size:
                found = with_masks(found, _MASK_CELLS, results.place)
            elif "segmentations" in found.fields:
                results.notes.append(_NO_SIZE)
            seen = replace(frame, detections=scores.usable(found), size=limits, time=moment)
            yield from driver.add(frame, seen)
        yield from driver.flush()

    def _frames(self, given: list[Frame]) -> Iterator[tuple[float, Frame]]:
        """Each frame that the results were taken from, after its true or its assumed time."""
        options, results = self._options, self._results
        length = given[-1].index + 1 if given else 0
        indices = sampled_indices(given, results.lists_empty_frames, length)
        results.notes += lower_rate_note(results.path, indices, length)
        positions: Sequence[int] = np.searchsorted(indices, [f.index for f in given]).tolist()
        self.frames += len(positions if results.lists_empty_frames else indices)
        if not results.lists_empty_frames:
            margin = round(_LONGEST_MEMORY * max(options["fps"] or 0, DEFAULT_RATE))
            margin += (options["hold"] or 0) + options["delay"]
            margin = length if self._form else margin  # another format may list every frame
            positions = positions_near(positions, len(indices), margin)
        step = (indices[-1] - indices[0]) / (len(indices) - 1) if len(indices) > 1 else 1
        period = min(1 / DEFAULT_RATE, _LONGEST_PERIOD / step)
        for frame in frames_at(given, [indices[n] for n in positions]):
            if options["fps"] is not None:
                frame = replace(frame, time=frame.index / options["fps"])
            yield frame.index * period if frame.time is None else frame.time, frame


class _Scores:
    """The stabiliser takes no negative scores. Many trackers write -1 or 0 to mean "no score".

    Attributes:
        shown: The lowest score whose lag is measured, if the scores are on the usual scale.
    """

    def __init__(self, scores: Array) -> None:
        low, high = (scores.min(), scores.max()) if len(scores) else (1, 1)
        self._absent = low == high <= 0
        self._shift = 1 - low if self._absent else max(-low, 0)
        self.shown = SHOWN_CONFIDENCE if low >= 0 and SHOWN_CONFIDENCE < high <= 1 else None

    def usable(self, found: Detections) -> Detections:
        return found.with_values(scores=found.scores + self._shift) if self._shift else found

    def restored(self, steady: Detections) -> Detections:
        scores = np.ones(len(steady)) if self._absent else steady.scores
        return steady.with_values(scores=scores - self._shift) if self._shift else steady


def _size_if_inside(frames: list[Frame]) -> Size | None:
    """The size that the file states, unless its boxes are meant to reach outside the picture."""
    if not frames or (size := frames[0].size) is None:
        return None
    boxes = np.concatenate([frame.detections.boxes for frame in frames])
    return size if (boxes > -1).all() and (boxes < np.tile(size, 2) + 1).all() else None
