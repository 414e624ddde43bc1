"""Servers of video on the loopback address."""

import itertools
import json
import re
import socket
import ssl
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from tests.io.videos import av, program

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
def rtsp_camera(folder, certificate=None):
    port, (user, password) = free_port(), USER.split(":")
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
    settings |= {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"]}
    settings["paths"] = {"door": {}}
    settings["authInternalUsers"] = [
        {"user": "any", "permissions": [{"action": "publish"}]},
        {"user": user, "pass": password, "permissions": [{"action": "read"}]},
    ]
    secure_port = free_port()
    if certificate:
        settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{secure_port}"}
        settings["rtspServerCert"] = str(certificate)
        settings["rtspServerKey"] = str(certificate.with_suffix(".key"))
    (config := folder / "mediamtx.yml").write_text(json.dumps(settings))
    with running([program("mediamtx"), config], stdout=subprocess.PIPE, text=True) as server:
        camera = Camera(server, port)
        camera.secure_url = f"rtsps://{USER}@127.0.0.1:{secure_port}/door"
        camera.wait_for("[RTSP]")
        yield camera


@contextmanager
def http_server(answer, certificate=None):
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
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def files_of(folder, asked=None):
    """An `answer` that serves a folder, and lists the names that were `asked` for."""

    def answer(request):
        path = folder / request.path[1:]
        if asked is not None:
            asked.append(path.name)
        if not path.is_file():
            return request.begin(404, Content_Length=0)
        content = path.read_bytes()
        if part := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or ""):
            content = content[int(part[1]) : int(part[2]) + 1]
        request.begin(206 if part else 200, Content_Length=len(content))
        request.wfile.write(content)

    return answer


def self_signed(path, host="IP:127.0.0.1"):
    options = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName={host}"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([program("openssl"), *options.split(), *files], capture_output=True, check=True)
    return path


@contextmanager
def small_rtsp_server(stamps, pause=0.0, is_recording=False):
    """Sends one key frame for each of these times, which MediaMTX would have put right."""
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt, codec.framerate = 64, 48, "yuv420p", 20
    codec.options = {"tune": "zerolatency", "profile": "baseline", "threads": "1"}
    picture = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24")
    stream = b"".join(map(bytes, codec.encode(picture) + codec.encode(None)))
    units = [unit for unit in re.split(b"\0?\0\0\1", stream) if unit and unit[0] % 32 != 6]
    description = ["v=0", "s=test", *[f"a=range:npt=0-{stamps[-1]}"] * is_recording]
    description += ["m=video 0 RTP/AVP 96", "a=rtpmap:96 H264/90000", "a=control:video", ""]

    def serve():
        with suppress(OSError), listener.accept()[0] as line, line.makefile("r") as requests:
            method = None
            while method != "PLAY":
                first, *headers = iter(requests.readline, "\n")
                method = first.split()[0]
                body = "\r\n".join(description) * (method == "DESCRIBE")
                echo = [h.strip() for h in headers if h.startswith(("CSeq", "Transport"))]
                head = ["RTSP/1.0 200 OK", *echo, "Session: 1", f"Content-Length: {len(body)}"]
                line.sendall("\r\n".join([*head, "", body]).encode())
            for number, (stamp, unit) in enumerate(itertools.product(stamps, units)):
                is_last = unit is units[-1]
                ticks = round(90_000 * (stamp + 1000))
                packet = struct.pack(">BBHII", 128, 96 + 128 * is_last, number, ticks, 1) + unit
                line.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
                time.sleep(pause * is_last)
            report, bye = struct.pack(">BBHI", 128, 201, 1, 1), struct.pack(">BBHI", 129, 203, 1, 1)
            line.sendall(struct.pack(">cBH", b"$", 1, 16) + report + bye)
            line.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"rtsp://127.0.0.1:{listener.getsockname()[1]}/a"
