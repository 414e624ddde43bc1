"""Choose a data set's split from the names of its files or folders."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from ...core.errors import InputError
from ..files import first_few

Item = TypeVar("Item")

_SPLITS = ("train", "val", "trainval", "minival", "test")
_SPELLINGS = {"valid": "val", "validation": "val", "training": "train", "testing": "test"}


def split_of(name: object) -> str | None:
    """The usual split that a name refers to: `val` for `valid/` or `instances_val2017.json`."""
    return next((word for word in _words(name) if word in _SPLITS), None)


def choose_split(
    items: Sequence[Item], name: Callable[[Item], object], split: str | None, where: Path
) -> tuple[list[Item], list[str]]:
    """The items whose name has this split in it, and notes for the user.

    The default is the validation split, or else the test split, or else all items.
    """
    names = [str(name(item)) for item in items]
    distinct = list(dict.fromkeys(names))
    for choice in [split] if split else ["val", "test"]:
        wanted = f" {' '.join(_words(choice))} "
        chosen = {one for one in distinct if wanted in f" {' '.join(_words(one))} "}
        if chosen:
            others = [one for one in distinct if one not in chosen]
            expected = split or not others or (choice == "val" and all(map(split_of, others)))
            note = f"Only the {choice} split was read, and not {first_few(others)}."
            notes = [] if expected else [f"{note} Choose another split with --split."]
            return [item for item, one in zip(items, names) if one in chosen], notes
    if split:
        known = [one for one in distinct if _words(one)]
        found = f"it has {first_few(known)}" if known else "it has no splits"
        raise InputError(f"--split {split} cannot take effect in {where}: {found}")
    if any(map(split_of, distinct)):
        return list(items), [f"There is no validation split, so {first_few(distinct)} was read."]
    return list(items), []


def _words(name: object) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower()
    joined = re.sub(r"train[-_+ ]val(?![a-z])", "trainval", spaced)
    return [_SPELLINGS.get(word, word) for word in re.findall(r"[^\W\d_]+|\d+", joined)]
