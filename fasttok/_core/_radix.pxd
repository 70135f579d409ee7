from libc.stdint cimport uint64_t
from libc.string cimport memset


cdef inline void sort_by_byte(uint64_t* out, const uint64_t* items, size_t n_items,
                              size_t shift) noexcept nogil:
    # One stable pass of a radix sort, on the byte that starts at bit `shift`.
    cdef size_t starts[257]
    cdef size_t i, byte
    memset(starts, 0, sizeof(starts))
    for i in range(n_items):
        starts[(items[i] >> shift & 0xFF) + 1] += 1
    for i in range(256):
        starts[i + 1] += starts[i]
    for i in range(n_items):
        byte = items[i] >> shift & 0xFF
        out[starts[byte]] = items[i]
        starts[byte] += 1
