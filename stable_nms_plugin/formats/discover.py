"""Tell what kind of data a path holds, and read it."""

from collections.abc import Container, Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.frames import Frame
from . import coco, mot, voc
from .dataset import Dataset
from .files import listing
from .images import IMAGE_SUFFIXES, read_folder
from .video import VIDEO_SUFFIXES, read_videos
from .widerface import read_widerface


def read_dataset(
    path: Path, split: str | None = None, events: Container[float] | None = None
) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if (path / "wider_face_split").is_dir():
        return read_widerface(path, split, events)
    if events is not None:
        raise InputError(f"--events chooses folders of WIDER FACE, which {path} is not")
    if year := voc.find_year(path):
        return voc.read_voc(year, split)
    sequences = mot.find_label_files(path / (split or ""))
    if sequences:
        return mot.read_mot(path, sequences)
    if dataset := coco.read_coco_folder(path, split):
        return dataset
    if split:
        raise InputError(f"--split can't take effect: {path} has no splits")
    suffix = path.suffix.lower()
    if path.is_dir():
        videos = [] if listing(path, IMAGE_SUFFIXES, deep=True) else listing(path, VIDEO_SUFFIXES)
        return read_videos(path, videos) if videos else read_folder(path)
    if suffix == ".json":
        return coco.CocoFile(path).dataset
    return read_folder(path) if suffix in IMAGE_SUFFIXES else read_videos(path, [path])


def read_video_frames(path: Path, classes: Sequence[str]) -> list[tuple[Path, Frame]]:
    """Every frame of a labelled video data set, for a model with these classes."""
    dataset = read_dataset(path)
    if not dataset.moving or dataset.classes is None:
        raise InputError(f"{path}: not labelled video (a MOT folder, or COCO with video ids)")
    return [
        (picture.path, Frame(sequence, index, picture.truth))
        for sequence, clip in enumerate(dataset.labelled_as(classes).clips)
        for index, picture in enumerate(clip.pictures)
    ]
