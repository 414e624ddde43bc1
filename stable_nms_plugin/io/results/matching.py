"""How results whose frames are numbered line up with the sequences, frames and classes of labels.

Programs disagree on whether frames and classes count from 0 or from 1, and a file does not always
show which it does. Then the overlap with the labels decides, and a note tells the user.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from ...core.boxes import Array, Size
from ...core.errors import InputError
from ...core.frames import Frame, Role, Truth
from ...core.overlap import overlaps
from ..dataset import Clip, Dataset
from ..files import first_few
from ..labels.mot import PUBLIC_DETECTORS, video_name
from ..syntax.mot_rows import NO_VALUE
from .formats import ONE_VIDEO_SUFFIXES, open_results
from .joining import join_names
from .reading import ResultFile, with_rows
from .yolo import YoloResults, yolo_files

_SAMPLE_FRAMES = 500
_SAME_OBJECT = 0.5


def match_results(
    path: Path, dataset: Dataset, size: Size | None, notes: list[str]
) -> list[tuple[ResultFile, dict[int, Frame]]]:
    """For each clip, its file and the frames that this mentions, by their position in the clip."""
    sequences = _sequences(path, dataset, size, notes)
    notes += (note for file in dict.fromkeys(s.file for s in sequences) for note in file.notes)
    shown = {sequence.file.first for sequence in sequences if sequence.shows_first_frame}
    for sequence in (one for one in sequences if not one.shows_first_frame):
        # The files of one folder come from one program, so they count alike.
        first = min(shown) if len(shown) == 1 else sequence.fit_first_frame(notes)
        sequence.shift = sequence.file.first - first
    labels = _class_labels(path, sequences, dataset, notes)
    return [(sequence.file, sequence.placed(labels, notes)) for sequence in sequences]


def _sequences(
    path: Path, dataset: Dataset, size: Size | None, notes: list[str]
) -> list["_Sequence"]:
    if yolo_files(path):
        file: ResultFile = YoloResults(path, size, dataset)
    elif not dataset.moving:
        raise InputError(
            f"{path}: holds the frames of a video, but {dataset.path} labels still images."
            " Give COCO-style results instead"
        )
    elif path.is_dir():
        files = map(open_results, _files_for(path, dataset.clips, notes))
        return [_paired(file, [clip], notes)[0] for file, clip in zip(files, dataset.clips)]
    else:
        file = open_results(path)
    return _paired(file, dataset.clips, notes)


def _paired(file: ResultFile, clips: list[Clip], notes: list[str]) -> list["_Sequence"]:
    """Find each clip's video in the file. A lone pair needs no matching names."""
    if len(file.clips) == len(clips) and all(a is b for a, b in zip(file.clips, clips)):
        return [_Sequence(file, *pair, notes) for pair in zip(file.frames, clips)]
    if len(file.clips) == 1:
        if len(clips) > 1:
            raise InputError(
                f"{file.path}: the labels have {len(clips)} sequences, so give a folder with one"
                f" result file for each, such as {clips[0].name}.txt"
            )
        return [_Sequence(file, file.frames[0], clips[0], notes)]
    names = [clip.name for clip in file.clips]
    found = join_names([clip.name for clip in clips], list(map(PurePosixPath, names)))
    if None in found:
        raise InputError(
            f"{file.path}: has no video {clips[found.index(None)].name}, only {first_few(names)}"
        )
    return [_Sequence(file, file.frames[n or 0], clip, notes) for n, clip in zip(found, clips)]


