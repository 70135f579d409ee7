"""Counting the words of a corpus, on many threads.

A trainer needs only the distinct words and how often each occurs. The plain way is
``Counter(word for text in texts for word in split(text))``:

    "to be or not to be"   ->   to 2, be 2, or 1, not 1

One table under one lock would make the threads wait for each other, and a table for each thread
would multiply the memory. So:

- Each thread counts short words in a small cache of its own. A few words make up most of any text,
  so most counts go no further.
- Long words, and those that the cache evicts, go to one shared table. It is cut by hash into
  stripes with a lock each, and a thread gathers many words for a stripe before it takes the lock.
- Look-ups go in batches, with their memory fetched ahead, so that cache misses overlap.
- The result is sorted by count and then by a fixed hash, so the threads' timing leaves no trace.
"""
cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock, PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

import numpy as np

from fasttok._core.common.bits cimport (
    hash_bytes, hash_seeded, likely, load64, lowest_bit, mix, prefetch, secret_seed, unlikely,
)
from fasttok._core.common.buffer cimport (
    Array, Buffer, append, as_array, claim, new_array, release, reuse, swap,
)
from fasttok._core.common.stage cimport (
    NO_TOKEN, Fragment, Marker, Sheet, StageList, count_fragments, fragment_at, mask_words, open_sheet,
    release_sheet,
)

cdef enum:
    N_STRIPES = 16
    CACHE_SLOTS = 1 << 16
    KEY_BYTES = 15         # longer words skip the cache
    BATCH = 128            # words whose cache slots are fetched together
    SPILL_BYTES = 1 << 15  # what a thread gathers for a stripe before it takes the lock
    WORD_LIMIT = 1 << 30

MAX_WORD_BYTES = WORD_LIMIT
cdef uint64_t SEED = secret_seed()

cdef struct Record:  # the word's bytes follow, padded to a multiple of 8
    int64_t count
    uint32_t hashed
    uint32_t n_bytes

cdef struct Stripe:
    PyThread_type_lock lock
    Buffer records
    Buffer slots     # uint64[], open addressing: 0, or Record.hashed above the record's offset / 8 + 1
    size_t n_words

cdef struct ShortWord:
    uint64_t key[2]  # the bytes, then zeros, and the length in the last byte
    int64_t count

cdef uint64_t KEY_MASKS[KEY_BYTES + 1][2]
for _n in range(KEY_BYTES + 1):
    memset(KEY_MASKS[_n], 0xFF, _n)


cdef inline uint8_t* text_of(const Record* record) noexcept nogil:
    return <uint8_t*>(record + 1)


cdef inline size_t record_size(size_t n_bytes) noexcept nogil:
    return sizeof(Record) + (n_bytes + 7) // 8 * 8


cdef inline Record* record_in(const Stripe* stripe, uint64_t slot) noexcept nogil:
    return <Record*>(stripe.records.data + 8 * (<size_t><uint32_t>slot - 1))


