"""MOTChallenge folders, label files and result files.

A row is `frame, id, left, top, width, height`, then up to four more: for results a score; for
labels a flag that says whether the row counts, a class and a visibility.
"""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import MAX_BOXES_IN_FRAME, MAX_FRAMES, InputError, check_limit
from ..core.frames import Role, Truth
from .dataset import Clip, Dataset, Picture
from .files import listing, number, read_lines, whole_number
from .images import IMAGE_SUFFIXES

_COLUMNS = ("frame", "id", "left", "top", "width", "height", "column 7", "column 8")
_HEADER = ("frame|^f|time|image", "id|track|obj", "left|x", "top|y", "w", "^h|height|_h")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's #REF! is a spoilt row
_PEDESTRIAN, _VEHICLE, _LAST_CLASS = 1, 6, 13
_DISTRACTORS = [2, 7, 8, 12]  # person on a vehicle, static person, distractor, reflection


class _Table(NamedTuple):
    places: list[str]
    frames: Array
    ids: Array
    boxes: Array
    seventh: Array
    classes: Array
    width: int

    def rows_by_frame(self, first: int, length: int) -> list[Array]:
        late = np.flatnonzero(self.frames >= first + length)
        if len(late):
            where, frame = self.places[late[0]], self.frames[late[0]]
            raise InputError(f"{where}: frame {frame} is past the video's {length} frames")
        order = np.argsort(self.frames, kind="stable")
        groups = np.split(order, np.searchsorted(self.frames[order], first + np.arange(1, length)))
        for rows in groups:
            if len(rows):
                check_limit(len(rows), MAX_BOXES_IN_FRAME, "boxes", self.places[rows[-1]])
        return groups


def find_label_files(folder: Path) -> list[Path]:
    """`gt.txt` of a sequence, of each sequence in a split, or of a download's training split."""
    patterns = ["gt/gt.txt", "*/gt/gt.txt", "train/*/gt/gt.txt"]
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), [])


def read_mot(path: Path, label_files: list[Path]) -> Dataset:
    return Dataset(path, [MotFile(file).clip for file in label_files], ("person",), moving=True)


class MotFile:
    """One sequence's label file: its `clip`, and the means to read results that refer to it."""

    def __init__(self, path: Path) -> None:
        table = _read_table(path)
        if not table.places:
            raise InputError(f"{path}: holds no labels")
        folder = path.absolute().parent.parent if path.parent.name == "gt" else path
        images = listing(folder / "img1", IMAGE_SUFFIXES)
        self._first = min(table.frames.min(), 1)
        labelled = table.frames.max() - self._first + 1
        self._length = max(labelled, _stated_length(folder / "seqinfo.ini"))
        files = _frame_files(images, folder, self._length)
        self._length = len(files)
        roles = _roles(table, crowded="MOT20" in folder.name)
        ids = np.unique(table.ids, return_inverse=True)[1]
        pictures = []
        for file, rows in zip(files, table.rows_by_frame(self._first, self._length)):
            _check_unique(table, rows[roles[rows] == Role.OBJECT])
            truth = Truth.of(table.boxes[rows], ids=ids[rows], roles=roles[rows])
            pictures.append(Picture(file, truth))
        self.clip = Clip(folder.name, pictures)

    def read_results(self, path: Path) -> list[Detections]:
        table = _read_table(path)
        first = 0 if 0 in table.frames else 1
        if first and self._first == 0 and table.places and table.frames.max() < self._length:
            # They may count from 0, as the labels do, and have found nothing in that frame.
            if table.frames.max() < self._length - 1:
                raise InputError(
                    f"{path}: can't tell whether its frames count from 0, as the labels' do, or"
                    " from 1, for it reaches neither end of the video. Count both files from 1"
                )
            first = 0
        return [
            Detections(table.boxes[rows], table.seventh[rows], np.zeros(len(rows), np.int64))
            for rows in table.rows_by_frame(first, self._length)
        ]


