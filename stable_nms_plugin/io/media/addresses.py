"""Where a stream comes from: a server, a camera, a named pipe or standard input."""

from __future__ import annotations

import errno
import os
import re
import ssl
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple

from ...core.errors import InputError
from ..files import printable
from .cameras import open_camera
from .ffmpeg import open_input, pyav
from .packets import stated_size
from .playlists import Playlist

if TYPE_CHECKING:
    from av.container import InputContainer

#: A server or a camera that sends nothing for this long has stalled.
STALL_SECONDS = 5.0

_URL = re.compile(r"([a-z][a-z0-9+]+)://?(.*)", re.IGNORECASE | re.DOTALL)  # a Path keeps one slash
_CAMERA_FILE = re.compile(r"/dev/(video\d+|v4l/.+)")
_SCHEMES: dict[str, Literal["rtsp", "http"]]
_SCHEMES = {"rtsp": "rtsp", "rtsps": "rtsp", "http": "http", "https": "http"}
_PLAYLIST_SECONDS = 60  # a live playlist is silent until its next part has been recorded
_LONGEST_HEAD = 1 << 20
_INSECURE_REMEDY = "If it signs its own certificate and you trust the network, pass --insecure"


def is_stream(data: object) -> bool:
    """Whether this names a stream. A file or a folder with a number for its name is not one."""
    if isinstance(data, int):
        return not isinstance(data, bool)
    if not isinstance(data, str | os.PathLike):
        return False
    text = os.fspath(data)
    if text == "-" or _CAMERA_FILE.fullmatch(text):
        return True
    if os.path.exists(text):  # noqa: PTH110  # Path raises an error that holds a long address
        return Path(text).is_fifo() or text == "/dev/stdin"
    return (isinstance(data, str) and text.isdecimal()) or bool(_URL.match(text))


class Connection(NamedTuple):
    container: InputContainer
    playlist: Playlist | None = None


@dataclass(frozen=True)
class Address:
    """`name` is safe to print and to store. `target` may hold a password.

    The certificate of a secure connection is checked, unless the address is `insecure`.
    """

    kind: Literal["rtsp", "http", "camera", "pipe"]
    name: str
    target: str = field(repr=False)
    insecure: bool = False

    @classmethod
    def of(cls, data: str | int | Path, insecure: bool = False) -> Address:
        text = str(data)
        if text == "-":
            return cls("pipe", "standard input", text)
        is_number = isinstance(data, int) or (text.isdecimal() and not Path(text).is_fifo())
        if is_number or _CAMERA_FILE.fullmatch(text):
            return cls("camera", f"camera {text}", text)
        if not (url := _URL.match(text)):
            return cls("pipe", printable(text), text)
        scheme, rest = url[1].lower(), url[2]
        name = f"{scheme}://{_host(rest)}"
        if scheme not in _SCHEMES:
            raise InputError(f"{name}: an address must start with one of {', '.join(_SCHEMES)}")
        return cls(_SCHEMES[scheme], name, f"{scheme}://{rest}", insecure)

    @property
    def may_have_certificate(self) -> bool:
        """A plain http address may lead to a secure one."""
        return self.kind == "http" or self.target.startswith("rtsps:")

    @contextmanager
    def opened(self) -> Iterator[Connection]:
        with ExitStack() as files:
            try:
                connection = self._open(files)
                files.enter_context(connection.container)
            except (pyav().FFmpegError, OSError) as error:
                reason = self._reason(error)
            else:
                yield connection
                return
        # PyAV's error holds the whole address, so it must not become the context of ours.
        raise InputError(f"{self.name}: can't be opened as a video: {reason}")

    def _reason(self, error: OSError) -> str:
        if isinstance(error, pyav().ExitError):
            return "there was no answer in time"
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"its certificate is not valid ({error.verify_message}). {_INSECURE_REMEDY}"
        if error.errno == errno.EIO and self.may_have_certificate and not self.insecure:
            # FFmpeg gives this one error for both causes.
            return f"its host is unknown, or its certificate is not valid. {_INSECURE_REMEDY}"
        return str(error.strerror)

    def _open(self, files: ExitStack) -> Connection:
        limits = 3 * STALL_SECONDS, STALL_SECONDS
        if self.kind == "http":
            return self._open_http(files)
        if self.kind == "rtsp":  # over UDP, a busy machine loses packets
            options = {"rtsp_flags": "prefer_tcp"} | self._certificate_options()
            return Connection(open_input(self.target, container_options=options, timeout=limits))
        if self.kind == "camera":
            return Connection(open_camera(self.target, limits))
        return Connection(_open_pipe(self.target, files))

    def _certificate_options(self) -> dict[str, str]:
        """FFmpeg checks nothing by default, and PyAV's build may not find the system's list."""
        trusted = ssl.get_default_verify_paths().cafile
        options = {"tls_verify": "0" if self.insecure else "1"}
        return options | ({"ca_file": trusted} if trusted else {})

    def _open_http(self, files: ExitStack) -> Connection:
        # With `reconnect`, FFmpeg continues a file where it broke off, if the server allows that.
        options = {"rw_timeout": str(round(STALL_SECONDS * 1e6))}
        options |= {"reconnect": "1", "reconnect_delay_max": "0"} | self._certificate_options()
        options["format_whitelist"] = ",".join(pyav().formats_available - {"hls"})
        settings = {"container_options": options, "timeout": (_PLAYLIST_SECONDS,) * 2}
        try:
            container = open_input(self.target, **settings)
        except pyav().ArgumentError:  # its format is not in the list
            return self._open_playlist()
        if "mp4" not in container.format.name or any(
            track.codec_context and track.codec_context.format for track in container.streams.video
        ):
            return Connection(container)
        # No frame could be reached: the index comes after them, and the server can't go back.
        container.close()
        with open_input(self.target, format="data", **settings) as download:
            return Connection(open_input(_temporary_copy(_downloaded(download), files)))

    def _open_playlist(self) -> Connection:
        playlist = Playlist(self.target, self.insecure, STALL_SECONDS)
        try:
            container = open_input(
                playlist.address,
                format="hls",
                io_open=playlist.open,
                container_options={"http_persistent": "0", "http_multiple": "0"},
                timeout=(_PLAYLIST_SECONDS,) * 2,
            )
        except pyav().FFmpegError:
            cause = getattr(playlist.failure, "reason", None)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise cause from None
            raise
        return Connection(container, playlist)


