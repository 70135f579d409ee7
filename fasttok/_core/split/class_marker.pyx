"""What all markers share: UTF-8 becomes one class per character, and marks go back onto the bytes.

A split pattern asks only what kind a character is: letter, digit, space. So a marker works in three steps,
and a subclass supplies the second.

    text        c  a  f  é     _  4       "é" takes two bytes; _ is a space
    1. classes  L  L  L  L  S  D          one byte for each character
    2. marks    1  0  0  0  1  0          where a word starts, by character
    3. starts   1  0  0  0  0  1  0       the same, by byte

The rules then see no difference between scripts, and the character before is always one bit away.

- Step 1 takes 64 bytes at a time, and notes in `firsts` which of them start a character. Step 3 deals the
  marks out to those bits, which is one instruction on most processors.
- Characters of four bytes are rare, so step 1 gives them any class, and a second pass mends those.
"""
from libc.stdint cimport uint32_t
from libc.string cimport memset

from fasttok._core.common.bits cimport count_bits, load64, lowest_bit
from fasttok._core.common.buffer cimport reuse
from fasttok._core.common.classes cimport ClassView, class_of
from fasttok._core.common.stage cimport mask_words
from fasttok._core.common.utf8 cimport read_char


cdef extern from "simd_split.h" nogil:
    size_t classify "ft_classify"(const uint8_t* text, size_t n_bytes, const uint8_t* table, uint8_t* kinds,
                                  uint64_t* firsts, int* has_astral) noexcept
    void spread "ft_spread"(const uint64_t* bits, size_t n_blocks, const uint64_t* places,
                            uint64_t* out) noexcept
    uint64_t gather_bits "ft_gather_bits"(uint64_t eight) noexcept

prepare_split()


cdef void classify_astral(const ClassView* view, const uint8_t* text, size_t n_blocks, const uint64_t* firsts,
                          uint8_t* kinds) noexcept nogil:
    # Mend the classes of the characters of four bytes, whose first byte has its top four bits set.
    cdef uint64_t eight, leads
    cdef uint32_t code
    cdef size_t k, j, i
    for k in range(n_blocks):
        for j in range(0, 64, 8):
            eight = load64(text + 64 * k + j)
            eight &= eight << 1
            eight &= eight << 2 & 0x8080808080808080ULL
            leads = gather_bits(eight >> 7) << j & firsts[k] if eight else 0
            while leads:
                i = lowest_bit(leads)
                leads &= leads - 1
                read_char(text + 64 * k + i, &code)
                kinds[count_bits(firsts[k] & ((<uint64_t>1 << i) - 1))] = class_of(view, code)
        kinds += count_bits(firsts[k])


cdef void flag_cuts(const uint64_t* cuts, size_t n_blocks, const uint64_t* firsts, uint8_t offset,
                    uint8_t* kinds) noexcept nogil:
    cdef uint64_t rest
    cdef size_t k, i
    cdef bint is_ascii
    for k in range(n_blocks):
        rest, is_ascii = cuts[k], firsts[k] == ~<uint64_t>0
        while rest:
            i = lowest_bit(rest)
            rest &= rest - 1
            kinds[i if is_ascii else count_bits(firsts[k] & ((<uint64_t>1 << i) - 1))] += offset
        kinds += 64 if is_ascii else count_bits(firsts[k])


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
        cdef size_t n_blocks = (n_bytes + 63) // 64
        cdef uint8_t* kinds = <uint8_t*>reuse(&scratch[0], n_bytes)
        cdef uint64_t* firsts = <uint64_t*>reuse(&scratch[1], 8 * (n_blocks + 1 + mask_words(n_bytes)))
        cdef uint64_t* marks = firsts + n_blocks + 1
        cdef int has_astral = 0
        cdef size_t n_chars = classify(text, n_bytes, self.classes.view.basic, kinds, firsts, &has_astral)
        if has_astral:
            classify_astral(&self.classes.view, text, n_blocks, firsts, kinds)
        if self.cut_offset:
            flag_cuts(starts, n_blocks, firsts, self.cut_offset, kinds)
        memset(marks - 1, 0, 8 * (mask_words(n_chars) + 1))
        self.mark_classes(kinds, n_chars, marks, &scratch[2])
        spread(marks, n_blocks, firsts, starts)
        return 0
