"""The unit of work of `run`: one video, through the stream and into its own files."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from pathlib import Path

from ..adapters.function import FunctionDetector
from ..adapters.loading import GivenDetector
from ..core.errors import InputError
from ..core.fingerprints import digest
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader
from ..storage.cache import Cache
from ..storage.files import parts_of
from ..storage.records import VideoRecord, new_video
from ..video.options import RECORDING_DELAY
from ..video.pixels.opencv import opencv_on_one_thread
from ..video.skipping.schedule import Schedule
from .detect import DetectorLoop, detection_key
from .job import Job
from .naming import COCO_FILE
from .numbering import numbered
from .options import SHOWN_CONFIDENCE, RunOptions
from .outputs import Outputs
from .redaction import with_all_to_hide
from .run_figures import BeforeAndAfter
from .sameness import stamp_of
from .sinks import Look
from .sources import lasts, video_frames
from .steady_frame import Sink
from .stream import StreamFrame
from .tasks import Description, Outcome, Task
from .threads import in_background, read_ahead
from .warm_up import warm_up

#: Is told the number of frames that are done so far.
Tick = Callable[[int], None]

_QUEUE = 4  # frames that may wait between two steps, beyond a batch
_BURST = 12  # the same where frames are skipped, since those are passed on together


class Runner:
    """A loaded detector that takes one video after another."""

    def __init__(
        self, given: GivenDetector, options: RunOptions, out: Path, sinks: Sequence[Sink] = ()
    ) -> None:
        self._options, self._out, self._sinks = options, out, sinks
        self._job = job = Job.of(given.load(), options, RECORDING_DELAY)
        self._model = job.detector.resume_key()
        self._settings = job.baseline, job.setting.for_one_frame()
        # The baseline is only measured, so its weak detections need not be stored.
        self._floors = min(job.shown_confidence, SHOWN_CONFIDENCE), None
        self.description = _describe(given, job, options)
        self._look = Look(self.description.classes, self.description.shown)
        may_use_opencv = isinstance(job.detector, FunctionDetector) or bool(sinks)
        self._thread_limit = nullcontext if may_use_opencv else opencv_on_one_thread
        self._depth = job.detector.batch_size + (_QUEUE if job.every == 1 else _BURST)

    def process(self, task: Task, own_folder: Path, tick: Tick) -> Outcome:
        """A file or a folder of frames. Bad input ends up in the record's `problems`."""
        record = new_video(task.stem)
        try:
            with self._thread_limit():
                return self._process(task, own_folder, record, tick)
        except InputError as error:
            return Outcome(new_video(task.stem) | {"problems": [str(error)]})

    def record(
        self, task: Task, stream: StreamReader, start: Callable[[], None], tick: Tick
    ) -> Outcome:
        """A stream. `start` is called before its first frame is written."""
        job, record = self._job, new_video(task.stem)
        files = {form: self._out / name for form, name in task.names.items()}
        outputs = self._outputs(task.clip, stream, files, record)
        detect = DetectorLoop(job.detector, self._settings, floors=self._floors)
        if stream.is_live:
            warm_up()  # so that a camera's first frames need not wait for the kernels
        frames = video_frames(stream, task.clip)
        schedule = Schedule(job.every, stream.backlog if stream.is_live else None)
        detected = detect(frames, schedule, stream.is_live, job.labels)
        if (first := next(detected, None)) is None:
            raise _no_frame(task.clip, stream)
        start()
        depth = _BURST if stream.is_live else self._depth
        with (
            self._thread_limit(),
            in_background(partial(self._finish, outputs), depth) as hand_over,
            _keeping_what_is_done(task.clip, record),
        ):
            for done, item in enumerate(chain([first], detected), 1):
                hand_over(item)
                tick(done)
        record["dropped"] = stream.dropped
        return self._outcome(record, files, stream, detect, outputs)

    def _process(self, task: Task, own_folder: Path, record: VideoRecord, tick: Tick) -> Outcome:
        job, clip = self._job, task.clip
        reader = ClipReader(clip)
        files = {
            form: (self._out if form in task.in_place else own_folder) / name
            for form, name in task.names.items()
        }
        outputs = replace(self._outputs(clip, reader, files, record), staging=own_folder)
        detect = self._cached_detector(clip, record)
        frames = takewhile(lasts(self._options["duration"]), video_frames(reader, clip))
        try:
            with (
                closing(read_ahead(frames, self._depth)) as decoded,
                in_background(partial(self._finish, outputs), self._depth) as hand_over,
            ):
                detected = detect(decoded, Schedule(job.every), watched=job.labels)
                for done, item in enumerate(detected, 1):
                    hand_over(item)
                    tick(done)
        finally:
            detect.cache.save()  # after Ctrl+C too
        if not record["frames"]:
            raise _no_frame(clip, reader)
        return self._outcome(record, files, reader, detect, outputs)

    def _outputs(
        self,
        clip: Clip,
        reader: ClipReader | StreamReader,
        files: dict[str, Path],
        record: VideoRecord,
    ) -> Outputs:
        return Outputs(clip, reader, files, record, self._look, self._options["draw"], self._sinks)

    def _finish(self, outputs: Outputs, detected: Iterator[StreamFrame]) -> None:
        """Steady a video's frames, measure them, and write them."""
        job, shown = self._job, self.description.shown
        measures = BeforeAndAfter(job.shown_confidence, job.labels)
        frames = measures.passing(job.steadied(detected, outputs.uses_masks))
        if self._options["blur"]:
            frames = with_all_to_hide(frames, shown, job.labels)
        outputs.write(numbered(frames, shown))
        measures.fill_in(outputs.record)

    def _cached_detector(self, clip: Clip, record: VideoRecord) -> DetectorLoop:
        detector, cache = self._job.detector, None
        record["stamp"], record["content"] = stamp_of(clip), digest(*clip.files)
        if self._model is not None:
            key = detection_key(self._model, detector, self._settings)
            video = clip.name, clip.frame_numbers, record["content"]
            record["key"] = digest(key, self._floors, *video)
            names = [setting.name for setting in self._settings]
            cache = Cache(parts_of(self._out, "run"), {0: record["key"]}, names)
        doubts_cache = not self.description.is_known
        return DetectorLoop(detector, self._settings, cache, self._floors, doubts_cache)

    def _outcome(
        self,
        record: VideoRecord,
        files: dict[str, Path],
        reader: ClipReader | StreamReader,
        detect: DetectorLoop,
        outputs: Outputs,
    ) -> Outcome:
        record["problems"] += reader.problems
        record["files"] = [path.name for form, path in files.items() if form != "coco"]
        record["joined"] = "coco" in files and files["coco"].name == COCO_FILE
        notes = *self._job.detector.notes([self._job.setting]), *reader.notes, *outputs.notes
        return Outcome(record, files, detect.detected, detect.reused, notes)


