"""The one rule for what is a video, in a file or folder that has no labels."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from ...core.errors import MAX_FRAMES, InputError, check_choice
from ...core.frames import DEFAULT_RATE
from ..dataset import Clip, Dataset, Picture, stills
from ..files import check_exists, first_few, glimpse, listing, number, our_files, read_text
from .animations import TIFF_SUFFIXES, is_animation
from .ffmpeg import check_video_support
from .images import IMAGE_SUFFIXES, sample, upright_size
from .numbering import name_pattern, numbered_frames, regular_step, steps
from .video import VIDEO_SUFFIXES

Kind = Literal["video", "images"]

_MOT_IMAGES = "img1"
_FEWEST_FRAMES = 3
_REGULAR = 0.75  # the share of a video's frames, at least, that follow the last without a gap
_GUESSES = {
    "video": "The images are numbered in a row and have one size, so they were taken for the frames"
    " of a video. Pass --kind images if they are separate photos.",
    "images": "The images were taken for separate photos. Pass --kind video if they are the frames"
    " of a video.",
}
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


def find_clips(path: Path, kind: Kind | None = None, rate: float | None = None) -> Dataset:
    """The videos or stills in a file or a folder. No video file is opened.

    Images that are numbered in a row and have one size are the frames of a video, and each folder
    of them is a clip. `kind` overrides that guess. `rate` is the frame rate of such clips.
    """
    if kind is not None:
        check_choice("--kind", kind, ("video", "images"))
    check_exists(path)
    if rate is not None and kind == "images":
        raise InputError("--fps can't take effect with --kind images")
    files, moving, notes = find_media(path, kind)
    if moving:
        return _video_files(path, files, rate).noting(*notes)
    folders = _by_folder(files)
    if kind is None and rate is None and len(files) > 1:
        frames = sum(len(images) for images in folders if _look_like_frames(images))
        kind = "video" if 2 * frames > len(files) else "images"
        notes.append(_GUESSES[kind])
    if kind == "video" or rate is not None:
        return _folders_of_frames(path, folders, rate).noting(*notes)
    return stills(path, [Picture(file) for file in files], None).noting(*notes)


def stated_rate(sequence: Path) -> float | None:
    """The frame rate in the `seqinfo.ini` of a MOTChallenge sequence's folder, if it has one."""
    info = sequence / "seqinfo.ini"
    line = re.search(r"(?im)^frameRate\s*=(.*)", read_text(info)) if info.is_file() else None
    return (max(number(line[1], "frameRate", str(info)), 0) or None) if line else None


def find_media(path: Path, kind: Kind | None = None) -> Media:
    """A folder with both kinds is read as videos, unless it has more images than videos.

    Thumbnails are not counted among the images.
    """
    files = listing(path, None, deep=True) if path.is_dir() else [path]
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    animations = set() if kind == "images" else _animations(images)
    images = [file for file in images if file not in animations]
    videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES or file in animations]
    if not path.is_dir() and not images:  # FFmpeg knows more formats than we list
        videos = files
    if not images and not videos:
        if our_files(path):
            raise InputError(f"{path}: is a folder of results, not of images or videos")
        others = f"; it has only {first_few(f.relative_to(path) for f in files)}" if files else ""
        raise InputError(f"{path}: no images or videos were found{others}")
    if kind == "images" and not images:
        raise InputError(f"--kind images can't take effect, because {path} holds only video")
    names = {name for video in videos for name in (video.stem, video.name)}
    photos = [i for i in images if i.stem not in names and not _THUMBNAIL.search(i.stem)]
    moving = kind != "images" and bool(videos) and len(photos) <= len(videos)
    chosen, left_out = (videos, images) if moving else (images, videos)
    taken, other = ("videos", "images") if moving else ("images", "videos")
    unknown = sorted(set(files) - {*images, *videos})
    notes = [
        f"{fact}: {first_few(file.relative_to(path) for file in some)}."
        for some, fact in [
            (left_out, f"The folder was read as {taken}, so these {other} were left out"),
            (unknown, "These files were not read as images, videos or labels"),
        ]
        if some
    ]
    return Media(chosen, moving, notes)


