"""A key is the stabiliser's own number for an object. It joins the rows of different frames."""

import numpy as np

from ..core.boxes import Array


def rows_of(keys: Array, among: Array) -> Array:
    """The row that each key has in `among`, or -1."""
    rows = {key: row for row, key in enumerate(among.tolist())}
    return np.array([rows.get(key, -1) for key in keys.tolist()], np.int64)
