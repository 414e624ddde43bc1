"""What `score` reads: result files, with or without labels, as frames for the measures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..core.boxes import Array, Size
from ..core.errors import InputError
from ..core.frames import Frame
from ..io.dataset import Clip, Dataset, canonical_name, unnamed_class
from ..io.discover import read_dataset
from ..io.files import first_few, listing
from ..io.labels.mot import read_mot
from ..io.results.coco import CocoResults
from ..io.results.formats import ONE_VIDEO_SUFFIXES, is_coco, open_results
from ..io.results.matching import match_results
from ..io.results.other_readings import better_reading
from ..io.results.reading import ResultFile
from ..io.results.segmentations import with_masks
from ..io.results.timing import frames_at, lower_rate_note, positions_near, sampled_indices
from ..io.results.yolo import yolo_files
from ..io.syntax.mot_rows import NO_VALUE
from ..measures.stability import Scoring
from .classes import Labels, chosen_labels, with_labels
from .options import Names
from .recording import finish_recording

# No track survives this many empty frames, so the rest of a longer gap changes no figure.
_LONGEST_GAP = 100
_MASK_CELLS = 64  # all masks of a file are in memory together
_OTHER_LABEL_FILES = (".json", ".xml", ".yaml", ".yml", ".data")


@dataclass(frozen=True)
class ResultFiles:
    """What `score` measures. `runs` can be used once, and adds to `notes` as it is read.

    Empty frames that change no figure are left out, but the last frame of each sequence is there.
    Without labels, all runs have the same frames. `tracked` and `any_class` are those of `Dataset`.
    """

    runs: Iterable[tuple[str, list[Frame]]]
    classes: tuple[str, ...] | None
    moving: bool
    files: list[Path]
    notes: list[str]
    tracked: bool = True
    any_class: bool = False


def read_result_files(
    truth: Path | None,
    detections: Sequence[Path],
    scoring: Scoring,
    size: Size | None = None,
    only: Names | None = None,
) -> ResultFiles:
    """`size` is that of the pictures, for files whose boxes are fractions of it."""
    names = [path.name for path in detections]
    names = names if len(set(names)) == len(names) else [str(path) for path in detections]
    if len(set(names)) < len(names):
        raise InputError("--detections names a file twice")
    for path in filter(None, [truth, *detections]):
        finish_recording(path if path.is_dir() else path.parent)
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    files = [file for path in detections for file in _files_in(path)]
    if size and not any(map(yolo_files, detections)):
        raise InputError("--size is only for Ultralytics' files, whose boxes are fractions of it")
    notes: list[str] = []
    if truth is None:
        _refuse_matching_options(scoring, "there are no labels to match. Give them with --truth")
        runs = _named(names, _unlabelled_runs(detections, size, only, notes), scoring, notes)
        return ResultFiles(runs, None, True, files, notes)
    dataset = _read_labels(truth)
    notes += dataset.notes
    if not dataset.moving:
        _refuse_matching_options(scoring, f"{truth} labels still images, not video")
        notes.append(f"{truth} has no video ids, so only accuracy can be measured.")
    elif not dataset.tracked:
        _refuse_matching_options(scoring, f"{truth} has no tracks")
    if only is not None and dataset.any_class:
        raise InputError(f"--only cannot take effect, because the objects of {truth} have no class")
    labels = chosen_labels(only, dataset.classes)
    labelled = (
        chosen_frames(_labelled_frames(one, dataset, size, notes), labels) for one in detections
    )
    return ResultFiles(
        _named(names, labelled, scoring, notes),
        dataset.classes,
        dataset.moving,
        [*dataset.label_files, *files],
        notes,
        dataset.tracked,
        dataset.any_class,
    )


def _files_in(path: Path) -> list[Path]:
    return yolo_files(path) or (listing(path, ONE_VIDEO_SUFFIXES) if path.is_dir() else [path])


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


def chosen_frames(frames: list[Frame], labels: Labels) -> list[Frame]:
    if labels is None:
        return frames
    return [
        replace(
            frame,
            truth=frame.truth and with_labels(frame.truth, labels),
            detections=with_labels(frame.detections, labels),
        )
        for frame in frames
    ]


def _labelled_frames(
    path: Path, dataset: Dataset, size: Size | None, notes: list[str]
) -> list[Frame]:
    if is_coco(path):
        coco = CocoResults(path)
        videos = [(one, coco.lists_images, coco.place) for one in coco.placed(dataset, notes)]
    else:
        matched = match_results(path, dataset, size, notes)
        videos = [(one, file.lists_empty_frames, file.place) for file, one in matched]
    frames: list[Frame] = []
    unlisted = 0
    for sequence, (clip, (placed, lists_empty, place)) in enumerate(zip(dataset.clips, videos)):
        positions = sampled_indices(list(placed.values()), lists_empty, len(clip.pictures))
        notes += lower_rate_note(path, positions, len(clip.pictures), "labelled frames")
        unlisted += (len(positions) - len(placed)) * lists_empty
        frames += _with_labels(sequence, clip, placed, positions, place)
    if unlisted:
        notes.append(
            f"{unlisted:,} labelled images are not listed in {path}, so nothing counts as found in"
            " them."
        )
    notes += filter(None, [better_reading(frames, str(path))])
    return frames


def _with_labels(
    sequence: int,
    clip: Clip,
    placed: dict[int, Frame],
    positions: Sequence[int],
    place: Callable[[int], str],
) -> Iterator[Frame]:
    nothing, numbers = Frame(sequence, 0, None), clip.frame_numbers
    for index in positions:
        picture, given = clip.pictures[index], placed.get(index, nothing)
        if picture.truth or len(given.detections) or index == positions[-1]:
            found = with_masks(given.detections, _MASK_CELLS, place)
            time = numbers[index] / clip.rate if clip.rate else given.time
            yield Frame(
                sequence, index, picture.truth, found, 0, picture.size or given.size, time=time
            )


def _unlabelled_runs(
    paths: Sequence[Path], size: Size | None, only: Names | None, notes: list[str]
) -> Iterator[list[Frame]]:
    """Line the files up frame by frame, so that each can be compared with the first."""
    classes: dict[str, int] = {}
    runs = [_read_videos(path, size, classes, notes) for path in paths]
    for path, videos in zip(paths, runs):
        if videos.keys() != runs[0].keys() and not len(videos) == len(runs[0]) == 1:
            raise InputError(
                f"{path}: its videos ({first_few(videos)}) are not those of {paths[0]}"
                f" ({first_few(runs[0])})"
            )
    lined_up: list[list[Frame]] = [[] for _ in runs]
    for sequence, versions in enumerate(zip(*(videos.values() for videos in runs))):
        counted = [_counted_like(versions[0], version) for version in versions]
        given = [frame for frames in counted for frame in frames]
        length = max((frame.index for frame in given), default=0) + 1
        lists_empty = all(file.lists_empty_frames for file, _ in versions)
        indices = sampled_indices(given, lists_empty, length)
        notes += lower_rate_note(paths[0], indices, length)
        used = np.searchsorted(indices, [frame.index for frame in given if len(frame.detections)])
        positions = positions_near(used.tolist(), len(indices), _LONGEST_GAP)
        for run, frames in zip(lined_up, counted):
            filled = zip(positions, frames_at(frames, [indices[n] for n in positions]))
            run += (replace(frame, sequence=sequence, index=n) for n, frame in filled)
    names = {label: name for name, label in classes.items()}
    labels = None
    if only is not None:
        last = max(f.detections.labels.max(initial=0) for run in lined_up for f in run)
        known = [names.get(n, unnamed_class(n)) for n in range(max(last, *names, 0) + 1)]
        labels = chosen_labels(only, known)
    yield from (chosen_frames(frames, labels) for frames in lined_up)


Version = tuple[ResultFile, list[Frame]]  # one video, as one file has it


def _read_videos(
    path: Path, size: Size | None, classes: dict[str, int], notes: list[str]
) -> dict[str, Version]:
    """Read a file, or a folder with a file for each video, in the order of the videos' names."""
    paths = [path]
    if path.is_dir() and not yolo_files(path):
        found = sorted(
            _files_in(path), key=lambda one: ONE_VIDEO_SUFFIXES.index(one.suffix.lower())
        )
        paths = list({one.stem: one for one in reversed(found)}.values())
    videos: dict[str, Version] = {}
    for file in (open_results(one, size) for one in paths):
        notes += file.notes
        labels = _shared_labels(file, classes)
        for clip, frames in zip(file.clips, file.frames):
            for position, frame in enumerate(frames):
                some = frame.detections.with_values(labels=labels[frame.detections.labels])
                frames[position] = frame.with_detections(with_masks(some, _MASK_CELLS, file.place))
            name = file.path.stem if len(paths) > 1 and len(file.clips) == 1 else clip.name
            videos[f"{name} ({len(videos) + 1})" if name in videos else name] = file, frames
    if not videos:
        raise InputError(f"{path}: holds no results")
    return dict(sorted(videos.items()))


def _shared_labels(file: ResultFile, labels: dict[str, int]) -> Array:
    """Give a class the same label in all files: by its name if it has one, or else its number."""
    shared = []
    for name, number in zip(file.classes, file.class_numbers):
        number = 0 if name == NO_VALUE else number
        if number is not None and name in (NO_VALUE, str(number), unnamed_class(number)):
            shared.append(number)
            continue
        if number is None or number in labels.values():
            number = max(labels.values(), default=-1) + 1
        shared.append(labels.setdefault(canonical_name(name), number))
    return np.array(shared, np.int64)


def _counted_like(baseline: Version, version: Version) -> list[Frame]:
    """If the baseline counts frames from 0, so does a file that may and that ends no later."""
    (first_file, first_frames), (file, frames) = baseline, version
    if first_file.first != 0 or file.first_is_certain or not frames or not first_frames:
        return frames
    shift = int(frames[-1].index < first_frames[-1].index)
    return [replace(frame, index=frame.index + shift) for frame in frames]
