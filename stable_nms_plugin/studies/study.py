"""One detector, some footage, several settings: run it, or go on where it stopped."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.frames import Frame, by_sequence
from ..measures.stability import Scoring
from ..pipeline.detector import Detector
from ..pipeline.settings import Setting
from ..video.stabilizer import VideoStabilizer
from .footage import Footage
from .provenance import provenance
from .store import FORMAT, Part, Store, claim, digest

if TYPE_CHECKING:
    from .ranks import Ranks

_PACKAGE = Path(__file__).parents[1]  # installs from git can differ under one version number
_PART_FRAMES = 100  # of a video; a still's sequence is one part
Progress = Callable[[int, int], None]  # frames done, of how many


@dataclass
class Study:
    name: str  # the detector's, as the user gave it
    detector: Detector
    footage: Footage
    settings: list[Setting]
    scoring: Scoring
    out: Path

    def __post_init__(self) -> None:
        for setting in self.settings:
            setting.plan(self.detector.stages)
            if _stabiliser(setting) and self.footage.motion.sweeps:
                raise InputError(f"{setting.name}: a sweep is no video; use +video with --camera")

    @cached_property
    def store(self) -> Store:
        work = digest(self._work)
        return Store(self.out, [digest(work, key) for key in self._clips])

    def run(self, ranks: "Ranks", progress: Progress, overwrite: bool, purpose: Any = None) -> None:
        """Store every setting's detections. `purpose` is whatever else tells this run apart."""
        finished = None
        if ranks.rank == 0:
            mine = {
                "data": digest(self._clips),
                "scoring": digest(self.scoring, purpose),
                "settings": digest(self._work["settings"], [s.name for s in self.settings]),
            }
            claim(self.out, self._work | mine, overwrite)
            finished = self.store.finished()
        finished = ranks.from_first(finished)
        lengths = [self.footage.length(number) for number in self.footage.numbers]
        done = sum(
            self._part_name(place, index) in finished
            for place, length in enumerate(lengths)
            for index in range(length)
        )

        def advance(frames: int) -> None:
            nonlocal done
            done += frames
            progress(done, sum(lengths))

        advance(0)
        places = range(ranks.rank, len(lengths), ranks.size)
        parts = (
            part
            for place in places
            for part in self._parts(place, finished, lambda: advance(ranks.size))
        )
        for name, content in ranks.gathered((part.name, part.encode()) for part in parts):
            if ranks.rank == 0:
                self.store.save(name, content)

    def frames(self, setting: int) -> list[Frame]:
        """The frames with one setting's final detections."""
        frames, stabiliser = self.store.frames(setting), _stabiliser(self.settings[setting])
        if not frames:
            raise InputError("no frame could be read:\n" + "\n".join(self.store.problems()[:5]))
        if stabiliser is None:
            return frames
        result = []
        for sequence in by_sequence(frames):
            stabiliser.reset()
            for frame in sequence:
                steady = stabiliser.update(frame.detections)
                result.append(frame.with_detections(steady))
        return result

    def record(self) -> dict[str, Any]:
        """What `results.json` says of how its figures came about."""
        footage, moving = self.footage, self.footage.dataset.moving
        return provenance(self.scoring) | {
            "detector": {
                "name": self.name,
                "stages": [stage.name for stage in self.detector.stages],
                "weights": self._work["weights"],
            },
            "data": {
                "path": str(footage.dataset.path),
                "fingerprint": digest(self._clips),
                "clips": len(footage.numbers),
                "kind": "video" if moving else "images",
                "motion": None
                if moving
                else asdict(footage.motion) | {"name": footage.motion.describe()},
            },
            "unreadable": self.store.problems(),
        }

    @cached_property
    def _work(self) -> dict[str, str]:
        """All that decides the detections, other than the data."""
        plans = [(s.plan(self.detector.stages), s.views) for s in self.settings]
        return {
            "versions": digest(FORMAT, *sorted(_PACKAGE.rglob("*.py")), version("torch")),
            "weights": self.detector.fingerprint() or "",
            "settings": digest(plans),
            "frames": digest(self.footage.motion),
        }

    @cached_property
    def _clips(self) -> list[str]:
        keys = []
        for number in self.footage.numbers:
            clip = self.footage.dataset.clips[number]
            labels: list[Any] = [picture.size for picture in clip.pictures]
            for truth in (p.truth for p in clip.pictures if p.truth is not None):
                labels += [*vars(replace(truth, outlines=None)).values()]
                labels += [] if truth.outlines is None else list(truth.outlines)
            keys.append(digest(number, clip.name, *clip.files, *labels))
        return keys

    def _part_name(self, place: int, index: int) -> str:
        stretch = index // _PART_FRAMES if self.footage.dataset.moving else 0
        return f"{self.store.clip_keys[place]}-{stretch:05}"

    def _parts(self, place: int, finished: set[str], tick: Callable[[], None]) -> Iterator[Part]:
        number = self.footage.numbers[place]
        frames = self.footage.frames(
            number, lambda index: self._part_name(place, index) in finished
        )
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


def _stabiliser(setting: Setting) -> VideoStabilizer | None:
    if setting.video is None:
        return None
    return VideoStabilizer(**dict(setting.video))
