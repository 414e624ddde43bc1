"""VisDrone's labels of video: `annotations/NAME.txt`, with the frames in `sequences/NAME/`.

A row is MOT's up to its flag, and ends with a class, a truncation and an occlusion.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.boxes import Array
from ...core.errors import InputError
from ...core.frames import Role, Truth
from ...core.overlap import overlaps
from ..dataset import Clip, Dataset
from ..files import listing
from ..syntax.mot_rows import MotRows
from ..syntax.tables import TextTable
from .mot_frames import pictures_by_number, truths_by_frame
from .splits import choose_split

_CLASSES = (
    *("ignored region", "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle"),
    *("awning-tricycle", "bus", "motor", "others"),
)
_REGION, _OTHERS = 0, len(_CLASSES) - 1
_INSIDE = 0.5  # the share of a box within an ignored region from which it is ignored too


def is_visdrone(file: Path) -> bool:
    table = TextTable(file)
    header = " ".join(table.preamble.values()).lower()
    if "truncation" in header or re.search(r"\bz\b", header):
        return "truncation" in header
    try:
        flag, kind, *hidden = (table.number(cell) for cell in table.first_row[6:] if cell)
    except ValueError:
        return False
    # MOT15 has a position in the world in these columns, which is seldom three small whole numbers.
    fits = kind in range(len(_CLASSES)) and len(hidden) == 2 and set(hidden) <= {0, 1, 2}
    return fits and (kind != _REGION or not flag)


def read_visdrone_folder(folder: Path, split: str | None) -> Dataset | None:
    """The data set in this folder or in those inside it, or None if it is not VisDrone."""
    places = [folder] if (folder / "sequences").is_dir() else sorted(folder.glob("[!.]*"))
    places = [place for place in places if (place / "sequences").is_dir()]
    places = [place for place in places if any(map(is_visdrone, _label_files(place)[:1]))]
    if not places:
        return None
    places, notes = choose_split(places, lambda place: place.relative_to(folder), split, folder)
    files = [file for place in places for file in _label_files(place)]
    return read_visdrone(folder, files).noting(*notes)


def read_visdrone(path: Path, files: list[Path]) -> Dataset:
    tables = [MotRows(file, has_classes=True) for file in files]
    numbers = list(map(_class_numbers, tables))
    used = np.setdiff1d(np.concatenate(numbers), [_REGION, _OTHERS])
    clips = []
    for rows, own in zip(tables, numbers):
        roles = np.where(rows.scores != 0, np.int8(Role.OBJECT), np.int8(Role.IGNORED))
        roles[np.isin(own, [_REGION, _OTHERS])] = Role.CROWD
        truths = truths_by_frame(rows, np.searchsorted(used, own), roles)
        truths = {frame: _with_regions(truth, len(used)) for frame, truth in truths.items()}
        images = rows.path.absolute().parent.parent / "sequences" / rows.path.stem
        clips.append(Clip(rows.path.stem, pictures_by_number(images, truths)))
    classes, ids = tuple(_CLASSES[number] for number in used), tuple(map(str, used))
    return Dataset(path, clips, classes, True, ids, tuple(files)).noting(
        f"{path} was read as VisDrone's labels, whose eighth column is the class."
    )


def _label_files(folder: Path) -> list[Path]:
    return listing(folder / "annotations", {".txt"})


def _class_numbers(rows: MotRows) -> Array:
    known = {str(number): number for number in range(len(_CLASSES))}
    numbers = np.array([known.get(name, -1) for name in rows.class_names])[rows.classes]
    for row in np.flatnonzero(numbers < 0)[:1]:
        raise InputError(
            f"{rows.place(row)}: the eighth column looks like VisDrone's classes, 0 to {_OTHERS},"
            f" but here it is {rows.class_names[rows.classes[row]]}. If it is not a class, add a"
            " header such as frame,id,left,top,width,height,flag,x,y,z"
        )
    return numbers


def _with_regions(truth: Truth, classes: int) -> Truth:
    """An ignored region excuses boxes of every class, so it becomes a crowd of each."""
    is_region = truth.roles == Role.CROWD
    if not is_region.any():
        return truth
    objects, regions = truth[~is_region], truth[is_region]
    shares = overlaps(Truth.of(objects.boxes), Truth.of(regions.boxes), is_region[is_region])
    objects.roles[shares.max(1) >= _INSIDE] = Role.IGNORED
    crowds = regions[np.repeat(np.arange(len(regions)), classes)]
    labels = np.tile(np.arange(classes), len(regions))
    return Truth.concatenate([objects, replace(crowds, labels=labels)])
