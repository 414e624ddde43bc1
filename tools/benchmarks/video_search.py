"""Choose the stabiliser's constants on four sets, and score them on the fifth.

    python tools/benchmarks/video_search.py --variants 12

Each variant draws every constant at random around its default. The default itself is not among
them, since it was chosen with all the sets in view. A variant takes about 20 seconds.
"""

import argparse
from dataclasses import asdict

import numpy as np
from harness import print_table
from video_figures import Figures, changes, harms, mean, row
from video_sets import THRESHOLDS, Video, load_set

from stable_nms_plugin.core.detections import Detections
from stable_nms_plugin.video.parameters import PARAMETERS, Parameters
from stable_nms_plugin.video.timeline import Timeline

DELAYS = 0, 4
COLUMNS = ["ΔSE", "ΔAP", "Δrecall", "Δprecision", "late"]
_PROMISED = {"stray", "hold_time", "hidden_time", "label_votes"}  # the docs state these
_SPREAD = 0.3  # the standard deviation of a constant's logarithm, or of its log-odds if under 1


def variant(rng: np.random.Generator) -> Parameters:
    def drawn(value: float) -> float:
        factor = rng.lognormal(0, _SPREAD)
        return value * factor / (1 - value + value * factor if value < 1 else 1)

    defaults = asdict(PARAMETERS)
    return Parameters(**{key: drawn(defaults[key]) for key in defaults if key not in _PROMISED})


def steadied(video: Video, delay: int, parameters: Parameters) -> Video:
    timeline, results = Timeline(None, delay, 1.0, parameters=parameters), []
    for number in range(len(video) + delay):
        if number < len(video):
            found = video[number].detections
            exact = Detections(found.boxes.astype(float), found.scores.astype(float))
            timeline.add(exact, None, None, video[number].time)
        if number >= delay:
            results.append(video[number - delay].with_detections(timeline.pop().found))
    return results


def run(name: str, delay: int, parameters: Parameters) -> list[Video]:
    return [steadied(video, delay, parameters) for video in load_set(name)]


def cost(figures: Figures) -> float:
    """SE in percent. A point of AP is worth two of them, and a lost point of recall ten."""
    return 100 * figures["ΔSE"] - 2 * figures["ΔAP"] + 10 * max(-figures["Δrecall"], 0)


def set_cost(name: str, parameters: Parameters) -> float:
    return sum(
        cost(changes(name, run(name, delay, parameters), THRESHOLDS[name])) for delay in DELAYS
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--variants", type=int, default=4)
    rng = np.random.default_rng(0)
    variants = [variant(rng) for _ in range(parser.parse_args().variants)]
    costs = np.array([[set_cost(name, one) for one in variants] for name in THRESHOLDS])
    chosen = dict(zip(THRESHOLDS, (costs.sum(0) - costs).argmin(1)))
    for delay in DELAYS:
        rows = {}
        for name, number in chosen.items():
            scored = name, run(name, delay, variants[number]), THRESHOLDS[name]
            rows[f"`{name}`, variant {number}"] = changes(*scored) | harms(*scored)
        rows["Mean"] = mean(list(rows.values()))
        print_table([f"delay={delay}", *COLUMNS], [[key, *row(rows[key], COLUMNS)] for key in rows])
    print("Best on all sets:", variants[costs.sum(0).argmin()])
