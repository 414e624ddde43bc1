"""What `score` reads: result files, with or without labels, as frames for the measures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Frame
from ..io.dataset import Dataset
from ..io.discover import read_dataset
from ..io.files import first_few, listing
from ..io.labels.mot import read_mot
from ..io.results.clips import ResultVideo, frames_near, is_json, open_results
from ..io.results.coco import CocoResults
from ..io.results.mot import TABLE_SUFFIXES, match_mot_results
from ..io.syntax.mot_rows import NO_VALUE
from ..measures.stability import Scoring

# No track survives this many empty frames, so the rest of a longer gap changes no figure.
_LONGEST_GAP = 100
_OTHER_LABEL_FILES = (".json", ".xml", ".yaml", ".yml", ".data")


@dataclass(frozen=True)
class ResultFiles:
    """What `score` measures. `runs` can be used once, and adds to `notes` as it is read.

    Empty frames that change no figure are left out, but the last frame of each sequence is there.
    Without labels, all runs have the same frames.
    """

    runs: Iterable[tuple[str, list[Frame]]]
    classes: tuple[str, ...] | None
    moving: bool
    files: list[Path]
    notes: list[str]


def read_result_files(
    truth: Path | None, detections: Sequence[Path], scoring: Scoring
) -> ResultFiles:
    names = [path.name for path in detections]
    names = names if len(set(names)) == len(names) else [str(path) for path in detections]
    if len(set(names)) < len(names):
        raise InputError("--detections names a file twice")
    for path in filter(None, [truth, *detections]):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    files = [file for path in detections for file in _files_in(path)]
    notes: list[str] = []
    if truth is None:
        _refuse_matching_options(scoring, "there are no labels to match. Give them with --truth")
        runs, classes, moving = _unlabelled_runs(detections, notes), None, True
    else:
        dataset = _read_labels(truth)
        runs = (_labelled_frames(path, dataset, notes) for path in detections)
        classes, moving, files = dataset.classes, dataset.moving, [*dataset.label_files, *files]
        notes += dataset.notes
        if not moving:
            _refuse_matching_options(scoring, f"{truth} labels still images, not video")
            notes.append(f"{truth} has no video ids, so only accuracy can be measured.")
    return ResultFiles(_named(names, runs, scoring, notes), classes, moving, files, notes)


def _files_in(path: Path) -> list[Path]:
    return listing(path, TABLE_SUFFIXES) if path.is_dir() else [path]


def _refuse_matching_options(scoring: Scoring, reason: str) -> None:
    options = {"--iou": "iou_threshold", "--matching": "matching", "--area": "area"}
    for option, name in options.items():
        if getattr(scoring, name) != getattr(Scoring(), name):
            raise InputError(
                f"{option} only changes the stability error, which cannot be measured because"
                f" {reason}"
            )


def _read_labels(path: Path) -> Dataset:
    is_table = path.is_file() and path.suffix.lower() not in _OTHER_LABEL_FILES
    dataset = read_mot(path, [path]) if is_table else read_dataset(path)
    if dataset.classes is None:
        raise InputError(f"{path}: has no labels. Leave out --truth to measure without them")
    dataset.check_objects()
    return dataset


def _named(
    names: list[str], runs: Iterator[list[Frame]], scoring: Scoring, notes: list[str]
) -> Iterator[tuple[str, list[Frame]]]:
    for name in names:
        frames = next(runs)
        best = max((f.detections.scores.max() for f in frames if len(f.detections)), default=None)
        if best is None:
            notes.append(f"{name} has no detections to score.")
        elif scoring.score_threshold is not None and best < scoring.score_threshold:
            notes.append(
                f"No detection in {name} reaches --confidence {scoring.score_threshold:g}."
                f" Its highest score is {best:g}."
            )
        yield name, frames
        del frames  # so that two files are never in memory together


def _labelled_frames(path: Path, dataset: Dataset, notes: list[str]) -> list[Frame]:
    if is_json(path):
        clips = CocoResults(path).match(dataset, notes)
        found = [{index: one for index, one in enumerate(clip) if len(one)} for clip in clips]
    else:
        found = match_mot_results(path, dataset, notes)
    nothing = Detections.none()
    return [
        Frame(sequence, index, picture.truth, detections.get(index, nothing))
        for sequence, (clip, detections) in enumerate(zip(dataset.clips, found))
        for index, picture in enumerate(clip.pictures)
        if picture.truth or index in detections or index == len(clip.pictures) - 1
    ]


def _unlabelled_runs(paths: Sequence[Path], notes: list[str]) -> Iterator[list[Frame]]:
    """Line the files up frame by frame, so that each can be compared with the first."""
    classes: dict[str, int] = {}
    runs = [_read_videos(path, classes, notes) for path in paths]
    for path, videos in zip(paths, runs):
        names = [[video.name for video in run] for run in (videos, runs[0])]
        if names[0] != names[1] and not len(videos) == len(runs[0]) == 1:
            raise InputError(
                f"{path}: its videos ({first_few(names[0])}) are not those of {paths[0]}"
                f" ({first_few(names[1])})"
            )
    frames: list[list[Frame]] = [[] for _ in runs]
    nothing = Detections.none()
    for sequence, versions in enumerate(zip(*runs)):
        videos = [_counted_like(versions[0], video) for video in versions]
        used = {index for video in videos for index in video.frames}
        indices = frames_near(used, max(video.length for video in videos), _LONGEST_GAP)
        for run, video in zip(frames, videos):
            run += (Frame(sequence, n, None, video.frames.get(n, nothing)) for n in indices)
    yield from frames


def _read_videos(path: Path, classes: dict[str, int], notes: list[str]) -> list[ResultVideo]:
    """Read a file or a folder of files. `classes` gives a class the same label in all files."""
    videos = []
    for file in map(open_results, _files_in(path)):
        notes += file.notes
        names = ["0" if name == NO_VALUE else name for name in file.classes]
        labels = np.array([classes.setdefault(name, len(classes)) for name in names], np.int64)
        for video in file.videos:
            frames = {n: d.with_values(labels=labels[d.labels]) for n, d in video.frames.items()}
            videos.append(replace(video, frames=frames))
    if not videos:
        raise InputError(f"{path}: holds no results")
    return sorted(videos, key=lambda video: video.name)


def _counted_like(baseline: ResultVideo, video: ResultVideo) -> ResultVideo:
    """If the baseline counts frames from 0, so does a file that ends no later than it."""
    if (baseline.first, video.first) != (0, 1) or video.length >= baseline.length:
        return video
    frames = {index + 1: detections for index, detections in video.frames.items()}
    return replace(video, frames=frames, length=video.length + 1, first=0)
