"""From each setting's frames to the `runs` of `results.json`, each compared with the first."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.boxes import Array
from ..core.frames import Frame
from ..engine.footage import Motion
from ..measures import significance
from ..measures.accuracy import MatchedDetections
from ..measures.shapes import mask_jitter
from ..measures.stability import Scoring, summarise
from ..measures.trajectories import Trajectories, trace
from ..measures.unlabelled import link_warped, summarise_tracks, view_pairs
from ..measures.video import video_steadiness
from .curves import detection_curves, repeatability_curves, sweep_curves
from .record import Record, figure
from .samples import Resampled, Samples

#: The confidence at which a report's leading figures stand, where the user gives none.
CONFIDENCE = 0.3
LEVEL = 0.95


class _Measured(NamedTuple):
    """What is kept of a setting once its frames are let go."""

    run: Record
    trajectories: Trajectories
    resampled: dict[str, Resampled]
    confident_error: Resampled | None


def _leading_confidence(scoring: Scoring, baseline: Sequence[Frame]) -> float | None:
    """None stands for all boxes, where scores are on another scale, as a tracker's −1 is."""
    if scoring.score_threshold is not None:
        return scoring.score_threshold
    scores = np.concatenate([[], *(frame.detections.scores for frame in baseline)])
    return None if len(scores) and scores.max() <= 0 else CONFIDENCE


def summarise_runs(
    named_frames: Iterable[tuple[str, list[Frame]]],
    scoring: Scoring,
    classes: Sequence[str] | None,
    motion: Motion | None = None,
    lag_of: Callable[[str, list[Frame], float | None], float | None] | None = None,
) -> Record:
    """`motion` is None for video. `lag_of` takes a run's name, its frames and the confidence."""
    measured: list[_Measured] = []
    for name, frames in named_frames:
        if not measured:
            confidence, count = _leading_confidence(scoring, frames), len(frames)
            samples = Samples(frames, is_video=motion is None)
        measured.append(_measure(name, frames, scoring, confidence, classes, motion, samples))
        measured[-1].run["lag"] = lag_of(name, frames, confidence) if lag_of else None
        del frames  # or two files of results would be in memory while the next is read
    base, *others = measured
    comparisons = len(others) * len(base.resampled)
    for other in others:
        other.run["change"] = {
            name: _change(figure(other.run, name), figure(base.run, name), new, old, comparisons)
            for (name, old), new in zip(base.resampled.items(), other.resampled.values())
        }
        if other.confident_error and base.confident_error:
            after, before = (one.run["confident"]["SE"] for one in (other, base))
            change = _change(
                after, before, other.confident_error, base.confident_error, len(others)
            )
            other.run["confident"]["change"] = {"SE": change}
    if classes is not None:
        tests = [significance.paired(o.trajectories, base.trajectories) for o in others]
        for other, p in zip(others, significance.holm(tests)):
            other.run["paired_p"] = p
    return {
        "sequences": len(samples.sequences),
        "frames": count,
        "samples": samples.unit,
        "confidence": confidence,
        "level": LEVEL,
        "runs": [one.run for one in measured],
        "welch": _welch(measured) if classes is not None else [],
    }


def _measure(
    name: str,
    frames: list[Frame],
    scoring: Scoring,
    confidence: float | None,
    classes: Sequence[str] | None,
    motion: Motion | None,
    samples: Samples,
) -> _Measured:
    run: Record = dict.fromkeys(["stability", "confident", "accuracy", "unlabelled"])
    run |= {"name": name, "curves": {}}
    floor = -np.inf if confidence is None else confidence
    fields = {name for frame in frames for name in frame.detections.fields}
    if motion is not None:
        sightings = list(link_warped(frames, floor))
        trajectories = trace(sightings)
        figures, run["curves"] = repeatability_curves(view_pairs(frames, floor))
        run["unlabelled"] = summarise_tracks(trajectories) | figures
        if "masks" in fields:
            run["unlabelled"]["mask_jitter"] = mask_jitter(sightings)
    elif (
        classes is None or "masks" in fields or any(f.detections.points is not None for f in frames)
    ):
        run["unlabelled"] = video_steadiness(frames, floor)
    if classes is None:
        if motion is None:
            trajectories, error = trace([]), samples.unsteadiness(frames, floor)
        else:
            error = samples.error([trajectories])
        measured = _Measured(run, trajectories, {"unsteadiness": error}, None)
    else:
        measured = _measure_with_labels(run, frames, scoring, floor, classes, samples)
        if "masks" in fields and motion is not None:
            confident = replace(scoring, score_threshold=floor)
            run["confident"]["mask_jitter"] = mask_jitter(confident.sightings(frames))
    if motion is not None and motion.sweeps:
        run["sweeps"] = sweep_curves(frames, motion, scoring, floor, run["accuracy"])
    return measured


def _measure_with_labels(
    run: Record,
    frames: list[Frame],
    scoring: Scoring,
    confidence: float,
    classes: Sequence[str],
    samples: Samples,
) -> _Measured:
    confident = levels = scoring.trace(frames)
    if scoring.score_threshold is None and any(
        (f.detections.scores < confidence).any() for f in frames
    ):
        confident = replace(scoring, score_threshold=confidence).trace(frames)
    matched = MatchedDetections(frames, scoring.score_threshold)
    run["stability"], run["accuracy"] = summarise(levels, classes), matched.figures()
    run["confident"] = {
        name: value for name, value in summarise(confident).items() if not isinstance(value, dict)
    }
    run["curves"] |= detection_curves(matched, classes, confidence)
    error = samples.error(levels)
    resampled = {"SE": error, "AP": samples.by_sequence(matched.weighted_ap, levels[0])}
    return _Measured(
        run, levels[0], resampled, error if confident is levels else samples.error(confident)
    )


def _change(
    after: float | None, before: float | None, new: Resampled, old: Resampled, comparisons: int
) -> Record | None:
    if after is None or before is None:
        return None
    spread = new.values - old.values
    bounds = significance.interval(after - before, spread, old.samples, LEVEL, comparisons)
    return {"value": after - before, "interval": bounds}


def _welch(measured: list[_Measured]) -> list[Record]:
    """The thesis's table: each new setting against the first, and those of greedy and soft."""
    errors: dict[str, Array] = {one.run["name"]: one.trajectories.found.error for one in measured}
    first = measured[0].run["name"]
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
