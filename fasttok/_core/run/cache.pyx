"""The word cache: a hash table from a word's bytes to its ids, which all threads share.

Plainly it is a dict from bytes to a list. Here each word is a record, and records lie end to end in the order
in which they came. A word's hash picks its home among the slots, which say where records are. If that slot is
taken, the word gets the next free one.

    slots     0   0   (at 4)   0   (at 16)   0
    records   at 4: 4 bytes, 1 id, " the", 262        at 16: 4 bytes, 2 ids, " zyx", 1976 28391

- Fresh memory is slow to touch and far memory slow to read. Slots are small, so they can be sparse, and
  records have no gaps. Frequent words come early, so theirs lie together.
- A block of words is looked up in two steps. `guess_records` starts to fetch the record in each word's home
  slot, so that the waits overlap. `copy_hits` compares 32 bytes and copies 32 bytes of ids whatever the
  word's length, and moves the output on by the true count: a hit takes no branch that depends on the word.
- Only the home slot is guessed. A word that is often found further on changes places with the one there.
- Threads need no lock. Each writes records to a page of its own, and only then stores the slot, and a record
  never changes. If two threads race for a slot, one word is forgotten, which costs a miss.
- Nothing is ever removed. A full table becomes the older one, and an empty one takes over. A word that is met
  again is copied across, and the rest go when the older table does. So frequent words stay, and a hit has no
  count or age to write.
"""
cimport cython
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.string cimport memcpy, memset

from fasttok._core.common.bits cimport (
    choose_simd, count_bits, hash_bytes, load64, lowest_bit, mix, prefetch, unlikely,
)
from fasttok._core.common.buffer cimport claim, release, reserve, reuse
from fasttok._core.common.stage cimport refuse_growth
from fasttok._core.common.vocabulary cimport find_id


cdef extern from "simd_cache.h" nogil:
    bint ft_has_aes() noexcept
    uint32_t ft_hash_quick(const uint8_t* word, size_t n_bytes) noexcept
    void ft_guess_records(const uint32_t* slots, size_t slot_mask, const uint8_t* records,
                          const uint8_t* text, const int32_t* edges, size_t n_words, uint32_t* hashes,
                          const uint8_t** guesses) noexcept
    size_t ft_list_ends(const uint64_t* mask, size_t n_words, const uint8_t* places, int32_t* ends) noexcept
    size_t ft_copy_hits(const uint8_t* text, const int32_t* edges, const uint8_t** guesses, size_t i,
                        size_t n_words, uint8_t** out) noexcept

cdef enum:
    FIRST_SLOTS = 1 << 14  # so that a tokenizer that sees little text stays small
    LARGE_SLOTS = 1 << 20
    MAX_SLOTS = 1 << 21
    MAX_RECORD_BYTES = 32 << 20
    PAGE_BYTES = 1 << 13
    HUGE_PAGE = 2 << 20
    REPORTS_PER_TABLE = 256
    MAX_SEEDS = 1 << 18
    MAX_PROBES = 32        # so that words made to collide cost no more than a miss
    STRAYS_PER_MOVE = 8    # a move is a write that other threads must fetch, so few hits make one

cdef bint USES_VECTORS = choose_simd() and ft_has_aes()
cdef uint8_t FIRST_BYTES[2 * QUICK_BYTES]  # the bytes that start n before the middle keep a word's first n
memset(FIRST_BYTES, 0xFF, QUICK_BYTES)

cdef uint8_t BIT_PLACES[256][8]  # for each byte of a mask, the places of its set bits, counted from 1
for _byte in range(256):
    for _bit in range(8):
        if _byte >> _bit & 1:
            BIT_PLACES[_byte][count_bits(_byte & ((1 << _bit) - 1))] = _bit + 1


@cython.final
cdef class Table:
    """One generation of the cache."""

    def __cinit__(self, size_t n_slots):
        cdef size_t n_bytes = min(32 * n_slots, <size_t>MAX_RECORD_BYTES)
        # Slots are read at random, so a large table starts at the edge of a huge page.
        cdef size_t edge = HUGE_PAGE if 4 * n_slots >= HUGE_PAGE else 64
        cdef size_t start = <size_t>reuse(&self.memory, edge + 4 * n_slots + n_bytes)
        self.view.slots = <uint32_t*>memset(<void*>(start + -start % edge), 0, 4 * n_slots + sizeof(Record))
        self.view.slot_mask = n_slots - 1
        self.view.records = <uint8_t*>(self.view.slots + n_slots)
        self.view.n_pages = n_bytes // PAGE_BYTES
        self.view.n_taken = 1

    def __dealloc__(self):
        release(&self.memory)


