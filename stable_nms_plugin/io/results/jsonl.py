"""JSON Lines, with a line for each frame."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...core.boxes import Array, Size
from ...core.detections import Detections
from ...core.errors import InputError
from ...core.frames import Frame
from ...core.skeletons import skeleton_of
from ..dataset import Clip, Picture
from ..files import number, read_text
from ..syntax import origins
from ..syntax.coco_entries import Entry, field
from .reading import (
    ResultFile,
    Row,
    frame_number,
    optional_number,
    optional_whole_number,
    point_order,
    size_in,
    spelling,
)
from .writing import (
    PIXEL_DECIMALS,
    SCORE_DECIMALS,
    Writer,
    ids_of,
    labels_of,
    objects_of,
    points_of,
    rounded,
    segmentations_of,
    time_of,
)

_KNOWN = {"track_id", "class_id", "class_name", "score", "box", "keypoints", "segmentation"}


class JsonLinesWriter(Writer):
    suffix = ".jsonl"
    holds_masks = True

    def add(self, frame: Frame) -> None:
        found = frame.detections
        line: dict[str, Any] = {"video": self._clip.name}
        line |= {"frame": frame.index + origins.JSONL.frame, "time": time_of(frame)}
        line |= zip(("width", "height"), map(int, frame.size or ()))
        if frame.index in self._file_names:
            line["file_name"] = self._file_names[frame.index]
        line["detections"] = _objects(found, labels_of(found), self._class_names(found), frame.size)
        self._file.write(json.dumps(line) + "\n")


class JsonLinesResults(ResultFile):
    lists_empty_frames = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        lines = [(where, line, _frame(where, line)) for where, line in self._read_lines()]
        self.first = min([origins.JSONL.frame, *(frame for *_, frame in lines)])
        videos: dict[str, dict[int, Entry]] = {} if lines else {path.stem: {}}
        spellings: dict[str, str] = {}
        for where, line, frame in lines:
            name = str(line.get("video") or path.stem)
            video = videos.setdefault(spellings.setdefault(spelling(name), name), {})
            if video.setdefault(frame - self.first, (where, line))[1] is not line:
                raise InputError(f"{where}: frame {frame} appears twice")
        self._lines = [dict(sorted(video.items())) for video in videos.values()]
        boxes = [
            (sequence, index, where, entry)
            for sequence, video in enumerate(self._lines)
            for index, (where, line) in video.items()
            for entry in line["detections"]
        ]
        self._entries = [entry for *_, entry in boxes]
        found = self._collect([_row(where, entry) for *_, where, entry in boxes])
        self._has_ids = found.ids is not None
        owners, indices = np.array([box[:2] for box in boxes], int).reshape(-1, 2).T
        for sequence, (name, video) in enumerate(zip(videos, self._lines)):
            listed = [
                Frame(0, n, None, size=size_in(line, at), time=optional_number(line, "time", at))
                for n, (at, line) in video.items()
            ]
            names = {n: str(line.get("file_name") or "") for n, (_, line) in video.items()}
            pictures = [Picture(Path(file), frame=n) for n, file in names.items() if file]
            own = owners == sequence
            self._add_clip(Clip(name, pictures), found[own], indices[own], listed=listed)

    def extras(self, row: int, index: int) -> dict[str, Any]:
        return {name: value for name, value in self._entries[row].items() if name not in _KNOWN}

    def can_rewrite(self, suffix: str) -> bool:
        return suffix == self.path.suffix.lower()

    def rewrite(self, file: TextIO, videos: Iterable[Iterable[Frame]]) -> None:
        for lines, frames in zip(self._lines, videos):
            for frame in frames:
                found, labels = frame.detections, labels_of(frame.detections)
                numbers = [self.class_numbers[label] for label in labels]
                objects = _objects(found, numbers, [self.classes[n] for n in labels], frame.size)
                entries = [self._copy(self._entries[n], new) for n, new in zip(found.rows, objects)]
                file.write(json.dumps(lines[frame.index][1] | {"detections": entries}) + "\n")

    def _copy(self, source: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        entry = source | {name: new[name] for name in new if source.get(name) is not None}
        if source.get("keypoints") and "keypoints" in new:
            entry["keypoints"] = dict(
                zip(point_order(source["keypoints"]), new["keypoints"].values())
            )
        return entry | {"track_id": source.get("track_id") if self._has_ids else new["track_id"]}

    def _read_lines(self) -> list[Entry]:
        lines, found = read_text(self.path).split("\n"), list[Entry]()
        for count, text in enumerate(lines, 1):
            where = f"{self.path}, line {count}"
            try:
                found += [(where, json.loads(text))] if text.strip() else []
            except (ValueError, RecursionError) as error:
                if count < len(lines) or not found:
                    raise InputError(f"{where}: is not one whole JSON object") from error
                self.notes.append(f"The last line of {self.path} is cut off, and was left out.")
        return found


def _objects(
    found: Detections, numbers: list[Any], names: list[str], size: Size | None
) -> list[dict[str, Any]]:
    columns: dict[str, list[Any]] = {
        "track_id": ids_of(found),
        "class_id": numbers,
        "class_name": names,
        "score": rounded(found.scores, SCORE_DECIMALS),
        "box": rounded(found.boxes, PIXEL_DECIMALS),
    }
    if found.points is not None:
        joints = skeleton_of(found.points.shape[1]).names
        columns["keypoints"] = [dict(zip(joints, points)) for points in points_of(found)]
    if size and found.has_masks:
        columns["segmentation"] = segmentations_of(found, size)
    return objects_of(columns, found)


def _frame(where: str, line: Any) -> int:
    entries = line.get("detections") if isinstance(line, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{where}: must be an object with a frame and a list of detections")
    return frame_number(field(line, where, "frame"), "frame", where)


def _row(where: str, entry: dict[str, Any]) -> Row:
    box = field(entry, where, "box")
    if not isinstance(box, list) or len(box) != 4:
        raise InputError(f"{where}: box must be [x1, y1, x2, y2]; got {box!r:.80}")
    return Row(
        where,
        [number(value, "box", where) for value in box],
        optional_number(entry, "score", where),
        str(entry.get("class_name") or "") or None,
        optional_whole_number(entry, "class_id", where),
        entry.get("track_id"),
        _points(where, entry["keypoints"]) if entry.get("keypoints") else None,
        entry.get("segmentation"),
    )


def _points(where: str, points: Any) -> Array:
    try:
        return np.array([points[name] for name in point_order(points.keys())], float).reshape(
            len(points), 3
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{where}: keypoints must give [x, y, confidence] by name") from error
