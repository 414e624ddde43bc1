"""One colour for each setting, which is the same in every table, plot and picture."""

from ..analysis.record import Record, Run
from ..analysis.verdict import by_error

BEFORE, AFTER = "#f58700", "#14a9f0"  # clear on a photograph and on white, with any colour vision
_OTHERS = ("#009e73", "#cc79a7", "#6b5bd2", "#8a6d3b")


def leading_runs(record: Record) -> list[Run]:
    """The baseline and at most five others, in their order: the one shown, then the steadiest."""
    base, *others = record["runs"]
    ranked = sorted(by_error(others), key=lambda run: run["name"] != record["shown"])
    names = {run["name"] for run in ranked[: 1 + len(_OTHERS)]}
    return [base, *(run for run in others if run["name"] in names)]


def colours(record: Record) -> dict[str, str]:
    base, *others = (run["name"] for run in leading_runs(record))
    rest = (name for name in others if name != record["shown"])
    return {record["shown"]: AFTER, **dict(zip(rest, _OTHERS)), base: BEFORE}
