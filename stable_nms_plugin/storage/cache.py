"""The detections that a study has made so far, in parts. See docs/stored-files.md."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame, Truth
from .folder import PartFiles
from .format import decode_arrays, encode_arrays, pack, unpack
from .old_formats import unpack_table


@dataclass
class Part:
    """A stretch of one clip: its frames, each frame's detections by setting, and its problems."""

    name: str
    frames: list[Frame] = field(default_factory=list)
    detections: list[list[Detections]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def encode(self) -> bytes:
        unknown = np.full((3, 3), np.nan)
        arrays: dict[str, ArrayLike] = {
            "problems": np.array(self.problems, str),
            "frames": [(f.sequence, f.index, f.group, *(f.size or (0, 0))) for f in self.frames],
            "homographies": [
                unknown if f.homography is None else f.homography for f in self.frames
            ],
        }
        if self.frames[0].truth is not None:
            tables = [
                np.column_stack([np.full(len(t), row), t.boxes, t.labels, t.ids, t.roles, t.areas])
                for row, t in enumerate(frame.labelled for frame in self.frames)
            ]
            arrays["truth"] = np.concatenate(tables)
        for number, found in enumerate(zip(*self.detections)):
            arrays |= pack(found, f"setting{number}")
        return encode_arrays(arrays)


class Store:
    """The parts of one run, in a folder or in memory. `names` are those that it is made of."""

    def __init__(self, parts: PartFiles | dict[str, bytes], names: Iterable[str] = ()) -> None:
        self._parts, self.names = parts, set(names)
        self._frames: dict[str, list[Frame]] = {}

    def reuse(self, keys: Sequence[str]) -> None:
        """Take over the whole parts of these clips. One with a failed read is made again."""
        wanted = set(keys)
        for name in (name for name in self._parts if name.partition("-")[0] in wanted):
            try:
                if not len(self._arrays(name, "")["problems"]):
                    self.names.add(name)
            except (InputError, KeyError):
                continue

    def add(self, part: Part) -> None:
        self._parts[part.name] = part.encode()
        self.names.add(part.name)

    def frames(self, setting: int) -> list[Frame]:
        """All frames, in order, with the detections of one setting before the stabiliser."""
        result: list[Frame] = []
        key = f"setting{setting}"
        for name in self.names:
            if name not in self._frames:
                self._frames[name] = _frames(self._arrays(name, ("frames", "truth", "homog")))
            frames, arrays = self._frames[name], self._arrays(name, key)
            if frames:
                found = (
                    unpack_table(arrays[key], len(frames)) if key in arrays else unpack(arrays, key)
                )
                result += map(Frame.with_detections, frames, found)
        return sorted(result, key=lambda frame: (frame.sequence, frame.index))

    def _arrays(self, name: str, prefix: str | tuple[str, ...]) -> dict[str, Array]:
        where = self._parts.path(name) if isinstance(self._parts, PartFiles) else name
        content = self._parts.get(name)
        if content is None:
            raise InputError(f"{where} has gone, so the work is not complete. Run this again")
        return decode_arrays(content, where, prefix)


def _frames(arrays: dict[str, Array]) -> list[Frame]:
    frames = []
    for row, (sequence, index, group, *size) in enumerate(arrays["frames"].tolist()):
        truth, warp = None, arrays["homographies"][row]
        if "truth" in arrays:
            table = arrays["truth"][arrays["truth"][:, 0] == row]
            labels, ids, roles = table[:, 5:8].T.astype(np.int64)
            truth = Truth(table[:, 1:5], labels, ids, roles, table[:, 8])
        homography = None if np.isnan(warp[0, 0]) else warp
        frames.append(
            Frame(
                sequence, index, truth, group=group, size=(size[0], size[1]), homography=homography
            )
        )
    return frames
