"""YOLO's text labels: a file for each image, with a row for each box, polygon or pose."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.boxes import Array, Size
from ...core.errors import MAX_BOXES_IN_FRAME, InputError, check_limit
from ...core.frames import Truth
from ...core.rle import rle_of_polygon
from ..dataset import Dataset, Picture, distinct_names, stills, unnamed_class
from ..files import composed, first_few, glimpse, listing, number, read_lines, whole_number
from ..media.images import IMAGE_SUFFIXES, upright_size
from ..syntax.outlines import outline_and_area
from .splits import choose_split
from .yolo_config import MAX_CLASSES, YoloConfig, find_config, is_names_file

_IMAGE_FOLDERS = ("images", "jpegimages", "image", "imgs", "img")
_LABEL_FOLDERS = ("labels", "Labels", "annotations", "Annotations")
_ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.,\deE]+){4}")
_BOX_VALUES = 4
_OVERHANG = 0.5  # a turned box can reach outside its image, but not by this much
_FRACTIONS = "coordinates must be fractions of the image's size, from 0 to 1"


class _Row(NamedTuple):
    where: str
    label: int
    values: Array


def read_yolo_folder(folder: Path, split: str | None) -> Dataset | None:
    """The data set in this folder, or None if the folder has no YOLO labels."""
    config = find_config(folder)
    if config.splits:
        return read_yolo(folder, config, split)
    images = listing(folder, IMAGE_SUFFIXES, deep=True)
    files = _label_files(images)[0]
    if not any(config.files or _ROW.match(glimpse(file)) for file in files if file):
        return None
    images, notes = choose_split(images, lambda f: f.parent.relative_to(folder), split, folder)
    return _read_images(folder, images, config).noting(*notes)


def read_yolo(path: Path, config: YoloConfig, split: str | None) -> Dataset:
    """The images that a `data.yaml` or an `obj.data` gives for this split, with their labels."""
    images, notes = config.images(split)
    return _read_images(path, images, config).noting(*notes)


def _read_images(path: Path, images: list[Path], config: YoloConfig) -> Dataset:
    files, unused = _label_files(images)
    if not any(files):
        raise InputError(
            f"{path}: no label files were found for {first_few(i.name for i in images)}."
            " They belong beside the images, or in a folder 'labels' beside the folder 'images'"
        )
    rows = [_read_rows(file) if file else [] for file in files]
    every_row = [row for some in rows for row in some]
    names, notes = _names(every_row, config)
    pose = config.pose_shape or _pose_shape(every_row)
    pictures, unreadable = [], []
    for image, some in zip(images, rows):
        try:
            size = upright_size(image)
        except InputError:
            unreadable.append(image.name)
            pictures.append(Picture(image, Truth.of([])))
        else:
            pictures.append(Picture(image, _truth(some, size, pose), size))
    lengths = {len(row.values) for row in every_row}
    if len(lengths) == 1 and max(lengths) > _BOX_VALUES and not pose and not config.files:
        notes.append("The labels were read as polygons. For keypoints, put kpt_shape in data.yaml.")
    unlabelled = [image.name for image, file in zip(images, files) if not file]
    for found, fact in [
        (unlabelled, "These images have no label file, so they count as having no objects"),
        (unreadable, "These images cannot be read, so their labels were left out"),
        ([] if config.lists_images else unused, "These label files have no image"),
    ]:
        notes += [f"{fact}: {first_few(found)}."] if found else []
    dataset = stills(path, pictures, distinct_names(names, range(len(names)), pictures))
    return replace(dataset, label_files=(*config.files, *filter(None, files))).noting(*notes)


def _label_files(images: Sequence[Path]) -> tuple[list[Path | None], list[str]]:
    """Each image's label file, and the names of the label files that belong to no image."""

    @cache
    def files_for(folder: Path) -> dict[str, Path]:
        found = (file for place in _label_folders(folder) for file in listing(place, {".txt"}))
        return {composed(f.stem): f for f in reversed(list(found)) if not is_names_file(f)}

    files = [files_for(image.parent).get(composed(image.stem)) for image in images]
    others = {f for folder in {i.parent for i in images} for f in files_for(folder).values()}
    unused = (f for f in others - set(files) if _ROW.match(glimpse(f)))
    return files, sorted(file.name for file in unused)


def _label_folders(folder: Path) -> list[Path]:
    """Where Ultralytics looks, which is `labels` in place of `images`, and where Darknet does."""
    parts = Path(abspath(folder)).parts  # noqa: PTH100 (links must stay as they are named)
    last = [n for n, part in enumerate(parts) if part.lower() in _IMAGE_FOLDERS][-1:]
    twins = [Path(*parts[:n], name, *parts[n + 1 :]) for n in last for name in _LABEL_FOLDERS]
    return [*twins, folder, folder / "labels"]


