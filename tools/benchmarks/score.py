"""The time and memory of `stable-nms score` at MOT20's size: 1.3 million labels and results.

python tools/benchmarks/score.py --sizes 0.1 1 10 --peer ../checkout-of-another-version
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import processes
from processes import ROOT

FRAMES, PEOPLE, LIFE = 8_900, 150, 500


def write_crowd(folder: Path, frames: int) -> None:
    """One sequence of people who walk in straight lines. One in ten is a distractor."""
    rng = np.random.default_rng(0)
    with (folder / "gt.txt").open("w") as truth, (folder / "results.txt").open("w") as results:
        for start in range(0, frames, LIFE):
            steps = np.arange(min(LIFE, frames - start))
            corners = rng.uniform(0, [1900, 1000], (PEOPLE, 2))
            corners = corners + steps[:, None, None] * rng.normal(0, 0.5, (PEOPLE, 2))
            sizes = np.broadcast_to(rng.uniform(30, 80, (PEOPLE, 1)) * [1, 2.5], corners.shape)
            boxes = np.dstack([corners, sizes]).reshape(-1, 4)
            frame = np.repeat(start + steps + 1, PEOPLE)
            person = np.tile(start + np.arange(PEOPLE), len(steps))
            counts = person % 10 > 0
            labels = np.column_stack([frame, person, boxes, counts, np.where(counts, 1, 7)])
            np.savetxt(truth, labels, "%d,%d,%d,%d,%d,%d,%d,%d,0.8")
            boxes += rng.normal(0, 0.06, boxes.shape) * boxes[:, 2:3]
            found = np.column_stack([frame, person, boxes, rng.random(len(frame))])
            np.savetxt(results, found, "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,-1,-1,-1")


def cost(checkout: Path, folder: Path) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of the command."""
    with tempfile.TemporaryDirectory() as out:
        words = ["--truth", folder / "gt.txt", "--detections", folder / "results.txt", "--out", out]
        return processes.cost("score", *words, checkout=checkout)[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=float, nargs="+", default=[0.1, 1], help="1 is MOT20")
    parser.add_argument("--peer", type=Path, help="another checkout, which is run at size 1")
    options = parser.parse_args()
    print("| Version | Rows in each file | CPU seconds | Peak MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_crowd(folder, 2)
        for checkout in filter(None, [ROOT, options.peer]):
            cost(checkout, folder)  # compiles the kernels
        for size in options.sizes:
            frames = max(round(FRAMES * size), 2)
            write_crowd(folder, frames)
            for checkout in filter(None, [ROOT, size == 1 and options.peer]):
                seconds, peak = cost(checkout, folder)
                version = "this one" if checkout == ROOT else checkout.name
                print(f"| {version} | {frames * PEOPLE:,} | {seconds:.1f} | {peak:,.0f} |")


if __name__ == "__main__":
    main()
