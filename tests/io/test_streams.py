import io
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stable_nms_plugin.core.errors import InputError
from stable_nms_plugin.io.media import addresses, receiving
from stable_nms_plugin.io.media.addresses import Address
from stable_nms_plugin.io.media.streams import StreamReader, is_stream
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.io.media.video_writing import VideoWriter
from tests.io.servers import free_port, http_server, rtsp_camera
from tests.io.videos import ffmpeg, pattern, sound_of
from tests.support import ROOT

FILES = ["index-first.mp4", "index-last.mp4", "a.mkv", "a.ts"]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Two seconds with sound, in files that are larger than FFmpeg's buffers."""
    folder = tmp_path_factory.mktemp("clips")
    options = f"{pattern(2, sound=True)} -vf noise=alls=30:allf=t -preset veryfast -crf 10 -g 5"
    source = ffmpeg(folder / "index-last.mp4", options)
    ffmpeg(folder / "index-first.mp4", f"-i {source} -c copy -movflags +faststart")
    for name in "a.mkv", "a.ts":
        ffmpeg(folder / name, f"-i {source} -c copy")
    ffmpeg(folder / "live.mkv", f"{pattern(2, sound=True)} -g 5 -bf 0 -c:a pcm_mulaw -ar 8000")
    return folder


def rows(frames):
    return [(frame.index, frame.time, hash(frame.pixels.tobytes())) for frame in frames]


def assert_same_as_file(reader, path):
    assert rows(reader.frames()) == rows(VideoFile(path).timed_frames())
    assert (reader.rate, reader.is_live, reader.dropped, reader.problems) == (25, False, 0, [])


def pipe_of(content, folder, then=lambda: None):
    def feed():
        with pipe.open("wb", buffering=0) as end:
            end.write(content)
            then()

    os.mkfifo(pipe := folder / "pipe")
    threading.Thread(target=feed, daemon=True).start()
    return pipe


def test_what_is_a_stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    Path("7").mkdir()
    assert all(map(is_stream, [0, "0", "-", "pipe", "RTSP://a/b", Path("https://a/" + "b" * 999)]))
    assert not any(
        map(is_stream, ["7", "./0", Path("0"), "gone.mp4", "C:/a.mp4", "10:30.mp4", [1], True])
    )


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("rtsp://me:secret@cam.test:554/a", "rtsp://cam.test:554"),
        ("rtsp://me:se@cret@[::1]/a", "rtsp://[::1]"),
        ("rtsp://me:1234/secret@cam.test/a", "rtsp://..."),
        ("rtsp://me:secret", "rtsp://..."),
        ("rtsp://cam.test/user=me_password=secret.sdp", "rtsp://cam.test"),
        ("https://cam.test?token=secret", "https://cam.test"),
        (Path("http://me:secret@cam.test/a.mp4"), "http://cam.test"),
    ],
)
def test_a_name_holds_no_secret(address, name):
    assert Address.of(address).name == name and "cret" not in repr(Address.of(address))


@pytest.mark.parametrize("scheme", ["rtsp", "http", "gopher"])
def test_a_failure_to_connect_is_an_error_without_the_password(scheme, capfd):
    address = f"{scheme}://me:secret@127.0.0.1:{free_port()}/a?token=secret"
    with pytest.raises(InputError, match=r"127.0.0.1:\d+: .*(refused|must start)") as caught:
        StreamReader(address)
    assert caught.value.__context__ is None
    assert "secret" not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])


@pytest.mark.parametrize("name", FILES)
def test_a_pipe_gives_the_frames_of_the_file(clips, tmp_path, name):
    reader = StreamReader(pipe_of((clips / name).read_bytes(), tmp_path))
    time.sleep(0.1)  # a finite stream waits for its reader
    assert_same_as_file(reader, clips / name)


def test_standard_input_is_read_whether_it_is_a_pipe_or_a_file(clips):
    code = "import stable_nms_plugin.io.media.streams as s; r = s.StreamReader('-')"
    command = [sys.executable, "-c", f"{code}; print(r.name, len(list(r.frames())), r.problems)"]
    with (clips / "index-last.mp4").open("rb") as file:
        for source in {"stdin": file}, {"input": (clips / "a.ts").read_bytes()}:
            printed = subprocess.check_output(command, cwd=ROOT, **source)
            assert printed.strip() == b"standard input 50 []"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("server", ["no size", "size", "ranges"])
