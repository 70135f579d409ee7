"""Cut text wherever two neighbouring characters form a seam."""
cimport cython

import numpy as np

from fasttok._core._bits cimport choose_simd, lowest_bit
from fasttok._core._buffer cimport Buffer
from fasttok._core._byte_sets cimport add_set, first_bits, match_sets
from fasttok._core._utf8 cimport char_start, read_char

choose_simd()

cdef enum:  # the byte sets; each seam's ASCII members follow, left then right
    NOT_ASCII
    MAY_BE_RIGHT
    FIRST_SEAM

MAX_SEAMS = 3


@cython.final
cdef class SeamMarker(Marker):
    """`seams` holds a left and a right CharSet for each."""

    def __cinit__(self, seams):
        self.n_seams = len(seams)
        if self.n_seams > MAX_SEAMS:
            raise ValueError(f"a marker takes at most {MAX_SEAMS} seams")
        classes = np.zeros(0x110000, np.uint8)
        for number, (left, right) in enumerate(seams):
            classes |= left.mask().view(np.uint8) * np.uint8(1 << number)
            classes |= right.mask().view(np.uint8) * np.uint8(16 << number)
        self.classes = ClassTable(classes)
        leads = range(0xC0, 0x100) if classes[0x80:].max() >= 16 else ()
        add_set(&self.sets, range(0x80, 0x100))
        add_set(&self.sets, [*np.flatnonzero(classes[:0x80] >= 16).tolist(), *leads])
        for number in range(self.n_seams):
            add_set(&self.sets, np.flatnonzero(classes[:0x80] & 1 << number).tolist())
            add_set(&self.sets, np.flatnonzero(classes[:0x80] & 16 << number).tolist())

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        cdef uint64_t masks[8]
        cdef uint64_t carried[8]  # each mask's last bit in the block before
        cdef uint64_t cuts, tried, valid
        cdef size_t block, k, left
        for k in range(8):
            carried[k] = 0
        for block in range((n_bytes + 63) // 64):
            match_sets(&self.sets, text + 64 * block, masks)
            valid = first_bits(n_bytes - 64 * block) ^ (block == 0)
            cuts = 0
            for k in range(self.n_seams):
                left = FIRST_SEAM + 2 * k
                cuts |= (masks[left] << 1 | carried[left]) & masks[left + 1]
                carried[left] = masks[left] >> 63
            tried = (masks[NOT_ASCII] | masks[NOT_ASCII] << 1 | carried[NOT_ASCII]) & masks[MAY_BE_RIGHT]
            carried[NOT_ASCII] = masks[NOT_ASCII] >> 63
            if tried & valid:
                cuts |= self.decoded_cuts(text, 64 * block, tried & valid)
            starts[block] = cuts & valid
        return 0

    cdef uint64_t decoded_cuts(self, const uint8_t* text, size_t base, uint64_t tried) noexcept nogil:
        cdef uint64_t cuts = 0
        cdef size_t bit, at, end = 0
        cdef uint32_t left, right = 0
        while tried:
            bit = lowest_bit(tried)
            tried &= tried - 1
            at = base + bit
            left = right
            if at != end:
                read_char(text + char_start(text, at - 1), &left)
            end = at + read_char(text + at, &right)
            cuts |= <uint64_t>is_seam(&self.classes.view, left, right) << bit
        return cuts
