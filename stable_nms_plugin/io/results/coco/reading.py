"""Read COCO-style results, and join them to the pictures and classes of a data set."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ....core.boxes import Array
from ....core.detections import VISIBLE_CONFIDENCE, Detections
from ....core.errors import MAX_BOXES_IN_FRAME, InputError, check_limit
from ....core.frames import Frame
from ...dataset import Clip, Dataset, Picture, canonical_name, unnamed_class
from ...files import first_few, number, read_json
from ...syntax import origins
from ...syntax.coco_entries import Entry, box, by_id, category_name, entries, field, key
from ..joining import ResultImage, Spot, join_images
from ..reading import Row, detections_of, frame_number, size_in

#: An image id that is a frame's number or file name, such as 7 or "frame_007.jpg".
NUMBERED = re.compile(r"(.*?)([0-9]{1,18})(\.[a-zA-Z]+)?")


class CocoResults:
    """A result file. `content` is its JSON, and the field `rows` numbers its detections."""

    def __init__(self, path: Path) -> None:
        self.path, self.content = path, read_json(path)
        tables = self.content if isinstance(self.content, dict) else {"annotations": self.content}
        if "annotations" not in tables:
            raise InputError(
                f"{path}: has the keys {first_few(tables)}, which is not a layout that can be read."
                " A .json file of results must be COCO-style: a list of detections that have"
                " image_id, category_id, bbox and score, or an object with these as annotations"
            )
        table, videos, categories = (
            by_id(entries(tables.get(name) or [], path, name))
            for name in ("images", "videos", "categories")
        )
        self.lists_images = bool(table)
        self._entries = list(entries(tables.get("annotations"), path, "results"))
        self._names = {k: name for k, (_, e) in categories.items() if (name := category_name(e))}
        self._categories = [key(field(e, where, "category_id")) for where, e in self._entries]
        rows: dict[str, list[int]] = {image: [] for image in table}
        for row, (where, entry) in enumerate(self._entries):
            image = _image_key(where, entry)
            if self.lists_images and image not in table:
                raise InputError(f"{where}: image_id {image:.80} is not in this file's 'images'")
            table.setdefault(image, (where, entry | {"id": entry.get("image_id")}))
            rows.setdefault(image, []).append(row)
            check_limit(len(rows[image]), MAX_BOXES_IN_FRAME, "boxes in one image", where)
        self._table, self._rows = list(table.values()), list(rows.values())
        images = [_image(*one, videos, bool(some)) for one, some in zip(self._table, self._rows)]
        self._first = min((one.frame for one in images if one.frame is not None), default=None)
        self.first = min(1 if self._first is None else self._first, origins.COCO.frame)
        self._images = [
            one if one.frame is None else one._replace(frame=one.frame - self.first)
            for one in images
        ]

    @cached_property
    def dataset(self) -> Dataset:
        """The videos that the file itself describes, without labels.

        A plain list with no frame ids is one video, whose image ids are its frame numbers.
        """
        images, pictures = self._images, []
        if not self.lists_images and all(image.frame is None for image in images):
            images = _numbered_by_id(images)
        for image, (where, entry) in zip(images, self._table):
            file, size = Path(image.file_name or ""), size_in(entry, where)
            pictures.append(Picture(file, None, size, image.id, image.frame))
        moving = all(image.frame is not None for image in images)
        clips: dict[object, Clip] = {}
        for row in sorted(range(len(images)), key=lambda row: images[row].frame or 0):
            image = images[row]
            name = (
                image.video_name
                or image.video_id
                or (not moving and image.file_name)
                or self.path.stem
            )
            clip = Clip(name, id=image.video_id)
            clips.setdefault(image.video_id if moving else row, clip).pictures.append(pictures[row])
        ids = list(dict.fromkeys([*self._names, *self._categories]))
        ids = sorted(ids, key=int) if all(map(str.isdecimal, ids)) else ids
        classes = tuple(self._names.get(one, unnamed_class(one)) for one in ids)
        return Dataset(self.path, list(clips.values()), classes, moving, tuple(ids))

    def match(self, dataset: Dataset, notes: list[str] | None = None) -> list[list[Detections]]:
        """The detections of each picture of each clip."""
        placed = self.placed(dataset, [] if notes is None else notes)
        nothing = Detections.none()
        return [
            [frames[n].detections if n in frames else nothing for n in range(len(clip.pictures))]
            for clip, frames in zip(dataset.clips, placed)
        ]

    def placed(self, dataset: Dataset, notes: list[str]) -> list[dict[int, Frame]]:
        """For each clip, the file's images by their position. What is left out goes to `notes`."""
        labels = self._labels(dataset, notes)
        found = detections_of([_row(*entry) for entry in self._entries], labels)
        if found.points is not None and np.nanmax(flags := found.points[..., 2]) == 2:
            flags[:] = np.interp(flags, [0, 1, 2], [0, VISIBLE_CONFIDENCE / 2, 1])  # 1 is hidden
        rows: dict[Spot, list[int]] = {}
        images: dict[Spot, Entry] = {}
        for spot, numbers, image in zip(self._spots(dataset, notes), self._rows, self._table):
            if spot is not None:
                rows.setdefault(spot, []).extend(row for row in numbers if labels[row] >= 0)
                images[spot] = image
        placed: list[dict[int, Frame]] = [{} for _ in dataset.clips]
        for (sequence, position), (where, entry) in sorted(images.items()):
            some = found[np.array(rows[sequence, position], np.int64)]
            time = entry["time"] if isinstance(entry.get("time"), float) else None
            size = size_in(entry, where) if self.lists_images else None
            placed[sequence][position] = Frame(sequence, position, None, some, 0, size, time=time)
        return placed

    def place(self, row: int) -> str:
        return self._entries[row][0]

    def _spots(self, dataset: Dataset, notes: list[str]) -> list[Spot | None]:
        own = dataset.path == self.path
        spots = join_images(self._images, dataset, self.lists_images and not own)
        if outside := spots.count(None):
            notes.append(f"{outside:,} images of {self.path} are not labelled, and were left out.")
        if self._first and not own and not self.lists_images and self._images[0].id is None:
            notes.append(f"{self.path} has no frame 0, so its frames were taken to count from 1.")
        return spots

    def _labels(self, dataset: Dataset, notes: list[str]) -> Array:
        """The data set's label for each detection, or -1 if it has no such class."""
        classes, used = dataset.classes or (), list(dict.fromkeys(self._categories))
        if dataset.any_class:
            return np.zeros(len(self._categories), np.int64)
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


