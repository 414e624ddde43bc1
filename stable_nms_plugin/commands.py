"""What each command does. Nothing is written until the input and the model are known good."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from .core.errors import InputError
from .formats.video import check_video_support
from .measures.stability import Scoring
from .pipeline.settings import Setting, Stage, grid, parse_settings
from .report.output import print_report, save_results, write_report
from .report.render import render
from .studies import comparison, result_files, tuning
from .studies.demo import demo_footage
from .studies.footage import Footage
from .studies.source import Source
from .studies.store import read_stored
from .studies.study import Study
from .studies.tuning import Budget

__all__ = ["Budget", "Model", "Scoring", "Source", "compare", "demo", "report", "score", "tune"]


class Model(NamedTuple):
    name: str
    weights: Path | None = None
    classes: str | None = None
    device: str | None = None


def demo(out: Path, overwrite: bool) -> None:
    settings = parse_settings("greedy,average,stable")
    _run(
        Model("mtcnn"),
        demo_footage(),
        Scoring(),
        lambda stages: settings,
        comparison.compare,
        out,
        overwrite,
    )


def compare(
    model: Model,
    source: Source,
    scoring: Scoring,
    nms: str | None,
    whole_grid: bool,
    as_video: bool,
    out: Path,
    overwrite: bool,
) -> None:
    named = (
        []
        if whole_grid and nms is None
        else parse_settings("greedy,stable" if nms is None else nms)
    )
    if as_video:
        check_video_support()

    def settings(stages: Sequence[Stage]) -> list[Setting]:
        every = [*(grid(stages) if whole_grid else []), *named]
        return list({setting.name: setting for setting in every}.values())

    finished = _run(model, source.footage(), scoring, settings, comparison.compare, out, overwrite)
    if as_video and finished:
        study, results = finished
        render(study, results["shown"], results["confidence"], out / "comparison.mp4")
        print(f"Video: {out / 'comparison.mp4'}")


def tune(
    model: Model, source: Source, scoring: Scoring, budget: Budget, out: Path, overwrite: bool
) -> None:
    footage = source.footage()
    if not footage.labelled or len(footage.numbers) < 2:
        raise InputError(f"{source.data}: tune needs labels, and two or more images or videos")
    _run(
        model,
        footage,
        scoring,
        tuning.search_space,
        lambda study: tuning.tune(study, budget),
        out,
        overwrite,
        budget,
    )


def score(
    truth: Path, detections: list[Path], scoring: Scoring, out: Path, overwrite: bool
) -> None:
    _publish(result_files.score(truth, detections, scoring, out, overwrite), out)


def report(folder: Path) -> None:
    path = folder / "results.json"
    results = read_stored(path)
    try:
        write_report(results, folder)
    except (KeyError, IndexError, TypeError) as error:
        raise InputError(f"{path}: not whole; it lacks or mistypes {error}") from error
    print_report(results, folder)


def _run(
    model: Model,
    footage: Footage,
    scoring: Scoring,
    settings: Callable[[Sequence[Stage]], list[Setting]],
    sum_up: Callable[[Study], dict[str, Any]],
    out: Path,
    overwrite: bool,
    purpose: Any = None,
) -> tuple[Study, dict[str, Any]] | None:
    """Run a study and publish its results; on all ranks but the first, only run it."""
    if not footage.labelled and scoring != Scoring(score_threshold=scoring.score_threshold):
        raise InputError("--iou, --matching and --area can't take effect without labels")
    # These load torch, which `score` and `report` do without.
    from .adapters.loading import load_detector
    from .studies.ranks import join

    ranks = join()
    detector = load_detector(model.name, model.weights, model.device)
    if model.classes is not None:
        detector.rename_classes([name.strip() for name in model.classes.split(",")])
    unknown = []
    if footage.labelled:
        unknown = footage.dataset.unknown_to(detector.classes)
        footage = replace(footage, dataset=footage.dataset.labelled_as(detector.classes))
    study = Study(model.name, detector, footage, settings(detector.stages), scoring, out)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), disable=ranks.rank > 0) as bar:
        task = bar.add_task("Frames", total=None)
        study.run(
            ranks,
            lambda done, total: bar.update(task, completed=min(done, total), total=total),
            overwrite,
            purpose,
        )
    if ranks.rank > 0:
        return None
    notes = [f"Left out, as the detector lacks them: {', '.join(unknown)}."] if unknown else []
    return study, _publish(sum_up(study) | {"notes": notes}, out)


def _publish(results: dict[str, Any], out: Path) -> dict[str, Any]:
    results = save_results(results, out)
    write_report(results, out)
    print_report(results, out)
    return results