@cython.final
cdef class WordCache:
    """The current table and the one before it. They change places only under the GIL."""

    def __cinit__(self):
        self.table = Table(FIRST_SLOTS)
        self.generation = 1

    cdef int seed(self, const VocabularyView* known, const uint8_t* is_own_word) except -1:
        # Seeding a word costs a fraction of missing it, above all in short calls, whose misses come singly.
        # Vocabularies list frequent tokens first, so those get their home slots.
        cdef size_t n_seeds = min(known.n_entries, <size_t>MAX_SEEDS), i, n_bytes
        cdef const uint8_t* word
        cdef Cache cache
        cdef bint may_repeat = repeats_a_text(known)
        if 4 * n_seeds > FIRST_SLOTS:
            self.table = Table(LARGE_SLOTS)
        memset(&cache, 0, sizeof(Cache))
        cache.table = &self.table.view
        for i in range(n_seeds):
            if i + 8 < n_seeds:
                word, n_bytes = known.blob + known.bounds[i + 8], known.bounds[i + 9] - known.bounds[i + 8]
                prefetch(cache.table.slots + (hash_word(word, n_bytes) & cache.table.slot_mask))
            word, n_bytes = known.blob + known.bounds[i], known.bounds[i + 1] - known.bounds[i]
            if may_repeat and find_id(known, word, n_bytes) != known.ids[i]:
                continue  # Of two entries with one text, the later counts.
            if n_bytes and is_own_word[known.ids[i]]:
                remember(&cache, hash_word(word, n_bytes), word, n_bytes, known.ids + i, 1)
        return 0


cdef bint repeats_a_text(const VocabularyView* known) noexcept:
    # Whether two entries share a text other than the empty one. Counting is far quicker than looking each up.
    cdef size_t i, n_texts = 0, n_empty = 0
    for i in range(known.slot_mask + 1):
        n_texts += known.slots[i] != 0
    for i in range(known.n_entries):
        n_empty += known.bounds[i] == known.bounds[i + 1]
    return n_texts - (n_empty > 0) < known.n_entries - n_empty


cdef void enter_cache(Cache* cache, WordCache shared) noexcept:
    Py_INCREF(shared.table)
    Py_INCREF(shared.older)
    leave_cache(cache)
    cache.shared, cache.owners[0], cache.owners[1] = <void*>shared, <void*>shared.table, <void*>shared.older
    cache.table = &shared.table.view
    cache.older = NULL if shared.older is None else &shared.older.view
    if cache.generation != shared.generation:
        cache.generation, cache.n_free, cache.n_added = shared.generation, 0, 0


cdef void leave_cache(Cache* cache) noexcept:
    Py_XDECREF(<PyObject*>cache.owners[0])
    Py_XDECREF(<PyObject*>cache.owners[1])
    cache.owners[0] = cache.owners[1] = NULL


cdef int renew(Cache* cache) except -1 with gil:
    cdef WordCache shared = <WordCache>cache.shared
    cdef Table table
    if shared.generation == cache.generation:  # No other thread was here first.
        table = Table(LARGE_SLOTS if cache.table.slot_mask < FIRST_SLOTS else MAX_SLOTS)
        shared.older, shared.table = shared.table, table
        shared.generation += 1
    enter_cache(cache, shared)
    return 0


cdef inline uint64_t eight_of(const uint8_t* text, size_t at, size_t n_bytes) noexcept nogil:
    # Bytes `at` to `at + 8` of a text of up to QUICK_BYTES, with zeros past its end.
    return load64(text + at) & load64(FIRST_BYTES + QUICK_BYTES - n_bytes + at)


cdef inline uint32_t hash_quick(const uint8_t* word, size_t n_bytes) noexcept nogil:
    cdef uint64_t hash = mix(eight_of(word, 0, n_bytes), eight_of(word, 8, n_bytes))
    if unlikely(n_bytes > 16):
        return mix(hash + eight_of(word, 16, n_bytes), eight_of(word, 24, n_bytes))
    return hash


cdef uint32_t hash_word(const uint8_t* word, size_t n_bytes) noexcept nogil:
    if n_bytes > QUICK_BYTES:
        return hash_bytes(word, min(n_bytes, <size_t>LONGEST_WORD))
    return ft_hash_quick(word, n_bytes) if USES_VECTORS else hash_quick(word, n_bytes)


cdef inline uint64_t difference_at(const uint8_t* a, const uint8_t* b, size_t at,
                                   size_t n_bytes) noexcept nogil:
    return (load64(a + at) ^ load64(b + at)) & load64(FIRST_BYTES + QUICK_BYTES - n_bytes + at)


