"""Labels in MOTChallenge's format: a `gt.txt`, a sequence's folder, or a folder of sequences.

A row is `frame, id, left, top, width, height`, followed by a flag that says whether the row counts,
a class and a visibility. A `labels.txt` beside it, as CVAT exports one, names the classes.
"""

import filecmp
import re
from pathlib import Path

import numpy as np

from ...core.boxes import Array
from ...core.errors import MAX_FRAMES, InputError, check_limit
from ...core.frames import Role
from ..dataset import Clip, Dataset, canonical_name
from ..files import glimpse, listing, read_lines, read_text, whole_number
from ..media.folders import stated_rate
from ..media.images import IMAGE_SUFFIXES
from ..syntax import origins
from ..syntax.mot_rows import NO_VALUE, MotRows
from .mot_frames import pictures_by_number, pictures_of_cvat, truths_by_frame
from .visdrone import is_visdrone, read_visdrone

#: MOT17 has a copy of each video for each of these public detectors.
PUBLIC_DETECTORS = ("-FRCNN", "-SDP", "-DPM")
_PERSON = "person"
_PEDESTRIAN, _VEHICLE = 1, 6
_MOT_CLASSES = [str(number) for number in range(1, 14)]
_DISTRACTORS = [2, 7, 8, 12]  # person on a vehicle, static person, distractor, reflection
# CVAT writes the box and the visibility with a decimal point, even if they are whole numbers.
_CVAT_ROW = re.compile(r"^\d+,-?\d+,(-?\d+\.\d+,){4}[01],-?\d+,\d\.\d+$", re.MULTILINE)


def find_label_files(folder: Path) -> list[Path]:
    """`gt.txt` of a sequence, of each sequence in a split, or of a download's training split."""
    patterns = ["gt/gt.txt", "*/gt/gt.txt", "train/*/gt/gt.txt"]
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), [])


def read_mot(path: Path, label_files: list[Path]) -> Dataset:
    files = _without_copies(label_files)
    if not _class_file(files[0]).is_file() and is_visdrone(files[0]):
        return read_visdrone(path, files)
    classes, notes = dict[str, int](), list[str]()
    clips = [_read_clip(file, classes, notes) for file in files]
    read = (*files, *filter(Path.is_file, map(_class_file, files)))
    dataset = Dataset(path, clips, tuple(classes), moving=True, label_files=read)
    dataset = dataset.noting(*notes).noting_plain_shapes()
    if len(files) == len(label_files):
        return dataset
    return dataset.noting(
        "MOT17 has a copy of each video for each of its public detectors. Each video is counted"
        f" once, so {len(label_files)} folders give {len(files)} sequences."
    )


def video_name(sequence: str) -> str:
    """The name of a sequence without that of MOT17's public detector."""
    return re.sub(f"({'|'.join(PUBLIC_DETECTORS)})$", "", sequence)


def _folder(file: Path) -> Path:
    in_sequence = file.absolute().parent.name == "gt" and file.name.startswith("gt")
    return file.absolute().parent.parent if in_sequence else file


def _class_file(file: Path) -> Path:
    return _folder(file) / "gt" / "labels.txt"


def _without_copies(files: list[Path]) -> list[Path]:
    """One of each set of copies, preferring one whose images have not been deleted."""

    def rank(file: Path) -> tuple[bool, bool]:
        folder = _folder(file)
        return not (folder / "img1").is_dir(), not folder.name.endswith(PUBLIC_DETECTORS[0])

    firsts: dict[str, Path] = {}
    copies = set()
    for file in sorted(files, key=rank):
        first = firsts.setdefault(video_name(_folder(file).name), file)
        if first != file and filecmp.cmp(first, file, shallow=False):
            copies.add(file)
    return [file for file in files if file not in copies]


