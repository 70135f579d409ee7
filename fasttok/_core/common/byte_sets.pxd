# Up to eight sets of bytes, matched 64 bytes at a time. This module has no compiled part: one that uses
# it calls choose_simd() on import.
from libc.stdint cimport uint8_t, uint64_t


cdef extern from "simd_sets.h" nogil:
    ctypedef struct ByteSets "ft_byte_sets":  # all zeros is no sets
        size_t n_sets
        uint8_t flags[256]
        uint8_t nibbles[8][32]

    # Bit i of masks[k]: text[i] is in set k. Reads 64 bytes.
    void match_sets "ft_match_sets"(const ByteSets* sets, const uint8_t* text, uint64_t* masks) noexcept


cdef inline void add_member(ByteSets* sets, size_t index, uint8_t byte) noexcept nogil:
    sets.flags[byte] |= 1 << index
    sets.nibbles[index][(byte >> 7 << 4) | (byte & 15)] |= 1 << (byte >> 4 & 7)


cdef inline int add_set(ByteSets* sets, object members) except -1:
    cdef uint8_t byte
    if sets.n_sets == 8:
        raise ValueError("at most eight byte sets can be matched at once")
    for byte in members:
        add_member(sets, sets.n_sets, byte)
    sets.n_sets += 1
    return 0


cdef inline uint64_t first_bits(size_t n_bits) noexcept nogil:
    # The mask of a block that has `n_bits` bytes left.
    return ((<uint64_t>1) << n_bits) - 1 if n_bits < 64 else ~(<uint64_t>0)
