"""MOT rows, and other tables with a row for each box, whose header names their columns."""

import csv
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, TextIO

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...core.frames import Frame
from ..dataset import Clip
from ..syntax import origins
from ..syntax.mot_columns import AXES, box_columns
from ..syntax.mot_rows import NO_VALUE, MotRows
from ..syntax.tables import cell_text
from .reading import ResultFile, track_numbers, with_rows
from .writing import (
    SCORE_DECIMALS,
    Writer,
    corner_and_size,
    ids_of,
    labels_of,
    pixel_decimals,
    rounded,
)

_NAMED_FORMATS = (".txt", ".json", ".csv", ".xml", ".jsonl")
_ABOUT_THE_FRAME = re.compile(r"time|timestamp|file_?name", re.IGNORECASE)


class MotWriter(Writer):
    """A row is `frame, id, left, top, width, height, score, label, -1, -1`."""

    suffix = ".txt"

    def add(self, frame: Frame) -> None:
        found, number = frame.detections, frame.index + origins.MOT.frame
        boxes = corner_and_size(found.boxes.astype(np.float64) + origins.MOT.pixel)
        self._file.writelines(
            f"{number},{-1 if track is None else track},{x},{y},{w},{h},{score},{label},-1,-1\n"
            for track, (x, y, w, h), score, label in zip(
                ids_of(found), boxes, rounded(found.scores, SCORE_DECIMALS), labels_of(found)
            )
        )


