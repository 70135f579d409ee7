from libc.stdint cimport uint8_t

from fasttok._core.common.buffer cimport Buffer


cdef class Finder:
    # Append a Span to `matches` for each match in `text`, from left to right. Empty matches count,
    # except right at the end of another match. Uses scratch[0] and scratch[1] only.
    cdef int find_all(self, const uint8_t* text, size_t n_bytes, Buffer* matches,
                      Buffer* scratch) except -1 nogil
