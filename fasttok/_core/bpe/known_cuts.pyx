"""Cuts inside words for a BPE model that fuses a run of unknown characters into one token.

No merge joins two unknown characters, so junctions.pyx would cut between them, and each half would get an
unknown token of its own. Here a cut stands only before a character that the vocabulary has.
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from fasttok._core.common.bits cimport lowest_bit
from fasttok._core.common.buffer cimport Array, Buffer, as_array, reuse
from fasttok._core.common.stage cimport Marker, mask_words
from fasttok._core.common.utf8 cimport read_char


@cython.final
cdef class KnownCuts(Marker):
    """`symbol_ids` has the id, or -1, of each character below U+10000."""

    cdef Marker junctions
    cdef Array symbol_ids

    def __cinit__(self, Marker junctions not None, symbol_ids):
        self.junctions, self.symbol_ids = junctions, as_array(np.reshape(symbol_ids, 0x10000), np.int32)

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        cdef size_t n_words = mask_words(n_bytes), i, bit
        # The last of the scratch buffers, which the junctions leave alone.
        cdef uint64_t* cuts = <uint64_t*>memset(reuse(&scratch[3], 8 * n_words), 0, 8 * n_words)
        cdef uint32_t code
        self.junctions.mark(text, n_bytes, cuts, scratch)
        for i in range(n_words):
            while cuts[i]:
                bit = lowest_bit(cuts[i])
                cuts[i] &= cuts[i] - 1
                if read_char(text + 64 * i + bit, &code) < 4 and (<int32_t*>self.symbol_ids.data)[code] >= 0:
                    starts[i] |= (<uint64_t>1) << bit
        return 0
