# A bounded table from a word's bytes to its ids. One thread uses it at a time.
from libc.stdint cimport int8_t, uint8_t, uint16_t, uint32_t, uint64_t

from fasttok._core.common.bits cimport hash_bytes, load64
from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.vocabulary cimport VocabularyView

cdef enum:
    SHORT_WORD = 16      # bytes that a key holds
    LONGEST_WORD = 256   # longer words are not kept
    INLINE_IDS = 4
    IN_ARENA = -1
    BLOCK_BYTES = 1024   # of text whose words are looked up together

cdef struct Key:
    # A short word's bytes, inverted and padded with zeros. UTF-8 has no 0xFF, so no length is needed,
    # and an empty slot's key of zero matches no word. A long word's key is a zero byte, its length and
    # its hash; the arena holds its text.
    uint64_t low
    uint64_t high

cdef struct Entry:  # half a cache line
    Key key
    # The top byte of the last id says how many bytes of `ids` are unused, which for four ids is the zero
    # that it holds anyway. Or it is IN_ARENA: then ids[0] is where in the arena the ids lie, followed by a
    # long word's text, and ids[1] is their count.
    uint32_t ids[INLINE_IDS]

cdef struct Cache:  # all zeros until `open_cache`
    Entry* entries
    size_t n_slots
    unsigned shift    # from a hash to a slot
    size_t n_used
    size_t n_refused  # words that found no room since the last `tidy`
    Buffer table
    Buffer arena

# Start with the first tokens of `known`, each as the word that gives it alone. It may be NULL.
cdef int open_cache(Cache* cache, const VocabularyView* known, const uint8_t* is_own_word) except -1 nogil
cdef void release_cache(Cache* cache) noexcept nogil
cdef Key key_of(const uint8_t* word, size_t n_bytes) noexcept nogil  # `word` is padded
# Give each word of a block its key and home slot, and start to fetch the slot.
cdef void find_homes(Cache cache, const uint8_t* text, Py_ssize_t first, const uint16_t* ends, size_t n_words,
                     Key* keys, const Entry** homes) noexcept nogil
# Append the word's ids and return 1, or return 0.
cdef int recall(const Cache* cache, Key key, const uint8_t* word, size_t n_bytes, Buffer* ids) except -1 nogil
# Keep the ids of a word that `recall` did not find, if there is room.
cdef int remember(Cache* cache, const uint8_t* word, size_t n_bytes, const uint32_t* ids,
                  size_t n_ids) except -1 nogil
# Grow at once to a size that so much text is all but sure to need.
cdef int expect_text(Cache* cache, size_t n_characters) except -1 nogil
cdef int make_room(Cache* cache) except -1 nogil


cdef inline bint is_crowded(const Cache* cache) noexcept nogil:
    # A sparse table keeps nearly every frequent word in its home slot, the only one that the encoder's
    # inner loop tries.
    return 5 * cache.n_used > 2 * cache.n_slots


cdef inline int tidy(Cache* cache) except -1 nogil:
    # Grow or empty a table that is filling up. The table may move.
    if is_crowded(cache) or cache.n_refused:
        return make_room(cache)
    return 0


cdef inline Key short_key(const uint8_t* word, const Key* mask) noexcept nogil:
    return Key(~load64(word) & mask.low, ~load64(word + 8) & mask.high)


cdef inline Key long_key(const uint8_t* word, size_t n_bytes) noexcept nogil:
    return Key(n_bytes << 8, hash_bytes(word, min(n_bytes, <size_t>LONGEST_WORD)))


cdef inline Entry* home_of(const Cache* cache, Key key) noexcept nogil:
    cdef uint64_t hashed = (key.low + key.high * 0xD6E8FEB866C1FD93ULL) * 0x9E3779B97F4A7C15ULL
    return cache.entries + (hashed >> cache.shift)


cdef inline Py_ssize_t unused_bytes(const Entry* entry) noexcept nogil:
    return (<const int8_t*>entry.ids)[sizeof(entry.ids) - 1]
