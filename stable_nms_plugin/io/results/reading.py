"""What the readers of all formats share."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from ...core.boxes import Array, Size
from ...core.detections import Detections, Field, Kind
from ...core.errors import MAX_BOXES_IN_FRAME, MAX_FRAMES, InputError, check_limit
from ...core.frames import Frame
from ...core.skeletons import skeleton_of
from ..dataset import Clip
from ..files import number, whole_number
from ..syntax.coco_entries import key
from ..syntax.mot_rows import NO_VALUE


class Row(NamedTuple):
    """One detection of a file. `points` has `x, y, confidence` for each keypoint."""

    where: str
    box: Sequence[float]
    score: float | None = None
    class_name: str | None = None
    class_number: int | None = None
    track: object = None
    points: Array | None = None
    segmentation: object = None


class ResultFile:
    """Detections of one or more videos, as a file holds them.

    The field `rows` gives the position of each detection in the file, and the field
    `segmentations` its mask in one of COCO's forms.

    Attributes:
        frames: For each of `clips`, the frames that the file mentions, in order.
        classes: The class of each label as text: its name, or else its number, or `NO_VALUE`.
        class_names: The name that the file gives to each of `classes`, where it gives one.
        class_numbers: The number that the file gives to each of `classes`, where it gives one.
        first: The number that the file gives to the frame with the index 0.
        first_is_certain: False if the file might count from 0 although it has no frame 0.
        lists_empty_frames: Whether the frames in which nothing was found are mentioned too.
        notes: Sentences for the user about what was assumed or left out.
    """

    has_scores = first_is_certain = True
    lists_empty_frames = False
    first = 1

    def __init__(self, path: Path) -> None:
        self.path = path
        self.clips: list[Clip] = []
        self.frames: list[list[Frame]] = []
        self.classes: list[str] = []
        self.class_names: list[str | None] = []
        self.class_numbers: list[int | None] = []
        self.notes: list[str] = []
        self._places: list[str] = []

    @property
    def states_length(self) -> bool:
        """Whether the last of `frames` is the last frame of its video."""
        return self.lists_empty_frames

    def place(self, row: int) -> str:
        """Where a detection stands, for a message."""
        return self._places[row]

    def extras(self, row: int, index: int) -> dict[str, Any]:
        """The columns or keys that we do not know, for a copy of a detection in this frame."""
        return {}

    def can_rewrite(self, suffix: str) -> bool:
        """Whether an output with this suffix is a copy of this file, which `rewrite` makes."""
        return False

    def rewrite(self, file: TextIO, videos: Iterable[Iterable[Frame]]) -> None:
        """Write each clip's new detections into copies of the rows that they came from."""
        raise NotImplementedError

    def check_ids_differ(self) -> None:
        for found in (frame.detections for frames in self.frames for frame in frames):
            seen = set()
            for row, track in zip(found.rows, [] if found.ids is None else found.ids.tolist()):
                if track >= 0 and track in seen:
                    raise InputError(f"{self.place(row)}: id {track} appears twice in one frame")
                seen.add(track)

    def _collect(self, rows: Sequence[Row]) -> Detections:
        """All detections of the file, whose classes become `classes`."""
        self.has_scores = not rows or any(row.score is not None for row in rows)
        for row in rows if self.has_scores else ():
            if row.score is None:
                raise InputError(f"{row.where}: has no score, although other boxes have one")
        self._places = [row.where for row in rows]
        kinds: dict[tuple[str | None, int | None], int] = {}
        codes = [kinds.setdefault((row.class_name, row.class_number), len(kinds)) for row in rows]
        return detections_of(rows, self._set_classes(list(kinds))[codes])

    def _set_classes(self, kinds: list[tuple[str | None, int | None]]) -> Array:
        """The label of each name and number. A name may be spelled in several ways, or left out."""
        named = {n: name for name, n in reversed(kinds) if name and n is not None}
        known: dict[tuple[str, int | None], int] = {}
        labels = []
        for given, n in kinds:
            given = given or (None if n is None else named.get(n))
            name = given or (NO_VALUE if n is None else str(n))
            labels.append(known.setdefault((spelling(name), n), len(known)))
            if len(known) > len(self.classes):
                self.classes.append(name.strip())
                self.class_names.append(given and given.strip())
                self.class_numbers.append(n)
        return np.array(labels, np.int32)

    def _add_clip(
        self,
        clip: Clip,
        found: Detections,
        indices: Array,
        size: Size | None = None,
        listed: Iterable[Frame] = (),
    ) -> None:
        """Add a video, given the index of each detection's frame, and any frames that it lists."""
        if (np.diff(indices) < 0).any():
            order = np.argsort(indices, kind="stable")
            found, indices = found[order], indices[order]
        sequence, nothing = len(self.clips), found[:0]
        frames = {f.index: replace(f, sequence=sequence, detections=nothing) for f in listed}
        starts = np.flatnonzero(np.diff(indices, prepend=-1)).tolist()
        for start, end in zip(starts, [*starts[1:], len(found)]):
            index, some = int(indices[start]), found[start:end]
            if len(some) > MAX_BOXES_IN_FRAME:
                check_limit(len(some), MAX_BOXES_IN_FRAME, "boxes", self.place(some.rows[-1]))
            known = frames.get(index)
            frames[index] = (
                known.with_detections(some)
                if known
                else Frame(sequence, index, None, some, 0, size)
            )
        self.clips.append(clip)
        self.frames.append([frames[index] for index in sorted(frames)])


