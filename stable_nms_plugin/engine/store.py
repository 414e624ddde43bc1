"""The detector's output, stored as a run goes, so that a later run need not detect again."""

import time
from collections.abc import Iterator, MutableMapping, Sequence
from itertools import count

import numpy as np

from ..core.detections import Detections
from ..storage.format import decode_arrays, encode_arrays, pack, unpack

# A killed run loses at most this much work.
_PART_FRAMES, _PART_SECONDS = 25, 5.0
# With few levels, masks take a tenth of the space. The odd number keeps each on its side of 0.5.
_MASK_LEVELS = 31


class StoredDetections:
    """One video's detections under each setting, in numbered parts of a few frames.

    `key` is a digest of all that decides them. With None, nothing is stored.
    """

    def __init__(self, parts: MutableMapping[str, bytes], key: str | None, settings: int) -> None:
        self._parts, self._key = parts, key
        self._names = [f"setting{number}" for number in range(settings)]
        self._pending: list[Sequence[Detections]] = []
        self._saved_at = time.monotonic()
        #: The names of the parts that have been read or written.
        self.used: list[str] = []

    def replay(self) -> Iterator[Sequence[Detections]]:
        """What an earlier run stored, frame by frame. Read it to its end before adding more."""
        for name in (f"{self._key}-{number}" for number in count()):
            if self._key is None or (content := self._parts.get(name)) is None:
                return
            arrays = decode_arrays(content, f"the stored part detections/{name}.npz")
            self.used.append(name)
            yield from zip(*(map(_expanded, unpack(arrays, name)) for name in self._names))

    def add(self, found: Sequence[Detections]) -> Sequence[Detections]:
        """Take the next frame's detections, and return them as `replay` would."""
        if self._key is None:
            return found
        self._pending.append(compact := list(map(_compacted, found)))
        if len(self._pending) >= _PART_FRAMES or time.monotonic() > self._saved_at + _PART_SECONDS:
            self.save()
        return list(map(_expanded, compact))

    def save(self) -> None:
        if self._pending:
            arrays = {}
            for setting, frames in zip(self._names, zip(*self._pending)):
                arrays.update(pack(frames, setting))
            name = f"{self._key}-{len(self.used)}"
            self._parts[name] = encode_arrays(arrays)
            self.used.append(name)
        self._pending, self._saved_at = [], time.monotonic()


def _compacted(found: Detections) -> Detections:
    if "masks" not in found.fields:
        return found
    levels = np.nan_to_num(found.masks.astype(np.float32)).clip(0, 1) * _MASK_LEVELS
    return found.with_values(masks=levels.round().astype(np.uint8))


def _expanded(found: Detections) -> Detections:
    if "masks" not in found.fields:
        return found
    probabilities = np.linspace(0, 1, _MASK_LEVELS + 1, dtype=np.float16)
    return found.with_values(masks=probabilities[found.masks.astype(np.uint8, copy=False)])
