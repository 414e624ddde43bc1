"""Write a report's files, and print its answer."""

import base64
import json
import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from ..studies.store import write_whole
from .answer import answer, subject, warnings
from .plots import AFTER, BEFORE, before_and_after, plots
from .tables import Results, plain, tables

_TONES = {"better": "green", "worse": "red"}
_WARNINGS_PRINTED = 10


def save_results(results: Results, folder: Path) -> Results:
    """Write `results.json`, and return the results as they will be read back."""
    stored = _jsonable(results)
    write_whole(folder / "results.json", json.dumps(stored, allow_nan=False).encode())
    return stored


def write_report(results: Results, folder: Path) -> None:
    every_table = tables(results)
    lead = [subject(results), *answer(results), *warnings(results)]
    markdown = "\n\n".join([*map(plain, lead), *(table.as_markdown() for table in every_table)])
    files = {"report.html": _page(results), "results.md": markdown + "\n"}
    # Without the byte-order mark, Excel reads the names in a local code page.
    files |= {f"results-{table.key}.csv": "\ufeff" + table.as_csv() for table in every_table}
    for name, text in files.items():
        write_whole(folder / name, text.encode(errors="replace"))
    if results.get("examples"):
        write_whole(folder / "before_after.png", before_and_after(results))


def print_report(results: Results, folder: Path) -> None:
    console, headline = Console(highlight=False), tables(results)[0]
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for place, name in enumerate(headline.header):
        table.add_column(name.replace(" ", "\n"), justify="right" if place else "left")
    for row in headline.rows:
        table.add_row(
            *(
                Text.assemble(
                    _printable(c.text),
                    (f"\n{c.change}" if c.change else "", _TONES.get(c.tone, "dim")),
                )
                for c in row
            )
        )
    # A narrow terminal wraps the lines; it must not cut the figures short.
    console.width = max(console.width, Console(width=1000).measure(table).maximum)

    def say(text: str, style: str = "") -> None:
        console.print(Text(_printable(text), style), soft_wrap=True)

    say(subject(results), "dim")
    console.print(table)
    for place, sentence in enumerate(answer(results)):
        say(sentence, "" if place else "bold")
    for line in warnings(results)[:_WARNINGS_PRINTED]:
        say(line, "yellow")
    if results.get("snippet"):
        say(f"\n{results['snippet']}", "cyan")
    say(f"\nReport: {folder / 'report.html'}")


def _printable(text: str) -> str:
    """A file's name must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def _page(results: Results) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stable_nms_plugin.report", ""),
        autoescape=True,
        trim_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return templates.get_template("page.html").render(
        results=results,
        subject=subject(results),
        answer=answer(results),
        warnings=warnings(results),
        tables=tables(results),
        plots=plots(results),
        names=[results["runs"][0]["name"], results.get("shown")],
        colours=[BEFORE, AFTER],
    )


def _jsonable(value: Any) -> Any:
    """Plain Python values, with None for what is undefined: JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