def test_http_gives_the_frames_of_the_file_even_if_it_breaks_off(clips, name, server):
    content, starts = (clips / name).read_bytes(), []

    def answer(request):
        start = int(request.headers["Range"][6:].partition("-")[0]) if server == "ranges" else 0
        headers = {} if server == "no size" else {"Content_Length": len(content) - start}
        if server == "ranges":
            headers["Content_Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        request.begin(206 if server == "ranges" else 200, **headers)
        starts.append(start)
        breaks = len(starts) == 1 and server != "no size" and name != "index-last.mp4"
        request.wfile.write(content[start : len(content) // 2 if breaks else None])

    with http_server(answer) as address:
        assert_same_as_file(StreamReader(f"{address}/{name}"), clips / name)


def test_a_pipe_that_ends_early_says_so(clips, tmp_path):
    content = (clips / "a.mkv").read_bytes()
    reader = StreamReader(pipe_of(content[: len(content) // 2], tmp_path))
    assert 10 < len(list(reader.frames())) < 40
    assert "frames, because it is truncated" in reader.problems[0]


def test_duration_ends_a_stream_and_its_sound(clips, tmp_path):
    with http_server(lambda r: (r.begin(), r.wfile.write((clips / "a.ts").read_bytes()))) as url:
        reader = StreamReader(url, duration=0.8)
        with VideoWriter(tmp_path / "a.mp4", reader.rate, reader.sound) as writer:
            for frame in reader.frames():
                writer.write(frame.pixels, frame.time, frame.duration)
    assert reader.length == len(list(VideoFile(tmp_path / "a.mp4").frames())) == 20
    _, seconds, loudness = sound_of(tmp_path / "a.mp4")
    assert (seconds, loudness) == (pytest.approx(0.8, abs=0.06), pytest.approx(0.088, abs=0.02))
    with pytest.raises(InputError, match="--duration must be a positive"):
        StreamReader(url, duration=0)


def test_stop_ends_a_reader_that_waits_for_a_silent_pipe(clips, tmp_path):
    done = threading.Event()
    reader = StreamReader(pipe_of((clips / "a.mkv").read_bytes(), tmp_path, lambda: done.wait(20)))
    frames = reader.frames()
    assert len(list(islice(frames, 30))) == 30
    threading.Timer(0.3, reader.stop).start()
    assert len(list(frames)) < 20 and not reader.problems  # the decoder still holds the last ones
    done.set()


def test_a_camera_is_live(monkeypatch):
    """FFmpeg's own generator stands in for the device."""
    monkeypatch.setattr(addresses, "_camera", lambda _: ("testsrc=s=64x48,realtime", "lavfi", {}))
    reader = StreamReader(0, duration=0.4)
    frames = list(reader.frames())
    assert (reader.name, reader.is_live, frames[0].index, frames[0].time) == (
        "camera 0",
        True,
        0,
        0,
    )


def test_motion_jpeg_is_timed_as_it_arrives():
    Image.new("RGB", (64, 48)).save(jpeg := io.BytesIO(), "JPEG")
    head = f"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"

    def answer(request):
        request.begin(Content_Type="multipart/x-mixed-replace; boundary=cut")
        while True:
            request.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")
            time.sleep(0.15)

    with http_server(answer) as address, StreamReader(address) as reader:
        times = [float(frame.time) for frame in islice(reader.frames(), 14)]
    assert reader.is_live and np.median(np.diff(times)) > 0.1


@pytest.mark.parametrize("is_live", [True, False])
def test_a_playlist_loses_no_frame_although_they_come_in_parts(clips, tmp_path, is_live):
    options = "-c:v copy -an -hls_time 0.8" + " -hls_flags omit_endlist" * is_live
    playlist = ffmpeg(tmp_path / "a.m3u8", f"-i {clips / 'live.mkv'} {options}")

    def answer(request):
        content = (tmp_path / request.path[1:]).read_bytes()
        request.begin(Content_Length=len(content))
        request.wfile.write(content)

    with http_server(answer) as address, StreamReader(f"{address}/{playlist.name}") as reader:
        indices = [frame.index for frame in islice(reader.frames(), 30 if is_live else None)]
    assert (reader.is_live, reader.problems) == (is_live, [])
    assert indices == list(range(30 if is_live else 50))


def test_a_slow_reader_of_rtsp_gets_true_times_across_a_lost_connection(clips, tmp_path, caplog):
    with rtsp_camera(tmp_path) as camera:
        with camera.showing(clips / "live.mkv"):
            with pytest.raises(InputError, match="Unauthorized"):
                StreamReader(camera.url.replace("hunter2", "wrong"))
            reader = StreamReader(camera.url)
            frames, taken = reader.frames(), []
            for frame in islice(frames, 4):
                taken.append(frame)
                time.sleep(0.4)
        time.sleep(1)
        with camera.showing(clips / "live.mkv"):
            taken += islice(frames, 20)
            reader.stop()
    indices, times = np.array([(frame.index, frame.time) for frame in taken], float).T
    assert (reader.name, reader.is_live, reader.problems) == (camera.name, True, [])
    assert reader.dropped >= 10 and np.diff(indices[:4]).max() > 5
    assert times == pytest.approx(indices / 25, abs=0.1) and np.diff(times).max() > 0.9
    assert "was lost" in caplog.text and "is back" in caplog.text and "hunter2" not in caplog.text

    with VideoWriter(tmp_path / "a.mp4", reader.rate, reader.sound) as writer:
        for frame in taken:
            writer.write(frame.pixels, frame.time, frame.duration)
    assert sound_of(tmp_path / "a.mp4")[1] == pytest.approx(times[-1], abs=0.3)


def test_a_stream_that_stalls_for_good_ends_with_a_message(clips, tmp_path, monkeypatch, caplog):
    with rtsp_camera(tmp_path) as camera, camera.showing(clips / "live.mkv"):
        monkeypatch.setattr(addresses, "STALL_SECONDS", 1.0)
        frames = (reader := StreamReader(camera.url)).frames()
        next(frames)
        monkeypatch.setattr(addresses, "STALL_SECONDS", 0.1)
        monkeypatch.setattr(receiving, "RETRY_SECONDS", 0.5)
        camera.server.send_signal(signal.SIGSTOP)
        list(frames)
    assert f"{camera.name}: the connection was lost (it stalled)" in caplog.text
    assert "did not come back within 0.5 seconds" in reader.problems[0]
    assert "hunter2" not in caplog.text + reader.problems[0]
