"""The base of the markers: it boils UTF-8 down to one class byte per character, and spreads the marks back.

Splitting rules then see no difference between scripts, and the character before is always one bit away.
"""
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from fasttok._core._bits cimport load32, lowest_bit, unlikely
from fasttok._core._buffer cimport reuse
from fasttok._core._classes cimport ClassView, class_of
from fasttok._core._stage cimport mask_words
from fasttok._core._utf8 cimport read_char


cdef extern from "simd_split.h" nogil:
    void classify "ft_classify"(const uint8_t* text, size_t n_blocks, const uint8_t* table, uint8_t* out,
                                uint64_t* firsts, uint64_t* leads) noexcept
    size_t squeeze "ft_squeeze"(uint8_t* data, size_t n_blocks, const uint64_t* kept) noexcept
    void spread "ft_spread"(const uint64_t* bits, size_t n_blocks, const uint64_t* places,
                            uint64_t* out) noexcept

prepare_split()


cdef inline void classify_leads(ClassView view, const uint8_t* text, uint64_t leads,
                                uint8_t* kinds) noexcept nogil:
    cdef size_t i
    cdef uint32_t code
    while leads:
        i = lowest_bit(leads)
        leads &= leads - 1
        read_char(text + i, &code)
        kinds[i] = class_of(&view, code)


cdef class ClassMarker(Marker):
    """Marks words by the classes of their characters."""

    def __cinit__(self, ClassTable classes not None, *_rules):
        self.classes = classes

    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil:
        with gil:
            raise NotImplementedError(type(self).__name__)

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        cdef size_t n_blocks = (n_bytes + 63) // 64, n_words = mask_words(n_bytes), n_chars = n_bytes, k
        cdef uint8_t* kinds = <uint8_t*>reuse(&scratch[0], 64 * n_blocks)
        cdef uint64_t* firsts = <uint64_t*>reuse(&scratch[1], 8 * (3 * n_words + 1))
        cdef uint64_t* leads = firsts + n_words
        cdef uint64_t* marks = leads + n_words + 1
        cdef uint64_t in_text = ~(<uint64_t>0) >> (64 * n_blocks - n_bytes), any_leads = 0
        classify(text, n_blocks, self.classes.view.basic, kinds, firsts, leads)
        firsts[n_blocks - 1] &= in_text
        leads[n_blocks - 1] &= in_text
        for k in range(n_blocks):
            any_leads |= leads[k]
            classify_leads(self.classes.view, text + 64 * k, leads[k], kinds + 64 * k)
        if any_leads:
            n_chars = squeeze(kinds, n_blocks, firsts)
        memset(marks - 1, 0, 8 * (mask_words(n_chars) + 1))
        self.mark_classes(kinds, n_chars, marks, &scratch[2])
        if any_leads:
            spread(marks, n_blocks, firsts, starts)
        else:
            marks[n_blocks - 1] &= in_text
            memcpy(starts, marks, 8 * n_blocks)
        return 0
