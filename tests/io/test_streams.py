import base64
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
from stable_nms_plugin.io.media import addresses, cameras, receiving
from stable_nms_plugin.io.media.addresses import Address
from stable_nms_plugin.io.media.cameras import Request
from stable_nms_plugin.io.media.decoding import Decoder
from stable_nms_plugin.io.media.streams import StreamReader, is_stream
from stable_nms_plugin.io.media.video import VideoFile
from stable_nms_plugin.io.media.video_writing import VideoWriter
from tests.io.servers import (
    files_of,
    free_port,
    http_server,
    rtsp_camera,
    self_signed,
    small_rtsp_server,
)
from tests.io.videos import av, ffmpeg, pattern, sound_of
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
    refused = Request("testsrc=rate=0", "lavfi", {})
    accepted = Request("testsrc=s=64x48,realtime", "lavfi", {})
    monkeypatch.setattr(cameras, "requests_for", lambda *_: [refused, accepted])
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

    with (
        http_server(files_of(tmp_path)) as address,
        StreamReader(f"{address}/{playlist.name}") as reader,
    ):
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
                time.sleep(0.9)
        time.sleep(1)
        with camera.showing(clips / "live.mkv"):
            taken += islice(frames, 60)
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


def test_what_is_asked_of_a_camera_s_driver(monkeypatch):
    rates = [request.options["framerate"] for request in cameras.requests_for("0", "darwin")]
    assert {"25", "30000/1001", "30"} <= set(rates)
    kinds = {"microphone": "audio", "built-in": "video", "usb": "video"}
    devices = [av.DeviceInfo(name, "", False, [kind]) for name, kind in kinds.items()]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda driver: devices)
    assert cameras.requests_for("1", "win32") == [("video=usb", "dshow", {})]
    with pytest.raises(InputError, match="no camera 2"):
        cameras.requests_for("2", "win32")


def test_a_camera_that_is_never_ready_has_stalled(monkeypatch):
    def not_ready(decoder):
        raise BlockingIOError

    monkeypatch.setattr(cameras, "requests_for", lambda *_: [Request("testsrc", "lavfi", {})])
    monkeypatch.setattr(Decoder, "packets", not_ready)
    monkeypatch.setattr(addresses, "STALL_SECONDS", 0.2)
    reader = StreamReader(0)
    assert not list(reader.frames()) and "sent no frame" in reader.problems[0]


def test_a_pipe_is_known_by_its_mode(clips, tmp_path, monkeypatch):
    class AsOnWindows(io.FileIO):
        def seekable(self):
            return True

    monkeypatch.setattr(addresses, "open", lambda name, *_, **__: AsOnWindows(name), raising=False)
    path = clips / "index-last.mp4"
    assert_same_as_file(StreamReader(pipe_of(path.read_bytes(), tmp_path)), path)


@pytest.mark.parametrize("jump", [3600, 4, -20])
def test_a_camera_s_clock_may_jump(jump):
    stamps = [n / 20 + jump * (n >= 70) for n in range(200)]
    with small_rtsp_server(stamps, 0.05) as address, StreamReader(address, 3) as reader:
        times = [float(frame.time) for frame in reader.frames()]
    assert times[-1] > 2.5 and np.diff(times).max() < 0.7 and not reader.problems


def test_a_recording_over_rtsp_is_played_once():
    with small_rtsp_server([n / 20 for n in range(60)], is_recording=True) as address:
        reader = StreamReader(address)
        assert len(list(reader.frames())) == 60
    assert (reader.is_live, reader.problems) == (False, [])


