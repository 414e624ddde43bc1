"""Folders of images or videos that have no labels, or none that can be read."""

import re
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ..dataset import Dataset, Picture, stills
from ..files import first_few, glimpse, listing, our_files
from .images import IMAGE_SUFFIXES
from .video import VIDEO_SUFFIXES, read_videos

_TEXT_SUFFIXES = {".json", ".jsonl", ".ndjson", ".odgt", ".xml", ".csv", ".tsv", ".txt"}
_TABLE_SUFFIXES = _TEXT_SUFFIXES | {".mat", ".pkl", ".parquet", ".xlsx", ".tfrecord", ".record"}
_LABEL_NAME = re.compile(
    r"annot|(?<!un)label|ground.?truth|bbox|\.tfrecord|(?<![a-z])(gt|anns?)(?![a-z])"
)
_BOX_WORD = re.compile(
    r"b(nd)?box|bounding.?box|box_?2d|gtboxes|x_?min\b|rectangle|polygon|shape_?(type|attributes)"
    r'|"(coordinates|boxes|annotations?)"|\bx1\W+y1\b',
    re.IGNORECASE,
)
_FOUR_NUMBERS = re.compile(r"(?<![\w.])(-?[\d.]+[ ,;\t]+){3}-?\d")
_THUMBNAIL = re.compile(r"thumb|poster|cover|preview|^folder$", re.IGNORECASE)


class Media(NamedTuple):
    """The videos (if `moving`) or else the images of a folder, and notes on its other files."""

    files: list[Path]
    moving: bool
    notes: list[str]


def read_unlabelled(path: Path) -> Dataset:
    if path.is_dir():
        files, moving, notes = find_media(path)
    else:
        files, moving, notes = [path], path.suffix.lower() not in IMAGE_SUFFIXES, []
    if moving:
        return read_videos(path, files).noting(*notes)
    return stills(path, [Picture(file) for file in files], None).noting(*notes)


def find_media(folder: Path) -> Media:
    """A folder with both kinds is read as videos, unless it has more images than videos.

    Thumbnails are not counted among the images.
    """
    files = listing(folder, None, deep=True)
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
    if not images and not videos:
        if our_files(folder):
            raise InputError(f"{folder}: is a folder of results, not of images or videos")
        others = f"; it has only {first_few(f.relative_to(folder) for f in files)}" if files else ""
        raise InputError(f"{folder}: no images or videos were found{others}")
    names = {name for video in videos for name in (video.stem, video.name)}
    photos = [i for i in images if i.stem not in names and not _THUMBNAIL.search(i.stem)]
    moving = bool(videos) and len(photos) <= len(videos)
    chosen, left_out = (videos, images) if moving else (images, videos)
    kind, other_kind = ("videos", "images") if moving else ("images", "videos")
    unknown = sorted(set(files) - {*images, *videos})
    notes = [
        f"{fact}: {first_few(file.relative_to(folder) for file in some)}."
        for some, fact in [
            (left_out, f"The folder was read as {kind}, so these {other_kind} were left out"),
            (unknown, "These files were not read as images, videos or labels"),
        ]
        if some
    ]
    return Media(chosen, moving, notes)


def refuse_unread_labels(folder: Path) -> None:
    """Stop if the folder seems to hold labels, which no reader has recognised."""
    files = listing(folder, None, deep=True)
    stems = {f.stem for f in files if f.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES}
    names = (f.relative_to(folder) for f in files if f.suffix.lower() in _TABLE_SUFFIXES)
    suspects = [name for name in names if _looks_like_labels(folder, name, stems)]
    if not suspects:
        return
    remedy = (
        "Convert them, or pass --labels none to measure without labels"
        if stems
        else "YOLO labels need their images, but the folder has none"
    )
    raise InputError(
        f"{folder}: seems to hold labels that cannot be read ({first_few(suspects)})."
        f" The formats that can be read are COCO, YOLO, VOC, CVAT, MOT and WIDER FACE. {remedy}"
    )


def _looks_like_labels(folder: Path, name: Path, stems: set[str]) -> bool:
    named_so, suffix = bool(_LABEL_NAME.search(str(name).lower())), name.suffix.lower()
    if named_so and suffix != ".txt":  # a labels.txt may be only a detector's class names
        return True
    if suffix not in _TEXT_SUFFIXES or name.stem.lower().startswith("readme"):
        return False
    text = glimpse(folder / name)
    if not text.strip():  # a failed export
        return suffix in (".json", ".xml")
    if '"score"' in text and '"image_id"' in text:  # a detector's results
        return False
    mentioned = {name.stem, *re.findall(r"(?<![\w-])([\w-]+)\.[a-zA-Z]", text)}
    may_be_rows = named_so or not stems.isdisjoint(mentioned)
    return bool(_BOX_WORD.search(text) or (may_be_rows and _FOUR_NUMBERS.search(text)))
