"""Reading and writing on threads of their own, so that both overlap with detection.

The detector stays on the caller's thread, where its device and its gradient mode were chosen.
Each queue is bounded, so that memory does not grow when one step is slower than the others.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Iterable[T], depth: int) -> Generator[T, None, None]:
    """The items, of which up to `depth` are fetched before they are asked for. None may be None."""
    source = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(lambda: next(source, None)) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(lambda: next(source, None)))
            yield item


@contextmanager
def in_background(
    consume: Callable[[Iterator[T]], None], depth: int
) -> Iterator[Callable[[T], None]]:
    """A function that hands `consume` its next item, and waits if `depth` items are still queued.

    However the block ends, `consume` sees its items end and finishes on its own thread, where no
    interrupt can reach it. Its error is raised by a later call, or at the end of the block.
    """
    queued: SimpleQueue[T | None] = SimpleQueue()
    room = threading.Semaphore(depth)

    def items() -> Iterator[T]:
        while (item := queued.get()) is not None:
            yield item
            room.release()

    def hand_over(item: T) -> None:
        queued.put(item)
        room.acquire()
        if consuming.done():
            consuming.result()

    with ThreadPoolExecutor(1) as thread:
        try:
            consuming = thread.submit(consume, items())
            consuming.add_done_callback(lambda _: room.release())
            yield hand_over
        finally:
            queued.put(None)
        consuming.result()
