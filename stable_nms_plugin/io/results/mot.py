"""Results in MOT or CSV files, and how their sequences, frames and classes line up with labels.

Programs disagree on whether frames and classes count from 0 or from 1, and a file does not always
show which it does. Then the overlap with the labels decides, and a note tells the user.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...core.boxes import Array
from ...core.detections import Detections
from ...core.errors import InputError
from ...core.frames import Frame, Role, Truth
from ...core.overlap import overlaps
from ..dataset import Clip, Dataset
from ..files import first_few
from ..labels.mot import PUBLIC_DETECTORS, video_name
from ..syntax import origins
from ..syntax.mot_rows import NO_VALUE, MotRows
from .writing import SCORE_DECIMALS, Writer, corner_and_size, ids_of, labels_of, rounded

TABLE_SUFFIXES = (".txt", ".csv", ".tsv")
_SAMPLE_FRAMES = 500
_SAME_OBJECT = 0.5


class MotWriter(Writer):
    """A row is `frame, id, left, top, width, height, score, label, -1, -1`."""

    suffix = ".txt"

    def add(self, frame: Frame) -> None:
        found, number = frame.detections, frame.index + origins.MOT.frame
        boxes = corner_and_size(found.boxes.astype(np.float64) + origins.MOT.pixel)
        self._file.writelines(
            f"{number},{-1 if track is None else track},{x},{y},{w},{h},{score},{label},-1,-1\n"
            for track, (x, y, w, h), score, label in zip(
                ids_of(found), boxes, rounded(found.scores, SCORE_DECIMALS), labels_of(found)
            )
        )


def match_mot_results(
    path: Path, dataset: Dataset, notes: list[str]
) -> list[dict[int, Detections]]:
    """For each clip, the detections of the pictures that have any, by the picture's position."""
    if not dataset.moving:
        raise InputError(
            f"{path}: MOT rows are frames of a video, but {dataset.path} labels still images."
            " Give COCO-style results instead"
        )
    sequences = [
        _Sequence(read_mot_results(file), clip)
        for file, clip in zip(_result_files(path, dataset.clips, notes), dataset.clips)
    ]
    shown = {sequence.first for sequence in sequences if sequence.first is not None}
    for sequence in sequences:
        if sequence.first is None:
            # The files of one folder come from one program, so they count alike.
            sequence.first = min(shown) if len(shown) == 1 else sequence.fit_first_frame(notes)
    labels = _class_labels(path, sequences, dataset, notes)
    return [sequence.detections(labels, notes) for sequence in sequences]


def read_mot_results(path: Path) -> MotRows:
    """Read a result file, and refuse one whose columns cannot mean what their positions say."""
    rows = MotRows(path)
    if len(rows) and not (rows.boxes[:, 2:] > rows.boxes[:, :2]).all(1).any():
        raise InputError(
            f"{path}: every box has a width or height that is zero or negative. Columns 3 to 6"
            " must be left, top, width and height, unless a header names them"
        )
    if fractions := [name for name in rows.class_names if re.fullmatch(r"-?\d+\.\d+", name)]:
        if (rows.scores == rows.scores.round()).all():
            raise InputError(
                f"{path}: cannot tell which column is the score. The seventh has whole numbers,"
                f" and the class column has {fractions[0]}. Add a header that names the columns,"
                " such as frame,id,left,top,width,height,class,score"
            )
        rows.drop_classes()
    return rows


