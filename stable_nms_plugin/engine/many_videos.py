"""All the videos of one `run`, in this process or on workers."""

import os
import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from ..adapters.loading import GivenDetector
from ..core.errors import InputError
from ..io.dataset import Clip
from ..io.media.reading import ClipReader
from ..io.media.streams import StreamReader
from ..storage.folder import OutputFolder
from ..storage.records import new_video
from .archive import Archive
from .one_video import Outcome, Runner, Task, describe_on_worker, process_on_worker
from .options import RunOptions
from .run_result import RunResult, Totals
from .stream import Progress
from .workers import dask_cluster, local_pool


def run_videos(
    given: GivenDetector,
    clips: Sequence[Clip],
    source: Path | StreamReader,
    out: Path,
    options: RunOptions,
    progress: Progress | None,
) -> RunResult:
    path, stream = (source, None) if isinstance(source, Path) else (None, source)
    with ExitStack() as stack:
        workers = None
        if options["scheduler"]:
            workers = stack.enter_context(dask_cluster(options["scheduler"]))
        elif options["workers"] > 1:
            workers = stack.enter_context(local_pool(min(options["workers"], len(clips))))
        if workers:
            arguments = _for_workers(given, options, out.absolute())
            description = workers.ask(partial(describe_on_worker, arguments))
        else:
            runner = Runner(given, options, out.absolute())
            description = runner.description
        inputs = (file for clip in clips for file in clip.files)
        running = stack.pop_all()  # the workers must stop before their files are cleared away
        stack.push(running)
        folder = stack.enter_context(OutputFolder(out.absolute(), "run", inputs))
        archive = Archive(folder, clips, path, options, description)
        stack.callback(archive.publish)  # after Ctrl+C too
        stack.callback(running.close)
        counter, totals = _Counter(archive, progress, options["duration"], stream), Totals()

        outcomes: Iterator[tuple[Task, Outcome | None]]
        if workers:
            outcomes = workers.map(
                partial(process_on_worker, arguments), archive.tasks, counter.poll
            )
        else:
            outcomes = (
                (task, runner.process(task, counter.tick, stream)) for task in archive.tasks
            )
        for task, outcome in outcomes:
            death = f"{task.clip.name}: its worker died each time that it was tried"
            outcome = outcome or Outcome(new_video(task.stem) | {"problems": [death]})
            archive.add(task, outcome)
            totals.add(task.clip.name, outcome)
            counter.finish(task, outcome.record["frames"])
        archive.finish()
    return RunResult.of(out, archive.videos, [c.name for c in clips], totals, description, options)


def _for_workers(given: GivenDetector, options: RunOptions, out: Path) -> bytes:
    """The arguments of a `Runner`. A worker on another machine has another working folder."""
    if isinstance(given.source, str | os.PathLike):
        name = os.fspath(given.source)
        if Path(name).exists() or Path(name.rpartition(":")[0]).is_file():  # file.py:function
            given = given._replace(source=str(Path(name).absolute()))
    given = given._replace(weights=given.weights and given.weights.absolute())
    try:
        # The first item makes a long-lived worker load the detector anew for each run.
        return pickle.dumps((uuid.uuid4(), given, options, out))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"the detector {given.name} can't be sent to workers ({error}). Name its file instead,"
            " such as model.onnx or file.py:function"
        ) from error


class _Counter:
    """Tells `progress` about the whole job, and lets finished videos be published meanwhile."""

    def __init__(
        self,
        archive: Archive,
        progress: Progress | None,
        duration: float | None,
        stream: StreamReader | None,
    ) -> None:
        self._archive, self._progress = archive, progress
        tasks = archive.tasks if progress else []
        self._lengths = {t.clip.name: _length(stream or t.clip, duration) for t in tasks}
        self._done, self._left = 0, sum(filter(None, self._lengths.values()))
        self._unknown, self._reported = list(self._lengths.values()).count(None), (0, 0)

    def tick(self, running: int) -> None:
        self._archive.publish_if_due()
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


def _length(source: Clip | StreamReader, duration: float | None) -> int | None:
    """An estimate of the number of frames, if there is one."""
    try:
        reader = ClipReader(source) if isinstance(source, Clip) else source
    except InputError:  # reported when it is processed
        return 0
    limits = reader.length, duration and round(duration * reader.rate)
    return min((int(limit) for limit in limits if limit), default=None)
