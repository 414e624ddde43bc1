"""The few sentences that a report opens with."""

from ..measures.significance import MIN_IMAGES
from ..studies.summary import figure
from .tables import Results, number


def subject(results: Results) -> str:
    """What was measured, on what."""
    data, count = results["data"], results["sequences"]
    source = f"{count:,} {'video' if data['kind'] == 'video' else 'image'}{'s' * (count != 1)}"
    parts = [f"{source} of {data['path']}", f"{results['frames']:,} frames"]
    if data["motion"]:
        labels = f", {data['motion']['labels']} labels" if results["runs"][0]["stability"] else ""
        parts.append(data["motion"]["name"] + labels)
    scoring = results["scoring"]
    if scoring["score_threshold"] is not None:
        parts.append(f"confidence {scoring['score_threshold']:g}")
    if scoring["area"] or scoring["iou_threshold"] != 0.5 or scoring["matching"] != "coco":
        overlap = "0.5 to 0.95" if scoring["area"] else f"{scoring['iou_threshold']:g}"
        parts.append(f"{scoring['matching']} matching at IoU {overlap}")
    lead = f"{results['detector']['name']} on " if "detector" in results else ""
    return lead + "; ".join(parts)


def answer(results: Results) -> list[str]:
    """Which setting and how much steadier; at what cost; how sure."""
    base, tuning = results["runs"][0], results.get("tuning")
    error = "SE" if base["stability"] else "unsteadiness"
    best = next((run for run in results["runs"] if run["name"] == results["best"]), None)
    chosen = []
    if tuning:
        chosen = [
            f"Of {len(tuning['trials'])} settings, {tuning['chosen']} was chosen on"
            f" {tuning['sequences']} other images; the figures here are of the rest."
        ]
    if figure(base, error) is None:
        return [
            f"The {error} of {base['name']} is undefined: it has nothing to follow over frames."
        ]
    before = f"{figure(base, error):.3f}"
    if best is None:
        lead = "No setting is steadier than" if len(results["runs"]) > 1 or tuning else "Measured"
        return [f"{lead} {base['name']}, whose {error} is {before}.", *chosen]

    fall = 1 - figure(best, error) / figure(base, error)
    costs = (
        ["AP", "recall", "N"]
        if base["stability"]
        else ["repeatability", "correspondences", "boxes"]
    )
    moves = [
        f"{name} {number(name, figure(base, name)).text} → {number(name, figure(best, name)).text}"
        for name in costs
        if figure(base, name) is not None
    ]
    return [
        f"{best['name']} lowers {error} by {fall:.0%} against {base['name']}:"
        f" {before} → {figure(best, error):.3f}.",
        f"Beside that: {', '.join(moves)}." + " Accuracy needs labels." * (not base["stability"]),
        _how_sure(results, best, error),
        *chosen,
    ]


def _how_sure(results: Results, best: Results, error: str) -> str:
    bounds = {name: change["interval"] for name, change in best["change"].items() if change}
    if not bounds.get(error):
        if results["data"]["kind"] == "video" and not best["stability"]:
            return "Unlabelled video gives no confidence interval, and can't show lag."
        return (
            f"A confidence interval needs at least {MIN_IMAGES} images or videos with detections."
        )
    low, high = bounds[error]
    span = f"{low:+.3f} to {high:+.3f}"
    text = f"With {results['level']:.0%} confidence, the change in {error} is {span}"
    if bounds.get("AP"):
        text += f", and in AP {100 * bounds['AP'][0]:+.1f} to {100 * bounds['AP'][1]:+.1f} points"
    return text.replace("-", "−") + ("." if high < 0 else ", so the gain may be chance.")


def warnings(results: Results) -> list[str]:
    problems = results.get("unreadable", [])
    count = f"{len(problems)} file{'s' * (len(problems) != 1)} could not be read in full:"
    return [*results.get("notes", []), *([count, *problems] if problems else [])]
