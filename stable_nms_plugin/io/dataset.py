"""The one shape that every reader returns."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..core.boxes import Array, Size, area
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Role, Truth
from .files import first_few, printable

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
_WHY_NOT_SCORED = {
    Role.IGNORED: "marked as ignored, difficult or invalid",
    Role.CROWD: "marked as a crowd",
    Role.DISTRACTOR: "in one of MOT's distractor classes",
    Role.SCENERY: "with a flag of 0 in MOT's seventh column, or in a class that is not scored",
}


@dataclass(frozen=True)
class Picture:
    """An image file, or a frame of a video file, with its labels.

    `size` is the size that the labels were drawn on, if it is known. `id` is COCO's image id.
    `frame` counts the frames of the video from 0; None stands for the position in the clip.
    """

    path: Path
    truth: Truth | None = None
    size: Size | None = None
    id: str | None = None
    frame: int | None = None


@dataclass(frozen=True)
class Clip:
    """The source of one sequence: a still, the frames of a video, or a video file.

    A labelled video file has a picture for each labelled frame. `id` is COCO's video id. `rate` is
    the number of frames in a second, if the labels or the user state one.
    """

    name: str
    pictures: list[Picture] = field(default_factory=list)
    video: Path | None = None
    id: str | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", printable(self.name))

    @property
    def files(self) -> list[Path]:
        return [self.video] if self.video else [picture.path for picture in self.pictures]

    @property
    def frame_numbers(self) -> list[int]:
        """Which frame of the video each picture is, counted from 0."""
        return [n if p.frame is None else p.frame for n, p in enumerate(self.pictures)]


@dataclass(frozen=True)
class Dataset:
    """Clips and their classes, which are None without labels. `moving` clips are videos.

    `class_ids` are COCO's category ids, in the order of `classes`. `notes` are sentences for the
    user about what was chosen or left out. With `any_class`, the labelled objects have no class,
    so a detection of any class can find one. Without `tracked`, the labels of a video do not say
    which boxes are the same object, so accuracy can be measured but the stability error cannot.
    """

    path: Path
    clips: list[Clip]
    classes: tuple[str, ...] | None = None
    moving: bool = False
    class_ids: tuple[str, ...] | None = None
    label_files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    any_class: bool = False
    tracked: bool = True

    def noting(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *map(printable, notes)))

    def noting_plain_shapes(self) -> "Dataset":
        """Say so if objects of this video are in no track, which a negative id stands for."""
        counted = (truth.ids[truth.roles == Role.OBJECT.value] for truth in self._truths())
        plain = np.concatenate([[], *counted]) < 0
        if not plain.any():
            return self
        need = "The stability error (SE) needs tracks, which follow an object from frame to frame"
        if plain.all():
            return replace(self, tracked=False).noting(
                f"{need}. The labels are plain shapes, so they are used only for accuracy."
            )
        return self.noting(
            f"{need}. {plain.sum():,} of the {len(plain):,} labelled boxes are plain shapes,"
            " which count only for accuracy."
        )

    def without_labels(self) -> "Dataset":
        clips = [
            replace(clip, pictures=[replace(p, truth=None, size=None) for p in clip.pictures])
            for clip in self.clips
        ]
        return replace(
            self, clips=clips, classes=None, class_ids=None, any_class=False, tracked=True
        )

    def as_scored(self, detections: Detections) -> Detections:
        """The detections as the measures must see them, after they have been steadied."""
        if not self.any_class:
            return detections
        return detections.with_values(labels=np.zeros_like(detections.labels))

    def labelled_as(self, classes: Sequence[str] | None) -> "Dataset":
        """Number the labels as a detector with these classes does, and drop those that it lacks.

        A detector whose classes have no names (None) is taken to number them as the data set does.
        """
        if classes is None or self.any_class:
            return self
        numbers = self._numbers_in(classes)

        def relabel(picture: Picture) -> Picture:
            assert picture.truth is not None
            truth = replace(picture.truth, labels=numbers[picture.truth.labels])
            return replace(picture, truth=truth[truth.labels >= 0])

        clips = [replace(c, pictures=[relabel(p) for p in c.pictures]) for c in self.clips]
        relabelled = replace(self, clips=clips, classes=tuple(classes), class_ids=None)
        if self._has_objects() and not relabelled._has_objects():
            raise InputError(
                f"{self.path}: there is nothing to score, because all of its objects are in classes"
                f" that the detector does not have ({first_few(self.unknown_to(classes))})"
            )
        return relabelled

    def unknown_to(self, classes: Sequence[str] | None) -> list[str]:
        """The classes of the data set that a detector with these classes does not have."""
        if classes is None or self.any_class:
            return []
        return [name for name, n in zip(self.classes or (), self._numbers_in(classes)) if n < 0]

    def label_numbers(self, names: Sequence[str]) -> Array:
        """The data set's label for each of these class names, or -1 where it has no such class."""
        if self.any_class:
            return np.zeros(len(names), np.int64)
        return _numbers(names, self.classes or ())

    def check_objects(self) -> None:
        """Refuse labels that leave nothing to score, and say why."""
        if self.classes is None or self._has_objects():
            return
        empty = np.concatenate([[], *(area(truth.boxes) == 0 for truth in self._truths())]) > 0
        roles = np.concatenate([[], *(truth.roles for truth in self._truths())])[~empty]
        counts = {"with a width or height that is zero or negative": empty.sum()}
        counts |= {why: (roles == role).sum() for role, why in _WHY_NOT_SCORED.items()}
        reasons = "; ".join(f"{count:,} {why}" for why, count in counts.items() if count)
        cause = f"none of its boxes counts ({reasons})" if reasons else "it has no labelled boxes"
        message = f"{self.path}: there is nothing to score, because {cause}."
        raise InputError(" ".join([message, *self.notes]))

    def _truths(self) -> Iterator[Truth]:
        return (p.truth for clip in self.clips for p in clip.pictures if p.truth)

    def _has_objects(self) -> bool:
        return any((truth.roles == Role.OBJECT).any() for truth in self._truths())

    def _numbers_in(self, classes: Sequence[str]) -> Array:
        own = self.classes or ()
        real = [number for number, name in enumerate(classes) if name != BACKGROUND]
        one_class = len(set(map(canonical_name, own))) == len(real) == 1
        if one_class and classes[real[0]] == unnamed_class(real[0]):
            return np.full(len(own), real[0])
        numbers = _numbers(own, classes)
        if not (numbers >= 0).any():
            raise InputError(
                f"{self.path}: none of its classes ({first_few(own)}) is among the detector's"
                f" ({first_few(classes)}). Give the detector's class names with --classes,"
                " or measure without labels by passing --labels none"
            )
        return numbers


