"""Find the matches of a pattern, from left to right.

Start a DFA at the first character and run it until it dies. The last place at which it accepted ends the
match, and the next scan starts there. If it never accepted, start one character on.

    a*b|a  on  "aaba"    from 0: accepts after "a", then after "aab"  ->  0-3
                         from 3: accepts after "a"                    ->  3-4

The DFA reads classes of characters, so its table is small; `_compile/patterns/dfa.py` builds it.

On a long run of "a" every scan of that pattern would read to the end in search of a "b", which is
quadratic. So scans note their state at checkpoints, 64 bytes apart. All that an earlier scan saw beyond
the present one's start led to no match, so a scan that meets a note can stop.
"""
cimport cython
from libc.stdint cimport SIZE_MAX, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from fasttok._core.common.bits cimport set_bit, test_bit, unlikely
from fasttok._core.common.buffer cimport Array, as_array, claim, reuse
from fasttok._core.common.classes cimport ClassTable, class_of
from fasttok._core.common.stage cimport OwnedSheet, Span
from fasttok._core.common.utf8 cimport append_str, char_start, read_char

import numpy as np

cdef enum:
    DEAD = 0
    CHECKPOINT_BYTES = 64


cdef inline int add_match(Buffer* matches, size_t start, size_t end) except -1 nogil:
    (<Span*>claim(matches, sizeof(Span)))[0] = Span(start, end)
    return 0


cdef class Finder:
    """Immutable, so threads share one."""

    cdef int find_all(self, const uint8_t* text, size_t n_bytes, Buffer* matches,
                      Buffer* scratch) except -1 nogil:
        with gil:
            raise NotImplementedError(type(self).__name__)

    def find(self, text):
        """Return the byte range of each match in one text."""
        cdef OwnedSheet owner = OwnedSheet()
        cdef Buffer* matches = &owner.sheet.spans
        append_str(&owner.sheet.text, text)
        self.find_all(owner.sheet.text.data, owner.sheet.text.size, matches, owner.sheet.scratch)
        cdef const Span* spans = <const Span*>matches.data
        return [(spans[i].start, spans[i].end) for i in range(matches.size // sizeof(Span))]


@cython.final
cdef class DfaFinder(Finder):
    """Runs the table of a `Dfa` from each position, in linear time overall."""

    cdef ClassTable classes
    cdef Array starts
    cdef Array table
    cdef size_t n_states, n_columns

    def __cinit__(self, ClassTable classes not None, starts, table):
        self.classes = classes
        self.starts = as_array(starts, np.uint16)
        self.table = as_array(table, np.uint16)
        self.n_states, self.n_columns = self.table.array.shape
        if self.starts.size != self.n_columns or <size_t>classes.n_classes >= self.n_columns:
            raise ValueError("the table needs a column for each class and one for the edge of the text")
        if max(self.starts.array.max(), self.table.array.max() // 2) >= self.n_states:
            raise ValueError("the table names a state that it does not have")

    cdef inline size_t match_end(self, const uint8_t* text, size_t position, size_t n_bytes, size_t state,
                                 uint64_t* notes) noexcept nogil:
        # SIZE_MAX if nothing matches.
        cdef const uint16_t* table = <const uint16_t*>self.table.data
        cdef size_t end = SIZE_MAX, checkpoint = position // CHECKPOINT_BYTES, length, entry
        cdef uint32_t code
        while position < n_bytes:
            length = read_char(text + position, &code)
            entry = table[state * self.n_columns + class_of(&self.classes.view, code)]
            if entry & 1:
                end = position
            state = entry >> 1
            if state == DEAD:
                return end
            position += length
            if unlikely(position // CHECKPOINT_BYTES != checkpoint):
                checkpoint += 1
                if test_bit(notes, checkpoint * self.n_states + state):
                    return end
                set_bit(notes, checkpoint * self.n_states + state)
        return position if table[(state + 1) * self.n_columns - 1] & 1 else end

    cdef int find_all(self, const uint8_t* text, size_t n_bytes, Buffer* matches,
                      Buffer* scratch) except -1 nogil:
        cdef const uint16_t* starts = <const uint16_t*>self.starts.data
        cdef size_t position = 0, last_end = SIZE_MAX, before = self.n_columns - 1, end
        cdef uint32_t code
        cdef uint64_t* notes = NULL
        if n_bytes >= CHECKPOINT_BYTES:
            notes = <uint64_t*>reuse(scratch, (n_bytes // CHECKPOINT_BYTES + 1) * self.n_states // 8 + 8)
            memset(notes, 0, scratch.size)
        while True:
            end = self.match_end(text, position, n_bytes, starts[before], notes)
            if end != SIZE_MAX and end != last_end:
                add_match(matches, position, end)
                last_end = end
            if position == n_bytes:
                return 0
            if end != SIZE_MAX and end > position:
                position = char_start(text, end - 1)
            position += read_char(text + position, &code)
            before = class_of(&self.classes.view, code)


@cython.final
cdef class CallbackFinder(Finder):
    """Asks a Python function for the starts and ends of the matches, in bytes, as one flat list."""

    cdef object search

    def __cinit__(self, search):
        self.search = search

    cdef int find_all(self, const uint8_t* text, size_t n_bytes, Buffer* matches,
                      Buffer* scratch) except -1 nogil:
        with gil:
            edges = iter(self.search((<const char*>text)[:n_bytes].decode()))
            for start in edges:
                add_match(matches, start, next(edges))
        return 0
