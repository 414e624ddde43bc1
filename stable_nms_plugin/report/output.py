"""The files of a report, made from `results.json` alone."""

import base64

import jinja2

from ..analysis.record import Record
from .colours import colours
from .names import without_folders
from .plots import before_and_after, plots
from .tables import Table, detailed_tables, leading_tables, plain
from .verdict import requirement_lines, rule, subject, verdict, warnings

#: The files that a report may have, so that a clash with another's is found before a long run.
REPORT_FILES = ("results.json", "report.html", "results.md")


def report_files(record: Record) -> dict[str, bytes]:
    record = without_folders(record)
    leading, details = leading_tables(record), detailed_tables(record)
    every_table = leading + details
    lead = [
        *str(verdict(record)).splitlines(),
        *(text for _, text in requirement_lines(record)),
        *warnings(record),
        rule(record),
        subject(record),
    ]
    markdown = "\n\n".join([*map(plain, lead), *(table.as_markdown() for table in every_table)])
    texts = {"report.html": _page(record, leading, details), "results.md": markdown + "\n"}
    # Without the byte-order mark, Excel reads the names in a local code page.
    texts |= {f"results-{table.key}.csv": "\ufeff" + table.as_csv() for table in every_table}
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    if record.get("examples"):
        files["before_after.png"] = before_and_after(record)
    return files


def notebook_html(record: Record) -> str:
    """The verdict and the leading tables, without a style sheet."""
    return _template("notebook.html").render(verdict=verdict(record), tables=leading_tables(record))


def _page(record: Record, leading: list[Table], details: list[Table]) -> str:
    return _template("page.html").render(
        results=record,
        subject=subject(record),
        verdict=verdict(record),
        rule=rule(record),
        requirements=requirement_lines(record),
        warnings=warnings(record),
        leading=leading,
        details=details,
        plots=plots(record),
        names=[record["runs"][0]["name"], record["shown"]],
        colours=colours(record),
    )


def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("stable_nms_plugin.report", ""),
        autoescape=True,
        trim_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return templates.get_template(name)
