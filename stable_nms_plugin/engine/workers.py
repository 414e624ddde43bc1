"""Other processes that take one task at a time: a pool on this machine, or a Dask cluster.

This module is imported by a new worker before its share of the cores is set, so it stays light.
"""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from ..core.errors import InputError, require

Task = TypeVar("Task")
Result = TypeVar("Result")

_TRIES = 3  # a video that kills its worker this often is taken to be broken
_DASK_QUEUE = 512  # tasks that the scheduler knows of at a time
_POLL_SECONDS = 0.5


class Workers:
    """Runs tasks, with one in flight for each slot.

    Args:
        executors: The executor of each slot.
        death: The error that a task raises when its worker has died.
        revive: Makes a new executor for a slot. Without it, the executor replaces its own workers.
    """

    def __init__(
        self,
        executors: list[Executor],
        death: type[Exception],
        revive: Callable[[int], Executor] | None = None,
    ) -> None:
        self.executors, self._death, self._revive = executors, death, revive

    def ask(self, question: Callable[[], Result]) -> Result:
        """Every executor is asked, so that all start up together, and the first one answers."""
        answers = [executor.submit(question) for executor in dict.fromkeys(self.executors)]
        try:
            return _result(answers[0])
        except self._death as error:
            raise InputError(
                "a worker stopped while it loaded the detector. A script that calls run with"
                ' workers must do so under `if __name__ == "__main__":`'
            ) from error

    def map(
        self,
        work: Callable[[Task], Result],
        tasks: Iterable[Task],
        tries: Callable[[Task], int],
        poll: Callable[[list[Task]], None],
    ) -> Iterator[tuple[Task, Result | None]]:
        """Each task as it ends, with None if it kept killing its worker.

        `tries` tells how often a task has started. Dask also blames a death on the tasks that
        only waited for that worker. `poll` is called now and then with the tasks in flight.
        """
        waiting, free = deque(tasks), list(range(len(self.executors)))
        flying: dict[Future[Result], tuple[Task, int]] = {}
        while waiting or flying:
            while waiting and free:
                task, slot = waiting.popleft(), free.pop()
                flying[self._submit(slot, work, task)] = task, slot
            for future in wait(flying, _POLL_SECONDS, FIRST_COMPLETED).done:
                task, slot = flying.pop(future)
                free.append(slot)
                try:
                    result = _result(future)
                except self._death:
                    if tries(task) < _TRIES:
                        waiting.appendleft(task)
                        continue
                    result = None
                yield task, result
            poll([task for task, _ in flying.values()])

    def _submit(self, slot: int, work: Callable[[Task], Result], task: Task) -> Future[Result]:
        if self._revive:
            with suppress(self._death):
                return self.executors[slot].submit(work, task)
            self.executors[slot] = self._revive(slot)
        return self.executors[slot].submit(work, task)


def _result(future: Future[Result]) -> Result:
    try:
        return future.result()
    except CancelledError as error:  # only a Dask client that has lost its scheduler does this
        raise InputError(
            "--scheduler: the connection was lost. The finished videos are kept, and the same"
            " command continues with the others"
        ) from error


@contextmanager
def local_pool(count: int) -> Iterator[Workers]:
    """Each worker has a pool to itself, because the death of one process ends its whole pool."""
    context = multiprocessing.get_context("spawn")  # a fork is not safe with threads or CUDA
    lifeline, held = context.Pipe(duplex=False)

    def start(slot: int) -> Executor:
        return ProcessPoolExecutor(1, context, _settle_in, (slot, count, lifeline))

    workers = Workers([start(slot) for slot in range(count)], BrokenProcessPool, start)
    try:
        yield workers
    finally:
        held.close()
        for executor in workers.executors:
            executor.shutdown(cancel_futures=True)


@contextmanager
def dask_cluster(address: str) -> Iterator[Workers]:
    distributed = require("distributed", "--scheduler", "install it with `pip install distributed`")
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no Dask scheduler answers ({error})") from error
    with client:
        if not client.nthreads():
            raise InputError(f"--scheduler {address}: the cluster has no workers")
        yield Workers([client.get_executor(pure=False)] * _DASK_QUEUE, distributed.KilledWorker)


def _settle_in(slot: int, count: int, lifeline: Connection) -> None:
    """Take a share of the cores and a GPU, and stop as soon as the parent lets go or dies."""
    can_pin = hasattr(os, "sched_setaffinity")
    cores = sorted(os.sched_getaffinity(0)) if can_pin else list(range(os.cpu_count() or 1))
    share = cores[slot * len(cores) // count : (slot + 1) * len(cores) // count]
    if can_pin and len(cores) >= count:  # the video codecs and OpenCV count these
        os.sched_setaffinity(0, share)
    os.environ.setdefault("OMP_NUM_THREADS", str(len(share) or 1))
    os.environ["LOCAL_RANK"] = str(slot)  # the adapters choose their GPU by it

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
