"""Labels in MOTChallenge's format: a `gt.txt`, a sequence's folder, or a folder of sequences.

A row is `frame, id, left, top, width, height`, followed by a flag that says whether the row counts,
a class and a visibility. A `labels.txt` beside it, as CVAT exports one, names the classes.
"""

import filecmp
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.boxes import Array
from ...core.errors import MAX_FRAMES, InputError, check_limit
from ...core.frames import Role, Truth
from ..dataset import Clip, Dataset, Picture, canonical_name
from ..files import listing, read_lines, read_text, whole_number
from ..media.images import IMAGE_SUFFIXES
from ..syntax.mot_rows import NO_VALUE, MotRows

#: MOT17 has a copy of each video for each of these public detectors.
PUBLIC_DETECTORS = ("-FRCNN", "-SDP", "-DPM")
_PERSON = "person"
_PEDESTRIAN, _VEHICLE = 1, 6
_MOT_CLASSES = [str(number) for number in range(1, 14)]
_DISTRACTORS = [2, 7, 8, 12]  # person on a vehicle, static person, distractor, reflection


def find_label_files(folder: Path) -> list[Path]:
    """`gt.txt` of a sequence, of each sequence in a split, or of a download's training split."""
    patterns = ["gt/gt.txt", "*/gt/gt.txt", "train/*/gt/gt.txt"]
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), [])


def read_mot(path: Path, label_files: list[Path]) -> Dataset:
    files = _without_copies(label_files)
    classes: dict[str, int] = {}
    clips = [_read_clip(file, classes) for file in files]
    read = (*files, *filter(Path.is_file, map(_class_file, files)))
    dataset = Dataset(path, clips, tuple(classes), moving=True, label_files=read)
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


def _read_clip(file: Path, classes: dict[str, int]) -> Clip:
    """Read one sequence, and add the classes that it names to `classes`."""
    rows, folder = MotRows(file), _folder(file)
    if not len(rows):
        raise InputError(f"{file}: holds no labels")
    names, labels, roles = _classes_and_roles(rows, folder)
    labels = np.array([classes.setdefault(name, len(classes)) for name in names], np.int32)[labels]
    first = min(int(rows.frames[0]), 1)
    length = max(int(rows.frames[-1]) - first + 1, _stated_length(folder / "seqinfo.ini"))
    truths = {}
    for frame, part in rows.by_frame():
        truth = Truth.of(rows.boxes[part], roles=roles[part])
        # Slices of the file's narrow columns take a third of the memory of the usual types.
        roles[part] = truth.roles
        truth = replace(truth, labels=labels[part], ids=rows.ids[part], roles=roles[part])
        rows.check_ids_differ(part.start + np.flatnonzero(truth.roles == Role.OBJECT))
        truths[frame - first] = truth
    return Clip(folder.name, _pictures(folder / "img1", truths, length))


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


def _pictures(folder: Path, truths: dict[int, Truth], length: int) -> list[Picture]:
    """Find each frame's image by its number, so that a missing one does not shift the rest."""
    images = {
        int(digits[0]): image
        for image in listing(folder, IMAGE_SUFFIXES)
        if (digits := re.search(r"\d+$", image.stem))
    }
    first = 0 if 0 in images else 1
    length = max(length, max(images, default=0) + 1 - first)
    check_limit(length, MAX_FRAMES, "frames", folder)
    # Without images, the frames that have no labels share one record, so that they cost nothing.
    nothing = Truth.of([])
    pictures = [Picture(folder, nothing)] * length
    for index in range(length) if images else truths:
        image = images.get(first + index) or folder / f"{first + index:06}.jpg"
        pictures[index] = Picture(image, truths.get(index, nothing))
    return pictures
