cimport cython
from libc.stdint cimport uint32_t

from fasttok._core.common.classes cimport ClassView, class_of
from fasttok._core.split.class_marker cimport ClassMarker


cdef inline bint is_seam(const ClassView* classes, uint32_t left, uint32_t right) noexcept nogil:
    # A class has a bit per seam: bits 0 to 2 for the left sets, and 3 to 5 for the right sets.
    return class_of(classes, left) & class_of(classes, right) >> 3 != 0


@cython.final
cdef class SeamMarker(ClassMarker):
    pass
