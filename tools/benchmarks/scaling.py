"""Large inputs and the worst cases, in times of the crowd load (30,000 boxes of one label)."""

import tracemalloc
from functools import partial

import torch
from harness import Load, clustered, one_thread, print_table, race

from stable_nms_plugin import multi_nms


def loads() -> dict[str, Load]:
    crowd = clustered(30_000, 1, 0.5)
    corners = torch.cartesian_prod(torch.arange(200.0), torch.arange(150.0)) * 12
    pile = torch.tensor([0, 0, 100, 100]) + torch.rand(30_000, 4) * 5
    return {
        "crowd": crowd,
        "300,000 boxes on ten times the area": clustered(300_000, 1, 0.5, side=1000 * 10**0.5),
        "30,000, no two overlap": crowd._replace(boxes=torch.cat([corners, corners + 10], 1)),
        "30,000, all overlap": crowd._replace(boxes=pile),
    }


def peak_memory(run: partial) -> int:
    tracemalloc.start()  # numba's arrays come from Python's allocator
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    one_thread()
    cases, columns = loads(), []
    for method in ("average", "stable", "soft"):
        runs = {name: partial(multi_nms, *load[:3], method) for name, load in cases.items()}
        times = race(runs, seconds=3)
        columns.append([f"{time / times['crowd']:.2f}" for time in times.values()])
        if method == "stable":
            memory = [f"{peak_memory(runs[n]) / len(load.boxes):.0f}" for n, load in cases.items()]
    print_table(
        ["", "`average`", "`stable`", "`soft`", "bytes a box, `stable`"],
        zip(cases, *columns, memory),
    )
