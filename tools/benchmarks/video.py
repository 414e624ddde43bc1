"""Score `VideoStabilizer` and its peers on real, labelled video.

    python tools/benchmarks/video.py
    python tools/benchmarks/video.py delay=3,strength=2 one-euro --sets dance-yolox

A method is `default`, options of the stabiliser separated by commas, or a peer: `one-euro`,
`kalman` or `supervision`. A peer is tuned on the sets other than the one that is scored, which
takes some minutes.
"""

import argparse
import ast
import warnings
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from harness import print_table
from video_figures import FORMATS, Figures, changes, harms, mean, raw_score, row, score
from video_peers import PEERS, Filter
from video_sets import SMALL_DETECTOR, SMALL_THRESHOLDS, THRESHOLDS, Video, load_set

from stable_nms_plugin import VideoStabilizer

SETS = [*THRESHOLDS, SMALL_DETECTOR]


def run(method: str, name: str, timed: bool) -> list[Video]:
    """The videos of a set, with the detections that a method makes of their raw ones."""
    if method in PEERS:
        return filtered(load_set(name), tuned(method, left_out=name))
    pairs = (option.split("=") for option in method.split(",") if option != "default")
    options, results = {key: ast.literal_eval(value) for key, value in pairs}, []
    for video in load_set(name):
        stabilizer = VideoStabilizer(**options)
        steady = [stabilizer.update(f.detections, time=f.time if timed else None) for f in video]
        steady = (steady + stabilizer.flush())[-len(video) :]
        results.append([frame.with_detections(found) for frame, found in zip(video, steady)])
    return results


def filtered(videos: list[Video], make: Callable[[], Filter]) -> list[Video]:
    steps = [make() for _ in videos]
    return [[f.with_detections(step(f.detections)) for f in v] for step, v in zip(steps, videos)]


def tuned(peer: str, left_out: str) -> partial[Filter]:
    costs = sum(tuning_costs(peer, name) for name in THRESHOLDS if name != left_out)
    return PEERS[peer][int(np.argmin(costs))]


@cache
def tuning_costs(peer: str, name: str) -> np.ndarray:
    """Each setting's change in SE, plus 10% for each point of AP that it loses beyond a half."""
    videos = [video[:80] for video in load_set(name)[:4]]
    raw = score(videos, THRESHOLDS[name])
    trials = [score(filtered(videos, make), THRESHOLDS[name]) for make in PEERS[peer]]
    return np.array([t["SE"] / raw["SE"] + max(raw["AP"] - t["AP"] - 0.5, 0) / 10 for t in trials])


def judge(method: str, name: str, arguments: argparse.Namespace) -> dict[float, Figures]:
    """A method's figures on a set, at each of the set's thresholds."""
    videos = load_set(name) if method == "raw" else run(method, name, not arguments.no_times)
    thresholds = SMALL_THRESHOLDS if name == SMALL_DETECTOR else [THRESHOLDS[name]]
    if method == "raw":
        return {at: raw_score(name, at) for at in thresholds}
    return {at: changes(name, videos, at) | harms(name, videos, at) for at in thresholds}


def report(method: str, arguments: argparse.Namespace) -> None:
    sets = {name: judge(method, name, arguments) for name in arguments.sets}
    rows = {f"`{name}` at {at}": sets[name][at] for name in sets for at in sets[name]}
    if real := [sets[name][THRESHOLDS[name]] for name in sets if name in THRESHOLDS]:
        rows[f"Mean of {len(real)} sets"] = mean(real)
    columns = [key for key in FORMATS if any(key in figures for figures in rows.values())]
    print_table([method, *columns], [[title, *row(rows[title], columns)] for title in rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("methods", nargs="*", default=["default", "delay=4"])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--no-times", action="store_true", help="do not pass the frames' times")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for method in ["raw", *arguments.methods]:
        report(method, arguments)
