"""BPE: join a word's symbols, one pair at a time, in the order in which training learned the merges.

Each merge has a rank. Of all the neighbouring pairs that have one, take the lowest rank, the leftmost if it
occurs twice, and put the merge's result in its place. Repeat until no pair has a rank.

    merges   0: a b    1: c ab    2: b c
    "cabc"   c a b c  ->  c ab c  ->  cab c        b c never merges: rank 0 took its b

Done plainly, each step looks every pair up again, so n symbols cost n * n look-ups. But a merge changes only
the two pairs beside it. All three methods here keep each pair's rank and look up just those two. They
differ in how they find the lowest:

- `merge_by_heap` keeps the pairs in a priority queue and the symbols in a linked list: n log n for any word.
  Read it first. It alone handles dropout, and merges of equal priority.
- `merge_in_step` is for words of up to SCAN_LIMIT symbols, which is nearly all. Their ranks fit a small
  array, whose minimum a few vector instructions find sooner than a heap could. What then takes the time is
  waiting for the pair table, so many words (a lane each) merge side by side and wait together.
- `merge_by_window` is for giant words, whose heap would outgrow the processor's cache. It merges a window
  at a time, and checks that neighbouring windows agree where they overlap.

words.pyx spells a word in symbols, and pairs.pyx gives a pair's rank.
"""
from libc.string cimport memcpy

from fasttok._core.bpe.pairs cimport (
    NO_ID, NO_RANK, bucket_of, may_hold, pair_key, rank_in, rank_of, slot_of,
)
from fasttok._core.common.bits cimport highest_bit, lowest_bit, next_uniform, prefetch
from fasttok._core.common.buffer cimport reuse
from fasttok._core.common.segmenter cimport MAX_REQUESTS


cdef extern from "simd_least.h" nogil:
    uint32_t least_of_32 "ft_least_of_32"(const uint32_t* numbers) noexcept

cdef enum:
    SCAN_LIMIT = 62  # symbols; up to here a scan for the least rank is quicker than a heap
    KEY_BASE = 1 << 29  # puts keys in the range of `least_of_32`
    NO_KEY = KEY_BASE | NO_RANK << 6
    WINDOW = 2048    # symbols whose heap fits the first-level cache
    MARGIN = 256     # the end of a window, where tokens may still change with what follows

LIMITS = SCAN_LIMIT, 2 * WINDOW  # the longest words for the scan and for one heap

cdef struct Lane:                  # a short word being merged
    uint32_t keys[SCAN_LIMIT + 2]  # the rank and index of the pair that starts here: one minimum finds both
    uint64_t alive                 # a bit per symbol that is left
    uint32_t best                  # the least key
    uint32_t last                  # the key of the last merge
    uint32_t ids[SCAN_LIMIT + 2]   # with NO_ID at both ends, so that every symbol has neighbours
    Word* word

cdef struct Query:  # a pair whose rank is wanted
    uint64_t pair
    const uint64_t* slot
    uint32_t* key   # in a lane: it has NO_RANK until the answer comes

cdef struct Node:
    uint32_t previous  # these two are indexes; out of range at the word's ends
    uint32_t next
    uint32_t rank      # of the pair that starts here


cdef int merge_words(const PairView* pairs, const uint32_t* byte_ranks, Word* words, size_t n_words,
                     Buffer* scratch) except -1 nogil:
    cdef Lane lanes[MAX_REQUESTS]
    cdef Query queries[MAX_REQUESTS * SCAN_LIMIT]
    cdef size_t n_lanes = 0, n_queries = 0, i
    for i in range(n_words):
        if words[i].length <= SCAN_LIMIT:
            n_queries += open_lane(pairs, byte_ranks, &lanes[n_lanes], &words[i], queries + n_queries)
            n_lanes += 1
        elif words[i].length <= 2 * WINDOW or not merge_by_window(pairs, &words[i], scratch):
            merge_by_heap(pairs, &words[i], 0, NULL, scratch)
    merge_in_step(pairs[0], lanes, n_lanes, queries, n_queries)
    for i in range(n_lanes):
        if lanes[i].best >= NO_KEY:
            close_lane(&lanes[i])
        else:  # It met ranks of equal priority, which only the heap orders.
            merge_by_heap(pairs, lanes[i].word, 0, NULL, scratch)
    return 0


cdef inline uint32_t make_key(uint32_t rank, size_t index) noexcept nogil:
    return KEY_BASE | rank << 6 | index


cdef inline uint32_t rank_in_key(uint32_t key) noexcept nogil:
    return key >> 6 & NO_RANK


cdef inline bint is_wide(const Lane* lane) noexcept nogil:
    # Whether the word reaches into the second half of the lane.
    return lane.alive >> 33 != 0