@contextmanager
def _keeping_what_is_done(clip: Clip, record: VideoRecord) -> Iterator[None]:
    """A stream can't be read again, so Ctrl+C or an error only ends it."""
    try:
        yield
    except KeyboardInterrupt:
        pass
    except Exception as error:  # the detector is the user's code, and can raise anything
        record["problems"].append(f"{clip.name}: the run was ended by {error!r}")


def _no_frame(clip: Clip, reader: ClipReader | StreamReader) -> InputError:
    return InputError(next(iter(reader.problems), f"{clip.name}: no frame was read"))


def _describe(given: GivenDetector, job: Job, options: RunOptions) -> Description:
    detector = job.detector
    choices = job.setting, job.confidence, job.every, job.labels, not options["video"]
    others = {name: options[name] for name in ("draw", "blur", "duration", "fps")}
    others["format"] = options["format"] != ("mot", "coco") and options["format"]
    settings = {"options": digest(*choices)}
    settings |= {f"--{name}": digest(value) for name, value in others.items() if value}
    model = {"detector": detector.resume_key() or given.name, "--classes": digest(given.classes)}
    hides_by_default = options["blur"] and job.confidence is None
    return Description(
        identity=model | settings,
        former_identity={"detector": detector.former_key() or model["detector"]} | settings,
        setting=job.setting.name,
        baseline=job.baseline.name,
        confidence=job.shown_confidence,
        shown=detector.least_hidden if hides_by_default else job.shown_confidence,
        classes=None if detector.classes is None else list(detector.classes),
        device=None if detector.device is None else str(detector.device),
        is_known=detector.fingerprint() is not None,
    )
