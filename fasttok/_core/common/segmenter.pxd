from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fasttok._core.common.buffer cimport Buffer, append_u32, claim
from fasttok._core.common.stage cimport Span
from fasttok._core.common.vocabulary cimport VocabularyView

cdef struct Tokens:     # where a segmenter appends its result
    Buffer ids          # uint32[]
    bint has_spans
    Buffer spans        # with has_spans: for each id, the Span of the word that it covers
    uint64_t random     # state for next_random, seeded anew for each text
    Buffer scratch[4]   # free for the segmenter

cdef enum:
    MAX_REQUESTS = 32

cdef struct Request:      # a word that the cache lacks
    const uint8_t* word
    size_t n_bytes
    bint is_cut           # it was cut from a longer word, where no merge can cross
    bint is_volatile      # out: the answer holds for this place only, and must not be cached
    size_t first          # out: its tokens are Tokens.ids[first:first + n_tokens]
    size_t n_tokens


cdef class Segmenter:
    # A model's kernel. Immutable: threads share it. A subclass sets these flags in its constructor.
    cdef readonly bint is_random     # draws from Tokens.random, so results are never cached
    cdef readonly bint skips_cache   # segmenting is as cheap as a look-up, or words never repeat
    cdef bint settles                # its cached ids are a draft, which `settle` finishes
    cdef readonly object unknown_id  # if an unknown token is reported as the text it covers, its id
    # Both NULL, or a vocabulary and by id whether a token's own text, as a word, gives just that token.
    cdef const VocabularyView* known
    cdef const uint8_t* is_own_word

    # Append the tokens of one word: non-empty UTF-8, padded like a Buffer.
    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil
    # Append the tokens of up to MAX_REQUESTS words, in any order and without spans. A segmenter that
    # waits on memory can override this, and work on all of them at once.
    cdef int segment_all(self, Request* requests, size_t n_requests, Tokens* out) except -1 nogil
    # Finish the ids from `first` on, which are those of one fragment. `starts` marks its words and its end.
    cdef int settle(self, const uint8_t* text, const uint64_t* starts, size_t first,
                    Tokens* out) except -1 nogil


cdef void release_tokens(Tokens* tokens) noexcept nogil
cdef size_t tokens_capacity(const Tokens* tokens) noexcept nogil  # the bytes that `release_tokens` frees


cdef inline size_t count_tokens(const Tokens* tokens) noexcept nogil:
    return tokens.ids.size // sizeof(uint32_t)


cdef inline int add_token(Tokens* out, uint32_t id, size_t start, size_t end) except -1 nogil:
    append_u32(&out.ids, id)
    if out.has_spans:
        (<Span*>claim(&out.spans, sizeof(Span)))[0] = Span(start, end)
    return 0
