"""What the commands show in a terminal."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import rich.box
import rich.table
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

if TYPE_CHECKING:
    from ..analysis.record import Record
    from ..report.tables import Table

_TONES = {"better": "green", "worse": "red"}
_WARNINGS_PRINTED = 10
_REQUIREMENT_MISSED = 3


def inert(text: object) -> str:
    """Text that is safe to print. A file's name must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in str(text))


def say(text: str = "", style: str = "") -> None:
    Console(highlight=False).print(Text(inert(text), style), soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int | None], None]]:
    """A function to call with the frames done and the total. The bar appears at its first call."""
    bar = Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)
    )
    task = bar.add_task("Frames", total=None)

    def update(done: int, total: int | None) -> None:
        bar.start()
        bar.update(task, completed=done, total=total)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def print_results(
    record: "Record", folder: Path, verbose: bool, more_files: Sequence[str] = ()
) -> None:
    """Print the verdict, and exit with a failing status if a requirement is not met."""
    from ..report.verdict import requirement_lines, verdict, warnings

    if int(os.environ.get("RANK", 0)) > 0 and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        return
    found = verdict(record)
    say(found.headline, "bold green" if found.decision == "switch" else "bold")
    say((str(found) if verbose else found.in_brief()).partition("\n")[2])
    for line in warnings(record)[:_WARNINGS_PRINTED]:
        say(line, "yellow")
    if verbose:
        _print_details(record)
    has_lines = record.get("snippet") and not verbose
    title = "Report, with the lines that use the setting" if has_lines else "Report"
    say(f"{title}: {folder / 'report.html'}")
    for name in more_files:
        say(f"Video: {folder / name}")
    checks = requirement_lines(record)
    for met, line in checks:
        say(line, "" if met else "bold red")
    if not all(met for met, _ in checks):
        raise typer.Exit(_REQUIREMENT_MISSED)


def _print_details(record: "Record") -> None:
    from ..report.tables import leading_tables
    from ..report.verdict import rule, subject

    say(f"\n{subject(record)}", "dim")
    for place, table in enumerate(leading_tables(record)):
        if place:
            say(table.title, "dim")
        _print_table(table)
    say(rule(record), "dim")
    if snippet := record.get("snippet"):
        say(f"\nTo {'use' if record['best'] else 'try'} {record['shown']}:\n")
        say(snippet, "cyan")
    say()


def _print_table(figures: "Table") -> None:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    for place, name in enumerate(figures.header):
        table.add_column(name.replace(" ", "\n"), justify="right" if place else "left")
    for row in figures.rows:
        changes = ((f"\n{c.change}" if c.change else "", _TONES.get(c.tone, "dim")) for c in row)
        table.add_row(*(Text.assemble(inert(c.text), change) for c, change in zip(row, changes)))
    # A narrow terminal wraps the lines; it must not cut the figures short.
    console = Console(highlight=False)
    console.width = max(console.width, Console(width=1000).measure(table).maximum)
    console.print(table)
