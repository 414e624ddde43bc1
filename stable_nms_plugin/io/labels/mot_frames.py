"""The rows of a label file in MOT's style, frame by frame, and the image of each frame."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.boxes import Array
from ...core.errors import MAX_FRAMES, InputError, check_limit
from ...core.frames import Role, Truth
from ..dataset import Picture
from ..files import listing
from ..media.images import IMAGE_SUFFIXES
from ..media.numbering import numbered_frames
from ..syntax.mot_rows import MotRows
from .cvat import in_task_order

#: The labels of each frame that has any, by the frame's number in the file.
Truths = dict[int, Truth]


def truths_by_frame(rows: MotRows, labels: Array, roles: Array) -> Truths:
    if not len(rows):
        raise InputError(f"{rows.path}: holds no labels")
    has_id, truths = rows.has_id, {}
    ids = np.where(has_id, rows.ids, -1 - np.arange(len(rows), dtype=np.int32))
    for frame, part in rows.by_frame():
        truth = Truth.of(rows.boxes[part], roles=roles[part])
        # Slices of the file's narrow columns take a third of the memory of the usual types.
        roles[part] = truth.roles
        truths[frame] = replace(truth, labels=labels[part], ids=ids[part], roles=roles[part])
        tracked = (truth.roles == Role.OBJECT) & has_id[part]
        rows.check_ids_differ(part.start + np.flatnonzero(tracked))
    return truths


def pictures_by_number(folder: Path, truths: Truths, length: int = 0) -> list[Picture]:
    """Find each frame's image by its number, so that a missing one does not shift the rest."""
    images, first = numbered_frames(listing(folder, IMAGE_SUFFIXES)), min(*truths, 1)
    length = max(length, max(truths) + 1 - first, max(images, default=0) + 1)
    check_limit(length, MAX_FRAMES, "frames", folder)
    # Without images, the frames that have no labels share one record, so that they cost nothing.
    nothing = Truth.of([])
    pictures = [Picture(folder, nothing)] * length
    for index in range(length) if images else (frame - first for frame in truths):
        image = images.get(index) or folder / f"{first + index:06}.jpg"
        pictures[index] = Picture(image, truths.get(first + index, nothing))
    return pictures


def pictures_of_cvat(folder: Path, truths: Truths, notes: list[str]) -> list[Picture]:
    """CVAT numbers an image by its name if that is a number, and else by its place, from 1."""
    images = listing(folder, IMAGE_SUFFIXES, deep=True)
    if not images:
        return pictures_by_number(folder, truths)
    if not all(image.stem.isdecimal() and image.parent == folder for image in images):
        images = in_task_order(images, notes)
    by_row = {_row_number(image, folder, place): image for place, image in enumerate(images, 1)}
    if len(by_row) < len(images):
        raise InputError(
            f"{folder}: only some of its images are named by a number, so CVAT has given two of"
            " them the same frame. Export the task as CVAT for video instead"
        )
    if missing := sorted(truths.keys() - by_row.keys()):
        if not all(image.stem.isdecimal() for image in images):
            raise InputError(
                f"{folder}: has {len(images):,} images, but frame {missing[-1]} has labels. CVAT"
                " numbers the frames by their places, so all of the task's images must be there"
            )
        by_row = dict(sorted((by_row | {n: folder / f"{n}.jpg" for n in missing}).items()))
    named = numbered_frames(by_row.values())
    names_count = list(named.values()) == list(by_row.values()) and max(named) < MAX_FRAMES
    nothing = Truth.of([])
    return [
        Picture(image, truths.get(row, nothing), frame=frame)
        for frame, (row, image) in zip(named if names_count else range(len(by_row)), by_row.items())
    ]


def _row_number(image: Path, folder: Path, place: int) -> int:
    with suppress(ValueError):
        return int(str(image.relative_to(folder).with_suffix("")))
    return place
