"""A live recording survives a kill, a closed terminal and a full disk."""

import io
import json
import signal
import subprocess
import sys
import time

import pytest
from PIL import Image

from stable_nms_plugin import InputError, run, score
from stable_nms_plugin.io.results.formats import open_results
from tests.commands.support import contents, find_square, scene
from tests.io.servers import http_server, running
from tests.io.videos import av
from tests.support import ROOT

pytestmark = pytest.mark.slow
FORMATS = "mot,coco,csv,cvat,jsonl"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))"


@pytest.fixture(scope="module")
def camera():
    pictures = []
    for frame in scene(50):
        Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG")
        head = f"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
        pictures.append(head.encode() + jpeg.getvalue() + b"\r\n")

    def answer(request):
        request.begin(Content_Type="multipart/x-mixed-replace; boundary=cut")
        for picture in pictures * 60:
            request.wfile.write(picture)
            time.sleep(0.04)

    with http_server(answer) as address:
        yield address


def recorder(camera, out, first="pass"):
    code = f"{first}; from stable_nms_plugin.cli import main; main()"
    words = ["run", "--detector", "tests/support.py:find_square", "--format", FORMATS]
    command = [sys.executable, "-c", code, *words, "--data", camera, "--out", out]
    return running(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def lines_in(out):
    path = out / "detections.jsonl"
    return path.read_text().splitlines() if path.exists() else []


def assert_whole_up_to(out, seconds):
    """Each file opens, and lacks at most two seconds."""
    times = {line["frame"]: line["time"] for line in map(json.loads, lines_in(out))}
    for path in out.glob("detections.*"):
        (frames,) = open_results(path).frames
        assert times[frames[-1].index + 1] > seconds - 2, path
    shown = 0
    with av.open(str(out / "steady.mp4")) as video:
        for packet in video.demux():
            if not packet.is_corrupt:
                shown = max([shown, *(frame.time for frame in packet.decode())])
    assert shown > seconds - 2 > 0.5


@pytest.mark.parametrize(
    "signals", [["SIGKILL"], ["SIGHUP"], ["SIGINT", "SIGINT"]], ids=lambda names: "+".join(names)
)
def test_a_stopped_recording_loses_two_seconds_at_most(camera, tmp_path, signals):
    out = tmp_path / "out"
    with recorder(camera, out) as process:
        while len(lines := lines_in(out)) < 90:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        for name in signals:
            process.send_signal(getattr(signal, name))
            time.sleep(0.01)
        process.wait(60)
    with pytest.raises(InputError, match="holds another run"):
        run(find_square, camera, out)
    assert_whole_up_to(out, json.loads(lines[-2])["time"])
    assert run(find_square, camera, out, overwrite=True, duration=0.3).frames


def test_a_full_disk_ends_a_recording_and_score_closes_its_files(camera, tmp_path):
    run(find_square, camera, tmp_path / "warm", duration=0.3)  # compiling would write large files
    out = tmp_path / "out"
    with recorder(camera, out, FULL_DISK) as process:
        assert "The recording so far is kept" in process.communicate(timeout=200)[1]
    last = json.loads(lines_in(out)[-2])
    assert process.returncode == 2 and score(out / "detections.json").record["frames"] > 50
    assert_whole_up_to(out, last["time"])


def test_a_detector_that_fails_at_once_leaves_the_last_recording(camera, tmp_path):
    run(find_square, camera, tmp_path, duration=0.3)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="frame 1"):
        run(lambda image: "nonsense", camera, tmp_path, overwrite=True)
    assert contents(tmp_path) == before
