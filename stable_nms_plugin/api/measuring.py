"""`compare`, `tune` and `score`. They print nothing, and write only if `out` is given."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from typing_extensions import Unpack

from ..analysis import comparison, scores, tuning
from ..analysis.record import Record, as_json_values
from ..analysis.requirements import check_requirements, parse_requirements
from ..analysis.study import Study
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Truth
from ..engine.data_options import footage_of
from ..engine.footage import Footage
from ..engine.in_memory import Images
from ..engine.job import default_setting
from ..engine.options import (
    CompareOptions,
    PathLike,
    ReportOptions,
    ScoreOptions,
    StudyOptions,
    TuneOptions,
    joined,
)
from ..engine.ranks import join
from ..engine.recording import finish_recording
from ..engine.stream import Progress
from ..io.media.ffmpeg import check_video_support
from ..measures.stability import Scoring
from ..pipeline.detector import Detector
from ..pipeline.settings import Setting, parse_settings
from ..pipeline.settings import grid as thesis_grid
from ..report.output import REPORT_FILES
from ..storage.folder import OutputFolder
from ..video.options import RECORDING_DELAY
from .keywords import takes
from .publishing import COMPARISON_VIDEO, add_clip, publish, render_comparison
from .results import Results, results_of
from .running import given_detector


@takes(CompareOptions)
def compare(
    detector: object,
    data: PathLike | Images,
    *,
    out: PathLike | None = None,
    progress: Progress | None = None,
    **options: Unpack[CompareOptions],
) -> Results:
    """Run a detector under several settings, and compare each with the first.

    The keywords are the options of `stable-nms compare`. Under `torchrun`, every process returns
    the same results.

    Args:
        detector: Anything that `--detector` takes, a model that is already loaded, or a function
            that takes an RGB image and returns boxes, scores and labels.
        data: The path of a data set, a folder of images or a video. In memory, it is a list of RGB
            images or of `(image, Truth)` pairs; a list of such lists is a list of videos.
        out: The folder for the report. Nothing is written without it.
        progress: Called as frames are done, with their number and the total.
    """
    nms, grid, render = options["nms"], options["grid"], options["render"]
    named = None if nms is None else parse_settings(joined(nms))
    requirements = parse_requirements(_text(options["require"]))
    if render and out is None:
        raise InputError("render can't take effect without out")
    if render and options["pictures"] is False:
        raise InputError("--render shows your footage, so it can't be combined with --no-pictures")
    if render:
        check_video_support()
    footage = footage_of(data, options, _text(options["sweep"]), _text(options["amounts"]))

    def settings(model: Detector) -> list[Setting]:
        chosen = named or ([] if grid else _default_settings(model, footage))
        every = [*(thesis_grid(model.stages) if grid else []), *chosen]
        return list({setting.name: setting for setting in every}.values())

    def sum_up(study: Study) -> Record:
        record = comparison.compare(study)
        return {**record, "requirements": check_requirements(requirements, record)}

    study = make_study(detector, footage, settings, options)
    return run_study("compare", study, sum_up, out, options, progress, render=render)


@takes(TuneOptions)
def tune(
    detector: object,
    data: PathLike | Images,
    *,
    out: PathLike | None = None,
    progress: Progress | None = None,
    **options: Unpack[TuneOptions],
) -> Results:
    """Find the steadiest setting on one half of labelled data, and report it on the other half.

    The keywords are the options of `stable-nms tune`, and the arguments are those of `compare`.
    """
    budget = tuning.Budget(options["ap_budget"], options["recall_budget"])
    footage = footage_of(data, options)
    tuning.check_footage(footage)
    study = make_study(
        detector, footage, lambda model: tuning.search_space(model, footage), options
    )
    return run_study(
        "tune", study, lambda s: tuning.tune(s, budget), out, options, progress, budget
    )


@takes(ScoreOptions)
def score(
    detections: PathLike
    | Sequence[PathLike]
    | Sequence[Detections]
    | Mapping[str, Sequence[Detections]],
    truth: PathLike | Sequence[Truth] | None = None,
    *,
    out: PathLike | None = None,
    **options: Unpack[ScoreOptions],
) -> Results:
    """Measure any detector's or tracker's results, with no model.

    Args:
        detections: A result file, or a list of them with the baseline first. In memory, it is one
            `Detections` for each frame of a video, or a dict of such lists by name.
        truth: The labels: a path, or in memory one `Truth` for each frame. Without them, flicker,
            jitter and lag are measured.
        out: The folder for the report. Nothing is written without it.
    """
    requirements = parse_requirements(_text(options["require"]))
    if options["pictures"]:
        raise InputError("--pictures can't take effect, because score reads no images")
    scored = scores.Scored(detections, truth, _scoring(options), options)
    with _folder(
        "score", out, options, lambda: [scored.identity()], scored.files, REPORT_FILES
    ) as folder:
        record = scored.measure()
        record["requirements"] = check_requirements(requirements, record)
        record = as_json_values(record)
        if folder:
            publish(record, folder)
    return results_of(record)


def make_study(
    source: object,
    footage: Footage,
    settings: Callable[[Detector], list[Setting]],
    options: StudyOptions,
) -> Study:
    given, scoring = given_detector(source, options), _scoring(options)
    if not footage.labelled and scoring != Scoring(score_threshold=scoring.score_threshold):
        raise InputError("--iou, --matching and --area can't take effect without labels")
    if not footage.dataset.tracked and scoring != Scoring(score_threshold=scoring.score_threshold):
        raise InputError("--iou, --matching and --area can't take effect on labels without tracks")
    detector = given.load()
    if footage.labelled:
        dataset = footage.dataset.labelled_as(detector.classes)
        if unknown := footage.dataset.unknown_to(detector.classes):
            dataset = dataset.noting(
                "These classes are left out, because the detector lacks them:"
                f" {', '.join(unknown)}."
            )
        elif detector.classes is None and len(dataset.classes or ()) > 1 and dataset.label_files:
            dataset = dataset.noting(
                "The detector has no class names, so its labels are taken to count the data set's"
                " classes from 0. If they do not, give its names with --classes."
            )
        footage = replace(footage, dataset=dataset)
    # A build's report is often published, so it shows no footage unless it is asked to.
    pictures = not options.get("require") if options["pictures"] is None else options["pictures"]
    return Study(given, detector, footage, settings(detector), scoring, options, pictures)


def run_study(
    command: str,
    study: Study,
    sum_up: Callable[[Study], Record],
    out: PathLike | None,
    options: ReportOptions,
    progress: Progress | None,
    purpose: object = None,
    render: bool = False,
) -> Results:
    ranks, records = join(), list[Record]()
    if ranks.rank > 0:  # only the first process sees the folder
        out, options = None, options | {"overwrite": False}
    inputs = [*study.footage.files(), *filter(None, [study.given.weights])]
    outputs = [*REPORT_FILES, *[COMPARISON_VIDEO] * render]

    def identities() -> list[dict[str, str]]:
        return [study.identity(purpose), study.former_identity(purpose)]

    with _folder(command, out, options, identities, inputs, outputs) as folder:
        study.run(ranks, folder.parts if folder else None, progress)
        if ranks.rank == 0:
            record = sum_up(study)
            if folder and study.pictures:
                add_clip(study, record)
            record = as_json_values(record)
            if folder and render:
                render_comparison(study, record, folder)
            if folder:
                publish(record, folder)
            records.append(record)
    return results_of(ranks.from_first(records)[0], study.frames_of)


@contextmanager
def _folder(
    command: str,
    out: PathLike | None,
    options: ReportOptions,
    identities: Callable[[], list[dict[str, str]]],
    inputs: Iterable[Path],
    outputs: Iterable[str],
) -> Iterator[OutputFolder | None]:
    if out is not None:
        finish_recording(Path(out))
        with OutputFolder(Path(out), command, inputs) as folder:
            identity, *aliases = identities()
            folder.begin(identity, options["overwrite"], outputs, aliases)
            yield folder
            for note in folder.removal_notes():
                logging.getLogger(__name__).warning(note)
    elif options["overwrite"]:
        raise InputError("overwrite can't take effect without out")
    else:
        yield None


def _default_settings(detector: Detector, footage: Footage) -> list[Setting]:
    names = [detector.baseline, "none" if detector.gives_final_boxes else "stable"]
    if footage.dataset.moving:
        names += [default_setting(detector, delay).name for delay in (0, RECORDING_DELAY)]
    elif detector.gives_final_boxes:
        names.append("none+views")
    return [Setting.parse(name) for name in dict.fromkeys(names)]


def _text(value: object) -> str | None:
    return None if value is None else joined(value)


def _scoring(options: ReportOptions) -> Scoring:
    return Scoring(options["iou"], options["confidence"], options["matching"], options["area"])
