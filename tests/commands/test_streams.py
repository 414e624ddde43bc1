"""Streams through the commands, as their users run them."""

import json
import signal
import subprocess
import sys
import time

import pytest

from stable_nms_plugin import run
from stable_nms_plugin.io.media.video import VideoFile
from tests.docs import follow
from tests.io.servers import http_server, rtsp_camera, running
from tests.io.videos import ffmpeg, sound_of
from tests.support import ROOT, find_square

pytestmark = pytest.mark.slow
DETECTOR = f"{ROOT / 'tests/support.py'}:find_square"
RUN = [sys.executable, "-m", "stable_nms_plugin", "run", "--detector", DETECTOR]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    inputs = "-f lavfi -i color=s=240x120 -f lavfi -i color=white:40x50 -f lavfi -i sine -t 2"
    options = f"{inputs} -filter_complex overlay=20+2*n:30 -g 5 -bf 0"
    return ffmpeg(tmp_path_factory.mktemp("clip") / "clip.mp4", options)


def test_a_clip_gives_the_same_rows_from_a_file_from_standard_input_and_over_http(clip, tmp_path):
    run(find_square, clip, tmp_path / "file")
    piped = [*RUN, "--data", "-", "--out", tmp_path / "input"]
    subprocess.run(piped, input=clip.read_bytes(), cwd=ROOT, check=True)
    with http_server(lambda r: (r.begin(), r.wfile.write(clip.read_bytes()))) as address:
        run(find_square, f"{address}/clip.mp4", tmp_path / "http")
    rows = {(tmp_path / name / "detections.txt").read_text() for name in ("file", "input", "http")}
    assert len(rows) == 1 and rows.pop().count("\n") == 50


def test_the_recipe_follows_a_camera_and_stores_no_password(clip, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with rtsp_camera(tmp_path) as camera, camera.showing(clip):
        swaps = {" 60": " 1", "=60": "=1", "yolov8n-seg.onnx": DETECTOR}
        swaps["rtsp://user:password@camera.local/door"] = camera.url
        follow("streams.md", monkeypatch, swaps)
    lines = (tmp_path / "door/detections.jsonl").read_text().splitlines()
    assert json.loads(lines[0])["video"] == camera.name and json.loads(lines[0])["detections"]
    assert "[[" in capsys.readouterr().out
    files = [file for file in (tmp_path / "door").rglob("*") if file.is_file()]
    assert not [file for file in files if b"hunter2" in file.read_bytes() + bytes(file)]


def test_ctrl_c_leaves_whole_files(clip, tmp_path):
    lines = tmp_path / "out/detections.jsonl"
    with rtsp_camera(tmp_path) as camera, camera.showing(clip):
        options = ["--data", camera.url, "--format", "jsonl,coco", "--out", lines.parent]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with running([*RUN, *options], cwd=ROOT, text=True, **pipes) as process:
            while not lines.exists() or lines.read_text().count("\n") < 20:
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=60)[0]
    assert process.returncode == 0 and "hunter2" not in printed
    frames = list(VideoFile(lines.parent / "steady.mp4").timed_frames())
    images = json.loads((lines.parent / "detections.json").read_text())["images"]
    assert len(frames) == len(images) == lines.read_text().count("\n")
    assert sound_of(lines.parent / "steady.mp4")[1] == pytest.approx(frames[-1].time, abs=0.5)


def test_a_slow_detector_leaves_a_camera_s_frames_in_the_recording(clip, tmp_path):
    def slow(image):
        time.sleep(0.2)
        return find_square(image)

    frames = []
    with rtsp_camera(tmp_path) as camera, camera.showing(clip):
        result = run(slow, camera.url, tmp_path / "out", duration=1.5, sinks=[frames.append])
    assert result.frames > 2 * result.detected and all(len(one.detections) for one in frames)
