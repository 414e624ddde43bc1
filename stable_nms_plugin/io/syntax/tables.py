"""Tables of numbers in text files, as programs and spreadsheets save them. NumPy parses them."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import count, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ...core.boxes import Array
from ...core.errors import MAX_LABEL_FILE_BYTES, InputError, check_limit

_SAMPLE_LINES = 1000
_LONGEST_LINE = 100_000  # the csv module fails on longer cells
_DELIMITERS = ";\t,|"
_PADDING = ' \t\n,;"'
_NUMBER = re.compile(r"[-+]?[\d.,]*\d\.?(e[-+]?\d+)?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # such as #REF!, which is not a comment
_FORMULA = re.compile(r"'*[-=+@]")
_SWAP_MARKS = str.maketrans(",.", ".,")


class TextTable:
    """The layout of a table, which is found from its first lines. `read` parses its rows.

    Attributes:
        preamble: The titles, comments and header above the first row, by line number.
        first_row: The cells of the first row, which is empty if the file has no rows.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.preamble: dict[int, str] = {}
        sample = []
        with closing(self._lines()) as lines:
            for number, line in lines:
                if _is_row(line):
                    sample = [line, *(line for _, line in islice(lines, _SAMPLE_LINES))]
                    break
                self.preamble[number] = line.rstrip("\n")
        self.delimiter = _row_delimiter(sample[0]) if sample else ","
        self.first_row = self.split(sample[0]) if sample else []
        self._decimal_comma = any(
            "," in cell and _NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
            for line in sample
            if not _is_comment(line)
            for cell in self.split(line)
        )

    def read(
        self,
        numbers: Mapping[str, int],
        words: Mapping[str, int],
        blanks: Mapping[str, float] | None = None,
    ) -> tuple[Array, dict[str, list[str]]]:
        """Read the columns at these positions into a structured array with these field names.

        A column of `words` may hold any text. Its field holds indices into the list of its
        distinct cells, which is returned under the same name. `blanks` gives the value of an empty
        cell, for the numbers that may have one.
        """
        blanks = blanks or {}
        names = {position: name for name, position in {**numbers, **words}.items()}
        codes: dict[str, dict[str, int]] = {name: defaultdict(count().__next__) for name in words}
        converters: dict[int | str, Callable[[str], Any]] = {}
        fields = []
        for position in range(len(self.first_row)):
            name = names.get(position, f"unused {position}")
            fields.append((name, "f8" if name in numbers else "i4" if name in words else "U1"))
            if name in words:
                converters[position] = codes[name].__getitem__
            elif name in blanks:
                converters[position] = partial(self._number_or, blanks[name])
            elif name in numbers and self._decimal_comma:
                converters[position] = self.number
        taken = count()
        try:
            values = np.loadtxt(
                map(itemgetter(0), zip(self.rows(), taken)),
                fields,
                comments=None,
                delimiter=self.delimiter.strip(" ") or None,
                converters=converters,
                ndmin=1,
                encoding="utf-8",
                quotechar='"',
            )
        except InputError:
            raise
        except ValueError as error:
            # NumPy takes one line at a time, so the fault is in the last line that it was given.
            raise self._fault(next(taken) - 1, numbers, blanks) from error
        is_finite = np.ones(len(values), bool)
        for name in numbers:
            if not math.isnan(blanks.get(name, 0)):
                is_finite &= np.isfinite(values[name])
        has_joined_lines = len(values) != next(taken)  # as a stray quote does
        if has_joined_lines or not is_finite.all():
            raise self._fault(int(is_finite.argmin()), numbers, blanks)
        return values, {name: [cell.strip() for cell in codes[name]] for name in words}

    def rows(self) -> Iterator[str]:
        """The text of each row."""
        return map(itemgetter(1), self._rows())

    def place(self, row: int) -> str:
        line, _ = next(islice(self._rows(), row, None))
        return f"{self.path}, line {line}"

    def split(self, line: str) -> list[str]:
        return split_cells(line, self.delimiter)

    def number(self, cell: str) -> float:
        return float(cell.translate(_SWAP_MARKS) if self._decimal_comma else cell)

    def cell(self, number: float) -> str:
        """The text of a number, with the table's own decimal mark."""
        return str(number).translate(_SWAP_MARKS) if self._decimal_comma else str(number)

    def _rows(self) -> Iterator[tuple[int, str]]:
        return islice(
            self._lines(comments_end=max(self.preamble, default=0)), len(self.preamble), None
        )

    def _lines(self, comments_end: float = math.inf) -> Generator[tuple[int, str], None, None]:
        """The numbered lines, without blank ones and without comments after `comments_end`."""
        try:
            check_limit(self.path.stat().st_size, MAX_LABEL_FILE_BYTES, "bytes", self.path)
            with self.path.open(encoding="utf-8-sig") as file:
                for number, line in enumerate(file, 1):
                    if "\0" in line:
                        raise InputError(
                            f"{self.path}, line {number}: contains NUL bytes, so the file is"
                            " damaged or is not UTF-8 text"
                        )
                    if line[0].isdigit() or (
                        line.lstrip(_PADDING) and not (number > comments_end and _is_comment(line))
                    ):
                        yield number, line
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path}: is not UTF-8 text. Save it as UTF-8") from error
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error

    def _number_or(self, blank: float, cell: str) -> float:
        return self.number(cell) if cell.strip() else blank

    def _fault(
        self, row: int, numbers: Mapping[str, int], blanks: Mapping[str, float]
    ) -> InputError:
        cells = self.split(next(islice(self.rows(), row, None)))
        if len(cells) != len(self.first_row):
            return InputError(
                f"{self.place(row)}: has {len(cells)} columns, but the first row has"
                f" {len(self.first_row)}"
            )
        for name, position in numbers.items():
            cell = cells[position]
            if (cell or name not in blanks) and not self._is_finite(cell):
                hint = (
                    ". Save the file with one kind of decimal mark and no thousands separators"
                    if _NUMBER.fullmatch(cell)
                    else ""
                )
                return InputError(
                    f"{self.place(row)}: {name} must be a finite number; got {cell!r:.80}{hint}"
                )
        return InputError(f"{self.place(row)}: cannot be read as a row of numbers")

    def _is_finite(self, cell: str) -> bool:
        try:
            return bool(np.isfinite(self.number(cell)))
        except ValueError:
            return False


