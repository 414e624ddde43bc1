"""What `compare`, `tune` and `score` return."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path

from ..analysis.record import LANDMARK_NAMES, Record, Run, figure
from ..analysis.reopening import explaining_damage, read_record, stored_frames
from ..core.errors import InputError
from ..core.frames import Frame
from ..report.output import notebook_html
from ..report.verdict import Verdict, verdict, warnings


@dataclass(frozen=True)
class Figures:
    """The main figures of one setting or file. Those that are undefined are None.

    They are the figures that the verdict and `require` read: those of the confident boxes, and for
    AP those of all boxes. Errors and shares are fractions. docs/measures.md defines each one.
    """

    name: str
    SE: float | None
    """The stability error, FE + CPE + SRE. Lower is steadier."""
    FE: float | None
    """The fragment error: how often an object changes between found and missed."""
    CPE: float | None
    """The centre position error: how much a box's centre varies about its label."""
    SRE: float | None
    """The scale and ratio error: how much a box's size and shape vary."""
    N: int | None
    """The number of objects that were found at least once."""
    recall: float | None
    precision: float | None
    AP: float | None
    """COCO's average precision."""
    AP50: float | None
    HOTA: float | None
    """How well boxes and ids follow the labelled objects. It needs results with ids."""
    IDF1: float | None
    """The share of boxes that have their object's usual id."""
    late: float | None
    """The share of objects that are not shown when the baseline first finds them."""
    shake: float | None
    """The unevenness of a box's error from frame to frame, in box sizes."""
    mask_iou: float | None
    """The IoU of the masks with their labels."""
    mask_iou_change: float | None

    unsteadiness: float | None
    """Flicker plus jitter, from linking the detections. It and the rest need no labels."""
    flicker: float | None
    jitter: float | None
    jitter_pixels: float | None
    keypoint_jitter: float | None
    mask_jitter: float | None
    still_moves: float | None
    """The share of frames in which the box of a still object moves by a pixel."""
    lag: float | None
    """The number of frames by which the boxes trail the raw detections."""
    stray: float | None
    """The furthest that an edge moved from its confident detection, in box sizes."""
    brief: float | None
    """The share of the baseline's boxes that are dropped and were brief, so often false."""
    lost: float | None
    """The share of the baseline's boxes that are dropped from objects that last."""
    late_tracks: float | None
    added: float | None
    drift: float | None
    keypoint_lag: float | None
    keypoint_distance: float | None
    """The mean distance of the keypoints from their detections, in box sizes."""
    keypoint_furthest: float | None

    def __getattr__(self, name: str) -> float | None:
        """`landmark_jitter` and the like are other names for the figures of keypoints."""
        if name not in LANDMARK_NAMES:
            raise AttributeError(f"there is no figure called {name}")
        return getattr(self, LANDMARK_NAMES[name])


@dataclass(frozen=True, repr=False)
class Results:
    """The figures of each setting, and the verdict. A notebook shows them as a table.

    `results["stable"]` gives the figures of one setting.
    """

    runs: list[Figures]
    """One for each setting or file, with the baseline first."""
    verdict: Verdict
    best: str | None
    """The setting to switch to, or None if there is none."""
    snippet: str | None
    """Code or a config that uses the most promising setting."""
    warnings: list[str]
    passed: bool
    """Whether every condition of `require` is met."""
    record: Record
    """Everything that was measured, as `results.json` holds it."""
    _frames: Callable[[str], list[Frame]] | None = field(default=None, compare=False)

    def __getitem__(self, name: str) -> Figures:
        return {run.name: run for run in self.runs}[name]

    def frames(self, name: str) -> list[Frame]:
        """Every frame that was measured, with the final detections of one setting."""
        if self._frames is None:
            raise InputError("score keeps no detections. They are in the files that it was given")
        return self._frames(self[name].name)

    def __repr__(self) -> str:
        return str(self.verdict)

    def _repr_html_(self) -> str:
        return notebook_html(self.record)


def results_of(record: Record, frames: Callable[[str], list[Frame]] | None = None) -> Results:
    return Results(
        list(map(_figures_of, record["runs"])),
        verdict(record),
        record["best"],
        record.get("snippet"),
        warnings(record),
        all(check["met"] for check in record.get("requirements", [])),
        record,
        frames,
    )


def _figures_of(run: Run) -> Figures:
    _, *names = (one.name for one in fields(Figures))
    return Figures(run["name"], **{name: figure(run, name) for name in names})  # type: ignore[arg-type]


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Open the results that this or any earlier release wrote to a folder."""
    path = Path(folder)
    with explaining_damage(path):
        record = read_record(path)
        frames = partial(stored_frames, path, record) if "detector" in record else None
        return results_of(record, frames)
