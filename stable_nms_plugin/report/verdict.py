"""The verdict in words, which the terminal, the page and the Python API all give."""

import math
import shlex
from dataclasses import dataclass

from ..analysis.record import (
    Decision,
    Record,
    Run,
    error_name,
    leading_confidence,
    leading_interval,
)
from ..analysis.samples import MIN_STRETCH, MIN_STRETCHES
from ..analysis.verdict import (
    LEAST_GAIN,
    PLAIN_GAIN,
    box_count,
    error,
    gain,
    is_certainly_steadier,
    is_plainly_calmer,
)
from ..measures.significance import MIN_IMAGES
from .colours import leading_runs
from .costs import MAIN_COSTS, breach, costs, limit_rules
from .tables import boxes_counted

_ERRORS = {"SE": "stability error (SE)", "unsteadiness": "unsteadiness (flicker plus jitter)"}
_SAMPLES = {"objects": "labelled objects", "stretches": "stretches of time"}
_MANY_MORE_BOXES = 1.05
_BRIEF_COSTS = 6
_SMALL_GAIN = 0.15
_SPARE = 1.5  # times the data that would only just decide


@dataclass(frozen=True)
class Verdict:
    """Whether to switch, and why.

    Attributes:
        decision: `switch`, `keep` or `not enough data`.
        headline: The decision as a sentence.
        finding: What the setting that the report shows does to the error.
        costs: What else it changes, as pairs of a name and a text.
        reasons: How certain the finding is, and why any steadier setting was passed over.
        next_steps: What to try next.
    """

    decision: Decision
    headline: str
    finding: str
    costs: list[tuple[str, str]]
    reasons: list[str]
    next_steps: list[str]

    def __str__(self) -> str:
        costs = [f"  {name}: {text}" for name, text in self.costs]
        return "\n".join([self.headline, self.finding, *costs, *self.reasons, *self.next_steps])

    def in_brief(self) -> str:
        """The verdict with only its main costs, its first reason and its first next step."""
        costs = [f"  {name}: {text}" for name, text in self.costs if name.startswith(MAIN_COSTS)]
        lines = [*costs[:_BRIEF_COSTS], *self.reasons[:1], *self.next_steps[:1]]
        return "\n".join([self.headline, self.finding, *lines])


def verdict(record: Record) -> Verdict:
    base, shown = _pair(record)
    decision = record["verdict"]["decision"]
    headline = {
        "switch": f"Switch to {shown['name']}.",
        "keep": f"Keep what you have ({base['name']}).",
        "not enough data": "Not enough data to decide.",
    }[decision]
    return Verdict(
        decision,
        headline,
        _finding(record, base, shown),
        costs(record, base, shown),
        _reasons(record, base, shown),
        _next_steps(record, base, shown),
    )


def subject(record: Record) -> str:
    """What was measured, and on what."""
    data, count = record["data"], record["sequences"]
    source = f"{count:,} {'video' if data['kind'] == 'video' else 'image'}{'s' * (count != 1)}"
    parts = [f"{source} of {data['path']}", f"{record['frames']:,} frames"]
    if data["motion"]:
        labels = f", {data['motion']['labels']} labels" if record["runs"][0]["accuracy"] else ""
        parts.append(data["motion"]["name"] + labels)
    scoring = record["scoring"]
    if scoring["area"] or scoring["iou_threshold"] != 0.5 or scoring["matching"] != "coco":
        overlap = "0.5 to 0.95" if scoring["area"] else f"{scoring['iou_threshold']:g}"
        parts.append(f"{scoring['matching']} matching at IoU {overlap}")
    lead = f"{record['detector']['name']} on " if "detector" in record else ""
    return lead + "; ".join(parts)


def rule(record: Record) -> str:
    """Every condition that decides the verdict."""
    lowers = f"lower the {_ERRORS[error_name(record['runs'][0])]} by at least {LEAST_GAIN:.0%}"
    *rules, last = lowers, *limit_rules(record)
    return (
        f"A setting must {', '.join(rules)}, and {last}. The steadiest such setting is recommended"
        f" if its {record['level']:.0%} confidence interval shows that the gain is not chance."
    )


def warnings(record: Record) -> list[str]:
    base, shown = _pair(record)
    lines = list(record["notes"])
    unchecked = not base["accuracy"] and "added" not in record["verdict"]["limits"]
    if unchecked and box_count(shown) > _MANY_MORE_BOXES * box_count(base) > 0:
        lines.append(
            f"{shown['name']} has {box_count(shown) / box_count(base) - 1:.0%} more boxes than"
            f" {base['name']}. Without labels, a steady false box scores as well as a true one,"
            " so look at the boxes before you rely on this."
        )
    if problems := record["unreadable"]:
        files = f"{len(problems)} file{'s' * (len(problems) != 1)}"
        lines += [f"{files} could not be read in full:", *problems]
    return lines


def requirement_lines(record: Record) -> list[tuple[bool, str]]:
    """Whether each condition of `--require` is met, and a sentence that says so."""
    run, lines = record["runs"][-1], []
    for check in record.get("requirements", []):
        value = "undefined" if check["value"] is None else f"{check['value']:.4g}"
        text = (
            f"The requirement {check['requirement']} is {'met' if check['met'] else 'not met'}:"
            f" {check['figure']} of {run['name']} is {value},"
            f" for {boxes_counted(check['confidence'])}."
        )
        lines.append((check["met"], text))
    return lines


def _pair(record: Record) -> tuple[Run, Run]:
    runs = record["runs"]
    return runs[0], next(run for run in runs if run["name"] == record["shown"])


