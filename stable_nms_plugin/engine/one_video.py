"""The unit of work of `run`: one video, through the stream and into its own files."""

import errno
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path

from ..adapters.loading import GivenDetector
from ..core.errors import InputError
from ..core.fingerprints import digest
from ..core.frames import Frame
from ..drawing.blur import Blurring
from ..drawing.marks import DEFAULT_PARTS
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader
from ..io.media.video_writing import VideoWriter
from ..io.results.formats import WRITERS
from ..storage.cache import Cache
from ..storage.files import parts_of
from ..storage.old_formats import detections_of_format_2
from ..storage.records import Cut, VideoRecord, new_video
from ..video.options import RECORDING_DELAY
from ..video.schedule import Schedule
from .detect import DetectorLoop, detection_key
from .job import Job, Keeper
from .options import SHOWN_CONFIDENCE, RunOptions
from .sinks import blurred_video, drawn_video, result_file
from .sources import lasts, video_frames
from .stabilise import Stabilise
from .steadiness import BeforeAndAfter
from .stream import Sink, StreamFrame
from .threads import in_background, read_ahead

#: The stem of the files of a video that is run alone.
ALONE = "detections"
_QUEUE = 4  # frames that may wait between two steps, beyond a batch
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def file_names(stem: str, options: RunOptions) -> dict[str, str]:
    """The name of each of a video's files, by format. Its share of detections.json is hidden."""
    names = {form: stem + WRITERS[form].suffix for form in options["format"]}
    if "coco" in names:
        names["coco"] = f".{names['coco']}"
    if options["video"]:
        names["video"] = "steady.mp4" if stem == ALONE else f"{stem}.steady.mp4"
    return names


@dataclass(frozen=True)
class Task:
    """One video to process.

    Attributes:
        folder: Where its files are written until they are whole.
        in_place: The formats that are written straight to the output folder instead.
    """

    clip: Clip
    stem: str
    folder: Path
    in_place: tuple[str, ...] = ()

    @property
    def counter(self) -> Path:
        """A file that holds the number of frames done, which another machine can read."""
        return self.folder.with_suffix(".frames")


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
    setting: str
    baseline: str
    confidence: float
    #: Whether the detector has a fingerprint, so that its stored output can be trusted later.
    is_known: bool


