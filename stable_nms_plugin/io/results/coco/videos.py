"""COCO-style results without labels: read as videos, and written again in the same form."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from pycocotools import mask as coco_mask

from ....core.boxes import Array
from ....core.detections import located
from ....core.errors import MAX_FRAMES, InputError, check_limit
from ....core.frames import Frame
from ...dataset import Clip
from ...syntax.coco_entries import key
from ..reading import ResultFile, with_rows
from ..timing import sampled_indices
from ..writing import SCORE_DECIMALS, corner_and_size, pixel_decimals, rounded, segmentations_of
from .reading import NUMBERED, CocoResults, box_key

Json = dict[str, Any]
_FRAME_KEYS = {"frame_id", "frame_index"}
_PLACE_KEYS = {"image_id", "file_name", *_FRAME_KEYS}
_KNOWN = {"id", "video_id", "category_id", "bbox", "box", "area", "score", "iscrowd", *_PLACE_KEYS}
_KNOWN |= {"track_id", "keypoints", "num_keypoints", "keypoint_scores", "segmentation"}


class CocoVideos(ResultFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._results = results = CocoResults(path)
        content, dataset = results.content, results.dataset
        if not dataset.moving:
            raise InputError(
                f"{path}: does not say in which order its images come, so it cannot be read as a"
                " video. Give each image a video_id and a frame_id"
            )
        self.first, self.lists_empty_frames = results.first, results.lists_images
        self._entries = content["annotations"] if isinstance(content, dict) else content
        self._images = {key(e["id"]): e for e in content["images"]} if results.lists_images else {}
        categories = {key(e["category_id"]): e["category_id"] for e in self._entries}
        self._categories = [categories.get(one) for one in dataset.class_ids or ()]
        self.classes = list(dataset.classes or ())
        self.class_names = list(self.classes)
        self.class_numbers = [int(n) if n.isdecimal() else None for n in dataset.class_ids or ()]
        self.clips = dataset.clips
        for clip, placed in zip(self.clips, results.placed(dataset, [])):
            numbers = clip.frame_numbers
            self.frames.append([replace(frame, index=numbers[n]) for n, frame in placed.items()])
        if self._entries and not self._images and not _FRAME_KEYS & self._entries[0].keys():
            self._check_ids_are_frames()

    def place(self, row: int) -> str:
        return self._results.place(row)

    def extras(self, row: int, index: int) -> Json:
        return {name: value for name, value in self._entries[row].items() if name not in _KNOWN}

    def can_rewrite(self, suffix: str) -> bool:
        return suffix == ".json"

    def rewrite(self, file: TextIO, videos: Iterable[Iterable[Frame]]) -> None:
        entries = [
            entry
            for clip, given, frames in zip(self.clips, self.frames, videos)
            for entry in self._entries_of(clip, list(with_rows(given)), frames)
        ]
        _renumber_copies(entries)
        content = self._results.content
        json.dump(
            content | {"annotations": entries} if isinstance(content, dict) else entries, file
        )

    def _check_ids_are_frames(self) -> None:
        frames = self.frames[0]
        check_limit(frames[-1].index, MAX_FRAMES, "frames", self.path)
        sampled = sampled_indices(frames, False, frames[-1].index + 1)
        steps = np.diff(np.searchsorted(sampled, [frame.index for frame in frames]))
        if len(steps) and np.median(steps) > 2:
            raise InputError(
                f"{self.path}: has no frame_id, and its image ids are too far apart to be the"
                " frames of a video. Give each result a video_id and a frame_id"
            )
        self.notes.append(
            f"{self.path} has no frame_id, so its image ids are used as frame numbers."
        )

    def _entries_of(
        self, clip: Clip, given: list[Frame], frames: Iterable[Frame]
    ) -> Iterator[Json]:
        lost, place_of = 0, self._places_in(clip, given)
        has_ids = any(f.detections.ids is not None and (f.detections.ids >= 0).any() for f in given)
        for frame in with_rows(frames):
            found, place = frame.detections, place_of(frame.index)
            if place is None:
                lost += len(found)
                continue
            decimals = pixel_decimals(found)
            boxes = corner_and_size(found.boxes, decimals)
            scores = rounded(found.scores, SCORE_DECIMALS)
            for n, (row, mask) in enumerate(zip(found.rows, segmentations_of(found, frame.size))):
                source = self._entries[row]
                entry = source | {name: place[name] for name in place.keys() & source.keys()}
                entry |= {box_key(source): boxes[n], "score": scores[n]}
                entry["category_id"] = self._categories[found.labels[n]]
                if mask and source.get("segmentation"):
                    entry["segmentation"] = mask
                    entry |= {"area": int(coco_mask.area(mask))} if "area" in source else {}
                elif "area" in source and not source.get("segmentation"):
                    entry["area"] = round(boxes[n][2] * boxes[n][3], decimals)
                if not has_ids and found.ids is not None:
                    entry["track_id"] = int(found.ids[n])
                if found.points is not None and source.get("keypoints"):
                    entry["keypoints"] = _moved(source["keypoints"], found.points[n], decimals)
                yield entry
        if lost:
            self.notes.append(
                f"{lost:,} boxes of {clip.name} were left out, because they fall in frames for"
                " which the file has no image id."
            )

    def _places_in(self, clip: Clip, given: list[Frame]) -> Callable[[int], Json | None]:
        """A function that gives the values which put an entry in a frame, if they are known."""
        images = zip(clip.frame_numbers, clip.pictures) if self._images else ()
        known = {n: (one := self._images[str(p.id)]) | {"image_id": one["id"]} for n, p in images}
        known |= {frame.index: self._entries[frame.detections.rows[0]] for frame in given}
        places = {n: {k: one[k] for k in one.keys() & _PLACE_KEYS} for n, one in known.items()}
        names = next(iter(places.values()), {})
        series = {name: _series({n: p.get(name) for n, p in places.items()}) for name in names}
        regular = {name: one for name, one in series.items() if one}
        if self._images or series.keys() - regular.keys() - {"file_name"}:
            return places.get
        return lambda index: places.get(index) or {k: one(index) for k, one in regular.items()}


def _series(values: dict[int, object]) -> Callable[[int], int | str] | None:
    """The rule that gives each frame's id or name, if they count up with the frames."""
    parts = {n: match for n, value in values.items() if (match := NUMBERED.fullmatch(str(value)))}
    rules = {(match[1], int(match[2]) - index, match[3] or "") for index, match in parts.items()}
    if len(parts) < len(values) or len(rules) != 1:
        return None
    (start, offset, end), digits = rules.pop(), min(len(match[2]) for match in parts.values())
    if all(isinstance(value, int) for value in values.values()):
        return lambda index: index + offset
    return lambda index: f"{start}{index + offset:0{digits}}{end}"


def _moved(source: list[Any], points: Array, decimals: int) -> list[Any]:
    """The source's list with new positions. Its flags or confidences are kept."""
    moved = list(source)
    for point in np.flatnonzero(located(points)):
        if source[3 * point + 2]:
            moved[3 * point : 3 * point + 2] = rounded(points[point, :2], decimals)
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
