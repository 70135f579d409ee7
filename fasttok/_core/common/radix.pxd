from libc.stdint cimport uint64_t
from libc.string cimport memset

cdef enum:
    SMALL_RANGE = 48  # sorted by insertion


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


cdef inline uint64_t* sort_by_top_half(uint64_t* items, uint64_t* spare, size_t n_items,
                                       unsigned n_bits) noexcept nogil:
    # Sort by `n_bits` bits from bit 32 on, of items whose low halves rise.
    # Return whichever of the two arrays holds the result.
    cdef size_t i, j
    cdef unsigned shift = 32
    cdef uint64_t item
    if n_items <= SMALL_RANGE:
        for i in range(1, n_items):
            item, j = items[i], i
            while j and items[j - 1] > item:
                items[j] = items[j - 1]
                j -= 1
            items[j] = item
        return items
    while shift < 32 + n_bits:
        sort_by_byte(spare, items, n_items, shift)
        items, spare = spare, items
        shift += 8
    return items
