"""Learning BPE: merge the most frequent pair of symbols, again and again.

The plain way counts every pair of the text, replaces the best one, and starts over:

    l o w (5 times), l o t (2)     l+o 7, o+w 5, o+t 2     merge l+o
    lo w,            lo t          lo+w 5, lo+t 2          merge lo+w

That reads the whole text for each merge. Here it is read once, and then:

- Each pair lists its places, and a merge visits only those. It changes only the pairs beside them:
  above, o+w and o+t are lost, and lo+w and lo+t are gained.
- Nothing moves. A token keeps the cells of its characters: the first holds its symbol and the others
  are flagged as inside. The second and the last also hold its length, so both neighbours are one
  step away, and the cost of a merge does not depend on the length of words.
- A pair is made by one merge, and only grows rarer after it. So the heap may hold outdated counts,
  each corrected when it reaches the top.
- For the same reason, pairs below a floor need no tracking, which spares most of the memory. If the
  best pair sinks to the floor, a recount lowers it.

The exception is a merge that spells a token again, as "##" + "##a" spells "##a". The pairs that grow
by it keep only a bound on their count, and a recount settles them all if one of them comes first.
"""
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fasttok._core.common.bits cimport prefetch, unlikely
from fasttok._core.common.buffer cimport append, append_u32, claim, release, reserve, reuse, swap
from fasttok._training.bpe.queue cimport Entry, joined_byte, pair_key, pop, push, top
from fasttok._training.spelling cimport GAP, WeightView, weight_at

cdef uint32_t INSIDE = 0x80000000U
cdef uint64_t NO_KEY = <uint64_t>-1
cdef size_t UNTRACKED = <size_t>-1

cdef enum:
    BEFORE = 0
    AFTER = 1
    LOOK_AHEAD = 16
    CELLS_PER_SIGNAL_CHECK = 1 << 20
    # By Zipf's law, the last of n merges has a count near n_tokens / (50 n).
    FLOOR_DIVISOR = 100

cdef struct Birth:
    uint32_t neighbor
    uint32_t place


cdef inline size_t next_token(const uint32_t* cells, size_t at) noexcept nogil:
    return at + (cells[at + 1] ^ INSIDE if cells[at + 1] & INSIDE else 1)


cdef inline size_t previous_token(const uint32_t* cells, size_t at) noexcept nogil:
    return at - (cells[at - 1] ^ INSIDE if cells[at - 1] & INSIDE else 1)