cdef inline size_t open_lane(const PairView* pairs, const uint32_t* byte_ranks, Lane* lane, Word* word,
                             Query* queries) noexcept nogil:
    # Return the number of queries made.
    cdef size_t n = word.length, i
    cdef const uint32_t* ids = word.ids
    cdef const uint8_t* text = word.bytes
    lane.word, lane.last = word, NO_KEY
    lane.alive = ~(<uint64_t>0) >> (SCAN_LIMIT - n)
    for i in range(32):
        lane.keys[i] = NO_KEY
    if is_wide(lane):
        for i in range(32, 64):
            lane.keys[i] = NO_KEY
    lane.ids[0], lane.ids[1] = NO_ID, ids[0]
    if text:
        for i in range(1, n):
            lane.ids[i + 1] = ids[i]
            lane.keys[i] = make_key(byte_ranks[text[i - 1] << 8 | text[i]], i)
    else:
        for i in range(1, n):
            lane.ids[i + 1] = ids[i]
            queries[i - 1] = ask(pairs, lane, i, ids[i - 1], ids[i])
    lane.ids[n + 1] = NO_ID
    return 0 if text or n == 0 else n - 1


cdef inline void merge_in_step(PairView pairs, Lane* lanes, size_t n_lanes, Query* queries,
                               size_t n_queries) noexcept nogil:
    # Each round makes one merge in every word. Its loops have no branch that depends on a load, and each
    # starts to fetch what the next will read, so the waits of all the words overlap.
    cdef Lane* active[MAX_REQUESTS]
    cdef Lane* lane
    cdef size_t n_active = n_lanes, i
    cdef uint32_t best, first_tied = make_key(pairs.first_tied, 0)
    for i in range(n_lanes):
        active[i] = &lanes[i]
    while n_active:
        answer(&pairs, queries, n_queries)
        n_lanes, n_active = n_active, 0
        for i in range(n_lanes):
            lane = active[n_active] = active[i]
            best = least_of_32(lane.keys)
            if is_wide(lane):
                best = min(best, least_of_32(lane.keys + 32))
            lane.best = best
            prefetch(pairs.results + (rank_in_key(best) & -<uint32_t>(best < NO_KEY)))
            n_active += best < first_tied
        for i in range(n_active):
            merge_best(&pairs, active[i], queries + 2 * i)
        n_queries = 2 * n_active


cdef inline void merge_best(const PairView* pairs, Lane* lane, Query* queries) noexcept nogil:
    # Merge the pair with the least key, and ask for the two pairs that this makes.
    cdef size_t at = lane.best & 63
    cdef uint64_t alive = lane.alive, after = alive & (~(<uint64_t>1) << at)
    cdef size_t left = highest_bit((alive ^ after) ^ (<uint64_t>1) << at)
    cdef size_t right = lowest_bit(after), beyond = lowest_bit(after & (after - 1))
    cdef uint32_t id = pairs.results[rank_in_key(lane.best)]
    lane.last = lane.best
    lane.alive = alive ^ (after & -after)
    lane.ids[at], lane.keys[right] = id, NO_KEY
    queries[0] = ask(pairs, lane, left, lane.ids[left], id)
    queries[1] = ask(pairs, lane, at, id, lane.ids[beyond])


cdef inline Query ask(const PairView* pairs, Lane* lane, size_t at, uint32_t left,
                      uint32_t right) noexcept nogil:
    lane.keys[at] = make_key(NO_RANK, at)
    prefetch(bucket_of(pairs, pair_key(left, right)))
    return Query(pair_key(left, right), NULL, &lane.keys[at])


cdef inline void answer(const PairView* pairs, Query* queries, size_t n_queries) noexcept nogil:
    # Most pairs that have no rank are turned away by their bucket, and their slot is never fetched.
    cdef size_t n_left = 0, i
    cdef uint64_t pair
    for i in range(n_queries):
        pair = queries[n_left].pair = queries[i].pair
        queries[n_left].key = queries[i].key
        n_left += may_hold(pairs, pair)
    for i in range(n_left):
        queries[i].slot = slot_of(pairs, queries[i].pair, bucket_of(pairs, queries[i].pair).nudge)
        prefetch(queries[i].slot)
    for i in range(n_left):
        queries[i].key[0] = make_key(rank_in(queries[i].slot, queries[i].pair), queries[i].key[0] & 63)


cdef inline void close_lane(const Lane* lane) noexcept nogil:
    cdef uint64_t alive = lane.alive >> 1
    cdef size_t n = 0
    while alive & (alive - 1):  # The last bit is the end's NO_ID.
        lane.word.firsts[n] = lowest_bit(alive)
        lane.word.ids[n] = lane.ids[lowest_bit(alive) + 1]
        alive &= alive - 1
        n += 1
    lane.word.length, lane.word.last_rank = n, rank_in_key(lane.last)


