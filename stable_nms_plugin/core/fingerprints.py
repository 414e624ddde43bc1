"""Short digests that tell whether stored work still applies."""

import hashlib
import os
from functools import cache
from pathlib import Path

import numpy as np


@cache
def source_digest(*folders: str) -> str:
    """Of some of this package's code, because installs can differ under one version number."""
    root = Path(__file__).parents[1]
    return digest(*(file for folder in folders for file in sorted((root / folder).rglob("*.py"))))


def digest(*parts: object) -> str:
    """A fingerprint of texts, arrays and the contents of files."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(part.tobytes())
        elif not isinstance(part, Path):
            state.update(repr(part).encode())
        elif part.is_file() and os.access(part, os.R_OK):
            with part.open("rb") as file:
                for block in iter(lambda: file.read(1 << 20), b""):
                    state.update(block)
        state.update(b"\0")
    return state.hexdigest()[:24]