class _Sequence:
    """One result file and the labels of its video. `first` is the number of its first frame."""

    def __init__(self, rows: MotRows, clip: Clip) -> None:
        self.rows, self.clip = rows, clip
        if len(rows) and rows.boxes.max() < 1 and max(_reach(p.truth) for p in clip.pictures) > 2:
            raise InputError(
                f"{rows.path}: its boxes are fractions of the picture's size, but the labels are"
                " in pixels. Multiply them by the picture's width and height"
            )
        numbers = clip.frame_numbers
        self.length = numbers[-1] + 1
        self.positions = np.full(self.length, -1)
        self.positions[numbers] = np.arange(len(numbers))
        self.has_every_frame = len(numbers) == self.length
        self.first: int | None = None
        if len(rows) and rows.frames[0] == 0:
            self.first = 0
        elif len(rows) and rows.frames[-1] >= self.length and self.has_every_frame:
            self.first = 1

    def fit_first_frame(self, notes: list[str]) -> int:
        """Count from 1, as MOT does, unless the boxes clearly fit better when counted from 0."""
        misfits = []
        for (zero, _, _), (one, _, _) in zip(self.nearest_labels(0), self.nearest_labels(1)):
            found = np.maximum(zero, one) >= _SAME_OBJECT
            if found.any():
                misfits.append([1 - zero[found].mean(), 1 - one[found].mean()])
        if not misfits:
            return 1
        from_zero, from_one = np.transpose(misfits)
        if _clearly_lower(from_one, from_zero):
            return 1
        doubt = f"{self.rows.path} does not show whether its frames count from 0 or from 1."
        if _clearly_lower(from_zero, from_one):
            notes.append(f"{doubt} They were counted from 0, which fits the labels clearly better.")
            return 0
        notes.append(
            f"{doubt} They were counted from 1, as in MOT. If that is wrong, add 1 to them."
        )
        return 1

    def nearest_labels(self, first: int) -> Iterator[tuple[Array, Array, Array]]:
        """In a sample of frames: each row's highest IoU, that object's label, and its class."""
        frames = list(self.rows.by_frame())
        for frame, part in frames[:: len(frames) // _SAMPLE_FRAMES + 1]:
            position = self._position(frame - first)
            truth = self.clip.pictures[position].truth if position >= 0 else None
            objects = Truth.of([]) if truth is None else truth.objects
            overlap = overlaps(Truth.of(self.rows.boxes[part]), Truth.of(objects.boxes))
            overlap = np.column_stack([np.zeros(len(overlap)), overlap])
            yield (
                overlap.max(1),
                np.append(-1, objects.labels)[overlap.argmax(1)],
                self.rows.classes[part],
            )

    def detections(self, labels: dict[str, int], notes: list[str]) -> dict[int, Detections]:
        rows, first = self.rows, self.first or 0
        late = np.flatnonzero(rows.frames - first >= self.length)
        if len(late) and self.has_every_frame:
            raise InputError(
                f"{rows.place(late[0])}: frame {rows.frames[late[0]]} is past the end of the"
                f" video, which has {self.length} frames according to its labels"
            )
        numbers = np.array([labels[name] for name in rows.class_names], np.int32)[rows.classes]
        everything = Detections(rows.boxes, rows.scores, numbers)
        found = {self._position(frame - first): everything[part] for frame, part in rows.by_frame()}
        if found.pop(-1, None) is not None:
            notes.append(f"{rows.path}: its rows in frames that are not labelled are not scored.")
        if (numbers < 0).any():
            return {position: one[one.labels >= 0] for position, one in found.items()}
        return found

    def _position(self, frame: int) -> int:
        return int(self.positions[frame]) if 0 <= frame < self.length else -1


def _clearly_lower(these: Array, those: Array) -> bool:
    """Whether one series of errors is a fraction of another, or lower by four standard errors."""
    gain = those - these
    steadily = len(gain) >= 20 and gain.mean() > 4 * gain.std() / np.sqrt(len(gain))
    return bool(steadily or these.sum() < those.sum() / 4)


def _reach(truth: Truth | None) -> float:
    return truth.boxes.max() if truth else 0


def _result_files(path: Path, clips: list[Clip], notes: list[str]) -> list[Path]:
    if not path.is_dir():
        if len(clips) > 1:
            raise InputError(
                f"{path}: the labels have {len(clips)} sequences, so give a folder with one result"
                f" file for each, such as {clips[0].name}.txt"
            )
        return [path]
    files, chosen = [], []
    for clip in clips:
        video = video_name(clip.name)
        names = dict.fromkeys([clip.name, video, Path(video).stem])
        names |= dict.fromkeys(video + detector for detector in PUBLIC_DETECTORS)
        present = [f for n in names for s in TABLE_SUFFIXES if (f := path / (n + s)).is_file()]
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
    names = sorted({name for s in sequences if len(s.rows) for name in s.rows.class_names})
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
    orders += [tuple(map(str, range(s, s + count))) for s in ((0,) if "0" in names else (1, 0))]
    numberings = [{name: o.index(name) if name in o else -1 for name in names} for o in orders]
    if count == 1:  # a detector's class 0 is its person, and so is MOT's class 1
        return next((n for n in numberings if 0 in n.values()), numberings[0])
    pairs = [
        (sequence.rows.class_names[code], label)
        for sequence in sequences
        for overlap, labels, codes in sequence.nearest_labels(sequence.first or 0)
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
