"""The word cache: a hash table from a word's bytes to its ids.

Plainly it is a dict from bytes to a list. A dict follows three pointers for each hit, and each may be a wait
on memory. Here a hit reads one entry of 32 bytes, which holds both the word and its ids:

    " cats"    key   20 63 61 74 73, inverted, and 11 zeros
               ids   11875, and 12 unused bytes

- A key is two integers, so comparing words takes no loop and no length.
- All four ids are copied whatever their count, and the output moves on by the count: no branch.
- A word that is longer, or has more ids, keeps them in an arena that its entry points into.
- A word whose home slot is taken goes to the next free one. The table is kept sparse, so that the inner loop
  need only try the home slot.
"""
from libc.stdint cimport uintptr_t
from libc.string cimport memcmp, memcpy, memset

from fasttok._core.common.bits cimport lowest_bit, prefetch
from fasttok._core.common.buffer cimport append, claim, release, reserve, reuse
from fasttok._core.common.utf8 cimport valid_length
from fasttok._core.common.vocabulary cimport find_id

cdef enum:
    FIRST_SLOTS = 1 << 11
    MAX_SLOTS = 1 << 20       # 32 MB
    MAX_SEEDS = 1 << 16
    CHARACTERS_PER_SLOT = 48
    MAX_ARENA = 24 << 20
    MAX_PROBES = 32           # so that words made to collide cost no more than a miss

cdef Key KEY_MASKS[2 * BLOCK_BYTES + 1]  # by length; zero past SHORT_WORD, which spares the inner loop a test
for _length in range(1, SHORT_WORD + 1):
    memset(&KEY_MASKS[_length], 0xFF, _length)


cdef int open_cache(Cache* cache, const VocabularyView* known, const uint8_t* is_own_word) except -1 nogil:
    # Seeding a word costs a fraction of missing it, above all in short calls, whose misses come singly.
    # Vocabularies list frequent tokens first, so those get their home slots.
    cdef size_t n_seeds = min(known.n_entries, <size_t>MAX_SEEDS) if known else 0, n_slots = FIRST_SLOTS
    cdef size_t i, n_bytes
    cdef const uint8_t* word
    cdef uint32_t id
    while n_slots < 4 * n_seeds:
        n_slots *= 2
    allocate(cache, n_slots)
    for i in range(n_seeds):
        word = known.blob + known.bounds[i]
        n_bytes = known.bounds[i + 1] - known.bounds[i]
        if 0 < n_bytes <= SHORT_WORD and valid_length(word, n_bytes) == n_bytes:
            id = find_id(known, word, n_bytes)  # Of two entries with one text, that is the later.
            if is_own_word[id]:
                remember(cache, word, n_bytes, &id, 1)
    return 0


cdef int allocate(Cache* cache, size_t n_slots) except -1 nogil:
    cdef uintptr_t start = <uintptr_t>reuse(&cache.table, (n_slots + 2) * sizeof(Entry))
    cache.entries = <Entry*>memset(<void*>((start + 63) >> 6 << 6), 0, n_slots * sizeof(Entry))
    cache.n_slots = n_slots
    cache.shift = 64 - lowest_bit(n_slots)
    cache.n_used = cache.n_refused = 0
    return 0


cdef void release_cache(Cache* cache) noexcept nogil:
    release(&cache.table)
    release(&cache.arena)


cdef int make_room(Cache* cache) except -1 nogil:
    if cache.arena.size >= MAX_ARENA or 10 * cache.n_used > 7 * MAX_SLOTS:
        # Frequent words are back within a megabyte of text, in their home slots.
        cache.arena.size = 0
        return allocate(cache, cache.n_slots)
    cache.n_refused = 0
    return resize(cache, next_size(cache.n_slots)) if is_crowded(cache) else 0


cdef int expect_text(Cache* cache, size_t n_characters) except -1 nogil:
    # Each growth costs fresh pages.
    cdef size_t n_slots = cache.n_slots
    while n_slots < MAX_SLOTS and next_size(n_slots) * CHARACTERS_PER_SLOT <= n_characters:
        n_slots = next_size(n_slots)
    return resize(cache, n_slots)


