"""COCO label files, for stills and for video with frame and track ids."""

import re
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ...core.detections import Detections
from ...core.errors import MAX_BOXES_IN_FRAME, MAX_FRAMES, InputError, check_limit
from ...core.frames import Role, Truth
from ..dataset import Clip, Dataset, Picture, distinct_names, stills
from ..files import first_few, glimpse, listing, number, read_json, whole_number
from ..results.coco import CocoResults
from ..syntax.coco_entries import Entry, box, by_id, category_name, entries, field, key
from ..syntax.outlines import outline_and_area
from .locate import locate
from .splits import choose_split

_USUAL_NAME = re.compile("coco|instances|annotations", re.IGNORECASE)


def read_coco_folder(folder: Path, split: str | None) -> Dataset | None:
    """The data set of the one COCO file for this split, or None if the folder has no COCO file."""
    texts = {file.relative_to(folder): glimpse(file) for file in listing(folder, {".json"}, True)}
    names = [name for name, text in texts.items() if _is_coco(text)]
    # Under an unusual name, a file with scores holds a detector's results.
    names = [name for name in names if _USUAL_NAME.search(str(name))] or [
        name for name in names if '"score"' not in texts[name]
    ]
    if not names:
        return None
    names, notes = choose_split(names if split else _instances(names), str, split, folder)
    names = _instances(names)
    if len(names) > 1:
        raise InputError(
            f"{folder}: has several COCO files ({first_few(names, 8)})."
            " Choose one with --split, or pass that file instead of the folder"
        )
    return CocoFile(folder / names[0]).dataset.noting(*notes)


def _is_coco(text: str) -> bool:
    sections = re.search(r'"(images|annotations|categories)"\s*:\s*\[', text)
    return bool(
        not text.lstrip().startswith("[") and sections and re.search('file_name"|image_id"', text)
    )


def _instances(names: list[Path]) -> list[Path]:
    """COCO's own download has files of captions and keypoints beside those of the boxes."""
    return [name for name in names if name.name.startswith("instances")] or names


