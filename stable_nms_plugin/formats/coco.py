"""COCO label and result files, for stills and for video with frame and track ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..core.detections import Detections
from ..core.errors import MAX_BOXES_IN_FRAME, MAX_FRAMES, InputError, check_limit
from ..core.frames import Role, Truth
from .dataset import Clip, Dataset, Picture, stills
from .files import listing, number, read_json, whole_number
from .masks import outline_and_area

Entry = tuple[str, dict[str, Any]]  # where it stands, and its fields


def find_label_file(folder: Path, split: str | None) -> Path | None:
    files = listing(folder / "annotations", {".json"}) or [
        file
        for file in listing(folder, {".json"})
        if any(word in file.name.lower() for word in ("coco", "instances", "annotations"))
    ]
    if not files:
        return None
    chosen = [file for file in files if (split or "val") in file.stem] or ([] if split else files)
    chosen = [file for file in chosen if file.name.startswith("instances")] or chosen
    if len(chosen) != 1:
        names = ", ".join(file.name for file in files)
        raise InputError(f"{folder}: choose one of {names} with --split, or pass that file")
    return chosen[0]


class CocoFile:
    """A label file: its `dataset`, and the means to read results that refer to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = read_json(path)
        if not isinstance(content, dict) or "images" not in content:
            raise InputError(f"{path}: not a COCO label file, which is an object with 'images'")
        categories = _by_id(_entries(content.get("categories", []), path, "categories"))
        self._labels = {key: label for label, key in enumerate(categories)}
        self._images = _by_id(_entries(content["images"], path, "images"))
        self._tracks: dict[tuple[str, str], int] = {}
        objects = self._by_image(content.get("annotations", []), path, "annotations")
        self._order = self._clip_order()
        moving = any("video_id" in image for _, image in self._images.values())
        folder = self._image_folder()
        pictures = {key: self._picture(key, objects[key], folder, moving) for key in self._images}
        classes = tuple(str(entry.get("name", key)) for key, (_, entry) in categories.items())
        labelled = classes if "annotations" in content else None
        if moving:
            clips = [Clip(name, [pictures[k] for k in keys]) for name, keys in self._order.items()]
            self.dataset = Dataset(path, clips, labelled, moving=True)
        else:
            self.dataset = stills(path, list(pictures.values()), labelled)
        if labelled is None:
            self.dataset = self.dataset.without_labels()

    def read_results(self, path: Path) -> list[list[Detections]]:
        """The detections of each frame of each clip of `dataset`."""
        content = read_json(path)
        if isinstance(content, dict):
            content = content.get("annotations")
        found = self._by_image(content, path, "results")
        return [[self._detections(found[key]) for key in keys] for keys in self._order.values()]

    def _by_image(self, entries: Any, path: Path, section: str) -> dict[str, list[Entry]]:
        grouped: dict[str, list[Entry]] = {key: [] for key in self._images}
        for where, entry in _entries(entries, path, section):
            image = grouped[self._known(entry, "image_id", self._images, where)]
            image.append((where, entry))
            check_limit(len(image), MAX_BOXES_IN_FRAME, "boxes in one image", where)
        return grouped

    def _known(self, entry: dict[str, Any], name: str, keys: dict[str, Any], where: str) -> str:
        key = _key(_field(entry, where, name))
        if key not in keys:
            raise InputError(f"{where}: {name} {key:.80} is not listed in {self.path}")
        return key

    def _label(self, where: str, entry: dict[str, Any]) -> int:
        return self._labels[self._known(entry, "category_id", self._labels, where)]

    def _clip_order(self) -> dict[str, list[str]]:
        """The ids of each clip's images, in order of time."""
        if not any("video_id" in image for _, image in self._images.values()):
            return {key: [key] for key in self._images}
        videos: dict[str, dict[int, str]] = {}
        for key, (where, image) in self._images.items():
            video = videos.setdefault(_key(_field(image, where, "video_id")), {})
            frame = whole_number(_field(image, where, "frame_id", "frame_index"), "frame_id", where)
            if video.setdefault(frame, key) != key:
                raise InputError(f"{where}: its video already has a frame {frame}")
            check_limit(len(video), MAX_FRAMES, "frames", where)
        return {name: [video[frame] for frame in sorted(video)] for name, video in videos.items()}

    def _image_folder(self) -> Path:
        """The first of the usual places that holds any of the first images."""
        here, split = self.path.absolute().parent, self.path.stem.rpartition("_")[2]
        places = [
            root / name
            for root in (here.parent, here)
            for name in (split, f"images/{split}", "images", "")
        ]
        names = [_file_name(*entry) for entry in list(self._images.values())[:20]]
        return next((p for p in places if any((p / name).is_file() for name in names)), places[0])

    def _picture(self, key: str, objects: list[Entry], folder: Path, moving: bool) -> Picture:
        where, image = self._images[key]
        width, height = (int(number(image.get(s) or 0, s, where)) for s in ("width", "height"))
        masks = [_mask(*entry) for entry in objects]
        truth = Truth.of(
            [_box(*entry) for entry in objects],
            [self._label(*entry) for entry in objects],
            ids=self._track_numbers(objects, _key(image["video_id"])) if moving else None,
            roles=[_role(*entry) for entry in objects],
            areas=[
                number(entry["area"], "area", place) if entry.get("area") else area
                for (place, entry), (_, area) in zip(objects, masks)
            ],
            outlines=[outline for outline, _ in masks],
        )
        size = (width, height) if width and height else None
        return Picture(folder / _file_name(where, image), truth, size)

    def _track_numbers(self, objects: list[Entry], video: str) -> list[int]:
        numbers: list[int] = []
        for where, entry in objects:
            if _role(where, entry) != Role.OBJECT:
                numbers.append(-1)
                continue
            track = _key(_field(entry, where, "track_id", "instance_id"))
            numbers.append(self._tracks.setdefault((video, track), len(self._tracks)))
            if numbers.count(numbers[-1]) > 1:
                raise InputError(f"{where}: track {track} stands twice in one frame")
        return numbers

    def _detections(self, entries: list[Entry]) -> Detections:
        return Detections(
            np.reshape([_box(*entry) for entry in entries], (-1, 4)),
            np.array([number(_field(e, where, "score"), "score", where) for where, e in entries]),
            np.array([self._label(*entry) for entry in entries], np.int64),
        )


