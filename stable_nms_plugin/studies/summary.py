"""From each setting's frames to the `runs` of `results.json`, each weighed against the first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.boxes import Array
from ..core.frames import Frame
from ..measures import significance
from ..measures.accuracy import MatchedDetections
from ..measures.stability import Scoring, summarise
from ..measures.trajectories import Trajectories, trace
from ..measures.unlabelled import link_warped, summarise_tracks, view_pairs
from ..measures.video import video_steadiness
from .curves import detection_curves, repeatability_curves, sweep_curves
from .footage import Motion

#: For the figures that need a yes or no for each detection, where the user gives no threshold.
CONFIDENCE = 0.3
LEVEL = 0.95
_SLACK = {"AP": 0.005, "recall": 0.01}
Run = dict[str, Any]


def confidence_of(scoring: Scoring) -> float:
    return CONFIDENCE if scoring.score_threshold is None else scoring.score_threshold


@dataclass
class _Evidence:
    """What is kept of a setting once its frames are let go."""

    run: Run
    trajectories: Trajectories
    resampled: dict[str, Array]


def summarise_runs(
    named_frames: Iterable[tuple[str, list[Frame]]],
    scoring: Scoring,
    classes: Sequence[str] | None,
    motion: Motion | None = None,
) -> dict[str, Any]:
    evidence = []
    for name, frames in named_frames:
        sequences = np.unique([frame.sequence for frame in frames])
        evidence.append(_measure(name, frames, scoring, classes, motion, sequences))
    base, *others = evidence
    for other in others:
        comparisons = len(others) * len(base.resampled)
        other.run["change"] = {
            name: _change(name, other, base, comparisons) for name in base.resampled
        }
    if classes is not None:
        tests = [significance.paired(o.trajectories, base.trajectories) for o in others]
        for other, p in zip(others, significance.holm(tests)):
            other.run["paired_p"] = p
    runs = [one.run for one in evidence]
    return {
        "sequences": len(sequences),
        "frames": len(frames),
        "confidence": confidence_of(scoring),
        "level": LEVEL,
        "best": _best(runs),
        "runs": runs,
        "welch": _welch(evidence) if classes is not None else [],
    }


def figure(run: Run, name: str) -> Any:
    """A figure by its name, which is in only one of a run's sections."""
    sections = (run.get(section) or {} for section in ("stability", "accuracy", "unlabelled"))
    return next((section[name] for section in sections if name in section), None)


def _measure(
    name: str,
    frames: list[Frame],
    scoring: Scoring,
    classes: Sequence[str] | None,
    motion: Motion | None,
    sequences: Array,
) -> _Evidence:
    run: Run = {"name": name, "stability": None, "accuracy": None, "unlabelled": None, "curves": {}}
    confidence, trajectories = confidence_of(scoring), trace([])
    resample: dict[str, Any] = {}
    if motion is not None:
        trajectories = trace(link_warped(frames, confidence))
        figures, curves = repeatability_curves(view_pairs(frames, confidence))
        run["unlabelled"] = summarise_tracks(trajectories) | figures
        run["curves"] |= curves
        resample = {"unsteadiness": significance.weighted_error([trajectories])}
    elif classes is None:
        run["unlabelled"] = video_steadiness(frames, confidence)
    if classes is not None:
        levels, verdicts = scoring.trace(frames), MatchedDetections(frames, scoring.score_threshold)
        run["stability"], run["accuracy"] = summarise(levels, classes), verdicts.figures()
        run["curves"] |= detection_curves(verdicts, classes, confidence)
        trajectories = levels[0]
        resample = {"SE": significance.weighted_error(levels), "AP": verdicts.weighted_ap}
    if motion is not None and motion.sweeps:
        run["sweeps"] = sweep_curves(frames, motion, scoring, confidence, run["accuracy"])
    enough = len(sequences) >= significance.MIN_IMAGES
    resampled = {
        key: significance.bootstrap(function, sequences) if enough else np.zeros(0)
        for key, function in resample.items()
    }
    return _Evidence(run, trajectories, resampled)


def _change(name: str, new: _Evidence, old: _Evidence, comparisons: int) -> Any:
    after, before = figure(new.run, name), figure(old.run, name)
    if after is None or before is None:
        return None
    spread = new.resampled[name] - old.resampled[name]
    images = significance.effective_images(old.trajectories)
    bounds = significance.interval(after - before, spread, images, LEVEL, comparisons)
    return {"value": after - before, "interval": bounds}


def _best(runs: list[Run]) -> str | None:
    """The steadiest setting that costs next to nothing, or failing that of all; never the first."""
    base = runs[0]
    error = "SE" if base["stability"] else "unsteadiness"
    before = figure(base, error)
    errors = {run["name"]: figure(run, error) for run in runs[1:]}
    steadier = [n for n, after in errors.items() if None not in (before, after) and after < before]
    cheap = [run["name"] for run in runs if run["name"] in steadier and _is_cheap(run, base)]
    return min(cheap or steadier, key=errors.__getitem__, default=None)


def _is_cheap(run: Run, base: Run) -> bool:
    if base["stability"]:
        return all(
            figure(run, name) >= figure(base, name) - slack for name, slack in _SLACK.items()
        )
    # Without labels, fewer boxes may be fewer false ones, so only a clear loss counts.
    count = "boxes" if "boxes" in base["unlabelled"] else "correspondences"
    return figure(run, count) >= 0.9 * figure(base, count)


def _welch(evidence: list[_Evidence]) -> list[dict[str, Any]]:
    """The thesis's table: each new setting against the first, and those of greedy and soft."""
    errors = {one.run["name"]: one.trajectories.found.error for one in evidence}
    first = evidence[0].run["name"]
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
