"""The results of `compare`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.frames import Frame
from ..io.results.other_readings import better_reading
from ..measures.sums import figure_of
from ..pipeline.settings import Setting
from .examples import dropped_boxes, most_moved
from .record import Record, Steadying, Tuning, figure
from .shakiest import shakiest_object
from .study import Study
from .summary import Material, summarise_runs
from .verdict import decide
from .video_figures import against_input, against_labelled_masks


def compare(
    study: Study,
    chosen: Sequence[int] | None = None,
    counts: Callable[[Frame], bool] | None = None,
    tuning: Tuning | None = None,
) -> Record:
    """Sum up a study that has run: all its settings and frames, or only those given."""
    footage, dataset = study.footage, study.footage.dataset
    numbers = {study.settings[n].name: n for n in chosen or range(len(study.settings))}
    motion = None if dataset.moving else footage.motion
    material = Material(dataset.classes, dataset.moving, dataset.tracked, motion)

    def frames(name: str) -> list[Frame]:
        return list(filter(counts, study.frames(numbers[name])))

    def steadying(name: str, output: list[Frame], confidence: float | None) -> Steadying:
        number, figures = numbers[name], Steadying()
        if study.settings[number].video is not None:
            raw = list(filter(counts, study.raw_frames(number)))
            figures = against_input(raw, output, confidence, same_rows=study.labels is None)
        elif any(setting.video is not None for setting in study.settings):
            figures = {"lag": 0.0, "stray": 0.0}
        if dataset.moving:
            figures.update(against_labelled_masks(output, confidence, dataset.any_class))
            if counts is None:  # it was measured on the whole of the footage
                figures["mask_jitter"] = figure_of(study.pixel_sums[number], "mask_jitter")
                figures["still_moves"] = figure_of(study.pixel_sums[number], "still_moves")
        return figures

    runs = ((name, frames(name)) for name in numbers)
    summary = summarise_runs(runs, study.scoring, material, steadying)
    record: Record = {**study.record(), **summary, **decide(summary["runs"], tuning)}
    if tuning:
        record["tuning"] = tuning
    pair, confidence = [next(iter(numbers)), record["shown"]], record["confidence"]
    before, after = map(frames, pair)
    if dataset.moving and footage.labelled:
        record["notes"] += filter(None, [better_reading(before, pair[0], conventions=False)])
    record["examples"] = []
    if study.pictures:
        record["examples"] = most_moved(before, after, footage, confidence, study.classes)
        if figure(record["runs"][0], "lost") is not None:
            record["dropped"] = dropped_boxes(before, after, footage, confidence, study.classes)
    if material.is_filmed:
        record["shakiest"] = shakiest_object(before, after, confidence)
    record["milliseconds"] = {name: _milliseconds(study, numbers[name], before[0]) for name in pair}
    shown = study.settings[numbers[record["shown"]]]
    if delay := dict(shown.video or ()).get("delay"):
        record["notes"].append(
            f"{shown.name} looks {delay} frames ahead, so a live camera's boxes would come"
            " that much later."
        )
    record["snippet"] = _snippet(study, shown) if record["verdict"]["setting"] else None
    return record


def _milliseconds(study: Study, number: int, frame: Frame) -> float:
    """What a frame takes under one setting alone. A study shares work, so it is timed apart."""
    setting = study.settings[number]
    seconds = study.detector.seconds_per_frame(study.footage.pixels(frame), setting)
    return 1000 * (seconds + study.stabiliser_seconds.get(number, 0))


def _snippet(study: Study, setting: Setting) -> str | None:
    if setting.video is None and (lines := study.detector.snippet(setting)):
        return lines
    dataset = study.footage.dataset
    video = next((clip.video for clip in dataset.clips if clip.video), None) or Path("video.mp4")
    return (
        "from stable_nms_plugin import steady\n\n"
        f"frames = {str(video)!r}  # or any iterable of RGB images, such as a camera's\n"
        f"for detections in steady({study.given.as_arguments('frames')}, nms={setting.name!r}):\n"
        "    print(detections.boxes, detections.scores, detections.labels)"
    )
