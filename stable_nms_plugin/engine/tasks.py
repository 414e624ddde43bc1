"""What passes between the process that owns the output folder and those that run the detector."""

from dataclasses import dataclass, field
from pathlib import Path

from ..io.dataset import Clip
from ..storage.records import VideoRecord


@dataclass(frozen=True)
class Task:
    """One video to process.

    Attributes:
        names: The name of each of its files, by format.
        folder: Holds a folder for each try, in which the files are written until they are whole.
        in_place: The formats that are written straight to the output folder instead.
    """

    clip: Clip
    stem: str
    names: dict[str, str]
    folder: Path
    in_place: tuple[str, ...] = ()

    @property
    def names_in_place(self) -> list[str]:
        return [self.names[form] for form in self.in_place]

    @property
    def counter(self) -> Path:
        """A file that holds the number of frames done, which another machine can read."""
        return self.folder.with_suffix(".frames")

    def tries(self) -> int:
        return len(list(self.folder.glob("*")))

    def start_try(self) -> Path:
        """A new folder, since a worker that was given up for lost may still write to its own."""
        self.folder.mkdir(exist_ok=True)
        own = self.folder / str(self.tries())
        own.mkdir()
        return own


@dataclass(frozen=True)
class Outcome:
    """`files` are by format, and there are none if no frame could be read."""

    record: VideoRecord
    files: dict[str, Path] = field(default_factory=dict)
    detected: int = 0
    reused: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    """What only a process that has loaded the detector can tell about a run."""

    identity: dict[str, str]
    #: The identity under which formats 2 and 3 stored the same run.
    former_identity: dict[str, str]
    setting: str
    baseline: str
    #: The lowest scores that are measured, and that are drawn or hidden.
    confidence: float
    shown: float
    classes: list[str] | None
    device: str | None
    #: Whether the detector has a fingerprint, so that its stored output can be trusted later.
    is_known: bool
