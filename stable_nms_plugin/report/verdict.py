"""The verdict in words, which the terminal, the page and the Python API all give."""

import shlex
from dataclasses import dataclass

from ..analysis.record import (
    Record,
    error_name,
    leading_confidence,
    leading_figure,
    leading_interval,
)
from ..analysis.samples import MIN_OBJECTS, MIN_STRETCH
from ..analysis.verdict import (
    LEAST_GAIN,
    RECALL_IF_AP_RISES,
    Decision,
    box_count,
    error,
    is_certainly_steadier,
)
from ..measures.significance import MIN_IMAGES
from .colours import leading_runs
from .tables import boxes_counted, number

_ERRORS = {"SE": "stability error (SE)", "unsteadiness": "unsteadiness (flicker plus jitter)"}
# For each kind of sample, what it is called and how much of it a confidence interval needs.
_SAMPLES = {
    "images": ("images", f"{MIN_IMAGES} images with detections"),
    "videos": ("videos", f"{MIN_IMAGES} videos with detections"),
    "objects": ("labelled objects", f"{MIN_OBJECTS} labelled objects"),
    "stretches": ("stretches of video", f"{MIN_IMAGES * MIN_STRETCH} frames with detections"),
}
_MANY_MORE_BOXES = 1.05
_SMALL_GAIN = 0.15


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
        _costs(record, base, shown),
        _reasons(record, base, shown),
        _next_steps(record, base, shown),
    )


def subject(record: Record) -> str:
    """What was measured, and on what."""
    data, count = record["data"], record["sequences"]
    source = f"{count:,} {'video' if data['kind'] == 'video' else 'image'}{'s' * (count != 1)}"
    parts = [f"{source} of {data['path']}", f"{record['frames']:,} frames"]
    if data["motion"]:
        labels = f", {data['motion']['labels']} labels" if record["runs"][0]["stability"] else ""
        parts.append(data["motion"]["name"] + labels)
    scoring = record["scoring"]
    if scoring["area"] or scoring["iou_threshold"] != 0.5 or scoring["matching"] != "coco":
        overlap = "0.5 to 0.95" if scoring["area"] else f"{scoring['iou_threshold']:g}"
        parts.append(f"{scoring['matching']} matching at IoU {overlap}")
    lead = f"{record['detector']['name']} on " if "detector" in record else ""
    return lead + "; ".join(parts)


def rule(record: Record) -> str:
    """Every condition that decides the verdict."""
    base, limits = record["runs"][0], record["verdict"]["limits"]
    cost = (
        f"lose no more than {100 * limits['AP']:g} points of AP and"
        f" {100 * limits['recall']:g} of recall"
        f" ({100 * max(RECALL_IF_AP_RISES, limits['recall']):g} if AP rises)"
        if base["stability"]
        else f"keep at least {1 - limits['boxes']:.0%} of the boxes"
    )
    return (
        f"A setting must lower the {_ERRORS[error_name(base)]} by at least {LEAST_GAIN:.0%},"
        f" {cost},"
        f" and lag by no more than {limits['lag']:g} frames. The steadiest such setting is"
        f" recommended if its {record['level']:.0%} confidence interval shows that the gain is not"
        " chance."
    )


def warnings(record: Record) -> list[str]:
    base, shown = _pair(record)
    lines = list(record.get("notes", []))
    if not base["stability"] and box_count(shown) > _MANY_MORE_BOXES * box_count(base) > 0:
        lines.append(
            f"{shown['name']} has {box_count(shown) / box_count(base) - 1:.0%} more boxes than"
            f" {base['name']}. Without labels, a steady false box scores as well as a true one,"
            " so look at the boxes before you rely on this."
        )
    if problems := record.get("unreadable"):
        files = f"{len(problems)} file{'s' * (len(problems) != 1)}"
        lines += [f"{files} could not be read in full:", *problems]
    return lines


def requirement_lines(record: Record) -> list[tuple[bool, str]]:
    """Whether each condition of `--require` is met, and a sentence that says so."""
    run, lines = record["runs"][-1], []
    counted = boxes_counted(record["scoring"]["score_threshold"])
    for check in record.get("requirements", []):
        value = "undefined" if check["value"] is None else f"{check['value']:.4g}"
        labelled = check["figure"] in (run["stability"] or {}) | (run["accuracy"] or {})
        text = (
            f"The requirement {check['requirement']} is {'met' if check['met'] else 'not met'}:"
            f" {check['figure']} of {run['name']} is {value}{f', for {counted}' * labelled}."
        )
        lines.append((check["met"], text))
    return lines


def _pair(record: Record) -> tuple[Record, Record]:
    runs = record["runs"]
    return runs[0], next(run for run in runs if run["name"] == record["shown"])