def _read_clip(file: Path, classes: dict[str, int], notes: list[str]) -> Clip:
    """Read one sequence, and add the classes that it names to `classes`."""
    folder, from_cvat = _folder(file), _is_from_cvat(file, notes)
    rows = MotRows(file, origins.CVAT_MOT if from_cvat else None)
    names, labels, roles = _classes_and_roles(rows, folder)
    labels = np.array([classes.setdefault(name, len(classes)) for name in names], np.int32)[labels]
    truths, images = truths_by_frame(rows, labels, roles), folder / "img1"
    if from_cvat:
        return Clip(folder.name, pictures_of_cvat(images, truths, notes))
    pictures = pictures_by_number(images, truths, _stated_length(folder / "seqinfo.ini"))
    return Clip(folder.name, pictures, rate=stated_rate(folder))


def _is_from_cvat(file: Path, notes: list[str]) -> bool:
    """CVAT's export has a `labels.txt` and no `seqinfo.ini`, and its own rows or images' names."""
    folder = _folder(file)
    if not _class_file(file).is_file() or (folder / "seqinfo.ini").exists():
        return False
    images = listing(folder / "img1", IMAGE_SUFFIXES, deep=True)
    if _CVAT_ROW.search(glimpse(file)) or not all(image.stem.isdecimal() for image in images):
        return True
    notes.append(
        f"The rows of {file} are not written as CVAT writes them, so its pixels were counted from"
        " 1, as in MOTChallenge. If it came from CVAT, use the file as it was exported."
    )
    return False


def _classes_and_roles(rows: MotRows, folder: Path) -> tuple[list[str], Array, Array]:
    """The names of the file's classes, and each row's index among them and its role."""
    roles = np.where(rows.scores != 0, np.int8(Role.OBJECT), np.int8(Role.SCENERY))
    if names := _own_classes(rows, _class_file(rows.path)):
        # CVAT counts classes from 1. A file that has a class 0 counts from there.
        numbers = [str(n + ("0" not in rows.class_names)) for n in range(len(names))]
        known = {name: n for texts in (numbers, names) for n, name in enumerate(texts)}
        known |= {NO_VALUE: 0} if len(names) == 1 else {}
        return names, _numbered(rows, known, f"is not listed in {_class_file(rows.path)}"), roles
    if not set(rows.class_names) <= {NO_VALUE, "0"}:
        # MOTChallenge's rules: only pedestrians count, and look-alikes excuse a detection.
        fault = "is not one of MOT's classes, 1 to 13. Name your own classes in gt/labels.txt"
        classes = _numbered(rows, {name: int(name) for name in _MOT_CLASSES}, fault)
        roles[classes != _PEDESTRIAN] = Role.SCENERY
        distractors = _DISTRACTORS + [_VEHICLE] * ("MOT20" in folder.name)
        roles[np.isin(classes, distractors)] = Role.DISTRACTOR
    return [_PERSON], np.zeros(len(rows), np.int8), roles


def _own_classes(rows: MotRows, class_file: Path) -> list[str]:
    """The names in `labels.txt` or in the class column, or none if the classes are MOT's own."""
    if not class_file.is_file():
        named = any(char.isalpha() for name in rows.class_names for char in name)
        return sorted(set(rows.class_names) - {NO_VALUE}) if named else []
    names = [line.strip() for line in read_text(class_file).strip().splitlines()]
    standard = [canonical_name(name) for name in names[:2]] == [_PERSON, "person on vehicle"]
    return [] if standard else names


def _numbered(rows: MotRows, known: dict[str, int], fault: str) -> Array:
    numbers = np.array([known.get(name, -1) for name in rows.class_names], np.int32)[rows.classes]
    for row in np.flatnonzero(numbers < 0)[:1]:
        raise InputError(f"{rows.place(row)}: class {rows.class_names[rows.classes[row]]} {fault}")
    return numbers


def _stated_length(info: Path) -> int:
    for where, line in read_lines(info) if info.is_file() else []:
        key, _, value = line.partition("=")
        if key.strip().lower() == "seqlength":
            length = whole_number(value, "seqLength", where)
            check_limit(length, MAX_FRAMES, "frames", where)
            return length
    return 0
