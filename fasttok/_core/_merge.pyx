"""The BPE merger: a scan for short words, and a priority queue for long ones."""
from libc.string cimport memcpy

from fasttok._core._bits cimport highest_bit, lowest_bit, next_uniform
from fasttok._core._buffer cimport reuse
from fasttok._core._pairs cimport NO_RANK, rank_of

cdef enum:
    SCAN_LIMIT = 48  # symbols; up to here a scan for the least rank is quicker than a heap
    WINDOW = 2048    # symbols whose heap fits the first-level cache
    MARGIN = 256     # the end of a window, where tokens may still change with what follows

cdef struct Node:
    uint32_t previous  # these two are indexes; out of range at the word's ends
    uint32_t next
    uint32_t rank      # of the pair that starts here


cdef int merge_word(const PairView* pairs, Word* word, Buffer* scratch) except -1 nogil:
    if word.length <= SCAN_LIMIT and merge_by_scan(pairs, word):
        return 0
    if word.length > 2 * WINDOW and merge_by_window(pairs, word, scratch):
        return 0
    return merge_by_heap(pairs, word, 0, NULL, scratch)


cdef inline bint merge_by_scan(const PairView* pairs, Word* word) noexcept nogil:
    # False, with the word unchanged, if it meets ranks of equal priority, which only the heap orders.
    cdef uint32_t ids[SCAN_LIMIT]
    cdef uint32_t keys[SCAN_LIMIT]  # rank << 6 | index, so that one minimum finds both
    cdef size_t n = word.length, i, right
    cdef uint64_t alive = ((<uint64_t>1) << n) - 1, others
    cdef uint32_t best, id
    for i in range(n):
        ids[i] = word.ids[i]
        keys[i] = rank_of(pairs, word.ids[i], word.ids[i + 1]) << 6 | i if i + 1 < n else NO_RANK << 6
    while True:
        best = NO_RANK << 6
        for i in range(n):
            best = min(best, keys[i])
        if best >> 6 >= pairs.first_tied:
            break
        word.last_rank = best >> 6
        i = best & 63
        id = ids[i] = pairs.results[best >> 6]
        others = alive >> i >> 1
        right = i + 1 + lowest_bit(others)
        alive ^= (<uint64_t>1) << right
        keys[right] = keys[i] = NO_RANK << 6
        others &= others - 1
        if others:
            keys[i] = rank_of(pairs, id, ids[i + 1 + lowest_bit(others)]) << 6 | i
        if i:
            i = highest_bit(alive & (((<uint64_t>1) << i) - 1))
            keys[i] = rank_of(pairs, ids[i], id) << 6 | i
    if best >> 6 != NO_RANK:
        return False
    n = 0
    while alive:
        word.firsts[n] = lowest_bit(alive)
        word.ids[n] = ids[word.firsts[n]]
        alive &= alive - 1
        n += 1
    word.length = n
    return True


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
        window = Word(&ids[0], &firsts[0], min(word.length - start, <size_t>WINDOW), NO_RANK)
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
