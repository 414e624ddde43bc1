"""Latency and memory of `run` on a live RTSP stream, with a slow detector and a lost connection.

A second process films a clock: each frame shows its own number, and is sent to MediaMTX on the
loopback address when it is due. Halfway, it hangs up for three seconds. Latency runs from the
moment a frame is due until its line is in `detections.jsonl`. Memory is read from Linux's /proc.

Usage: python tools/benchmarks/stream.py [SECONDS [SETTING]]
"""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from stable_nms_plugin import run

RATE, WIDTH, HEIGHT, BITS = 25, 640, 360, 20
DETECTOR_SECONDS, OUTAGE_SECONDS = 0.2, 3


def picture(number: int) -> np.ndarray:
    pixels = np.full((HEIGHT, WIDTH, 3), 100, np.uint8)
    pixels[:32] = np.repeat((number >> np.arange(BITS) & 1) * 255, WIDTH // BITS)[:, None]
    return pixels


def number_in(pixels: np.ndarray) -> int:
    bits = pixels[16, WIDTH // BITS // 2 :: WIDTH // BITS, 0] > 127
    return int(bits @ 2 ** np.arange(BITS))


def film(url: str, start: float, halfway: int) -> None:
    for numbers in range(halfway), range(halfway + OUTAGE_SECONDS * RATE, 2**BITS):
        time.sleep(max(start + numbers[0] / RATE - time.monotonic(), 0))
        with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as output:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(RATE)}
            track = output.add_stream("libx264", RATE, options, width=WIDTH, height=HEIGHT)
            for number in numbers:
                time.sleep(max(start + number / RATE - time.monotonic(), 0))
                frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
                frame.pts = number - numbers[0]
                output.mux(track.encode(frame))


@contextmanager
def camera(folder: Path, seconds: float) -> Iterator[tuple[str, float]]:
    """The stream's address, and the time at which its first frame was due."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        place = f"127.0.0.1:{listener.getsockname()[1]}"
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    settings |= {"rtspAddress": place, "rtspTransports": ["tcp"], "paths": {"clock": {}}}
    (config := folder / "mediamtx.yml").write_text(json.dumps(settings))
    with subprocess.Popen(["mediamtx", config], stdout=subprocess.PIPE, text=True) as server:
        next(line for line in server.stdout if "[RTSP]" in line)
        url, start = f"rtsp://{place}/clock", time.monotonic()
        sender = multiprocessing.Process(target=film, args=(url, start, int(seconds * RATE / 2)))
        sender.start()
        try:
            next(line for line in server.stdout if "is publishing" in line)
            yield url, start
        finally:
            sender.kill()
            server.kill()


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def follow(path: Path, lines: list[tuple[float, float, float]], done: threading.Event) -> None:
    """Note each line's arrival, the time that it states, and the memory in use."""
    while not path.exists():
        if done.wait(0.01):
            return
    with path.open() as file:
        line = ""
        while not done.wait(0.01):
            while (line := line + file.readline()).endswith("\n"):
                lines.append((time.monotonic(), json.loads(line)["time"], megabytes()))
                line = ""


def main(seconds: float = 60, setting: str = "stable+video") -> None:
    numbers: list[int] = []
    lines: list[tuple[float, float, float]] = []

    def detect(pixels: np.ndarray) -> tuple[list[list[float]], list[float]]:
        numbers.append(number_in(pixels))
        time.sleep(DETECTOR_SECONDS)
        left = 300 + 200 * np.sin(numbers[-1] / 100)
        return [[left, 100, left + 80, 300]], [0.9]

    with tempfile.TemporaryDirectory() as folder, camera(Path(folder), seconds) as (url, start):
        out, done = Path(folder) / "out", threading.Event()
        threading.Thread(target=follow, args=(out / "detections.jsonl", lines, done)).start()
        try:
            result = run(detect, url, out, nms=setting, duration=seconds, format="jsonl")
        finally:
            done.set()
    arrived, stated, memory = np.transpose(lines)
    due = np.array(numbers[: len(lines)]) / RATE
    latency, error = arrived - start - due, np.abs(stated - (due - due[0]))
    print(f"{seconds:g} s at {RATE} frames a second, {setting}, {DETECTOR_SECONDS} s to detect")
    print(f"{result.frames} frames had results, and {result.by_video[0].dropped} were dropped")
    print(
        f"Longest gap: {np.diff(due).max():.2f} s. Largest error of a time: {error.max():.2f} s\n"
    )
    print("| Fifth of the run | Median latency, s | Worst latency, s | Memory, MB |")
    print("|---|---|---|---|")
    for fifth, part in enumerate(np.array_split(np.arange(len(lines)), 5), 1):
        figures = np.median(latency[part]), latency[part].max(), memory[part].max()
        print("| {} | {:.2f} | {:.2f} | {:.0f} |".format(fifth, *figures))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]), *sys.argv[2:3])
