"""The file of supervision's `JSONSink`: a list with an object for each box."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...core.errors import InputError
from ...core.frames import Frame
from ..dataset import Clip
from ..files import first_few, glimpse, number, read_json
from ..syntax import origins
from ..syntax.coco_entries import entries, field
from ..syntax.mot_columns import CORNERS_FROM_0, named_columns
from .reading import ResultFile, Row, frame_number, optional_number, optional_whole_number
from .writing import SCORE_DECIMALS, ids_of, labels_of, pixel_decimals, rounded

_KNOWN = {*CORNERS_FROM_0, "confidence", "class_id", "class_name", "tracker_id"}


def is_json_sink(path: Path) -> bool:
    text = glimpse(path)
    return bool(re.match(r"\s*\[", text)) and '"x_min"' in text and '"bbox"' not in text


class JsonSinkResults(ResultFile):
    """A missing value is `""`. The frame is a key that the user adds, under a name of their own."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        boxes = list(entries(read_json(path), path, "results"))
        self._entries = [entry for _, entry in boxes]
        names = list(self._entries[0])
        keys = {meaning: names[position] for meaning, position in named_columns(names).items()}
        if "frame" not in keys:
            raise InputError(
                f"{path}: does not say in which frame each box is. Give JSONSink the frame's"
                " number, as in sink.append(detections, custom_data={'frame': number})"
            )
        if len(videos := {str(entry.get(keys.get("video", ""))) for entry in self._entries}) > 1:
            raise InputError(
                f"{path}: has boxes of several videos ({first_few(sorted(videos))})."
                " Save each video as a file of its own"
            )
        self._frame = name = keys["frame"]
        numbers = np.array([frame_number(field(e, where, name), name, where) for where, e in boxes])
        self.first = min(int(numbers.min()), origins.CSV.frame)
        self.first_is_certain = self.first == 0
        found = self._collect([_row(*box) for box in boxes])
        self._has_ids = found.ids is not None
        self._add_clip(Clip(path.stem), found, numbers - self.first)

    def extras(self, row: int, index: int) -> dict[str, Any]:
        return {k: v for k, v in self._entries[row].items() if k not in _KNOWN and k != self._frame}

    def can_rewrite(self, suffix: str) -> bool:
        return suffix == ".json"

    def rewrite(self, file: TextIO, videos: Iterable[Iterable[Frame]]) -> None:
        written = []
        for frame in (frame for frames in videos for frame in frames):
            found = frame.detections
            boxes = rounded(found.boxes, pixel_decimals(found))
            scores, tracks = rounded(found.scores, SCORE_DECIMALS), ids_of(found)
            for n, (row, label) in enumerate(zip(found.rows, labels_of(found))):
                entry = self._entries[row] | dict(zip(CORNERS_FROM_0, boxes[n]))
                entry[self._frame] = frame.index + self.first
                changes = {"class_id": self.class_numbers[label], "confidence": scores[n]}
                for name, value in (changes | {"class_name": self.classes[label]}).items():
                    if entry.get(name) not in (None, ""):
                        entry[name] = value
                written.append(entry if self._has_ids else entry | {"tracker_id": tracks[n]})
        json.dump(written, file, indent=4)


def _row(where: str, entry: dict[str, Any]) -> Row:
    return Row(
        where,
        [number(field(entry, where, name), name, where) for name in CORNERS_FROM_0],
        optional_number(entry, "confidence", where),
        str(entry.get("class_name") or "") or None,
        optional_whole_number(entry, "class_id", where),
        entry.get("tracker_id"),
    )
