"""Telling whether a user's text may hold a password, so that no message repeats it."""

import os
import re

_SIGNS = (
    r"\w\w:[/\\]|^\W*(rtsps?|https?)\W*/",  # an address, whose every part may hold a token
    r":.*@",  # user:password@host
    r"(pass\w*|pwd|token|secret|key)=",
)
_DRIVE = re.compile(r"^[a-z]:[/\\]", re.IGNORECASE)


def may_hold_password(text: str) -> bool:
    """Whether this looks like an address, even a mistyped one, and is not the name of a file."""
    if os.path.exists(text):  # noqa: PTH110  # Path raises an error that holds a long address
        return False
    text = _DRIVE.sub("", text)
    return any(re.search(sign, text, re.IGNORECASE) for sign in _SIGNS)
