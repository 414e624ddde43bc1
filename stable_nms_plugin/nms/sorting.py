"""Stable radix sorts. On a detector's loads, a comparison sort takes longer than the NMS."""

import numpy as np

from ..jit import kernel
from ..structures import Array


@kernel
def by_falling_score(scores: Array, rows: Array) -> Array:
    """`rows` in order of falling score; equal scores keep their order."""
    values = np.empty(len(rows))
    for i, row in enumerate(rows):
        values[i] = scores[row] + 0.0  # which turns -0.0 into 0.0
    keys = values.view(np.int64)
    for i, bits in enumerate(keys):
        # Unsigned, a positive float's bits rise with it, and a negative one's fall.
        keys[i] = bits if bits < 0 else bits ^ 0x7FFF_FFFF_FFFF_FFFF
    return _radix_sort(keys, rows.copy())


@kernel
def number_groups(labels: Array, rows: Array) -> tuple[Array, int]:
    """A small number for each row's label, and a count above the highest such number."""
    groups = np.zeros(len(labels), np.uint32)
    if not len(rows):
        return groups, 0
    low, high = labels.min(), labels.max()
    if 0 <= high - low < len(rows):  # the usual case, in which a label can stand for itself
        for row in rows:
            groups[row] = labels[row] - low
        return groups, high - low + 1
    keys = np.empty(len(rows), np.int64)
    for i, row in enumerate(rows):
        keys[i] = labels[row]
    count, last = 0, 0
    for row in _radix_sort(keys, rows.copy()):
        count += count == 0 or labels[row] != last
        groups[row], last = count - 1, labels[row]
    return groups, count


@kernel
def _radix_sort(keys: Array, rows: Array) -> Array:
    """Sort `rows` by `keys` taken as unsigned, skipping the bits that all share. Spoils both."""
    differing = 0
    for key in keys:
        differing |= key ^ keys[0]
    width = 7 if len(keys) < 1024 else 10
    mask = (1 << width) - 1
    starts = np.empty(mask + 1, np.uint32)
    spare_keys, spare_rows = np.empty_like(keys), np.empty_like(rows)
    shift = 0
    while shift < 64:
        if not (differing >> shift) & 1:
            shift += 1
            continue
        starts[:] = 0
        for key in keys:
            starts[np.uint32((key >> shift) & mask)] += 1
        total = 0
        for digit in range(mask + 1):
            starts[digit], total = total, total + starts[digit]
        for i, key in enumerate(keys):
            bucket = np.uint32((key >> shift) & mask)
            spare_keys[starts[bucket]], spare_rows[starts[bucket]] = key, rows[i]
            starts[bucket] += 1
        keys, spare_keys, rows, spare_rows = spare_keys, keys, spare_rows, rows
        shift += width
    return rows
