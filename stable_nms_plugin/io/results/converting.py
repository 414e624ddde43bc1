"""Write new detections for a result file in another format, with all that the format can hold."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import count
from typing import TextIO

import numpy as np

from ...core.boxes import Array
from ...core.detections import Field, Kind
from ...core.frames import Frame
from ..dataset import unnamed_class
from .csv import CsvWriter
from .reading import ResultFile
from .writing import MOST_CLASSES, Writer


def convert(results: ResultFile, frames: Iterable[Frame], form: type[Writer], file: TextIO) -> None:
    """Write the one video of `results`. Each box keeps the columns or keys that we do not know."""
    if not results.first_is_certain:
        results.notes.append(f"{results.path} has no frame 0, so it was taken to count from 1.")
    numbers, classes = numbered_classes(results)
    clip = results.clips[0]
    columns = _extra_columns(results) if form is CsvWriter else {}
    clip = clip if results.lists_empty_frames else replace(clip, pictures=[])
    with closing(form(file, clip, classes)) as writer:
        for frame in frames:
            found = frame.detections
            rows = found.rows.tolist() if len(found) else []
            extras = np.fromiter((columns | results.extras(n, frame.index) for n in rows), object)
            found = found.with_values(
                labels=numbers[found.labels], extras=Field(extras, Kind.LEADER)
            )
            writer.add(frame.with_detections(found))


def numbered_classes(results: ResultFile) -> tuple[Array, list[str]]:
    """The number of each of the file's labels, and the name of each number."""
    own = [n if n is not None and 0 <= n < MOST_CLASSES else None for n in results.class_numbers]
    own = [None if n in own[:place] else n for place, n in enumerate(own)]
    free = (n for n in count() if n not in own)
    numbers = [next(free) if n is None else n for n in own]
    names = {n: name for n, name in zip(numbers, results.class_names) if name}
    classes = [names.get(n, unnamed_class(n)) for n in range(max(names, default=-1) + 1)]
    return np.array(numbers, np.int64), classes


def _extra_columns(results: ResultFile) -> dict[str, None]:
    """A table's header must name the keys of all boxes."""
    return {
        name: None
        for frame in results.frames[0]
        for row in frame.detections.rows.tolist()
        for name in results.extras(row, frame.index)
    }
