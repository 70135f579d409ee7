"""Cut text wherever two neighbouring characters form a seam.

A seam is a pair of sets of characters, with a proof that the text can be cut after any of the first and
before any of the second without changing an id; `_compile/step.py` has the promise. With the one seam
(anything but a space, a space), "Héllo  you" is cut into "Héllo" and "  you".

That lets threads share one long text. It also lets the word cache be keyed on raw text, so that a word that
it holds never meets the normalizer. Each set is one bit of a character's class, so a seam costs a shift
and an AND for 64 characters.
"""
cimport cython
from libc.stdint cimport uint8_t, uint64_t

from fasttok._core.common.buffer cimport Buffer, reuse
from fasttok._core.split.class_marker cimport bit_planes, prepare_split

prepare_split()

cdef enum:
    N_SEAMS = 3

MAX_SEAMS = N_SEAMS


@cython.final
cdef class SeamMarker(ClassMarker):
    """Takes the classes that `is_seam` describes."""

    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil:
        cdef size_t n_blocks = (n_chars + 63) // 64, block, seam
        cdef uint64_t* planes = <uint64_t*>reuse(scratch, 16 * N_SEAMS * n_blocks)
        cdef uint64_t carried[N_SEAMS]  # each left set's last bit in the block before
        cdef uint64_t cuts
        carried[:] = [0, 0, 0]
        bit_planes(kinds, n_blocks, 2 * N_SEAMS, planes)
        for block in range(n_blocks):
            cuts = 0
            for seam in range(N_SEAMS):
                cuts |= (planes[seam] << 1 | carried[seam]) & planes[N_SEAMS + seam]
                carried[seam] = planes[seam] >> 63
            marks[block] = cuts
            planes += 2 * N_SEAMS
        return 0