cdef int double_slots(Stripe* stripe) except -1 nogil:
    cdef Buffer larger = Buffer(NULL, 0, 0)
    cdef size_t n_bytes = max(1024, 2 * stripe.slots.size), mask = n_bytes // 8 - 1, i, at
    cdef uint64_t* slots = <uint64_t*>memset(claim(&larger, n_bytes), 0, n_bytes)
    cdef uint64_t slot
    for i in range(stripe.slots.size // 8):
        slot = (<uint64_t*>stripe.slots.data)[i]
        if slot:
            at = slot >> 32 & mask
            while slots[at]:
                at = (at + 1) & mask
            slots[at] = slot
    swap(&stripe.slots, &larger)
    release(&larger)
    return 0


cdef inline int add_record(Stripe* stripe, const Record* word) except -1 nogil:
    cdef uint64_t* slots = <uint64_t*>stripe.slots.data
    cdef size_t mask = stripe.slots.size // 8 - 1, at = word.hashed & mask
    cdef Record* known
    while slots[at]:
        if slots[at] >> 32 == word.hashed:
            known = record_in(stripe, slots[at])
            if known.n_bytes == word.n_bytes and memcmp(text_of(known), text_of(word), word.n_bytes) == 0:
                known.count += word.count
                return 0
        at = (at + 1) & mask
    cdef uint64_t place = stripe.records.size // 8 + 1
    if unlikely(place >> 32):
        refuse_size()
    append(&stripe.records, word, record_size(word.n_bytes))
    slots[at] = <uint64_t>word.hashed << 32 | place
    stripe.n_words += 1
    if 12 * stripe.n_words > stripe.slots.size:
        double_slots(stripe)
    return 0


cdef int add_records(Stripe* stripe, const Buffer* spill) except -1 nogil:
    # Three passes, so that the cache misses of one batch overlap: slots, then records, then the work.
    cdef const uint64_t* slots = <uint64_t*>stripe.slots.data
    cdef size_t mask = stripe.slots.size // 8 - 1, at
    cdef const Record* word
    cdef int sweep
    for sweep in range(3):
        at = 0
        while at < spill.size:
            word = <Record*>(spill.data + at)
            if sweep == 0:
                prefetch(slots + (word.hashed & mask))
            elif sweep == 2:
                add_record(stripe, word)
            elif slots[word.hashed & mask]:
                prefetch(record_in(stripe, slots[word.hashed & mask]))
            at += record_size(word.n_bytes)
    return 0


cdef int refuse_size() except -1 with gil:
    raise ValueError(
        f"the text has a word of over {MAX_WORD_BYTES:,} bytes, or too many distinct words; "
        "use a pre-tokenizer that makes shorter words, or train on a sample"
    )


@cython.final
cdef class WordTable:
    """The counts that all threads add to."""

    cdef Stripe stripes[N_STRIPES]

    def __cinit__(self):
        for i in range(N_STRIPES):
            self.stripes[i].lock = PyThread_allocate_lock()
            if self.stripes[i].lock == NULL:
                raise MemoryError("could not allocate a lock")
            double_slots(&self.stripes[i])

    def __dealloc__(self):
        for i in range(N_STRIPES):
            release(&self.stripes[i].records)
            release(&self.stripes[i].slots)
            if self.stripes[i].lock != NULL:
                PyThread_free_lock(self.stripes[i].lock)

    cdef int drain(self, size_t index, Buffer* spill) except -1 nogil:
        PyThread_acquire_lock(self.stripes[index].lock, WAIT_LOCK)
        try:
            add_records(&self.stripes[index], spill)
        finally:
            PyThread_release_lock(self.stripes[index].lock)
        spill.size = 0
        return 0

    def arrays(self):
        """Return (data, bounds, counts), the most frequent word first. No thread may be counting."""
        cdef size_t n_words = 0, n_bytes = 0, i, at
        for i in range(N_STRIPES):
            n_words += self.stripes[i].n_words
        cdef Array records = new_array(n_words, np.uintp)
        cdef Array hashes = new_array(n_words, np.uint64), counts = new_array(n_words, np.int64)
        cdef Record* record
        n_words = 0
        for i in range(N_STRIPES):
            at = 0
            while at < self.stripes[i].records.size:
                record = <Record*>(self.stripes[i].records.data + at)
                (<Record**>records.data)[n_words] = record
                (<uint64_t*>hashes.data)[n_words] = hash_bytes(text_of(record), record.n_bytes)
                (<int64_t*>counts.data)[n_words] = -record.count
                n_words += 1
                n_bytes += record.n_bytes
                at += record_size(record.n_bytes)
        # The order of arrival depends on the threads' timing; the order of hashes does not.
        order = np.argsort(hashes.array)
        hashes = None
        order = order[np.argsort(counts.array[order], kind="stable")]
        records, counts, order = as_array(records.array[order], np.uintp), None, None
        return gather(<Record**>records.data, n_words, n_bytes)


cdef tuple gather(Record** records, size_t n_words, size_t n_bytes):
    cdef Array data = new_array(n_bytes, np.uint8)
    cdef Array bounds = new_array(n_words + 1, np.int64), counts = new_array(n_words, np.int64)
    cdef int64_t* edges = <int64_t*>bounds.data
    cdef size_t i
    edges[0] = 0
    for i in range(n_words):
        prefetch(records[min(i + 16, n_words - 1)])
        memcpy(<uint8_t*>data.data + edges[i], text_of(records[i]), records[i].n_bytes)
        edges[i + 1] = edges[i] + records[i].n_bytes
        (<int64_t*>counts.data)[i] = records[i].count
    return data.array, bounds.array, counts.array


@cython.final
cdef class WordCounter:
    """One thread's way into a WordTable. The words are the stages' fragments, cut further by the marker."""

    cdef WordTable table
    cdef StageList stages
    cdef Marker marker
    cdef bint needs_spans
    cdef Buffer token_word  # unless empty, what an added token counts as, in place of its text
    cdef Sheet sheet
    cdef Buffer starts
    cdef Buffer cache  # ShortWord[CACHE_SLOTS]; a word has one possible slot, and evicts what is there
    cdef Buffer spills[N_STRIPES]
    cdef ShortWord batch[BATCH]
    cdef ShortWord* batch_slots[BATCH]
    cdef size_t batch_size

    def __cinit__(self, WordTable table not None, StageList stages not None, Marker marker, bint needs_spans,
                  bytes token_word not None):
        append(&self.token_word, <uint8_t*>token_word, len(token_word))
        self.table, self.stages, self.marker, self.needs_spans = table, stages, marker, needs_spans
        memset(claim(&self.cache, CACHE_SLOTS * sizeof(ShortWord)), 0, CACHE_SLOTS * sizeof(ShortWord))

    def __dealloc__(self):
        release_sheet(&self.sheet)
        release(&self.token_word)
        release(&self.starts)
        release(&self.cache)
        for i in range(N_STRIPES):
            release(&self.spills[i])

    def add(self, data, bounds, weights=None):
        """Count the words of the UTF-8 texts data[bounds[i]:bounds[i + 1]], each `weights[i]` times."""
        cdef Array text = as_array(data, np.uint8), bound_array = as_array(bounds, np.int64)
        cdef Array weight_array = as_array(() if weights is None else weights, np.int64)
        cdef const int64_t* edges = <int64_t*>bound_array.data
        cdef size_t n_texts = max(bound_array.size, 1) - 1, i
        if weights is not None and weight_array.size != n_texts:
            raise ValueError(f"{n_texts} texts need as many weights, not {weight_array.size}")
        for i in range(n_texts):
            if not 0 <= edges[i] <= edges[i + 1] <= <int64_t>text.size:
                raise ValueError(f"the bounds of text {i} lie outside the data")
        with nogil:
            for i in range(n_texts):
                self.sheet.text.size = 0
                append(&self.sheet.text, <uint8_t*>text.data + edges[i], edges[i + 1] - edges[i])
                self.add_sheet((<int64_t*>weight_array.data)[i] if weight_array.size else 1)

    def flush(self):
        """Pass everything that this counter holds to the table."""
        cdef size_t i
        with nogil:
            self.run_batch()
            for i in range(CACHE_SLOTS):
                self.evict(<ShortWord*>self.cache.data + i)
            for i in range(N_STRIPES):
                self.table.drain(i, &self.spills[i])

    cdef int add_sheet(self, int64_t weight) except -1 nogil:
        cdef Fragment fragment
        cdef size_t i
        open_sheet(&self.sheet, self.needs_spans)
        self.stages.run(&self.sheet)
        for i in range(count_fragments(&self.sheet)):
            fragment = fragment_at(&self.sheet, i)
            if fragment.token != NO_TOKEN and self.token_word.size:
                self.add_word(self.token_word.data, self.token_word.size, weight)
            elif self.marker is None or fragment.token != NO_TOKEN:
                self.add_word(self.sheet.text.data + fragment.start, fragment.end - fragment.start, weight)
            else:
                self.add_marked(self.sheet.text.data + fragment.start, fragment.end - fragment.start, weight)
        return 0

    cdef int add_marked(self, const uint8_t* text, size_t n_bytes, int64_t weight) except -1 nogil:
        cdef size_t n_masks = mask_words(n_bytes), start = 0, end, i
        cdef uint64_t* starts = <uint64_t*>memset(reuse(&self.starts, 8 * n_masks), 0, 8 * n_masks)
        cdef uint64_t bits
        self.marker.mark(text, n_bytes, starts, self.sheet.scratch)
        starts[0] &= ~<uint64_t>1
        for i in range(n_masks):
            bits = starts[i]
            while bits:
                end = 64 * i + lowest_bit(bits)
                bits &= bits - 1
                self.add_word(text + start, end - start, weight)
                start = end
        return self.add_word(text + start, n_bytes - start, weight)

    cdef inline int add_word(self, const uint8_t* word, size_t n_bytes, int64_t weight) except -1 nogil:
        if unlikely(n_bytes > KEY_BYTES):
            return self.spill(word, n_bytes, weight)
        cdef uint64_t low = load64(word) & KEY_MASKS[n_bytes][0]
        cdef uint64_t high = load64(word + 8) & KEY_MASKS[n_bytes][1] | <uint64_t>n_bytes << 56
        cdef ShortWord* slot = <ShortWord*>self.cache.data + (mix(low, high) & (CACHE_SLOTS - 1))
        cdef size_t i = self.batch_size
        prefetch(slot)
        self.batch[i].key[0], self.batch[i].key[1], self.batch[i].count = low, high, weight
        self.batch_slots[i] = slot
        self.batch_size = i + 1
        if unlikely(i + 1 == BATCH):
            self.run_batch()
        return 0

    cdef int run_batch(self) except -1 nogil:
        cdef ShortWord* slot
        cdef const ShortWord* word
        cdef size_t i
        for i in range(self.batch_size):
            slot, word = self.batch_slots[i], &self.batch[i]
            if likely((slot.key[0] ^ word.key[0]) | (slot.key[1] ^ word.key[1]) == 0):
                slot.count += word.count
            else:
                self.evict(slot)
                slot[0] = word[0]
        self.batch_size = 0
        return 0

    cdef inline int evict(self, ShortWord* slot) except -1 nogil:
        if slot.count:
            self.spill(<uint8_t*>slot.key, slot.key[1] >> 56, slot.count)
            slot.count = 0
        return 0

    cdef int spill(self, const uint8_t* word, size_t n_bytes, int64_t count) except -1 nogil:
        if unlikely(n_bytes > WORD_LIMIT):
            refuse_size()
        cdef uint64_t hashed = hash_seeded(word, n_bytes, SEED)
        cdef size_t stripe = (hashed >> 32) % N_STRIPES
        cdef Record* record = <Record*>claim(&self.spills[stripe], record_size(n_bytes))
        record[0] = Record(count, <uint32_t>hashed, n_bytes)
        if n_bytes <= 16:  # A copy of fixed size is inlined; both sides are padded.
            memcpy(text_of(record), word, 16)
        else:
            memcpy(text_of(record), word, n_bytes)
        if self.spills[stripe].size >= SPILL_BYTES:
            self.table.drain(stripe, &self.spills[stripe])
        return 0