class CocoFile:
    """A label file: its `dataset`, and the means to read results that refer to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = read_json(path)
        if not isinstance(content, dict) or "images" not in content:
            raise InputError(f"{path}: not a COCO label file, which is an object with 'images'")
        categories = by_id(entries(content.get("categories", []), path, "categories"))
        ids = sorted(categories, key=int) if all(map(str.isdecimal, categories)) else categories
        self._labels = {identifier: label for label, identifier in enumerate(ids)}
        self._images = by_id(entries(content["images"], path, "images"))
        self._tracks: dict[tuple[str, str], int] = {}
        moving = any(image.get("video_id") is not None for _, image in self._images.values())
        objects = self._by_image(content.get("annotations", []))
        files = locate([_file_name(image) for _, image in self._images.values()], _places(path))
        pictures = [
            self._picture(image, file, objects[image], moving)
            for image, file in zip(self._images, files)
        ]
        if moving:
            videos = by_id(entries(content.get("videos") or [], path, "videos"))
            dataset = Dataset(path, self._videos(pictures, videos), moving=True)
        else:
            dataset = stills(path, pictures, None)
        names = [category_name(categories[one][1]) or one for one in ids]
        classes = distinct_names(names, ids, pictures)
        self.dataset = replace(dataset, classes=classes, class_ids=tuple(ids), label_files=(path,))
        if "annotations" not in content:
            note = f"{path} has no 'annotations', so its images were read without labels."
            self.dataset = self.dataset.without_labels().noting(note)

    def read_results(self, path: Path) -> list[list[Detections]]:
        """The detections of each frame of each clip of `dataset`."""
        return CocoResults(path).match(self.dataset)

    def _by_image(self, section: Any) -> dict[str, list[Entry]]:
        grouped: dict[str, list[Entry]] = {image: [] for image in self._images}
        for where, entry in entries(section, self.path, "annotations"):
            objects = grouped[self._known(entry, "image_id", self._images, where)]
            objects.append((where, entry))
            check_limit(len(objects), MAX_BOXES_IN_FRAME, "boxes in one image", where)
        return grouped

    def _known(self, entry: dict[str, Any], name: str, known: Container[str], where: str) -> str:
        identifier = key(field(entry, where, name))
        if identifier not in known:
            raise InputError(f"{where}: {name} {identifier:.80} is not listed in {self.path}")
        return identifier

    def _label(self, where: str, entry: dict[str, Any]) -> int:
        return self._labels[self._known(entry, "category_id", self._labels, where)]

    def _videos(self, pictures: list[Picture], table: dict[str, Entry]) -> list[Clip]:
        videos: dict[str, dict[int, Picture]] = {}
        for picture, (where, image) in zip(pictures, self._images.values()):
            frames = videos.setdefault(key(image["video_id"]), {})
            frame = whole_number(field(image, where, "frame_id", "frame_index"), "frame_id", where)
            if frames.setdefault(frame, picture) is not picture:
                raise InputError(f"{where}: its video already has a frame {frame}")
            check_limit(len(frames), MAX_FRAMES, "frames", where)
        first = 0 if any(0 in frames for frames in videos.values()) else 1
        names = {video: e.get("name") or e.get("file_name") for video, (_, e) in table.items()}
        return [
            Clip(
                str(names.get(video) or video),
                [replace(frames[frame], frame=frame - first) for frame in sorted(frames)],
                id=video,
            )
            for video, frames in videos.items()
        ]

    def _picture(self, image_id: str, file: Path, objects: list[Entry], moving: bool) -> Picture:
        where, image = self._images[image_id]
        width, height = (int(number(image.get(s) or 0, s, where)) for s in ("width", "height"))
        video = key(field(image, where, "video_id")) if moving else None
        masks = [_mask(*entry) for entry in objects]
        truth = Truth.of(
            [box(*entry) for entry in objects],
            [self._label(*entry) for entry in objects],
            ids=None if video is None else self._track_numbers(objects, video),
            roles=[_role(*entry) for entry in objects],
            areas=[
                number(entry["area"], "area", place) if entry.get("area") else area
                for (place, entry), (_, area) in zip(objects, masks)
            ],
            outlines=[outline for outline, _ in masks],
        )
        return Picture(file, truth, (width, height) if width and height else None, image_id)

    def _track_numbers(self, objects: list[Entry], video: str) -> list[int]:
        numbers: list[int] = []
        for where, entry in objects:
            if _role(where, entry) != Role.OBJECT:
                numbers.append(-1)
                continue
            track = key(field(entry, where, "track_id", "instance_id"))
            numbers.append(self._tracks.setdefault((video, track), len(self._tracks)))
            if numbers.count(numbers[-1]) > 1:
                raise InputError(f"{where}: track {track} appears twice in one frame")
        return numbers


def _places(path: Path) -> list[Path]:
    """Where the images of a label file usually are, the nearest place first."""
    here, split = path.absolute().parent, path.stem.rpartition("_")[2]
    roots = [here.parent, here] if here.name.lower() == "annotations" else [here, here.parent]
    names = [split, f"images/{split}", f"{split}/images", f"images/{here.name}", "images", ""]
    return [root / name for root in roots for name in [*names, "data", "JPEGImages"]]


def _file_name(image: dict[str, Any]) -> str:
    name = str(image.get("file_name") or f"(image {image['id']} has no file_name)")
    _, is_address, local = name.partition("/local-files/?d=")  # Label Studio's local storage
    return unquote(local) if is_address else name


def _role(where: str, entry: dict[str, Any]) -> Role:
    if number(entry.get("iscrowd") or 0, "iscrowd", where):
        return Role.CROWD
    return Role.IGNORED if number(entry.get("ignore") or 0, "ignore", where) else Role.OBJECT


def _mask(where: str, entry: dict[str, Any]) -> tuple[Any, float | None]:
    try:
        return outline_and_area(entry.get("segmentation"))
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{where}: segmentation is neither polygons nor RLE: {error}") from error
