"""From each setting's frames to the `runs` of `results.json`, each compared with the first."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from ..core.boxes import Array
from ..core.frames import Frame
from ..engine.footage import Motion
from ..engine.options import SHOWN_CONFIDENCE
from ..measures import significance
from ..measures.accuracy import MatchedDetections
from ..measures.dropped_boxes import BaselineTracks, DroppedFigures
from ..measures.harm import EdgeErrors
from ..measures.identity import identity_figures
from ..measures.shapes import mask_jitter
from ..measures.stability import Scoring, headline, numbers, summarise
from ..measures.trajectories import Sighting, Trajectories, trace
from ..measures.unlabelled import link_warped, summarise_tracks, view_pairs
from ..measures.video import video_steadiness
from .curves import detection_curves, repeatability_curves, sweep_curves
from .record import (
    Change,
    Confident,
    Run,
    Steadying,
    Summary,
    Unlabelled,
    Welch,
    figure,
    with_both_names,
)
from .samples import Resampled, Samples

LEVEL = 0.95
_RATIO_OFFSET = 0.25  # keeps the logarithm finite for a locked box, whose error is nearly 0
_LARGEST_LOG = 10  # keeps the interval of two or three samples finite


@dataclass(frozen=True)
class Material:
    """What the frames are.

    Attributes:
        classes: The names of the labels' classes, or None if there are no labels.
        moving: Whether the frames are video.
        tracked: Whether the labels say which object is which from frame to frame.
        motion: How still images were moved, if they were.
    """

    classes: Sequence[str] | None
    moving: bool
    tracked: bool = True
    motion: Motion | None = None

    @property
    def has_trajectories(self) -> bool:
        return self.classes is not None and self.tracked and (self.moving or bool(self.motion))

    @property
    def is_filmed(self) -> bool:
        """Whether each frame follows from the one before it, so that a filter over time applies."""
        return self.moving or bool(self.motion and self.motion.camera)


@dataclass
class _Measured:
    """What is kept of a setting once its frames are let go."""

    run: Run
    trajectories: Trajectories | None = None
    resampled: dict[str, Resampled] = field(default_factory=dict)
    confident_error: Resampled | None = None


def confidence_for(scoring: Scoring, baseline: Sequence[Frame]) -> float | None:
    """None stands for all boxes, where scores are on another scale, as a tracker's −1 is."""
    if scoring.score_threshold is not None:
        return scoring.score_threshold
    best = max((f.detections.scores.max() for f in baseline if len(f.detections)), default=1)
    return None if best <= 0 else SHOWN_CONFIDENCE


def summarise_runs(
    named_frames: Iterable[tuple[str, list[Frame]]],
    scoring: Scoring,
    material: Material,
    steadying: Callable[[str, list[Frame], float | None], Steadying],
) -> Summary:
    """`steadying` takes a run's name, its frames and the confidence."""
    measured: list[_Measured] = []
    for name, frames in named_frames:
        if not measured:
            confidence, count = confidence_for(scoring, frames), len(frames)
            measurer = _Measurer(scoring, material, confidence)
        measured.append(measurer.measure(name, frames, steadying(name, frames, confidence)))
        del frames  # or two files of results would be in memory while the next is read
    base, *others = measured
    if not others:
        _drop_comparisons(base.run)
    for other in others:
        _add_changes(other, base, len(others))
    traced = {one.run["name"]: one.trajectories for one in measured if one.trajectories}
    if base.trajectories:
        tests = [significance.paired(traced[o.run["name"]], base.trajectories) for o in others]
        for other, p in zip(others, significance.holm(tests)):
            other.run["paired_p"] = p
    return {
        "sequences": len(measurer.samples.sequences),
        "frames": count,
        "samples": measurer.samples.unit,
        "confidence": confidence,
        "level": LEVEL,
        "runs": with_both_names([one.run for one in measured]),
        "welch": _welch({name: one.found.error for name, one in traced.items()}),
    }


