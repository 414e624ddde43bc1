"""Writing files so that a run that is killed at any moment leaves each of them whole."""

import errno
import os
import re
from collections.abc import Collection, Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path

from ..core.errors import InputError
from ..core.fingerprints import digest


class PartFiles(MutableMapping[str, bytes]):
    """The parts of the cache that one command keeps in a folder.

    A part's name is a `digest` of its inputs, a dash and a number. Its file's name starts with
    `prefix`, which keeps the parts of different commands apart.
    """

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self.folder, self._prefix = folder, prefix

    def path(self, name: str) -> Path:
        return self.folder / f"{self._prefix}{name}.npz"

    def keep_only(self, keys: Collection[str]) -> None:
        """Delete the parts whose inputs are not among these digests."""
        for name in self:
            if name.partition("-")[0] not in keys:
                del self[name]

    def __getitem__(self, name: str) -> bytes:
        try:
            return self.path(name).read_bytes()
        except FileNotFoundError as error:
            raise KeyError(name) from error

    def __setitem__(self, name: str, content: bytes) -> None:
        path = self.path(name)
        with explained(path):
            self.folder.mkdir(exist_ok=True)
            write_whole(path, content, path.with_name(f"{path.name}.partial"))

    def __delitem__(self, name: str) -> None:
        self.path(name).unlink()

    def __iter__(self) -> Iterator[str]:
        ours = re.compile(rf"{self._prefix}([0-9a-f]{{24}}-\d+)\.npz")
        files = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208
        files.sort(key=lambda name: (len(name), name))  # a long recording outgrows five digits
        return (match[1] for match in map(ours.fullmatch, files) if match)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def parts_of(folder: Path, command: str) -> PartFiles:
    """`compare` and `tune` both write results.json, so they never share a folder."""
    prefix = "" if command in ("compare", "tune") else f"{command}-"
    return PartFiles(folder / "detections", prefix)


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"can't write to {path}: {error.strerror}") from error


@contextmanager
def explaining_full_disk(path: Path) -> Iterator[None]:
    """For a block that runs a detector too, whose own `OSError` must keep its traceback."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(f"can't write to {path}: {error.strerror}") from error


def write_whole(path: Path, content: bytes, partial: Path) -> None:
    """Write to `partial`, which then takes the place of `path`."""
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def synced_digest(path: Path) -> str:
    """The digest of a file, once it has reached the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return digest(path)