def _finding(record: Record, base: Run, shown: Run) -> str:
    name, counted = _ERRORS[error_name(base)], boxes_counted(leading_confidence(record))
    before, after = error(base), error(shown)
    if before is None or after is None:
        return (
            f"The {name} of {(base if before is None else shown)['name']} is undefined, because"
            f" none of the {counted} could be followed from frame to frame."
        )
    if shown is base or not before:
        return f"The {name} of {base['name']} is {before:.3f}, for {counted}."
    change = after / before - 1
    hedge = "On this data, " * (not is_certainly_steadier(shown))
    effect = f"{'lowers' if change < 0 else 'raises'} the {name} by {abs(change):.0%}"
    if round(100 * change) == 0:
        effect = f"hardly changes the {name}"
    return f"{hedge}{shown['name']} {effect}, from {before:.3f} to {after:.3f}, for {counted}."


def _reasons(record: Record, base: Run, shown: Run) -> list[str]:
    reasons, excluded = [], record["verdict"]["excluded"]
    if tuning := record.get("tuning"):
        reasons.append(
            f"Of {len(tuning['trials'])} settings, {tuning['chosen']} was chosen on one half of the"
            " data. The figures here are from the other half."
        )
    if shown is not base and shown["name"] not in excluded and error(base) is not None:
        reasons.append(_certainty(record, shown))
    for run in leading_runs(record)[1:]:
        hidden_gain = gain(run, base) >= gain(shown, base)
        if run["name"] in excluded and (hidden_gain or record["verdict"]["setting"] is None):
            broken = (breach(record, name, run) for name in excluded[run["name"]])
            reasons.append(f"{run['name']} is not recommended, because {' and '.join(broken)}.")
    return reasons


def _certainty(record: Record, shown: Run) -> str:
    samples = _SAMPLES.get(record["samples"], record["samples"])
    bounds = leading_interval(shown)
    if is_plainly_calmer(shown) and not (bounds and bounds[1] < 0):
        return (
            f"These {samples} are too few to be sure of the change in SE. But with"
            f" {record['level']:.0%} confidence, the unsteadiness falls by over {PLAIN_GAIN:.0%}."
        )
    if not bounds:
        return f"There are too few {samples} with detections to tell a gain from chance."
    low, high = (f"{bound:+.3f}".replace("-", "−") for bound in bounds)
    doubt = ", so it may be chance" * (bounds[0] <= 0 <= bounds[1])
    return (
        f"With {record['level']:.0%} confidence over the {samples}, the change is between {low}"
        f" and {high}{doubt}."
    )


def _more_data(record: Record, shown: Run) -> str:
    """An interval narrows with the square root of the amount of data."""
    by_frames, bounds = record["samples"] in ("objects", "stretches"), leading_interval(shown)
    have = record["frames"] if by_frames else record["sequences"]
    least = MIN_STRETCHES * MIN_STRETCH if by_frames else MIN_IMAGES
    unit = "frame" if by_frames else record["samples"].removesuffix("s")
    before, after = error(record["runs"][0]), error(shown)
    if bounds and before and after and after < before:
        times = (math.log((before + bounds[1]) / after) / math.log(before / after)) ** 2
        more = math.ceil(have * max(_SPARE * times - 1, 0))
        objects = ", with other objects in them," * (record["samples"] == "objects")
        return f"If the gain is real, about {_counted(more, unit)}{objects} would show it."
    if have < least:
        return f"Measure at least {_counted(least - have, unit)}."
    return f"Too few {unit}s have detections. Measure {_counted(least, unit)} that have some."


def _counted(count: int, unit: str) -> str:
    return f"{count:,} more {unit}{'s' * (count != 1)}"


def _next_steps(record: Record, base: Run, shown: Run) -> list[str]:
    decision, steps = record["verdict"]["decision"], []
    names = " ".join(run["name"] for run in record["runs"])
    is_video, has_model = record["data"]["kind"] == "video", "detector" in record
    if error(base) is None and (is_video or has_model):
        return ["Check that the detector finds objects in this data, or lower --confidence."]
    if len(record["runs"]) == 1 and "tuning" not in record:
        steps.append(
            f"Give a second {'setting with --nms' if has_model else '--detections file'} to compare"
            " with."
        )
    elif decision == "not enough data" and (is_video or has_model):
        steps.append(_more_data(record, shown))
    lags = any("lag" in broken for broken in record["verdict"]["excluded"].values())
    if lags and "delay" not in names:
        steps.append(
            "To remove lag, give the stabiliser a delay of 4 frames, or lower its strength."
        )
    small_gain = not record["verdict"]["setting"] or gain(shown, base) < _SMALL_GAIN
    if has_model and small_gain and "+video" not in names:
        method = "none" if base["name"].startswith("none") else "stable"
        where = "" if is_video else " on a video, or on these images with --camera smooth"
        steps.append(f"Try {method}+video{where}. It also steadies the boxes over time.")
    if has_model and is_video and decision == "switch" and record["detector"]["options"]:
        words = ["stable-nms", "run", *record["detector"]["options"]]
        words += ["--data", record["data"]["path"]]
        command = shlex.join([*words, "--nms", shown["name"], "--out", "steady"])
        steps.append(f"To make the steady video, run: {command}")
    if not base["accuracy"]:
        steps.append("Measure labelled data too. Without labels, a steady false box scores well.")
    return steps or ["Use the setting, and guard it in your build with --require."] * (
        decision == "switch"
    )