def stills(path: Path, pictures: list[Picture], classes: Sequence[str] | None) -> Dataset:
    if not pictures:
        raise InputError(f"{path}: no images were found")
    clips = [Clip(picture.path.name, [picture]) for picture in pictures]
    return Dataset(path, clips, None if classes is None else tuple(classes))


def unnamed_class(number: int | str) -> str:
    return f"class {number}"


def distinct_names(
    names: Sequence[str], ids: Iterable[object], pictures: Iterable[Picture]
) -> tuple[str, ...]:
    """Add its id to a name that another class with labels has too, so that each keeps its row."""
    used = {label for p in pictures if p.truth is not None for label in p.truth.labels.tolist()}
    owners: dict[str, set[int]] = {}
    for label in used:
        owners.setdefault(names[label], set()).add(label)
    return tuple(
        f"{name} (id {key})" if owners.get(name, set()) - {label} else name
        for label, (name, key) in enumerate(zip(names, ids))
    )


def canonical_name(name: str) -> str:
    """A class name in the form in which it is compared with others."""
    name = unicodedata.normalize("NFKC", re.sub(r" \(id .+\)$", "", name))
    name = " ".join(name.casefold().replace("_", " ").split())
    return _SYNONYMS.get(name, name)


def _numbers(names: Sequence[str], among: Sequence[str]) -> Array:
    """The position of each name in `among`, or -1. An unnamed class stands for its own number."""
    exact = {name: number for number, name in enumerate(among)}
    similar = {unnamed_class(number): number for number in range(len(among))}
    similar |= {canonical_name(name): number for number, name in enumerate(among)}
    return np.array([exact.get(n, similar.get(canonical_name(n), -1)) for n in names], np.int64)
