"""Awkward and very large inputs, as multiples of the time for an ordinary load."""

import tracemalloc
from collections.abc import Callable

from harness import awkward_loads, clustered, multi_nms_runs, one_thread, print_table, race

from stable_nms_plugin import multi_nms


def peak_memory(run: Callable[[], object]) -> int:
    tracemalloc.start()  # numba's arrays come from Python's allocator
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    one_thread()
    loads = awkward_loads()
    loads["320,000 boxes on 16 times the area"] = clustered(320_000, 1, 0.5, side=16_000)
    runs = {name: multi_nms_runs(multi_nms, load) for name, load in loads.items()}
    columns = {}
    for method in runs["ordinary"]:
        times = race({name: runs[name][method] for name in loads}, seconds=1, rounds=3)
        unit = times.pop("ordinary")
        columns[method] = [f"{unit * 1e3:.1f} ms", *(f"{t / unit:.2f}" for t in times.values())]
    columns["Bytes per box"] = [
        f"{peak_memory(runs[name]['`stable`']) / len(load.boxes):.0f}"
        for name, load in loads.items()
    ]
    print_table(["", *columns], zip(loads, *columns.values()))
