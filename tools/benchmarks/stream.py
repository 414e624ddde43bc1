"""Latency and memory of `run` on a live RTSP stream, with a slow detector and a lost connection.

A second process films a clock: each frame shows its own number, and is sent to MediaMTX on the
loopback address when it is due. Halfway, it hangs up for three seconds. Latency runs from the
moment a frame is sent until it has been written to the files. Memory is read from Linux's /proc.

Usage: python tools/benchmarks/stream.py [SECONDS [SETTING]]
"""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from stable_nms_plugin import SteadyFrame, run

RATE, WIDTH, HEIGHT, BITS = 25, 640, 360, 20
DETECTOR_SECONDS, OUTAGE_SECONDS = 0.2, 3


def picture(number: int) -> np.ndarray:
    pixels = np.full((HEIGHT, WIDTH, 3), 100, np.uint8)
    pixels[:32] = np.repeat((number >> np.arange(BITS) & 1) * 255, WIDTH // BITS)[:, None]
    return pixels


def number_in(pixels: np.ndarray) -> int:
    bits = pixels[16, WIDTH // BITS // 2 :: WIDTH // BITS, 0] > 127
    return int(bits @ 2 ** np.arange(BITS))


def film(url: str, halfway: int, sent: MutableSequence[float]) -> None:
    start = time.monotonic()
    for numbers in range(halfway), range(halfway + OUTAGE_SECONDS * RATE, len(sent)):
        time.sleep(max(start + numbers[0] / RATE - time.monotonic(), 0))
        with av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as output:
            options = {"preset": "ultrafast", "tune": "zerolatency", "g": str(RATE)}
            track = output.add_stream("libx264", RATE, options, width=WIDTH, height=HEIGHT)
            for number in numbers:
                time.sleep(max(start + number / RATE - time.monotonic(), 0))
                sent[number] = time.monotonic()
                frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
                frame.pts = number - numbers[0]
                output.mux(track.encode(frame))


@contextmanager
def camera(folder: Path, seconds: float) -> Iterator[tuple[str, MutableSequence[float]]]:
    """The stream's address, and the time at which each frame was sent."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        place = f"127.0.0.1:{listener.getsockname()[1]}"
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    settings |= {"rtspAddress": place, "rtspTransports": ["tcp"], "paths": {"clock": {}}}
    (config := folder / "mediamtx.yml").write_text(json.dumps(settings))
    with subprocess.Popen(["mediamtx", config], stdout=subprocess.PIPE, text=True) as server:
        next(line for line in server.stdout if "[RTSP]" in line)
        url, sent = f"rtsp://{place}/clock", multiprocessing.RawArray("d", 2**BITS)
        sender = multiprocessing.Process(target=film, args=(url, int(seconds * RATE / 2), sent))
        sender.start()
        try:
            next(line for line in server.stdout if "is publishing" in line)
            yield url, sent
        finally:
            sender.kill()
            server.kill()


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def box_in(number: int) -> list[float]:
    left = 300 + 200 * np.sin(number / 100)
    return [left, 100, left + 80, 300]


def detect(pixels: np.ndarray) -> tuple[list[list[float]], list[float]]:
    time.sleep(DETECTOR_SECONDS)
    return [box_in(number_in(pixels))], [0.9]


def main(seconds: float = 60, setting: str | None = None) -> None:
    rows = []

    def note(frame: SteadyFrame) -> None:
        number, has_box = number_in(frame.image), len(frame.detections.at_least(0.3)) > 0
        rows.append((number, frame.time, time.monotonic() - sent[number], has_box, megabytes()))

    with tempfile.TemporaryDirectory() as folder, camera(Path(folder), seconds) as (url, sent):
        options = {"nms": setting, "duration": seconds, "format": "jsonl", "sinks": [note]}
        result = run(detect, url, Path(folder) / "out", **options)
    numbers, stated, latency, has_box, memory = np.transpose(rows)
    gap = np.diff(numbers).max() - 1  # from the lost connection until it is made again
    filmed = int(numbers[-1] - numbers[0] + 1 - gap)
    error = np.abs(stated - (numbers - numbers[0]) / RATE).max()
    in_time = np.count_nonzero(has_box * (latency < 1))
    print(f"{seconds:g} s at {RATE} frames a second, {DETECTOR_SECONDS} s to detect")
    print(f"The outage of {OUTAGE_SECONDS} s left a gap of {gap / RATE:.1f} s.")
    print(
        f"Of the other {filmed} frames, {result.frames} were written, {result.detected} detected."
    )
    print(f"{in_time / filmed:.1%} had their box within a second.")
    print(f"The largest error of a frame's time is {error:.2f} s.\n")
    print("| Fifth of the run | Median latency, s | 99th percentile | Worst | Memory, MB |")
    print("|---|---|---|---|---|")
    for fifth, part in enumerate(np.array_split(np.arange(len(rows)), 5), 1):
        figures = *np.percentile(latency[part], [50, 99, 100]), memory[part].max()
        print("| {} | {:.2f} | {:.2f} | {:.2f} | {:.0f} |".format(fifth, *figures))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]), *sys.argv[2:3])
