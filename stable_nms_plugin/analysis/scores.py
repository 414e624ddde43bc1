"""The results of `score`: figures from detections alone, with no model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.fingerprints import digest
from ..core.frames import Frame, by_sequence
from ..engine.classes import chosen_labels
from ..engine.in_memory import IN_MEMORY, results_in_memory
from ..engine.options import ScoreOptions, joined
from ..engine.result_files import ResultFiles, chosen_frames, read_result_files
from ..measures.stability import Scoring
from .record import Record, Steadying, provenance
from .shakiest import shakiest_object
from .summary import Material, summarise_runs
from .verdict import decide
from .video_figures import against_input, against_labelled_masks

_BOXES_KEPT = 30_000  # of each file, for the plot of the shakiest object


class Scored:
    """Results in files or in memory, and their labels if there are any."""

    def __init__(
        self, detections: object, truth: object, scoring: Scoring, options: ScoreOptions
    ) -> None:
        size, only = options["size"], options["only"]
        only = None if only is None else joined(only)
        self._scoring, self._choices = scoring, (size, only)
        if isinstance(detections, str | os.PathLike):
            detections = [detections]
        if not isinstance(detections, Sequence | Mapping) or not detections:
            raise InputError("detections must be a path, or a list of paths or of Detections")
        in_files = all(isinstance(one, str | os.PathLike) for one in detections)
        in_files &= not isinstance(detections, Mapping)
        if truth is not None and isinstance(truth, str | os.PathLike) != in_files:
            raise InputError("detections and truth must both be paths, or both be in memory")
        if in_files:
            paths, labels = list(map(Path, detections)), Path(truth) if truth else None  # type: ignore[arg-type]
            self._given = read_result_files(labels, paths, scoring, size, only)
            self._path = labels or paths[0]
            self._inputs = [str(path) for path in (*paths, labels) if path]
            self._contents: list[object] = [*map(str, paths), *self._given.files]
        else:
            named = detections if isinstance(detections, Mapping) else {"detections": detections}
            if size:
                raise InputError("size can't take effect on detections in memory")
            given = results_in_memory(named, truth, scoring)  # type: ignore[arg-type]
            kept = chosen_labels(only, given.classes)
            runs = [(name, chosen_frames(frames, kept)) for name, frames in given.runs]
            self._given, self._path = replace(given, runs=runs), IN_MEMORY
            self._inputs = []
            found = (one for frames in named.values() for one in frames)
            self._contents = [*named, *(c for one in found for c in (one.boxes, one.scores))]
        self.files = self._given.files

    def identity(self) -> dict[str, str]:
        return {"data": self._fingerprint, "scoring": digest(self._scoring, self._choices)}

    def measure(self) -> Record:
        record = _measure(self._given, self._scoring, str(self._path), self._fingerprint)
        return {**record, "inputs": self._inputs}

    @cached_property
    def _fingerprint(self) -> str:
        return digest(*self._contents)


def _measure(given: ResultFiles, scoring: Scoring, path: str, fingerprint: str) -> Record:
    """Lag is measured against the first run, which is taken to be the raw detections."""
    baseline: list[Frame] = []
    openings: dict[str, list[Frame]] = {}

    def runs() -> Iterator[tuple[str, list[Frame]]]:
        for name, frames in given.runs:
            if not openings:
                baseline.extend(Frame(f.sequence, f.index, None, f.detections) for f in frames)
                length = _opening_length(frames)
            openings[name] = [
                Frame(f.sequence, f.index, None, f.detections[np.arange(len(f.detections))])
                for f in frames[:length]
            ]
            yield name, frames
            del frames

    def steadying(name: str, frames: list[Frame], confidence: float | None) -> Steadying:
        if not given.moving:
            return {"lag": None}
        masks = against_labelled_masks(frames, confidence, given.any_class)
        if len(openings) == 1:
            return {"lag": None, **masks}
        return {**against_input(baseline, frames, confidence), **masks}

    material = Material(given.classes, given.moving, given.tracked)
    summary = summarise_runs(runs(), scoring, material, steadying)
    record: Record = {
        **provenance(scoring),
        **summary,
        **decide(summary["runs"]),
        # Readers leave out long runs of empty frames.
        "frames": sum(video[-1].index + 1 for video in by_sequence(baseline)),
        "data": {
            "path": path,
            "fingerprint": fingerprint,
            "clips": summary["sequences"],
            "kind": "video" if given.moving else "images",
            "motion": None,
        },
        "notes": given.notes,
        "unreadable": [],
    }
    if given.moving:
        first, shown = next(iter(openings.values())), openings[record["shown"]]
        record["shakiest"] = shakiest_object(first, shown, record["confidence"])
    return record


def _opening_length(frames: list[Frame]) -> int:
    totals = np.cumsum([len(frame.detections) for frame in frames])
    return int(np.searchsorted(totals, _BOXES_KEPT)) + 1