cdef inline bint starts_alike(const uint8_t* a, const uint8_t* b, size_t n_bytes) noexcept nogil:
    # Compare up to QUICK_BYTES.
    cdef uint64_t difference = difference_at(a, b, 0, n_bytes) | difference_at(a, b, 8, n_bytes)
    if unlikely(n_bytes > 16):
        difference |= difference_at(a, b, 16, n_bytes) | difference_at(a, b, 24, n_bytes)
    return difference == 0


cdef inline void copy_padded(uint8_t* target, const uint8_t* source, size_t n_bytes) noexcept nogil:
    # It overshoots by up to QUICK_BYTES. A call to memcpy would cost more.
    cdef size_t at = 0
    while at == 0 or at < n_bytes:
        memcpy(target + at, source + at, QUICK_BYTES)
        at += QUICK_BYTES


cdef inline const Record* record_in(const TableView* table, uint32_t slot) noexcept nogil:
    return <const Record*>(table.records + 4 * <size_t>(slot >> 8))


cdef inline const uint8_t* word_of(const Record* record) noexcept nogil:
    return <const uint8_t*>(record + 1)


cdef inline bint holds(const Record* record, const uint8_t* word, size_t n_bytes) noexcept nogil:
    cdef size_t at = 0
    if record.n_bytes != n_bytes:
        return False
    while n_bytes - at > QUICK_BYTES and starts_alike(word_of(record) + at, word + at, QUICK_BYTES):
        at += QUICK_BYTES
    return n_bytes - at <= QUICK_BYTES and starts_alike(word_of(record) + at, word + at, n_bytes - at)


cdef inline uint32_t find(const TableView* table, uint32_t hash, const uint8_t* word, size_t n_bytes,
                          uint32_t** place) noexcept nogil:
    # Return the content of the word's slot, or 0, and say where that slot is.
    cdef size_t step
    cdef uint32_t slot
    for step in range(MAX_PROBES):
        place[0] = table.slots + ((hash + step) & table.slot_mask)
        slot = load_acquire(place[0])
        if slot == 0 or (<uint8_t>slot == hash >> 24 and holds(record_in(table, slot), word, n_bytes)):
            return slot
    return 0


cdef inline int append_ids(Buffer* ids, const Record* record) except -1 nogil:
    copy_padded(<uint8_t*>claim(ids, record.n_id_bytes), word_of(record) + record.n_bytes, record.n_id_bytes)
    return 0


cdef int recall(Cache* cache, uint32_t hash, const uint8_t* word, size_t n_bytes,
                Buffer* ids) except -1 nogil:
    cdef uint32_t* home = cache.table.slots + (hash & cache.table.slot_mask)
    cdef uint32_t* place
    cdef uint32_t slot = find(cache.table, hash, word, n_bytes, &place)
    if slot == 0:
        return 0
    append_ids(ids, record_in(cache.table, slot))
    cache.n_strays += place != home
    if unlikely(cache.n_strays == STRAYS_PER_MOVE):
        cache.n_strays = 0
        store_release(place, load_acquire(home))
        store_release(home, slot)
    return 1


cdef void fetch_older(const Cache* cache, const uint32_t* hashes, size_t n_words) noexcept nogil:
    cdef const TableView* table = cache.older
    cdef size_t i
    for i in range(n_words):
        prefetch(record_in(table, load_acquire(table.slots + (hashes[i] & table.slot_mask))))


cdef int recall_older(const Cache* cache, uint32_t hash, const uint8_t* word, size_t n_bytes,
                      Buffer* ids) except -1 nogil:
    cdef uint32_t* place
    cdef uint32_t slot = find(cache.older, hash, word, n_bytes, &place)
    if slot == 0:
        return 0
    append_ids(ids, record_in(cache.older, slot))
    return 1


