"""A `Runner` in another process, which is reached through `Workers`."""

import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from ..adapters.loading import GivenDetector
from ..core.errors import InputError
from ..storage.records import new_video
from .one_video import Runner
from .options import RunOptions
from .tasks import Description, Outcome, Task
from .workers import Workers

_REPORT_SECONDS = 0.5
_loaded = threading.local()


class RemoteRunner:
    """Each worker loads the detector for its first video, and keeps it for the others."""

    def __init__(
        self, workers: Workers, given: GivenDetector, options: RunOptions, out: Path
    ) -> None:
        self._workers, self._arguments = workers, _pickled(given, options, out)
        self.description = workers.ask(partial(_describe, self._arguments))

    def process_all(
        self, tasks: Sequence[Task], poll: Callable[[list[Task]], None]
    ) -> Iterator[tuple[Task, Outcome]]:
        work = partial(_process, self._arguments)
        for task, outcome in self._workers.map(work, tasks, Task.tries, poll):
            death = f"{task.clip.name}: its worker died each time that it was tried"
            yield task, outcome or Outcome(new_video(task.stem) | {"problems": [death]})


def _pickled(given: GivenDetector, options: RunOptions, out: Path) -> bytes:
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


def _runner(arguments: bytes) -> Runner:
    if getattr(_loaded, "arguments", None) != arguments:
        _loaded.runner, _loaded.arguments = Runner(*pickle.loads(arguments)[1:]), arguments
    return _loaded.runner


def _describe(arguments: bytes) -> Description:
    return _runner(arguments).description


def _process(arguments: bytes, task: Task) -> Outcome:
    """Once the run has ended, its staging folder is gone, and the next report stops the worker."""
    own_folder, reported = task.start_try(), time.monotonic()

    def tick(done: int) -> None:
        nonlocal reported
        if time.monotonic() > reported + _REPORT_SECONDS:
            reported = time.monotonic()
            task.counter.write_text(str(done))

    return _runner(arguments).process(task, own_folder, tick)
