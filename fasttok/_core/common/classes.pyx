"""Code point to a one-byte class."""
cimport cython
from libc.string cimport memset

from fasttok._core.common.buffer cimport Array, as_array

import numpy as np

cdef enum:
    N_CODES = 0x110000
    N_PAGES = N_CODES >> 8
    N_BASIC_PAGES = 0x10000 >> 8


cdef int fill_pages(ClassTable table, const uint8_t* classes, const uint32_t* lengths) except -1:
    cdef uint8_t page[256]
    cdef uint16_t page_of[N_PAGES]
    cdef size_t run = 0, n_left = lengths[0], i, n_filled, n_taken
    rows, uniform_rows = [], {}
    for i in range(N_PAGES):
        n_filled = 0
        while n_filled < 256:
            while n_left == 0:
                run += 1
                n_left = lengths[run]
            n_taken = min(n_left, 256 - n_filled)
            memset(page + n_filled, classes[run], n_taken)
            n_filled += n_taken
            n_left -= n_taken
        page_of[i] = len(rows)
        if i >= N_BASIC_PAGES and n_taken == 256:
            page_of[i] = uniform_rows.setdefault(page[0], len(rows))
        if page_of[i] == len(rows):
            rows.append(page[:256])
    table._pages = b"".join(rows)
    table._page_of = (<char*>page_of)[:sizeof(page_of)]
    return 0


@cython.final
cdef class ClassTable:
    """Immutable, so threads share one without locking."""

    def __cinit__(self, classes, lengths=None):
        """Take the class of each code point; or, far quicker, the class and length of each run of them."""
        values = np.asarray(classes).astype(np.uint8, casting="safe", copy=False)
        if lengths is None:
            starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:len(values) - 1]]))
            values, lengths = values[starts], np.diff(starts, append=len(values))
        cdef Array run_classes = as_array(values, np.uint8), run_lengths = as_array(lengths, np.uint32)
        n_codes = run_lengths.array.sum(dtype=np.uint64)
        if n_codes != N_CODES or run_classes.size != run_lengths.size:
            raise ValueError(f"expected {N_CODES} classes, one per code point; got {n_codes}")
        fill_pages(self, <const uint8_t*>run_classes.data, <const uint32_t*>run_lengths.data)
        self.n_classes = int(np.frombuffer(self._pages, np.uint8).max()) + 1
        self.view.pages = self.view.basic = <const uint8_t*><char*>self._pages
        self.view.page_of = <const uint16_t*><char*>self._page_of
