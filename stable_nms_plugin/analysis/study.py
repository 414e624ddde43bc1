"""One detector, some footage and several settings: run them, or continue where a run stopped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import groupby
from typing import cast

import numpy as np

from ..adapters.loading import GivenDetector
from ..core.errors import InputError
from ..core.fingerprints import digest, source_digest
from ..core.frames import Frame
from ..engine.classes import chosen_labels, with_labels
from ..engine.detect import DetectorLoop, detection_key
from ..engine.footage import Footage
from ..engine.options import SHOWN_CONFIDENCE, ClassOptions
from ..engine.ranks import Ranks
from ..engine.stabilise import Stabilise
from ..engine.stream import Progress, StreamFrame
from ..measures.pixels import PixelMeasures
from ..measures.stability import Scoring
from ..measures.sums import Sums
from ..pipeline.detector import Detector
from ..pipeline.settings import Setting
from ..storage.cache import Cache, Parts, StoredFrames
from ..video.driver import Driver
from .record import Source, StoredMotion, provenance


class Study:
    """The stream from footage to the cache, from which the analysis reads one setting at a time.

    Attributes:
        labels: The classes that are measured, or None for all.
        pictures: Whether the report may show the user's footage.
        stabiliser_seconds: For each setting that has `+video`, by number, what a frame took.
        pixel_sums: For each setting, by number, the figures that need the pixels of a video.
    """

    def __init__(
        self,
        given: GivenDetector,
        detector: Detector,
        footage: Footage,
        settings: Sequence[Setting],
        scoring: Scoring,
        options: ClassOptions,
        pictures: bool = True,
    ) -> None:
        self.given, self.detector, self.footage = given, detector, footage
        self.settings, self.scoring, self.pictures = list(settings), scoring, pictures
        for setting in settings:
            detector.pipeline(setting)  # refuses a setting that does not fit this detector
            if setting.video is not None and footage.motion.sweeps:
                raise InputError(
                    f"{setting.name}: a sweep is no video, so +video can't take effect. Use"
                    " --camera"
                )
        self.classes = footage.dataset.classes or detector.classes
        names = detector.classes if footage.dataset.any_class else self.classes
        self.labels = chosen_labels(options["only"], names)
        # Settings that differ only in the stabiliser share their detections.
        self._detected = list(dict.fromkeys(setting.for_one_frame() for setting in settings))
        self._steadied = [n for n, setting in enumerate(settings) if setting.video is not None]
        self._fingerprint = detector.fingerprint()
        self._model = self._fingerprint or detector.resume_key() or digest(given.name)
        self._stored = StoredFrames({}, ())
        self.problems: list[str] = []
        self.stabiliser_seconds: dict[int, float] = {}
        self.pixel_sums: dict[int, Sums] = {}

    def identity(self, purpose: object = None) -> dict[str, str]:
        """What tells this run from another. `purpose` is whatever else decides its results."""
        return {
            "detector": self._model,
            "settings": digest([setting.name for setting in self.settings]),
            "frames": digest(self.footage.motion),
            "data": digest(list(self._clips.values())),
            "scoring": digest(self.scoring, purpose, self.labels),
        }

    def former_identity(self, purpose: object = None) -> dict[str, str]:
        """The same as formats 2 and 3 stored it."""
        return self.identity(purpose) | {"detector": self.detector.former_key() or self._model}

    def run(self, ranks: Ranks, parts: Parts | None, progress: Progress | None) -> None:
        """Store every setting's detections, in `parts` or else in memory."""
        parts, footage = {} if parts is None else parts, self.footage
        work = detection_key(self._model, self.detector, self._detected), footage.motion
        keys = {n: digest(work, source_digest("sequences"), c) for n, c in self._clips.items()}
        cache = Cache(parts, keys, [setting.name for setting in self._detected])
        if self._fingerprint is None:
            cache.clear()
        total = sum(map(footage.length, footage.numbers))

        def report(done: int) -> None:
            if progress and ranks.rank == 0:
                progress(min(done, total), total)

        needs_pixels = footage.dataset.moving or bool(self._steadied)
        try:
            if ranks.size > 1 or not needs_pixels:
                self._detect_on_ranks(ranks, cache, report)
            steady_parts = set[str]()
            if needs_pixels and ranks.rank == 0:
                names = [self.settings[number].name for number in self._steadied]
                steady = Cache(parts, {n: digest(key, names) for n, key in keys.items()}, names)
                self._stream(cache, steady, report if ranks.size == 1 else lambda done: None)
                steady_parts = steady.names
        finally:
            cache.save()
        if ranks.rank == 0 and not cache.names:
            raise InputError("\n".join(["no frame could be read:", *self.problems[:5]]))
        self._stored = StoredFrames(parts, cache.names | steady_parts)

    def frames(self, setting: int) -> list[Frame]:
        """The frames with one setting's final detections."""
        if setting not in self._steadied:
            return self.raw_frames(setting)
        return list(map(self._as_scored, self._stored.of(self.settings[setting].name)))

    def raw_frames(self, setting: int) -> list[Frame]:
        """The frames with one setting's detections before the stabiliser."""
        name = self.settings[setting].for_one_frame().name
        return list(map(self._as_scored, self._stored.of(name)))

    def frames_of(self, name: str) -> list[Frame]:
        return self.frames([setting.name for setting in self.settings].index(name))

    def record(self) -> Source:
        """What `results.json` says about how its figures were made."""
        footage, moving = self.footage, self.footage.dataset.moving
        motion = cast(StoredMotion, asdict(footage.motion) | {"name": footage.motion.describe()})
        return {
            **provenance(self.scoring),
            "detector": {
                "name": self.given.name,
                "stages": [stage.name for stage in self.detector.stages],
                "weights": self._fingerprint,
                "options": self.given.as_options(),
            },
            "data": {
                "path": str(footage.dataset.path),
                "fingerprint": digest(list(self._clips.values())),
                "clips": len(footage.numbers),
                "kind": "video" if moving else "images",
                "motion": None if moving else motion,
            },
            "parts": self._stored.names,
            "unreadable": self.problems,
            "notes": [*footage.dataset.notes, *self.detector.notes(self.settings)],
        }

    @cached_property
    def _clips(self) -> dict[int, str]:
        return {number: self.footage.fingerprint(number) for number in self.footage.numbers}

    def _detect_on_ranks(self, ranks: Ranks, cache: Cache, report: Callable[[int], None]) -> None:
        """Fill the cache. Each rank has its own clips, and only the first sees the folder."""
        finished = ranks.from_first({(frame.sequence, frame.index) for frame in cache.stored()})
        problems: list[str] = []

        def source(number: int) -> Iterator[StreamFrame]:
            return self.footage.frames(number, problems, lambda index: (number, index) in finished)

        mine = self.footage.numbers[ranks.rank :: ranks.size]
        found = DetectorLoop(self.detector, self._detected)(i for n in mine for i in source(n))
        rows = ((item.frame, item.found or ()) for item in found)
        stretches = (list(part) for _, part in groupby(rows, lambda row: cache.part_name(row[0])))
        done = len(finished)
        for stretch in ranks.gathered(stretches):
            for row in stretch if ranks.rank == 0 else ():
                cache.put(*row)
                report(done := done + 1)
            cache.save()
        self.problems = list(ranks.gathered(iter(problems)))

    def _stream(self, cache: Cache, steady: Cache, report: Callable[[int], None]) -> None:
        """Take all frames, with their pixels, through the cache or detector and the stabiliser."""
        self.problems = []
        columns = [self._detected.index(setting.for_one_frame()) for setting in self.settings]
        stabilise = Stabilise(
            {n: (columns[n], Driver(self.settings[n].stabilizer_options)) for n in self._steadied}
        )
        threshold = self.scoring.score_threshold
        threshold = SHOWN_CONFIDENCE if threshold is None else threshold
        measures = [PixelMeasures(threshold) for _ in columns]
        frames = (i for n in self.footage.numbers for i in self.footage.frames(n, self.problems))
        items = enumerate(stabilise(DetectorLoop(self.detector, self._detected, cache)(frames)), 1)
        steady.clear()
        for _, sequence in groupby(items, lambda pair: pair[1].frame.sequence):
            for done, item in sequence:
                if item.steady:
                    steady.put(item.frame, [item.steady[number] for number in self._steadied])
                raws = [with_labels(found, self.labels) for found in item.found or ()]
                for number, (measure, column) in enumerate(zip(measures, columns)):
                    if number in item.steady:
                        shown = with_labels(item.steady[number], self.labels)
                        measure.add(shown, item.image, item.frame.seconds, raws[column])
                    else:
                        measure.add(raws[column], item.image, item.frame.seconds)
                report(done)
            for measure in measures:
                measure.end_video()
        steady.save()
        self.pixel_sums = {number: measure.sums() for number, measure in enumerate(measures)}
        seconds = stabilise.seconds.items()
        self.stabiliser_seconds = {n: float(np.median(times or [0])) for n, times in seconds}

    def _as_scored(self, frame: Frame) -> Frame:
        dataset, truth = self.footage.dataset, frame.truth
        if truth is not None and not dataset.any_class:
            truth = with_labels(truth, self.labels)
        found = dataset.as_scored(with_labels(frame.detections, self.labels))
        return replace(frame, truth=truth, detections=found)
