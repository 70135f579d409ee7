from libc.stdint cimport uint32_t, uint64_t

from fasttok._core._buffer cimport Buffer
from fasttok._core._pairs cimport PairView

cdef struct Word:
    uint32_t* ids       # the symbols; merging leaves the tokens in their place
    uint32_t* firsts    # out: for each token, the index of its first symbol
    size_t length
    uint32_t last_rank  # out: the last merge made, if one was

# Merge one pair at a time: lowest rank, then leftmost. Both take two scratch buffers.
cdef int merge_word(const PairView* pairs, Word* word, Buffer* scratch) except -1 nogil
cdef int merge_by_heap(const PairView* pairs, Word* word, double dropout, uint64_t* random,
                       Buffer* scratch) except -1 nogil
