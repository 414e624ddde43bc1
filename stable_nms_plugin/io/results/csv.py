"""A table for pandas and spreadsheets, with a header and a row for each box."""

import csv
from collections.abc import Sequence
from typing import TextIO

from ...core.errors import InputError
from ...core.frames import Frame
from ...core.skeletons import skeleton_of
from ..dataset import Clip
from ..syntax import origins
from ..syntax.mot_columns import CORNERS_FROM_0
from ..syntax.tables import text_cell
from .writing import (
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Writer,
    ids_of,
    labels_of,
    points_of,
    rounded,
    time_of,
)

_COLUMNS = ("frame", "time", "track_id", "class_id", "class_name", "score", *CORNERS_FROM_0)


class CsvWriter(Writer):
    """The header waits for the first box, which shows what keypoints there are."""

    suffix = ".csv"

    def __init__(self, file: TextIO, clip: Clip, classes: Sequence[str] | None) -> None:
        super().__init__(file, clip, classes)
        self._table = csv.writer(file, lineterminator="\n")
        self._point_count: int | None = None

    def add(self, frame: Frame) -> None:
        found, number = frame.detections, frame.index + origins.CSV.frame
        if not len(found):
            return
        count = 0 if found.points is None else found.points.shape[1]
        if self._point_count is None:
            self._start(count)
        elif count not in (0, self._point_count):
            raise InputError(
                f"{self._clip.name}, frame {number}: its boxes have {count} keypoints, but earlier"
                f" ones have {self._point_count}. A CSV file needs the same points in each row"
            )
        source = [text_cell(self._file_names.get(frame.index, ""))] if self._file_names else []
        no_points = [None] * 3 * (self._point_count or 0)
        for track, label, name, score, box, points in zip(
            ids_of(found),
            labels_of(found),
            map(text_cell, self._class_names(found)),
            rounded(found.scores, SCORE_DECIMALS),
            rounded(found.boxes, PIXEL_DECIMALS),
            points_of(found),
        ):
            cells = [value for point in points for value in point] or no_points
            self._table.writerow(
                [number, time_of(frame), track, label, name, score, *box, *source, *cells]
            )

    def close(self) -> None:
        if self._point_count is None:
            self._start(0)
        super().close()

    def _start(self, point_count: int) -> None:
        self._point_count = point_count
        names = skeleton_of(point_count).names
        points = [f"{name}_{part}" for name in names for part in ("x", "y", "confidence")]
        self._table.writerow([*_COLUMNS, *(["file_name"] if self._file_names else []), *points])
