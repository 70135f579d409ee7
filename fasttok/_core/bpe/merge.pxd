from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fasttok._core.bpe.pairs cimport PairView
from fasttok._core.common.buffer cimport Buffer

cdef struct Word:
    uint32_t* ids         # the symbols; merging leaves the tokens in their place
    uint32_t* firsts      # out: for each token, the index of its first symbol
    size_t length
    uint32_t last_rank    # out: the last merge made, if one was
    const uint8_t* bytes  # NULL, or the byte that each symbol stands for

# Merge one pair at a time: lowest rank, then leftmost. Both take two scratch buffers.
# `merge_words` takes up to MAX_REQUESTS words. `byte_ranks` holds the rank of each two bytes, for words that
# come with theirs.
cdef int merge_words(const PairView* pairs, const uint32_t* byte_ranks, Word* words, size_t n_words,
                     Buffer* scratch) except -1 nogil
cdef int merge_by_heap(const PairView* pairs, Word* word, double dropout, uint64_t* random,
                       Buffer* scratch) except -1 nogil
