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
from libc.stdint cimport SIZE_MAX, uint32_t, uint64_t
from libc.string cimport memset

from fasttok._core.common.bits cimport set_bit, test_bit
from fasttok._core.common.buffer cimport Array, as_array, claim, reuse
from fasttok._core.common.classes cimport ClassTable, class_of
from fasttok._core.common.stage cimport OwnedSheet, Span
from fasttok._core.common.utf8 cimport append_str, char_length, char_start, read_char

import numpy as np

cdef enum:
    DEAD = 0
    CHECKPOINT_BYTES = 64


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
    cdef Array table  # holds the offset of the next row, doubled, plus one where a match ends
    cdef size_t n_states, n_columns
    cdef bint looks_behind
    cdef uint8_t is_idle[256]  # the ASCII characters at which no match starts

    def __cinit__(self, ClassTable classes not None, starts, table):
        self.classes = classes
        starts, table = as_array(starts, np.uint16).array, as_array(table, np.uint16).array
        self.n_states, self.n_columns = table.shape
        if starts.size != self.n_columns or <size_t>classes.n_classes >= self.n_columns:
            raise ValueError("the table needs a column for each class and one for the edge of the text")
        if max(starts.max(), table.max() // 2) >= self.n_states:
            raise ValueError("the table names a state that it does not have")
        self.looks_behind = starts.min() != starts.max()
        cdef bytes opens = table[starts].any(axis=0).tobytes()
        for code in range(0x80):
            self.is_idle[code] = not opens[classes.view.basic[code]]
        self.starts = as_array(starts.astype(np.uint32) * self.n_columns, np.uint32)
        self.table = as_array((table & 0xFFFE).astype(np.uint32) * self.n_columns | table & 1, np.uint32)

    cdef inline size_t match_end(self, const uint8_t* text, size_t position, size_t n_bytes, size_t row,
                                 uint64_t* notes) noexcept nogil:
        # SIZE_MAX if nothing matches.
        cdef const uint32_t* table = <const uint32_t*>self.table.data
        cdef size_t end = SIZE_MAX, checkpoint = position // CHECKPOINT_BYTES, stop, length, entry, note
        cdef uint32_t code
        while True:
            checkpoint += 1
            stop = min(n_bytes, checkpoint * CHECKPOINT_BYTES)
            while position < stop:
                length = read_char(text + position, &code)
                entry = table[row + class_of(&self.classes.view, code)]
                end = position if entry & 1 else end
                row = entry >> 1
                if row == DEAD:
                    return end
                position += length
            if position == n_bytes:
                return position if table[row + self.n_columns - 1] & 1 else end
            note = checkpoint * self.n_states + row // self.n_columns
            if test_bit(notes, note):
                return end
            set_bit(notes, note)

    cdef inline size_t first_row(self, const uint8_t* text, size_t position) noexcept nogil:
        cdef size_t before = self.n_columns - 1
        cdef uint32_t code
        if self.looks_behind and position:
            read_char(text + char_start(text, position - 1), &code)
            before = class_of(&self.classes.view, code)
        return (<const uint32_t*>self.starts.data)[before]

    cdef int find_all(self, const uint8_t* text, size_t n_bytes, Buffer* matches,
                      Buffer* scratch) except -1 nogil:
        cdef size_t position = 0, last_end = SIZE_MAX, end
        cdef uint64_t* notes = NULL
        if n_bytes >= CHECKPOINT_BYTES:
            notes = <uint64_t*>reuse(scratch, (n_bytes // CHECKPOINT_BYTES + 1) * self.n_states // 8 + 8)
            memset(notes, 0, scratch.size)
        while True:
            while position < n_bytes and self.is_idle[text[position]]:
                position += 1
            end = self.match_end(text, position, n_bytes, self.first_row(text, position), notes)
            if end != SIZE_MAX and end != last_end:
                (<Span*>claim(matches, sizeof(Span)))[0] = Span(position, end)
                last_end = end
            if position == n_bytes:
                return 0
            position = end if position < end != SIZE_MAX else position + char_length(text[position])
