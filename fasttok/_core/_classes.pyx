"""Code point to a one-byte class."""
cimport cython
from libc.string cimport memcmp

import numpy as np

cdef enum:
    N_CODES = 0x110000
    N_PAGES = N_CODES >> 8
    N_BASIC_PAGES = 0x10000 >> 8


@cython.final
cdef class ClassTable:
    """Immutable, so threads share one without locking."""

    def __cinit__(self, classes):
        cdef bytes dense = np.asarray(classes).astype(np.uint8, casting="safe", copy=False).tobytes()
        if len(dense) != N_CODES:
            raise ValueError(f"expected {N_CODES} classes, one per code point; got {len(dense)}")
        cdef const uint8_t* page
        cdef uint16_t page_of[N_PAGES]
        cdef size_t i
        rows, uniform_rows = [], {}
        for i in range(N_PAGES):
            page = <const uint8_t*><char*>dense + (i << 8)
            page_of[i] = len(rows)
            if i >= N_BASIC_PAGES and memcmp(page, page + 1, 255) == 0:
                page_of[i] = uniform_rows.setdefault(page[0], len(rows))
            if page_of[i] == len(rows):
                rows.append(page[:256])
        self._pages = b"".join(rows)
        self._page_of = (<char*>page_of)[:sizeof(page_of)]
        self.n_classes = int(np.frombuffer(self._pages, np.uint8).max()) + 1
        self.view.pages = self.view.basic = <const uint8_t*><char*>self._pages
        self.view.page_of = <const uint16_t*><char*>self._page_of

    def lookup(self, Py_UCS4 character):
        """Return the class of one character."""
        return class_of(&self.view, character)
