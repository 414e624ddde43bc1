"""`VideoStabilizer`'s time and memory for a frame, beside supervision's tracker and smoother."""

import itertools
import tracemalloc
from collections.abc import Callable

import numpy as np
from harness import one_thread, print_table, race
from video_peers import Supervision

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.detections import Detections

_FRAMES = 20


def player(step: Callable[[Detections], object], count: int) -> Callable[[], object]:
    """Each call passes the next frame of `count` objects of 20 to 200 px, at a constant density."""
    rng = np.random.default_rng(0)
    corners, sides = rng.uniform(0, 200 * count**0.5, (count, 2)), rng.uniform(20, 200, (count, 2))
    boxes, scores = np.hstack([corners, corners + sides]), rng.uniform(0.5, 1, count)
    noises = rng.normal(size=(_FRAMES, count, 4))
    frames = itertools.cycle([Detections(boxes + noise, scores) for noise in noises])
    for _ in range(_FRAMES):
        step(next(frames))
    return lambda: step(next(frames))


def ours(delay: int) -> Callable[[Detections], object]:
    stabilizer = VideoStabilizer(delay=delay)
    return lambda found: stabilizer.update(found.boxes, found.scores, found.labels)


def megabytes(count: int) -> float:
    """The most that one frame with no delay allocates."""
    play = player(ours(0), count)
    tracemalloc.start()
    play()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    one_thread()
    rows = []
    for count in 100, 1000, 10_000:
        players = {delay: player(ours(delay), count) for delay in (0, 5)}
        peer = {"peer": player(Supervision(), count)} if count == 100 else {}
        times = [f"{1e3 * time:.2f} ms" for time in race(players | peer, 1.5).values()]
        rows.append([f"{count:,}", f"{megabytes(count):.1f} MB", *times, *[""] * (not peer)])
    print_table(["Objects", "Memory", "No delay", "`delay=5`", "supervision"], rows)
