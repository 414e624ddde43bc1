"""Short digests that tell whether stored work still applies."""

import hashlib
import os
from pathlib import Path

import numpy as np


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
