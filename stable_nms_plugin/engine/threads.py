"""Reading and writing on threads of their own, so that both overlap with detection.

The detector stays on the caller's thread, where its device and its gradient mode were chosen.
Each queue is bounded, so that memory does not grow when one step is slower than the others.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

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
def in_background(work: Callable[[T], Any], depth: int) -> Iterator[Callable[[T], None]]:
    """A function that hands `work` its next item, and waits if `depth` items are still queued.

    An error in `work` is raised in the caller, by a later call or at the end of the block.
    """
    queued: deque[Future[Any]] = deque()

    def hand_over(item: T) -> None:
        queued.append(thread.submit(work, item))
        while queued and (queued[0].done() or len(queued) > depth):
            queued.popleft().result()

    with ThreadPoolExecutor(1) as thread:
        yield hand_over
        while queued:
            queued.popleft().result()
