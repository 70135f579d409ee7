cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from fasttok._core.common.buffer cimport Array

cdef enum:
    ID_BITS = 21    # two ids and a rank fill one 64-bit slot
    RANK_BITS = 22
    NO_ID = (1 << ID_BITS) - 1  # merges with nothing
    NO_RANK = (1 << RANK_BITS) - 1

cdef struct PairView:  # borrowed: keep the PairTable alive while using it
    # A perfect hash: a pair's bucket holds the nudge that sends it to a slot of its own. A look-up is
    # two loads and no branch, which matters because most pairs are absent, unpredictably.
    uint64_t multiplier
    uint64_t n_buckets
    uint64_t n_slots
    const uint16_t* nudges
    const uint64_t* slots        # key << RANK_BITS | rank
    const uint32_t* results      # rank -> id
    const uint32_t* priorities   # rank -> the lowest rank of equal priority
    uint32_t first_tied          # the lowest rank that shares its priority, or NO_RANK


cdef inline uint64_t pair_key(uint32_t left, uint32_t right) noexcept nogil:
    return (<uint64_t>left << ID_BITS) | right


cdef inline size_t bucket_of(const PairView* view, uint64_t hashed) noexcept nogil:
    return (hashed >> 32) * view.n_buckets >> 32


cdef inline size_t slot_of(const PairView* view, uint64_t hashed, uint64_t nudge) noexcept nogil:
    return ((hashed ^ nudge) * 0x9E3779B97F4A7C15ULL >> 32) * view.n_slots >> 32


cdef inline const uint64_t* locate(const PairView* view, uint64_t key) noexcept nogil:
    cdef uint64_t hashed = key * view.multiplier
    return view.slots + slot_of(view, hashed, view.nudges[bucket_of(view, hashed)])


cdef inline uint32_t rank_in(const uint64_t* slot, uint64_t key) noexcept nogil:
    return min(slot[0] ^ (key << RANK_BITS), <uint64_t>NO_RANK)


cdef inline uint32_t rank_of(const PairView* view, uint32_t left, uint32_t right) noexcept nogil:
    return rank_in(locate(view, pair_key(left, right)), pair_key(left, right))


@cython.final
cdef class PairTable:
    cdef PairView view
    cdef Array _nudges, _slots, _results, _priorities
    cdef bint _fill(self, const uint32_t* merges, size_t n_merges) except -1
