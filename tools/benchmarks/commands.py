"""The time of each command, and the memory of `run` on a long video.

If `PEER` names another checkout, such as the last release, the two take turns and their ratio is
printed.
"""

import os
import shutil
import tempfile
from pathlib import Path

from processes import ROOT, SQUARE_DETECTOR, cost, write_square_video

DATA = Path(os.environ.get("STABLE_NMS_DATA", "data")).resolve()
ROUNDS = 2


def commands(folder: Path) -> dict[str, list[object]]:
    yolo = ["--detector", DATA / "weights/yolov8n-seg.onnx"]
    square = ["--detector", f"{folder}/square.py:detect", "--data", folder / "3000.mp4"]
    clip, stills = ["--data", DATA / "video/TUD-Campus.mp4"], ["--data", DATA / "coco"]
    tracks = DATA / "mot/MOT16-11"
    results = ["--detections", tracks / "results.txt"]
    return {
        "`run`, YOLOv8n-seg": ["run", *yolo, *clip],
        "`run`, a trivial detector": ["run", *square],
        "`compare`, video": ["compare", *yolo, *clip],
        "`compare`, still images": ["compare", *yolo, *stills, "--images", ":16"],
        "`tune`, still images": ["tune", *yolo, *stills, "--images", ":8"],
        "`score`": ["score", *results, "--truth", tracks],
        "`smooth`": ["smooth", *results, "--delay", 4],
    }


def seconds(words: list[object], checkout: Path, folder: Path) -> float:
    shutil.rmtree(folder / "out", ignore_errors=True)
    out = folder / ("out/steady.txt" if words[0] == "smooth" else "out")
    return cost(*words, "--out", out, checkout=checkout).seconds


def main() -> None:
    peer = os.environ.get("PEER")
    checkouts = [ROOT, *([Path(peer).resolve()] if peer else [])]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "square.py").write_text(SQUARE_DETECTOR)
        videos = [write_square_video(folder / f"{n}.mp4", n) for n in (3_000, 30_000)]
        print("\n| Command | Seconds | Ratio to the other checkout |\n|---|---|---|")
        for title, words in commands(folder).items():
            # The best time leaves out the first round, in which the kernels may be compiled.
            rounds = [[seconds(words, one, folder) for one in checkouts] for _ in range(ROUNDS)]
            ours, *others = map(min, zip(*rounds))
            print(f"| {title} | {ours:.1f} | {ours / others[0] if others else 1:.2f} |", flush=True)
        print("\n| Frames | Peak MB of `run` |\n|---|---|")
        for video in videos:
            words = ["--detector", f"{folder}/square.py:detect", "--data", video]
            peak = cost("run", *words, "--out", folder / video.stem).megabytes
            print(f"| {int(video.stem):,} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
