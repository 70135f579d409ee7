"""The base type of model kernels."""
from libc.string cimport memset

from fasttok._core.common.buffer cimport OwnedBuffer, release
from fasttok._core.common.utf8 cimport append_str


cdef void release_tokens(Tokens* tokens) noexcept nogil:
    cdef size_t i
    release(&tokens.ids)
    release(&tokens.spans)
    for i in range(sizeof(tokens.scratch) // sizeof(Buffer)):
        release(&tokens.scratch[i])


cdef size_t tokens_capacity(const Tokens* tokens) noexcept nogil:
    cdef size_t i, n_bytes = tokens.ids.capacity + tokens.spans.capacity
    for i in range(sizeof(tokens.scratch) // sizeof(Buffer)):
        n_bytes += tokens.scratch[i].capacity
    return n_bytes


cdef class Segmenter:
    """Turns one word into tokens."""

    @property
    def uses_cache(self):
        return not (self.is_random or self.skips_cache)

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        with gil:
            raise NotImplementedError(type(self).__name__)

    cdef int segment_all(self, Request* requests, size_t n_requests, Tokens* out) except -1 nogil:
        cdef size_t i
        for i in range(n_requests):
            requests[i].first = count_tokens(out)
            self.segment(requests[i].word, requests[i].n_bytes, out)
            requests[i].n_tokens = count_tokens(out) - requests[i].first
        return 0

    cdef int settle(self, const uint8_t* text, const uint64_t* starts, size_t first,
                    Tokens* out) except -1 nogil:
        return 0

    def tokenize(self, word, uint64_t seed=0):
        """Return the id and byte range of each token of one word."""
        cdef OwnedBuffer text = OwnedBuffer()
        cdef Tokens out
        cdef const Span* spans
        append_str(&text.buffer, word)
        memset(&out, 0, sizeof(Tokens))
        out.has_spans = True
        out.random = seed
        try:
            if text.buffer.size:
                self.segment(text.buffer.data, text.buffer.size, &out)
            spans = <const Span*>out.spans.data
            return [
                ((<uint32_t*>out.ids.data)[i], (spans[i].start, spans[i].end))
                for i in range(count_tokens(&out))
            ]
        finally:
            release_tokens(&out)