def text_cell(text: str) -> str:
    """Text on one line that a spreadsheet does not run as a formula. `cell_text` undoes this."""
    text = " ".join(text.splitlines()).strip()
    return f"'{text}" if _FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def header_delimiter(line: str) -> str:
    return max(_DELIMITERS, key=line.count) if set(line) & set(_DELIMITERS) else " "


def split_cells(line: str, delimiter: str) -> list[str]:
    text = line[:_LONGEST_LINE].strip(" \n")
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _is_comment(line: str) -> bool:
    text = line.lstrip(' \t"')
    return text.startswith("#") and not _SPREADSHEET_ERROR.match(text)


def _row_delimiter(line: str) -> str:
    """The mark that splits a row into the most numbers. A text cell may contain the others."""
    return max(_DELIMITERS + " ", key=lambda mark: _numbers_in(split_cells(line, mark)))


def _numbers_in(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _is_row(line: str) -> bool:
    """Whether a line is data. A damaged row must count as one, or it would pass for a title."""
    words = split_cells(line, header_delimiter(line))
    if len(words) >= 6 and all(word[:1].isalpha() for word in words):
        return False  # a header, even if its names hold numbers, as "point 1 x" does
    delimiter = _row_delimiter(line)
    cells = [cell for cell in split_cells(line, delimiter) if cell]
    if _is_comment(line) or cells == [str(position) for position in range(len(cells))]:
        return False  # pandas writes 0, 1, 2, ... above columns that have no names
    if delimiter != " " and len(cells) >= 6:
        return _numbers_in(cells) > 0
    return _numbers_in(cells) >= max(min(len(cells) // 2 + 1, 5), 3)
