"""Stable radix sorts. On a detector's loads, a comparison sort takes longer than the NMS.

A key is sorted one 32-bit word at a time, so that it and its row travel as one integer. Words are
little-endian, as on every machine that numba runs on.
"""

import numpy as np

from ..core.boxes import Array
from ..core.jit import kernel

_WORD = np.uint64(32)


@kernel
def by_falling_score(scores: Array, rows: Array) -> Array:
    """`rows` in order of falling score; equal scores keep their order."""
    words = (scores + scores.dtype.type(0)).view(np.uint32)  # the sum turns -0.0 into 0.0
    step = scores.itemsize // 4
    for word in range(step):
        # Unsigned, a negative float's bits rise as it falls. A positive one's must be turned over.
        flip = np.uint32(0x7FFF_FFFF if word == step - 1 else 0xFFFF_FFFF)
        keys = np.empty(len(rows), np.uint32)
        for i in range(len(rows)):
            first = np.uint64(rows[i]) * np.uint64(step)
            negative = words[first + np.uint64(step - 1)] >> 31
            keys[i] = words[first + np.uint64(word)] ^ (np.uint32(0) if negative else flip)
        rows = _radix_sort(keys, rows)
    return rows


@kernel
def number_groups(labels: Array, rows: Array) -> tuple[Array, int]:
    """A small number for each row's label, and a count above the highest such number."""
    groups = np.zeros(len(labels), np.uint32)
    if not len(rows):
        return groups, 0
    low = high = labels[0]
    for row in range(len(labels)):
        low, high = min(low, labels[row]), max(high, labels[row])
    if 0 <= high - low < len(rows):  # the usual case, in which a label can stand for itself
        for row in range(len(labels)):
            groups[row] = labels[row] - low
        return groups, high - low + 1
    for shift in (0, 32):
        keys = np.empty(len(rows), np.uint32)
        for i, row in enumerate(rows):
            keys[i] = labels[row] >> shift
        rows = _radix_sort(keys, rows)
    count, last = 0, 0
    for row in rows:
        count += count == 0 or labels[row] != last
        groups[row], last = count - 1, labels[row]
    return groups, count


@kernel
def _radix_sort(keys: Array, rows: Array) -> Array:
    """`rows` in order of `keys`, which it overwrites. Leading bits that all share take no pass."""
    count, differing = len(keys), 0
    pairs, spare = np.empty(count, np.uint64), np.empty(count, np.uint64)
    for i in range(count):
        differing |= keys[i] ^ keys[0]
        pairs[i] = np.uint64(keys[i]) << _WORD | rows[i]
    bits = 0
    while differing >> bits:
        bits += 1
    passes = -(-bits // (6 if count < 200 else 9 if count < 2000 else 11))
    width = -(-bits // max(passes, 1))
    starts, mask = np.empty(1 << width, np.uint32), np.uint64((1 << width) - 1)
    for turn in range(passes):
        shift = _WORD + np.uint64(turn * width)
        starts[:] = 0
        for i in range(count):
            starts[pairs[i] >> shift & mask] += 1
        total = 0
        for digit in range(len(starts)):
            starts[digit], total = total, total + starts[digit]
        for i in range(count):
            pair = pairs[i]
            place = starts[pair >> shift & mask]
            starts[pair >> shift & mask] = place + 1
            spare[place] = pair
        pairs, spare = spare, pairs
    for i in range(count):
        keys[i] = pairs[i]
    return keys