cdef int merge_by_window(const PairView* pairs, Word* word, Buffer* scratch) except -1 nogil:
    # A sequence of tokens is a word's BPE if each two neighbours are the BPE of their own symbols. So
    # windows can be joined on a token that both agree on. Returns 0, with the word unchanged, where
    # they do not; real vocabularies always do, and stay linear where one heap would leave the cache.
    cdef uint32_t ids[WINDOW]
    cdef uint32_t firsts[WINDOW]
    cdef uint32_t* merged = <uint32_t*>reuse(&scratch[1], word.length * sizeof(uint32_t))
    cdef size_t start = 0, n_merged = 0, n_shared = 0, n_kept, i
    cdef bint is_last = False
    cdef Word window
    while not is_last:
        is_last = word.length - start <= WINDOW
        window = Word(&ids[0], &firsts[0], min(word.length - start, <size_t>WINDOW), NO_RANK, NULL)
        memcpy(ids, word.ids + start, window.length * sizeof(uint32_t))
        merge_by_heap(pairs, &window, 0, NULL, scratch)
        n_kept = window.length
        while not is_last and firsts[n_kept - 1] > WINDOW - MARGIN:
            n_kept -= 1
        if not is_last:
            n_kept -= 1  # That token ends in the margin.
            if n_kept < 2 or firsts[n_kept - 1] < WINDOW // 4:
                return 0
        if start:
            n_merged -= 1
            if ids[0] != merged[n_merged] or window.length < 2 or firsts[1] != n_shared:
                return 0
        for i in range(n_kept):
            merged[n_merged + i] = ids[i]
            word.firsts[n_merged + i] = start + firsts[i]
        n_merged += n_kept
        if not is_last:
            start += firsts[n_kept - 1]
            n_shared = firsts[n_kept] - firsts[n_kept - 1]  # symbols of the token that both windows hold
    memcpy(word.ids, merged, n_merged * sizeof(uint32_t))
    word.length = n_merged
    word.last_rank = NO_RANK
    return 1


cdef int merge_by_heap(const PairView* pairs, Word* word, double dropout, uint64_t* random,
                       Buffer* scratch) except -1 nogil:
    # Entries are priority << 32 | index. One that a merge outdates stays until it is popped, so at most
    # 3n are ever made. Those that dropout passes over wait at the far end of the same array.
    cdef size_t n = word.length, n_queued = 0, n_waiting = 0, i, right
    cdef uint64_t* heap = <uint64_t*>reuse(scratch, n * (3 * sizeof(uint64_t) + sizeof(Node)))
    cdef Node* nodes = <Node*>(heap + 3 * n)
    cdef uint64_t top
    for i in range(n):
        nodes[i] = Node(i - 1, i + 1, NO_RANK)
        offer(pairs, word, nodes, i, heap, &n_queued)
    while n_queued:
        top = pop(heap, &n_queued)
        if dropout and next_uniform(random) < dropout:
            n_waiting += 1
            heap[3 * n - n_waiting] = top
            continue
        while n_waiting:
            push(heap, &n_queued, heap[3 * n - n_waiting])
            n_waiting -= 1
        i = <uint32_t>top
        if nodes[i].rank == NO_RANK or priority_of(pairs, nodes[i].rank) != top >> 32:
            continue
        word.last_rank = nodes[i].rank
        word.ids[i] = pairs.results[nodes[i].rank]
        right = nodes[i].next
        nodes[right].rank = NO_RANK
        nodes[i].next = nodes[right].next
        if nodes[i].next < n:
            nodes[nodes[i].next].previous = i
        offer(pairs, word, nodes, i, heap, &n_queued)
        if i:
            offer(pairs, word, nodes, nodes[i].previous, heap, &n_queued)
    i = word.length = 0
    while i < n:
        word.ids[word.length] = word.ids[i]
        word.firsts[word.length] = i
        word.length += 1
        i = nodes[i].next
    return 0


cdef inline uint64_t priority_of(const PairView* pairs, uint32_t rank) noexcept nogil:
    return rank if rank < pairs.first_tied else pairs.priorities[rank]


cdef inline void offer(const PairView* pairs, const Word* word, Node* nodes, size_t i, uint64_t* heap,
                       size_t* n_queued) noexcept nogil:
    # Look up the pair that starts at node i, and queue it if it can merge.
    nodes[i].rank = NO_RANK
    if nodes[i].next < word.length:
        nodes[i].rank = rank_of(pairs, word.ids[i], word.ids[nodes[i].next])
        if nodes[i].rank != NO_RANK:
            push(heap, n_queued, priority_of(pairs, nodes[i].rank) << 32 | i)


cdef inline void push(uint64_t* heap, size_t* n_queued, uint64_t entry) noexcept nogil:
    cdef size_t hole = n_queued[0]
    n_queued[0] += 1
    while hole and heap[(hole - 1) // 2] > entry:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = entry


cdef inline uint64_t pop(uint64_t* heap, size_t* n_queued) noexcept nogil:
    # Sink the hole to a leaf without a branch on the data, then let the last entry rise from there.
    cdef uint64_t top = heap[0]
    cdef size_t last = n_queued[0] - 1, hole = 0, child = 1
    while child < last:
        child += heap[child + 1] < heap[child]
        heap[hole] = heap[child]
        hole = child
        child = 2 * hole + 1
    if hole < last:
        push(heap, &hole, heap[last])
    n_queued[0] = last
    return top
