"""The words for what a setting costs: the figures under a verdict, and the limits on them."""

from typing import NamedTuple

from ..analysis.record import Record, Run, figure, leading_confidence
from ..analysis.verdict import box_count, cost
from .tables import number


class _Limit(NamedTuple):
    rule: str  # what a setting must do
    breach: str  # what one did instead


_LIMITS = {
    "AP": _Limit("lose no more than {points} of AP", "AP falls from {before} to {after}"),
    "recall": _Limit(
        "lose no more than {points} of recall", "recall falls from {before} to {after}"
    ),
    "precision": _Limit(
        "lose no more than {points} of precision", "precision falls from {before} to {after}"
    ),
    "late": _Limit(
        "show no more than {share} of the objects late", "it shows {after}% of the objects late"
    ),
    "lost": _Limit(
        "drop no more than {share} of the boxes from objects that last",
        "it drops {after}% of the boxes from objects that last",
    ),
    "late_tracks": _Limit(
        "show no more than {share} of those objects late", "it shows {after}% of the objects late"
    ),
    "added": _Limit(
        "add no more than {share} of boxes where the baseline has none",
        "it adds {after}% of boxes where the baseline has none",
    ),
    "drift": _Limit(
        "drift from the baseline's boxes by no more than {limit:g} box sizes",
        "its boxes drift from the baseline's by {after} box sizes",
    ),
    "boxes": _Limit("drop no more than {share} of the boxes", "it drops {cost:.0%} of the boxes"),
    "lag": _Limit("lag by no more than {limit:g} frames", "its boxes lag by {cost:.1f} frames"),
    "keypoint_lag": _Limit(
        "keep its keypoints' lag within {limit:g} frame", "its keypoints lag by {cost:.1f} frames"
    ),
    "mask_iou": _Limit(
        "lose no more than {points} of mask IoU",
        "the masks' IoU falls from {before} to {after}",
    ),
}
# The figures under a verdict. Those of the first group are given before and after.
_COMPARED = {
    "recall": "Recall{at}",
    "precision": "Precision{at}",
    "N": "Objects found (N){at}",
    "mask_iou": "Masks' IoU with the labels",
    "IDF1": "Boxes with the right id (IDF1)",
    "jitter_pixels": "Jitter in pixels",
    "still_moves": "Frames in which a still box moves (%)",
}
#: How the names of the costs start that the commands print without --verbose.
MAIN_COSTS = (
    *("Average precision (AP) ", "Recall", "Objects found", "Boxes at", "Boxes with"),
    *("Jitter", "Frames in which", "Milliseconds"),
)
_SHARES_OF_THE_SETTING = {
    "brief": "Brief boxes dropped (often false)",
    "lost": "Boxes of lasting objects dropped",
    "late": "Objects shown late",
    "late_tracks": "Lasting objects shown late",
}


def limit_rules(record: Record) -> list[str]:
    return [
        _LIMITS[name].rule.format(limit=limit, points=_points(limit), share=f"{100 * limit:g}%")
        for name, limit in record["verdict"]["limits"].items()
    ]


def _points(share: float) -> str:
    return f"{100 * share:g} point{'s' * (share != 0.01)}"


def breach(record: Record, name: str, run: Run) -> str:
    base = record["runs"][0]
    before, after = (number(name, figure(one, name)).text for one in (base, run))
    return _LIMITS[name].breach.format(before=before, after=after, cost=cost(name, run, base))


def costs(record: Record, base: Run, shown: Run) -> list[tuple[str, str]]:
    """What else the setting changes, as pairs of a name and a text."""
    runs, confidence = [base] if shown is base else [base, shown], leading_confidence(record)
    at = "" if confidence is None else f" at confidence {confidence:g}"

    def change(name: str) -> str:
        return " → ".join(number(name, figure(run, name)).text for run in runs)

    if base["accuracy"]:
        counted = " of all boxes" if record["scoring"]["score_threshold"] is None else at
        lines = [(f"Average precision (AP){counted}", change("AP"))]
    else:
        lines = [("Average precision (AP), recall", "need labels")]
        lines.append((f"Boxes{at}", " → ".join(f"{box_count(run):,}" for run in runs)))
    lines += [
        (title.format(at=at), change(name))
        for name, title in _COMPARED.items()
        if figure(base, name) is not None
    ]
    lines += [
        (title, f"{share:.1%}")
        for name, title in _SHARES_OF_THE_SETTING.items()
        if shown is not base and (share := figure(shown, name)) is not None
    ]
    if shown.get("lag") is not None and (shown["lag"] or "+video" in shown["name"]):
        lines.append(("Lag in frames", number("lag", shown["lag"]).text))
    elif "detector" in record:
        lines.append(("Lag in frames", "unknown" if "+video" in shown["name"] else "0"))
    if times := record.get("milliseconds"):
        lines.append(("Milliseconds a frame", " → ".join(f"{times[r['name']]:.1f}" for r in runs)))
    return lines