def _by_folder(files: list[Path]) -> list[list[Path]]:
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    return list(folders.values())


def _animations(images: list[Path]) -> set[Path]:
    folders = [files for files in _by_folder(images) if any(map(is_animation, sample(files)))]
    return {file for files in folders for file in files if is_animation(file)}


def _video_files(path: Path, files: list[Path], rate: float | None) -> Dataset:
    if rate is not None and any(file.suffix.lower() not in TIFF_SUFFIXES for file in files):
        raise InputError(f"--fps can't take effect, because {path} has its own frame rate")
    if any(file.suffix.lower() not in IMAGE_SUFFIXES for file in files):
        check_video_support()
    clips = [Clip(_name(file, path), video=file, rate=rate) for file in files]
    return Dataset(path, clips, moving=True)


def _folders_of_frames(path: Path, folders: list[list[Path]], rate: float | None) -> Dataset:
    clips, strays = [], []
    for files in folders:
        folder = files[0].absolute().parent
        folder = folder.parent if folder.name == _MOT_IMAGES else folder
        frames = _frames_by_name(files)
        if not frames or max(frames) >= MAX_FRAMES:  # the names may be times
            frames = dict(enumerate(frames.values() or files))
        strays += sorted(set(files) - set(frames.values()))
        pictures = [Picture(file, frame=frame) for frame, file in frames.items()]
        clips.append(Clip(_name(folder, path), pictures, rate=rate or stated_rate(folder)))
    notes = [note for clip in clips for note in _numbering_notes(clip)]
    if strays:
        names = first_few(file.relative_to(path) for file in strays)
        notes.append(f"These images are not named as the frames are, and were left out: {names}.")
    return Dataset(path, clips, moving=True).noting(*notes)


def _frames_by_name(files: list[Path]) -> dict[int, Path]:
    """A folder's images by frame, or nothing if the numbers in their names don't count frames."""
    if len(files) < 2:
        return {}
    if files[0].absolute().parent.name == _MOT_IMAGES:
        return numbered_frames(files)
    numbered = list(filter(name_pattern, files))
    frames = numbered_frames(numbered)
    one_series = len(set(map(name_pattern, numbered))) == 1 and len(frames) == len(numbered)
    if not one_series or 2 * len(numbered) <= len(files):
        return {}
    counts = Counter(steps(list(frames)))
    return frames if counts[regular_step(list(frames))] == max(counts.values()) else {}


def _look_like_frames(files: list[Path]) -> bool:
    frames = _frames_by_name(files)
    if len(frames) < _FEWEST_FRAMES:
        return False
    distances = steps(list(frames))
    regular = distances.count(min(distances)) >= _REGULAR * len(distances)
    if not regular and files[0].absolute().parent.name != _MOT_IMAGES:
        return False
    sizes = set()
    for file in sample(list(frames.values())):
        with suppress(InputError):  # reported when it is read
            sizes.add(upright_size(file))
    return len(sizes) == 1


def _numbering_notes(clip: Clip) -> list[str]:
    frames, notes = clip.frame_numbers, []
    step, rate = regular_step(frames), clip.rate or DEFAULT_RATE
    if step > 1:
        notes.append(
            f"The images of {clip.name} are numbered in steps of {step}, so they were taken for"
            f" one in {step} frames of a video with {rate:g} frames a second. --fps sets that rate."
        )
    if gaps := [
        p.path.name for p, distance in zip(clip.pictures, steps(frames)) if distance > step
    ]:
        notes.append(f"In {clip.name}, frames are missing after {first_few(gaps)}.")
    return notes


def _name(place: Path, root: Path) -> str:
    place, root = place.absolute(), root.absolute()
    if root in place.parents:
        return place.relative_to(root).as_posix()
    return place.resolve().name if place.name == ".." else place.name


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
        f" The formats that can be read are COCO, YOLO, VOC, CVAT, MOT, DAVIS, VisDrone and WIDER"
        f" FACE. {remedy}"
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