cdef inline size_t next_size(size_t n_slots) noexcept nogil:
    return min((4 if n_slots < MAX_SLOTS // 4 else 2) * n_slots, <size_t>MAX_SLOTS)


cdef int resize(Cache* cache, size_t n_slots) except -1 nogil:
    cdef Cache larger
    cdef Entry* entry
    cdef size_t i
    if n_slots == cache.n_slots:
        return 0
    memset(&larger, 0, sizeof(Cache))
    allocate(&larger, n_slots)
    for i in range(cache.n_slots):
        if cache.entries[i].key.low:
            entry = probe(&larger, cache.entries[i].key)
            if entry:
                entry[0] = cache.entries[i]
    release(&cache.table)
    larger.arena, larger.n_used = cache.arena, cache.n_used
    cache[0] = larger
    return 0


cdef Key key_of(const uint8_t* word, size_t n_bytes) noexcept nogil:
    if n_bytes <= SHORT_WORD:
        return short_key(word, &KEY_MASKS[n_bytes])
    return long_key(word, n_bytes)


cdef inline Entry* probe(const Cache* cache, Key key) noexcept nogil:
    # The entry with this key, or the empty one where it belongs, or NULL.
    cdef size_t home = home_of(cache, key) - cache.entries, step
    cdef Entry* entry
    for step in range(MAX_PROBES):
        entry = cache.entries + ((home + step) & (cache.n_slots - 1))
        if (entry.key.low == key.low and entry.key.high == key.high) or entry.key.low == 0:
            return entry
    return NULL


cdef int recall(const Cache* cache, Key key, const uint8_t* word, size_t n_bytes,
                Buffer* ids) except -1 nogil:
    cdef const Entry* entry = probe(cache, key)
    if entry == NULL or entry.key.low == 0:
        return 0
    if unused_bytes(entry) != IN_ARENA:
        memcpy(claim(ids, sizeof(entry.ids) - unused_bytes(entry)), entry.ids, sizeof(entry.ids))
        return 1
    cdef const uint8_t* stored = cache.arena.data + entry.ids[0]
    cdef size_t count = entry.ids[1], i
    if n_bytes > SHORT_WORD and memcmp(stored + 4 * count, word, n_bytes) != 0:
        return 0
    cdef uint8_t* end = <uint8_t*>claim(ids, 4 * count)
    for i in range(0, 4 * count, 32):  # Both buffers are padded; a call to memcpy would cost more.
        memcpy(end + i, stored + i, 32)
    return 1


cdef int remember(Cache* cache, const uint8_t* word, size_t n_bytes, const uint32_t* ids,
                  size_t n_ids) except -1 nogil:
    if n_bytes > LONGEST_WORD:
        return 0
    cdef Key key = key_of(word, n_bytes)
    cdef Entry* entry = probe(cache, key)
    cdef size_t i
    if entry == NULL or entry.key.low or cache.arena.size >= MAX_ARENA:
        cache.n_refused += 1
        return 0
    if n_bytes <= SHORT_WORD and n_ids <= INLINE_IDS:
        for i in range(n_ids):
            entry.ids[i] = ids[i]
        entry.ids[INLINE_IDS - 1] |= 4 * (INLINE_IDS - n_ids) << 24
    else:
        reserve(&cache.arena, 4 * n_ids + n_bytes)
        entry.ids[0], entry.ids[1] = cache.arena.size, n_ids
        entry.ids[INLINE_IDS - 1] = <uint32_t>IN_ARENA << 24
        append(&cache.arena, ids, 4 * n_ids)
        append(&cache.arena, word, n_bytes if n_bytes > SHORT_WORD else 0)
    entry.key = key
    cache.n_used += 1
    return 0


cdef void find_homes(Cache cache, const uint8_t* text, Py_ssize_t first, const uint16_t* ends,
                     size_t n_words, Key* keys, const Entry** homes) noexcept nogil:
    cdef Py_ssize_t start = max(first, -<Py_ssize_t>BLOCK_BYTES)
    cdef size_t i, lengths = 0
    cdef Key key
    for i in range(n_words):
        key = short_key(text + start, &KEY_MASKS[ends[i] - start])
        lengths |= ends[i] - start - 1
        start = ends[i]
        keys[i] = key
        homes[i] = home_of(&cache, key)
        prefetch(homes[i])
    if lengths >= SHORT_WORD:
        find_long_homes(&cache, text, first, ends, n_words, keys, homes)


cdef void find_long_homes(const Cache* cache, const uint8_t* text, Py_ssize_t first, const uint16_t* ends,
                          size_t n_words, Key* keys, const Entry** homes) noexcept nogil:
    # Outside English, many words are long. Each needs two loads from memory, the second after the first.
    cdef uint16_t long_words[BLOCK_BYTES]
    cdef size_t i, k, n_long = 0
    cdef Py_ssize_t start
    for i in range(n_words):
        long_words[n_long] = i
        n_long += keys[i].low == 0
    for k in range(n_long):
        i = long_words[k]
        start = ends[i - 1] if i else first
        keys[i] = long_key(text + start, ends[i] - start)
        homes[i] = home_of(cache, keys[i])
        prefetch(homes[i])
    for k in range(n_long if cache.arena.size else 0):
        prefetch(cache.arena.data + min(<size_t>homes[long_words[k]].ids[0], cache.arena.size))
