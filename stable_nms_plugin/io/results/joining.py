"""Tell which labelled picture each image of a result file is."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple

from ...core.errors import InputError
from ..dataset import Dataset
from ..files import composed, first_few

Spot = tuple[int, int]  # the numbers of a clip and of a picture in it


class ResultImage(NamedTuple):
    """What a result file says about one image. `frame` counts from 0."""

    where: str
    id: str | None
    file_name: str | None
    video_id: str | None
    video_name: str | None
    frame: int | None
    has_results: bool


def join_images(
    images: Sequence[ResultImage], dataset: Dataset, own_ids: bool
) -> list[Spot | None]:
    """The place of each image in the data set, or None if it is not labelled and can be left out.

    The first key that fits all images is used: the file name, the image id unless the results have
    `own_ids`, or the video and the frame. Otherwise, images that have no results are left out.
    """
    pictures = {
        (c, p): picture
        for c, clip in enumerate(dataset.clips)
        for p, picture in enumerate(clip.pictures)
    }
    spots, paths = list(pictures), [picture.path for picture in pictures.values()]
    ids = {picture.id: spot for spot, picture in pictures.items() if picture.id is not None}
    # Ultralytics gives a file's name, without its suffix, as the image id.
    names = [one.file_name or (None if ids or own_ids else one.id) for one in images]

    by_name = [None if number is None else spots[number] for number in join_names(names, paths)]
    has_every_labelled_frame = dataset.moving and set(by_name) >= set(spots)
    if all(by_name) or has_every_labelled_frame:
        return by_name
    by_id = [ids.get(str(image.id)) for image in images]
    if all(by_id) and not own_ids:
        return by_id
    if dataset.moving and all(image.frame is not None for image in images):
        return _join_frames(images, dataset)

    both_have_names = any(names) and any(path.suffix for path in paths)
    joined = by_name if both_have_names else by_id
    for image, spot in zip(images, joined):
        if spot is None and image.has_results:
            what = (both_have_names and image.file_name) or f"image_id {image.id}"
            raise InputError(
                f"{image.where}: {what:.200} is not listed in {dataset.path},"
                " or could be more than one of its images"
            )
    return joined


def _join_frames(images: Sequence[ResultImage], dataset: Dataset) -> list[Spot | None]:
    videos = {image.video_id: image.video_name for image in images}
    if len(videos) == len(dataset.clips) == 1:
        numbers: list[int | None] = [0]
    elif any(videos.values()):
        names = [PurePosixPath(clip.name) for clip in dataset.clips]
        numbers = join_names(list(videos.values()), names)
    else:
        ids = {clip.id: number for number, clip in enumerate(dataset.clips)}
        numbers = [ids.get(video) for video in videos]
    if all(number is None for number in numbers):
        raise InputError(
            f"{images[0].where}: none of the videos in this file"
            f" ({first_few(name or video for video, name in videos.items())}) is among those of"
            f" {dataset.path} ({first_few(clip.name for clip in dataset.clips)})"
        )
    spots: dict[tuple[str | None, int | None], Spot] = {
        (video, frame): (number, position)
        for video, number in zip(videos, numbers)
        if number is not None
        for position, frame in enumerate(dataset.clips[number].frame_numbers)
    }
    return [spots.get((image.video_id, image.frame)) for image in images]


def join_names(names: Sequence[str | None], paths: Sequence[PurePath]) -> list[int | None]:
    """For each name, the number of the one path that has the longest ending in common with it."""
    owners: dict[tuple[str, ...], list[int]] = {}
    for number, path in enumerate(paths if any(names) else []):
        for ending in set(_endings(path)):
            owners.setdefault(ending, []).append(number)
    claims: dict[int, list[tuple[int, int]]] = {}
    for row, name in enumerate(names):
        endings = _endings(PurePosixPath((name or "").replace("\\", "/")))
        longest = next((ending for ending in endings if ending in owners), ())
        if len(owners.get(longest, ())) == 1:
            claims.setdefault(owners[longest][0], []).append((len(longest), row))
    numbers: list[int | None] = [None] * len(names)
    for number, rivals in claims.items():
        (length, row), *others = sorted(rivals, reverse=True)
        if not others or others[0][0] < length:
            numbers[row] = number
    return numbers


def _endings(path: PurePath) -> Iterator[tuple[str, ...]]:
    """From the whole path down to its name, each with and then without suffix and leading zeros."""
    path = PurePosixPath(*map(composed, path.parts))
    for start in range(len(path.parts)):
        yield path.parts[start:]
        yield (*path.parts[start:-1], path.stem.lstrip("0") if path.stem.isdecimal() else path.stem)
