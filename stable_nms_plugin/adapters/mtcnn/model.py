"""`StableMTCNN`: facenet-pytorch's interface round our cascade."""

from collections.abc import Sequence
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch
from facenet_pytorch import MTCNN
from PIL import Image

from ...core.boxes import Array, area
from ...core.errors import InputError
from ...io.media.images import to_rgb
from ...pipeline.settings import Setting
from .detector import MTCNNDetector

Picture: TypeAlias = Image.Image | Array | torch.Tensor
Pictures: TypeAlias = Picture | Sequence[Picture]
#: Boxes, probabilities and landmarks in stock's forms, which differ with the number of faces.
Faces = tuple[Any, ...]
# Floats from 0 to 1 overshoot a little when they are resized, and standardised ones stay under 3.
_OVERSHOOT, _STANDARDISED = 0.25, 3


class StableMTCNN(MTCNN):
    """A drop-in for `facenet_pytorch.MTCNN`, with its arguments and one more.

    `nms` is a setting as on the command line: `greedy` gives stock's result, and
    `average/greedy/average` names a method for P-Net, R-Net and O-Net. Images may also be
    greyscale, RGBA or floats from 0 to 1, and those of a batch may differ in size.
    """

    def __init__(self, *arguments: object, nms: str = "stable", **keywords: object) -> None:
        super().__init__(*arguments, **keywords)
        if not 0 < self.factor < 1 or not self.min_face_size >= 1 or len(self.thresholds) != 3:
            raise InputError(
                "MTCNN needs a factor in (0, 1), min_face_size ≥ 1 and three thresholds"
            )
        self.nms = nms
        self._setting().plan(MTCNNDetector(self).stages)

    def detect(self, img: Pictures, landmarks: bool = False) -> Faces:
        """Boxes, probabilities and perhaps landmarks; with no face, `None`, `[None]` and `None`."""
        detector, results = MTCNNDetector(self), []
        for image in _images(img):
            (faces,) = detector.detect(_pixels(image), [self._setting()])
            if self.select_largest:
                faces = faces[np.argsort(area(faces.boxes))[::-1]]
            found = faces.boxes, faces.scores, faces.landmarks
            results.append(found if len(faces) else (None, np.array([None]), None))
        return _as_given(results, img)[: 3 if landmarks else 2]

    def select_boxes(
        self,
        all_boxes: Array,
        all_probs: Array,
        all_points: Array,
        imgs: Pictures,
        *rule: Any,
        **options: Any,
    ) -> Faces:
        """Stock's rules, an image at a time: stock fails on a batch in which some have no face."""
        if not _is_batch(imgs):
            # One rule reads the size as a PIL image has it.
            (image,) = _images(imgs)
            width, height = image.size if isinstance(image, Image.Image) else image.shape[1::-1]
            size = SimpleNamespace(width=width, height=height)
            return super().select_boxes(all_boxes, all_probs, all_points, size, *rule, **options)
        results = []
        for one in zip(all_boxes, all_probs, all_points, _images(imgs)):
            box, probability, points = self.select_boxes(*one, *rule, **options)
            results.append((box, np.array([probability]), points))
        return _as_given(results, imgs)

    def extract(
        self, img: Pictures, batch_boxes: Array | None, save_path: str | Sequence[str] | None
    ) -> torch.Tensor | list[torch.Tensor | None] | None:
        images = [_croppable(image) for image in _images(img)]
        return super().extract(images if _is_batch(img) else images[0], batch_boxes, save_path)

    def _setting(self) -> Setting:
        setting = Setting.parse(self.nms)
        setting.refuse_video()
        return setting


def _is_batch(img: Pictures) -> bool:
    return isinstance(img, list | tuple) or getattr(img, "ndim", None) == 4


def _images(img: Any) -> list[Picture]:
    return list(img) if _is_batch(img) else [img]


def _pixels(image: Picture) -> Array:
    """`(H, W, 3)` with values from 0 to 255."""
    if isinstance(image, Image.Image):
        return to_rgb(image)
    if isinstance(image, torch.Tensor):
        image = (image.float() if image.is_floating_point() else image).numpy(force=True)
    if not isinstance(image, np.ndarray):
        raise InputError(
            f"an image is a PIL image, an array or a tensor; got {type(image).__name__}"
        )
    if image.ndim not in (2, 3) or (image.ndim == 3 and not 1 <= image.shape[2] <= 4):
        raise InputError(f"an image is (H, W) or (H, W, 1 to 4 channels); got {image.shape}")
    image = np.atleast_3d(image)
    image = image[..., :3] if image.shape[2] >= 3 else image[..., :1].repeat(3, 2)
    if image.dtype.kind == "f" and image.max(initial=0) < _STANDARDISED:
        if image.min(initial=0) < -_OVERSHOOT:
            raise InputError("this image is standardised. Pixels go from 0 to 255, or from 0 to 1")
        image = image * 255 if image.max(initial=0) <= 1 + _OVERSHOOT else image
    image = image / 257 if image.dtype == np.uint16 else image
    return np.require(image, np.uint8 if image.dtype == np.uint8 else np.float32, ["C", "W"])


def _croppable(image: Picture) -> Picture:
    """RGB, of the type given: stock resizes each type differently, and arrays only with OpenCV."""
    pixels = _pixels(image)
    if isinstance(image, np.ndarray) and find_spec("cv2"):
        return pixels
    if isinstance(image, torch.Tensor):
        return torch.from_numpy(pixels)
    return Image.fromarray(pixels.astype(np.uint8))


def _as_given(results: list[Faces], img: Pictures) -> Faces:
    """One image's results as they are; a batch's stacked, as objects where their lengths differ."""
    if not _is_batch(img):
        return results[0]
    columns = ([result[field] for result in results] for field in range(3))
    return tuple(
        np.array(column) if len(set(map(np.shape, column))) == 1 else np.fromiter(column, object)
        for column in columns
    )
