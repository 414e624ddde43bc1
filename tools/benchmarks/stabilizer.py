"""`VideoStabilizer`'s time and memory for a frame, beside supervision's tracker and smoother.

With pixels, it is timed beside the search for cuts, which makes the grey copy of each frame.
"""

import itertools
import tracemalloc
from collections.abc import Callable

import cv2
import numpy as np
from harness import one_thread, print_table, race
from video_peers import Supervision

from stable_nms_plugin import VideoStabilizer
from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.video.pixels.cuts import CutFinder
from stable_nms_plugin.video.pixels.image import FrameImage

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


def full_hd(pan: int) -> list[str]:
    """Of 50 objects, 40 stand still. The camera moves to and fro by `pan` pixels in a frame."""
    rng, frames = np.random.default_rng(0), []
    scenery = cv2.resize(rng.integers(256, size=(54, 100, 3), dtype=np.uint8), (2000, 1080))
    corners = np.array([(x, y) for x in range(100, 1800, 170) for y in range(50, 1000, 200)])
    for step in *range(_FRAMES), *range(_FRAMES, 0, -1):
        pixels, places = scenery[:, pan * step :][:, :1920].copy(), corners - [pan * step, 0]
        places[::5, 0] += 3 * step
        for x, y in places[::5]:
            pixels[y : y + 150, x : x + 80] = scenery[:150, :80]
        boxes = np.hstack([places, np.add(places, [80, 150])]) + rng.normal(size=(50, 4))
        frames.append((Detections(boxes, np.full(50, 0.8)), pixels))

    def play(step: Callable[[Detections, np.ndarray], object]) -> Callable[[], object]:
        return lambda: [step(*frame) for frame in frames]

    def steady(delay: int) -> Callable[[], object]:
        stabilizer = VideoStabilizer(delay=delay)
        return play(lambda found, pixels: stabilizer.update(found, image=pixels))

    finder = CutFinder()
    cuts = play(lambda found, pixels: finder.is_cut(FrameImage(pixels)))
    times = race({"cuts": cuts, "live": steady(0), "delayed": steady(4)})
    return [f"{1e3 * time / len(frames):.1f} ms" for time in times.values()]


if __name__ == "__main__":
    one_thread()
    rows = []
    for count in 100, 1000, 10_000:
        players = {delay: player(ours(delay), count) for delay in (0, 4)}
        peer = {"peer": player(Supervision(), count)} if count == 100 else {}
        times = [f"{1e3 * time:.2f} ms" for time in race(players | peer, 1.5).values()]
        rows.append([f"{count:,}", f"{megabytes(count):.1f} MB", *times, *[""] * (not peer)])
    print_table(["Objects", "Memory", "No delay", "`delay=4`", "supervision"], rows)
    cv2.setNumThreads(1)
    header = ["Full HD, 50 objects", "The search for cuts alone", "No delay", "`delay=4`"]
    print_table(header, [["Fixed camera", *full_hd(0)], ["Moving camera", *full_hd(3)]])
