# A binary heap of pairs of symbols, best first. This module has no compiled part.
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from fasttok._core.common.buffer cimport Buffer, claim

cdef struct Entry:
    int64_t score  # at least the pair's present score: entries are corrected when they reach the top
    uint64_t rank  # among equal scores, the lower goes first
    uint64_t key   # the left symbol above the right one

cdef struct Queue:
    Buffer entries
    # With `by_text`, entries of equal score and rank are ordered by the joined text of their symbols.
    bint by_text
    Buffer texts   # UTF-8
    Buffer bounds  # size_t[]: symbol i is texts[bounds[i]:bounds[i + 1]]


cdef inline uint64_t pair_key(uint32_t left, uint32_t right) noexcept nogil:
    return <uint64_t>left << 32 | right


cdef inline int joined_byte(const Queue* queue, uint64_t key, size_t index) noexcept nogil:
    # A byte of the pair's joined text, or -1 past its end.
    cdef const size_t* left = <size_t*>queue.bounds.data + (key >> 32)
    cdef const size_t* right = <size_t*>queue.bounds.data + <uint32_t>key
    if index < left[1] - left[0]:
        return (<uint8_t*>queue.texts.data)[left[0] + index]
    index -= left[1] - left[0]
    return (<uint8_t*>queue.texts.data)[right[0] + index] if index < right[1] - right[0] else -1


cdef inline bint goes_before(const Queue* queue, const Entry* a, const Entry* b) noexcept nogil:
    cdef size_t i = 0
    cdef int a_byte = 0, b_byte = 0
    if a.score != b.score:
        return a.score > b.score
    if a.rank != b.rank:
        return a.rank < b.rank
    while queue.by_text and a_byte == b_byte and a_byte >= 0:
        a_byte, b_byte = joined_byte(queue, a.key, i), joined_byte(queue, b.key, i)
        i += 1
    return a_byte < b_byte if a_byte != b_byte else a.key < b.key


cdef inline Entry* top(const Queue* queue) noexcept nogil:
    return <Entry*>queue.entries.data if queue.entries.size else NULL


cdef inline int push(Queue* queue, Entry entry) except -1 nogil:
    cdef size_t at = queue.entries.size // sizeof(Entry)
    claim(&queue.entries, sizeof(Entry))
    cdef Entry* entries = <Entry*>queue.entries.data
    while at and goes_before(queue, &entry, &entries[(at - 1) // 2]):
        entries[at] = entries[(at - 1) // 2]
        at = (at - 1) // 2
    entries[at] = entry
    return 0


cdef inline Entry pop(Queue* queue) noexcept nogil:
    # The queue must not be empty.
    queue.entries.size -= sizeof(Entry)
    cdef Entry* entries = <Entry*>queue.entries.data
    cdef size_t n_entries = queue.entries.size // sizeof(Entry), at = 0, child = 1
    cdef Entry best = entries[0], last = entries[n_entries]
    while child < n_entries:
        if child + 1 < n_entries and goes_before(queue, &entries[child + 1], &entries[child]):
            child += 1
        if not goes_before(queue, &entries[child], &last):
            break
        entries[at] = entries[child]
        at, child = child, 2 * child + 1
    entries[at] = last
    return best
