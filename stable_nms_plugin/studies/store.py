"""A study's folder: whose it is, and the detections stored so far. See docs/formats.md."""

import io
import json
import os
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.fingerprints import digest  # noqa: F401
from ..core.frames import Frame, Truth
from ..formats.files import read_json

FORMAT = 1
_OUTPUTS = (
    "run.json",
    "results.json",
    "report.html",
    "results.md",
    "comparison.mp4",
    "before_after.png",
)
_TRUTH = ("boxes", "labels", "ids", "roles", "areas")


def write_whole(path: Path, content: bytes) -> None:
    """Write so that a run killed at any moment leaves the old file or the new one, never a part."""
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_stored(path: Path) -> dict[str, Any]:
    content = read_json(path)
    version = content.get("format") if isinstance(content, dict) else None
    if version != FORMAT:
        newer = isinstance(version, int) and version > FORMAT
        cause = (
            f"format {version} needs a newer stable-nms" if newer else "not written by stable-nms"
        )
        raise InputError(f"{path}: {cause}")
    return content


def claim(folder: Path, identity: dict[str, str], overwrite: bool) -> None:
    """Make `folder` this run's, unless it holds another's and `overwrite` is not given."""
    record = folder / "run.json"
    present = [folder / name for name in _OUTPUTS if (folder / name).exists()]
    if present and not overwrite:
        stored = read_stored(record).get("identity", {}) if record.exists() else {}
        changed = [name for name in identity if stored.get(name) != identity[name]]
        if not changed:
            return
        raise InputError(
            f"{folder} holds another run"
            + (f", with other {', '.join(changed)}" if stored else "")
            + ". Choose another --out, or pass --overwrite"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in [*present, *folder.glob("results-*.csv")] if present else []:
            path.unlink()
        write_whole(record, json.dumps({"format": FORMAT, "identity": identity}, indent=1).encode())
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from error


@dataclass
class Part:
    """A stretch of one clip: its frames, each frame's detections by setting, and its problems."""

    name: str
    frames: list[Frame] = field(default_factory=list)
    detections: list[list[Detections]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def encode(self) -> bytes:
        unknown = np.full((3, 3), np.nan)
        arrays: dict[str, Any] = {
            "format": FORMAT,
            "problems": np.array(self.problems, str),
            "frames": [(f.sequence, f.index, f.group, *(f.size or (0, 0))) for f in self.frames],
            "homographies": [
                unknown if f.homography is None else f.homography for f in self.frames
            ],
        }
        if self.frames and self.frames[0].truth is not None:
            truths = [frame.labelled for frame in self.frames]
            arrays["truth"] = _stack([[getattr(t, name) for name in _TRUTH] for t in truths])
        for number, found in enumerate(zip(*self.detections)):
            columns = [
                [d.boxes, d.scores, d.labels] + [d.landmarks] * (d.landmarks is not None)
                for d in found
            ]
            arrays[f"setting{number}"] = _stack(columns).astype(np.float32)
        file = io.BytesIO()
        np.savez(file, **arrays)
        return file.getvalue()


class Store:
    """The parts in a folder. A part's name is a fingerprint of all that went into it."""

    def __init__(self, folder: Path, clip_keys: Sequence[str]) -> None:
        self.folder, self.clip_keys = folder / "detections", clip_keys
        self._frames: dict[Path, list[Frame]] = {}

    def finished(self) -> set[str]:
        """The names of the parts that this run can use. Those of other runs are removed."""
        self.folder.mkdir(exist_ok=True)
        keys, names = set(self.clip_keys), set()
        for path in self.folder.glob(f"{'[0-9a-f]' * 24}-*.npz*"):
            if path.suffix == ".npz" and path.name[:24] in keys and zipfile.is_zipfile(path):
                names.add(path.stem)
            else:
                path.unlink()
        return names

    def save(self, name: str, content: bytes) -> None:
        write_whole(self.folder / f"{name}.npz", content)

    def problems(self) -> list[str]:
        return [str(text) for path in self._paths() for text in _read(path, "problems")]

    def frames(self, setting: int) -> list[Frame]:
        """All frames, in order, with the detections of one setting."""
        result = []
        for path in self._paths():
            if path not in self._frames:
                self._frames[path] = _read_frames(path)
            frames = self._frames[path]
            tables = _unstack(_read(path, f"setting{setting}"), len(frames)) if frames else []
            for frame, rows in zip(frames, tables):
                points = rows[:, 6:].reshape(len(rows), rows.shape[1] // 2 - 3, 2)
                found = Detections(
                    rows[:, :4],
                    rows[:, 4],
                    rows[:, 5].astype(np.int64),
                    points if points.shape[1] else None,
                )
                result.append(frame.with_detections(found))
        return result

    def _paths(self) -> list[Path]:
        order = {key: place for place, key in enumerate(self.clip_keys)}
        paths = [path for path in self.folder.glob("*.npz") if path.name[:24] in order]
        return sorted(paths, key=lambda path: (order[path.name[:24]], path.name))


def _read(path: Path, name: str) -> Any:
    try:
        with np.load(path) as arrays:
            return arrays.get(name)
    except (zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}): delete it and run again") from error


def _read_frames(path: Path) -> list[Frame]:
    records, table = _read(path, "frames").tolist(), _read(path, "truth")
    truths: Iterable[Truth | None] = [None] * len(records)
    if table is not None:
        truths = (
            Truth(rows[:, :4], *rows[:, 4:7].T.astype(np.int64), rows[:, 7])  # type: ignore[call-arg]
            for rows in _unstack(table, len(records))
        )
    return [
        Frame(
            sequence,
            index,
            truth,
            group=group,
            size=(width, height),
            homography=None if np.isnan(warp[0, 0]) else warp,
        )
        for (sequence, index, group, width, height), truth, warp in zip(
            records, truths, _read(path, "homographies")
        )
    ]


def _stack(frames: list[list[Any]]) -> Array:
    """One table of all frames' columns, each row led by its frame's position."""
    tables = []
    for position, columns in enumerate(frames):
        flat = [c.reshape(len(c), int(np.prod(c.shape[1:]))) for c in columns]
        tables.append(np.hstack([np.full((len(flat[0]), 1), position), *flat]))
    return np.concatenate(tables)


def _unstack(table: Array, count: int) -> list[Array]:
    return np.split(table[:, 1:], np.searchsorted(table[:, 0], np.arange(1, count)))
