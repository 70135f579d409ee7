from libc.stdint cimport uint8_t, uint64_t

from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.classes cimport ClassTable
from fasttok._core.common.stage cimport Marker


cdef extern from "simd_split.h" nogil:
    void prepare_split "ft_prepare_codes"() noexcept  # call on import
    void bit_planes "ft_bit_planes"(const uint8_t* data, size_t n_blocks, size_t n_planes,
                                    uint64_t* out) noexcept


cdef class ClassMarker(Marker):
    cdef ClassTable classes
    # If this is not 0, `starts` arrives with the cuts of an earlier split, and it is added to the class of
    # each character that follows one.
    cdef uint8_t cut_offset

    # Set bit i of `marks` where a word starts at character i; bits at and past n_chars are ignored.
    # `kinds` holds the class of each character and may be overwritten, as may its padding. `marks` arrives
    # zeroed, with mask_words(n_chars) words and one more before them. `scratch` is one free buffer.
    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil
