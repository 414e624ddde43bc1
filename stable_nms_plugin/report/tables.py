"""The tables of a report, and their CSV and Markdown forms."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..analysis.record import Record, figure, leading_confidence, leading_figure
from ..analysis.verdict import is_certainly_steadier
from .colours import leading_runs

_PERCENT = re.compile(r"A[PR](\d+|[sml])?|recall|precision|repeatability")
_LABELLED_ERRORS = ["SE", "FE", "CPE", "SRE", "jitter_pixels", "landmarks", "mask_jitter"]
_UNLABELLED_ERRORS = [
    *("unsteadiness", "flicker", "jitter", "jitter_pixels", "landmark_jitter", "mask_jitter")
]
_ERRORS = {*_LABELLED_ERRORS, *_UNLABELLED_ERRORS}
_LABELLED = [*_LABELLED_ERRORS, "lag", "N", "recall", "AP", "AP50"]
_UNLABELLED = [*_UNLABELLED_ERRORS, "lag", "repeatability", "correspondences", "tracks", "boxes"]
_DECIMALS = {"jitter_pixels": 2, "lag": 2}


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
    share = bool(_PERCENT.fullmatch(name))
    text = (
        f"{value:,}"
        if isinstance(value, int)
        else f"{100 * value:.1f}"
        if share
        else f"{round(value, _DECIMALS.get(name, 4)) + 0:.{_DECIMALS.get(name, 4)}f}".replace(
            "-", "−"
        )
    )
    if base is None or name == "lag" or (name in _ERRORS and not base):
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


def tables(results: Record) -> list[Table]:
    """The headline table first."""
    return [table for table in _tables(results) if table.rows]


def _tables(results: Record) -> Iterator[Table]:
    runs = results["runs"]
    base, leading, threshold = runs[0], leading_runs(results), results["scoring"]["score_threshold"]
    unlabelled = f"These figures are for {boxes_counted(results['confidence'])}. " + (
        _WARPED_NOTE if results["data"]["motion"] else _VIDEO_NOTE
    )
    title = "Stability and accuracy" if base["stability"] else "Steadiness"
    if len(leading) < len(runs):
        title += f": the baseline and the top {len(leading) - 1} of {len(runs) - 1} settings"
    if base["stability"]:
        note = f"These figures are for {boxes_counted(leading_confidence(results))}" + (
            ", and AP is for all boxes. " if threshold is None else ". "
        )
        yield _against_baseline(
            "summary", title, leading, _LABELLED, note + _LABELLED_NOTE, leading_figure
        )
        title = f"Every setting, for {boxes_counted(threshold)}"
        yield _against_baseline("stability", title, runs, _LABELLED, "", _labelled_figure)
    else:
        yield _against_baseline("summary", title, leading, _UNLABELLED, unlabelled, figure)
    if base["unlabelled"]:
        title = "Every setting, measured without labels"
        yield _against_baseline(
            "unlabelled", title, runs, _UNLABELLED, unlabelled, _unlabelled_figure
        )
    yield _significance(results)
    if not runs[0]["stability"]:
        return
    yield _welch(results["welch"])
    yield _figures(
        "accuracy", "COCO's twelve figures", ["setting", "frame"], _accuracy_rows(results)
    )
    scores = [
        (
            [run["name"]],
            curves["f_scores"]
            | {
                "PR area": curves["precision_recall"]["area"],
                "ROC area": curves["roc"]["area"],
                "equal error rate": curves["roc"]["equal_error_rate"],
            },
        )
        for run in runs
        for curves in [run["curves"]]
    ]
    yield _figures(
        "scores",
        f"Curves' areas at IoU 0.5, and F-scores for {boxes_counted(results['confidence'])}",
        ["setting"],
        scores,
    )
    sizes = [
        ([size, run["name"]], run["stability"]["sizes"][size])
        for size in runs[0]["stability"]["sizes"]
        for run in runs
    ]
    yield _figures("sizes", "By object size", ["size", "setting"], sizes)
    classes = [
        (
            [name, run["name"]],
            run["stability"]["classes"][name]
            | {"PR area": run["curves"]["precision_recall"]["classes"].get(name)},
        )
        for name in runs[0]["stability"]["classes"]
        for run in runs
    ]
    yield _figures("classes", "By class", ["class", "setting"], classes)
    if "tuning" in results:
        trials = [
            (
                [t["name"], "yes" if t["allowed"] else "no"],
                {k: t[k] for k in ("SE", "N", "recall", "AP")},
            )
            for t in results["tuning"]["trials"]
        ]
        yield _figures(
            "trials", "Trials, on the images used to choose", ["setting", "in budget"], trials
        )


_LABELLED_NOTE = (
    "The stability error (SE) is the sum of the fragment error (FE, how often a box blinks), the"
    " centre position error (CPE) and the scale and ratio error (SRE). Lower is steadier. N is the"
    " number of objects found, and AP is COCO's average precision. Lag is in frames. A detector"
    " that"
    " finds nothing is perfectly stable, so always read SE together with N, recall and AP."
)
_WARPED_NOTE = (
    "Unsteadiness is flicker (how often a box blinks) plus jitter (how much it shakes, in box"
    " sizes). Lower is steadier. Repeatability is the share of boxes that are found again in a"
    " moved image, and correspondences is their number. Without labels, a box that is steadily"
    " wrong scores well."
)
_VIDEO_NOTE = (
    "Unsteadiness is flicker (how often a box appears or disappears) plus jitter (the shake that is"
    " left after smooth motion, in box sizes). Lower is steadier. Lag is the number of frames by"
    " which boxes trail the raw detections. Without labels, a steady false box scores well."
)


def _labelled_figure(run: Record, name: str) -> float | None:
    return figure(run | {"unlabelled": None}, name)


def _unlabelled_figure(run: Record, name: str) -> float | None:
    return run["unlabelled"].get(name, run.get(name))


def _text(text: str) -> Cell:
    return Cell(text, text)


def _against_baseline(
    key: str,
    title: str,
    runs: list[Record],
    names: list[str],
    note: str,
    read: Callable[[Record, str], float | None],
) -> Table:
    names = [n for n in names if n == names[0] or any(read(run, n) is not None for run in runs)]
    rows = []
    for run in runs:
        cells = [
            number(n, read(run, n), None if run is runs[0] else read(runs[0], n)) for n in names
        ]
        if run is not runs[0] and not is_certainly_steadier(run):  # chance earns no colour
            cells = [cell._replace(tone="") if cell.tone == "better" else cell for cell in cells]
        rows.append([_text(run["name"]), *cells])
    return Table(key, title, ["setting", *(name.replace("_", " ") for name in names)], rows, note)


def _figures(
    key: str, title: str, heads: list[str], entries: list[tuple[list[str], Record]]
) -> Table:
    names = list(dict.fromkeys(name for _, figures in entries for name in figures))
    rows = [
        [*map(_text, lead), *(number(n, figures.get(n)) for n in names)]
        for lead, figures in entries
    ]
    return Table(key, title, heads + names, rows)


def _accuracy_rows(results: Record) -> list[tuple[list[str], Record]]:
    rows = []
    for run in results["runs"]:
        means = dict(run["accuracy"])
        frames = means.pop("frames")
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
            change = run["change"][name] or {"value": None, "interval": None}
            rows[-1] += [
                number(name, v) for v in (change["value"], *(change["interval"] or [None] * 2))
            ]
        rows[-1] += [_p_value(run["paired_p"], 1 - results["level"])] if "paired_p" in run else []
    note = (
        f"These are bootstrap intervals, which all hold together with {results['level']:.0%}"
        " confidence. The paired test covers the objects that both settings found, with Holm's"
        " correction."
    )
    header += ["paired p"] * any("paired_p" in run for run in others)
    return Table("significance", "How sure each change from the baseline is", header, rows, note)


def _welch(entries: list[Record]) -> Table:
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
