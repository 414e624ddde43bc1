"""The folder that a run writes to. Nothing in it is lost. See docs/stored-files.md."""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.errors import InputError
from ..core.fingerprints import digest
from .format import FORMAT, read_stored
from .old_formats import files_written

_RECORD, _LOCK, _STAGING = "run.json", ".stable-nms.lock", ".stable-nms.staging"
_PART = re.compile(r"[0-9a-f]{24}-\d+")


class PartFiles(MutableMapping[str, bytes]):
    """The work stored so far. A part's name is a `digest` of its inputs, a dash and a number."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"

    def __getitem__(self, name: str) -> bytes:
        try:
            return self.path(name).read_bytes()
        except FileNotFoundError as error:
            raise KeyError(name) from error

    def __setitem__(self, name: str, content: bytes) -> None:
        assert _PART.fullmatch(name), name
        with _explained(self.path(name)):
            self.folder.mkdir(exist_ok=True)
            _write_whole(self.path(name), content)

    def __delitem__(self, name: str) -> None:
        self.path(name).unlink()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(p.stem for p in self.folder.glob("*.npz") if _PART.fullmatch(p.stem)))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class OutputFolder:
    """A context in which one run has the folder to itself.

    New files are staged, and replace the last run's only in `publish`. `run.json` records a digest
    of each file that we wrote, and no other file is ever replaced or deleted.

    Args:
        identity: Fingerprints of all that tells this run from another. None adds files to the run
            that is there.
        overwrite: Whether another run may be replaced.
        inputs: Files that the run reads. They are kept even if we wrote them.
        outputs: The names of files that the run will write, so that a clash is found at the start.
    """

    def __init__(
        self,
        path: Path,
        identity: Mapping[str, str] | None,
        overwrite: bool = False,
        inputs: Iterable[Path] = (),
        outputs: Iterable[str] = (),
    ) -> None:
        self.path, self.parts = path, PartFiles(path / "detections")
        self._identity, self._overwrite, self._outputs = identity, overwrite, list(outputs)
        self._inputs, self._staged = list(inputs), set[str]()
        self._lock = FileLock(path / _LOCK, timeout=0)

    def __enter__(self) -> "OutputFolder":
        with _explained(self.path):
            self._is_new = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout as error:
                raise InputError(f"another run is writing to {self.path} now") from error
            try:
                self._claim()
            except BaseException:
                self._unlock()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.path / _STAGING, ignore_errors=True)
        if not self._files and not self.parts:  # the run failed before it had anything to keep
            (self.path / _RECORD).unlink(missing_ok=True)
        self._unlock()

    @property
    def finished(self) -> bool:
        """Whether the folder holds the results of a run with this identity."""
        return bool(self._files) and self._stored_identity == self._identity

    def stage(self, name: str) -> Path:
        """Where to write the file that `publish` will give this name."""
        self._check_replaceable(name)
        self._staged.add(name)
        return self.path / _STAGING / name

    def write(self, name: str, content: bytes) -> None:
        with _explained(self.path / name):
            self.stage(name).write_bytes(content)

    def publish(self, keep_parts: Collection[str] = ()) -> None:
        """Put the staged files in place, then remove what is left of the run that they replace.

        A repeat of the same run keeps the files that it has not written this time.
        """
        identity = self._identity or self._stored_identity
        adding = self._identity is None or (self.finished and not self._overwrite)
        with _explained(self.path):
            new = {name: [_synced_digest(self.stage(name))] for name in sorted(self._staged)}
            old = {name: self._files[name] for name in self._files if self._is_ours(name)}
            # Until the last step the record holds both runs' files, in case we are killed.
            both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
            self._save_record(self._stored_identity, both)
            for name in new:
                (self.path / _STAGING / name).replace(self.path / name)
            for name in [] if adding else old.keys() - new.keys():
                if not self._is_input(name):
                    (self.path / name).unlink()
            self._save_record(identity, old | new if adding else new)
            for name in [] if self._identity is None else set(self.parts) - set(keep_parts):
                del self.parts[name]
        self._staged.clear()

    def _claim(self) -> None:
        path = self.path / _RECORD
        record = read_stored(path) if os.path.lexists(path) else {}
        self._stored_identity = record.get("identity", {})
        self._files = record["files"] if "files" in record else files_written(self.path)
        if not isinstance(self._stored_identity, dict) or not _is_file_record(self._files):
            raise InputError(f"{path} is damaged. Choose another --out")
        for name in self._outputs:
            self._check_replaceable(name)
        identity = self._identity or {}
        changed = [name for name in identity if self._stored_identity.get(name) != identity[name]]
        if changed and (self._files or self.parts) and not self._overwrite:
            raise InputError(
                f"{self.path} holds another run"
                + (f", with other {', '.join(changed)}" if self._stored_identity else "")
                + ". Choose another --out, or pass --overwrite"
            )
        shutil.rmtree(self.path / _STAGING, ignore_errors=True)  # a killed run's
        (self.path / _STAGING).mkdir()
        if not self._files:
            self._save_record(identity, {})

    def _check_replaceable(self, name: str) -> None:
        path = self.path / name
        if not os.path.lexists(path):
            return
        if self._is_input(name):
            raise InputError(f"--out {self.path} would replace the input {path}. Choose another")
        if not self._is_ours(name):
            cause = (
                "has changed since it was written" if name in self._files else "we did not write"
            )
            raise InputError(
                f"--out {self.path} would replace {path}, which {cause}."
                " Move that file, or choose another folder"
            )

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        return (
            path.is_file() and not path.is_symlink() and digest(path) in self._files.get(name, [])
        )

    def _is_input(self, name: str) -> bool:
        path = self.path / name
        return path.exists() and any(one.exists() and one.samefile(path) for one in self._inputs)

    def _save_record(self, identity: Mapping[str, str], files: dict[str, list[str]]) -> None:
        record = {"format": FORMAT, "identity": dict(identity), "files": files}
        staged = self.path / _STAGING / _RECORD
        _write_whole(staged, json.dumps(record, indent=1).encode())
        staged.replace(self.path / _RECORD)
        self._stored_identity, self._files = dict(identity), files

    def _unlock(self) -> None:
        with suppress(OSError):  # Windows can't delete a file that is open
            (self.path / _LOCK).unlink()
        self._lock.release()
        if self._is_new and not any(self.path.iterdir()):
            self.path.rmdir()


def _is_file_record(files: object) -> bool:
    """Names must be plain, so that an edited record can't reach outside its folder."""
    return isinstance(files, dict) and all(
        Path(name).name == name and isinstance(digests, list) for name, digests in files.items()
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"can't write to {path}: {error.strerror}") from error


def _write_whole(path: Path, content: bytes) -> None:
    """Write so that a run killed at any moment leaves the old file or the new one, never a part."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _synced_digest(path: Path) -> str:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    return digest(path)
