"""Fetching the parts of an HLS playlist for FFmpeg.

Left to itself, FFmpeg checks the certificate of the first address only, downloads every variant,
and passes over a missing segment without a word.
"""

import io
import re
import ssl
import tempfile
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from .ffmpeg import open_input

_ENCRYPTED = "crypto+"  # FFmpeg puts this before the address of an encrypted segment
_VARIANT = re.compile(r"^#EXT-X-STREAM-INF:(.*)\n(?:#.*\n|\n)*(.+)", re.MULTILINE)
_SEGMENT = re.compile(r"^#EXTINF:(\d+\.?\d*).*\n(?:#.*\n|\n)*(.+)", re.MULTILINE)
_ADDRESS = re.compile(r'^[^#\n].*|(?<=URI=")[^"]*', re.MULTILINE)
_REMEMBERED = 100_000  # segments whose lengths are kept, which bounds a live playlist's memory


class Playlist:
    """Gives FFmpeg the content of each address that it asks for. One that fails is empty.

    Attributes:
        address: The playlist's address without its password, which goes to its own server only.
        missed: How many segments could not be fetched.
        missed_seconds: How long they last together.
        missed_at_start: The seconds of those that come before the first one that was fetched.
        failure: Why the latest address that failed did so.
    """

    def __init__(self, address: str, insecure: bool, timeout: float) -> None:
        parts = urlsplit(address)
        server = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        self.address, self._timeout = server.geturl(), timeout
        passwords = urllib.request.HTTPPasswordMgr()
        if parts.username:
            passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
            user, password = unquote(parts.username), unquote(parts.password or "")
            passwords.add_password(None, f"{server.scheme}://{server.netloc}/", user, password)
        certificates = ssl._create_unverified_context() if insecure else None
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=certificates),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPBasicAuthHandler(passwords),
            urllib.request.HTTPDigestAuthHandler(passwords),
        )
        self._seconds: dict[str, float] = {}  # of each segment
        self._has_segment = False
        self.missed, self.missed_seconds, self.missed_at_start = 0, 0.0, 0.0
        self.failure: Exception | None = None

    def open(self, address: str, flags: int, options: Mapping[str, str]) -> io.BytesIO:
        """PyAV's `io_open`. It must not raise, because PyAV would end the whole stream."""
        plain = address.removeprefix(_ENCRYPTED)
        try:
            content, place = self._fetch(plain, options)
        except (OSError, HTTPException, ValueError) as error:
            self._note_failure(plain, error)
            return io.BytesIO()
        self._has_segment |= plain in self._seconds
        if plain != address:
            content = _decrypted(content, options)
        elif content.startswith(b"#EXTM3U"):
            content = self._prepared(content.decode(errors="replace"), place).encode()
        return io.BytesIO(content)

    def _fetch(self, address: str, options: Mapping[str, str]) -> tuple[bytes, str]:
        """The content, and the address that it came from after any redirection."""
        if urlsplit(address).scheme not in ("http", "https"):  # a server may not name our files
            raise ValueError("a playlist may name only http and https addresses")
        request = urllib.request.Request(address, headers={"User-Agent": "stable-nms"})
        if "end_offset" in options:
            last = int(options["end_offset"]) - 1
            request.add_header("Range", f"bytes={options['offset']}-{last}")
        with self._opener.open(request, timeout=self._timeout) as response:
            return response.read(), response.url

    def _prepared(self, text: str, place: str) -> str:
        """The playlist with whole addresses and, if it has several variants, only the best."""
        text = "\n".join(line.strip() for line in text.splitlines()) + "\n"
        text = _ADDRESS.sub(lambda found: urljoin(place, found[0].replace(" ", "%20")), text)
        if len(self._seconds) > _REMEMBERED:
            self._seconds.clear()
        self._seconds |= {address: float(seconds) for seconds, address in _SEGMENT.findall(text)}
        return _best_variant(text) if _VARIANT.search(text) else text

    def _note_failure(self, address: str, error: Exception) -> None:
        self.failure = error
        if (seconds := self._seconds.get(address)) is not None:
            self.missed += 1
            self.missed_seconds += seconds
            self.missed_at_start += 0 if self._has_segment else seconds


def _best_variant(text: str) -> str:
    """A master playlist with only the variant of the highest bit rate, and one sound for it."""

    def bandwidth(variant: tuple[str, str]) -> int:
        stated = re.search(r"(?<!-)BANDWIDTH=(\d+)", variant[0])
        return int(stated[1]) if stated else 0

    attributes, address = max(_VARIANT.findall(text), key=bandwidth)
    group = re.search(r'AUDIO=("[^"]*")', attributes)
    sounds = [
        line
        for line in re.findall(r"^#EXT-X-MEDIA:.*TYPE=AUDIO.*", text, re.MULTILINE)
        if group and f"GROUP-ID={group[1]}" in line
    ]
    sounds.sort(key=lambda line: "DEFAULT=YES" not in line)
    return "\n".join(["#EXTM3U", *sounds[:1], f"#EXT-X-STREAM-INF:{attributes}", address, ""])


def _decrypted(content: bytes, options: Mapping[str, str]) -> bytes:
    secrets = {"key": options["key"], "iv": options["iv"]}
    with tempfile.TemporaryDirectory() as folder:
        segment = Path(folder, "segment")
        segment.write_bytes(content)
        with open_input(f"crypto:{segment}", format="data", container_options=secrets) as plain:
            return b"".join(map(bytes, plain.demux()))
