"""YuNet (Wu, Peng and Yu), the face detector of OpenCV's model zoo."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

from ...core.boxes import Array, area, size_of
from ...core.detections import Detections, Field, Kind
from ...core.errors import InputError
from ...core.fingerprints import digest
from ...pipeline.detector import Detector
from ...pipeline.settings import GREEDY, Plan, Stage
from .sessions import device_of, environment_of, model_files

ADDRESS = (
    "https://media.githubusercontent.com/media/opencv/opencv_zoo"
    "/26cc381e4d2594bb9f47a26eb8fd96c94a13660d/models/face_detection_yunet"
    "/face_detection_yunet_2026may.onnx"
)
_SHA_256 = "ebafce4e3c118d6554634be5c27ab333b4c047a9a8c3faf1d7cf93101c22f0f0"
_STRIDES, _PARTS = (8, 16, 32), ("cls", "obj", "bbox", "kps")
_OUTPUTS = [f"{part}_{stride}" for stride in _STRIDES for part in _PARTS]
_MIRROR = (1, 0, 2, 4, 3)  # eyes, nose, corners of the mouth
# A score is the square root of a product, so even the background reaches 0.1.
_WEAK_SCORE, _VOTER_SCORE = 0.2, 0.1
_REDUCTION, _LARGE_FACE, _LARGEST_FACE = 4, 256, 320  # between these sizes, both copies vote
# These are OpenCV's, apart from the lowest score.
_STOCK = {"iou_threshold": 0.3, "max_output": 5000, "score_threshold": _WEAK_SCORE}


def is_yunet(session: onnxruntime.InferenceSession) -> bool:
    return {output.name for output in session.get_outputs()} == set(_OUTPUTS)


class YuNetDetector(Detector):
    """With `greedy`, it gives what OpenCV's `FaceDetectorYN` gives."""

    classes = ("face",)
    stages = (Stage("head", _STOCK),)
    least_hidden = 0.25

    def __init__(self, session: onnxruntime.InferenceSession, path: Path | None = None) -> None:
        self._session, self._path, self.device = session, path, device_of(session)
        (self._input,) = session.get_inputs()
        height, width = self._input.shape[2:]
        if isinstance(height, int) or isinstance(width, int):
            raise InputError(
                f"this YuNet takes only pictures of {width} × {height} pixels. Pass --detector"
                " yunet for the one that takes any size"
            )

    def candidates(self, image: Array, plans: Sequence[Plan]) -> list[Detections]:
        floors = [dict(plan[-1].given).get("score_threshold", _WEAK_SCORE) or 0 for plan in plans]
        floor = min(_VOTER_SCORE, *floors)
        found = self._decoded(image, floor)
        whole = found if all(map(_is_greedy, plans)) else self._with_large(found, image, floor)
        return [_in_whole_pixels(found) if _is_greedy(plan) else whole for plan in plans]

    def finish(self, image: Array, kept: Detections, plan: Plan) -> Detections:
        if "rounding" not in kept.fields:
            return kept
        return kept.with_values(boxes=kept.boxes + kept.rounding, rounding=None)

    def fingerprint(self) -> str | None:
        return None if self._path is None else digest(*model_files(self._path))

    def environment(self) -> str:
        return environment_of(self._session)

    def _with_large(self, found: Detections, image: Array, floor: float) -> Detections:
        """The network sees only parts of a very large face, so these come from a reduced copy."""
        if min(size_of(image)) <= _LARGEST_FACE:
            return found
        reduced = np.asarray(Image.fromarray(image).reduce(_REDUCTION))
        large = self._with_large(self._decoded(reduced, floor), reduced, floor)
        points = large.fields["landmarks"].values
        large = large.with_values(boxes=large.boxes * _REDUCTION, landmarks=points * _REDUCTION)
        small = found[area(found.boxes) < _LARGEST_FACE**2]
        return Detections.concatenate([small, large[area(large.boxes) > _LARGE_FACE**2]])

    def _decoded(self, image: Array, floor: float) -> Detections:
        height, width = (-(-side // _STRIDES[-1]) * _STRIDES[-1] for side in image.shape[:2])
        batch = np.zeros((1, 3, height, width), np.float32)
        batch[0, ::-1, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)  # as BGR
        outputs = dict(zip(_OUTPUTS, self._session.run(_OUTPUTS, {self._input.name: batch})))
        levels = []
        for stride in _STRIDES:
            face, anything, shapes, points = (outputs[f"{part}_{stride}"][0] for part in _PARTS)
            scores = np.sqrt(face.clip(0, 1) * anything.clip(0, 1))[:, 0]
            rows = np.flatnonzero(scores > floor)
            cells = np.column_stack(np.divmod(rows, width // stride)[::-1]).astype(np.float32)
            centres = (cells + shapes[rows, :2]) * stride
            halves = np.exp(shapes[rows, 2:]) * stride / 2
            boxes = np.hstack([centres - halves, centres + halves])
            places = (cells[:, None] + points[rows].reshape(-1, 5, 2)) * stride
            levels.append(
                Detections(boxes, scores[rows], landmarks=Field(places, Kind.POINTS, _MIRROR))
            )
        return Detections.concatenate(levels)


def _is_greedy(plan: Plan) -> bool:
    return plan[-1].method == GREEDY.method


def _in_whole_pixels(found: Detections) -> Detections:
    """OpenCV suppresses boxes that it has cut to whole pixels, and returns the exact ones."""
    corners, sides = np.trunc(found.boxes[:, :2]), np.trunc(found.boxes[:, 2:] - found.boxes[:, :2])
    boxes = np.hstack([corners, corners + sides])
    return found.with_values(boxes=boxes, rounding=Field(found.boxes - boxes, Kind.LEADER))


def downloaded() -> str:
    """The path of the weights, which are fetched once and then kept in the user's cache."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    name, folder = ADDRESS.rpartition("/")[2], pooch.os_cache("stable-nms")
    try:
        return pooch.retrieve(ADDRESS, f"sha256:{_SHA_256}", name, folder)
    except (OSError, ValueError) as error:
        cause = "its SHA-256 is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"YuNet could not be downloaded ({cause}). Download {ADDRESS} yourself, and pass"
            f" --detector {name}"
        ) from error
