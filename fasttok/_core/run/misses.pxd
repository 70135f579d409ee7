cimport cython
from libc.stdint cimport uint8_t, uint32_t

from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.segmenter cimport MAX_REQUESTS, Request, Segmenter, Tokens
from fasttok._core.common.stage cimport Sheet, StageList
from fasttok._core.run.cache cimport Cache

cdef enum:
    MAX_GAPS = 4 * MAX_REQUESTS

cdef struct Gap:  # where the ids of a request belong
    size_t position  # in bytes of the output as it is without any of them
    size_t request

cdef struct Misses:
    size_t n_requests
    size_t n_gaps
    size_t n_segmented            # words that have gone to the model
    uint8_t request_of[256]       # by a byte of the hash: the last request that had it
    uint32_t hashes[MAX_REQUESTS]
    Request requests[MAX_REQUESTS]
    Gap gaps[MAX_GAPS]
    Sheet sheet                   # split_special comes in, and saw_special goes out
    Tokens found
    size_t max_id_bytes           # the output may not grow past this

# Note a word whose ids belong at `position`, and return whether the list is full. The word's text must
# stay where it is until the list is resolved.
cdef bint put_off(Misses* misses, uint32_t hash, const uint8_t* word, size_t n_bytes, bint is_cut,
                  size_t position) noexcept nogil


@cython.final
cdef class Resolver:
    cdef StageList stages
    cdef Segmenter segmenter
    # Segment the words, cache them, and insert their ids into `ids`.
    cdef int resolve(self, Misses* misses, Cache* cache, Buffer* ids) except -1 nogil
    cdef int segment(self, Misses* misses, Request* requests, size_t n_requests) except -1 nogil
    cdef int segment_forgotten(self, Misses* misses, const Cache* cache) except -1 nogil
    cdef int run_stages(self, Misses* misses, Request* requests, size_t n_requests) except -1 nogil