class _Sequence:
    """One video's results and its labels. `shift` is added to the index of each frame."""

    def __init__(self, file: ResultFile, frames: list[Frame], clip: Clip, notes: list[str]) -> None:
        self.file, self.clip, self.shift = file, clip, 0
        self._listed, self.frames = frames, list(with_rows(frames))
        in_fractions = self.frames and all(f.detections.boxes.max() < 1.001 for f in self.frames)
        if in_fractions and max(p.truth.boxes.max() if p.truth else 0 for p in clip.pictures) > 2:
            raise InputError(
                f"{file.path}: its boxes are fractions of the picture's size, but the labels are"
                " in pixels. Multiply them by the picture's width and height"
            )
        numbers = clip.frame_numbers
        indices = {frame.index for frame in self.frames}
        self.length, last = numbers[-1] + 1, max(indices, default=0)
        self.has_every_frame = len(numbers) == self.length
        if not self.has_every_frame and last < len(numbers) and _miss(indices, numbers):
            notes.append(
                f"The frames of {file.path} do not have the numbers of the labelled pictures, so"
                " they were taken to count those pictures in order."
            )
            numbers = list(range(len(numbers)))
        self.positions = np.full(self.length, -1)
        self.positions[numbers] = np.arange(len(numbers))
        reaches_end = bool(indices) and last + 1 >= self.length and self.has_every_frame
        self.shows_first_frame = file.first_is_certain or reaches_end

    def fit_first_frame(self, notes: list[str]) -> int:
        """Count from 1, as MOT does, unless the boxes clearly fit better when counted from 0."""
        misfits = []
        for (zero, _, _), (one, _, _) in zip(self.nearest_labels(1), self.nearest_labels(0)):
            found = np.maximum(zero, one) >= _SAME_OBJECT
            if found.any():
                misfits.append([1 - zero[found].mean(), 1 - one[found].mean()])
        if not misfits:
            return 1
        from_zero, from_one = np.transpose(misfits)
        if _clearly_lower(from_one, from_zero):
            return 1
        doubt = f"{self.file.path} does not show whether its frames count from 0 or from 1."
        if _clearly_lower(from_zero, from_one):
            notes.append(f"{doubt} They were counted from 0, which fits the labels clearly better.")
            return 0
        notes.append(
            f"{doubt} They were counted from 1, as in MOT. If that is wrong, add 1 to them."
        )
        return 1

    def nearest_labels(self, shift: int) -> Iterator[tuple[Array, Array, Array]]:
        """In a sample of frames: each row's highest IoU, that object's label, and its class."""
        for frame in self.frames[:: len(self.frames) // _SAMPLE_FRAMES + 1]:
            found, position = frame.detections, self._position(frame.index + shift)
            truth = self.clip.pictures[position].truth if position >= 0 else None
            objects = Truth.of([]) if truth is None else truth.objects
            overlap = overlaps(Truth.of(found.boxes), Truth.of(objects.boxes))
            overlap = np.column_stack([np.zeros(len(overlap)), overlap])
            yield overlap.max(1), np.append(-1, objects.labels)[overlap.argmax(1)], found.labels

    def placed(self, labels: dict[str, int], notes: list[str]) -> dict[int, Frame]:
        file = self.file
        outside = [f for f in self.frames if self._position(f.index + self.shift) < 0]
        if outside and self.has_every_frame:
            raise InputError(
                f"{file.place(outside[0].detections.rows[0])}: frame"
                f" {outside[0].index + file.first} is past the end of the video, which has"
                f" {self.length} frames according to its labels"
            )
        if outside:
            notes.append(f"{file.path}: its rows in frames that are not labelled are not scored.")
        numbers = np.array([labels.get(name, -1) for name in file.classes], np.int32)
        placed = {}
        for frame in self._listed:
            if (position := self._position(frame.index + self.shift)) >= 0:
                found = frame.detections.with_values(labels=numbers[frame.detections.labels])
                found = found[found.labels >= 0] if (numbers < 0).any() else found
                placed[position] = replace(frame, index=position, detections=found)
        return placed

    def _position(self, frame: int) -> int:
        return int(self.positions[frame]) if 0 <= frame < self.length else -1


def _miss(indices: set[int], numbers: list[int]) -> bool:
    """Whether some results miss the labelled frames, counted from 0 and from 1 alike."""
    known = set(numbers)
    return all({index + shift for index in indices} - known for shift in (0, 1))


def _clearly_lower(these: Array, those: Array) -> bool:
    """Whether one series of errors is a fraction of another, or lower by four standard errors."""
    gain = those - these
    steadily = len(gain) >= 20 and gain.mean() > 4 * gain.std() / np.sqrt(len(gain))
    return bool(steadily or these.sum() < those.sum() / 4)


def _files_for(path: Path, clips: list[Clip], notes: list[str]) -> list[Path]:
    """The result file of each clip in this folder."""
    files, chosen = [], []
    for clip in clips:
        video = video_name(clip.name)
        names = dict.fromkeys([clip.name, video, Path(video).stem])
        names |= dict.fromkeys(video + detector for detector in PUBLIC_DETECTORS)
        present = [f for n in names for s in ONE_VIDEO_SUFFIXES if (f := path / (n + s)).is_file()]
        if not present:
            raise InputError(f"{path}: has no {clip.name}.txt with the results of that sequence")
        files.append(present[0])
        chosen += [present[0].name] * (len(present) > 1)
    if chosen:
        notes.append(
            f"{path} has several result files for one video. Only {first_few(chosen)} were scored."
            " To score the others, put them in a folder of their own."
        )
    return files


def _class_labels(
    path: Path, sequences: list[_Sequence], dataset: Dataset, notes: list[str]
) -> dict[str, int]:
    """The data set's label for each class in the results, or -1 for one that it does not have."""
    classes = dataset.classes or ()
    names = sorted({name for s in sequences if s.frames for name in s.file.classes})
    if dataset.any_class:
        return dict.fromkeys(names, 0)
    given = [name for name in names if name != NO_VALUE]
    labels = {NO_VALUE: _only_label(path, dataset) if NO_VALUE in names else -1}
    if not given:
        return labels
    numbered = all(name.isdecimal() for name in given)
    if numbered:
        labels |= _best_numbering(path, given, sequences, dataset)
    else:
        labels |= dict(zip(given, dataset.label_numbers(given).tolist()))
    scored = [f"{name} is {classes[labels[name]]}" for name in given if labels[name] >= 0]
    others = [name for name in given if labels[name] < 0]
    if not scored:
        raise InputError(
            f"{path}: none of its classes ({first_few(given)}) is among those of the labels"
            f" ({first_few(classes)}). Write the labels' class names in its class column, or -1 if"
            " the labels have only one class"
        )
    if numbered and len(given) + len(classes) > 2:
        notes.append(f"In {path}, class {first_few(scored)}.")
    if others:
        notes.append(
            f"{path} has classes that the labels do not have ({first_few(others)})."
            " Their rows are not scored."
        )
    return labels


def _only_label(path: Path, dataset: Dataset) -> int:
    classes = dataset.classes or ()
    if len(classes) == 1:
        return 0
    truths = [p.truth for clip in dataset.clips for p in clip.pictures if p.truth]
    used = np.unique(np.concatenate([truth.labels[truth.roles == Role.OBJECT] for truth in truths]))
    if len(used) > 1:
        raise InputError(
            f"{path}: does not say which class each row is, and the labels have several"
            f" ({first_few(classes[label] for label in used)}). Add the class's name or number"
            " as the eighth column"
        )
    return int(used[0])


def _best_numbering(
    path: Path, names: list[str], sequences: list[_Sequence], dataset: Dataset
) -> dict[str, int]:
    """Read class numbers as COCO's ids, from 1 or from 0, whichever agrees most with the labels."""
    count = len(dataset.classes or ())
    orders = [dataset.class_ids] if dataset.class_ids else []
    orders += [dataset.classes] if dataset.classes and set(names) <= set(dataset.classes) else []
    orders += [tuple(map(str, range(s, s + count))) for s in ((0,) if "0" in names else (1, 0))]
    numberings = [{name: o.index(name) if name in o else -1 for name in names} for o in orders]
    if count == 1:  # a detector's class 0 is its person, and so is MOT's class 1
        return next((n for n in numberings if 0 in n.values()), numberings[0])
    pairs = [
        (sequence.file.classes[code], label)
        for sequence in sequences
        for overlap, labels, codes in sequence.nearest_labels(sequence.shift)
        for label, code in zip(labels[overlap >= _SAME_OBJECT], codes[overlap >= _SAME_OBJECT])
    ]
    votes = [sum(numbering.get(name) == label for name, label in pairs) for numbering in numberings]
    if max(votes) < len(pairs) / 2:
        raise InputError(
            f"{path}: its class numbers ({first_few(names)}) do not follow the order of the labels'"
            f" classes ({first_few(dataset.classes or ())}), counted from 0 or from 1. Write class"
            " names in its class column, or give COCO-style results with a list of categories"
        )
    return numberings[int(np.argmax(votes))]
