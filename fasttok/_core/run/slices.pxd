cimport cython
from libc.stdint cimport int64_t

from fasttok._core.common.buffer cimport Array, Buffer
from fasttok._core.common.utf8 cimport StrView
from fasttok._core.split.seams cimport SeamMarker

cdef struct Slice:     # a text, or a stretch of a long one between two seams
    StrView view
    size_t row
    size_t offset     # of the view in its row, counted as its length is
    size_t n_context  # the length of what repeats the character before the seam; 0 at the start of a text
    bint is_last


@cython.final
cdef class Slices:
    cdef object _owner  # keeps alive what the views point into
    cdef Buffer _slices
    cdef readonly size_t n_rows
    cdef readonly size_t length  # of all the rows
    cdef readonly size_t max_bytes  # an upper bound on all the rows in UTF-8
    cdef readonly size_t longest  # the length of the longest row
    cdef const Slice* at(self, size_t index) noexcept nogil
    cdef int check_range(self, size_t start, size_t stop) except -1
    # Replace the content of `out` with the UTF-8 of the start of a slice, up to `length`.
    cdef int read(self, const Slice* stretch, size_t length, Buffer* out) except -1 nogil
    cdef int _add_packed(self, Array text, const int64_t* edge, size_t n_edges) except -1 nogil
    cdef int _add(self, StrView view) except -1 nogil
    cdef int _refuse(self, const Slice* stretch, size_t position) except -1
