"""Long sequences from a still: a seeded camera that pans, zooms, shakes and stops."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..core.boxes import Array
from ..core.errors import check_choice
from .warps import Warp

CAMERAS = ("smooth", "abrupt")
_PAN = 3.0  # pixels a frame, at most, of smooth motion
_ZOOM = 0.04  # at most, either way
_PERIOD = 60  # frames, at least, of one swing
_SHAKE = 1.5  # pixels
_JERK = 25.0  # pixels, at most
_LEG = 6  # frames, on average, between sudden changes


@dataclass(frozen=True)
class Exposure:
    """A frame as a camera records it: moved, with sensor noise, and JPEG-compressed."""

    warp: Warp
    noise: float = 2.0  # standard deviation, in grey levels
    quality: int = 90

    def record(self, image: Array, seed: int) -> Array:
        noise = np.random.default_rng(seed).standard_normal(image.shape, np.float32) * self.noise
        noisy = (image + noise).round().clip(0, 255).astype(np.uint8)
        file = io.BytesIO()
        Image.fromarray(noisy).save(file, "JPEG", quality=self.quality)
        return np.array(Image.open(file))


def camera_path(camera: str, length: int, seed: int) -> list[Exposure]:
    """`smooth` swings slowly. `abrupt` adds shake, jerks, and fast pans that stop dead."""
    check_choice("camera", camera, CAMERAS)
    rng = np.random.default_rng(seed)
    rate = 2 * np.pi / (_PERIOD * rng.uniform(1, 2, 3))
    phase = rng.uniform(0, 2 * np.pi, 3)
    swing = np.sin(np.arange(length)[:, None] * rate + phase) - np.sin(phase)
    shifts = swing[:, :2] / rate[:2] * rng.uniform(-1, 1, 2) * _PAN / np.sqrt(2)
    zooms = 1 + swing[:, 2] * _ZOOM / 2
    if camera == "abrupt":
        shifts = _lurches(rng, length) + rng.normal(0, _SHAKE, (length, 2))
    return [Exposure(Warp(x, y, zoom=zoom)) for (x, y), zoom in zip(shifts, zooms)]


def _lurches(rng: np.random.Generator, length: int) -> Array:
    positions, velocity = np.zeros((length, 2)), np.zeros(2)
    for index in range(1, length):
        position = positions[index - 1]
        if rng.random() < 1 / _LEG:
            # Heading back towards the start keeps the picture in view on a long path.
            heading = rng.uniform(-1, 1, 2) - position / 100
            change = rng.choice(["pan", "stop", "jerk"])
            velocity = heading * (2 * _PAN if change == "pan" else 0)
            position = position + heading * (_JERK if change == "jerk" else 0)
        positions[index] = position + velocity
    return positions
