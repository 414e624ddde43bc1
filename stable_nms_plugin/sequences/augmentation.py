"""A frame defined by the user's own albumentations transform."""

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..core.boxes import Array
from ..core.errors import InputError, require


class Augmentation:
    """Labels follow as keypoints: albumentations' own boxes are a pixel off at right angles."""

    def __init__(self, transform: Any) -> None:
        os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or its import calls home
        library = require("albumentations", f"the frame {transform}", "pip install albumentations")
        if isinstance(transform, Mapping) and hasattr(library, transform["type"]):
            options = dict(transform)
            transform = getattr(library, options.pop("type"))(**{"p": 1, **options})
        if not isinstance(transform, library.BasicTransform | library.BaseCompose):
            raise InputError(f"a frame is a Warp or an albumentations transform; got {transform!r}")
        self.pipeline = library.Compose(
            [copy.deepcopy(transform)],
            keypoint_params=library.KeypointParams("xy", remove_invisible=False),
        )

    def apply(self, image: Array, seed: int) -> tuple[Array, Callable[[Array], Array]]:
        """The new image, and a function that moves points as this very draw moved the pixels."""

        def run(points: Array) -> dict[str, Array]:
            self.pipeline.set_random_seed(seed)
            return self.pipeline(image=image, keypoints=points.astype(np.float32))

        def move(points: Array) -> Array:
            # Keypoints count from the first pixel's centre.
            moved = np.asarray(run(points - 0.5)["keypoints"], np.float64)
            if len(moved) != len(points):
                raise InputError(
                    f"{self.pipeline.transforms[0]} drops or repeats points, so objects lose their"
                    " identity: use a constant or replicated border, and keep invisible keypoints"
                )
            return moved + 0.5

        return run(np.zeros((0, 2)))["image"], move