def box_key(entry: dict[str, Any]) -> str:
    """AlphaPose calls COCO's `bbox` just `box`."""
    return "box" if "bbox" not in entry and "box" in entry else "bbox"


def _row(where: str, entry: dict[str, Any]) -> Row:
    return Row(
        where,
        box(where, {"bbox": entry.get(box_key(entry))}),
        number(field(entry, where, "score"), "score", where),
        track=entry.get("track_id", entry.get("instance_id")),
        points=_points(where, entry),
        segmentation=entry.get("segmentation"),
    )


def _numbered_by_id(images: list[ResultImage]) -> list[ResultImage]:
    names = [name for image in images if (name := NUMBERED.fullmatch(str(image.id)))]
    numbers = [int(name[2]) for name in names]
    if len(set(numbers)) < len(images) or len({name[1] for name in names}) > 1:
        return images
    first = min([origins.COCO.frame, *numbers])
    return [image._replace(frame=frame - first) for image, frame in zip(images, numbers)]


def _image_key(where: str, entry: dict[str, Any]) -> str:
    if entry.get("image_id") is None and "frame_id" in entry:
        return f"{key(entry.get('video_id'))}, frame {key(entry['frame_id'])}"
    return key(field(entry, where, "image_id"))


def _image(
    where: str, entry: dict[str, Any], videos: dict[str, Entry], has_results: bool
) -> ResultImage:
    image, video = (None if entry.get(s) is None else key(entry[s]) for s in ("id", "video_id"))
    frame = entry.get("frame_id", entry.get("frame_index"))
    frame = None if frame is None else frame_number(frame, "frame_id", where)
    about = videos[video][1] if video in videos else {}
    video_name = str(about.get("name") or about.get("file_name") or "") or None
    file_name = str(entry.get("file_name") or "") or None
    if frame is not None and file_name == f"{video_name}/{frame:06}.jpg":
        file_name = None  # our writer makes up this name for a frame of a video file
    return ResultImage(where, image, file_name, video, video_name, frame, has_results)


def _points(where: str, entry: dict[str, Any]) -> Array | None:
    """The third number of a point is a confidence or COCO's flag. `keypoint_scores` replace it."""
    values, scores = entry.get("keypoints"), entry.get("keypoint_scores")
    if not isinstance(values, list) or not values or len(values) % 3:
        return None
    points = np.reshape([number(value, "keypoints", where) for value in values], (-1, 3))
    if isinstance(scores, list) and len(scores) == len(points):
        points[:, 2] = [number(score, "keypoint_scores", where) for score in scores]
    return points