def _host(address: str) -> str:
    """Only the host and the port, because cameras also take passwords and tokens in the path."""
    authority, *others = re.split(r"[/?#]", address, maxsplit=1)
    if "@" in "".join(others):  # a password with a slash in it would look like the host
        return "..."
    host = authority.rpartition("@")[2]
    return host if re.fullmatch(r"([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?", host) else "..."


def _open_pipe(name: str, files: ExitStack) -> InputContainer:
    if name == "-" and os.isatty(0):
        raise InputError("--data - reads a video from standard input, but none is piped to it")
    source = 0 if name == "-" else name
    pipe = files.enter_context(open(source, "rb", buffering=0, closefd=source != 0))  # noqa: SIM115
    is_file = stat.S_ISREG(os.fstat(pipe.fileno()).st_mode)  # on Windows, a pipe claims to seek
    return open_input(pipe if is_file else _readable_once(pipe, files))


def _downloaded(download: InputContainer) -> Iterator[bytes]:
    try:
        yield from map(bytes, download.demux())
    except OSError:
        if stated_size(download):  # without one, FFmpeg reports the end in this way
            raise


def _temporary_copy(parts: Iterable[bytes], files: ExitStack) -> BinaryIO:
    copy = files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(parts)
    copy.seek(0)
    return copy


def _readable_once(pipe: BinaryIO, files: ExitStack) -> _Resumed | BinaryIO:
    """The pipe or, for an MP4 file whose index comes after its frames, a temporary copy."""
    head, box = b"", 0
    while box < _LONGEST_HEAD:
        while len(head) < box + 8 and (more := pipe.read(box + 8 - len(head))):
            head += more
        size, kind = int.from_bytes(head[box : box + 4], "big"), head[box + 4 : box + 8]
        if kind == b"mdat":
            return _temporary_copy(chain([head], iter(lambda: pipe.read(1 << 20), b"")), files)
        if kind not in (b"ftyp", b"free", b"wide", b"skip", b"uuid") or size < 8:
            break
        box += size
    return _Resumed(head, pipe)


class _Resumed:
    """A pipe with the bytes that were already read put back."""

    def __init__(self, head: bytes, pipe: BinaryIO) -> None:
        self._head, self._pipe = head, pipe

    def read(self, size: int) -> bytes:
        start, self._head = self._head[:size], self._head[size:]
        return start or self._pipe.read(size)
