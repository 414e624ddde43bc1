"""The report's plots, as image files in memory."""

import base64
import io
from collections.abc import Iterator
from typing import NamedTuple, cast

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from ..analysis.record import Line, Record, figure
from ..core.boxes import Array, centre, extent
from .colours import AFTER, BEFORE, colours, leading_runs

_OTHER = "#8a94a3"
_STYLE: dict[str, object] = {
    "text.parse_math": False,  # names are text
    "svg.hashsalt": "stable-nms",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_CURVES = {
    "precision_recall": ("Precision–recall", "recall", "precision"),
    "roc": ("ROC", "false positive rate", "true positive rate"),
    "repeatability": ("Repeatability", "overlap error threshold", "share"),
    "correspondences": ("Correspondence count", "overlap error threshold", "pairs"),
    "inlier_frequency": ("Inlier frequency", "top k by score", "share found again"),
}
_ROC_NOTE = (
    "ROC is the receiver operating characteristic. A detector has no true negatives to count, so"
    " the ROC's negatives are its own wrong detections"
    " and its positives are all labelled objects. Settings differ in their negatives: compare them"
    " by precision and recall."
)


class Plot(NamedTuple):
    title: str
    svg: bytes
    note: str = ""


def plots(results: Record) -> list[Plot]:
    shades = [colours(results)[run["name"]] for run in leading_runs(results)]
    with mpl.rc_context(_STYLE | {"axes.prop_cycle": mpl.cycler(color=shades)}):  # type: ignore[attr-defined]
        return [*_path(results), *_trade_off(results), *_sweeps(results), *_curves(results)]


def before_and_after(results: Record) -> bytes:
    """A PNG of the examples, each under the baseline and under the setting shown."""
    examples = results["examples"][:2]
    names = [results["runs"][0]["name"], results["shown"]]
    with mpl.rc_context(_STYLE):
        picture = Figure((5 * len(examples), 2.8), layout="constrained")
        panels = iter(picture.subplots(1, 2 * len(examples)))
        for example in examples:
            image = np.array(Image.open(io.BytesIO(base64.b64decode(example["image"]))))
            for name, boxes, jitter, colour in zip(
                names, example["boxes"], example["jitter"], (BEFORE, AFTER)
            ):
                axes = next(panels)
                axes.imshow(image, extent=(0, 1, 1, 0))
                for x1, y1, x2, y2 in boxes:
                    axes.add_patch(
                        Rectangle(
                            (x1, y1), x2 - x1, y2 - y1, fill=False, color=colour, lw=0.5, alpha=0.7
                        )
                    )
                axes.set_title(f"{name}: jitter {jitter:.3f}", fontsize=11)
                axes.set_axis_off()
        return _saved(picture, "png")


def _panels(rows: int, columns: int) -> tuple[Figure, Array]:
    picture = Figure((min(3.6 * columns, 11), 2.5 * rows + 0.5), layout="constrained")
    return picture, picture.subplots(rows, columns, squeeze=False)


def _with_legend(picture: Figure, names: list[str]) -> bytes:
    picture.legend(picture.axes[0].lines, names, loc="outside upper center", ncols=3, frameon=False)
    return _saved(picture, "svg")


def _saved(picture: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    picture.savefig(file, format=kind, dpi=100, metadata={"Date": None} if kind == "svg" else None)
    return file.getvalue()


def _path(results: Record) -> Iterator[Plot]:
    if not (shakiest := results.get("shakiest")):
        return
    picture, panels = _panels(2, 2)
    names = [results["runs"][0]["name"], results["shown"]]
    sides = dict(zip(names, shakiest["boxes"]))
    for name, path in sides.items():
        boxes = np.array([box or [np.nan] * 4 for box in path])
        for axes, values in zip(panels.flat, np.hstack([centre(boxes), extent(boxes)]).T):
            axes.plot(
                np.add(shakiest["frames"], 1), values, ".-", ms=3, color=colours(results)[name]
            )
    for axes, label in zip(panels.flat, ["centre x", "centre y", "width", "height"]):
        axes.set(xlabel="frame", ylabel=f"{label} (pixels)")
    note = "Its position and size in each frame. A gap is a frame in which it has no box."
    yield Plot("The shakiest object over time", _with_legend(picture, list(sides)), note)


def _trade_off(results: Record) -> Iterator[Plot]:
    tuning = results.get("tuning")
    trials = [(r["name"], figure(r, "AP"), figure(r, "SE"), True) for r in results["runs"]]
    if tuning:
        trials = [(t["name"], t["AP"], t["SE"], t["allowed"]) for t in tuning["trials"]]
    points = [
        (name, (100 * ap, error), allowed)
        for name, ap, error, allowed in trials
        if ap is not None and error is not None
    ]
    if len(points) < 4:
        return
    picture = Figure((7, 3.8), layout="constrained")
    axes = picture.subplots()
    named = colours(results)
    for name, place, allowed in points:
        colour = named.get(name)
        fill = colour or (_OTHER if allowed else "white")
        label = name if colour else None
        axes.scatter(
            *place, s=70 if colour else 18, c=fill, edgecolors=colour or _OTHER, label=label
        )
    axes.set(xlabel="average precision (AP)", ylabel="stability error (SE)")
    picture.legend(loc="outside upper center", ncols=3, frameon=False)
    note = "This is the half used to choose. Hollow points are over the budget. " if tuning else ""
    yield Plot(
        "Stability against accuracy", _saved(picture, "svg"), note + "Lower right is better."
    )


def _sweeps(results: Record) -> Iterator[Plot]:
    runs = leading_runs(results)
    if "sweeps" not in runs[0]:
        return
    names = (
        ["SE", "FE", "CPE", "SRE", "AP"]
        if runs[0]["stability"]
        else ["unsteadiness", "flicker", "jitter"]
    )
    picture, panels = _panels(len(names), len(runs[0]["sweeps"]))
    for column, sweep in zip(panels.T, runs[0]["sweeps"]):
        for axes, name in zip(column, names):
            for run in runs:
                points = run["sweeps"][sweep]
                axes.plot(
                    [p["amount"] for p in points], np.array([p[name] for p in points], float), ".-"
                )
            axes.set(xlabel=f"{sweep} ({'degrees' if sweep == 'rotation' else 'px'})", ylabel=name)
            axes.set_ylim(bottom=0)
    note = (
        "Each point is of two frames, the second moved by that amount."
        " The tables take all frames of an image as one sequence."
    )
    yield Plot("Sweeps", _with_legend(picture, [run["name"] for run in runs]), note)


def _curves(results: Record) -> Iterator[Plot]:
    runs = leading_runs(results)
    groups = [
        ("Accuracy curves", list(_CURVES)[:2], _ROC_NOTE),
        (
            "Curves that need no labels",
            list(_CURVES)[2:],
            "These compare the first frame of each image with its other frames.",
        ),
    ]
    for title, keys, note in groups:
        if keys[0] not in runs[0]["curves"]:
            continue
        picture, (panels,) = _panels(1, len(keys))
        for axes, key in zip(panels, keys):
            for run in runs:
                line = cast(dict[str, Line], run["curves"])[key]
                axes.plot(line["x"], np.array(line["y"], float))
            axes.set(**dict(zip(["title", "xlabel", "ylabel"], _CURVES[key])))
        yield Plot(title, _with_legend(picture, [run["name"] for run in runs]), note)
