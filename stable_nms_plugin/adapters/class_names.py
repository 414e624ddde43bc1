"""A model's class names, as a list in which each label has its place."""

from collections.abc import Mapping, Sequence

from ..core.errors import InputError
from ..io.dataset import unnamed_class


def names_by_label(names: Mapping[int | str, object] | Sequence[object]) -> list[str]:
    """The keys of a dict are the labels, in whatever order they were written."""
    pairs = list(names.items() if isinstance(names, Mapping) else enumerate(names))
    for key, _ in pairs:
        if not str(key).isdecimal():
            raise InputError(f"the model's class names must be keyed by label, but one has {key!r}")
    named = {int(key): str(name) for key, name in pairs}
    return [named.get(label, unnamed_class(label)) for label in range(max(named, default=-1) + 1)]
