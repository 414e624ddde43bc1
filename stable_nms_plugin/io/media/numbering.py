"""Which frame of a video an image file is, from the number in its name."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

_LAST_NUMBER = re.compile(r"(\d+)(\D*)$")


def numbered_frames(files: Iterable[Path]) -> dict[int, Path]:
    """The files that have a number in their name, by their frame, which counts from 0.

    The names count from 1, unless one of them is 0.
    """
    named = {int(match[1]): file for file in files if (match := _LAST_NUMBER.search(file.stem))}
    first = 0 if 0 in named else 1
    return {number - first: named[number] for number in sorted(named)}


def name_pattern(file: Path) -> str | None:
    """What the names of a video's frames have in common, or None if this one has no number."""
    pattern, count = _LAST_NUMBER.subn(r"#\2", file.stem)
    return pattern if count else None


def steps(frames: Sequence[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise(frames)]


def regular_step(frames: Sequence[int]) -> int:
    """N if these are every Nth frame of a video, perhaps with some missing."""
    distances = steps(frames)
    step = math.gcd(*distances)
    return step if step and step in distances else 1
