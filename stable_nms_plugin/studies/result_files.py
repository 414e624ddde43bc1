"""The results of `score`: figures from files alone, with no model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame
from ..formats.coco import CocoFile
from ..formats.mot import MotFile, find_label_files
from ..measures.stability import ERRORS, Scoring
from .provenance import provenance
from .store import claim, digest
from .summary import summarise_runs


@dataclass(frozen=True)
class ResultFiles:
    """What `score` measures. `runs` reads each file when it is reached, and can be used once."""

    runs: Iterable[tuple[str, list[Frame]]]
    classes: tuple[str, ...] | None
    moving: bool
    files: list[Path]
    notes: list[str]


def read_result_files(
    truth: Path | None, detections: Sequence[Path], scoring: Scoring
) -> ResultFiles:
    names = [path.name for path in detections]
    names = names if len(set(names)) == len(names) else [str(path) for path in detections]
    if len(set(names)) < len(names):
        raise InputError("--detections names a file twice")
    if truth is None:
        raise InputError("score needs --truth")
    labels = _CocoLabels(truth) if truth.suffix.lower() == ".json" else _MotLabels(truth)
    notes = [] if labels.moving else [f"{truth} has no video ids, so only accuracy is measured."]
    runs = ((name, labels.frames(path)) for name, path in zip(names, detections))
    return ResultFiles(runs, labels.classes, labels.moving, [*labels.files, *detections], notes)


def score(
    truth: Path, results: list[Path], scoring: Scoring, out: Path, overwrite: bool
) -> dict[str, Any]:
    names = [path.name for path in results]
    names = names if len(set(names)) == len(names) else [str(path) for path in results]
    if len(set(names)) < len(names):
        raise InputError("--detections names a file twice")
    for path in [truth, *results]:
        if path.resolve() == (out / "results.json").resolve():
            raise InputError(f"--out {out} would replace {path}; choose another folder")
    labels = _CocoLabels(truth) if truth.suffix.lower() == ".json" else _MotLabels(truth)
    runs = [(name, labels.frames(path)) for name, path in zip(names, results)]
    fingerprint = digest(*labels.files)
    found = (f.detections for _, frames in runs for f in frames)
    detections = digest(
        names, *(column for one in found for column in (one.boxes, one.scores, one.labels))
    )
    identity = {"data": fingerprint, "detections": detections, "scoring": digest(scoring)}
    claim(out, identity, overwrite)
    summary = summarise_runs(runs, scoring, labels.classes)
    notes = []
    if not labels.moving:  # one-frame trajectories would all look perfectly steady
        notes.append(f"{truth} has no video ids, so only accuracy can be measured.")
        summary |= {"best": None, "welch": []}
        for run in summary["runs"]:
            run["stability"] |= dict.fromkeys(ERRORS) | {"classes": {}, "sizes": {}}
            run.pop("paired_p", None)
            run.get("change", {}).pop("SE", None)
    kind = "video" if labels.moving else "images"
    data = {
        "path": str(truth),
        "fingerprint": fingerprint,
        "clips": summary["sequences"],
        "kind": kind,
        "motion": None,
    }
    return provenance(scoring) | {"data": data, "notes": notes} | summary


class _CocoLabels:
    def __init__(self, path: Path) -> None:
        self.file, self.files = CocoFile(path), [path]
        self.classes, self.moving = self.file.dataset.classes, self.file.dataset.moving
        if self.classes is None:
            raise InputError(f"{path}: has no annotations")

    def frames(self, path: Path) -> list[Frame]:
        return _frames(self.file.dataset.clips, self.file.read_results(path))


class _MotLabels:
    classes, moving = ("person",), True

    def __init__(self, path: Path) -> None:
        self.files = find_label_files(path) if path.is_dir() else [path]
        if not self.files:
            raise InputError(f"{path}: holds no gt/gt.txt")
        self.sequences = [MotFile(file) for file in self.files]

    def frames(self, path: Path) -> list[Frame]:
        if path.suffix.lower() == ".json":
            raise InputError(f"{path}: MOT labels need MOT results, not COCO's")
        if not path.is_dir() and len(self.sequences) > 1:
            raise InputError(f"{path}: for several sequences, give a folder of SEQUENCE.txt files")
        found = [
            one.read_results(path / f"{one.clip.name}.txt" if path.is_dir() else path)
            for one in self.sequences
        ]
        return _frames([one.clip for one in self.sequences], found)


def _frames(clips: list[Any], found: list[list[Detections]]) -> list[Frame]:
    return [
        Frame(sequence, index, picture.truth, detections)
        for sequence, (clip, frames) in enumerate(zip(clips, found))
        for index, (picture, detections) in enumerate(zip(clip.pictures, frames))
    ]