cdef void remember(Cache* cache, uint32_t hash, const uint8_t* word, size_t n_bytes, const void* ids,
                   size_t n_ids) noexcept nogil:
    cdef TableView* table = cache.table
    cdef size_t size = sizeof(Record) + (n_bytes + 3) // 4 * 4 + 4 * n_ids, step = 0
    if n_bytes > LONGEST_WORD or size > PAGE_BYTES // 2:
        return
    while load_acquire(table.slots + ((hash + step) & table.slot_mask)):
        step += 1
        if step == MAX_PROBES:
            return
    if size + QUICK_BYTES > cache.n_free and not take_page(cache):
        return
    cdef bint is_quick = max(n_bytes, 4 * n_ids) <= QUICK_BYTES
    (<Record*>cache.page)[0] = Record(n_bytes if is_quick else 0, n_bytes, 4 * n_ids)
    copy_padded(cache.page + sizeof(Record), word, n_bytes)
    copy_padded(cache.page + sizeof(Record) + n_bytes, <const uint8_t*>ids, 4 * n_ids)
    store_release(table.slots + ((hash + step) & table.slot_mask),
                  (cache.page - table.records) // 4 << 8 | hash >> 24)
    cache.page += size
    cache.n_free -= size
    cache.n_added += 1
    # A few dozen threads can fill a small table before any has filled its page.
    if cache.n_added > table.slot_mask // REPORTS_PER_TABLE:
        report_words(cache)


cdef void report_words(Cache* cache) noexcept nogil:
    # Threads add to the table's count only now and then, since the others must fetch each write.
    if 8 * <size_t>fetch_add(&cache.table.n_words, cache.n_added) > 5 * cache.table.slot_mask:
        store_release(&cache.table.is_full, True)
    cache.n_added = 0


cdef bint take_page(Cache* cache) noexcept nogil:
    cdef TableView* table = cache.table
    if load_acquire(&table.is_full):
        return False
    report_words(cache)
    cdef size_t page = fetch_add(&table.n_taken, 1)
    if page >= table.n_pages:
        store_release(&table.is_full, True)
        return False
    cache.page, cache.n_free = table.records + page * PAGE_BYTES, PAGE_BYTES
    return True


cdef size_t list_ends(const uint64_t* mask, size_t n_bytes, int32_t* ends) noexcept nogil:
    cdef size_t n_ends = 0, i
    cdef uint64_t bits
    if USES_VECTORS:
        # The loop below is mispredicted once in every 64 bits. This writes eight places for each byte of the
        # mask, and moves on by the count of its bits.
        return ft_list_ends(mask, (n_bytes + 63) // 64, &BIT_PLACES[0][0], ends)
    for i in range((n_bytes + 63) // 64):
        bits = mask[i] >> 1 | mask[i + 1] << 63
        while bits:
            ends[n_ends] = 64 * i + lowest_bit(bits) + 1
            n_ends += 1
            bits &= bits - 1
    return n_ends


cdef void guess_records(const Cache* cache, Block* block) noexcept nogil:
    cdef const uint32_t* slots = cache.table.slots
    cdef const uint8_t* records = cache.table.records
    cdef const uint8_t* text = block.text
    cdef const uint8_t* record
    cdef size_t slot_mask = cache.table.slot_mask, n_words = block.n_words, i
    cdef uint32_t hash
    if USES_VECTORS:
        ft_guess_records(slots, slot_mask, records, text, block.edges, n_words, block.hashes, block.guesses)
        return
    for i in range(n_words):
        hash = hash_quick(text + block.edges[i], min(block.edges[i + 1] - block.edges[i], <int>QUICK_BYTES))
        block.hashes[i] = hash
        prefetch(slots + (hash & slot_mask))
    for i in range(n_words):
        record = block.guesses[i] = records + 4 * (load_acquire(slots + (block.hashes[i] & slot_mask)) >> 8)
        prefetch(record)
        prefetch(record + sizeof(Record) + QUICK_BYTES - 1)  # It may reach into the next cache line.


cdef inline size_t copy_hits(Block* block, size_t i, uint8_t** out) noexcept nogil:
    # Copy the ids of words from i on, up to the first whose guess is wrong or not quick.
    cdef const uint8_t* text = block.text
    cdef uint8_t* end = out[0]
    cdef const Record* record
    cdef size_t n_words = block.n_words, n_bytes
    if USES_VECTORS:
        return ft_copy_hits(text, block.edges, block.guesses, i, n_words, out)
    while i < n_words:
        record, n_bytes = <const Record*>block.guesses[i], block.edges[i + 1] - block.edges[i]
        if record.quick_bytes != n_bytes or not starts_alike(word_of(record), text + block.edges[i], n_bytes):
            break
        memcpy(end, word_of(record) + n_bytes, QUICK_BYTES)
        end += record.n_id_bytes
        i += 1
    out[0] = end
    return i


cdef Py_ssize_t recall_block(Cache* cache, Block* block, size_t i, Buffer* ids,
                             size_t max_size) except -1 nogil:
    cdef uint8_t* end
    cdef size_t n_bytes
    while True:
        reserve(ids, QUICK_BYTES * (block.n_words - i))
        end = ids.data + ids.size
        i = copy_hits(block, i, &end)
        ids.size = end - ids.data
        if i == block.n_words:
            return i
        n_bytes = block.edges[i + 1] - block.edges[i]
        if n_bytes > QUICK_BYTES:
            block.hashes[i] = hash_word(block.text + block.edges[i], n_bytes)
        if not recall(cache, block.hashes[i], block.text + block.edges[i], n_bytes, ids):
            return i
        if ids.size > max_size:
            refuse_growth()
        i += 1