class Runner:
    """A loaded detector that takes one video after another."""

    def __init__(self, given: GivenDetector, options: RunOptions, out: Path) -> None:
        self._options, self._out = options, out
        self._job = job = Job.of(given.load(), options, RECORDING_DELAY)
        self._model = job.detector.resume_key()
        self._settings = job.baseline, job.setting.for_one_frame()
        # The baseline is only measured, so its weak detections need not be stored.
        self._floors = min(job.shown_confidence, SHOWN_CONFIDENCE), None
        choices = job.setting, job.confidence, job.every, job.labels, not options["video"]
        identity = {"detector": self._model or given.name, "options": digest(*choices)}
        others = {name: options[name] for name in ("draw", "blur", "duration", "fps")}
        others["format"] = options["format"] != ("mot", "coco") and options["format"]
        identity |= {f"--{name}": digest(value) for name, value in others.items() if value}
        names = job.setting.name, job.baseline.name
        is_known = job.detector.fingerprint() is not None
        self.description = Description(identity, *names, job.shown_confidence, is_known)

    def process(
        self, task: Task, tick: Callable[[int], None], stream: StreamReader | None = None
    ) -> Outcome:
        """Bad input ends up in the record's `problems`. `tick` is told the frames done so far."""
        record = new_video(task.stem)
        try:
            return self._process(task, record, tick, stream)
        except InputError as error:
            return Outcome(new_video(task.stem) | {"problems": [str(error)]})
        except OSError as error:
            if error.errno not in _WRITE_ERRORS:  # it may be the detector's own
                raise
            raise InputError(f"can't write to {self._out}: {error.strerror}") from error

    def _process(
        self,
        task: Task,
        record: VideoRecord,
        tick: Callable[[int], None],
        stream: StreamReader | None,
    ) -> Outcome:
        job, options, clip = self._job, self._options, task.clip
        reader, live = stream or ClipReader(clip), bool(stream and stream.is_live)
        cache, is_sure = self._cache(clip, record) if stream is None else (None, True)
        detect = DetectorLoop(job.detector, self._settings, cache, self._floors, not is_sure)
        driver, keep, measures = job.driver(), Keeper(job), BeforeAndAfter(job)
        stabilise = Stabilise({0: (-1, driver)})
        if live:
            job.warm_up()
        # A worker that was given up for lost may still be writing to the folder of its own try.
        task.folder.mkdir(exist_ok=True)
        own = Path(tempfile.mkdtemp(dir=task.folder))
        files = {
            form: (self._out if form in task.in_place else own) / name
            for form, name in file_names(task.stem, options).items()
        }

        with ExitStack() as stack:
            stack.callback(detect.cache.save)  # after Ctrl+C too
            sinks = [measures.add, *self._file_sinks(stack, files, reader, clip, record)]

            def write(ready: Iterable[StreamFrame]) -> None:
                for item in ready:
                    item.frame = item.frame.with_detections(keep(item.steady[0]))
                    if item.image.cut and record["frames"]:
                        time = round(item.frame.time or 0, 3)
                        record["cuts"].append(Cut(frame=item.frame.index + 1, time=time))
                    for sink in sinks:
                        sink(item)
                    record["frames"] += 1

            def steady_and_write(item: StreamFrame) -> None:
                write(stabilise.add(item))

            # Queues let decoding and encoding overlap with detection, but they add latency.
            depth = 1 if live else _QUEUE + job.detector.batch_size
            frames = takewhile(lasts(options["duration"]), video_frames(reader, clip))
            ahead = frames if stream else stack.enter_context(closing(read_ahead(frames, depth)))
            with in_background(steady_and_write, depth) as hand_over:
                try:
                    for done, item in enumerate(
                        detect(ahead, Schedule(job.every), live, job.labels), 1
                    ):
                        hand_over(item)
                        tick(done)
                except (KeyboardInterrupt, Exception) as error:
                    if stream is None:
                        raise
                    # A stream can't be read again, so what has been done is kept whatever ends it.
                    if isinstance(error, Exception):
                        record["problems"].append(f"{clip.name}: the run was ended by {error!r}")
            write(stabilise.flush())

        record["problems"] += reader.problems
        if not record["frames"]:
            raise InputError(next(iter(record["problems"]), f"{clip.name}: no frame was read"))
        record["before"], record["after"] = measures.figures()
        record["detected"], record["boxes"] = measures.measured, measures.boxes
        record["dropped"] = stream.dropped if stream else 0
        notes = tuple(job.detector.notes([job.setting]))
        return Outcome(record, files, detect.detected, detect.reused, notes)

    def _file_sinks(
        self,
        stack: ExitStack,
        files: dict[str, Path],
        reader: ClipReader | StreamReader,
        clip: Clip,
        record: VideoRecord,
    ) -> Iterator[Sink]:
        job, options = self._job, self._options
        for form in options["format"]:
            yield stack.enter_context(result_file(files[form], form, clip, job))
        if "video" not in files:
            return
        video = VideoWriter(files["video"], reader.rate, reader.sound)
        stack.callback(lambda: record.update({"sound": video.has_sound}))
        if options["blur"]:
            blurring: Blurring = Blurring(job.confidence)
            stack.callback(lambda: record["lost"].extend(round(t, 3) for t in blurring.lost))
            yield stack.enter_context(blurred_video(video, blurring, job))
        else:
            yield stack.enter_context(drawn_video(video, options["draw"] or DEFAULT_PARTS, job))

    def _cache(self, clip: Clip, record: VideoRecord) -> tuple[Cache | None, bool]:
        """The video's cache, and whether it is certain that this detector filled it."""
        job, parts = self._job, parts_of(self._out, "run")
        record["stamp"], record["content"] = stamp_of(clip), digest(*clip.files)
        if self._model is None:
            return None, True
        key = detection_key(self._model, job.detector, self._settings)
        record["key"] = digest(key, self._floors, clip.name, clip.frame_numbers, record["content"])
        cache = Cache(parts, {0: record["key"]}, [setting.name for setting in self._settings])
        inputs = self._settings, self._floors[0], job.every
        old = detections_of_format_2(parts, self._model, inputs, record["content"])
        is_sure = self.description.is_known
        for place, found in zip(count(0, job.every if isinstance(job.every, int) else 1), old):
            index, is_sure = clip.frame_numbers[place] if clip.pictures else place, False
            cache.put(Frame(0, index, None), found)
        return cache, is_sure


def stamp_of(clip: Clip) -> str:
    """Changes whenever the clip's files may have, and is quicker than reading them."""
    try:
        return digest(
            [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, clip.files)]
        )
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error


_loaded = threading.local()


def _runner(arguments: bytes) -> Runner:
    """A worker loads the detector for its first video, and keeps it for the others."""
    if getattr(_loaded, "arguments", None) != arguments:
        _loaded.runner, _loaded.arguments = Runner(*pickle.loads(arguments)[1:]), arguments
    return _loaded.runner


def describe_on_worker(arguments: bytes) -> Description:
    return _runner(arguments).description


def process_on_worker(arguments: bytes, task: Task) -> Outcome:
    reported = time.monotonic()

    def tick(done: int) -> None:
        nonlocal reported
        if time.monotonic() > reported + 0.5:
            reported = time.monotonic()
            task.counter.write_text(str(done))

    return _runner(arguments).process(task, tick)
