"""What the writers of all formats share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, TextIO
from weakref import WeakKeyDictionary

import numpy as np

from ...core.boxes import Array, Size, extent
from ...core.detections import Detections, Kind, located
from ...core.frames import Frame
from ...core.masks import to_rle
from ..dataset import Clip, unnamed_class
from ..files import printable

PIXEL_DECIMALS, SCORE_DECIMALS, TIME_DECIMALS = 3, 5, 6
#: A larger class number is an id, and not a place in a list of classes.
MOST_CLASSES = 100_000
_BOOKKEEPING = ("ids", "indices", "rows")  # fields that have a column of their own, or none
# Several formats may need a frame's masks, and an idle camera gives the same ones again.
_encoded = WeakKeyDictionary[Detections, list[dict[str, object] | None]]()


class Writer(ABC):
    """Writes the frames of one video, in memory that does not grow with its length.

    `add` takes each frame in order, also the empty ones. `close` completes the content, and must
    always be called. The caller opens and closes the file itself.
    """

    suffix: ClassVar[str]
    #: False if the file can be read after each of its lines.
    must_be_closed: ClassVar[bool] = False
    #: Whether people correct the file, so that it is to have only the boxes that are shown.
    is_for_correcting: ClassVar[bool] = False
    holds_masks: ClassVar[bool] = False

    def __init__(self, file: TextIO, clip: Clip, classes: Sequence[str] | None) -> None:
        self._file, self._clip = file, clip
        self._classes = dict(enumerate(map(printable, classes or ())))
        pictures = () if clip.video else zip(clip.frame_numbers, clip.pictures)
        self._file_names = {n: printable(p.path.name) for n, p in pictures if p.path.name}

    @abstractmethod
    def add(self, frame: Frame) -> None: ...

    def close(self) -> None:
        self._file.flush()

    def _class_names(self, found: Detections) -> list[str]:
        return [self._classes.setdefault(n, unnamed_class(n)) for n in labels_of(found)]


def labels_of(found: Detections) -> list[int]:
    return found.labels.astype(int).tolist()


def ids_of(found: Detections) -> list[int | None]:
    """An object that has no id yet has -1. They are None if nothing gives ids."""
    return [None] * len(found) if found.ids is None else found.ids.astype(int).tolist()


def time_of(frame: Frame) -> float | None:
    return None if frame.time is None else round(float(frame.time), TIME_DECIMALS)


def points_of(found: Detections) -> list[list[list[float | None]]]:
    """`x, y, confidence` for each point of each box, with None for what is not known."""
    if found.points is None:
        return [[] for _ in range(len(found))]
    known = np.full((*found.points.shape[:2], 3), np.nan)
    known[..., : found.points.shape[2]] = found.points
    known[..., :2] = known[..., :2].round(PIXEL_DECIMALS)
    known[~located(found.points), :2] = np.nan
    return np.where(np.isfinite(known), known.round(SCORE_DECIMALS), np.array(None)).tolist()


def extras_of(found: Detections) -> list[dict[str, Any]]:
    """Each box's further values: its own fields, and what a result file said that we don't know."""
    given = found.get("extras")
    extras = [{}] * len(found) if given is None else given.tolist()
    written = {*_BOOKKEEPING, found.name_of(Kind.POINTS)}
    for name, field in found.fields.items():
        if (
            name not in written
            and field.kind is not Kind.MASK
            and field.values.dtype.kind in "biufU"
        ):
            extras = [own | {name: value} for own, value in zip(extras, _plain(field.values))]
    return extras


def _plain(values: Array) -> list[Any]:
    """As Python's values, with the digits that they have, and None for what is not a number."""
    if values.dtype.kind != "f":
        return values.tolist()
    return np.where(np.isfinite(values), values.astype(str).astype(float), np.array(None)).tolist()


def segmentations_of(found: Detections, size: Size | None) -> list[dict[str, object] | None]:
    if not found.has_masks or size is None:
        return [None] * len(found)
    if found not in _encoded:
        _encoded[found] = [
            None if np.isnan(mask[0, 0]) else to_rle(mask, box, size)
            for mask, box in zip(found.masks, found.boxes)
        ]
    return _encoded[found]


def pixel_decimals(found: Detections) -> int:
    """Boxes that are fractions of the picture's size need more decimals than pixels do."""
    return PIXEL_DECIMALS + 4 * bool(np.abs(found.boxes).max(initial=0) < 2)


def objects_of(columns: dict[str, list[Any]], found: Detections) -> list[dict[str, Any]]:
    """For JSON, the values of each box by name, followed by its extras."""
    objects = [dict(zip(columns, values)) for values in zip(*columns.values())]
    return [own | extras | own for own, extras in zip(objects, extras_of(found))]


def corner_and_size(boxes: Array, decimals: int = PIXEL_DECIMALS) -> list[list[float]]:
    return rounded(np.hstack([boxes[:, :2], extent(boxes)]), decimals)


def rounded(values: Array, decimals: int) -> list[Any]:
    return values.astype(np.float64).round(decimals).tolist()
