"""The folder that a command writes to. Nothing in it is lost. See docs/stored-files.md."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.errors import InputError
from ..core.fingerprints import digest
from .files import explained, parts_of, synced_digest, write_whole
from .old_formats import read_folder_record
from .records import VideoRecord, Written

RECORD = "run.json"
_GROWING = "growing"  # stands for the digest of a file that is being written in its place


class OutputFolder:
    """A context in which one command has the folder to itself.

    New files are staged, and replace the last run's only in `publish`. The record holds a digest
    of each file that each command wrote. A command replaces or deletes no file but its own.

    Args:
        inputs: Files that the command reads. They are kept even if it wrote them.
        only: The name of the one file that is written, if the folder is not ours as a whole. The
            record is then a hidden file beside it.
    """

    def __init__(
        self, path: Path, command: str, inputs: Iterable[Path] = (), only: str | None = None
    ) -> None:
        self.path, self.command, self.parts = path, command, parts_of(path, command)
        hidden = ".stable-nms" if only is None else f".{only}.stable-nms"
        self._record_file = path / (RECORD if only is None else hidden)
        self._out, self._inputs = path / (only or ""), inputs
        self.staging = path / f"{hidden}.staging"
        self._lock = FileLock(path / f"{hidden}.lock", timeout=0)
        self._staged: dict[str, Path] = {}
        self._replacing = self._has_begun = False

    def __enter__(self) -> "OutputFolder":
        with explained(self._out):
            self._is_new = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout as error:
                raise InputError(f"another run is writing to {self._out} now") from error
            try:
                self.record = read_folder_record(self._record_file)
                self._settle_growing_files()  # a killed run's
                shutil.rmtree(self.staging, ignore_errors=True)
                self.staging.mkdir()
            except BaseException:
                self._unlock()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._has_begun and self._settle_growing_files():
                self._save_record()
            if self._has_begun and not (self.written["files"] or self.parts or self._has_videos):
                del self.record["commands"][self.command]  # it failed with nothing to keep
                self._save_record()
        finally:
            shutil.rmtree(self.staging, ignore_errors=True)
            self._unlock()

    @property
    def written(self) -> Written:
        return self.record["commands"].setdefault(self.command, Written(identity={}, files={}))

    def begin(
        self, identity: Mapping[str, str], overwrite: bool = False, outputs: Iterable[str] = ()
    ) -> None:
        """Refuse to start if anything would be lost.

        Args:
            identity: Fingerprints of all that tells this run from another of the same command.
            overwrite: Whether the command's last run may be replaced.
            outputs: The names of files that will be written, so that a clash is found at once.
        """
        for name in outputs:
            self.check_replaceable(name)
        stored, self._identity = self.written["identity"], dict(identity)
        changed = [
            name for name in {**identity, **stored} if stored.get(name) != identity.get(name)
        ]
        with explained(self._out):
            if changed and (self.written["files"] or self.parts) and not overwrite:
                raise InputError(
                    f"{self._out} holds another run"
                    + (f", with other {', '.join(changed)}" if stored else "")
                    + ". Choose another --out, or pass --overwrite"
                )
            self._replacing, self._has_begun = overwrite or bool(changed), True
            if not self.written["files"]:
                self.written["identity"] = self._identity
                self._save_record()

    def stage(self, name: str, written: Path | None = None) -> Path:
        """Where to write the file that `publish` will give this name.

        `written` is a file that is already whole, somewhere under `staging`.
        """
        self.check_replaceable(name)
        self._staged[name] = written or self.staging / name
        return self._staged[name]

    def write(self, name: str, content: bytes) -> None:
        with explained(self.path / name):
            self.stage(name).write_bytes(content)

    def let_grow(self, names: Collection[str]) -> None:
        """Allow files to be written in their place, so that other programs can follow them."""
        for name in names:
            self.check_replaceable(name)
            self.written["files"][name] = [_GROWING]
        if names:
            self._save_record()

    def publish(self, videos: dict[str, VideoRecord] | None = None) -> None:
        """Put the staged files in place, and save the record. It can be called again and again.

        The first call also removes what is left of a run that is replaced. A repeat of the same
        run keeps the files that it has not written this time. `videos` is all that `run` has done.
        """
        files = self.written["files"]
        with explained(self._out):
            new = {name: [synced_digest(path)] for name, path in sorted(self._staged.items())}
            # Until the last step the record holds both runs' files, in case we are killed.
            files |= {name: files.get(name, []) + digests for name, digests in new.items()}
            self._save_record()
            for name, path in self._staged.items():
                path.replace(self.path / name)
            for name in files.keys() - new.keys() if self._replacing else ():
                if files[name] != [_GROWING]:
                    self.remove(name)
            files |= new
            self.record["videos"] = self.record["videos"] if videos is None else videos
            self.written["identity"], self._replacing = self._identity, False
            self._save_record()
        self._staged.clear()

    def remove(self, name: str) -> None:
        """Delete a file that this command wrote, unless it has changed or is an input."""
        if self._is_ours(name) and not self._is_input(name):
            (self.path / name).unlink()
        self.written["files"].pop(name, None)

    def owner(self, name: str) -> str | None:
        """The command that wrote a file of this name."""
        return next((c for c, w in self.record["commands"].items() if name in w["files"]), None)

    def check_replaceable(self, name: str) -> None:
        path = self.path / name
        if not os.path.lexists(path):
            return
        if self._is_input(name):
            raise InputError(f"--out {self._out} would replace the input {path}. Choose another")
        if not self._is_ours(name):
            cause = f"{self.command} did not write"
            if name in self.written["files"]:
                cause = "has changed since it was written"
            elif owner := self.owner(name):
                cause = f"is among the results of {owner}"
            raise InputError(
                f"--out {self._out} would replace {path}, which {cause}."
                " Move that file, or choose another --out"
            )

    @property
    def _has_videos(self) -> bool:
        return self.command == "run" and bool(self.record["videos"])

    def _is_ours(self, name: str) -> bool:
        path, digests = self.path / name, self.written["files"].get(name, [])
        is_plain = path.is_file() and not path.is_symlink()
        return is_plain and bool(digests) and (_GROWING in digests or digest(path) in digests)

    def _is_input(self, name: str) -> bool:
        return _file_number(self.path / name) in self._input_numbers

    @cached_property
    def _input_numbers(self) -> set[tuple[int, int]]:
        return set(filter(None, map(_file_number, self._inputs)))

    def _settle_growing_files(self) -> bool:
        """Record them as they are, and say whether there were any."""
        growing = [
            (written["files"], name)
            for written in self.record["commands"].values()
            for name, digests in written["files"].items()
            if digests == [_GROWING]
        ]
        for files, name in growing:
            if (self.path / name).is_file():
                files[name] = [digest(self.path / name)]
            else:
                del files[name]
        return bool(growing)

    def _save_record(self) -> None:
        if self.record["commands"]:
            content = json.dumps(self.record, indent=1).encode()
            write_whole(self._record_file, content, self.staging / ".record")
        else:
            self._record_file.unlink(missing_ok=True)

    def _unlock(self) -> None:
        with suppress(OSError):  # Windows can't delete a file that is open
            Path(self._lock.lock_file).unlink()
        self._lock.release()
        if self._is_new and not any(self.path.iterdir()):
            self.path.rmdir()


def _file_number(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
