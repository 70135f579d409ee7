"""Counting what a corpus holds: its ids, and the classes of its characters."""
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from fasttok._core.common.buffer cimport Array, as_array, new_array
from fasttok._core.common.utf8 cimport read_char
from fasttok._core.io.bounds cimport checked_bounds

import numpy as np


cdef enum:
    N_CODES = 0x110000
    N_CLASSES = 256

ctypedef fused stored_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef size_t count(const stored_t* ids, size_t n_ids, int64_t* counts, size_t n_counts) noexcept nogil:
    cdef size_t i
    for i in range(n_ids):
        if ids[i] >= n_counts:
            return i
        counts[ids[i]] += 1
    return n_ids


def count_ids(ids, counts):
    """Add each id's occurrences to `counts`. Stop at an id without an entry; return how many were counted.

    ``np.bincount`` would first widen the ids, and read them once more for the largest.
    """
    cdef Array items = as_array(ids, ids.dtype), totals = as_array(counts, np.int64)
    cdef int64_t* total = <int64_t*>totals.data
    if totals.array is not counts or not counts.flags.writeable or ids.dtype.kind not in "iu":
        raise ValueError("expected whole numbers, and a writable array of int64 for their counts")
    if ids.itemsize == 1:
        return count(<const uint8_t*>items.data, items.size, total, totals.size)
    if ids.itemsize == 2:
        return count(<const uint16_t*>items.data, items.size, total, totals.size)
    if ids.itemsize == 4:
        return count(<const uint32_t*>items.data, items.size, total, totals.size)
    return count(<const uint64_t*>items.data, items.size, total, totals.size)


cdef uint8_t main_class(const uint8_t* text, const uint8_t* end, const uint8_t* class_of) noexcept nogil:
    cdef size_t[N_CLASSES] n_chars
    cdef uint32_t code
    cdef uint8_t own, best = 0
    memset(n_chars, 0, sizeof(n_chars))
    while text < end:
        text += read_char(text, &code)
        own = class_of[code]
        n_chars[own] += own != 0
        if n_chars[own] > n_chars[best]:
            best = own
    return best


def main_classes(texts, class_of):
    """Return the commonest class of each text's characters, or 0 if they are all of class 0.

    `class_of` has a byte for each code point. Of equally common classes, the first to reach that count wins.
    """
    cdef Array data = as_array(texts.data, np.uint8), edges = checked_bounds(texts.bounds, data.size)
    cdef Array table = as_array(class_of, np.uint8), found = new_array(edges.size - 1, np.uint8)
    cdef const uint8_t* text = <const uint8_t*>data.data
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef const uint8_t* classes = <const uint8_t*>table.data
    cdef size_t row
    if table.size != N_CODES:
        raise ValueError(f"expected {N_CODES} classes, one per code point; got {table.size}")
    with nogil:
        for row in range(found.size):
            (<uint8_t*>found.data)[row] = main_class(text + edge[row], text + edge[row + 1], classes)
    return found.array
