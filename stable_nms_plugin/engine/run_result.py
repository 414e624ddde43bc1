"""What `run` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..storage.records import VideoRecord
from .archive import Archive
from .naming import COCO_FILE
from .run_figures import Steadiness
from .tasks import Outcome


@dataclass
class Totals:
    """What was done for the videos that were processed this time."""

    names: set[str] = field(default_factory=set)
    detected: int = 0
    reused: int = 0
    notes: dict[str, None] = field(default_factory=dict)

    def add(self, name: str, outcome: Outcome) -> None:
        self.names.add(name)
        self.detected += outcome.detected
        self.reused += outcome.reused
        self.notes |= dict.fromkeys(outcome.notes)


@dataclass(frozen=True)
class VideoResult:
    """One video of a run.

    Attributes:
        name: Its path inside `data`.
        frames: How many of its frames have results.
        is_new: Whether it was processed this time. Otherwise its earlier results were kept.
        before: The figures with the detector's own NMS and no stabiliser.
        after: The figures of the results.
        cuts: The times, in seconds, at which a new shot starts.
        lost: With `blur`, the few times that are most likely to show an object, to be checked.
        hidden_objects: With `blur`, how many objects are hidden.
        hidden_share: With `blur`, the mean share of the picture that is changed.
        dropped: How many frames of a live source were dropped for lack of time.
        has_sound: Whether its `steady.mp4` has the sound of the input.
        problems: Why it could not be read in full.
    """

    name: str
    frames: int
    is_new: bool
    before: Steadiness
    after: Steadiness
    cuts: tuple[float, ...]
    lost: tuple[float, ...]
    hidden_objects: int | None
    hidden_share: float | None
    dropped: int
    has_sound: bool
    problems: tuple[str, ...]


@dataclass(frozen=True)
class RunResult:
    """What `run` did.

    Attributes:
        frames: How many frames have results.
        detected: On how many frames the detector ran. It is 0 if all its output was stored.
        reused: For how many frames the detector's output came from an earlier run.
        confidence: The score from which boxes were drawn and measured.
        before: The figures with the detector's own NMS and no stabiliser.
        after: The figures of the results. Several videos are measured together.
        coco_file: The detections of all videos as COCO-style JSON, if that format was asked for.
        mot_files: Each video's detections as MOT rows.
        videos: Each video with its detections drawn on it, or hidden.
        problems: The input that could not be read, or was left out.
        notes: What else is worth knowing about the results and their folder.
        files: All files of detections, in every format.
        by_video: A summary of each video, the shakiest first.
        device: Where the detector ran, if that is known.
        reviews: With `blur`, each video's page for checking.
    """

    frames: int
    detected: int
    reused: int
    confidence: float
    before: Steadiness
    after: Steadiness
    coco_file: Path | None
    mot_files: tuple[Path, ...]
    videos: tuple[Path, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    files: tuple[Path, ...]
    by_video: tuple[VideoResult, ...]
    device: str | None
    reviews: tuple[Path, ...]

    @property
    def broken(self) -> list[str]:
        """The names of the videos that could not be read in full."""
        return [video.name for video in self.by_video if video.problems]

    @classmethod
    def of(cls, out: Path, archive: Archive, totals: Totals) -> "RunResult":
        records, names = archive.videos, list(archive.clips)
        description, options = archive.description, archive.options

        def figures(videos: Sequence[VideoRecord]) -> tuple[Steadiness, Steadiness]:
            before = Steadiness.of(description.baseline, "before", videos)
            return before, Steadiness.of(description.setting, "after", videos)

        def summary(name: str, video: VideoRecord) -> VideoResult:
            before, after = figures([video])
            hidden = video["hidden"]
            return VideoResult(
                name=name,
                frames=video["frames"],
                is_new=name in totals.names,
                before=before,
                after=after,
                cuts=tuple(cut["time"] for cut in video["cuts"]),
                lost=tuple(video["lost"]),
                hidden_objects=hidden["objects"] if hidden else None,
                hidden_share=hidden["share"] if hidden else None,
                dropped=video["dropped"],
                has_sound=video["sound"],
                problems=tuple(video["problems"]),
            )

        videos = [records[name] for name in names]
        frames = sum(video["frames"] for video in videos)
        kept = sum(records[name]["detected"] for name in names if name not in totals.names)
        paths = [out / name for video in videos for name in video["files"]]
        coco = out / COCO_FILE if "coco" in options["format"] and frames else None
        by_video = sorted(map(summary, names, videos), key=lambda v: -(v.after.jitter or 0))
        exposed = archive.folder.exposure_notes() if options["blur"] else []
        before, after = figures(videos)
        return cls(
            frames=frames,
            detected=totals.detected,
            reused=totals.reused + kept,
            confidence=description.confidence,
            before=before,
            after=after,
            coco_file=coco,
            mot_files=tuple(path for path in paths if path.suffix == ".txt"),
            videos=tuple(path for path in paths if path.suffix == ".mp4"),
            problems=tuple(problem for video in videos for problem in video["problems"]),
            notes=(*totals.notes, *archive.folder.removal_notes(), *exposed),
            files=tuple(p for p in (coco, *paths) if p and p.suffix not in (".mp4", ".html")),
            by_video=tuple(by_video),
            device=description.device,
            reviews=tuple(path for path in paths if path.suffix == ".html"),
        )
