"""COCO-style results: a list of detections, or an object that has its own tables as well."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core.boxes import Array
from ...core.detections import VISIBLE_CONFIDENCE, Detections
from ...core.errors import MAX_BOXES_IN_FRAME, MAX_FRAMES, InputError, check_limit
from ..dataset import Clip, Dataset, Picture, canonical_name, unnamed_class
from ..files import first_few, number, read_json, whole_number
from ..syntax.coco_entries import Entry, box, by_id, category_name, entries, field, key
from .joining import ResultImage, Spot, join_images


class CocoResults:
    """A result file. `content` is its JSON, and the field `rows` numbers its detections."""

    def __init__(self, path: Path) -> None:
        self.path, self.content = path, read_json(path)
        tables = self.content if isinstance(self.content, dict) else {"annotations": self.content}
        table, videos, categories = (
            by_id(entries(tables.get(name) or [], path, name))
            for name in ("images", "videos", "categories")
        )
        self._own_ids = bool(table)
        self._entries = list(entries(tables.get("annotations"), path, "results"))
        self._names = {k: name for k, (_, e) in categories.items() if (name := category_name(e))}
        self._categories = [key(field(e, where, "category_id")) for where, e in self._entries]
        rows: dict[str, list[int]] = {image: [] for image in table}
        for row, (where, entry) in enumerate(self._entries):
            image = _image_key(where, entry)
            if self._own_ids and image not in table:
                raise InputError(f"{where}: image_id {image:.80} is not in this file's 'images'")
            table.setdefault(image, (where, entry | {"id": entry.get("image_id")}))
            rows.setdefault(image, []).append(row)
            check_limit(len(rows[image]), MAX_BOXES_IN_FRAME, "boxes in one image", where)
        self._table, self._rows = list(table.values()), list(rows.values())
        images = [_image(*one, videos, bool(some)) for one, some in zip(self._table, self._rows)]
        self._first = min((one.frame for one in images if one.frame is not None), default=None)
        self._images = [
            one._replace(frame=one.frame - 1) if one.frame and self._first else one
            for one in images
        ]

    @cached_property
    def dataset(self) -> Dataset:
        """The videos that the file itself describes, without labels.

        A plain list with no frame ids is one video, whose image ids are its frame numbers.
        """
        images, pictures = self._images, []
        if not self._own_ids and all(i.frame is None and str(i.id).isdecimal() for i in images):
            first = 0 if any(image.id == "0" for image in images) else 1
            images = [image._replace(frame=int(str(image.id)) - first) for image in images]
        for image, (where, entry) in zip(images, self._table):
            width, height = (int(number(entry.get(s) or 0, s, where)) for s in ("width", "height"))
            size = (width, height) if width and height else None
            pictures.append(Picture(Path(image.file_name or ""), None, size, image.id, image.frame))
        moving = all(image.frame is not None for image in images)
        clips: dict[object, Clip] = {}
        for row in sorted(range(len(images)), key=lambda row: images[row].frame or 0):
            image = images[row]
            name = image.video_name or image.video_id or image.file_name or self.path.stem
            clip = Clip(name, id=image.video_id)
            clips.setdefault(image.video_id if moving else row, clip).pictures.append(pictures[row])
        ids = list(dict.fromkeys([*self._names, *self._categories]))
        ids = sorted(ids, key=int) if all(map(str.isdecimal, ids)) else ids
        classes = tuple(self._names.get(one, unnamed_class(one)) for one in ids)
        return Dataset(self.path, list(clips.values()), classes, moving, tuple(ids))

    def match(self, dataset: Dataset, notes: list[str] | None = None) -> list[list[Detections]]:
        """The detections of each picture of each clip. What is left out is added to `notes`."""
        notes = [] if notes is None else notes
        found = self._detections(self._labels(dataset, notes))
        rows: dict[Spot | None, list[int]] = {}
        for spot, numbers in zip(self._spots(dataset, notes), self._rows):
            rows.setdefault(spot, []).extend(row for row in numbers if found.labels[row] >= 0)
        return [
            [found[np.array(rows.get((c, p), []), np.int64)] for p in range(len(clip.pictures))]
            for c, clip in enumerate(dataset.clips)
        ]

    def _spots(self, dataset: Dataset, notes: list[str]) -> list[Spot | None]:
        own = dataset.path == self.path
        spots = join_images(self._images, dataset, self._own_ids and not own)
        if outside := spots.count(None):
            notes.append(f"{outside:,} images of {self.path} are not labelled, and were left out.")
        missing = sum(len(clip.pictures) for clip in dataset.clips) - len(spots) + outside
        if self._own_ids and missing > 0:
            notes.append(
                f"{missing:,} labelled images are not listed in {self.path},"
                " so nothing counts as found in them."
            )
        if self._first and not own and not self._own_ids and self._images[0].id is None:
            notes.append(f"{self.path} has no frame 0, so its frames were taken to count from 1.")
        return spots

    def _labels(self, dataset: Dataset, notes: list[str]) -> Array:
        """The data set's label for each detection, or -1 if it has no such class."""
        classes, used = dataset.classes or (), list(dict.fromkeys(self._categories))
        labels = {one: label for label, one in enumerate(dataset.class_ids or ())}
        same_ids = all(
            one in labels and canonical_name(name) == canonical_name(classes[labels[one]])
            for one, name in self._names.items()
        )
        if not same_ids:
            labels = self._labels_by_name(dataset, used, notes)
        elif dataset.class_ids is None:
            labels = self._labels_by_number(classes, used, notes)
        for (where, _), category in zip(self._entries, self._categories):
            if category not in labels:
                table = dataset.path if same_ids else "this file's 'categories'"
                raise InputError(f"{where}: category_id {category:.80} is not listed in {table}")
        return np.array([labels[category] for category in self._categories], np.int64)

    def _labels_by_name(
        self, dataset: Dataset, used: list[str], notes: list[str]
    ) -> dict[str, int]:
        classes, names = dataset.classes or (), list(self._names.values())
        labels = dict(zip(self._names, dataset.label_numbers(names).tolist()))
        if max(labels.values()) < 0:
            raise InputError(
                f"{self.path}: none of its classes ({first_few(names)}) is among those of"
                f" {dataset.path} ({first_few(classes)})"
            )
        for name, label in zip(names, labels.values()):
            if label >= 0 and classes[label].startswith(f"{name} (id "):
                raise InputError(f"{self.path}: {name!r} is more than one class in {dataset.path}")
        if unknown := [self._names[one] for one in used if labels.get(one, 0) < 0]:
            notes.append(
                f"These classes of {self.path} are not labelled, and were left out:"
                f" {first_few(unknown)}."
            )
        return labels

    def _labels_by_number(
        self, classes: tuple[str, ...], used: list[str], notes: list[str]
    ) -> dict[str, int]:
        """Labels that are not COCO's have no category ids, so the ids can only be positions."""
        if not used or len(classes) == len(used) == 1:
            return dict.fromkeys(used, 0)
        options = [{str(n + first): n for n in range(len(classes))} for first in (0, 1)]
        fitting = [labels for labels in options if labels.keys() >= set(used)]
        if len(fitting) != 1:
            raise InputError(
                f"{self.path}: cannot tell which of the classes {first_few(classes)} its category"
                " ids stand for. Save it as an object with 'annotations' and 'categories'"
            )
        pairs = (f"{one} as {name}" for one, name in zip(fitting[0], classes))
        notes.append(f"The category ids of {self.path} were read in order: {first_few(pairs)}.")
        return fitting[0]

    def _detections(self, labels: Array) -> Detections:
        tracks = [entry.get("track_id", entry.get("instance_id")) for _, entry in self._entries]
        return Detections(
            np.reshape([box(*entry) for entry in self._entries], (-1, 4)),
            [number(field(e, where, "score"), "score", where) for where, e in self._entries],
            labels,
            rows=np.arange(len(labels)),
            ids=_track_numbers(tracks),
            keypoints=_keypoints(self._entries),
        )


