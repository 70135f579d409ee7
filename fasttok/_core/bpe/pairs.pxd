cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fasttok._core.common.buffer cimport Array

cdef enum:
    ID_BITS = 21    # two ids and a rank fill one 64-bit slot
    RANK_BITS = 22
    NO_ID = (1 << ID_BITS) - 1  # merges with nothing
    NO_RANK = (1 << RANK_BITS) - 1

cdef struct Bucket:
    uint8_t nudge
    uint8_t filter  # has the `filter_bit` of each of its pairs

cdef struct PairView:  # borrowed: keep the PairTable alive while using it
    uint64_t multiplier
    uint64_t n_buckets
    uint64_t n_slots
    const Bucket* buckets
    const uint64_t* slots        # key << RANK_BITS | rank
    const uint32_t* results      # rank -> id
    const uint32_t* priorities   # rank -> the lowest rank of equal priority
    uint32_t first_tied          # the lowest rank that shares its priority, or NO_RANK


cdef inline uint64_t pair_key(uint32_t left, uint32_t right) noexcept nogil:
    return (<uint64_t>left << ID_BITS) | right


cdef inline const Bucket* bucket_of(const PairView* view, uint64_t key) noexcept nogil:
    return view.buckets + ((key * view.multiplier >> 32) * view.n_buckets >> 32)


cdef inline unsigned filter_bit(const PairView* view, uint64_t key) noexcept nogil:
    return key * view.multiplier >> 32 & 7


cdef inline bint may_hold(const PairView* view, uint64_t key) noexcept nogil:
    return <unsigned>bucket_of(view, key).filter >> filter_bit(view, key) & 1


cdef inline const uint64_t* slot_of(const PairView* view, uint64_t key, uint64_t nudge) noexcept nogil:
    cdef uint64_t hashed = (key * view.multiplier ^ nudge) * 0x9E3779B97F4A7C15ULL
    return view.slots + ((hashed >> 32) * view.n_slots >> 32)


cdef inline uint32_t rank_in(const uint64_t* slot, uint64_t key) noexcept nogil:
    return min(slot[0] ^ (key << RANK_BITS), <uint64_t>NO_RANK)


cdef inline uint32_t rank_of(const PairView* view, uint32_t left, uint32_t right) noexcept nogil:
    cdef uint64_t key = pair_key(left, right)
    return rank_in(slot_of(view, key, bucket_of(view, key).nudge), key)


@cython.final
cdef class PairTable:
    cdef PairView view
    cdef Array _buckets, _slots, _results, _priorities
    cdef bint _fill(self, const uint32_t* merges, size_t n_merges) except -1