cdef int rebuild_table(Merger self, int64_t floor) except -1 nogil:
    # Keep the pairs that reach `floor`, in a table that is at most a third full.
    cdef const Pair* pairs = <Pair*>self.table.data
    cdef size_t n_slots = 64, i
    self.n_pairs = 0
    for i in range(self.table.size // sizeof(Pair)):
        self.n_pairs += pairs[i].count >= floor
    while n_slots < 3 * self.n_pairs:
        n_slots *= 2
    cdef Buffer table = Buffer(NULL, 0, 0)
    memset(claim(&table, n_slots * sizeof(Pair)), 0xFF, n_slots * sizeof(Pair))
    for i in range(self.table.size // sizeof(Pair)):
        if pairs[i].count >= floor:
            find_pair(&table, pairs[i].key)[0] = pairs[i]
    swap(&self.table, &table)
    release(&table)
    return 0


cdef inline Pair* add_pair(Merger self, uint64_t key, int64_t floor) except NULL nogil:
    # Start the pair afresh. Making room drops those below `floor`.
    if unlikely(3 * self.n_pairs * sizeof(Pair) >= 2 * self.table.size):
        rebuild_table(self, floor)
    cdef Pair* pair = find_pair(&self.table, key)
    self.n_pairs += pair.key == NO_KEY
    pair[0] = Pair(key, 0, 0, 0, 0)
    return pair


cdef int scan_pairs(Merger self, bint record_places) except -1 nogil:
    # Either count every pair of the text, or record the places of those that the table holds.
    cdef const uint32_t* cells = self.spelling.cells
    cdef const WeightView* weights = &self.spelling.weights
    cdef size_t at = 1, following, next_check = CELLS_PER_SIGNAL_CHECK
    cdef uint64_t key
    cdef Pair* pair
    while at + 1 < self.spelling.n_cells:
        if unlikely(at >= next_check):  # The scan grows with the corpus, and Ctrl-C must not wait for it.
            next_check = at + CELLS_PER_SIGNAL_CHECK
            with gil:
                PyErr_CheckSignals()
        following = next_token(cells, at)
        if cells[at] != GAP and cells[following] != GAP:
            if next_token(cells, following) - at <= self.max_length:
                key = pair_key(cells[at], cells[following])
                pair = find_pair(&self.table, key)
                if not record_places:
                    if pair.key != key:
                        pair = add_pair(self, key, 0)
                    pair.count += weight_at(weights, at)
                    pair.n_places += 1
                elif pair.key == key:
                    (<uint32_t*>self.places.data)[pair.start + pair.n_places] = at
                    pair.n_places += 1
        at = following
    return 0


cdef inline Neighbor* neighbor_at(Merger self, uint32_t index) except NULL nogil:
    cdef Neighbor* neighbor = <Neighbor*>self.neighbors.data + index
    if not neighbor.is_listed:
        neighbor.is_listed = True
        append_u32(&self.touched, index)
    return neighbor


cdef inline int add_birth(Merger self, uint32_t index, size_t place, int64_t weight) except -1 nogil:
    cdef Neighbor* neighbor = neighbor_at(self, index)
    neighbor.gained += weight
    neighbor.cursor += 1
    (<Birth*>claim(&self.births, sizeof(Birth)))[0] = Birth(index, place)
    return 0


cdef inline bint holds_pair(const uint32_t* cells, size_t at, uint32_t left, uint32_t right) noexcept nogil:
    return cells[at] == left and cells[next_token(cells, at)] == right


cdef int64_t replace_pair(Merger self, Pair pair, uint32_t result) except -1 nogil:
    # Rewrite the cells from left to right, note the changes by neighbour, and return how many pairs went.
    cdef uint32_t* cells = self.spelling.cells
    cdef const uint32_t* places = <uint32_t*>self.places.data + pair.start
    cdef uint32_t left = pair.key >> 32, right = <uint32_t>pair.key
    cdef size_t i, at, middle, end, before, last_end = 0
    cdef int64_t weight, n_replaced = 0
    for i in range(min(pair.n_places, LOOK_AHEAD)):
        prefetch(cells + places[i])
    for i in range(pair.n_places):
        if i + LOOK_AHEAD < pair.n_places:
            prefetch(cells + places[i + LOOK_AHEAD] - 4)
            prefetch(cells + places[i + LOOK_AHEAD] + 8)
        at = places[i]
        if not holds_pair(cells, at, left, right):
            continue
        middle = next_token(cells, at)
        end = next_token(cells, middle)
        weight = weight_at(&self.spelling.weights, at)
        n_replaced += weight
        before = previous_token(cells, at)
        if cells[before] != GAP:
            # Between two merged pairs in a row, the first has counted the loss, and the second the gain.
            if at != last_end and middle - before <= self.max_length:
                neighbor_at(self, 2 * cells[before] + BEFORE).lost += weight
            if end - before <= self.max_length:
                add_birth(self, 2 * cells[before] + BEFORE, before, weight)
        if cells[end] != GAP:
            if next_token(cells, end) - middle <= self.max_length:
                neighbor_at(self, 2 * cells[end] + AFTER).lost += weight
            if next_token(cells, end) - at <= self.max_length and not holds_pair(cells, end, left, right):
                add_birth(self, 2 * cells[end] + AFTER, at, weight)
        cells[at] = result
        cells[middle] = cells[at + 1] = cells[end - 1] = INSIDE | (end - at)
        last_end = end
    return n_replaced


cdef inline uint64_t key_beside(uint32_t index, uint32_t left, uint32_t right) noexcept nogil:
    # The pair of a neighbour with `left`, if it stands before, or else with `right`.
    return pair_key(index >> 1, left) if index & 1 == BEFORE else pair_key(right, index >> 1)


cdef inline int find_room(Merger self, Pair* pair, Pair* merged) except -1 nogil:
    # Set `pair.start`. The places of the merged pair are free, and take about half of all new ones.
    if pair.n_places <= merged.n_places:
        merged.n_places -= pair.n_places
        pair.start = merged.start + merged.n_places
    else:
        pair.start = self.places.size // 4
        claim(&self.places, 4 * <size_t>pair.n_places)
    return 0


cdef int update_pairs(Merger self, Pair merged, uint32_t result) except -1 nogil:
    # Move the notes of `replace_pair` into the table: one look-up per neighbour, not per place.
    cdef uint32_t left = merged.key >> 32, right = <uint32_t>merged.key
    cdef const uint32_t* touched = <uint32_t*>self.touched.data
    cdef Neighbor* neighbors = <Neighbor*>self.neighbors.data
    cdef size_t n_touched = self.touched.size // 4, mask = self.table.size // sizeof(Pair) - 1, i
    cdef Neighbor* neighbor
    cdef Pair* pair
    for i in range(n_touched):
        prefetch(<Pair*>self.table.data + (mix(key_beside(touched[i], left, right), 0) & mask))
    for i in range(n_touched):
        neighbor = &neighbors[touched[i]]
        pair = find_pair(&self.table, key_beside(touched[i], left, right))
        if pair.key != NO_KEY:
            pair.count -= neighbor.lost
        if neighbor.gained < self.floor:
            neighbor.cursor = UNTRACKED
            continue
        pair = add_pair(self, key_beside(touched[i], result, result), self.floor)
        pair.count, pair.n_places = neighbor.gained, neighbor.cursor
        find_room(self, pair, &merged)
        neighbor.cursor = pair.start
        self.offer(pair)
    cdef const Birth* births = <Birth*>self.births.data
    for i in range(self.births.size // sizeof(Birth)):
        neighbor = &neighbors[births[i].neighbor]
        if neighbor.cursor != UNTRACKED:
            (<uint32_t*>self.places.data)[neighbor.cursor] = births[i].place
            neighbor.cursor += 1
    return 0


cdef uint64_t rank_by_text(const Queue* queue, uint64_t key) noexcept nogil:
    # The number of characters, above the first six bytes.
    cdef uint64_t n_chars = 0, head = 0
    cdef size_t i = 0
    cdef int byte = joined_byte(queue, key, 0)
    while byte >= 0:
        n_chars += (byte & 0xC0) != 0x80
        if i < 6:
            head |= <uint64_t>byte << (40 - 8 * i)
        i += 1
        byte = joined_byte(queue, key, i)
    return n_chars << 48 | head


cdef class Merger:
    """Finds and merges the most frequent pair. It rewrites the spelling that it is given.

    Ties go to the smallest (left, right); or, given the symbols' `texts`, to the pair with the fewest
    characters and then the smallest text. No token grows past `max_length` of the spelling's symbols.
    """

    def __init__(self, Spelling spelling not None, int64_t min_count, size_t max_length, texts=None):
        self.spelling, self.min_count, self.max_length = spelling, max(min_count, 1), max_length
        self.add_symbols(spelling.n_symbols)
        cdef size_t at
        for at in range(spelling.n_cells):
            if spelling.cells[at] & INSIDE:
                raise ValueError("the spelling has been merged before")
            if spelling.cells[at] != GAP:
                (<int64_t*>self.counts.data)[spelling.cells[at]] += weight_at(&spelling.weights, at)
                self.n_tokens += weight_at(&spelling.weights, at)
                self.max_merges += spelling.cells[at - 1] != GAP
        self.floor = self.min_count
        rebuild_table(self, 0)
        if texts is not None:
            self.queue.by_text = True
            (<size_t*>claim(&self.queue.bounds, sizeof(size_t)))[0] = 0
            for text in texts:
                add_text(&self.queue, text.encode())
            if len(texts) < spelling.n_symbols:
                raise ValueError(f"{spelling.n_symbols} symbols need as many texts, not {len(texts)}")

    def __dealloc__(self):
        release(&self.counts)
        release(&self.table)
        release(&self.places)
        release(&self.queue.entries)
        release(&self.queue.texts)
        release(&self.queue.bounds)
        release(&self.neighbors)
        release(&self.touched)
        release(&self.births)

    def start(self, int64_t n_expected):
        """Count the pairs. The number of merges that are expected affects only time and memory."""
        self.floor = max(self.min_count, 2, self.n_tokens // FLOOR_DIVISOR // max(n_expected, 1))
        with nogil:
            self.recount()

    def count_of(self, size_t symbol):
        """Return how often a symbol now stands in the text."""
        return (<int64_t*>self.counts.data)[symbol] if symbol < self.counts.size // 8 else 0

    def take_best(self):
        """Return the best (left, right), which is not offered again, or None if no pair is left."""
        cdef uint64_t key
        return (key >> 32, <uint32_t>key) if self.pick(&key) else None

    def merge(self, uint32_t left, uint32_t right, uint32_t result, str text not None):
        """Replace the pair just taken by the symbol `result`, and return how many pairs that were."""
        if find_pair(&self.table, pair_key(left, right)).key == NO_KEY or result >= GAP:
            raise ValueError(f"cannot merge ({left}, {right}) into {result}")
        if self.queue.by_text and result + 1 >= self.queue.bounds.size // sizeof(size_t):
            if result + 1 > self.queue.bounds.size // sizeof(size_t):
                raise ValueError(f"symbol {result} is not the next free one")
            add_text(&self.queue, text.encode())
        self.add_symbols(result + 1)
        return self.apply(left, right, result)

    cdef int add_symbols(self, size_t n_symbols) except -1 nogil:
        cdef size_t n_more = n_symbols - min(n_symbols, self.counts.size // 8)
        memset(claim(&self.counts, 8 * n_more), 0, 8 * n_more)
        memset(claim(&self.neighbors, 2 * sizeof(Neighbor) * n_more), 0, 2 * sizeof(Neighbor) * n_more)
        return 0

    cdef int offer(self, Pair* pair) except -1 nogil:
        cdef uint64_t rank = rank_by_text(&self.queue, pair.key) if self.queue.by_text else pair.key
        return push(&self.queue, Entry(pair.count, rank, pair.key))

    cdef int pick(self, uint64_t* key) except -1 nogil:
        cdef Entry entry
        cdef const Pair* pair
        while True:
            while top(&self.queue) != NULL:
                entry = pop(&self.queue)
                key[0] = entry.key
                pair = find_pair(&self.table, entry.key)
                if pair.count != entry.score:
                    entry.score = pair.count
                    if entry.score >= self.floor:
                        push(&self.queue, entry)
                elif pair.start == UNTRACKED:
                    self.recount()
                else:
                    return True
            if self.floor == self.min_count:
                return False
            self.floor = max(self.min_count, self.floor // 8)
            self.recount()

    cdef int recount(self) except -1 nogil:
        cdef size_t n_places = 0, i
        self.table.size = self.queue.entries.size = 0
        rebuild_table(self, 0)
        scan_pairs(self, False)
        rebuild_table(self, self.floor)
        cdef Pair* pairs = <Pair*>self.table.data
        for i in range(self.table.size // sizeof(Pair)):
            if pairs[i].key != NO_KEY:
                pairs[i].start = n_places
                n_places += pairs[i].n_places
                pairs[i].n_places = 0
                self.offer(&pairs[i])
        self.places.size = 0
        reserve(&self.places, 12 * n_places)  # All that merging can add, so that it is never copied.
        reuse(&self.places, 4 * n_places)
        return scan_pairs(self, True)

    cdef int regrow_pairs(self, uint32_t left, uint32_t right, uint32_t result) except -1 nogil:
        # In place of `update_pairs`, if `result` already stood in the text.
        cdef const uint32_t* touched = <uint32_t*>self.touched.data
        cdef const Neighbor* neighbors = <Neighbor*>self.neighbors.data
        cdef size_t n_touched = self.touched.size // 4, i
        cdef uint64_t key
        cdef int64_t bound
        cdef Pair* pair
        for i in range(n_touched):
            pair = find_pair(&self.table, key_beside(touched[i], left, right))
            if pair.key != NO_KEY:
                pair.count -= neighbors[touched[i]].lost
        for i in range(n_touched):
            if neighbors[touched[i]].gained:
                key = key_beside(touched[i], result, result)
                bound = max(find_pair(&self.table, key).count, self.floor - 1) + neighbors[touched[i]].gained
                pair = add_pair(self, key, self.floor)
                pair.count, pair.start = bound, UNTRACKED
                self.offer(pair)
        return 0

    cdef int64_t apply(self, uint32_t left, uint32_t right, uint32_t result) except -1 nogil:
        cdef int64_t* counts = <int64_t*>self.counts.data
        cdef Pair* pair = find_pair(&self.table, pair_key(left, right))
        cdef bint is_new = counts[result] == 0
        cdef size_t i
        self.touched.size = self.births.size = 0
        cdef int64_t n_replaced = replace_pair(self, pair[0], result)
        pair.count = 0
        counts[left] -= n_replaced
        counts[right] -= n_replaced
        counts[result] += n_replaced
        self.n_tokens -= n_replaced
        if is_new:
            update_pairs(self, pair[0], result)
        else:
            self.regrow_pairs(left, right, result)
        for i in range(self.touched.size // 4):
            (<Neighbor*>self.neighbors.data)[(<uint32_t*>self.touched.data)[i]] = Neighbor(0, 0, 0, False)
        return n_replaced


cdef int add_text(Queue* queue, bytes text) except -1:
    append(&queue.texts, <uint8_t*>text, len(text))
    (<size_t*>claim(&queue.bounds, sizeof(size_t)))[0] = queue.texts.size
    return 0
