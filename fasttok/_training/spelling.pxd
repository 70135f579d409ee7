cimport cython
from libc.stdint cimport int64_t, uint32_t

from fasttok._core.common.buffer cimport Array, Buffer

cdef enum:
    GAP = 0x7FFFFFFF  # the cell before, between and after words; symbols are below it
    BLOCK_BITS = 8

cdef struct Run:  # neighbouring words with one count
    size_t end    # the first cell after them
    int64_t count

cdef struct WeightView:  # borrowed: keep the Spelling alive while using it
    const Run* runs
    const uint32_t* first_run  # cell >> BLOCK_BITS -> the run that holds the block's first cell


cdef inline int64_t weight_at(const WeightView* view, size_t cell) noexcept nogil:
    # The count of the word that holds a cell. Words come sorted by count, so the tables stay in cache.
    cdef const Run* run = view.runs + view.first_run[cell >> BLOCK_BITS]
    while run.end <= cell:
        run += 1
    return run.count


@cython.final
cdef class Spelling:
    cdef uint32_t* cells
    cdef readonly size_t n_cells
    cdef readonly size_t n_symbols  # one more than the largest symbol
    cdef WeightView weights
    cdef Array _cells
    cdef Buffer _runs, _first_run
    cdef int _close_word(self, size_t end, int64_t count) except -1 nogil
    cdef int _index(self) except -1
