"""Whether to switch to another setting. It is decided from the stored figures alone."""

from collections.abc import Sequence

from .record import Decision, Outcome, Run, Tuning, error_name, figure, leading_interval

#: The most that a setting may cost against the baseline, as fractions, and for lag in frames.
#: tools/benchmarks/verdict.py checks them. A verdict applies those whose figures it has.
LIMITS = {
    "AP": 0.005,
    "recall": 0.01,
    "precision": 0.05,
    "late": 0.05,
    "lost": 0.04,
    "late_tracks": 0.1,
    "added": 0.05,
    "lag": 0.5,
    "drift": 0.03,
    "boxes": 0.03,
    "keypoint_lag": 1.0,
    "mask_iou": 0.015,
}
#: The share by which the error must fall for a switch to be worth making.
LEAST_GAIN = 0.02
#: The share by which unsteadiness must certainly fall to vouch for an uncertain fall in SE.
PLAIN_GAIN = 0.1
_MUST_NOT_FALL = ("AP", "recall", "precision", "mask_iou")


def decide(runs: Sequence[Run], tuning: Tuning | None = None) -> Outcome:
    """The `verdict`, and the names of the `best` setting and of the one that a report shows.

    `verdict["setting"]` is the steadiest setting within the limits, even if its gain is not yet
    certain. `verdict["excluded"]` gives the limits that each setting breaks.
    """
    base, *others = runs
    limits, before = _limits(runs, tuning["budget"] if tuning else {}), error(base)
    excluded = {run["name"]: broken for run in others if (broken := _broken(run, base, limits))}
    ranked = by_error([run for run in others if error(run) is not None])
    within = [run for run in ranked if run["name"] not in excluded]
    allowed = [run for run in within if before and gain(run, base) >= LEAST_GAIN]
    certain = [run for run in allowed if is_certainly_steadier(run)]
    decision: Decision = "not enough data"
    if certain:
        decision = "switch"
    elif not allowed and before is not None and (others or tuning):
        # A setting that looks no steadier may still be so, if there was too little to tell.
        undecided = [run for run in within if not leading_interval(run)]
        decision = "not enough data" if undecided and before else "keep"
    setting = next((run["name"] for run in certain or allowed), None)
    return {
        "verdict": {
            "decision": decision,
            "setting": setting,
            "excluded": excluded,
            "limits": limits,
        },
        "best": setting if certain else None,
        "shown": setting or (ranked or runs[-1:])[0]["name"],
    }


def error(run: Run) -> float | None:
    return figure(run, error_name(run))


def by_error(runs: Sequence[Run]) -> list[Run]:
    """The steadiest first, and those whose error is undefined last."""
    return sorted(runs, key=lambda run: (error(run) is None, error(run) or 0))


def gain(run: Run, base: Run) -> float:
    """The share of the baseline's error that the run removes, or 0 if that is undefined."""
    after, before = error(run), error(base)
    return 1 - after / before if before and after is not None else 0.0


def is_certainly_steadier(run: Run) -> bool:
    bounds = leading_interval(run)
    return (bounds is not None and bounds[1] < 0) or is_plainly_calmer(run)


def is_plainly_calmer(run: Run) -> bool:
    """Whether labelled video is certainly much steadier by the figure that needs no labels.

    A few objects seldom make a fall in SE certain. Labels that show a gain and no harm must not
    leave undecided what would be decided without them.
    """
    change, after = run.get("change", {}).get("unsteadiness"), figure(run, "unsteadiness")
    if not (run["stability"] and change and change["interval"]) or after is None:
        return False
    return change["interval"][1] < -PLAIN_GAIN * (after - change["value"])


def box_count(run: Run) -> float:
    """Without labels: the boxes shown in a video, or those of a still that are found again."""
    return figure(run, "boxes") or figure(run, "correspondences") or 0


def cost(name: str, run: Run, base: Run) -> float:
    """How much worse than the baseline the run is, in the unit of the limit of that name."""
    if name == "boxes":
        return 1 - box_count(run) / box_count(base) if box_count(base) else 0
    rise = (figure(run, name) or 0) - (figure(base, name) or 0)
    return -rise if name in _MUST_NOT_FALL else rise


def _limits(runs: Sequence[Run], budget: dict[str, float]) -> dict[str, float]:
    applied = {name for name in LIMITS if any(figure(run, name) is not None for run in runs)}
    # The count of boxes stands in where nothing better tells what was lost.
    applied = applied - {"boxes"} if applied & {"recall", "lost"} else applied | {"boxes"}
    return {
        name: max(limit, budget.get(name.lower(), 0))
        for name, limit in LIMITS.items()
        if name in applied
    }


def _broken(run: Run, base: Run, limits: dict[str, float]) -> list[str]:
    return [name for name, limit in limits.items() if cost(name, run, base) > limit + 1e-12]
