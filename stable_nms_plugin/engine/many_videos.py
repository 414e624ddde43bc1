"""All the videos of one `run`, in this process or on workers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from ..adapters.loading import GivenDetector
from ..core.errors import InputError
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader
from ..storage.files import explaining_full_disk
from ..storage.folder import OutputFolder
from .archive import Archive
from .one_video import Runner
from .options import RunOptions
from .publisher import Publisher
from .recording import start_recording
from .remote import RemoteRunner
from .run_result import RunResult, Totals
from .steady_frame import Sink
from .stream import Progress
from .tasks import Outcome, Task
from .workers import dask_cluster, local_pool


def run_videos(
    given: GivenDetector,
    clips: Sequence[Clip],
    source: Path,
    out: Path,
    options: RunOptions,
    sinks: Sequence[Sink],
    progress: Progress | None,
) -> RunResult:
    inputs = (file for clip in clips for file in clip.files)
    with ExitStack() as workers, explaining_full_disk(out):
        runner = workers.enter_context(_runner(given, options, out.absolute(), sinks, len(clips)))
        with OutputFolder(out.absolute(), "run", inputs) as folder:
            archive = Archive(folder, clips, source, options, runner.description, redo=bool(sinks))
            folder.let_grow([name for task in archive.tasks for name in task.names_in_place])
            publisher, totals = Publisher(archive), Totals()
            counter = _Counter(archive.tasks, publisher, progress, options["duration"])
            try:
                for task, outcome in _outcomes(runner, archive.tasks, counter):
                    publisher.add(task, outcome)
                    totals.add(task.clip.name, outcome)
                    counter.finish(task, outcome.record["frames"])
            finally:
                workers.close()  # they must stop before their files are cleared away
                publisher.publish()  # after Ctrl+C too
            publisher.finish()
            return RunResult.of(out, archive, totals)


def record_stream(
    given: GivenDetector,
    stream: StreamReader,
    out: Path,
    options: RunOptions,
    sinks: Sequence[Sink],
    progress: Progress | None,
) -> RunResult:
    runner = Runner(given, options, out.absolute(), sinks)

    def tick(done: int) -> None:
        if progress:
            progress(done, max(stream.length, done) if stream.length else None)

    with OutputFolder(out.absolute(), "run") as folder:
        archive = Archive(folder, [Clip(stream.name)], None, options, runner.description)
        (task,) = archive.tasks
        try:
            with explaining_full_disk(out):
                outcome = runner.record(task, stream, partial(start_recording, archive, task), tick)
        except InputError as error:
            if not any(video["unfinished"] for video in folder.record["videos"].values()):
                raise
            raise InputError(
                f"{error}. The recording so far is kept, and the next command that uses this folder"
                " closes its files"
            ) from error
        publisher, totals = Publisher(archive), Totals()
        publisher.add(task, outcome)
        totals.add(stream.name, outcome)
        publisher.finish()
        return RunResult.of(out, archive, totals)


@contextmanager
def _runner(
    given: GivenDetector, options: RunOptions, out: Path, sinks: Sequence[Sink], videos: int
) -> Iterator[Runner | RemoteRunner]:
    if options["scheduler"]:
        with dask_cluster(options["scheduler"]) as workers:
            yield RemoteRunner(workers, given, options, out)
    elif options["workers"] > 1:
        with local_pool(min(options["workers"], videos)) as workers:
            yield RemoteRunner(workers, given, options, out)
    else:
        yield Runner(given, options, out, sinks)


def _outcomes(
    runner: Runner | RemoteRunner, tasks: Sequence[Task], counter: "_Counter"
) -> Iterator[tuple[Task, Outcome]]:
    if isinstance(runner, RemoteRunner):
        return runner.process_all(tasks, counter.poll)
    return ((task, runner.process(task, task.start_try(), counter.tick)) for task in tasks)


class _Counter:
    """Tells `progress` about the whole job, and lets finished videos be published meanwhile."""

    def __init__(
        self,
        tasks: Sequence[Task],
        publisher: Publisher,
        progress: Progress | None,
        duration: float | None,
    ) -> None:
        self._publisher, self._progress = publisher, progress
        self._lengths = {t.clip.name: _length(t.clip, duration) for t in tasks if progress}
        self._done, self._left = 0, sum(filter(None, self._lengths.values()))
        self._unknown, self._reported = list(self._lengths.values()).count(None), (0, 0)

    def tick(self, running: int) -> None:
        self._publisher.publish_if_due()
        done = self._done + running
        counts = done, max(self._done + self._left, done)
        if self._progress and done and counts != self._reported:
            self._reported = counts
            self._progress(done, None if self._unknown else counts[1])

    def poll(self, tasks: list[Task]) -> None:
        running = 0
        for task in tasks if self._progress else ():
            with suppress(OSError, ValueError):  # it has not started, or is writing just now
                running += int(task.counter.read_text())
        self.tick(running)

    def finish(self, task: Task, frames: int) -> None:
        expected = self._lengths.get(task.clip.name, 0)
        self._done, self._left = self._done + frames, self._left - (expected or 0)
        self._unknown -= expected is None
        self.tick(0)


def _length(clip: Clip, duration: float | None) -> int | None:
    """An estimate of the number of frames, if there is one."""
    try:
        reader = ClipReader(clip)
    except InputError:  # reported when it is processed
        return 0
    limits = reader.length, duration and round(duration * reader.rate)
    return min((int(limit) for limit in limits if limit), default=None)
