"""The places that no SentencePiece piece may span.

SentencePiece tests each candidate piece for a change of script. Cutting the words at those places
beforehand gives the same pieces, leaves the trainers no rule to check, and makes fewer distinct words:

    "▁Tokyo東京2020"   ->   ▁Tokyo  東京  2020
"""
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fasttok._core.common.bits cimport set_bit
from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.classes cimport ClassTable, class_of
from fasttok._core.common.stage cimport Marker
from fasttok._core.common.utf8 cimport read_char

cpdef enum:
    JOINS_ANY = 0  # may stand between two scripts
    INHERITS = 1   # takes the script of the character before it
    STARTS = 2     # starts a word, of any script
    ALONE = 3      # is a word by itself
    FIRST_SCRIPT = 4


@cython.final
cdef class ScriptMarker(Marker):
    """Starts a word where the script changes. `classes` gives each character a kind above, or a script."""

    cdef ClassTable classes

    def __cinit__(self, ClassTable classes not None):
        self.classes = classes

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        cdef size_t at = 0, length
        cdef uint32_t code
        cdef uint8_t kind, last = JOINS_ANY
        while at < n_bytes:
            length = read_char(text + at, &code)
            kind = class_of(&self.classes.view, code)
            if kind == STARTS or kind == ALONE or last == ALONE:
                set_bit(starts, at)
                last = JOINS_ANY
            elif kind != last and kind >= FIRST_SCRIPT and last >= FIRST_SCRIPT:
                set_bit(starts, at)
            if kind != INHERITS:
                last = kind
            at += length
        return 0
