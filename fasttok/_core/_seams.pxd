cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fasttok._core._byte_sets cimport ByteSets
from fasttok._core._classes cimport ClassTable, ClassView, class_of
from fasttok._core._stage cimport Marker


cdef inline bint is_seam(const ClassView* classes, uint32_t left, uint32_t right) noexcept nogil:
    # A class has a bit per seam: in its low half for the left sets, in its high half for the right sets.
    return class_of(classes, left) & class_of(classes, right) >> 4 != 0


@cython.final
cdef class SeamMarker(Marker):
    cdef ClassTable classes
    cdef ByteSets sets
    cdef size_t n_seams
    cdef uint64_t decoded_cuts(self, const uint8_t* text, size_t base, uint64_t tried) noexcept nogil
