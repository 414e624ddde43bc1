"""Write a study's results, report and videos to its folder."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from ..analysis.record import Record
from ..analysis.reopening import explaining_damage, read_record
from ..analysis.study import Study
from ..core.boxes import Array
from ..core.detections import Detections
from ..core.frames import Frame, by_sequence
from ..report.clip import zoomed_clip
from ..report.colours import AFTER, BEFORE
from ..report.output import report_files
from ..report.render import render
from ..storage.folder import OutputFolder
from ..storage.format import command_of

COMPARISON_VIDEO = "comparison.mp4"


def publish(record: Record, folder: OutputFolder) -> None:
    folder.write("results.json", json.dumps(record, allow_nan=False).encode())
    for name, content in report_files(record).items():
        folder.write(name, content)
    folder.publish()
    folder.parts.keep_only({name.partition("-")[0] for name in record.get("parts", [])})


def remake_report(path: Path) -> Record:
    """Write the report again from `results.json`, which stays as it is."""
    with explaining_damage(path):
        record = read_record(path)
        files = report_files(record)
    with OutputFolder(path, command_of(record)) as folder:
        folder.begin(folder.written["identity"], outputs=files)
        for name, content in files.items():
            folder.write(name, content)
        folder.publish()
    return record


def add_clip(study: Study, record: Record) -> None:
    """Put the clip of the shakiest object into the record, so that the report needs no pixels."""
    if not (shakiest := record.get("shakiest")):
        return
    if not find_spec("av"):
        record["notes"].append("The report has no clip, because that needs PyAV: pip install av")
        return
    sequence, indices = shakiest["sequence"], set(shakiest["frames"])
    sides = [
        [f for f in study.frames_of(name) if f.sequence == sequence and f.index in indices]
        for name, _ in _sides(record)
    ]
    frames, rate = _with_pixels(study, sides, record["confidence"]), study.footage.rate(sequence)
    clip = zoomed_clip(frames, _sides(record), shakiest["boxes"][0], study.classes, rate)
    record["clip"] = base64.b64encode(clip).decode()


def render_comparison(study: Study, record: Record, folder: OutputFolder) -> None:
    sides = [study.frames_of(name) for name, _ in _sides(record)]
    frames = _with_pixels(study, sides, record["confidence"])
    rate = study.footage.rate(sides[0][0].sequence)
    render(folder.stage(COMPARISON_VIDEO), frames, _sides(record), study.classes, rate)


def _sides(record: Record) -> list[tuple[str, str]]:
    return [(record["runs"][0]["name"], BEFORE), (record["shown"], AFTER)]


def _with_pixels(
    study: Study, sides: Iterable[Sequence[Frame]], confidence: float | None
) -> Iterator[tuple[Array, list[Detections]]]:
    for videos in zip(*map(by_sequence, sides)):
        images = study.footage.images(videos[0][0].sequence, [frame.index for frame in videos[0]])
        for *frames, pixels in zip(*videos, images):
            yield pixels, [frame.detections.at_least(confidence) for frame in frames]
