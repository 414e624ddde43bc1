"""The one shape that every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..core.boxes import Array, Size
from ..core.errors import InputError
from ..core.frames import Truth

BACKGROUND = "__background__"

# The names that VOC and MOT give to COCO's classes.
_SYNONYMS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pedestrian": "person",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


@dataclass(frozen=True)
class Picture:
    """An image file with its labels. `size` is what the label file says of it, if anything."""

    path: Path
    truth: Truth | None = None
    size: Size | None = None


@dataclass(frozen=True)
class Clip:
    """One sequence's source: a still, the frames of a labelled video, or a video file."""

    name: str
    pictures: list[Picture] = field(default_factory=list)
    video: Path | None = None

    @property
    def files(self) -> list[Path]:
        return [self.video] if self.video else [picture.path for picture in self.pictures]


@dataclass(frozen=True)
class Dataset:
    """`classes` is None without labels. Clips that are `moving` are videos, not stills."""

    path: Path
    clips: list[Clip]
    classes: tuple[str, ...] | None = None
    moving: bool = False

    def without_labels(self) -> "Dataset":
        clips = [replace(c, pictures=[Picture(p.path) for p in c.pictures]) for c in self.clips]
        return replace(self, clips=clips, classes=None)

    def labelled_as(self, classes: Sequence[str]) -> "Dataset":
        """Number the labels as a detector with these classes does; drop those that it lacks."""
        numbers = self._numbers_in(classes)

        def relabel(picture: Picture) -> Picture:
            assert picture.truth is not None
            truth = replace(picture.truth, labels=numbers[picture.truth.labels])
            return replace(picture, truth=truth[truth.labels >= 0])

        clips = [replace(c, pictures=[relabel(p) for p in c.pictures]) for c in self.clips]
        return replace(self, clips=clips, classes=tuple(classes))

    def unknown_to(self, classes: Sequence[str]) -> list[str]:
        return [name for name, n in zip(self.classes or (), self._numbers_in(classes)) if n < 0]

    def _numbers_in(self, classes: Sequence[str]) -> Array:
        own = self.classes or ()
        known = {_canonical(name): number for number, name in enumerate(classes)}
        numbers = np.array([known.get(_canonical(name), -1) for name in own], np.int64)
        real = [number for number, name in enumerate(classes) if name != BACKGROUND]
        if len(own) == len(real) == 1 and classes[real[0]] == f"class {real[0]}":
            return np.array(real)  # one class, which the model has no name for
        if not (numbers >= 0).any():
            raise InputError(
                f"{self.path}: none of its classes ({', '.join(own[:5])}) is among the detector's"
                f" ({', '.join(classes[:5])})."
                " Name the detector's with --classes, or measure with --labels none"
            )
        return numbers


def stills(path: Path, pictures: list[Picture], classes: Sequence[str] | None) -> Dataset:
    if not pictures:
        raise InputError(f"{path}: no images found")
    clips = [Clip(picture.path.name, [picture]) for picture in pictures]
    return Dataset(path, clips, None if classes is None else tuple(classes))


def _canonical(name: str) -> str:
    name = name.strip().casefold().replace("_", " ")
    return _SYNONYMS.get(name, name)