class _Measurer:
    """Measures one run at a time. The first is the baseline, which the others are held against."""

    samples: Samples

    def __init__(self, scoring: Scoring, material: Material, confidence: float | None) -> None:
        self._scoring, self._material = scoring, material
        self._floor = -np.inf if confidence is None else confidence
        self._is_baseline = True
        self._tracks: BaselineTracks | None = None
        self._errors: EdgeErrors | None = None

    def measure(self, name: str, frames: list[Frame], steadying: Steadying) -> _Measured:
        material = self._material
        run: Run = {
            "name": name,
            "stability": None,
            "confident": None,
            "accuracy": None,
            "unlabelled": None,
            "curves": {},
            **steadying,
        }
        measured = _Measured(run)
        if self._is_baseline and not material.has_trajectories:
            self.samples = Samples(frames, material.moving, None)
        if material.classes is not None:
            self._with_labels(measured, frames, material.classes)
        if material.moving or material.motion:
            self._without_labels(measured, frames)
        if material.motion and material.motion.sweeps:
            run["sweeps"] = sweep_curves(
                frames, material.motion, self._scoring, self._floor, run["accuracy"]
            )
        self._is_baseline = False
        return measured

    def _without_labels(self, measured: _Measured, frames: list[Frame]) -> None:
        floor, decides = self._floor, not self._material.has_trajectories
        figures: Unlabelled
        if self._material.moving:
            figures = {**video_steadiness(frames, floor)}
            if decides or self.samples.is_short:
                measured.resampled["unsteadiness"] = self.samples.unsteadiness(frames, floor)
        else:
            sightings = list(link_warped(frames, floor))
            tracks = trace(sightings)
            repeated, curves = repeatability_curves(view_pairs(frames, floor))
            measured.run["curves"].update(curves)
            figures = {**summarise_tracks(tracks), **repeated}
            if any(frame.detections.has_masks for frame in frames):
                figures["mask_jitter"] = mask_jitter(sightings)
            if decides:
                measured.resampled["unsteadiness"] = self.samples.error(
                    frames, [tracks], lambda part: [trace(link_warped(part, floor))]
                )
        if decides and self._material.is_filmed:
            self._tracks = self._tracks or BaselineTracks(frames, floor)
            figures = {**figures, **self._tracks.figures(frames)}
        measured.run["unlabelled"] = figures

    def _with_labels(
        self, measured: _Measured, frames: list[Frame], classes: Sequence[str]
    ) -> None:
        run, scoring, material = measured.run, self._scoring, self._material
        at_confidence, errors = replace(scoring, score_threshold=self._floor), EdgeErrors()
        matched = MatchedDetections(frames, empty=True)
        has_weak_boxes = scoring.score_threshold is None and any(
            (frame.detections.scores < self._floor).any() for frame in frames
        )

        def watch(sighting: Sighting) -> None:
            matched.add(sighting.frame, sighting.detections)
            if not has_weak_boxes:
                errors.add(sighting)

        levels = scoring.trace(frames, watch)
        confident = at_confidence.trace(frames, errors.add) if has_weak_boxes else levels
        run["accuracy"], run["curves"] = (
            matched.figures(),
            detection_curves(matched, classes, self._floor),
        )
        figures: Confident = {
            **headline(confident),
            "precision": run["curves"]["f_scores"]["precision"],
        }
        run["confident"] = figures
        if not material.has_trajectories:  # those of one frame would all look perfectly steady
            figures["SE"] = figures["FE"] = figures["CPE"] = figures["SRE"] = None
            if material.moving:
                figures["N"] = None
            else:
                every = run["stability"] = {**headline(levels), "classes": {}, "sizes": {}}
                every["SE"] = every["FE"] = every["CPE"] = every["SRE"] = None
        else:
            if material.moving:
                run["confident"] = figures = {**figures, **identity_figures(frames, self._floor)}
            run["stability"], measured.trajectories = summarise(levels, classes), levels[0]
            if self._is_baseline:
                self.samples, self._errors = Samples(frames, material.moving, figures["N"]), errors
            if self._errors and material.is_filmed:
                harm = self._errors.harm(errors)
                figures["late"], figures["shake"] = harm["late"], harm["shake"]
                figures["baseline_shake"] = harm["raw_shake"]
            error = measured.resampled["SE"] = self.samples.error(frames, levels, scoring.trace)
            if confident is not levels:
                error = self.samples.error(frames, confident, at_confidence.trace)
            measured.confident_error = error
        measured.resampled["AP"] = self.samples.by_sequence(matched.weighted_ap, levels[0])


def _drop_comparisons(run: Run) -> None:
    """A lone run would look harmless against itself, and meet any requirement on these."""
    if confident := run["confident"]:
        confident.pop("late", None)
    if unlabelled := run["unlabelled"]:
        own = {k: v for k, v in unlabelled.items() if k not in DroppedFigures.__annotations__}
        run["unlabelled"] = cast(Unlabelled, own)


def _add_changes(other: _Measured, base: _Measured, settings: int) -> None:
    before, after = (
        numbers(one.run["unlabelled"], one.run["accuracy"], one.run["stability"])
        for one in (base, other)
    )
    comparisons = settings * len(base.resampled)
    other.run["change"] = {
        name: _change(after[name], before[name], other.resampled[name], old, comparisons)
        for name, old in base.resampled.items()
    }
    new, old = other.confident_error, base.confident_error
    if new and old and (confident := other.run["confident"]):
        change = _change(confident["SE"], figure(base.run, "SE"), new, old, settings)
        confident["change"] = {"SE": change}


def _change(
    after: float | None, before: float | None, new: Resampled, old: Resampled, comparisons: int
) -> Change | None:
    if after is None or before is None:
        return None
    if (np.append(old.values, before) > 0).all():
        # As a ratio, or one sample in which a setting gains much would make its gain uncertain.
        spread = np.log(new.values / old.values + _RATIO_OFFSET)
        change = float(np.log(after / before + _RATIO_OFFSET))
        logs = significance.interval(change, spread, old.samples, LEVEL, comparisons)
        bounds = logs and (before * (_ratios_of(logs) - 1)).tolist()
    else:
        spread = new.values - old.values
        bounds = significance.interval(after - before, spread, old.samples, LEVEL, comparisons)
    return {"value": after - before, "interval": bounds}


def _ratios_of(logs: tuple[float, float]) -> Array:
    return (np.exp(np.minimum(logs, _LARGEST_LOG)) - _RATIO_OFFSET).clip(0)


def _welch(errors: dict[str, Array]) -> list[Welch]:
    """The thesis's table: each new setting against the first, and those of greedy and soft."""
    first = next(iter(errors), None)
    known = [n for n in errors if n == first or set(n.split("/")) <= {"greedy", "soft"}]
    references = [name for name in known if name == first or name.count("/") < 2]
    return [
        {
            "name": name,
            "against": {old: significance.welch(errors[name], errors[old]) for old in references},
        }
        for name in errors
        if name not in references
    ]