class TableResults(ResultFile):
    """One video. Frames count from 1, unless the file has a frame 0."""

    def __init__(self, rows: MotRows) -> None:
        super().__init__(rows.path)
        _check_columns(rows)
        self._table, self._columns, self._header = rows.table, rows.columns, rows.header
        self._repeats = _repeated_box_columns(rows)
        self._pixel, self.has_scores = rows.origin.pixel, "score" in rows.columns
        labels = self._read_classes(rows)
        self._row_labels = np.empty_like(labels)
        self._row_labels[rows.order] = labels
        self.first = int(rows.frames.min(initial=rows.origin.frame))
        self.first_is_certain = self.first == 0
        # Some programs write one id, such as 0, for all boxes that have none.
        shared = len(rows.id_names) == 1 and not np.diff(rows.frames).all()
        ids = None if shared else track_numbers(rows.id_names)
        self._has_ids = ids is not None
        found = Detections(rows.boxes, rows.scores, labels, rows=rows.order)
        found = found.with_values(ids=None if ids is None else ids[rows.ids])
        self._add_rows(found, rows.frames - self.first)

    def place(self, row: int) -> str:
        return self._table.place(int(row))

    def extras(self, row: int, index: int) -> dict[str, Any]:
        cells = zip(self._header, self._source_cells(row, index))
        return {
            name: _value(cell)
            for position, (name, cell) in enumerate(cells)
            if name and position not in self._columns.values() and position not in self._repeats
        }

    def can_rewrite(self, suffix: str) -> bool:
        return suffix == self.path.suffix.lower() or suffix not in _NAMED_FORMATS

    def rewrite(self, file: TextIO, videos: Iterable[Iterable[Frame]]) -> None:
        file.writelines(f"{line}\n" for line in self._table.preamble.values())
        writer = csv.writer(file, delimiter=self._table.delimiter, lineterminator="\n")
        for frame in (frame for frames in videos for frame in with_rows(frames)):
            texts_of = self._changes(frame)
            changes = {self._columns[n]: v for n, v in texts_of.items() if n in self._columns}
            changes |= {position: texts_of[part] for position, part in self._repeats.items()}
            found = frame.detections
            for row, label, *texts in zip(found.rows.tolist(), found.labels, *changes.values()):
                cells = self._source_cells(row, frame.index)
                if label != self._row_labels[row]:
                    model = self._table.split(self._lines[self._class_rows[label]])
                    for name in self._columns.keys() & {"class", "class number"}:
                        cells[self._columns[name]] = model[self._columns[name]]
                for position, text in zip(changes, texts):
                    cells[position] = text
                writer.writerow(cells)

    def _read_classes(self, rows: MotRows) -> Array:
        count = len(rows.number_names)
        codes = rows.classes * count + rows.numbers
        used, kinds = np.unique(codes), []
        for code in used.tolist():
            name, number = rows.class_names[code // count], rows.number_names[code % count]
            number = name if "class number" not in rows.columns else number
            is_number = name.isdecimal() and not rows.has_class_names
            text = None if name == NO_VALUE or is_number else name
            kinds.append((text, int(number) if number.isdecimal() else None))
        return self._set_classes(kinds)[np.searchsorted(used, codes)]

    def _add_rows(self, found: Detections, indices: Array) -> None:
        self._add_clip(Clip(self.path.stem), found, indices)

    def _changes(self, frame: Frame) -> dict[str, list[str]]:
        """The new cells of a frame's rows, by the meaning of their columns."""
        found = frame.detections
        parts = _box_parts(found.boxes + self._pixel)
        numbers = {part: rounded(values, pixel_decimals(found)) for part, values in parts.items()}
        numbers["score"] = rounded(found.scores, SCORE_DECIMALS)
        used = {*self._columns, *self._repeats.values()}
        cells = {n: list(map(self._table.cell, v)) for n, v in numbers.items() if n in used}
        cells["frame"] = [str(frame.index + self.first)] * len(found)
        if not self._has_ids:
            cells["id"] = [NO_VALUE if one is None else str(one) for one in ids_of(found)]
        return cells

    def _source_cells(self, row: int, index: int) -> list[str]:
        """The cells of a row. Those that describe a frame are taken from the frame it is now in."""
        cells = self._table.split(self._lines[row])
        if self._frame_columns and index in self._first_rows:
            neighbour = self._table.split(self._lines[self._first_rows[index]])
            for position in self._frame_columns:
                cells[position] = neighbour[position]
        elif "file_name" in self._header:
            cells[self._header.index("file_name")] = ""
        return cells

    @cached_property
    def _lines(self) -> list[str]:
        return list(self._table.rows())

    @cached_property
    def _frame_columns(self) -> list[int]:
        names = self._header[: len(self._table.first_row)]
        return [n for n, name in enumerate(names) if _ABOUT_THE_FRAME.fullmatch(name)]

    @cached_property
    def _first_rows(self) -> dict[int, int]:
        return {frame.index: frame.detections.rows[0] for frame in with_rows(self.frames[0])}

    @cached_property
    def _class_rows(self) -> Array:
        """For each label, a row that shows how the file writes it."""
        return np.unique(self._row_labels, return_index=True)[1]


def _box_parts(corners: Array) -> dict[str, Array]:
    """The edges, the centres and the sizes of boxes, by their names in `AXES`."""
    parts: dict[str, Array] = {}
    for axis, names in enumerate(AXES):
        low, high = corners[:, axis], corners[:, axis + 2]
        parts |= zip(names, [low, high, (low + high) / 2, high - low])
    return parts


def _repeated_box_columns(rows: MotRows) -> dict[int, str]:
    """The further columns that describe the same boxes to within a pixel, and what each holds."""
    parts, repeats = _box_parts(rows.boxes + rows.origin.pixel), {}
    for position, part in box_columns(rows.header[: len(rows.table.first_row)]).items():
        if position not in rows.columns.values():
            with suppress(InputError):  # it holds something other than numbers
                values = rows.table.read({part: position}, {})[0][part][rows.order]
                if np.allclose(values, parts[part], rtol=0, atol=_rounding(rows.boxes)):
                    repeats[position] = part
    return repeats


def _rounding(boxes: Array) -> float:
    return 1.0 if np.abs(boxes).max() > 2 else 0.001  # the second for fractions of the picture


def _value(cell: str) -> object:
    """A cell as a number, a truth value or a list, unless it would lose something, as 007 would."""
    if cell in ("True", "False"):
        return cell == "True"
    if re.fullmatch(r"\[[][\d., e+nul-]*\]", cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})", cell):
        return int(cell)
    return (
        float(cell)
        if re.fullmatch(r"-?((0|[1-9]\d{0,14})\.\d+|\d(\.\d+)?e-\d\d)", cell)
        else cell_text(cell)
    )


def _check_columns(rows: MotRows) -> None:
    """Refuse a file whose columns cannot mean what their positions say."""
    if len(rows) and not (rows.boxes[:, 2:] > rows.boxes[:, :2]).all(1).any():
        raise InputError(
            f"{rows.path}: every box has a width or height that is zero or negative. Columns 3 to"
            " 6 must be left, top, width and height, unless a header names them"
        )
    fractions = [name for name in rows.class_names if re.fullmatch(r"-?\d+\.\d+", name)]
    if fractions and not rows.has_class_names:
        if (rows.scores == rows.scores.round()).all():
            raise InputError(
                f"{rows.path}: cannot tell which column is the score. The seventh has whole"
                f" numbers, and the class column has {fractions[0]}. Add a header that names the"
                " columns, such as frame,id,left,top,width,height,class,score"
            )
        rows.drop_classes()
