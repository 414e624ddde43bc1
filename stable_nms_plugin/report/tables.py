"""The tables of a report, and their CSV and Markdown forms."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..analysis.record import Numbers, Record, Run, Welch, figure, leading_confidence
from ..analysis.requirements import SHARES
from ..analysis.verdict import is_certainly_steadier
from ..measures.dropped_boxes import LASTING
from ..measures.stability import numbers
from .colours import leading_runs

_LABELLED_ERRORS = ["SE", "FE", "CPE", "SRE"]
_UNLABELLED_ERRORS = ["unsteadiness", "flicker", "jitter", "jitter_pixels", "still_moves"]
_ACCURACY = ["N", "recall", "precision", "AP", "AP50", "HOTA", "IDF1"]
_COUNTS = ["repeatability", "correspondences", "tracks", "boxes"]
_HARM = ["late", "shake", "brief", "lost", "late_tracks", "added", "drift", "lag", "stray"]
_SHAPE_ERRORS = ["mask_iou_change", "mask_jitter", "landmarks", "keypoint_jitter"]
_POINT_HARM = ["keypoint_lag", "keypoint_distance", "keypoint_furthest"]
# Errors change in per cent. The rest of the harm is measured against the baseline already.
_ERRORS = {*_LABELLED_ERRORS, *_UNLABELLED_ERRORS, *_SHAPE_ERRORS, "shake"}
_NO_CHANGE = {*_HARM, *_POINT_HARM} - _ERRORS
_DECIMALS = {
    "jitter_pixels": 2,
    "lag": 2,
    "stray": 2,
    "drift": 3,
    "keypoint_lag": 2,
    "keypoint_furthest": 2,
}

_Entries = list[tuple[list[str], Numbers]]


class Cell(NamedTuple):
    """`value` goes to a spreadsheet; people get `text`, and `change` against the baseline."""

    value: str | float | None
    text: str
    change: str = ""
    tone: str = ""  # better or worse


class Table(NamedTuple):
    key: str
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""

    def as_csv(self) -> str:
        file = io.StringIO()
        rows: list[Sequence[str | float | None]] = [
            self.header,
            *([cell.value for cell in row] for row in self.rows),
        ]
        csv.writer(file).writerows([_inert(value) for value in row] for row in rows)
        return file.getvalue()

    def as_markdown(self) -> str:
        rows = [
            [f"{c.text} ({c.change})" if c.change else c.text for c in row] for row in self.rows
        ]
        header, *lines = (f"| {' | '.join(map(plain, row))} |" for row in [self.header, *rows])
        parts = [
            f"## {self.title}",
            self.note,
            "\n".join([header, "|---" * len(self.header) + "|", *lines]),
        ]
        return "\n\n".join(filter(None, parts))


def plain(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([\\`*\[\]<>|&!~#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(text.split()))


def number(name: str, value: float | None, base: float | None = None) -> Cell:
    """Errors change in per cent; AP and the other shares are shown, and change, in points."""
    if value is None:
        return Cell(None, "–")
    share = name in SHARES
    decimals = _DECIMALS.get(name, 4)
    text = f"{round(value, decimals) + 0:.{decimals}f}".replace("-", "−")
    if share or isinstance(value, int):
        text = f"{100 * value:.1f}" if share else f"{value:,}"
    if base is None or name in _NO_CHANGE or (name in _ERRORS and not round(base, decimals)):
        return Cell(value, text)
    if name in _ERRORS:
        change, gain = f"{value / base - 1:+.0%}", base - value
    else:
        change, gain = (
            f"{100 * (value - base):+.1f}" if share else f"{value - base:+,}",
            share * (value - base),
        )
    if not re.search("[1-9]", change):
        return Cell(value, text, "±" + change[1:])
    tone = "" if not gain else "better" if gain > 0 else "worse"
    return Cell(value, text, change.replace("-", "−"), tone)


def boxes_counted(confidence: float | None) -> str:
    return (
        "all boxes" if confidence is None else f"boxes with a confidence of {confidence:g} or more"
    )


def leading_tables(results: Record) -> list[Table]:
    """The tables that go with the verdict, for the baseline and the top settings."""
    runs, leading = results["runs"], leading_runs(results)
    title = "Stability and accuracy" if runs[0]["accuracy"] else "Steadiness"
    if len(leading) < len(runs):
        title += f": the baseline and the top {len(leading) - 1} of {len(runs) - 1} settings"
    note = f"These figures are for {boxes_counted(leading_confidence(results))}"
    all_for_ap = runs[0]["accuracy"] and results["scoring"]["score_threshold"] is None
    note += ", and AP is for all boxes. " if all_for_ap else ". "
    if runs[0]["stability"]:
        names, note = (
            [*_LABELLED_ERRORS, "jitter_pixels", "still_moves", *_ACCURACY],
            note + _LABELLED_NOTE,
        )
    else:
        names, note = [*_UNLABELLED_ERRORS, *_ACCURACY, *_COUNTS], note + _unlabelled_note(results)
    return [
        _against_baseline("summary", title, leading, names, note, figure),
        *_explained("harm", "What steadying costs", leading, _HARM),
        *_explained(
            "shapes", "Masks and keypoints", leading, ["mask_iou", *_SHAPE_ERRORS, *_POINT_HARM]
        ),
    ]


def detailed_tables(results: Record) -> list[Table]:
    return [table for table in _details(results) if table.rows]


def _details(results: Record) -> Iterator[Table]:
    runs, base = results["runs"], results["runs"][0]
    if base["accuracy"]:
        title = f"Every setting, for {boxes_counted(results['scoring']['score_threshold'])}"
        names = [*_LABELLED_ERRORS, "landmarks", *_ACCURACY]
        yield _against_baseline("stability", title, runs, names, "", _labelled_figure)
    if base["unlabelled"]:
        title = (
            f"Every setting, measured without labels, for {boxes_counted(results['confidence'])}"
        )
        names = [*_UNLABELLED_ERRORS, "keypoint_jitter", "mask_jitter", *_HARM[2:], *_COUNTS]
        yield _against_baseline("unlabelled", title, runs, names, _unlabelled_note(results), figure)
    yield _significance(results)
    yield _welch(results["welch"])
    if base["accuracy"]:
        rows = _accuracy_rows(results)
        yield _figures("accuracy", "COCO's twelve figures", ["setting", "frame"], rows)
        title = f"Curves' areas at IoU 0.5, and F-scores for {boxes_counted(results['confidence'])}"
        yield _figures("scores", title, ["setting"], [([r["name"]], _scores(r)) for r in runs])
    yield from _breakdowns(runs)
    if "tuning" in results:
        trials: _Entries = [
            (
                [t["name"], "yes" if t["allowed"] else "no"],
                {"SE": t["SE"], "N": t["N"], "recall": t["recall"], "AP": t["AP"]},
            )
            for t in results["tuning"]["trials"]
        ]
        title = "Trials, on the half of the data used to choose"
        yield _figures("trials", title, ["setting", "in budget"], trials)


def _scores(run: Run) -> Numbers:
    curves = run["curves"]
    return {
        **curves["f_scores"],
        "PR area": curves["precision_recall"]["area"],
        "ROC area": curves["roc"]["area"],
        "equal error rate": curves["roc"]["equal_error_rate"],
    }


def _breakdowns(runs: list[Run]) -> Iterator[Table]:
    if not (base := runs[0]["stability"]):
        return
    traced = [(run, stability) for run in runs if (stability := run["stability"])]
    sizes: _Entries = [
        ([size, run["name"]], numbers(stability["sizes"][size]))
        for size in base["sizes"]
        for run, stability in traced
    ]
    yield _figures("sizes", "By object size", ["size", "setting"], sizes)
    classes: _Entries = [
        (
            [str(name), run["name"]],
            numbers(stability["classes"][name])
            | {"PR area": run["curves"]["precision_recall"]["classes"].get(str(name))},
        )
        for name in base["classes"]
        for run, stability in traced
    ]
    yield _figures("classes", "By class", ["class", "setting"], classes)


_LABELLED_NOTE = (
    "The stability error (SE) is the sum of the fragment error (FE, how often a box blinks), the"
    " centre position error (CPE) and the scale and ratio error (SRE). Lower is steadier. N is the"
    " number of objects found, and AP is COCO's average precision. A detector that finds"
    " nothing is perfectly stable, so always read SE together with N, recall and AP. HOTA and IDF1"
    " say how well ids follow the objects."
)
_WARPED_NOTE = (
    "Unsteadiness is flicker (how often a box blinks) plus jitter (how much it shakes, in box"
    " sizes). Lower is steadier. Repeatability is the share of boxes that are found again in a"
    " moved image, and correspondences is their number. Without labels, a box that is steadily"
    " wrong scores well."
)
_VIDEO_NOTE = (
    "Unsteadiness is flicker (how often a box appears or disappears) plus jitter (the shake that is"
    " left after smooth motion, in box sizes). Lower is steadier. Without labels, a steady false"
    " box scores well. Still moves is the percentage of frames in which a still object's box moves."
)
_MEANINGS = {
    "late": "Late is the percentage of objects that are not shown when the baseline finds them.",
    "shake": "Shake is the unevenness of a box's error, in box sizes; its change is over the frames"
    " in which the baseline shows the object too.",
    "brief": "Brief and lost are the percentages of the baseline's boxes that are dropped. A box is"
    f" brief, and often false, if the baseline follows it for under {LASTING} frames.",
    "late_tracks": "Late tracks is the percentage of the lasting objects that are shown late.",
    "added": "Added is the percentage of boxes that are shown where the baseline has none.",
    "drift": "Drift is the lasting offset of the boxes' edges from the baseline's, in box sizes.",
    "lag": "Lag is the number of frames by which boxes trail the raw detections.",
    "stray": "Stray is the furthest that an edge moved from its detection, in box sizes.",
    "mask_iou": "Mask IoU is with the labels, and its change is from one frame to the next.",
    "mask_jitter": "Mask jitter is the share of a mask that changes once the motion is undone.",
    "landmarks": "Landmarks is the keypoints' jitter on the labelled objects, in box sizes.",
    "keypoint_jitter": "Keypoint jitter is the shake of all keypoints, in box sizes.",
    "keypoint_lag": "The keypoints' lag is in frames, and their mean and furthest distances from"
    " the detections are in box sizes.",
}


def _unlabelled_note(results: Record) -> str:
    return _WARPED_NOTE if results["data"]["motion"] else _VIDEO_NOTE


def _explained(key: str, title: str, runs: list[Run], names: list[str]) -> Iterator[Table]:
    """A table of those of the figures that were measured, if any were."""
    if names := [name for name in names if any(figure(run, name) is not None for run in runs)]:
        note = " ".join(_MEANINGS[name] for name in names if name in _MEANINGS)
        yield _against_baseline(key, title, runs, names, note, figure)


def _labelled_figure(run: Run, name: str) -> float | None:
    return numbers(run["stability"], run["accuracy"]).get(name)


def _text(text: str) -> Cell:
    return Cell(text, text)


def _against_baseline(
    key: str,
    title: str,
    runs: list[Run],
    names: list[str],
    note: str,
    read: Callable[[Run, str], float | None],
) -> Table:
    names = [n for n in names if n == names[0] or any(read(run, n) is not None for run in runs)]
    rows = []
    for run in runs:
        before = {n: read(runs[0], n) for n in names} | {"shake": read(run, "baseline_shake")}
        cells = [number(n, read(run, n), None if run is runs[0] else before[n]) for n in names]
        if run is not runs[0] and not is_certainly_steadier(run):  # chance earns no colour
            cells = [cell._replace(tone="") if cell.tone == "better" else cell for cell in cells]
        rows.append([_text(run["name"]), *cells])
    return Table(key, title, ["setting", *(name.replace("_", " ") for name in names)], rows, note)


def _figures(key: str, title: str, heads: list[str], entries: _Entries) -> Table:
    names = list(dict.fromkeys(name for _, figures in entries for name in figures))
    rows = [
        [*map(_text, lead), *(number(n, figures.get(n)) for n in names)]
        for lead, figures in entries
    ]
    return Table(key, title, heads + names, rows)


def _accuracy_rows(results: Record) -> _Entries:
    rows: _Entries = []
    for run in results["runs"]:
        means, frames = (
            numbers(run["accuracy"]),
            run["accuracy"]["frames"] if run["accuracy"] else [],
        )
        rows.append(([run["name"], "mean" if len(frames) > 1 else "all"], means))
        if len(frames) > 1 and "sweeps" not in run:
            rows += [([run["name"], str(place)], frame) for place, frame in enumerate(frames, 1)]
    return rows


def _p_value(p: float | None, level: float) -> Cell:
    if p is None:
        return Cell(None, "–")
    return Cell(p, "< 0.0001" if p < 1e-4 else f"{p:.4f}", tone="marked" if p < level else "")


def _significance(results: Record) -> Table:
    others = [
        run
        for run in results["runs"][1:]
        if any(c and c["interval"] for c in run["change"].values())
    ]
    names = list(others[0]["change"]) if others else []
    header = ["setting", *(f"{name} {part}" for name in names for part in ("change", "from", "to"))]
    rows = []
    for run in others:
        rows.append([_text(run["name"])])
        for name in names:
            change = run["change"][name]
            bounds = (change and change["interval"]) or (None, None)
            rows[-1] += [number(name, v) for v in (change["value"] if change else None, *bounds)]
        rows[-1] += [_p_value(run["paired_p"], 1 - results["level"])] if "paired_p" in run else []
    note = (
        f"These are bootstrap intervals, which all hold together with {results['level']:.0%}"
        " confidence. The paired test covers the objects that both settings found, with Holm's"
        " correction."
    )
    header += ["paired p"] * any("paired_p" in run for run in others)
    return Table("significance", "How sure each change from the baseline is", header, rows, note)


def _welch(entries: list[Welch]) -> Table:
    header = [
        "setting",
        *(f"against {name}" for name in (entries[0]["against"] if entries else [])),
    ]
    rows = [
        [_text(e["name"]), *(_p_value(p, 0.01) for p in e["against"].values())] for e in entries
    ]
    note = (
        "This is the test in Engeli's thesis: one-tailed, at 99%, unpaired and uncorrected. It"
        " ignores that the settings see the same objects, so it misses small changes."
    )
    return Table("welch", "Welch's test of a lower SE (p)", header, rows, note)


def _inert(value: str | float | None) -> str | float | None:
    """A spreadsheet runs text that starts like a formula."""
    risky = isinstance(value, str) and (value.lstrip()[:1] in tuple("=+-@") or value[:1] in "\t\r")
    return f"'{value}" if risky and value else value