def detections_of(rows: Sequence[Row], labels: Sequence[int] | Array) -> Detections:
    masks = np.fromiter((row.segmentation or None for row in rows), object, len(rows))
    return Detections(
        np.reshape([row.box for row in rows], (-1, 4)).astype(float),
        [1.0 if row.score is None else row.score for row in rows],
        np.asarray(labels, np.int64),
        rows=np.arange(len(rows)),
        ids=track_numbers([row.track for row in rows]),
        keypoints=_stacked_points(rows),
        segmentations=Field(masks, Kind.LEADER) if any(masks) else None,
    )


def spelling(name: str) -> str:
    """A name without the differences that typing or an operating system brings in."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def point_order(names: Iterable[str]) -> list[str]:
    """Keypoints in the order of their skeleton, if they have its names."""
    given = list(names)
    known = skeleton_of(len(given)).names
    return list(known) if set(known) == set(given) else given


def track_numbers(tracks: Sequence[object]) -> Array | None:
    """Each track's own number, or numbers from 1 if some are text. -1 stands for none."""
    keys = [NO_VALUE if track in (None, "") else key(track) for track in tracks]
    if set(keys) <= {NO_VALUE}:
        return None
    if all(one == NO_VALUE or (one.isdecimal() and len(one) < 19) for one in keys):
        return np.array(list(map(int, keys)), np.int64)
    numbers = {NO_VALUE: -1}
    return np.array([numbers.setdefault(one, len(numbers)) for one in keys], np.int64)


def frame_number(value: object, what: str, where: str, first: int = 0) -> int:
    frame = whole_number(value, what, where)
    if frame < first:
        raise InputError(f"{where}: frames count from {first or '0 or 1'}; got {frame}")
    check_limit(frame, MAX_FRAMES, "frames", where)
    return frame


def optional_number(entry: Mapping[str, Any], name: str, where: str) -> float | None:
    return None if entry.get(name) in (None, "") else number(entry[name], name, where)


def optional_whole_number(entry: Mapping[str, Any], name: str, where: str) -> int | None:
    return None if entry.get(name) in (None, "") else whole_number(entry[name], name, where)


def size_in(entry: Mapping[str, Any], where: str) -> Size | None:
    width, height = (int(optional_number(entry, s, where) or 0) for s in ("width", "height"))
    return (width, height) if width > 0 and height > 0 else None


def points_from(values: Array) -> Array:
    """`(N, K, 3)` keypoints, without their confidences if no point has one."""
    return values[..., :2] if np.isnan(values[..., 2]).all() else values


def with_rows(frames: Iterable[Frame]) -> Iterator[Frame]:
    return (frame for frame in frames if len(frame.detections))


def _stacked_points(rows: Sequence[Row]) -> Array | None:
    """The keypoints, if all detections that have any have the same number of them."""
    shapes = {row.points.shape for row in rows if row.points is not None}
    if len(shapes) != 1:
        return None
    missing = np.full(shapes.pop(), np.nan)
    return points_from(np.array([missing if row.points is None else row.points for row in rows]))
