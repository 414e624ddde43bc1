"""The one cache of detections, which keeps them in parts. See docs/files.md."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame, Truth
from .files import PartFiles
from .format import compacted, decode_arrays, encode_arrays, expanded, pack, unpack
from .old_formats import read_setting, upgrade_part

Parts = MutableMapping[str, bytes]
# A killed run loses at most this much work.
_PART_FRAMES, _PART_SECONDS = 25, 5.0


@dataclass
class _Part:
    """A stretch of one sequence: by index, each frame and its detections under each setting."""

    name: str = ""
    rows: dict[int, tuple[Frame, Sequence[Detections]]] = field(default_factory=dict)


class Cache:
    """Each frame's detections under several settings.

    Args:
        parts: Where the parts are kept, or None if nothing is to be kept.
        keys: For each sequence, a digest of all that decides its detections.
        settings: The names of the settings.
        seconds: For how long a frame may wait until it is saved.

    Attributes:
        names: The parts that have been read or written.
    """

    def __init__(
        self,
        parts: Parts | None,
        keys: Mapping[int, str],
        settings: Sequence[str],
        seconds: float = _PART_SECONDS,
    ) -> None:
        self._seconds = seconds
        self._parts, self._keys, self._settings = parts, keys, list(settings)
        self._reading, self._writing = _Part(), _Part()
        self._unsaved_since: float | None = None
        self.names: set[str] = set()

    def part_name(self, frame: Frame) -> str:
        return f"{self._keys[frame.sequence]}-{frame.index // _PART_FRAMES:05}"

    def get(self, frame: Frame) -> list[Detections] | None:
        if self._parts is None:
            return None
        name = self.part_name(frame)
        if name not in (self._writing.name, self._reading.name):
            self._reading = self._load(name)
        row = (self._writing if name == self._writing.name else self._reading).rows.get(frame.index)
        return None if row is None else list(map(expanded, row[1]))

    def put(self, frame: Frame, found: Sequence[Detections]) -> list[Detections]:
        """Take a frame's detections, and return them as `get` would."""
        compact = list(map(compacted, found))
        if self._parts is not None:
            if (name := self.part_name(frame)) != self._writing.name:
                self.save()
                self._writing = self._reading if name == self._reading.name else self._load(name)
            self._writing.rows[frame.index] = frame, compact
            self._unsaved_since = self._unsaved_since or time.monotonic()
            if time.monotonic() > self._unsaved_since + self._seconds:
                self.save()
        return list(map(expanded, compact))

    def save(self) -> None:
        if self._parts is not None and self._unsaved_since:
            self._parts[self._writing.name] = _encode(self._writing, self._settings)
            self.names.add(self._writing.name)
        self._unsaved_since = None

    def stored(self) -> Iterator[Frame]:
        """The frames that are stored whole, without their detections."""
        for name in self._own_parts():
            yield from (frame for frame, _ in self._load(name).rows.values())

    def clear(self) -> None:
        for name in self._own_parts():
            assert self._parts is not None
            del self._parts[name]
        self._reading, self._writing, self._unsaved_since = _Part(), _Part(), None
        self.names.clear()

    def _own_parts(self) -> list[str]:
        keys = set(self._keys.values())
        return [name for name in self._parts or () if name.partition("-")[0] in keys]

    def _load(self, name: str) -> _Part:
        """A part that is missing or damaged is empty, so that it is computed again."""
        assert self._parts is not None
        with suppress(InputError, KeyError, ValueError):
            arrays = decode_arrays(self._parts[name], name)
            found = zip(*(unpack(arrays, f"setting{n}") for n in range(len(self._settings))))
            rows = {frame.index: (frame, row) for frame, row in zip(_frames(arrays), found)}
            self.names.add(name)
            return _Part(name, dict(rows))
        return _Part(name)


class StoredFrames:
    """The frames of a finished run, which are read again for one setting at a time.

    `old_settings` names the settings of parts from before format 3, which do not name their own.
    """

    def __init__(
        self, parts: Parts, names: Iterable[str], old_settings: Sequence[str] = ()
    ) -> None:
        self._parts, self.names, self._old_settings = parts, sorted(names), old_settings
        self._known: dict[str, tuple[list[str], list[Frame]]] = {}

    def of(self, setting: str) -> list[Frame]:
        """All frames in order, or none if the setting is not stored."""
        result: list[Frame] = []
        for name in self.names:
            if name not in self._known:
                arrays = self._arrays(name, ("frames", "times", "truth", "homog", "settings"))
                self._known[name] = arrays["settings"].tolist(), _frames(arrays)
            settings, frames = self._known[name]
            if setting in settings and frames:
                key = f"setting{settings.index(setting)}"
                found = read_setting(self._arrays(name, (key, "frames")), key)
                result += map(Frame.with_detections, frames, found)
        return sorted(result, key=lambda frame: (frame.sequence, frame.index))

    def _arrays(self, name: str, prefixes: tuple[str, ...]) -> dict[str, Array]:
        where = self._parts.path(name) if isinstance(self._parts, PartFiles) else name
        content = self._parts.get(name)
        if content is None:
            raise InputError(f"{where} has gone, so the work is not complete. Run this again")
        return upgrade_part(decode_arrays(content, where, prefixes), self._old_settings)


def _encode(part: _Part, settings: Sequence[str]) -> bytes:
    frames, found = zip(*(part.rows[index] for index in sorted(part.rows)))
    unknown = np.full((3, 3), np.nan)
    arrays: dict[str, ArrayLike] = {
        "settings": np.array(settings, str),
        "frames": [(f.sequence, f.index, f.group, *(f.size or (0, 0))) for f in frames],
        "times": np.array([f.time for f in frames], float),
        "homographies": [unknown if f.homography is None else f.homography for f in frames],
    }
    if frames[0].truth is not None:
        truths = [frame.labelled for frame in frames]
        tables = [
            np.column_stack([np.full(len(t), row), t.boxes, t.labels, t.ids, t.roles, t.areas])
            for row, t in enumerate(truths)
        ]
        arrays["truth"] = np.concatenate(tables)
        shapes = [[c if c is None else c.tolist() for c in (t.masks, t.keypoints)] for t in truths]
        arrays["truth_shapes"] = np.array(json.dumps(shapes).encode())
    for number, column in enumerate(zip(*found)):
        arrays |= pack(column, f"setting{number}")
    return encode_arrays(arrays)


def _frames(arrays: Mapping[str, Array]) -> list[Frame]:
    frames = []
    shapes = json.loads(arrays["truth_shapes"].item()) if "truth_shapes" in arrays else None
    for row, (sequence, index, group, width, height) in enumerate(arrays["frames"].tolist()):
        warp, time = arrays["homographies"][row], float(arrays["times"][row])
        frame = Frame(
            sequence,
            index,
            None,
            group=group,
            size=(width, height),
            homography=None if np.isnan(warp[0, 0]) else warp,
            time=None if np.isnan(time) else time,
        )
        if "truth" in arrays:
            table = arrays["truth"][arrays["truth"][:, 0] == row]
            labels, ids, roles = table[:, 5:8].T.astype(np.int64)
            masks, points = shapes[row] if shapes else (None, None)
            masks = None if masks is None else np.fromiter(masks, object, len(masks))
            points = np.array(points, float) if points else None
            truth = Truth(table[:, 1:5], labels, ids, roles, table[:, 8], None, masks, points)
            frame = replace(frame, truth=truth)
        frames.append(frame)
    return frames
