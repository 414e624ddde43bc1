"""From the options about data and motion to `Footage`."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import MAX_FRAMES, InputError, check_choice, check_limit
from ..io.discover import read_dataset
from ..sequences.labels import LABEL_STYLES
from .footage import Footage, Motion
from .in_memory import Images, dataset_of


@dataclass(frozen=True)
class DataOptions:
    """Each field is the option of that name, or None where it was not given."""

    data: Path | Images
    split: str | None = None
    events: str | None = None
    images: str | None = None
    labels: str | None = None
    camera: str | None = None
    frames: int | None = None
    seed: int | None = None
    sweep: str | None = None
    amounts: str | None = None

    def footage(self) -> Footage:
        motion = self._motion()
        if isinstance(self.data, Path):
            events = None if self.events is None else _numbers("--events", self.events)
            dataset = read_dataset(self.data, self.split, events, labels=self.labels != "none")
        else:
            self._refuse("split", "events", because="the data is in memory")
            dataset = dataset_of(self.data)
        if dataset.moving:
            self._refuse(
                "camera", "sweep", because=f"{dataset.path} is video, which moves by itself"
            )
        if self.labels == "none":
            dataset = dataset.without_labels()
        elif dataset.moving or dataset.classes is None:
            self._refuse("labels", because=f"{dataset.path} has no labelled stills to warp")
        numbers = range(len(dataset.clips))[_slice(":" if self.images is None else self.images)]
        if not numbers:
            raise InputError(f"--images {self.images} leaves none of {len(dataset.clips)}")
        return Footage(dataset, motion, numbers)

    def _motion(self) -> Motion:
        if self.labels is not None:
            check_choice("--labels", self.labels, [*LABEL_STYLES, "none"])
        if self.camera is None:
            self._refuse("frames", "seed", because="there is no --camera")
        else:
            self._refuse("sweep", because="--camera already moves the images")
        if self.sweep is None:
            self._refuse("amounts", because="there is no --sweep")
        motion = Motion("corners" if self.labels == "corners" else "tight")
        if self.sweep is not None:
            sweeps = tuple(dict.fromkeys(name.strip() for name in self.sweep.split(",")))
            return replace(
                motion,
                sweeps=sweeps,
                amounts=_numbers("--amounts", "1-32" if self.amounts is None else self.amounts),
            )
        if self.camera is not None:
            if (self.seed or 0) < 0 or (self.frames is not None and self.frames < 2):
                raise InputError("--frames must be 2 or more, and --seed must be 0 or more")
            return replace(
                motion, camera=self.camera, length=self.frames or motion.length, seed=self.seed or 0
            )
        return motion

    def _refuse(self, *options: str, because: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(f"--{option} can't take effect: {because}")


def _numbers(option: str, text: str) -> tuple[float, ...]:
    numbers: list[float] = []
    for part in text.replace(" ", "").split(","):
        if (span := re.fullmatch(r"(\d+)-(\d+)", part)) and int(span[1]) <= int(span[2]):
            check_limit(int(span[2]), MAX_FRAMES, "as an end", option)
            numbers += range(int(span[1]), int(span[2]) + 1)
        elif re.fullmatch(r"-?\d*\.?\d+", part):
            numbers.append(float(part))
        else:
            raise InputError(f"{option} takes numbers and ranges, such as 1,2,40-60; got {part!r}")
    return tuple(sorted(set(numbers)))


def _slice(text: str) -> slice:
    if not re.fullmatch(r"(-?\d+)?:(-?\d+)?(:([1-9]\d*)?)?", text):
        raise InputError(f"--images takes a slice, such as :100 or 1::2; got {text!r}")
    return slice(*(int(part) if part else None for part in text.split(":")))