@pytest.mark.parametrize("missing", [0, 1, 2])
def test_a_missing_segment_is_a_gap(tmp_path, missing):
    """Its segments are longer than the jump that we would take for a reset clock."""
    options = "-c:v libx264 -g 12 -sc_threshold 0 -hls_time 12 -hls_playlist_type vod"
    ffmpeg(tmp_path / "a.m3u8", f"{pattern(36, rate=1)} {options}")
    (tmp_path / f"a{missing}.ts").unlink()
    with http_server(files_of(tmp_path)) as address:
        reader = StreamReader(f"{address}/a.m3u8")
        indices = [frame.index for frame in reader.frames()]
    assert indices == [n for n in range(36) if n // 12 != missing]
    assert "a gap of 12 seconds" in reader.problems[0]


@pytest.mark.parametrize(
    "options", ["-hls_enc 1", "-hls_flags single_file", "-hls_segment_type fmp4"]
)
def test_other_kinds_of_playlist_are_read_whole(clips, tmp_path, options, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ffmpeg("a.m3u8", f"-i {clips / 'a.mkv'} -c copy -hls_time 0.8 {options}")
    with http_server(files_of(tmp_path)) as address:
        reader = StreamReader(f"{address}/a.m3u8")
        assert len(list(reader.frames())) == 50 and reader.sound and not reader.problems


def test_only_the_best_variant_of_a_playlist_is_downloaded(tmp_path):
    master, asked = ["#EXTM3U"], []
    for name, width in ("low", 32), ("high", 96), ("medium", 64):
        ffmpeg(tmp_path / f"{name}.m3u8", pattern(1, size=f"{width}x32"))
        master += [f"#EXT-X-STREAM-INF:AVERAGE-BANDWIDTH=1,BANDWIDTH={width}000", f"{name}.m3u8"]
    (tmp_path / "all.m3u8").write_text("\r\n".join(master))
    with http_server(files_of(tmp_path, asked)) as address:
        assert {f.pixels.shape[1] for f in StreamReader(f"{address}/all.m3u8").frames()} == {96}
    assert set(asked) == {"all.m3u8", "high.m3u8", "high0.ts"}


def test_a_playlist_s_password_goes_to_its_own_server(tmp_path):
    ffmpeg(tmp_path / "a.m3u8", pattern(1))

    def answer(request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'me:a/b').decode()}":
            return request.begin(401, WWW_Authenticate='Basic realm="a"', Content_Length=0)
        files_of(tmp_path)(request)

    with http_server(answer) as address:
        reader = StreamReader(f"{address.replace('//', '//me:a%2Fb@')}/a.m3u8")
        assert len(list(reader.frames())) == 25


def test_certificates_are_checked_for_a_file_and_for_each_part_of_a_playlist(tmp_path, monkeypatch):
    trusted, unknown = (self_signed(tmp_path / f"{name}.pem") for name in ("trusted", "unknown"))
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    playlist, asked = ffmpeg(tmp_path / "a.m3u8", pattern(1)), []
    with (
        http_server(files_of(tmp_path), trusted) as good,
        http_server(files_of(tmp_path, asked), unknown) as bad,
    ):
        (tmp_path / "b.m3u8").write_text(playlist.read_text().replace("a0.ts", f"{bad}/a0.ts"))
        refused = f"{bad}/a0.ts", f"{good}/b.m3u8"
        for address in refused:
            with pytest.raises(InputError, match=r"certificate is not valid.*--insecure"):
                StreamReader(address)
        assert not asked
        for address in *refused, f"{good}/a0.ts", f"{good}/a.m3u8":
            assert len(list(StreamReader(address, insecure=address in refused).frames())) == 25


def test_a_camera_s_certificate_is_checked(clips, tmp_path):
    certificate = self_signed(tmp_path / "camera.pem")
    with rtsp_camera(tmp_path, certificate) as camera, camera.showing(clips / "live.mkv"):
        with pytest.raises(InputError, match=r"certificate is not valid.*--insecure"):
            StreamReader(camera.secure_url)
        with StreamReader(camera.secure_url, insecure=True) as reader:
            assert next(reader.frames()).index == 0
        with pytest.raises(InputError, match="--insecure can't take effect"):
            StreamReader(camera.url, insecure=True)
