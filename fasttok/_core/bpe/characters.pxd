cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from fasttok._core.common.buffer cimport Array

cdef struct Character:
    uint32_t id
    uint32_t rank  # the highest among the merges that make it, or NO_RANK if it must start as bytes


@cython.final
cdef class CharacterTable:
    cdef Array characters  # Character[], by code point below U+10000
    cdef Array rivals      # by two bytes: the lowest rank that joins them and takes part of a character
    # Write the symbols of a word, and return their count. `symbols` has room for one for each byte, and is
    # padded.
    cdef size_t spell(self, const uint8_t* text, size_t n_bytes, const int32_t* byte_ids,
                      uint32_t* symbols) noexcept nogil
