"""Find the images that a label file names, which may have been written on another machine."""

from collections.abc import Iterator, Sequence
from os.path import isfile
from pathlib import Path, PurePosixPath
from unicodedata import normalize

_SAMPLE = 20


def locate(names: Sequence[str], places: Sequence[Path]) -> list[Path]:
    """The path of each name, in the first of the places that holds any of the first names.

    If none does, folders are dropped from the start of the names, for as long as the names stay
    distinct. If that fails too, the paths are in the first place, and do not exist.
    """
    paths = [PurePosixPath(name.replace("\\", "/")) for name in names]
    for tails in _ever_shorter(paths):
        for place in places:
            # Path.is_file would raise for a path into another user's home folder.
            if any(map(isfile, (_as_stored(place, tail) for tail in tails[:_SAMPLE]))):
                return [_as_stored(place, tail) for tail in tails]
    return [places[0] / path for path in paths]


def _as_stored(place: Path, name: PurePosixPath) -> Path:
    """macOS stores "ü" as two characters and other systems as one, so both are tried."""
    if str(name).isascii():
        return place / name
    spellings = [place / name, *(place / normalize(form, str(name)) for form in ("NFC", "NFD"))]
    return next(filter(isfile, spellings), place / name)


def _ever_shorter(paths: list[PurePosixPath]) -> Iterator[list[PurePosixPath]]:
    yield paths
    count = len(set(paths))
    for length in range(max((len(path.parts) for path in paths), default=0) - 1, 0, -1):
        tails = [PurePosixPath(*path.parts[-length:]) for path in paths]
        if len(set(tails)) < count:
            return
        yield tails
