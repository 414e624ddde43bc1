"""One detector, some footage and several settings: run them, or continue where a run stopped."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cached_property

from ..adapters.loading import GivenDetector
from ..core.errors import InputError
from ..core.fingerprints import digest, source_digest
from ..core.frames import Frame, by_sequence
from ..engine.footage import Footage
from ..engine.ranks import Ranks
from ..measures.stability import Scoring
from ..pipeline.detector import Detector
from ..pipeline.pipeline import Pipeline
from ..pipeline.settings import Setting
from ..storage.cache import Part, Store
from ..storage.folder import PartFiles
from .record import Record, provenance

_PART_FRAMES = 100  # of a video; a still's sequence is one part

#: Called with the number of frames done and the total.
Progress = Callable[[int, int], None]


class Study:
    def __init__(
        self,
        given: GivenDetector,
        detector: Detector,
        footage: Footage,
        settings: Sequence[Setting],
        scoring: Scoring,
    ) -> None:
        self.given, self.detector, self.footage = given, detector, footage
        self.settings, self.scoring = list(settings), scoring
        self.pipelines = [detector.pipeline(setting) for setting in settings]
        for setting in settings:
            if setting.video is not None and footage.motion.sweeps:
                raise InputError(
                    f"{setting.name}: a sweep is no video, so +video can't take effect. Use"
                    " --camera"
                )
        self.classes = footage.dataset.classes or detector.classes
        self.store = Store({})
        self.problems: list[str] = []
        self._fingerprint = detector.fingerprint()

    def identity(self, purpose: object = None) -> dict[str, str]:
        """What tells this run from another. `purpose` is whatever else decides its results."""
        return self._work | {
            "data": digest(self._clips),
            "scoring": digest(self.scoring, purpose),
            "settings": digest(self._work["settings"], [s.name for s in self.settings]),
        }

    def run(self, ranks: Ranks, parts: PartFiles | None, progress: Progress | None) -> None:
        """Store every setting's detections, in `parts` or else in memory."""
        if parts is not None:
            self.store = Store(parts)
            if self._fingerprint is not None:
                self.store.reuse(self._keys)
        finished = ranks.from_first(set(self.store.names))
        lengths = [self.footage.length(number) for number in self.footage.numbers]
        total = sum(lengths)
        done = sum(
            self._part_name(place, index) in finished
            for place, length in enumerate(lengths)
            for index in range(length)
        )

        def advance() -> None:
            nonlocal done
            done += ranks.size
            if progress and ranks.rank == 0:
                progress(min(done, total), total)

        places = range(ranks.rank, len(lengths), ranks.size)
        mine = (part for place in places for part in self._parts(place, finished, advance))
        for part in ranks.gathered(mine):
            self.problems += part.problems
            if ranks.rank == 0 and part.frames:
                self.store.add(part)
        if ranks.rank == 0 and not self.store.names:
            raise InputError("\n".join(["no frame could be read:", *self.problems[:5]]))

    def frames(self, setting: int) -> list[Frame]:
        """The frames with one setting's final detections."""
        return steadied(self.store.frames(setting), self.pipelines[setting])

    def frames_of(self, name: str) -> list[Frame]:
        return self.frames([setting.name for setting in self.settings].index(name))

    def record(self) -> Record:
        """What `results.json` says about how its figures were made."""
        footage, moving = self.footage, self.footage.dataset.moving
        motion = asdict(footage.motion) | {"name": footage.motion.describe()}
        return provenance(self.scoring) | {
            "detector": {
                "name": self.given.name,
                "stages": [stage.name for stage in self.detector.stages],
                "weights": self._fingerprint,
                "options": self.given.as_options(),
            },
            "data": {
                "path": str(footage.dataset.path),
                "fingerprint": digest(self._clips),
                "clips": len(footage.numbers),
                "kind": "video" if moving else "images",
                "motion": None if moving else motion,
            },
            "parts": sorted(self.store.names),
            "unreadable": self.problems,
            "notes": [*footage.dataset.notes, *self.detector.notes(self.settings)],
        }

    @cached_property
    def _work(self) -> dict[str, str]:
        """All that decides the detections, other than the data."""
        return {
            "versions": source_digest(),
            "detector": self._fingerprint or self.detector.resume_key() or digest(self.given.name),
            "settings": digest([(p.plan, p.setting.views) for p in self.pipelines]),
            "frames": digest(self.footage.motion),
        }

    @cached_property
    def _clips(self) -> list[str]:
        return [self.footage.fingerprint(number) for number in self.footage.numbers]

    @cached_property
    def _keys(self) -> list[str]:
        return [digest(self._work, clip) for clip in self._clips]

    def _part_name(self, place: int, index: int) -> str:
        stretch = index // _PART_FRAMES if self.footage.dataset.moving else 0
        return f"{self._keys[place]}-{stretch:05}"

    def _parts(self, place: int, finished: set[str], tick: Callable[[], None]) -> Iterator[Part]:
        number = self.footage.numbers[place]
        frames = self.footage.frames(number, lambda n: self._part_name(place, n) in finished)
        for name, stretch in itertools.groupby(
            frames, lambda item: self._part_name(place, item[0])
        ):
            part = Part(name)
            for _, item in stretch:
                if isinstance(item, InputError):
                    part.problems.append(str(item))
                else:
                    part.frames.append(item[1])
                    part.detections.append(self.detector.detect(item[0], self.settings))
                tick()
            yield part


def steadied(frames: list[Frame], pipeline: Pipeline) -> list[Frame]:
    """Take each sequence through the pipeline's steps over time."""
    result: list[Frame] = []
    for sequence in by_sequence(frames):
        shown = [pipeline.update(frame.detections, frame.size) for frame in sequence]
        found = [one for one in shown if one is not None] + pipeline.flush()
        result += map(Frame.with_detections, sequence, found)
    return result
