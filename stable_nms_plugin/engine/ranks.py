"""The processes of a run under `torchrun`; or just this one."""

import os
from collections.abc import Iterator
from datetime import timedelta
from types import ModuleType
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class Ranks(NamedTuple):
    rank: int = 0
    size: int = 1

    def from_first(self, value: Item) -> Item:
        box = [value]
        if self.size > 1:
            _distributed().broadcast_object_list(box)
            # gloo's thread must free the tensors before Python exits, or the process aborts.
            _distributed().barrier()
        return box[0]

    def gathered(self, items: Iterator[Item]) -> Iterator[Item]:
        """Every rank's items, as they are made, so that only the first needs to see the folder."""
        while True:
            offers = [next(items, None)] * self.size
            if self.size > 1:
                _distributed().all_gather_object(offers, offers[0])
            made = [item for item in offers if item is not None]
            if not made:
                break
            yield from made
        if self.size > 1:
            _distributed().barrier()  # no rank leaves while another is still reading


def join() -> Ranks:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Ranks()
    # Only pickled arrays travel, so gloo serves GPUs too. The group lasts as long as the process:
    # destroying it straight after a gather can deadlock on the interpreter lock.
    distributed = _distributed()
    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=timedelta(hours=3))
    return Ranks(distributed.get_rank(), distributed.get_world_size())


def _distributed() -> ModuleType:
    from torch import distributed  # a single process needs no torch

    return distributed
