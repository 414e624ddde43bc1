"""The processes of a run under `torchrun`; or just this one."""

import os
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

import torch.distributed as distributed

Item = TypeVar("Item")


class Ranks(NamedTuple):
    rank: int = 0
    size: int = 1
    local: int = 0

    def from_first(self, value: Any) -> Any:
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def gathered(self, items: Iterator[Item]) -> Iterator[Item]:
        """Every rank's items, as they are made, so that only the first needs to see the folder."""
        while True:
            offers = [next(items, None)] * self.size
            if self.size > 1:
                distributed.all_gather_object(offers, offers[0])
            made = [item for item in offers if item is not None]
            if not made:
                break
            yield from made
        if self.size > 1:
            distributed.barrier()  # no rank leaves while another is still reading


def join() -> Ranks:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Ranks()
    # Only pickled arrays travel, so gloo serves GPUs too. The group lasts as long as the process:
    # destroying it straight after a gather can deadlock on the interpreter lock.
    distributed.init_process_group("gloo", timeout=timedelta(hours=3))
    local = int(os.environ.get("LOCAL_RANK", 0))
    return Ranks(distributed.get_rank(), distributed.get_world_size(), local)
