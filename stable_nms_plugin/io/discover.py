"""Tell what kind of data a path holds, and read it."""

from collections.abc import Container, Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.frames import Frame
from .dataset import Dataset, Picture
from .files import first_few, listing
from .labels import coco, cvat, davis, mot, voc, yolo, yolo_config
from .labels.widerface import read_widerface
from .media.folders import read_unlabelled, refuse_unread_labels
from .media.video import VIDEO_SUFFIXES

# In order of preference, for a folder that has its labels in more than one format.
_FOLDER_READERS = (
    davis.read_davis_folder,
    coco.read_coco_folder,
    cvat.read_cvat_folder,
    voc.read_voc_folder,
    yolo.read_yolo_folder,
)


def read_dataset(
    path: Path,
    split: str | None = None,
    events: Container[float] | None = None,
    labels: bool = True,
) -> Dataset:
    """Read a folder, a label file, an image or a video.

    If `labels` is False, the labels serve only to choose the images, and need not be readable.
    """
    if split is not None and not split.strip():
        raise InputError("--split is empty; give the name of a split, such as val")
    try:
        dataset = _read(path, split, events, labels)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error
    if not labels:
        return dataset.without_labels()
    dataset.check_objects()
    return dataset


def read_video_frames(path: Path, classes: Sequence[str]) -> list[tuple[Path, Frame]]:
    """Every frame of a labelled video data set, for a model with these classes."""
    return [(picture.path, frame) for picture, frame in read_video_pictures(path, classes)]


def read_video_pictures(path: Path, classes: Sequence[str]) -> list[tuple[Picture, Frame]]:
    """The same as `read_video_frames`, with each image's id and size as well as its path."""
    dataset = read_dataset(path)
    if not dataset.moving or dataset.classes is None:
        raise InputError(
            f"{path}: is not labelled video, which is a MOT folder, CVAT's tracks,"
            " or a COCO file with video ids"
        )
    if any(clip.video for clip in dataset.clips):
        raise InputError(
            f"{path}: its frames are in a video file, but the framework's data loader needs"
            " image files. Export the task with its images"
        )
    return [
        (picture, Frame(sequence, index, picture.truth))
        for sequence, clip in enumerate(dataset.labelled_as(classes).clips)
        for index, picture in enumerate(clip.pictures)
    ]


def _read(path: Path, split: str | None, events: Container[float] | None, labels: bool) -> Dataset:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if (path / "wider_face_split").is_dir():
        return read_widerface(path, split, events)
    if events is not None:
        raise InputError(f"--events chooses folders of WIDER FACE, but {path} is not WIDER FACE")
    if not path.is_dir():
        return _read_file(path, split)
    try:
        if dataset := _read_labelled_folder(path, split):
            return dataset
        refuse_unread_labels(path)
    except InputError:
        if labels or split:
            raise
        note = f"The labels in {path} could not be used, so the whole folder was read."
        return read_unlabelled(path).noting(note)
    _refuse_split(path, split)
    return read_unlabelled(path)


def _read_labelled_folder(folder: Path, split: str | None) -> Dataset | None:
    if year := voc.find_year(folder):
        return voc.read_voc_folder(year, split)
    if sequences := mot.find_label_files(folder / (split or "")):
        return mot.read_mot(folder, sequences)
    for read in _FOLDER_READERS:
        if dataset := read(folder, split):
            return dataset.noting(*_unused_videos(folder, dataset))
    return None


def _unused_videos(folder: Path, dataset: Dataset) -> list[str]:
    used = {clip.video.name for clip in dataset.clips if clip.video}
    unused = [v.name for v in listing(folder, VIDEO_SUFFIXES, deep=True) if v.name not in used]
    note = f"Only the labelled data was read, and not these videos: {first_few(unused)}."
    return [note] if unused else []


def _read_file(path: Path, split: str | None) -> Dataset:
    suffix = path.suffix.lower()
    if suffix in yolo_config.CONFIG_SUFFIXES:
        return yolo.read_yolo(path, yolo_config.read_config(path), split)
    if suffix == ".xml" and cvat.is_cvat(path):
        return cvat.read_cvat(path, [path], split)
    _refuse_split(path, split)
    if suffix == ".xml":
        return voc.read_voc_file(path)
    if suffix == ".json":
        return coco.CocoFile(path).dataset
    if suffix in (".txt", ".csv", ".names"):
        raise InputError(f"{path}: is not a data set by itself. Pass the data set's folder")
    return read_unlabelled(path)


def _refuse_split(path: Path, split: str | None) -> None:
    if split:
        raise InputError(f"--split cannot take effect: {path} has no labelled splits")
