"""`--only`: the classes that the user wants."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TypeVar

import numpy as np

from ..core.boxes import Array
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.frames import Truth
from ..io.dataset import canonical_name
from ..io.files import first_few

Boxes = TypeVar("Boxes", Detections, Truth)
#: The labels to keep, or None for all.
Labels = tuple[int, ...] | None


def with_labels(boxes: Boxes, labels: Labels) -> Boxes:
    return boxes if labels is None else boxes[has_label(boxes, labels)]


def has_label(boxes: Detections | Truth, labels: Labels) -> Array:
    return np.ones(len(boxes), bool) if labels is None else np.isin(boxes.labels, labels)


def chosen_labels(
    only: str | int | Iterable[str | int] | None, classes: Sequence[str] | None
) -> Labels:
    if only is None:
        return None
    words = (
        only if isinstance(only, Iterable) and not isinstance(only, str) else str(only).split(",")
    )
    labels = {label for word in words for label in _labels_called(str(word).strip(), classes)}
    if not labels:
        raise InputError("--only must name at least one class")
    return tuple(sorted(labels))


def _labels_called(word: str, classes: Sequence[str] | None) -> list[int]:
    names = [canonical_name(name) for name in classes or ()]
    if labels := [label for label, name in enumerate(names) if name == canonical_name(word)]:
        return labels
    if word.isdecimal() and (classes is None or int(word) < len(classes)):
        return [int(word)]
    if classes is None:
        raise InputError(
            f"--only {word}: the classes have no names. Give label numbers, or name a detector's"
            " classes with --classes"
        )
    similar = get_close_matches(word, classes, 1)
    hint = f"Did you mean {similar[0]}?" if similar else f"The classes are {first_few(classes)}"
    raise InputError(f"--only: there is no class {word!r}. {hint}")
