"""The folder that a command writes to. Nothing in it is lost. See docs/files.md."""

import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from ..core.errors import InputError
from ..core.fingerprints import digest
from ..io.files import first_few
from .files import explained, parts_of, synced_digest, write_whole
from .old_formats import read_folder_record
from .records import GROWING, VideoRecord, Written

RECORD = "run.json"


class FolderBusy(InputError):
    """Another command is writing to the folder."""


class OutputFolder:
    """A context in which one command has the folder to itself.

    New files are staged, and replace the last run's only in `publish`. The record holds a digest
    of each file that each command wrote, and a command replaces or deletes no file but its own.
    Whatever moment a kill comes at, the record's `files` were made under its `identity`.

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
        self._all_staging = path / f"{hidden}.staging"
        # A worker of an interrupted run finds its folder gone, even if the next run has begun.
        self.staging = self._all_staging / uuid.uuid4().hex[:8]
        self._lock = FileLock(path / f"{hidden}.lock", timeout=0)
        self._staged: dict[str, Path] = {}
        self._spared: set[str] = set()  # leftovers that this run still needs
        self._removed: set[str] = set()
        self._blocked: dict[str, str] = {}  # files that were in use, and their stand-ins
        self._replacing = self._has_begun = False

    def __enter__(self) -> "OutputFolder":
        with explained(self._out):
            self._is_new = not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout as error:
                raise FolderBusy(f"another run is writing to {self._out} now") from error
            try:
                self.record = read_folder_record(self._record_file)
                shutil.rmtree(self._all_staging, ignore_errors=True)
                self.staging.mkdir(parents=True)
            except BaseException:
                self._unlock()
                raise
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if self._has_begun and not self._has_anything():
                del self.record["commands"][self.command]
                self._save_record()
        finally:
            shutil.rmtree(self._all_staging, ignore_errors=True)
            self._unlock()
        if self._blocked and not failure:
            raise InputError(
                f"can't replace {first_few(self.path / name for name in self._blocked)}, which"
                f" another program may have open. The new results are in"
                f" {first_few(self._blocked.values())}. Close that program, and run this again"
            )

    @property
    def written(self) -> Written:
        nothing = Written(identity={}, files={}, leftovers={})
        return self.record["commands"].setdefault(self.command, nothing)

    def begin(
        self,
        identity: Mapping[str, str],
        overwrite: bool = False,
        outputs: Iterable[str] = (),
        aliases: Collection[Mapping[str, str]] = (),
    ) -> None:
        """Refuse to start if anything would be lost.

        Args:
            identity: Fingerprints of all that tells this run from another of the same command.
            overwrite: Whether the command's last run may be replaced.
            outputs: The names of files that will be written, so that a clash is found at once.
            aliases: Other identities under which the same run may have been stored.
        """
        for name in outputs:
            self.check_replaceable(name)
        stored, self._identity = self.written["identity"], dict(identity)
        changed = min((_differences(stored, one) for one in (identity, *aliases)), key=len)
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

    def publish(self, videos: Mapping[str, VideoRecord] | None = None) -> None:
        """Put the staged files in place, and save the record. It can be called again and again.

        The first call also removes what is left of a run that is replaced. A repeat of the same
        run keeps the files that it has not written this time. `videos` is all that `run` has done.
        """
        with explained(self._out):
            new = {name: synced_digest(path) for name, path in sorted(self._staged.items())}
            self._disown(new)
            self._save_record()
            for name, content in new.items():
                self._put_in_place(name, content)
            self._clear_leftovers()
            self.record["videos"] = self.record["videos"] if videos is None else dict(videos)
            self._save_record()

    def let_grow(self, names: Collection[str]) -> None:
        """Allow drafts to be written in their place, so that other programs can follow them."""
        for name in names:
            self.check_replaceable(name)
            self.written["files"].pop(name, None)
            self.written["leftovers"][name] = [GROWING]
        self._spared.update(names)
        if names:
            self._save_record()

    def drop_drafts(self, names: Iterable[str]) -> None:
        """Let the next `publish` delete files that `let_grow` allowed."""
        self._spared.difference_update(names)

    def start_recording(self, names: Collection[str], videos: Mapping[str, VideoRecord]) -> None:
        """Clear the last run away for files that are results from their first byte on."""
        self.publish({})
        for name in names:
            if os.path.lexists(self.path / name):
                raise InputError(
                    f"can't replace {self.path / name}, which another program may have open"
                )
        self.written["files"] |= {name: [GROWING] for name in names}
        self.publish(videos)

    def settle_recording(self) -> None:
        """Take the files of a recording that was cut off for what they are now."""
        files = self.written["files"]
        for name in [name for name in files if files[name] == [GROWING]]:
            if (self.path / name).is_file():
                files[name] = [digest(self.path / name)]
            else:
                del files[name]

    def has(self, name: str) -> bool:
        """Whether the run in the record has this file."""
        return name in self.written["files"] and (self.path / name).is_file()

    def exposure_notes(self) -> list[str]:
        """Names the videos of ours in this folder that are not results of the run in the record."""
        names = set(self.written["leftovers"]) - set(self._blocked.values())
        for command, written in self.record["commands"].items():
            if command != self.command:
                names |= {*written["files"], *written["leftovers"]}
        paths = (self.path / name for name in sorted(names) if name.endswith(".mp4"))
        note = "{} is not from this run, and may show what this run hides."
        return [note.format(path) for path in paths if path.exists()]

    def removal_notes(self) -> list[str]:
        """Names the earlier results that were deleted, and have no successor."""
        gone = sorted(n for n in self._removed if n[0] != "." and not (self.path / n).exists())
        note = f"These files of the earlier run were removed: {first_few(gone, 20)}."
        return [note] if gone else []

    def check_replaceable(self, name: str) -> None:
        path = self.path / name
        if not os.path.lexists(path):
            return
        if self._is_input(name):
            raise InputError(f"--out {self._out} would replace the input {path}. Choose another")
        if not self._is_ours(name):
            cause = f"{self.command} did not write"
            if self._digests(name):
                cause = "has changed since it was written"
            elif owner := self._owner(name):
                cause = f"is among the results of {owner}"
            raise InputError(
                f"--out {self._out} would replace {path}, which {cause}."
                " Move that file, or choose another --out"
            )

    def _disown(self, new: Mapping[str, str]) -> None:
        """Make leftovers of all that is about to change, under its old and its new digest."""
        files, leftovers = self.written["files"], self.written["leftovers"]
        for name in {*new, *(files if self._replacing else ())}:
            if files.get(name) != [GROWING]:  # a recording is a result at every moment
                leftovers[name] = self._digests(name) + ([new[name]] if name in new else [])
                files.pop(name, None)
        if self._replacing and self.command == "run":
            self.record["videos"] = {}
        self.written["identity"], self._replacing = self._identity, False

    def _put_in_place(self, name: str, content: str) -> None:
        staged, target = self._staged.pop(name), self.path / name
        try:
            staged.replace(target)
        except PermissionError:  # Windows does not replace a file that is open
            stand_in = target.with_stem(f"{target.stem}.{content[:6]}")
            staged.replace(stand_in)
            self.written["leftovers"][stand_in.name] = [content]
            self._spared |= {name, stand_in.name}
            self._blocked[name] = stand_in.name
        else:
            self.written["leftovers"].pop(name, None)
            self.written["files"][name] = [content]

    def _clear_leftovers(self) -> None:
        """One that has changed, is an input or is in use stays, and stays in the record."""
        leftovers = self.written["leftovers"]
        for name in sorted(leftovers.keys() - self._spared):
            path = self.path / name
            if self._is_ours(name) and not self._is_input(name):
                with suppress(PermissionError):
                    path.unlink()
                    self._removed.add(name)
            if os.path.lexists(path):
                self._spared.add(name)
            else:
                del leftovers[name]

    def _has_anything(self) -> bool:
        has_videos = self.command == "run" and bool(self.record["videos"])
        has_leftovers = any(os.path.lexists(self.path / n) for n in self.written["leftovers"])
        return bool(self.written["files"] or self.parts) or has_videos or has_leftovers

    def _owner(self, name: str) -> str | None:
        return next((c for c, w in self.record["commands"].items() if name in w["files"]), None)

    def _digests(self, name: str) -> list[str]:
        return self.written["files"].get(name, []) + self.written["leftovers"].get(name, [])

    def _is_ours(self, name: str) -> bool:
        path, digests = self.path / name, self._digests(name)
        is_plain = path.is_file() and not path.is_symlink()
        return is_plain and bool(digests) and (GROWING in digests or digest(path) in digests)

    def _is_input(self, name: str) -> bool:
        return _file_number(self.path / name) in self._input_numbers

    @cached_property
    def _input_numbers(self) -> set[tuple[int, int]]:
        return set(filter(None, map(_file_number, self._inputs)))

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


def _differences(stored: Mapping[str, str], identity: Mapping[str, str]) -> list[str]:
    return [name for name in {**identity, **stored} if stored.get(name) != identity.get(name)]


def _file_number(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
