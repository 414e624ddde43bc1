"""Servers of video on the loopback address."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.io.videos import program

USER = "viewer:hunter2"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Camera:
    """MediaMTX with one path, which asks its readers for a password."""

    def __init__(self, server, port):
        self.server, self._place = server, f"127.0.0.1:{port}/door"
        self.name, self.url = f"rtsp://127.0.0.1:{port}", f"rtsp://{USER}@{self._place}"

    def wait_for(self, words):
        assert any(words in line for line in self.server.stdout), "MediaMTX has ended"

    @contextmanager
    def showing(self, video):
        """Send this file in a loop, at its own speed."""
        options = ["-c", "copy", "-rtsp_transport", "tcp", "-f", "rtsp", f"rtsp://{self._place}"]
        loop = ["-v", "quiet", "-re", "-stream_loop", "-1", "-i", video]
        with running([program("ffmpeg"), *loop, *options]) as process:
            self.wait_for("is publishing")
            yield process


@contextmanager
def rtsp_camera(folder):
    port, (user, password) = free_port(), USER.split(":")
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    settings |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"]}
    settings["paths"] = {"door": {}}
    settings["authInternalUsers"] = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": user, "pass": password, "permissions": [{"action": "read"}]},
    ]
    (config := folder / "mediamtx.yml").write_text(json.dumps(settings))
    with running([program("mediamtx"), config], stdout=subprocess.PIPE, text=True) as server:
        camera = Camera(server, port)
        camera.wait_for("[RTSP]")
        yield camera


@contextmanager
def http_server(answer):
    """The address of a server that calls `answer` with each request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):
                answer(self)

        def log_message(self, *details):
            pass

        def begin(self, status=200, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
