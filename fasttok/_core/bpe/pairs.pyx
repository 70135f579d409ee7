"""The table from a pair of symbols to the rank of their merge: a perfect hash.

Plainly it is a dict keyed by (left, right). But half of the pairs that BPE asks for are absent, in no
pattern, so a table that probes until it finds an empty slot makes the processor guess wrong all the time. The
pairs are known in advance, so each can be given a slot of its own, and a look-up needs no loop.

Pairs are hashed into buckets of about two. Each bucket has a nudge, a number that is mixed into its pairs'
hashes to give their slots. Building tries 0, 1, 2... until all of the bucket's pairs land on free slots.

    bucket 7 holds (a, b) and (c, d)      nudge 0: slots 3 and 9, but 9 is taken      nudge 1: slots 5 and 2

A slot holds its pair above its rank. XOR with the pair that was asked for leaves the rank if they are the
same, and something larger than any rank if not. Each bucket also has a filter of eight bits, which turns away
three in four of the absent pairs before their slot is fetched.
"""
cimport cython
from libc.string cimport memset

import numpy as np

from fasttok._core.common.bits cimport next_random, prefetch, secret_seed
from fasttok._core.common.buffer cimport as_array, new_array

cdef uint64_t EMPTY = 0xFFFFFFFFFFFFFFFFULL
cdef uint32_t END = 0xFFFFFFFFU

MAX_BPE_ID = NO_ID - 1
MAX_MERGES = NO_RANK


@cython.final
cdef class PairTable:
    """Immutable. Row i of `merges` is the left, right and result id of rank i.

    Of a pair listed twice, the later row counts. `priorities`, if given, must not decrease; merges
    of equal priority go from left to right.
    """

    def __cinit__(self, merges, priorities=None):
        cdef Array rows = as_array(merges, np.uint32)
        cdef size_t n_merges = rows.size // 3
        cdef uint64_t seed = secret_seed()
        if n_merges > MAX_MERGES or rows.array.max(initial=0) > MAX_BPE_ID:
            raise ValueError(f"BPE takes at most {MAX_MERGES:,} merges, of ids up to {MAX_BPE_ID:,}")
        ranks = np.arange(n_merges)
        groups = ranks if priorities is None else np.searchsorted(priorities, priorities).reshape(n_merges)
        self.view.first_tied = groups[groups != ranks].min(initial=NO_RANK)
        self._priorities = as_array(groups.astype(np.uint32), np.uint32)
        self._results = as_array(rows.array.reshape(n_merges, 3)[:, 2], np.uint32)
        self.view.n_buckets = n_merges // 2 + 1
        self.view.n_slots = n_merges + n_merges // 2 + 8
        self._buckets = new_array(self.view.n_buckets, np.uint16)
        self._slots = new_array(self.view.n_slots, np.uint64)
        self.view.buckets = <Bucket*>self._buckets.data
        self.view.slots = <uint64_t*>self._slots.data
        self.view.results = <uint32_t*>self._results.data
        self.view.priorities = <uint32_t*>self._priorities.data
        while True:
            self.view.multiplier = next_random(&seed) | 1
            if self._fill(<uint32_t*>rows.data, n_merges):
                break

    cdef bint _fill(self, const uint32_t* merges, size_t n_merges) except -1:
        # Place the fullest buckets first, while there is room. False if this multiplier fails.
        cdef Array heads = new_array(self.view.n_buckets, np.uint32), links = new_array(n_merges, np.uint32)
        cdef Array sizes = as_array(np.zeros(self.view.n_buckets, np.uint8), np.uint8)
        cdef uint32_t* head = <uint32_t*>memset(heads.data, 0xFF, 4 * heads.size)
        cdef uint32_t* link = <uint32_t*>links.data
        cdef unsigned char* size = <unsigned char*>sizes.data
        cdef uint64_t entries[MAX_BUCKET]
        cdef size_t rank, bucket, other, n_entries
        cdef uint64_t key
        memset(self._slots.data, 0xFF, 8 * self._slots.size)
        memset(self._buckets.data, 0, 2 * self._buckets.size)
        for rank in reversed(range(n_merges)):
            if rank >= AHEAD:
                prefetch(head + (bucket_of(&self.view, key_at(merges, rank - AHEAD)) - self.view.buckets))
            key = key_at(merges, rank)
            bucket = bucket_of(&self.view, key) - self.view.buckets
            other = head[bucket]
            while other != END and key_at(merges, other) != key:
                other = link[other]
            if other == END:
                if size[bucket] == MAX_BUCKET:
                    return False
                link[rank], head[bucket] = head[bucket], rank
                size[bucket] += 1
        # Listing the buckets first lets their merges be fetched ahead, and spares a guess for each.
        cdef Array listed = as_array(np.argsort(~sizes.array, kind="stable"), np.intp)
        cdef const Py_ssize_t* order = <const Py_ssize_t*>listed.data
        cdef size_t i, n_used = np.count_nonzero(sizes.array)
        for i in range(n_used):
            if i + AHEAD < n_used:
                other = head[order[i + AHEAD]]
                prefetch(merges + 3 * other)
                prefetch(link + other)
            bucket = order[i]
            rank = head[bucket]
            for n_entries in range(size[bucket]):
                entries[n_entries] = key_at(merges, rank) << RANK_BITS | rank
                rank = link[rank]
            if not place(&self.view, bucket, entries, size[bucket]):
                return False
        return True


cdef enum:
    MAX_BUCKET = 24
    AHEAD = 8


cdef inline uint64_t key_at(const uint32_t* merges, size_t rank) noexcept nogil:
    return pair_key(merges[3 * rank], merges[3 * rank + 1])


cdef bint place(const PairView* view, size_t bucket, const uint64_t* entries,
                size_t n_entries) noexcept nogil:
    # Find the nudge under which every entry of a bucket lands on a free slot.
    cdef Bucket* found = <Bucket*>view.buckets + bucket
    cdef uint64_t* taken[MAX_BUCKET]
    cdef size_t nudge, n_placed, i
    for nudge in range(256):
        n_placed = 0
        while n_placed < n_entries:
            taken[n_placed] = <uint64_t*>slot_of(view, entries[n_placed] >> RANK_BITS, nudge)
            if taken[n_placed][0] != EMPTY:
                break
            taken[n_placed][0] = entries[n_placed]
            n_placed += 1
        if n_placed == n_entries:
            found.nudge = nudge
            for i in range(n_entries):
                found.filter |= 1 << filter_bit(view, entries[i] >> RANK_BITS)
            return True
        for i in range(n_placed):
            taken[i][0] = EMPTY
    return False
