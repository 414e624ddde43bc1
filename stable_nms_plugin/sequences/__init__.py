"""Turn a still image into a short video in which every object's identity is known."""

from .frames import FOUR_FRAMES, FrameSequence
from .warps import Warp

__all__ = ["FOUR_FRAMES", "FrameSequence", "Warp"]