def _finding(record: Record, base: Record, shown: Record) -> str:
    name, counted = _ERRORS[error_name(base)], boxes_counted(leading_confidence(record))
    for run in base, shown:
        if error(run) is None:
            return (
                f"The {name} of {run['name']} is undefined, because none of the {counted} could be"
                " followed from frame to frame."
            )
    if shown is base or not error(base):
        return f"The {name} of {base['name']} is {error(base):.3f}, for {counted}."
    change = error(shown) / error(base) - 1
    hedge = "On this data, " * (not is_certainly_steadier(shown))
    effect = f"{'lowers' if change < 0 else 'raises'} the {name} by {abs(change):.0%}"
    if round(100 * change) == 0:
        effect = f"hardly changes the {name}"
    return (
        f"{hedge}{shown['name']} {effect}, from {error(base):.3f} to {error(shown):.3f},"
        f" for {counted}."
    )


def _costs(record: Record, base: Record, shown: Record) -> list[tuple[str, str]]:
    runs, confidence = [base] if shown is base else [base, shown], leading_confidence(record)
    at = "" if confidence is None else f" at confidence {confidence:g}"
    threshold = record["scoring"]["score_threshold"]

    def change(name: str) -> str:
        return " → ".join(number(name, leading_figure(run, name)).text for run in runs)

    costs = [("Average precision (AP), recall", "need labels")]
    if base["stability"]:
        costs = [
            (f"Average precision (AP){' of all boxes' if threshold is None else at}", change("AP")),
            (f"Recall{at}", change("recall")),
            (f"Objects found (N){at}", change("N")),
        ]
    else:
        costs.append((f"Boxes{at}", " → ".join(f"{box_count(run):,}" for run in runs)))
    if leading_figure(base, "jitter_pixels") is not None:
        costs.append(("Jitter in pixels", change("jitter_pixels")))
    if shown.get("lag") is not None and (shown["lag"] or "+video" in shown["name"]):
        costs.append(("Lag in frames", number("lag", shown["lag"]).text))
    elif "detector" in record:
        costs.append(("Lag in frames", "unknown" if "+video" in shown["name"] else "0"))
    if times := record.get("milliseconds"):
        costs.append(("Milliseconds a frame", " → ".join(f"{times[r['name']]:.1f}" for r in runs)))
    return costs


def _reasons(record: Record, base: Record, shown: Record) -> list[str]:
    reasons, excluded = [], record["verdict"]["excluded"]
    if tuning := record.get("tuning"):
        reasons.append(
            f"Of {len(tuning['trials'])} settings, {tuning['chosen']} was chosen on one half of the"
            " data. The figures here are from the other half."
        )
    if shown is not base and shown["name"] not in excluded and error(base) is not None:
        reasons.append(_certainty(record, shown))
    for run in leading_runs(record)[1:]:
        hidden_gain = None not in (error(run), error(shown)) and error(run) <= error(shown)
        if run["name"] in excluded and (hidden_gain or record["verdict"]["setting"] is None):
            broken = (_excess(record, name, run, base) for name in excluded[run["name"]])
            reasons.append(f"{run['name']} is not recommended, because {' and '.join(broken)}.")
    return reasons


def _certainty(record: Record, shown: Record) -> str:
    samples, needed = _SAMPLES[record["samples"]]
    if not (bounds := leading_interval(shown)):
        return f"It takes at least {needed} to tell a gain from chance."
    low, high = (f"{bound:+.3f}".replace("-", "−") for bound in bounds)
    doubt = ", so it may be chance" * (bounds[0] <= 0 <= bounds[1])
    return (
        f"With {record['level']:.0%} confidence over the {samples}, the change is between {low}"
        f" and {high}{doubt}."
    )


def _excess(record: Record, name: str, run: Record, base: Record) -> str:
    limit = record["verdict"]["limits"][name]
    if name == "lag":
        return f"its boxes lag by {run['lag']:.1f} frames (the limit is {limit:g})"
    if name == "boxes":
        lost = 1 - box_count(run) / box_count(base)
        return f"it drops {lost:.0%} of the boxes (the limit is {limit:.0%})"
    before, after = (number(name, leading_figure(one, name)).text for one in (base, run))
    return f"{name} falls from {before} to {after} (the limit is a fall of {100 * limit:g})"


def _next_steps(record: Record, base: Record, shown: Record) -> list[str]:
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
        steps.append(f"Measure {'a longer video, or more videos' if is_video else 'more images'}.")
    lags = any("lag" in broken for broken in record["verdict"]["excluded"].values())
    if lags and "delay" not in names:
        steps.append(
            "To remove lag, give the stabiliser a delay of 5 frames, or lower its strength."
        )
    small_gain = not record["verdict"]["setting"] or error(shown) > (1 - _SMALL_GAIN) * error(base)
    if has_model and small_gain and "+video" not in names:
        method = "none" if base["name"].startswith("none") else "stable"
        where = "" if is_video else " on a video, or on these images with --camera smooth"
        steps.append(f"Try {method}+video{where}. It also steadies the boxes over time.")
    if has_model and is_video and decision == "switch" and record["detector"].get("options"):
        words = [
            "stable-nms",
            "run",
            *record["detector"]["options"],
            "--data",
            record["data"]["path"],
        ]
        command = shlex.join([*words, "--nms", shown["name"], "--out", "steady"])
        steps.append(f"To make the steady video, run: {command}")
    if not base["stability"]:
        steps.append("Measure labelled data too. Without labels, added false boxes go unnoticed.")
    return steps or ["Use the setting, and guard it in your build with --require."] * (
        decision == "switch"
    )
