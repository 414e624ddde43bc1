"""`run`: from videos to steady detections and a drawn video, in one pass over the frames."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..core.detections import Detections
from ..core.errors import InputError
from ..core.fingerprints import digest, source_digest
from ..io.media.video import TimedFrame
from ..io.media.video_writing import VideoWriter
from ..io.results.writers import CocoWriter, coco_writer
from ..storage.folder import OutputFolder
from .job import SHOWN_CONFIDENCE, Job
from .output import BeforeAndAfter, Draw, RecordingOutput, Steadiness
from .recordings import Recording, Recordings
from .steps import detect_every
from .store import StoredDetections
from .threads import in_background, read_ahead

#: Takes the number of frames done, and the number expected, which is None if it is not known.
Progress = Callable[[int, int | None], None]

_JSON = "detections.json"
_QUEUE = 4  # frames that may wait between two steps, beyond a batch
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class RunResult:
    """What `run` did.

    Attributes:
        frames: How many frames have results.
        detected: On how many frames the detector ran. It is 0 if all its output was stored.
        reused: For how many frames the detector's output came from an earlier run.
        confidence: The score from which boxes were drawn and measured.
        before: The figures with the detector's own NMS and no stabiliser.
        after: The figures of the results.
        coco_file: The detections of all videos as COCO-style JSON.
        mot_files: Each video's detections as MOT rows.
        videos: Each video with its detections drawn on it.
        problems: The input that could not be read, or was left out.
        notes: What else is worth knowing about the detector's output.
    """

    frames: int
    detected: int
    reused: int
    confidence: float
    before: Steadiness
    after: Steadiness
    coco_file: Path
    mot_files: tuple[Path, ...]
    videos: tuple[Path, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]


def run_job(
    job: Job,
    detector_name: str,
    recordings: Recordings,
    out: Path,
    overwrite: bool,
    draw: Draw | None,
    progress: Progress | None,
) -> RunResult:
    """Without `draw`, no video is written."""
    stems = recordings.stems()
    mot_names = [f"{stem}.txt" for stem in stems] if stems[1:] else ["detections.txt"]
    video_names = [f"{stem}.steady.mp4" for stem in stems] if stems[1:] else ["steady.mp4"]
    contents = [digest(*recording.files) for recording in recordings.readable]
    model = job.detector.resume_key()
    identity = {
        "command": "run",
        "detector": model or detector_name,
        "data": digest(contents, [(one.name, one.rate) for one in recordings.readable]),
        "options": digest(job.setting, job.confidence, job.every, job.labels, draw is None),
    }
    outputs = [_JSON, *mot_names, *(video_names if draw else [])]
    with OutputFolder(out, identity, overwrite, recordings.files, outputs) as folder:
        work = _Work(job, model, folder, recordings, draw, progress)
        try:
            with (
                folder.stage(_JSON).open("w", encoding="utf-8") as file,
                coco_writer(file, job.detector.classes or ()) as coco,
            ):
                for step in zip(recordings.readable, contents, mot_names, video_names):
                    work.do(*step, coco)
        except OSError as error:
            if error.errno not in _WRITE_ERRORS:  # it may be the detector's own
                raise
            raise InputError(f"can't write to {out}: {error.strerror}") from error
        # Output that was stored without a fingerprint serves only to continue an unfinished run.
        folder.publish(work.parts if job.detector.fingerprint() else ())
    return RunResult(
        work.frames,
        work.detected,
        work.reused,
        job.shown_confidence,
        *work.measures.figures(),
        out / _JSON,
        tuple(out / name for name in mot_names),
        tuple(out / name for name in video_names if draw),
        tuple(work.problems),
        tuple(job.detector.notes([job.setting])),
    )


class _Work:
    """The loop over each recording's frames, and what it has done so far."""

    def __init__(
        self,
        job: Job,
        model: str | None,
        folder: OutputFolder,
        recordings: Recordings,
        draw: Draw | None,
        progress: Progress | None,
    ) -> None:
        self._job, self._folder = job, folder
        self._draw, self._progress = draw, progress
        self._settings = job.baseline, job.setting.for_one_frame()
        # The baseline is only measured, so its weak detections need not be stored.
        self._floor = min(job.shown_confidence, SHOWN_CONFIDENCE)
        inputs = self._settings, self._floor, job.every, source_digest()
        self._key = model and digest(model, inputs)
        lengths = [recording.length for recording in recordings.readable]
        self._expected = sum(lengths) if all(lengths) else None
        self.measures, self.problems = BeforeAndAfter(job), list(recordings.problems)
        self.parts: list[str] = []
        self.frames = self.detected = self.reused = 0

    def do(
        self, recording: Recording, content: str, mot_name: str, video_name: str, coco: CocoWriter
    ) -> None:
        job, folder = self._job, self._folder
        key = self._key and digest(self._key, content)
        stored = StoredDetections(folder.parts, key, len(self._settings))
        depth = _QUEUE + job.detector.batch_size
        with ExitStack() as stack:
            stack.callback(stored.save)  # after Ctrl+C too
            mot = stack.enter_context(folder.stage(mot_name).open("w", encoding="utf-8"))
            video = None
            if self._draw:
                source = recording.files[0] if recording.is_video_file else None
                video = VideoWriter(folder.stage(video_name), recording.rate, source)
                stack.enter_context(video)
            output = RecordingOutput(job, recording, self.measures, coco, mot, video, self._draw)
            frames = read_ahead(recording.frames(self.problems), depth)
            with closing(frames), in_background(output.add, depth) as hand_over:
                for item in self._with_detections(frames, stored):
                    hand_over(item)
                    self.frames += 1
                    self._report_progress()
            output.finish()
        self.parts += stored.used
        if self._expected is not None and output.frames != recording.length:  # it was an estimate
            self._expected += output.frames - recording.length
            self._report_progress()

    def _with_detections(
        self, frames: Iterator[TimedFrame], stored: StoredDetections
    ) -> Iterator[tuple[TimedFrame, Sequence[Detections] | None]]:
        job = self._job
        for found in stored.replay():
            self.reused += 1
            for place, frame in enumerate(islice(frames, job.every)):
                yield frame, None if place else found

        def detect(batch: list[TimedFrame]) -> Sequence[Sequence[Detections]]:
            results = job.detector.detect_batch([frame.pixels for frame in batch], self._settings)
            self.detected += len(batch)
            return [stored.add([before.at_least(self._floor), after]) for before, after in results]

        yield from detect_every(frames, job.every, job.detector.batch_size, detect)

    def _report_progress(self) -> None:
        if self._progress:
            self._progress(self.frames, self._expected and max(self._expected, self.frames))
