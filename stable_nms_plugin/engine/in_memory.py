"""Images, labels and detections that the Python API is given as objects, not as files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame, Truth
from ..io.dataset import Clip, Dataset, unnamed_class
from ..io.media.images import to_rgb
from ..io.media.reading import LoadedPicture
from ..measures.stability import Scoring
from .result_files import ResultFiles

#: An RGB image, alone or with its labels.
Still = Array | Image.Image | tuple[Array | Image.Image, Truth]
#: Stills; or videos, each a list of frames; or one video as a `(frames, height, width, 3)` array.
Images = Iterable[Still] | Iterable[list[Still]] | Array
IN_MEMORY = Path("data in memory")


def dataset_of(data: Images, rate: float | None = None) -> Dataset:
    """Its labels are numbered as the detector numbers them."""
    if isinstance(data, np.ndarray | Image.Image):
        data = [data]
    items = list(data) if isinstance(data, Iterable) else []
    videos = {isinstance(item, list) or getattr(item, "ndim", 0) == 4 for item in items}
    if len(videos) != 1:
        raise InputError("data must be a path, a list of images, or a list of videos")
    moving = videos.pop()
    clips = []
    for number, item in enumerate(items):
        name = f"{'video' if moving else 'image'} {number}"
        frames = cast(Iterable[object], item) if moving else [item]
        clips.append(Clip(name, [_picture(one, name) for one in frames], rate=rate))
    truths = [picture.truth for clip in clips for picture in clip.pictures]
    known = [truth for truth in truths if truth is not None]
    if 0 < len(known) < len(truths):
        raise InputError(f"data has labels for only {len(known)} of its {len(truths)} images")
    return Dataset(IN_MEMORY, clips, _numbered_classes(known) if known else None, moving)


def _numbered_classes(truths: Sequence[Truth]) -> tuple[str, ...]:
    count = max(truth.labels.max(initial=0) for truth in truths) + 1
    return tuple(map(unnamed_class, range(count)))


def results_in_memory(
    detections: Mapping[str, Sequence[Detections]], truth: Sequence[Truth] | None, scoring: Scoring
) -> ResultFiles:
    """The frames of one video, with each named list of detections."""
    length = len(truth if truth is not None else next(iter(detections.values())))
    for name, found in detections.items():
        if not length or len(found) != length or not all(isinstance(d, Detections) for d in found):
            raise InputError(f"{name} must hold one Detections for each of the {length} frames")
    if truth is None and scoring != Scoring(score_threshold=scoring.score_threshold):
        raise InputError("iou, matching and area can't take effect without truth")
    if truth is not None and not all(isinstance(one, Truth) for one in truth):
        raise InputError("truth must hold one Truth for each frame")
    truths = [None] * length if truth is None else truth
    runs = [
        (name, [Frame(0, index, *pair) for index, pair in enumerate(zip(truths, found))])
        for name, found in detections.items()
    ]
    return ResultFiles(runs, None if truth is None else _numbered_classes(truth), True, [], [])


def _picture(item: object, name: str) -> LoadedPicture:
    image, truth = item if isinstance(item, tuple) and len(item) == 2 else (item, None)
    pixels = to_rgb(image) if isinstance(image, Image.Image) else image
    if not isinstance(pixels, np.ndarray) or pixels.shape[2:] != (3,) or pixels.dtype != np.uint8:
        got = (
            f"{pixels.dtype} {pixels.shape}"
            if isinstance(pixels, np.ndarray)
            else type(pixels).__name__
        )
        raise InputError(
            f"{name} must be a PIL image or a uint8 array (height, width, 3); got {got}"
        )
    if truth is not None and not isinstance(truth, Truth):
        raise InputError(f"the labels of {name} must be a Truth; got {type(truth).__name__}")
    return LoadedPicture(Path(name), truth, pixels=pixels)
