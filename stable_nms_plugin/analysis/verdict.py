"""Whether to switch to another setting. It is decided from the stored figures alone."""

from typing import Literal

from .record import Record, error_name, leading_figure, leading_interval

Decision = Literal["switch", "keep", "not enough data"]

#: The most that a setting may cost. AP and recall are fractions, `boxes` is a share of the
#: baseline's, and lag is in frames.
LIMITS = {"AP": 0.005, "recall": 0.01, "boxes": 0.1, "lag": 0.5}
#: The recall that may be lost if AP rises. The boxes are then better, and their scores are only
#: lower, which a lower confidence threshold makes up for.
RECALL_IF_AP_RISES = 0.05
#: The share by which the error must fall for a switch to be worth making.
LEAST_GAIN = 0.02


def decide(record: Record) -> Record:
    """The record's `verdict`, and the names of its `best` setting and of the one that it shows.

    `verdict["setting"]` is the steadiest setting within the limits, even if its gain is not yet
    certain. `verdict["excluded"]` gives the limits that each steadier setting breaks.
    """
    base, *others = record["runs"]
    limits, before = _limits(record), error(base)
    ranked = sorted((run for run in others if error(run) is not None), key=error)
    steadier = [run for run in ranked if before and error(run) <= (1 - LEAST_GAIN) * before]
    excluded = {run["name"]: broken for run in others if (broken := _broken(run, base, limits))}
    allowed = [run for run in steadier if run["name"] not in excluded]
    certain = [run for run in allowed if is_certainly_steadier(run)]
    decision: Decision = "not enough data"
    if certain:
        decision = "switch"
    elif not allowed and before is not None and (others or "tuning" in record):
        # A setting that looks no steadier may still be so, if there was too little to tell.
        undecided = [r for r in ranked if r["name"] not in excluded and not leading_interval(r)]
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
        "shown": setting or (ranked or record["runs"][-1:])[0]["name"],
    }


def error(run: Record) -> float:
    return leading_figure(run, error_name(run))


def is_certainly_steadier(run: Record) -> bool:
    bounds = leading_interval(run)
    return bounds is not None and bounds[1] < 0


def box_count(run: Record) -> int:
    """Without labels: the boxes shown in a video, or those of a still that are found again."""
    return run["unlabelled"].get("boxes", run["unlabelled"].get("correspondences"))


def _limits(record: Record) -> dict[str, float]:
    budget = record.get("tuning", {}).get("budget", {})
    return LIMITS | {
        name: max(LIMITS[name], budget.get(name.lower(), 0)) for name in ("AP", "recall")
    }


def _broken(run: Record, base: Record, limits: dict[str, float]) -> list[str]:
    costs = {"lag": (run.get("lag") or 0) - (base.get("lag") or 0)}
    if base["stability"]:
        for name in "AP", "recall":
            costs[name] = (leading_figure(base, name) or 0) - (leading_figure(run, name) or 0)
        if costs["AP"] < 0 and costs["recall"] <= RECALL_IF_AP_RISES:
            del costs["recall"]
    else:
        costs["boxes"] = 1 - box_count(run) / box_count(base) if box_count(base) else 0
    return [name for name in limits if costs.get(name, 0) > limits[name] + 1e-12]
