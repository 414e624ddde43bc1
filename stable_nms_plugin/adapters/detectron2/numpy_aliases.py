"""Lets Detectron2 0.6 read VOC and train under a NumPy that has dropped `np.str` and `np.int`."""

from types import SimpleNamespace

import numpy as np
from detectron2.data import build
from detectron2.data.datasets import pascal_voc


def restore_numpy_aliases() -> None:
    """Give the two modules that need them their own `np`, and leave NumPy itself alone."""
    build.np = pascal_voc.np = SimpleNamespace(**vars(np) | {"int": int, "str": str})
