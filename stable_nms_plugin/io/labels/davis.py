"""DAVIS's layout: for each video, a folder of frames and a folder with a PNG of masks for each.

A pixel of the PNG holds the number of its object, and 0 is the background. Objects have no class.
"""

from pathlib import Path, PurePosixPath

import numpy as np
from pycocotools import mask as coco_mask

from ...core.boxes import Array, size_of
from ...core.errors import MAX_FRAMES, InputError, check_limit
from ...core.frames import Truth
from ...core.rle import rle_of_pixels
from ..dataset import Clip, Dataset, Picture
from ..files import first_few, listing, read_lines
from ..media.images import IMAGE_SUFFIXES, opened_image
from ..media.numbering import numbered_frames
from .splits import choose_split

# Data sets that borrow the layout have no folder for the resolution.
_RESOLUTIONS = ("480p", "1080p", "Full-Resolution", "")
_MASK_FOLDERS = ("Annotations", "Annotations_unsupervised")
_VOID = 255  # among numbered objects, the pixels that were left undecided
_NO_CLASSES = (
    "The labelled objects have no class, so a detection of any class can find one. Usually only"
    " the main objects are labelled in this layout, and the others then lower precision and AP."
)


def read_davis_folder(folder: Path, split: str | None) -> Dataset | None:
    """The data set in this folder, or None if the folder does not have DAVIS's layout."""
    root = folder / "DAVIS" if (folder / "DAVIS").is_dir() else folder
    for resolution in _RESOLUTIONS:
        for name in _MASK_FOLDERS:
            frames, masks = root / "JPEGImages" / resolution, root / name / resolution
            videos = [
                video.name
                for video in sorted(masks.glob("[!.]*"))
                if (frames / video.name).is_dir() and any(video.glob("[0-9]*.png"))
            ]
            if videos:
                videos, notes = _in_split(root, videos, split)
                return _dataset(folder, frames, masks, videos).noting(*notes)
    return None


def _in_split(root: Path, videos: list[str], split: str | None) -> tuple[list[str], list[str]]:
    """DAVIS 2017 lists the names of the videos, and DAVIS 2016 the paths of their frames."""
    years = (listing(root / "ImageSets" / name, {".txt"}) for name in ("2017", *_RESOLUTIONS))
    lists, notes = choose_split(next(filter(None, years), []), lambda f: f.stem, split, root)
    if not lists:
        return videos, notes
    lines = (line for file in lists for _, line in read_lines(file))
    listed = {PurePosixPath(line).parent.name or line for line in lines}
    if listed.isdisjoint(videos):
        raise InputError(f"{lists[0]}: none of its videos has masks ({first_few(sorted(listed))})")
    if missing := sorted(listed - set(videos)):
        notes.append(f"These videos of {lists[0]} were not found: {first_few(missing)}.")
    return [video for video in videos if video in listed], notes


def _dataset(path: Path, frames: Path, masks: Path, videos: list[str]) -> Dataset:
    clips, files, partly = [], list[Path](), []
    for video in videos:
        images = {image.stem: image for image in listing(frames / video, IMAGE_SUFFIXES)}
        labelled = [file for file in listing(masks / video, {".png"}) if file.stem.isdecimal()]
        paired = {images.get(f.stem, frames / video / f"{f.stem}.jpg"): f for f in labelled}
        pictures = []
        for frame, image in numbered_frames([*images.values(), *paired]).items():
            if image in paired:
                check_limit(frame, MAX_FRAMES, "frames", image)
                numbers = _object_numbers(paired[image])
                pictures.append(Picture(image, _truth(numbers), size_of(numbers), frame=frame))
        clips.append(Clip(video, pictures))
        files += labelled
        partly += [video] * (len(labelled) < len(images))
    if all(len(clip.pictures) < 2 for clip in clips):
        raise InputError(
            f"{masks}: has masks for only one frame of each video, so nothing can be compared"
            " between frames. Pass --labels none to measure without labels"
        )
    dataset = Dataset(
        path, clips, ("object",), moving=True, label_files=tuple(files), any_class=True
    ).noting(_NO_CLASSES)
    note = f"In these videos, the frames that have no masks were left out: {first_few(partly)}."
    return dataset.noting(note) if partly else dataset


def _object_numbers(path: Path) -> Array:
    with opened_image(path) as image:
        has_palette = image.mode == "P"
        if image.mode in ("RGB", "RGBA") and image.getcolors(2) is None:
            raise InputError(
                f"{path}: is a colour image, but each pixel must hold the number of its object."
                " Save the masks with a palette, or in grey"
            )
        numbers = np.array(image if has_palette else image.convert("L"))
    void = numbers == _VOID
    if not has_palette and not numbers[~void].any():  # DAVIS 2016: one object, in white
        return void.view(np.uint8)
    numbers[void] = 0
    return numbers


def _truth(numbers: Array) -> Truth:
    columns = np.asfortranarray(numbers)
    ids = np.unique(numbers[numbers > 0])
    masks = [rle_of_pixels(columns == one) for one in ids]
    boxes = np.reshape([coco_mask.toBbox(mask) for mask in masks], (-1, 4))
    boxes[:, 2:] += boxes[:, :2]
    areas = [float(coco_mask.area(mask)) for mask in masks]
    return Truth.of(boxes, ids=ids, areas=areas, masks=masks)