def _read_table(path: Path) -> _Table:
    places: list[str] = []
    rows: list[list[float]] = []
    width = 0
    for where, line in read_lines(path):
        fields = _fields(line)
        if not fields or _COMMENT.match(line):
            continue
        if not rows and not any(re.fullmatch(r"[-+.\d]+", field) for field in fields[:6]):
            _check_header(fields, where)
            continue
        width = width or len(fields)
        if not 6 <= len(fields) <= 10 or len(fields) != width:
            expected = f"{width}, as above" if rows else "6 to 10"
            raise InputError(f"{where}: has {len(fields)} columns; expected {expected}")
        frame, track = (whole_number(f, name, where) for f, name in zip(fields[:2], _COLUMNS))
        if frame < 0:
            raise InputError(f"{where}: frames count from 0 or 1; got {frame}")
        check_limit(frame, MAX_FRAMES, "frames", where)
        rest = [number(field, name, where) for field, name in zip(fields[2:], _COLUMNS[2:])]
        rows.append([frame, track, *rest, *[1, -1][len(rest) - 4 :]])
        places.append(where)
    values = np.reshape(np.array(rows, float), (-1, 8))
    corner = values[:, 2:4] - 1  # MOT's first pixel is (1, 1)
    boxes = np.hstack([corner, corner + values[:, 4:6]])
    frames, ids, *_, seventh, classes = values.T
    return _Table(places, frames.astype(int), ids, boxes, seventh, classes, width)


def _fields(line: str) -> list[str]:
    # Where semicolons or tabs part the columns, a comma is a decimal point.
    delimiter = next((d for d in ";\t," if d in line.replace(",\t", ",")), " ")
    cells = next(csv.reader([line[:4096]], delimiter=delimiter, skipinitialspace=True))
    fields = [cell.strip().replace(",", ".") for cell in cells]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _check_header(fields: list[str], where: str) -> None:
    if len(fields) < 6:  # a title
        return
    for name, pattern, meant in zip(fields, _HEADER, _COLUMNS):
        if not re.search(pattern, name.lower()):
            raise InputError(
                f"{where}: column {name!r:.40} stands where MOT has {meant};"
                f" the columns must be {', '.join(_COLUMNS[:6])}"
            )


def _roles(table: _Table, crowded: bool) -> Array:
    """MOTChallenge's rules: only flagged pedestrians count, and look-alikes excuse a detection."""
    classes = table.classes
    valid = np.isin(classes, np.arange(1, _LAST_CLASS + 1))
    if not valid.all():
        # MOT15 has a world position, or -1, where later sets have the class.
        if table.width < 10 and (classes > 0).any():
            row = int(np.argmin(valid))
            raise InputError(f"{table.places[row]}: {classes[row]:g} is not a MOT class (1 to 13)")
        classes = np.full(len(classes), _PEDESTRIAN)
    roles = np.where((classes == _PEDESTRIAN) & (table.seventh != 0), Role.OBJECT, Role.SCENERY)
    roles[np.isin(classes, _DISTRACTORS + [_VEHICLE] * crowded)] = Role.DISTRACTOR
    return roles


def _check_unique(table: _Table, rows: Array) -> None:
    _, firsts = np.unique(table.ids[rows], return_index=True)
    for row in np.delete(rows, firsts)[:1]:
        raise InputError(f"{table.places[row]}: id {table.ids[row]:g} stands twice in one frame")


def _stated_length(info: Path) -> int:
    for where, line in read_lines(info) if info.is_file() else []:
        key, _, value = line.partition("=")
        if key.strip().lower() == "seqlength":
            length = whole_number(value, "seqLength", where)
            check_limit(length, MAX_FRAMES, "frames", where)
            return length
    return 0


def _frame_files(images: list[Path], folder: Path, length: int) -> list[Path]:
    """Each frame's image, by its number, so that a missing one does not shift the rest."""
    numbered = {
        int(digits[0]): image for image in images if (digits := re.search(r"\d+$", image.stem))
    }
    first = 0 if 0 in numbered else 1
    end = max(first + length, max(numbered, default=0) + 1)
    check_limit(end - first, MAX_FRAMES, "frames", folder)
    return [numbered.get(n, folder / "img1" / f"{n:06}.jpg") for n in range(first, end)]
