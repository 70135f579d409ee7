cimport cython
from libc.stdint cimport uint8_t, uint32_t

from fasttok._core.common.buffer cimport Array, Buffer
from fasttok._core.common.segmenter cimport Segmenter, Tokens
from fasttok._core.common.stage cimport Marker, Sheet, StageList
from fasttok._core.run.cache cimport Block, Cache, WordCache
from fasttok._core.run.misses cimport Misses, Resolver
from fasttok._core.run.slices cimport Slice, Slices

cdef struct Work:
    Sheet sheet
    Tokens tokens
    Cache cache
    Buffer starts        # the mask of words
    Buffer cuts          # the same, with the cuts inside words
    const uint8_t* text  # the fragment that the masks describe, or NULL
    bint has_grown       # the call was long enough to leave much scratch memory
    Misses misses
    Block block


@cython.final
@cython.no_gc
cdef class Workspace:
    cdef Workspace next_idle
    cdef Work work
    cdef size_t scratch_capacity(self) noexcept
    cdef void release_scratch(self) noexcept


@cython.final
cdef class Encoder:
    cdef StageList front
    cdef Resolver resolver
    cdef Marker marker, junctions
    cdef Segmenter segmenter
    cdef readonly WordCache cache
    cdef readonly size_t n_misses  # words that have gone from the cache to the model
    cdef bint has_marker, has_junctions, uses_cache, needs_spans
    cdef Array prefix, suffix
    cdef Workspace idle

    cpdef list encode(self, text, bint framed, bint split_special)
    cpdef object count(self, text, bint framed, bint split_special)
    cdef Workspace borrow(self, bint split_special)
    cdef void give_back(self, Workspace space) noexcept
    # Leave the text's ids in space.work.tokens, and its fragments in space.work.sheet.
    cdef int encode_text(self, Workspace space, text, bint framed) except -1
    cdef int encode_slice(self, Work* work, Slices slices, const Slice* slice, bint framed) except -1 nogil
    cdef int encode_sheet(self, Work* work) except -1 nogil
    cdef int encode_marked(self, Work* work, const uint8_t* text, size_t n_bytes) except -1 nogil
    cdef int encode_block(self, Work* work, Block* block) except -1 nogil
    cdef int encode_word(self, Work* work, const uint8_t* word, size_t n_bytes) except -1 nogil
    cdef int miss(self, Work* work, uint32_t hash, const uint8_t* word, size_t n_bytes) except -1 nogil
