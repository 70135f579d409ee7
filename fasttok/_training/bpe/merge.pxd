from libc.stdint cimport int64_t, uint32_t, uint64_t

from fasttok._core.common.bits cimport mix
from fasttok._core.common.buffer cimport Buffer
from fasttok._training.bpe.queue cimport Queue
from fasttok._training.spelling cimport Spelling

cdef struct Pair:      # a slot of an open-addressed table
    uint64_t key       # the left symbol above the right one; all ones in an empty slot
    int64_t count      # overlaps included; only a bound, and without places, if `start` is all ones
    size_t start       # Merger.places[start:start + n_places] are the cells where the pair was made,
    uint32_t n_places  # in ascending order; later merges may have broken it there
    uint32_t stamp     # free for a subclass

cdef struct Neighbor:  # what one merge did beside one symbol, on one side
    int64_t lost       # the count of its pair with the left or right that it touched
    int64_t gained     # the count of its pair with the merged symbol
    size_t cursor      # how many places the new pair has; then, where its next place goes
    bint is_listed


cdef inline Pair* find_pair(const Buffer* table, uint64_t key) noexcept nogil:
    # The slot that holds `key`, or the empty one where it belongs.
    cdef Pair* pairs = <Pair*>table.data
    cdef size_t mask = table.size // sizeof(Pair) - 1, at = mix(key, 0) & mask
    while pairs[at].key != key and pairs[at].key != <uint64_t>-1:
        at = (at + 1) & mask
    return &pairs[at]


cdef class Merger:
    cdef Spelling spelling
    cdef size_t max_length    # in cells
    cdef int64_t min_count
    cdef int64_t floor        # rarer pairs are not tracked
    cdef readonly int64_t n_tokens
    cdef readonly size_t max_merges  # the pairs that the distinct words held at first
    cdef Buffer counts        # int64[], by symbol
    cdef Buffer table         # Pair[]
    cdef size_t n_pairs
    cdef Buffer places        # uint32[]
    cdef Queue queue
    cdef Buffer neighbors     # Neighbor[], by 2 * symbol + side; all zeros between merges
    cdef Buffer touched       # uint32[]: the neighbors that the running merge has changed
    cdef Buffer births        # Birth[]: the pairs that it has made

    cdef int offer(self, Pair* pair) except -1 nogil
    cdef int pick(self, uint64_t* key) except -1 nogil
    cdef int recount(self) except -1 nogil
    cdef int regrow_pairs(self, uint32_t left, uint32_t right, uint32_t result) except -1 nogil
    cdef int64_t apply(self, uint32_t left, uint32_t right, uint32_t result) except -1 nogil
    cdef int add_symbols(self, size_t n_symbols) except -1 nogil