def _read_rows(path: Path) -> list[_Row]:
    rows = []
    for where, line in read_lines(path):
        label, *fields = line.partition("#")[0].split() or [""]
        if not label:
            continue
        if len(fields) < _BOX_VALUES:
            raise InputError(
                f"{where}: expected a class, x, y, width and height, separated by spaces;"
                f" got {line!r:.80}"
            )
        rows.append(_Row(where, whole_number(label, "the class", where), _numbers(fields, where)))
    check_limit(len(rows), MAX_BOXES_IN_FRAME, "objects", path)
    return rows


def _numbers(fields: list[str], where: str) -> Array:
    with suppress(ValueError):  # all at once, since a polygon can have hundreds
        if np.isfinite(values := np.array(fields, float)).all():
            return values
    return np.array([number(field, "each coordinate", where) for field in fields])


def _names(rows: list[_Row], config: YoloConfig) -> tuple[Sequence[str], list[str]]:
    count = MAX_CLASSES if config.names is None else len(config.names)
    for row in rows:
        if not 0 <= row.label < count:
            source = f", the classes in {config.files[-1]}" if config.names else ""
            raise InputError(f"{row.where}: class {row.label} is outside 0 to {count - 1}{source}")
    if config.names is not None:
        return config.names, []
    note = (
        "The classes have no names in a data.yaml, obj.names or classes.txt, so their numbers are"
        " taken to be the detector's."
    )
    return list(map(unnamed_class, range(max((r.label for r in rows), default=0) + 1))), [note]


def _pose_shape(rows: list[_Row]) -> tuple[int, int] | None:
    """The `kpt_shape`, if each row is a box and then keypoints as `x, y, visibility`."""
    lengths = {len(row.values) for row in rows} - {_BOX_VALUES}
    if len(lengths) != 1 or (max(lengths) - _BOX_VALUES) % 3:
        return None
    flags = np.concatenate([row.values[_BOX_VALUES + 2 :: 3] for row in rows])
    return ((max(lengths) - _BOX_VALUES) // 3, 3) if np.isin(flags, [0, 1, 2]).all() else None


def _truth(rows: list[_Row], size: Size, pose: tuple[int, int] | None) -> Truth:
    pose_length = pose and _BOX_VALUES + pose[0] * pose[1]
    boxes, outlines, areas = [], [], []
    for row in rows:
        is_box = len(row.values) in (_BOX_VALUES, pose_length)
        if not is_box and (pose_length or len(row.values) % 2):
            other = f"{pose_length + 1} with keypoints" if pose_length else "a polygon's points"
            raise InputError(
                f"{row.where}: has {len(row.values) + 1} columns; expected 5 for a box, or {other}."
                " A score or a track id cannot be among them"
            )
        fractions = (row.values[:_BOX_VALUES] if is_box else row.values).reshape(-1, 2)
        if fractions.max() > 1 + _OVERHANG:
            raise InputError(f"{row.where}: {_FRACTIONS}; got {fractions.max():g}")
        points = fractions.clip(min=-_OVERHANG) * size
        if is_box:
            boxes.append([points[0] - points[1] / 2, points[0] + points[1] / 2])
        else:
            boxes.append([points.min(0), points.max(0)])
        outline, area = outline_and_area(None if is_box else [points])
        outlines.append(outline)
        areas.append(area)
    masks = [None if points is None else rle_of_polygon(points, size) for points in outlines]
    return Truth.of(
        boxes,
        [row.label for row in rows],
        areas=areas,
        outlines=outlines,
        masks=masks if any(masks) else None,
        keypoints=None if pose is None else _keypoints(rows, size, pose),
    )


def _keypoints(rows: list[_Row], size: Size, pose: tuple[int, int]) -> Array:
    """Without a visibility, a point at or before the image's corner is one that has no label."""
    points = np.zeros((len(rows), pose[0], 3))
    for own, row in zip(points, rows):
        if len(row.values) > _BOX_VALUES:
            own[:, : pose[1]] = row.values[_BOX_VALUES:].reshape(pose)
    if pose[1] == 2:
        points[..., 2] = 2 * ((points >= 0).all(-1) & points.any(-1))
    points[points[..., 2] <= 0] = 0
    for row in np.flatnonzero((points[..., :2] > 1 + _OVERHANG).any((1, 2)))[:1]:
        raise InputError(f"{rows[row].where}: {_FRACTIONS}; got {points[row, :, :2].max():g}")
    return points * [*size, 1]
