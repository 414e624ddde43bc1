"""`run` on a folder of videos: two workers beside one, and a second run over thousands."""

import os
import shutil
import tempfile
from pathlib import Path

from processes import SQUARE_DETECTOR, cost, write_square_video

DATA = Path(os.environ.get("STABLE_NMS_DATA", "data")).resolve()
REAL_VIDEOS = 8


def copies(video: Path, count: int, folder: Path) -> Path:
    folder.mkdir()
    for number in range(count):
        shutil.copy(video, folder / f"{number}.mp4")
    return folder


def workers(folder: Path) -> None:
    clip = DATA / "video/TUD-Campus.mp4"
    run = ["run", "--detector", DATA / "weights/yolov8n-seg.onnx", "--data"]
    cost(*run, clip, "--duration", 0.5, "--out", folder / "first")  # compiles the kernels
    run += [copies(clip, REAL_VIDEOS, folder / "real"), "--out"]
    one = cost(*run, folder / "one", cores=1).seconds
    two = cost(*run, folder / "two", "--workers", 2, cores=2).seconds
    print(f"\n{REAL_VIDEOS} copies of {clip.name}, with YOLOv8n-seg:")
    print(f"one core {one:.1f} s, two workers {two:.1f} s, which is {one / two:.2f} times as fast")


def second_run(folder: Path) -> None:
    (folder / "square.py").write_text(SQUARE_DETECTOR)
    tiny = write_square_video(folder / "tiny.mp4", 10)
    print(
        "\n| Tiny videos | First run, s | Second run, s | Share | Peak MB |\n|---|---|---|---|---|"
    )
    for count in 200, 2000:
        data, out = copies(tiny, count, folder / f"{count}"), folder / f"{count}.out"
        words = ["run", "--detector", f"{folder}/square.py:detect", "--data", data, "--out", out]
        first, second = cost(*words), cost(*words)
        times = f"{first.seconds:.1f} | {second.seconds:.1f} | {second.seconds / first.seconds:.3f}"
        print(f"| {count:,} | {times} | {first.megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        workers(Path(name))
        second_run(Path(name))
