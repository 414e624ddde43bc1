"""Which framework a config file is for, told without running it."""

import re
from pathlib import Path

from ..core.errors import InputError

# A LazyConfig imports Detectron2 or another config; MMEngine's name theirs in `_base_`.
_LAZY = re.compile(rb"^(from (detectron2|\.)|import detectron2)", re.MULTILINE)


def framework_of(config: Path) -> str:
    """`mmdet` or `detectron2`."""
    if not config.is_file():
        raise InputError(f"{config}: no such file")
    is_yaml = config.suffix in (".yaml", ".yml")
    text = config.read_bytes().removeprefix(b"\xef\xbb\xbf")
    return "detectron2" if is_yaml or _LAZY.search(text) else "mmdet"