def _image_key(where: str, entry: dict[str, Any]) -> str:
    if entry.get("image_id") is None and "frame_id" in entry:
        return f"{key(entry.get('video_id'))}, frame {key(entry['frame_id'])}"
    return key(field(entry, where, "image_id"))


def _image(
    where: str, entry: dict[str, Any], videos: dict[str, Entry], has_results: bool
) -> ResultImage:
    image, video = (None if entry.get(s) is None else key(entry[s]) for s in ("id", "video_id"))
    frame = entry.get("frame_id", entry.get("frame_index"))
    if frame is not None:
        frame = whole_number(frame, "frame_id", where)
        if frame < 0:
            raise InputError(f"{where}: frames count from 0 or 1; got {frame}")
        check_limit(frame, MAX_FRAMES, "frames", where)
    about = videos[video][1] if video in videos else {}
    video_name = str(about.get("name") or about.get("file_name") or "") or None
    file_name = str(entry.get("file_name") or "") or None
    if frame is not None and file_name == f"{video_name}/{frame:06}.jpg":
        file_name = None  # our writer makes up this name for a frame of a video file
    return ResultImage(where, image, file_name, video, video_name, frame, has_results)


def _track_numbers(tracks: list[Any]) -> Array | None:
    if all(track is None for track in tracks):
        return None
    keys = ["-1" if track is None else key(track) for track in tracks]
    if all(one == "-1" or (one.isdecimal() and len(one) < 19) for one in keys):
        return np.array(list(map(int, keys)), np.int64)
    numbers = {"-1": -1}
    return np.array([numbers.setdefault(one, len(numbers)) for one in keys], np.int64)


def _keypoints(results: list[Entry]) -> Array | None:
    """The keypoints with a confidence for each, if all detections have the same number of them."""
    lists = [entry.get("keypoints") for _, entry in results]
    lengths = {len(one) if isinstance(one, list) else 0 for one in lists}
    if len(lengths) != 1 or not max(lengths) or max(lengths) % 3:
        return None
    values = [[number(v, "keypoints", where) for v in e["keypoints"]] for where, e in results]
    points = np.reshape(values, (len(results), -1, 3))
    if points[..., 2].max() == 2:  # COCO's flags: 1 is hidden and 2 is visible
        points[..., 2] = np.interp(points[..., 2], [0, 1, 2], [0, VISIBLE_CONFIDENCE / 2, 1])
    return points
