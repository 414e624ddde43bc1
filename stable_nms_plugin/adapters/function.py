"""Any function from an image to boxes as a `Detector`."""

import sys
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np

from ..core.boxes import Array, area, size_of
from ..core.detections import Detections, Field
from ..core.errors import InputError
from ..core.fingerprints import digest
from ..core.overlap import overlaps
from ..core.tensors import as_array, is_tensor
from ..pipeline.detector import Detector
from ..pipeline.pipeline import Pipeline
from ..pipeline.settings import DENSE_HEAD, NO_NMS, Plan, Setting

_WANTED = (
    "It must return boxes (N, 4) as x1, y1, x2, y2 in pixels and scores (N,), which labels (N,) and"
    " landmarks (N, K, 2) may follow; or a dict with those names; or a Detections"
)
_COLUMNS = ("boxes", "scores", "labels", "landmarks")
# Raw candidates crowd round each object. No usual NMS leaves boxes that overlap this much.
_CANDIDATE_OVERLAP = 0.75
_FRACTION = 1.5  # over 1, because a box may reach past the edge of the image
_SAMPLE = 200  # the best boxes of each image are enough to tell


class FunctionDetector(Detector):
    """The function takes an RGB image as a `(height, width, 3)` array of bytes."""

    stages = (replace(DENSE_HEAD, own=NO_NMS),)

    @property
    def baseline(self) -> str:
        return "greedy"

    def __init__(self, function: Callable[[Array], object], file: Path | None = None) -> None:
        self._function, self._file = function, file
        self._seconds: deque[float] = deque(maxlen=25)
        self._latest = Detections.none()
        self._name = getattr(function, "__name__", type(function).__name__)
        self._found_boxes = self._found_neighbours = False

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        start = time.perf_counter()
        returned = self._function(image.copy())  # the function may draw on its input
        self._seconds.append(time.perf_counter() - start)
        try:
            self._latest = found = _as_detections(returned)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self._name} returned {_describe(returned)}: {error}. {_WANTED}"
            ) from error
        self._check_values(found)
        if len(found) and not self._found_neighbours:
            best = found.by_score()[:_SAMPLE]
            self._found_boxes |= bool(area(found.boxes).any())
            self._found_neighbours = bool(
                np.triu(overlaps(best, best), 1).max() > _CANDIDATE_OVERLAP
            )
        return [found] * len(plans)

    def _check_values(self, found: Detections) -> None:
        if not np.isfinite(found.boxes).all():
            box = found.boxes[~np.isfinite(found.boxes).all(1)][0]
            raise InputError(f"{self._name} returned a box that is not finite: {box.tolist()}")
        if (wrong := ~np.isfinite(found.scores) | (found.scores < 0)).any():
            raise InputError(
                f"{self._name} returned the score {found.scores[wrong][0]:g}, but a score must be a"
                " finite number, 0 or more. If these are logits, apply the sigmoid to them"
            )
        # Once there have been boxes in pixels, a speck in the corner is only a speck.
        if not self._found_boxes and area(found.boxes).any() and found.boxes.max() < _FRACTION:
            raise InputError(
                f"{self._name} returned no coordinate over {found.boxes.max():.2g}, so its boxes"
                " seem to be fractions of the image. Multiply them by its width and height"
            )

    def resume_key(self) -> str | None:
        return None if self._file is None else digest(self._file, self._name)

    def seconds_per_frame(self, image: Array, setting: Setting) -> float:
        """Worked out from the calls so far: a function may have state, so it gets no more."""
        merge = Pipeline(setting.for_one_frame(), self.stages).merge
        merging = timeit(lambda: merge([self._latest] * setting.views, size_of(image)), number=1)
        return float(np.median(self._seconds)) * setting.views + merging

    def notes(self, settings: Sequence[Setting]) -> list[str]:
        methods = {s.choices[-1].method for s in settings if s.views == 1 and s.video is None}
        averages = methods & {"stable", "average", "average_iou"}
        if not averages or not self._found_boxes or self._found_neighbours:
            return []
        return [
            f"The boxes from {self._name} seem to have been through NMS already, so averaging has"
            " nothing to work on. Return the candidates from before NMS, or use none+video to"
            " steady the final boxes over time."
        ]


def import_function(file: Path, name: str) -> object:
    """Run the user's file as a script would be run, so that it can import its neighbours."""
    if not file.is_file():
        raise InputError(f"--detector {file}: no such file")
    if (folder := str(file.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    spec = spec_from_file_location(f"_stable_nms_detector_{file.stem}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:  # the user's code can raise anything
        raise InputError(f"{file}: running it raised {error!r}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError as error:
        raise InputError(f"{file} does not define {name}") from error


def _as_detections(returned: object) -> Detections:
    if isinstance(returned, Detections):
        found = returned
    elif returned is None or (isinstance(returned, tuple | list) and not returned):
        return Detections.none()
    elif isinstance(returned, Mapping):
        found = _from_columns(returned)
    elif isinstance(returned, tuple | list) and 2 <= len(returned) <= len(_COLUMNS):
        found = _from_columns(dict(zip(_COLUMNS, returned)))
    else:
        raise TypeError("that is not a form that we know")
    labels = found.labels.astype(np.float64)
    if (labels % 1 != 0).any() or (labels < 0).any():
        raise ValueError("labels must be whole numbers from 0 on")
    if len(found) and (found.boxes[:, 2:] < found.boxes[:, :2]).any(1).mean() > 0.5:
        raise ValueError("most boxes end before they start, so they may be x, y, width, height")
    boxes, scores = (
        c if c.dtype.kind == "f" else c.astype(float) for c in (found.boxes, found.scores)
    )
    return found.with_values(boxes=boxes, scores=scores, labels=labels.astype(np.int64))


def _from_columns(columns: Mapping[str, object]) -> Detections:
    if not {"boxes", "scores"} <= columns.keys():
        raise ValueError("it lacks boxes or scores")
    if columns["boxes"] is None:  # MTCNN's way to say that it found nothing
        return Detections.none()
    return Detections(**{name: _array(value) for name, value in columns.items()})


def _array(value: object) -> Any:
    """A copy, because a model may write its next result into the same memory."""
    if value is None or isinstance(value, Field):
        return value
    array = as_array(value).copy()
    if is_tensor(value) and array.dtype.kind == "f":
        return array.astype(np.float32, copy=False)
    return np.array(array.tolist()) if array.dtype == object else array


def _describe(value: object) -> str:
    if hasattr(value, "shape"):
        return f"{type(value).__name__} of shape {tuple(value.shape)}"
    if isinstance(value, Mapping):
        return f"a dict of {', '.join(map(str, value))}"
    if isinstance(value, tuple) and len(value) <= 2 * len(_COLUMNS):
        return f"({', '.join(map(_describe, value))})"
    return f"a list of {len(value)}" if isinstance(value, list) else type(value).__name__
