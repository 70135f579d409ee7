"""Counted words as one array of symbols, which is what the trainers work on.

The plain form is a list of (symbols, count) for each word. Here the words stand end to end, one
symbol to a cell, with a gap between them:

    low 5, lot 2, to 2   ->   cells  _ l o w _ l o t _ t o _
                              runs   count 5 up to cell 5, count 2 up to cell 12

One number then names any place in the text, and a scan needs no word bounds: no pair or piece
spans a gap. A count for each cell would triple the memory. Words come sorted by count, so a few
runs of equal counts serve instead, and `weight_at` finds a cell's run.
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t

import numpy as np

from fasttok._core.common.buffer cimport append_u32, as_array, claim, new_array, release
from fasttok._core.common.utf8 cimport read_char

MAX_CELLS = 2**31 - 2

cdef enum:
    # A character's place in its word, as the row of a table.
    CONTINUES = 1  # it is not the first
    ENDS = 2       # it is the last
    N_PLACES = 4


cdef struct Walk:  # over the characters of one word, or over its bytes
    const uint8_t* start
    const uint8_t* at
    const uint8_t* end
    bint byte_level
    uint32_t code  # the character that was read last
    int place      # and where it stands


cdef inline Walk walk_word(const void* data, const void* bounds, size_t word, bint byte_level) noexcept nogil:
    cdef const uint8_t* start = <const uint8_t*>data + (<const int64_t*>bounds)[word]
    cdef const uint8_t* end = <const uint8_t*>data + (<const int64_t*>bounds)[word + 1]
    return Walk(start, start, end, byte_level, 0, 0)


cdef inline bint advance(Walk* walk) noexcept nogil:
    # Read the next character; false if the word has no more.
    if walk.at >= walk.end:
        return False
    walk.place = CONTINUES * (walk.at > walk.start)
    if walk.byte_level:
        walk.code = walk.at[0]
        walk.at += 1
    else:
        walk.at += read_char(walk.at, &walk.code)
    walk.place += ENDS * (walk.at == walk.end)
    return True


cdef inline Run* last_run(const Buffer* runs) noexcept nogil:
    return <Run*>(runs.data + runs.size) - 1


def tally_characters(words):
    """Return how often each character, or byte, occurs.

    The columns are code points. Row 1 is for characters that continue a word, row 2 for those that
    end one, row 3 for those that do both, and row 0 for the rest.
    """
    cdef Array data = as_array(words.data, np.uint8), bounds = as_array(words.bounds, np.int64)
    cdef Array counts = as_array(words.counts, np.int64)
    cdef bint byte_level = words.byte_level
    cdef size_t n_codes = 256, i, at
    cdef uint32_t code
    if not byte_level:
        at = 0
        while at < data.size:
            at += read_char(<uint8_t*>data.data + at, &code)
            n_codes = max(n_codes, code + 1)
    cdef Array tally = as_array(np.zeros((N_PLACES, n_codes), np.int64), np.int64)
    cdef Walk walk
    with nogil:
        for i in range(counts.size):
            walk = walk_word(data.data, bounds.data, i, byte_level)
            while advance(&walk):
                (<int64_t*>tally.data)[walk.place * n_codes + walk.code] += (<int64_t*>counts.data)[i]
    return tally.array


@cython.final
cdef class Spelling:
    """The symbols of every distinct word, end to end, with the words' counts."""

    def __cinit__(self, size_t n_cells):
        if n_cells > MAX_CELLS:
            raise ValueError(
                f"the distinct words hold {n_cells:,} characters, and the limit is {MAX_CELLS:,}; "
                "use a pre-tokenizer that makes shorter words, or train on a sample"
            )
        self._cells = new_array(max(n_cells, 1), np.uint32)
        self.cells = <uint32_t*>self._cells.data
        self.cells[0] = GAP
        self.n_cells = 1

    def __dealloc__(self):
        release(&self._runs)
        release(&self._first_run)

    @staticmethod
    def from_words(words, symbols, bint cut_unknown):
        """Spell words by a table shaped like that of `tally_characters`, of symbols or -1.

        A character without a symbol is dropped. With `cut_unknown` it also ends the word.
        """
        cdef Array data = as_array(words.data, np.uint8), bounds = as_array(words.bounds, np.int64)
        cdef Array counts = as_array(words.counts, np.int64), table = as_array(symbols, np.int32)
        cdef bint byte_level = words.byte_level
        cdef size_t n_codes = table.size // N_PLACES, n_chars = 0, cell = 1, i, at
        for at in range(data.size):
            n_chars += byte_level or ((<uint8_t*>data.data)[at] & 0xC0) != 0x80
        cdef Spelling self = Spelling(n_chars + counts.size + 1)
        cdef const int32_t* symbol_at = <int32_t*>table.data
        cdef int32_t symbol
        cdef Walk walk
        with nogil:
            for i in range(counts.size):
                walk = walk_word(data.data, bounds.data, i, byte_level)
                while advance(&walk):
                    symbol = symbol_at[walk.place * n_codes + walk.code] if walk.code < n_codes else -1
                    self.cells[cell] = GAP if symbol < 0 else symbol
                    cell += symbol >= 0 or cut_unknown
                self._close_word(cell, (<int64_t*>counts.data)[i])
                cell += 1
        self._index()
        return self

    @staticmethod
    def from_rows(ids, bounds, counts):
        """Take words that are already cut into symbols: word i is ids[bounds[i]:bounds[i + 1]].

        A negative id ends the word, and nothing merges across it.
        """
        cdef Array id_array = as_array(ids, np.int32), count_array = as_array(counts, np.int64)
        cdef Array bound_array = as_array(bounds, np.int64)
        cdef const int64_t* edges = <int64_t*>bound_array.data
        cdef Spelling self = Spelling(id_array.size + count_array.size + 1)
        cdef size_t i, at, cell = 1
        cdef int32_t symbol
        if bound_array.size != count_array.size + 1:
            raise ValueError(f"{count_array.size} words need one more bound, not {bound_array.size}")
        for i in range(count_array.size):
            if not 0 <= edges[i] <= edges[i + 1] <= <int64_t>id_array.size:
                raise ValueError(f"the bounds of word {i} lie outside the ids")
            for at in range(<size_t>edges[i], <size_t>edges[i + 1]):
                symbol = (<int32_t*>id_array.data)[at]
                self.cells[cell] = GAP if symbol < 0 else symbol
                cell += 1
            self._close_word(cell, (<int64_t*>count_array.data)[i])
            cell += 1
        self._index()
        return self

    def join(self, places, lengths, texts):
        """Return the text of each stretch of cells, given the text of each symbol."""
        cdef size_t place, length
        joined = []
        for place, length in zip(places, lengths, strict=True):
            if place + length > self.n_cells:
                raise ValueError(f"cell {place + length} is past the end")
            joined.append("".join([texts[self.cells[at]] for at in range(place, place + length)]))
        return joined

    cdef int _close_word(self, size_t end, int64_t count) except -1 nogil:
        if self._runs.size == 0 or last_run(&self._runs).count != count:
            claim(&self._runs, sizeof(Run))
        self.cells[end] = GAP
        self.n_cells = end + 1
        last_run(&self._runs)[0] = Run(self.n_cells, count)
        return 0

    cdef int _index(self) except -1:
        cdef size_t run = 0, block, cell
        (<Run*>claim(&self._runs, sizeof(Run)))[0] = Run(<size_t>-1, 0)
        for block in range((self.n_cells >> BLOCK_BITS) + 1):
            while (<Run*>self._runs.data)[run].end <= block << BLOCK_BITS:
                run += 1
            append_u32(&self._first_run, run)
        self.weights = WeightView(<Run*>self._runs.data, <uint32_t*>self._first_run.data)
        for cell in range(self.n_cells):
            self.n_symbols = max(self.n_symbols, (self.cells[cell] + 1) & GAP)
        return 0