def _entries(entries: Any, path: Path, section: str) -> Iterator[Entry]:
    if not isinstance(entries, list):
        raise InputError(f"{path}: {section} must be a list")
    for index, entry in enumerate(entries):
        where = f"{path}, {section}[{index}]"
        if not isinstance(entry, dict):
            raise InputError(f"{where}: must be an object")
        yield where, entry


def _by_id(entries: Iterator[Entry]) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for where, entry in entries:
        key = _key(_field(entry, where, "id"))
        if key in found:
            raise InputError(f"{where}: id {key:.80} is used twice")
        found[key] = where, entry
    return found


def _key(identifier: Any) -> str:
    """7, 7.0 and "7" are one id."""
    return str(identifier).removesuffix(".0")


def _field(entry: dict[str, Any], where: str, *names: str) -> Any:
    for name in names:
        if entry.get(name) is not None:
            return entry[name]
    raise InputError(f"{where}: has no {' or '.join(names)}")


def _file_name(where: str, image: dict[str, Any]) -> str:
    return str(image.get("file_name") or f"(no file_name in {where})").replace("\\", "/")


def _box(where: str, entry: dict[str, Any]) -> list[float]:
    box = _field(entry, where, "bbox")
    if not isinstance(box, list) or len(box) != 4:
        raise InputError(f"{where}: bbox must be [x, y, width, height]; got {box!r:.80}")
    x, y, width, height = (number(value, "bbox", where) for value in box)
    return [x, y, x + width, y + height]


def _role(where: str, entry: dict[str, Any]) -> Role:
    if number(entry.get("iscrowd") or 0, "iscrowd", where):
        return Role.CROWD
    return Role.IGNORED if number(entry.get("ignore") or 0, "ignore", where) else Role.OBJECT


def _mask(where: str, entry: dict[str, Any]) -> tuple[Any, float | None]:
    try:
        return outline_and_area(entry.get("segmentation"))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: segmentation is neither polygons nor RLE: {error}") from error
