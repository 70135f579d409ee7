# The check of the bounds of rows, for kernels that walk them. This module has no compiled part.
from libc.stdint cimport int64_t

from fasttok._core.common.buffer cimport Array, as_array


cdef inline Array checked_bounds(bounds, size_t n_items):
    cdef Array edges = as_array(bounds, "int64")
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef size_t i
    if edges.size == 0 or edge[0] < 0 or edge[edges.size - 1] > <int64_t>n_items:
        raise ValueError("the bounds are out of range")
    for i in range(1, edges.size):
        if edge[i] < edge[i - 1]:
            raise ValueError("the bounds are out of order")
    return edges
