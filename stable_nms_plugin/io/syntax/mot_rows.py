"""The rows of one MOT or CSV file, of labels or of results."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...core.boxes import Array
from ...core.errors import MAX_BOXES_IN_FRAME, MAX_FRAMES, InputError, check_limit
from ..files import first_few
from .mot_columns import AXES, CORNERS_FROM_0, MOT_ORDER, find_columns, find_header
from .origins import CSV, MOT, Origin
from .tables import TextTable, cell_text

NO_VALUE = "-1"
_WORDS = ("id", "class", "class number", "video")


class MotRows:
    """A file's columns as arrays, sorted by frame.

    Args:
        origin: How the file counts pixels. By default, its header shows that.
        has_classes: Whether the eighth of ten columns is a class, whatever follows it.
        blank_score: The score that an empty cell stands for. By default, such a cell is refused.

    Attributes:
        header: The names of the columns as the file writes them, if it does.
        names: The same in lower case, with underscores between their words.
        frames: The frame numbers as the file gives them.
        boxes: `x1, y1, x2, y2`, where the first pixel starts at 0.
        scores: The scores of results or the flags of labels. They are 1 if the file has none.
        ids, classes: Indices into `id_names` and `class_names`, which hold the distinct values
            as text. Where the file gives no value, the text is `NO_VALUE`.
        numbers: The same for the classes' numbers, if these stand beside their names.
        order: The position in the file of each row.
    """

    def __init__(
        self,
        path: Path,
        origin: Origin | None = None,
        has_classes: bool = False,
        blank_score: float | None = None,
    ) -> None:
        self.path, self.table = path, TextTable(path)
        _, self.header = find_header(self.table) or (0, [])
        self.names = [re.sub(r"[\s-]+", "_", name.casefold()) for name in self.header]
        self.origin = origin or (CSV if set(CORNERS_FROM_0) <= set(self.names) else MOT)
        if self.table.first_row:
            self.columns = find_columns(self.table, has_classes)
            words = {name: p for name, p in self.columns.items() if name in _WORDS}
            measures = {n: p for n, p in self.columns.items() if n not in _WORDS}
            blanks = {} if blank_score is None else {"score": blank_score}
            values, texts = self.table.read(measures, words, blanks)
            if len(videos := set(texts.get("video", ()))) > 1:
                raise InputError(
                    f"{path}: has rows of several videos ({first_few(sorted(videos))}) in its"
                    f" column {self.header[self.columns['video']]}. Save each video as a file of"
                    " its own"
                )
        else:
            self._check_is_empty_table()
            self.columns = dict(zip(MOT_ORDER, range(6)))
            values, texts = np.zeros(0, [(n, "f8") for n in self.columns if n != "id"]), {}
        self.order = np.argsort(values["frame"], kind="stable").astype(np.int32)
        self._in_order = bool((self.order[1:] > self.order[:-1]).all())
        self.frames = self._frames(self._sorted(values["frame"]))
        self.boxes = self._boxes(values)
        self.scores = values["score"][self.order] if "score" in self.columns else np.ones(len(self))
        self.ids, self.id_names = self._words("id", values, texts)
        self.classes, self.class_names = self._words("class", values, texts)
        self.numbers, self.number_names = self._words("class number", values, texts)

    def __len__(self) -> int:
        return len(self.order)

    @property
    def has_id(self) -> Array:
        """Which rows have an id. The others have -1 or an empty cell, which links nothing."""
        return np.array([name != NO_VALUE for name in self.id_names])[self.ids]

    @property
    def has_class_names(self) -> bool:
        """Whether the header says that the classes are names, even those that look like numbers."""
        if not self.header or "class" not in self.columns:
            return False
        return "class number" in self.columns or self.names[self.columns["class"]].endswith("name")

    def place(self, row: int) -> str:
        return self.table.place(int(self.order[row]))

    def by_frame(self) -> Iterator[tuple[int, slice]]:
        """The number and the rows of each frame that has rows."""
        starts = np.flatnonzero(np.diff(self.frames, prepend=-1)).tolist()
        for start, end in zip(starts, [*starts[1:], len(self)]):
            if end - start > MAX_BOXES_IN_FRAME:
                check_limit(end - start, MAX_BOXES_IN_FRAME, "boxes", self.place(end - 1))
            yield int(self.frames[start]), slice(start, end)

    def drop_classes(self) -> None:
        """Treat the class column as one that we do not use."""
        del self.columns["class"]
        self.classes = np.zeros_like(self.classes)
        self.class_names = [NO_VALUE]

    def check_ids_differ(self, rows: Array) -> None:
        """Refuse an id that appears twice among these rows of one frame."""
        ids = self.ids[rows].tolist()
        if len(set(ids)) < len(ids):
            row = next(row for n, row in enumerate(rows) if ids[n] in ids[:n])
            name = self.id_names[self.ids[row]]
            raise InputError(f"{self.place(row)}: id {name} appears twice in one frame")

    def _check_is_empty_table(self) -> None:
        text = [line for line in self.table.preamble.values() if not line.startswith("#")]
        if text and not self.header:
            raise InputError(
                f"{self.path}: holds no results or labels, only text such as {text[-1]!r:.80}."
                f" A row must start with {', '.join(MOT_ORDER[:6])}"
            )

    def _sorted(self, column: Array) -> Array:
        return column if self._in_order else column[self.order]

    def _frames(self, frames: Array) -> Array:
        for row in np.flatnonzero((frames < 0) | (frames != frames.round()))[:1]:
            raise InputError(
                f"{self.place(row)}: frame must be a whole number that counts from 0 or 1;"
                f" got {frames[row]:g}"
            )
        for row in np.flatnonzero(frames > MAX_FRAMES)[:1]:
            check_limit(frames[row], MAX_FRAMES, "frames", self.place(row))
        return frames.astype(np.int32)

    def _boxes(self, values: Array) -> Array:
        boxes = np.empty((len(self), 4))
        for axis, (low, high, centre, size) in enumerate(AXES):
            start, end = boxes[:, axis], boxes[:, axis + 2]
            start[:] = values[low] if low in self.columns else values[centre] - values[size] / 2
            if high in self.columns:
                end[:] = values[high]
            else:
                np.add(start, values[size], out=end)
        boxes -= self.origin.pixel
        return self._sorted(boxes)

    def _words(
        self, name: str, values: Array, texts: dict[str, list[str]]
    ) -> tuple[Array, list[str]]:
        if name not in texts:
            return np.zeros(len(self), np.int32), [NO_VALUE]
        codes: dict[str, int] = {}
        read = _name if name == "class" and self.has_class_names else self._word
        merged = [codes.setdefault(read(text), len(codes)) for text in texts[name]]
        return np.array(merged, np.int32)[self._sorted(values[name])], list(codes)

    def _word(self, text: str) -> str:
        """7, 7.0 and 7.000e+00 are one value."""
        if text.isdecimal():
            return text.lstrip("0") or "0"  # a long id would lose digits as a float
        try:
            number = self.table.number(text or NO_VALUE)
        except ValueError:
            return cell_text(text)
        return NO_VALUE if np.isnan(number) else f"{number:.15g}"


def _name(text: str) -> str:
    return cell_text(text) or NO_VALUE
