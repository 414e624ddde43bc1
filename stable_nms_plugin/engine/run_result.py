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
        lost: With `blur`, the times at which an object was lost, for a person to check.
        dropped: How many frames of a live source were dropped because the detector was busy.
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
        after: The figures of the results. Of several videos, they are means weighted by boxes.
        coco_file: The detections of all videos as COCO-style JSON, if that format was asked for.
        mot_files: Each video's detections as MOT rows.
        videos: Each video with its detections drawn on it, or hidden.
        problems: The input that could not be read, or was left out.
        notes: What else is worth knowing about the results and their folder.
        files: All files of detections, in every format.
        by_video: A summary of each video, the shakiest first.
        device: Where the detector ran, if that is known.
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

    @property
    def broken(self) -> list[str]:
        """The names of the videos that could not be read in full."""
        return [video.name for video in self.by_video if video.problems]

    @classmethod
    def of(cls, out: Path, archive: Archive, totals: Totals) -> "RunResult":
        records, names = archive.videos, list(archive.clips)
        description, options = archive.description, archive.options

        def figures(videos: Sequence[VideoRecord]) -> tuple[Steadiness, Steadiness]:
            return (
                Steadiness.pooled(
                    description.baseline, [(v["before"], v["boxes"]) for v in videos]
                ),
                Steadiness.pooled(description.setting, [(v["after"], v["boxes"]) for v in videos]),
            )

        def summary(name: str, video: VideoRecord) -> VideoResult:
            before, after = figures([video])
            return VideoResult(
                name,
                video["frames"],
                name in totals.names,
                before,
                after,
                tuple(cut["time"] for cut in video["cuts"]),
                tuple(video["lost"]),
                video["dropped"],
                video["sound"],
                tuple(video["problems"]),
            )

        videos = [records[name] for name in names]
        frames = sum(video["frames"] for video in videos)
        kept = sum(records[name]["detected"] for name in names if name not in totals.names)
        paths = [out / name for video in videos for name in video["files"]]
        coco = out / COCO_FILE if "coco" in options["format"] and frames else None
        by_video = sorted(map(summary, names, videos), key=lambda v: -(v.after.jitter or 0))
        return cls(
            frames,
            totals.detected,
            totals.reused + kept,
            description.confidence,
            *figures(videos),
            coco,
            tuple(path for path in paths if path.suffix == ".txt"),
            tuple(path for path in paths if path.suffix == ".mp4"),
            tuple(problem for video in videos for problem in video["problems"]),
            (*totals.notes, *archive.folder.removal_notes(), *_exposure_notes(archive)),
            tuple(path for path in (coco, *paths) if path and path.suffix != ".mp4"),
            tuple(by_video),
            description.device,
        )


def _exposure_notes(archive: Archive) -> list[str]:
    others = archive.folder.other_videos() if archive.options["blur"] else []
    return [f"{path} is not from this run, and may show what this run hides." for path in others]
