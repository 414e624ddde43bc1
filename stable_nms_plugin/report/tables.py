"""The tables of a report, and their CSV and Markdown forms."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..studies.summary import figure

Results = dict[str, Any]
_PERCENT = re.compile(r"A[PR](\d+|[sml])?|recall|precision|repeatability")
_LABELLED_ERRORS = ["SE", "FE", "CPE", "SRE", "landmarks"]
_UNLABELLED_ERRORS = ["unsteadiness", "flicker", "jitter", "landmark_jitter"]
_ERRORS = {*_LABELLED_ERRORS, *_UNLABELLED_ERRORS}
_LABELLED = [*_LABELLED_ERRORS, "N", "recall", "AP", "AP50"]
_UNLABELLED = [*_UNLABELLED_ERRORS, "repeatability", "correspondences", "tracks", "boxes"]


class Cell(NamedTuple):
    """`value` goes to a spreadsheet; people get `text`, and `change` against the baseline."""

    value: Any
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
        rows = [self.header, *([cell.value for cell in row] for row in self.rows)]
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


def number(name: str, value: Any, base: Any = None) -> Cell:
    """Errors change in per cent; AP and the other shares are shown, and change, in points."""
    if value is None:
        return Cell(None, "–")
    share = bool(_PERCENT.fullmatch(name))
    text = (
        f"{value:,}"
        if isinstance(value, int)
        else f"{100 * value:.1f}"
        if share
        else f"{value:.4f}"
    )
    if base is None or (name in _ERRORS and not base):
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


def tables(results: Results) -> list[Table]:
    """The headline table first."""
    return [table for table in _tables(results) if table.rows]


def _tables(results: Results) -> Iterator[Table]:
    runs = results["runs"]
    if runs[0]["stability"]:
        yield _against_baseline(
            "stability", "Stability and accuracy", runs, _LABELLED, _LABELLED_NOTE
        )
    if runs[0]["unlabelled"]:
        note = f"At a confidence of {results['confidence']:g}. " + (
            _WARPED_NOTE if results["data"]["motion"] else _VIDEO_NOTE
        )
        yield _against_baseline("unlabelled", "Measured without labels", runs, _UNLABELLED, note)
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
        f"At IoU 0.5; F-scores at a confidence of {results['confidence']:g}",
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
    "SE = FE (flicker) + CPE (position) + SRE (scale and ratio); lower is steadier. A detector that"
    " finds nothing is perfectly stable, so read SE beside N, recall and AP."
)
_WARPED_NOTE = (
    "Detections are linked to each other after undoing the warps. These are not the labelled"
    " figures: they can't see a box that is steadily wrong."
)
_VIDEO_NOTE = (
    "Jitter is what is left after smooth motion. It can't see lag: a box that trails its object"
    " smoothly scores well, so watch the video too (--render)."
)


def _text(text: str) -> Cell:
    return Cell(text, text)


def _against_baseline(key: str, title: str, runs: list[Any], names: list[str], note: str) -> Table:
    names = [n for n in names if n == names[0] or any(figure(run, n) is not None for run in runs)]
    rows = [
        [
            _text(run["name"]),
            *(number(n, figure(run, n), figure(runs[0], n) if place else None) for n in names),
        ]
        for place, run in enumerate(runs)
    ]
    return Table(key, title, ["setting", *(name.replace("_", " ") for name in names)], rows, note)


def _figures(
    key: str, title: str, heads: list[str], entries: list[tuple[list[str], dict[str, Any]]]
) -> Table:
    names = list(dict.fromkeys(name for _, figures in entries for name in figures))
    rows = [
        [*map(_text, lead), *(number(n, figures.get(n)) for n in names)]
        for lead, figures in entries
    ]
    return Table(key, title, heads + names, rows)


def _accuracy_rows(results: Results) -> list[tuple[list[str], dict[str, Any]]]:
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


def _significance(results: Results) -> Table:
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
        f"Bootstrap intervals over images, which all hold at {results['level']:.0%}. The paired"
        " test is over the objects that both settings found, with Holm's correction."
    )
    header += ["paired p"] * any("paired_p" in run for run in others)
    return Table("significance", "Against the baseline: how sure", header, rows, note)


def _welch(entries: list[Any]) -> Table:
    header = [
        "setting",
        *(f"against {name}" for name in (entries[0]["against"] if entries else [])),
    ]
    rows = [
        [_text(e["name"]), *(_p_value(p, 0.01) for p in e["against"].values())] for e in entries
    ]
    note = (
        "The thesis's test: one-tailed, at 99%, unpaired and uncorrected. It takes no account of"
        " the settings seeing the same objects, so it misses small changes."
    )
    return Table("welch", "Welch's test of a lower SE (p)", header, rows, note)


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula."""
    risky = isinstance(value, str) and (value.lstrip()[:1] in tuple("=+-@") or value[:1] in "\t\r")
    return f"'{value}" if risky and value else value
