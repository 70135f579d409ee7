cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr

from fasttok._core.common.buffer cimport Array, Buffer


@cython.final
cdef class Records:
    # What a scanner finds in a stretch of a file. Lines count from 0 at the start of the stretch.
    cdef Array source
    cdef const uint8_t* data
    cdef size_t n_bytes
    cdef Buffer text    # reserved once: no document is longer than the bytes that it came from
    cdef Buffer bounds  # int64, starting with 0
    cdef Buffer lines   # int64, one per document
    cdef Buffer faults  # int64 triples: a bad record's line, start and end
    cdef Buffer spans   # int64 pairs, if fields are located: the start and end of each in each record
    cdef readonly int64_t n_lines     # newlines before `n_consumed`
    cdef readonly size_t n_consumed   # what follows is an unfinished record

    cdef int keep(self) except -1 nogil
    cdef int keep_copy(self, size_t start, size_t end) except -1 nogil
    cdef int reject(self, size_t start, size_t end) except -1 nogil
    cdef void consume(self, size_t end) noexcept nogil


cdef inline size_t find_byte(const uint8_t* data, size_t start, size_t end, uint8_t byte) noexcept nogil:
    # Return `end` if there is none.
    cdef const uint8_t* found = <const uint8_t*>memchr(data + start, byte, end - start)
    return end if found == NULL else found - data


cdef inline bint is_space(uint8_t byte) noexcept nogil:
    return byte == c' ' or byte == c'\t' or byte == c'\r' or byte == c'\n'


cdef inline size_t skip_spaces(const uint8_t* data, size_t start, size_t end) noexcept nogil:
    while start < end and is_space(data[start]):
        start += 1
    return start
