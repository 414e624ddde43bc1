"""Tell what kind of data a path holds, and read it."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.frames import DEFAULT_RATE, Frame
from .dataset import Dataset, Picture
from .files import check_exists, first_few, listing
from .labels import coco, cvat, davis, mot, visdrone, voc, yolo, yolo_config
from .labels.widerface import read_widerface
from .media.folders import Kind, find_clips, refuse_unread_labels
from .media.video import VIDEO_SUFFIXES

# In order of preference, for a folder that has its labels in more than one format.
_FOLDER_READERS = (
    davis.read_davis_folder,
    visdrone.read_visdrone_folder,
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
    kind: Kind | None = None,
    rate: float | None = None,
) -> Dataset:
    """Read a folder, a label file, an image or a video.

    If `labels` is False, the labels serve only to choose the images, and need not be readable.
    `kind` says whether images without labels are a video, and `rate` is the frame rate of images.
    """
    if split is not None and not split.strip():
        raise InputError("--split is empty; give the name of a split, such as val")
    try:
        dataset = _read(path, split, events, labels, kind, rate)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from error
    if not labels:
        return dataset.without_labels()
    dataset.check_objects()
    return dataset


def read_video_pictures(path: Path, classes: Sequence[str]) -> list[tuple[Picture, Frame]]:
    """Every frame of a labelled video data set, for a model with these classes."""
    dataset = read_dataset(path)
    if not dataset.moving or dataset.classes is None:
        raise InputError(
            f"{path}: is not labelled video, which is a MOT folder, CVAT's tracks,"
            " or a COCO file with video ids"
        )
    if dataset.any_class or not dataset.tracked:
        lack = "classes" if dataset.any_class else "tracks"
        raise InputError(
            f"{path}: its labels have no {lack}, which the framework's evaluation needs."
            " Measure it with stable-nms compare instead"
        )
    if any(clip.video for clip in dataset.clips):
        raise InputError(
            f"{path}: its frames are in a video file, but the framework's data loader needs"
            " image files. Export the task with its images"
        )
    return [
        (picture, Frame(sequence, index, picture.truth, time=index / (clip.rate or DEFAULT_RATE)))
        for sequence, clip in enumerate(dataset.labelled_as(classes).clips)
        for index, picture in zip(clip.frame_numbers, clip.pictures)
    ]


def _read(
    path: Path,
    split: str | None,
    events: Container[float] | None,
    labels: bool,
    kind: Kind | None,
    rate: float | None,
) -> Dataset:
    check_exists(path)
    if (path / "wider_face_split").is_dir():
        return _of_kind(read_widerface(path, split, events), kind, rate)
    if events is not None:
        raise InputError(f"--events chooses folders of WIDER FACE, but {path} is not WIDER FACE")
    try:
        read = _read_labelled_folder if path.is_dir() else _read_label_file
        if dataset := read(path, split):
            return _of_kind(dataset, kind, rate)
        if path.is_dir():
            refuse_unread_labels(path)
    except InputError:
        if labels or split or not path.is_dir():
            raise
        note = f"The labels in {path} could not be used, so the whole folder was read."
        return find_clips(path, kind, rate).noting(note)
    _refuse_split(path, split)
    return find_clips(path, kind, rate)


def _of_kind(dataset: Dataset, kind: Kind | None, rate: float | None) -> Dataset:
    """Labels say whether their images are a video, so the options can only add its frame rate."""
    own = "video" if dataset.moving else "images"
    if kind not in (None, own) or (rate is not None and not dataset.moving):
        option = "--fps" if kind in (None, own) else f"--kind {kind}"
        raise InputError(
            f"{option} can't take effect, because the labels in {dataset.path} are of {own}"
        )
    if rate is None:
        return dataset
    if any(clip.video for clip in dataset.clips):
        raise InputError(f"--fps can't take effect, because {dataset.path} has its own frame rate")
    return replace(dataset, clips=[replace(clip, rate=rate) for clip in dataset.clips])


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


def _read_label_file(path: Path, split: str | None) -> Dataset | None:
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
    return None


def _refuse_split(path: Path, split: str | None) -> None:
    if split:
        raise InputError(f"--split cannot take effect: {path} has no labelled splits")
