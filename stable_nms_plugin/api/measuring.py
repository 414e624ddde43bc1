"""`compare`, `tune` and `score`. They print nothing, and write only if `out` is given."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from ..adapters.loading import GivenDetector
from ..analysis import comparison, scores, tuning
from ..analysis.record import Record, as_json_values
from ..analysis.requirements import check_requirements, parse_requirements
from ..analysis.study import Progress, Study
from ..core.detections import Detections
from ..core.errors import InputError, check_confidence
from ..core.frames import Truth
from ..engine.data_options import DataOptions
from ..engine.footage import Footage
from ..engine.in_memory import Images
from ..engine.job import DEFAULT_DELAY
from ..engine.ranks import join
from ..io.media.video import check_video_support
from ..measures.stability import Scoring
from ..pipeline.detector import Detector
from ..pipeline.settings import Setting, parse_settings
from ..pipeline.settings import grid as thesis_grid
from ..report.output import REPORT_FILES
from ..storage.folder import OutputFolder
from .demo import demo_footage
from .publishing import COMPARISON_VIDEO, add_clip, publish, render_comparison
from .results import Results, results_of

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]


def compare(
    detector: object,
    data: PathLike | Images,
    *,
    nms: Names | None = None,
    grid: bool = False,
    weights: PathLike | None = None,
    classes: Names | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    render: bool = False,
    require: Names | None = None,
    split: str | None = None,
    events: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    sweep: Names | None = None,
    amounts: str | Sequence[float] | None = None,
    camera: str | None = None,
    frames: int | None = None,
    seed: int | None = None,
    confidence: float | None = None,
    iou: float = 0.5,
    matching: str = "coco",
    area: bool = False,
    progress: Progress | None = None,
) -> Results:
    """Run a detector under several settings, and compare each with the first.

    The keywords are the options of `stable-nms compare`. Under `torchrun`, every process returns
    the same results.

    Args:
        detector: Anything that `--detector` takes, a model that is already loaded, or a function
            that takes an RGB image and returns boxes, scores and labels.
        data: The path of a data set, a folder of images or a video. In memory, it is a list of RGB
            images or of `(image, Truth)` pairs; a list of such lists is a list of videos.
        nms: The settings, with the baseline first. The default is the model as it is and `stable`,
            and for video also `stable+video` with and without a delay.
        classes: The names of the detector's classes, from label 0 on.
        out: The folder for the report. Nothing is written without it.
        require: Conditions on the last setting, such as `SE<0.3,AP>=0.25`. See `Results.passed`.
        confidence: The lowest score that counts.
        progress: Called after each frame with the number of frames done and the total.
    """
    named = None if nms is None else parse_settings(_joined(nms))
    scoring = _scoring(iou, confidence, matching, area)
    requirements = parse_requirements(require if require is None else _joined(require))
    if render and out is None:
        raise InputError("render can't take effect without out")
    if render:
        check_video_support()
    sweep, amounts = (None if value is None else _joined(value) for value in (sweep, amounts))
    options = DataOptions(
        _data(data), split, events, images, labels, camera, frames, seed, sweep, amounts
    )
    footage = options.footage()

    def settings(model: Detector) -> list[Setting]:
        chosen = named or ([] if grid else _default_settings(model, footage))
        every = [*(thesis_grid(model.stages) if grid else []), *chosen]
        return list({setting.name: setting for setting in every}.values())

    def sum_up(study: Study) -> Record:
        record = comparison.compare(study)
        return record | {"requirements": check_requirements(requirements, record["runs"][-1])}

    study = _study(GivenDetector.of(detector, weights, device, classes), footage, settings, scoring)
    return _run(study, sum_up, out, overwrite, progress, render=render)


def tune(
    detector: object,
    data: PathLike | Images,
    *,
    ap_budget: float = 0,
    recall_budget: float = 0,
    weights: PathLike | None = None,
    classes: Names | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
    split: str | None = None,
    events: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    camera: str | None = None,
    frames: int | None = None,
    seed: int | None = None,
    confidence: float | None = None,
    iou: float = 0.5,
    matching: str = "coco",
    area: bool = False,
    progress: Progress | None = None,
) -> Results:
    """Find the steadiest setting on one half of labelled data, and report it on the other half.

    Args:
        ap_budget: The AP that a setting may lose, as a fraction: 0.01 is one point.
        recall_budget: The recall that a setting may lose.

    The other arguments are those of `compare`.
    """
    budget, scoring = (
        tuning.Budget(ap_budget, recall_budget),
        _scoring(iou, confidence, matching, area),
    )
    footage = DataOptions(
        _data(data), split, events, images, labels, camera, frames, seed
    ).footage()
    if not footage.labelled or len(footage.numbers) < 2:
        raise InputError(
            f"{footage.dataset.path}: tune needs labels, and two or more images or videos"
        )
    given = GivenDetector.of(detector, weights, device, classes)
    study = _study(given, footage, tuning.search_space, scoring)
    return _run(study, lambda done: tuning.tune(done, budget), out, overwrite, progress, budget)


def score(
    detections: PathLike
    | Sequence[PathLike]
    | Sequence[Detections]
    | Mapping[str, Sequence[Detections]],
    truth: PathLike | Sequence[Truth] | None = None,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    require: Names | None = None,
    confidence: float | None = None,
    iou: float = 0.5,
    matching: str = "coco",
    area: bool = False,
) -> Results:
    """Measure any detector's or tracker's results, with no model.

    Args:
        detections: A result file, or a list of them with the baseline first. In memory, it is one
            `Detections` for each frame of a video, or a dict of such lists by name.
        truth: The labels: a path, or in memory one `Truth` for each frame. Without them, flicker,
            jitter and lag are measured.

    The other arguments are those of `compare`.
    """
    scoring = _scoring(iou, confidence, matching, area)
    requirements = parse_requirements(require if require is None else _joined(require))
    scored = scores.Scored(detections, truth, scoring)
    with _folder(out, overwrite, scored.identity, scored.files, REPORT_FILES) as folder:
        record = scored.measure()
        record["requirements"] = check_requirements(requirements, record["runs"][-1])
        record = as_json_values(record)
        if folder:
            publish(record, folder)
    return results_of(record)


def demo(out: Path, overwrite: bool, progress: Progress) -> Results:
    settings = parse_settings("greedy,average,stable")
    study = _study(GivenDetector("mtcnn"), demo_footage(), lambda model: settings, Scoring())
    return _run(study, comparison.compare, out, overwrite, progress)


def _study(
    given: GivenDetector,
    footage: Footage,
    settings: Callable[[Detector], list[Setting]],
    scoring: Scoring,
) -> Study:
    if not footage.labelled and scoring != Scoring(score_threshold=scoring.score_threshold):
        raise InputError("--iou, --matching and --area can't take effect without labels")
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
    return Study(given, detector, footage, settings(detector), scoring)


def _run(
    study: Study,
    sum_up: Callable[[Study], Record],
    out: PathLike | None,
    overwrite: bool,
    progress: Progress | None,
    purpose: object = None,
    render: bool = False,
) -> Results:
    ranks, record = join(), Record()
    if ranks.rank > 0:  # only the first process sees the folder
        out, overwrite = None, False
    inputs = [*study.footage.files(), *filter(None, [study.given.weights])]
    outputs = [*REPORT_FILES, *[COMPARISON_VIDEO] * render]
    with _folder(out, overwrite, lambda: study.identity(purpose), inputs, outputs) as folder:
        study.run(ranks, folder.parts if folder else None, progress)
        if ranks.rank == 0:
            record = sum_up(study)
            if folder:
                add_clip(study, record)
            record = as_json_values(record)
            if folder and render:
                render_comparison(study, record, folder)
            if folder:
                publish(record, folder)
    return results_of(ranks.from_first(record), study.frames_of)


def _folder(
    out: PathLike | None,
    overwrite: bool,
    identity: Callable[[], dict[str, str]],
    inputs: Iterable[Path],
    outputs: Iterable[str],
) -> AbstractContextManager[OutputFolder | None]:
    if out is not None:
        return OutputFolder(Path(out), identity(), overwrite, inputs, outputs)
    if overwrite:
        raise InputError("overwrite can't take effect without out")
    return nullcontext()


def _default_settings(detector: Detector, footage: Footage) -> list[Setting]:
    method = "none" if detector.gives_final_boxes else "stable"
    names = [detector.baseline, method]
    if footage.dataset.moving:
        names += [f"{method}+video", f"{method}+video:delay={DEFAULT_DELAY}"]
    elif detector.gives_final_boxes:
        names.append("none+views")
    return [Setting.parse(name) for name in dict.fromkeys(names)]


def _scoring(iou: float, confidence: float | None, matching: str, area: bool) -> Scoring:
    check_confidence(confidence)
    return Scoring(iou, confidence, matching, area)


def _data(data: PathLike | Images) -> Path | Images:
    return Path(data) if isinstance(data, str | os.PathLike) else data


def _joined(values: str | Iterable[object]) -> str:
    return values if isinstance(values, str) else ",".join(map(str, values))
