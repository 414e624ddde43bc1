"""A table for pandas and spreadsheets, with a header and a row for each box."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import TextIO

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...core.frames import Frame
from ...core.skeletons import skeleton_of
from ..dataset import Clip
from ..syntax import origins
from ..syntax.mot_columns import CORNERS_FROM_0
from ..syntax.mot_rows import MotRows
from ..syntax.tables import text_cell
from .mot import TableResults
from .reading import point_order, points_from
from .writing import (
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Writer,
    extras_of,
    ids_of,
    labels_of,
    points_of,
    rounded,
    time_of,
)

_COLUMNS = ("frame", "time", "track_id", "class_id", "class_name", "score", *CORNERS_FROM_0)
_POINT_PARTS = ("x", "y", "confidence")


class CsvWriter(Writer):
    """The header waits for the first box, which shows what keypoints there are."""

    suffix = ".csv"

    def __init__(self, file: TextIO, clip: Clip, classes: Sequence[str] | None) -> None:
        super().__init__(file, clip, classes)
        self._table = csv.writer(file, lineterminator="\n")
        self._point_count: int | None = None
        self._extras: list[str] = []

    def add(self, frame: Frame) -> None:
        found, number = frame.detections, frame.index + origins.CSV.frame
        if not len(found):
            return
        count = 0 if found.points is None else found.points.shape[1]
        if self._point_count is None:
            self._start(count, extras_of(found)[0])
        elif count not in (0, self._point_count):
            raise InputError(
                f"{self._clip.name}, frame {number}: its boxes have {count} keypoints, but earlier"
                f" ones have {self._point_count}. A CSV file needs the same points in each row"
            )
        source = [text_cell(self._file_names.get(frame.index, ""))] if self._file_names else []
        no_points = [None] * 3 * (self._point_count or 0)
        for track, label, name, score, box, points, extras in zip(
            ids_of(found),
            labels_of(found),
            map(text_cell, self._class_names(found)),
            rounded(found.scores, SCORE_DECIMALS),
            rounded(found.boxes, PIXEL_DECIMALS),
            points_of(found),
            extras_of(found),
        ):
            cells = [value for point in points for value in point] or no_points
            further = (_cell(extras.get(column)) for column in self._extras)
            self._table.writerow(
                [number, time_of(frame), track, label, name, score, *box, *source, *cells, *further]
            )

    def close(self) -> None:
        if self._point_count is None:
            self._start(0, {})
        super().close()

    def _start(self, point_count: int, extras: Iterable[str]) -> None:
        self._point_count = point_count
        names = skeleton_of(point_count).names
        points = [f"{name}_{part}" for name in names for part in _POINT_PARTS]
        own = [*_COLUMNS, *(["file_name"] if self._file_names else []), *points]
        self._extras = [name for name in extras if name not in own]
        self._table.writerow([*own, *map(text_cell, self._extras)])


def is_our_csv(rows: MotRows) -> bool:
    return {"frame", "track_id", *CORNERS_FROM_0} <= set(rows.names)


class CsvResults(TableResults):
    """A table that we wrote, which has times and keypoints too."""

    def __init__(self, rows: MotRows) -> None:
        header = rows.names[: len(rows.table.first_row)]
        stems = [name.removesuffix("_x") for name in header if name.endswith("_x")]
        stems = [s for s in stems if all(f"{s}_{part}" in header for part in _POINT_PARTS)]
        self._points = [f"{stem}_{part}" for stem in point_order(stems) for part in _POINT_PARTS]
        self._further = {n: header.index(n) for n in ("time", *self._points) if n in header}
        super().__init__(rows)
        self.first_is_certain = True

    def _add_rows(self, found: Detections, indices: Array) -> None:
        self._columns = self._columns | self._further
        listed = []
        if self._further:
            blanks = dict.fromkeys(self._further, np.nan)
            values = self._table.read(self._further, {}, blanks)[0][found.rows]
            if self._points:
                points = np.column_stack([values[name] for name in self._points])
                found = found.with_values(keypoints=points_from(points.reshape(len(found), -1, 3)))
            if "time" in self._further:
                times = dict(zip(indices.tolist(), values["time"].tolist()))
                listed = [Frame(0, n, None, time=t) for n, t in times.items() if np.isfinite(t)]
        self._add_clip(Clip(self.path.stem), found, indices, listed=listed)

    def _changes(self, frame: Frame) -> dict[str, list[str]]:
        found = frame.detections
        points = [[value for point in box for value in point] for box in points_of(found)]
        numbers: dict[str, Iterable[float | None]] = dict(zip(self._points, zip(*points)))
        if frame.time is not None:
            numbers["time"] = [time_of(frame)] * len(found)
        return super()._changes(frame) | {
            name: ["" if value is None else self._table.cell(value) for value in values]
            for name, values in numbers.items()
        }


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return text_cell(value) if isinstance(value, str) else value
