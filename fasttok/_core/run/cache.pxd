cimport cython
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.vocabulary cimport VocabularyView


cdef extern from "atomic.h" nogil:
    uint32_t load_acquire "ft_load_acquire"(const uint32_t* at) noexcept
    void store_release "ft_store_release"(uint32_t* at, uint32_t value) noexcept
    uint32_t fetch_add "ft_fetch_add"(uint32_t* at, uint32_t value) noexcept  # returns the old number

cdef enum:
    LONGEST_WORD = 255  # bytes; longer words are not kept
    QUICK_BYTES = 32    # the inner loop takes a record whose word and ids each fit in this
    BLOCK_BYTES = 1024  # of text whose words are looked up together

cdef struct Record:  # followed by the word's bytes and, unaligned, its ids; simd_cache.h knows this layout
    uint8_t quick_bytes  # n_bytes if the inner loop may take the record, or else 0, which is no word's length
    uint8_t n_bytes
    uint16_t n_id_bytes

cdef struct TableView:
    uint32_t* slots        # 0, or a record's place in fours of bytes, above the top byte of its hash
    size_t slot_mask
    uint8_t* records       # the first, to which empty slots lead, matches no word
    uint32_t n_pages       # that `records` has room for
    uint32_t n_taken       # pages; this and the next two change, atomically
    uint32_t n_words
    uint32_t is_full

cdef struct Cache:  # one thread's hold on a WordCache; all zeros before its first `enter_cache`
    void* shared       # the WordCache
    void* owners[2]    # the Tables behind these views, with a reference each
    TableView* table
    TableView* older   # or NULL
    uint64_t generation
    uint8_t* page      # the unwritten rest of the page of `table` that this thread has taken
    size_t n_free
    uint32_t n_added   # words that the table's count still lacks
    uint32_t n_strays  # hits away from their home slot

cdef struct Block:  # word i is text[edges[i]:edges[i + 1]]
    const uint8_t* text
    size_t n_words
    int32_t edges[BLOCK_BYTES + 16]
    uint32_t hashes[BLOCK_BYTES]          # of each word's first QUICK_BYTES
    const uint8_t* guesses[BLOCK_BYTES]   # the record in each word's home slot


@cython.final
cdef class Table:
    cdef TableView view
    cdef Buffer memory


@cython.final
cdef class WordCache:
    cdef Table table, older
    cdef readonly uint64_t generation
    # Start with each token of `known` for which `is_own_word` is set, as the word that gives it alone.
    cdef int seed(self, const VocabularyView* known, const uint8_t* is_own_word) except -1


# All else happens between these two. The caller keeps `shared` alive. Leaving twice does no harm.
cdef void enter_cache(Cache* cache, WordCache shared) noexcept
cdef void leave_cache(Cache* cache) noexcept
cdef int renew(Cache* cache) except -1 with gil

# Words are padded like a Buffer.
cdef uint32_t hash_word(const uint8_t* word, size_t n_bytes) noexcept nogil
# Append the word's ids and return 1, or return 0.
cdef int recall(Cache* cache, uint32_t hash, const uint8_t* word, size_t n_bytes, Buffer* ids) except -1 nogil
# The same in the older table, which must exist. `fetch_older` lets the waits of many words overlap.
cdef int recall_older(const Cache* cache, uint32_t hash, const uint8_t* word, size_t n_bytes,
                      Buffer* ids) except -1 nogil
cdef void fetch_older(const Cache* cache, const uint32_t* hashes, size_t n_words) noexcept nogil
# Keep a word's ids, if there is room. They may be any numbers, and are padded too.
cdef void remember(Cache* cache, uint32_t hash, const uint8_t* word, size_t n_bytes, const void* ids,
                   size_t n_ids) noexcept nogil

# List a mask's set bits from 1 to n_bytes, which is BLOCK_BYTES or else its last, and return their count.
cdef size_t list_ends(const uint64_t* mask, size_t n_bytes, int32_t* ends) noexcept nogil
# Fill in a block's hashes and guesses.
cdef void guess_records(const Cache* cache, Block* block) noexcept nogil
# Append the ids of a block's words from number i on, and return the number of the first that the cache
# lacks, or n_words. That word's entry in `hashes` is then its `hash_word`.
cdef Py_ssize_t recall_block(Cache* cache, Block* block, size_t i, Buffer* ids,
                             size_t max_size) except -1 nogil


cdef inline int tidy(Cache* cache) except -1 nogil:
    # Move on from a full table. Call it now and then, but not inside a block, whose guesses point into the
    # table.
    return renew(cache) if load_acquire(&cache.table.is_full) else 0
