"""A stable radix sort. On a detector's loads, a comparison sort takes longer than the NMS."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from ..core.boxes import Array
from ..core.jit import inner

_MAX_DIGIT_BITS = 13


@inner
def rank(scores: Array, rows: Array, places: Array, low: float, high: float) -> Array:
    """The places of the rows whose score is over `low` and at most `high`, best first."""
    keys, chosen, count = np.empty(len(rows), np.int64), np.empty(len(rows), np.uint32), 0
    for i in range(len(rows)):
        score = scores[rows[i]]
        keys[np.uint64(count)], chosen[np.uint64(count)] = falling_key(score), places[rows[i]]
        count += (low < score) & (score <= high)
    return radix_sort(keys[:count], chosen[:count])[1]


@inner
def falling_key(score: float) -> np.int64:
    """An integer that rises as the score falls."""
    bits = np.float64(score).view(np.int64)
    size = bits & 0x7FFF_FFFF_FFFF_FFFF  # so 0.0 and -0.0 are equal
    return size if bits < 0 else -size


@inner
def radix_sort(keys: Array, rows: Array) -> tuple[Array, Array]:
    """The keys in rising order, and their rows. Both inputs are overwritten."""
    count = len(keys)
    low = high = keys[0] if count else 0
    differing = 0
    for i in range(count):
        low, high = min(low, keys[i]), max(high, keys[i])
        differing |= keys[i] ^ keys[0]
    if not differing:
        return keys, rows
    # Bits that all keys share take no pass, and short inputs get narrow digits.
    shift, end = trailing_zeros(differing), 64 - leading_zeros(high - low)
    passes = (end - shift - 1) // min(max(63 - leading_zeros(count), 6), _MAX_DIGIT_BITS) + 1
    width = (end - shift - 1) // passes + 1
    starts, mask = np.empty(1 << width, np.uint32), (1 << width) - 1
    sorted_keys, sorted_rows = np.empty(count, np.int64), np.empty(count, np.uint32)
    for _ in range(passes):
        for digit in range(len(starts)):
            starts[digit] = 0
        for i in range(count):
            starts[np.uint32((keys[i] - low) >> shift & mask)] += 1
        start = 0
        for digit in range(len(starts)):
            starts[digit], start = start, start + starts[digit]
        for i in range(count):
            key, row = keys[i], rows[i]
            bucket = np.uint32((key - low) >> shift & mask)
            place = starts[bucket]
            starts[bucket], sorted_keys[place], sorted_rows[place] = place + 1, key, row
        keys, sorted_keys, rows, sorted_rows = sorted_keys, keys, sorted_rows, rows
        shift += width
    return keys, rows
