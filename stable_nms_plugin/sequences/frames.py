"""The frames that a still image becomes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.boxes import Array, size_of
from ..core.errors import InputError, check_choice
from ..core.frames import Frame, Truth
from .augmentation import Augmentation
from .camera import Exposure
from .labels import LABEL_STYLES, move_truth
from .warps import Warp, move_points

#: The thesis's test.
FOUR_FRAMES = (Warp(), Warp(right=20), Warp(down=20), Warp(rotate=5))
SWEEPS = {"right": "right", "down": "down", "rotation": "rotate"}  # name: the field of `Warp`


class FrameSequence:
    """A recipe that turns any still image, with its labels, into frames.

    Each of `frames` is a `Warp`, a dict of a `Warp`'s fields, an albumentations transform, or such
    a transform as a dict with its class name under `type`. `labels` is `tight` or `corners`.
    """

    def __init__(self, frames: Sequence[Any] = FOUR_FRAMES, labels: str = "tight") -> None:
        check_choice("labels", labels, LABEL_STYLES)
        if len(frames) < 2:
            raise InputError(f"stability needs at least two frames; got {len(frames)}")
        self.steps = [_step(frame) for frame in frames]
        self.labels = labels

    def __len__(self) -> int:
        return len(self.steps)

    def frame(
        self, image: Array, truth: Truth | None, sequence: int, index: int
    ) -> tuple[Array, Frame]:
        """Frame `index` of an `(H, W, C)` image. `sequence` identifies it, and seeds any noise."""
        step, group, homography = self.steps[index], index, None
        seed = int(np.random.SeedSequence([sequence, index]).generate_state(1)[0])
        if isinstance(step, Augmentation):
            pixels, move = step.apply(image, seed)
        else:
            warp = step.warp if isinstance(step, Exposure) else step
            pixels, homography = warp.apply(image), warp.homography(size_of(image))
            move = partial(move_points, homography=homography)
            if isinstance(step, Exposure):  # a video, whose frames are scored together
                pixels, group = step.record(pixels, seed), 0
        size = size_of(pixels)
        moved = None if truth is None else move_truth(truth, move, size, self.labels)
        return pixels, Frame(sequence, index, moved, group=group, size=size, homography=homography)


def sweep(names: Sequence[str], amounts: Sequence[float]) -> list[Warp]:
    """The unmoved frame, then each named motion by each amount."""
    for name in names:
        check_choice("a sweep", name, SWEEPS)
    fields: list[dict[str, Any]] = [{SWEEPS[name]: amount} for name in names for amount in amounts]
    return [Warp(), *(Warp(**field) for field in fields)]


def small_warps(count: int) -> list[Warp]:
    """A fixed series of shifts, turns and zooms, as small as a hand-held camera's."""
    draws = np.random.default_rng(0).uniform(-1, 1, (count - 1, 4)) * [6, 6, 2, 0.03]
    return [Warp(), *(Warp(x, y, angle, 1 + zoom, grow=False) for x, y, angle, zoom in draws)]


def _step(frame: Any) -> Warp | Exposure | Augmentation:
    if isinstance(frame, Warp | Exposure):
        return frame
    if not isinstance(frame, Mapping) or "type" in frame:
        return Augmentation(frame)
    for name in frame:
        check_choice("a field of a frame", name, Warp.__dataclass_fields__)
    return Warp(**frame)
