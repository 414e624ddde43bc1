"""The results of `compare`."""

from collections.abc import Container, Sequence
from pathlib import Path

from ..core.frames import Frame
from ..measures.video import lag
from ..pipeline.settings import Setting
from .examples import most_moved
from .record import Record
from .shakiest import shakiest_object
from .study import Study
from .summary import summarise_runs
from .verdict import decide


def compare(
    study: Study,
    chosen: Sequence[int] | None = None,
    sequences: Container[int] | None = None,
    tuning: Record | None = None,
) -> Record:
    """Sum up a study that has run: all its settings and sequences, or only those given."""
    footage = study.footage
    numbers = {study.settings[n].name: n for n in chosen or range(len(study.settings))}

    def frames(name: str) -> list[Frame]:
        every = study.frames(numbers[name])
        return [frame for frame in every if sequences is None or frame.sequence in sequences]

    def lag_of(name: str, output: list[Frame], confidence: float | None) -> float | None:
        if study.settings[numbers[name]].video is None:
            return 0.0 if any(setting.video is not None for setting in study.settings) else None
        return lag(study.raw_frames(numbers[name]), output, confidence)

    record = study.record() | summarise_runs(
        ((name, frames(name)) for name in numbers),
        study.scoring,
        footage.dataset.classes,
        None if footage.dataset.moving else footage.motion,
        lag_of,
    )
    record |= {"tuning": tuning} if tuning else {}
    record |= decide(record)
    pair, confidence = [next(iter(numbers)), record["shown"]], record["confidence"]
    before, after = map(frames, pair)
    record["examples"] = (
        most_moved(before, after, footage, confidence, study.classes) if study.pictures else []
    )
    if footage.dataset.moving or footage.motion.camera:
        record["shakiest"] = shakiest_object(before, after, confidence)
    record["milliseconds"] = {name: _milliseconds(study, numbers[name], before[0]) for name in pair}
    advised = record["verdict"]["setting"]
    if delay := dict(study.settings[numbers[record["shown"]]].video or ()).get("delay"):
        record["notes"].append(
            f"{record['shown']} looks {delay} frames ahead, so a live camera's boxes would come"
            " that much later."
        )
    record["snippet"] = advised and _snippet(study, study.settings[numbers[advised]])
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
