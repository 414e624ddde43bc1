"""Result files on their own, without labels: read as videos, and written again in the same form."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ...core.boxes import Size
from ...core.detections import Detections, located
from ...core.errors import InputError
from ..dataset import Clip, Picture
from ..syntax.coco_entries import key
from ..syntax.mot_columns import AXES
from ..syntax.mot_rows import NO_VALUE, MotRows
from .coco import CocoResults
from .mot import _check_columns
from .writers import PIXEL_DECIMALS, SCORE_DECIMALS, corner_and_size, rounded

#: The frames of one video in order, each with its index.
Frames = Iterable[tuple[int, Detections]]
_FRAME_KEYS = {"frame_id", "frame_index"}


@dataclass(frozen=True)
class ResultVideo:
    """`frames` holds the frames that have detections, by their index from 0.

    The field `rows` gives the position of each detection in its file. `first` is the number that
    a MOT file gives to the first frame.
    """

    name: str
    frames: dict[int, Detections]
    length: int
    first: int | None = None
    size: Size | None = None
    pictures: dict[int, Picture] = field(default_factory=dict)


def open_results(path: Path) -> "MotVideo | CocoVideos":
    return CocoVideos(path) if is_json(path) else MotVideo(path)


def is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def frames_near(indices: Iterable[int], length: int, margin: int) -> list[int]:
    """The indices of all frames, except those in the middle of a long run of empty frames."""
    near: list[int] = []
    for index in sorted({0, length - 1, *indices}):
        start = max(index - margin, near[-1] + 1 if near else 0)
        near += range(start, min(index + margin + 1, length))
    return near


class MotVideo:
    """A MOT or CSV file. `classes` gives each label as the file writes it."""

    def __init__(self, path: Path) -> None:
        self._rows = rows = MotRows(path)
        _check_columns(rows)
        self.notes: list[str] = []
        self.has_scores = "score" in rows.columns
        self.classes = rows.class_names
        self._first = int(rows.frames.min(initial=1))
        parts = dict(rows.by_frame())
        # Some programs write one id, such as 0, for all boxes that have none.
        self._known = known = np.array([name != NO_VALUE for name in rows.id_names])[rows.ids]
        self._has_ids = known.any() and (len(rows.id_names) > 1 or len(parts) == len(rows))
        ids = np.where(known, rows.ids, -1) if self._has_ids else None
        found = Detections(rows.boxes, rows.scores, rows.classes, ids=ids, rows=rows.order)
        frames = {frame - self._first: found[part] for frame, part in parts.items()}
        self.videos = [ResultVideo(path.stem, frames, max(frames, default=0) + 1, self._first)]

    def write(self, file: TextIO, videos: Iterable[Frames]) -> int:
        """Write each detection into a copy of the row that it came from. Return their number."""
        for _, part in self._rows.by_frame() if self._has_ids else []:
            self._rows.check_ids_differ(part.start + np.flatnonzero(self._known[part]))
        table, columns = self._rows.table, self._rows.columns
        lines, count = list(table.rows()), 0
        file.writelines(f"{line}\n" for line in table.preamble.values())
        writer = csv.writer(file, delimiter=table.delimiter, lineterminator="\n")
        for index, detections in (frame for frames in videos for frame in frames):
            changes = self._cells(index, detections)
            changes = {name: cells for name, cells in changes.items() if name in columns}
            for row, *texts in zip(detections.rows.tolist(), *changes.values()):
                cells = table.split(lines[row])
                for name, text in zip(changes, texts):
                    cells[columns[name]] = text
                writer.writerow(cells)
            count += len(detections)
        return count

    def _cells(self, index: int, detections: Detections) -> dict[str, list[str]]:
        rows, corners = self._rows, detections.boxes + self._rows.origin.pixel
        numbers = {"score": rounded(detections.scores, SCORE_DECIMALS)}
        for axis, names in enumerate(AXES):
            low, high = corners[:, axis], corners[:, axis + 2]
            values = np.array([low, high, (low + high) / 2, high - low])
            numbers |= zip(names, rounded(values, _decimals(detections)))
        cells = {n: list(map(rows.table.cell, v)) for n, v in numbers.items() if n in rows.columns}
        cells["frame"] = [str(index + self._first)] * len(detections)
        if len(rows.class_names) > 1:
            cells["class"] = [rows.class_names[label] for label in detections.labels]
        if not self._has_ids and detections.ids is not None:
            cells["id"] = [str(number + 1) for number in detections.ids.tolist()]
        return cells


class CocoVideos:
    """A COCO-style file of one or more videos."""

    has_scores = True

    def __init__(self, path: Path) -> None:
        self._path, self._results = path, CocoResults(path)
        content, self._dataset = self._results.content, self._results.dataset
        if not self._dataset.moving:
            raise InputError(
                f"{path}: does not say in which order its images come, so it cannot be read as a"
                " video. Give each image a video_id and a frame_id"
            )
        self._entries = content["annotations"] if isinstance(content, dict) else content
        self._lists_images = isinstance(content, dict) and bool(content.get("images"))
        self._images = {key(e["id"]): e for e in content["images"]} if self._lists_images else {}
        self._categories = {key(e["category_id"]): e["category_id"] for e in self._entries}
        self.classes = list(self._dataset.class_ids or ())
        self.notes: list[str] = []
        found = self._results.match(self._dataset)
        self.videos = [self._video(*pair) for pair in zip(self._dataset.clips, found)]
        if self._entries and not self._lists_images and not _FRAME_KEYS & self._entries[0].keys():
            self._check_ids_are_frames(path)

    def write(self, file: TextIO, videos: Iterable[Frames]) -> int:
        """Write each detection into a copy of the entry that it came from. Return their number."""
        for found in (found for video in self.videos for found in video.frames.values()):
            self._check_ids_differ(found)
        entries = [
            entry
            for video, frames in zip(self.videos, videos)
            for entry in self._entries_of(video, frames)
        ]
        _renumber_copies(entries)
        content = self._results.content
        json.dump(
            content | {"annotations": entries} if isinstance(content, dict) else entries, file
        )
        return len(entries)

    def _video(self, clip: Clip, found: list[Detections]) -> ResultVideo:
        numbers = clip.frame_numbers
        if self._lists_images:  # it may list every fifth frame, for example
            step = math.gcd(*(number - numbers[0] for number in numbers)) or 1
            numbers = [(number - numbers[0]) // step for number in numbers]
        frames = {number: one for number, one in zip(numbers, found) if len(one)}
        pictures = dict(zip(numbers, clip.pictures))
        size = clip.pictures[0].size
        return ResultVideo(clip.name, frames, numbers[-1] + 1, None, size, pictures)

    def _check_ids_are_frames(self, path: Path) -> None:
        steps = np.diff(sorted(self.videos[0].frames))
        if len(steps) and np.median(steps) > 2:
            raise InputError(
                f"{path}: has no frame_id, and its image ids are too far apart to be the frames of"
                " a video. Give each result a video_id and a frame_id"
            )
        self.notes.append(f"{path} has no frame_id, so its image ids are used as frame numbers.")

    def _check_ids_differ(self, found: Detections) -> None:
        seen = set()
        for row, track in zip(found.rows, [] if found.ids is None else found.ids.tolist()):
            if track >= 0 and track in seen:
                raise InputError(f"{self._path}, results[{row}]: its frame already has that track")
            seen.add(track)

    def _entries_of(self, video: ResultVideo, frames: Frames) -> Iterator[dict[str, Any]]:
        lost = 0
        has_ids = any(d.ids is not None and (d.ids >= 0).any() for d in video.frames.values())
        offsets = self._offsets(video)
        for index, detections in frames:
            place = self._place(video, index, offsets)
            if place is None:
                lost += len(detections)
                continue
            boxes = corner_and_size(detections.boxes, _decimals(detections))
            scores = rounded(detections.scores, SCORE_DECIMALS)
            for n, row in enumerate(detections.rows.tolist()):
                source = self._entries[row]
                entry = source | {name: place[name] for name in place.keys() & source.keys()}
                entry |= {"bbox": boxes[n], "score": scores[n]}
                entry["category_id"] = self._categories[self.classes[detections.labels[n]]]
                if "area" in source and "segmentation" not in source:
                    entry["area"] = round(boxes[n][2] * boxes[n][3], _decimals(detections))
                if not has_ids and detections.ids is not None:
                    entry["track_id"] = int(detections.ids[n])
                if detections.points is not None:
                    entry["keypoints"] = _moved_keypoints(source["keypoints"], detections[n])
                yield entry
        if lost:
            self.notes.append(
                f"{lost:,} boxes of {video.name} were left out, because they fall in frames for"
                " which the file has no image id."
            )

    def _offsets(self, video: ResultVideo) -> dict[str, int] | None:
        """For a plain list: what to add to a frame's index to get each of its ids, if constant."""
        pairs = set()
        for index, detections in video.frames.items():
            entry = self._entries[detections.rows[0]]
            for name in entry.keys() & {"image_id", *_FRAME_KEYS}:
                if not isinstance(entry[name], int):
                    return None
                pairs.add((name, entry[name] - index))
        return dict(pairs) if len(dict(pairs)) == len(pairs) else None

    def _place(
        self, video: ResultVideo, index: int, offsets: dict[str, int] | None
    ) -> dict[str, Any] | None:
        """The values that put an entry in this frame, or None if they are not known."""
        if index in video.frames:
            known = self._entries[video.frames[index].rows[0]]
        elif self._lists_images and index in video.pictures:
            image = self._images[str(video.pictures[index].id)]
            known = image | {"image_id": image["id"]}
        elif not self._lists_images and offsets is not None:
            known = {name: index + offset for name, offset in offsets.items()}
        else:
            return None
        return {
            name: known[name] for name in known.keys() & {"image_id", "file_name", *_FRAME_KEYS}
        }


def _decimals(detections: Detections) -> int:
    """Boxes that are fractions of the picture's size need more decimals than pixels do."""
    return PIXEL_DECIMALS + 4 * bool(np.abs(detections.boxes).max(initial=0) < 2)


def _moved_keypoints(source: list[Any], detection: Detections) -> list[Any]:
    """The source's list with new positions. Its flags or confidences are kept."""
    (points,), moved = detection.keypoints, list(source)
    for point in np.flatnonzero(located(points)):
        if source[3 * point + 2]:
            moved[3 * point : 3 * point + 2] = rounded(points[point, :2], _decimals(detection))
    return moved


def _renumber_copies(entries: list[dict[str, Any]]) -> None:
    """A box that was filled in is a copy of another entry, and needs an id of its own."""
    last = max((int(key(e["id"])) for e in entries if key(e.get("id")).isdecimal()), default=0)
    seen = set()
    for entry in entries:
        if "id" in entry and key(entry["id"]) in seen:
            last += 1
            entry["id"] = str(last) if isinstance(entry["id"], str) else last
        seen.add(key(entry.get("id")))
