"""Unigram's first pieces: the characters, and the substrings that occur at least twice.

The plain way counts every substring of every word in a table, which takes many times the memory of
the text. Sorting the words' suffixes instead puts all that share a prefix side by side:

    "banana"   a  ana  anana  banana  na  nana      pieces: ana (2), na (2), and the characters

A range of suffixes that shares a prefix, and then branches or ends, is a piece. So "an" is none:
"a" always follows it, and "ana" covers more.

- The sort goes one character at a time, and stops at the longest piece's length, or where a suffix
  is alone and its word occurs once. Most suffixes are never fully sorted.
- On the way down, each piece learns its longest proper prefix and each cell its longest piece. That
  is all that lattice.pyx needs to find the pieces of a word.
"""
cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from fasttok._core.common.bits cimport highest_bit, prefetch
from fasttok._core.common.buffer cimport (
    Array, Buffer, append, append_u32, as_array, release, reuse, take_array,
)
from fasttok._core.common.radix cimport sort_by_top_half
from fasttok._training.spelling cimport GAP, Spelling, weight_at

cdef struct Range:  # suffixes[start:end] share `depth` symbols, and the piece `parent` is a prefix of those
    uint32_t start
    uint32_t end
    uint32_t depth
    uint32_t parent


@cython.final
cdef class SeedFinder:
    """Lists the repeated substrings of a spelling. Piece i, for i below n_symbols, is symbol i."""

    cdef Spelling spelling
    cdef size_t n_symbols, max_length
    cdef Array suffixes, buckets, longest
    cdef Buffer places, lengths, parents, counts  # by piece
    cdef Buffer stack, scratch

    def __cinit__(self, Spelling spelling not None, size_t n_symbols, size_t max_length):
        if n_symbols < spelling.n_symbols:
            raise ValueError(f"the spelling has {spelling.n_symbols} symbols, not {n_symbols}")
        self.spelling, self.n_symbols, self.max_length = spelling, n_symbols, max_length
        self.suffixes = as_array(np.empty(spelling.n_cells, np.uint32), np.uint32)
        self.longest = as_array(np.zeros(spelling.n_cells, np.uint32), np.uint32)
        self.buckets = as_array(np.zeros(n_symbols + 2, np.uint32), np.uint32)
        cdef uint32_t* buckets = <uint32_t*>self.buckets.data
        cdef const uint32_t* cells = spelling.cells
        cdef size_t at
        for at in range(n_symbols):
            self.add_piece(0, 1, at, 0)
        for at in range(spelling.n_cells):
            if cells[at] != GAP:
                buckets[cells[at] + 2] += 1
                (<int64_t*>self.counts.data)[cells[at]] += weight_at(&spelling.weights, at)
        for at in range(n_symbols):
            buckets[at + 2] += buckets[at + 1]
        for at in range(spelling.n_cells):
            if cells[at] != GAP:
                (<uint32_t*>self.suffixes.data)[buckets[cells[at] + 1]] = at
                buckets[cells[at] + 1] += 1

    def __dealloc__(self):
        release(&self.places)
        release(&self.lengths)
        release(&self.parents)
        release(&self.counts)
        release(&self.stack)
        release(&self.scratch)

    def search(self, size_t symbol):
        """Find the pieces that start with one symbol, and return how many cells hold that symbol."""
        if symbol >= self.n_symbols or self.suffixes is None:
            raise ValueError(f"symbol {symbol} is not left to search")
        cdef const uint32_t* bucket = <uint32_t*>self.buckets.data + symbol
        cdef Range current = Range(bucket[0], bucket[1], 1, symbol)
        with nogil:
            if current.end > current.start:
                append(&self.stack, &current, sizeof(Range))
            while self.stack.size:
                self.stack.size -= sizeof(Range)
                memcpy(&current, self.stack.data + self.stack.size, sizeof(Range))
                self.split(current)
        return bucket[1] - bucket[0]

    def finish(self):
        """Return each piece's first cell, length, longest proper prefix and count, and each cell's piece.

        A cell's piece is the longest that starts there. A prefix has a lower number than its piece.
        """
        self.suffixes = None
        return (
            take_array(&self.places, np.uint32), take_array(&self.lengths, np.uint32),
            take_array(&self.parents, np.uint32), take_array(&self.counts, np.int64), self.longest.array,
        )

    cdef int64_t add_piece(self, uint32_t place, uint32_t length, uint32_t parent,
                           int64_t count) except -1 nogil:
        append_u32(&self.places, place)
        append_u32(&self.lengths, length)
        append_u32(&self.parents, parent)
        append(&self.counts, &count, 8)
        return self.places.size // 4 - 1

    cdef int split(self, Range shared) except -1 nogil:
        cdef const uint32_t* cells = self.spelling.cells
        cdef uint32_t* suffixes = <uint32_t*>self.suffixes.data + shared.start
        cdef size_t n_items = shared.end - shared.start, i, start
        cdef uint64_t* items = <uint64_t*>reuse(&self.scratch, 16 * n_items)
        cdef uint64_t symbol, differences = 0
        cdef int64_t count = 0
        for i in range(n_items):
            if i + 16 < n_items:
                prefetch(cells + suffixes[i + 16] + shared.depth)
            # 0 where the piece must end.
            symbol = (cells[suffixes[i] + shared.depth] + 1) & GAP if shared.depth < self.max_length else 0
            items[i] = symbol << 32 | suffixes[i]
            differences |= symbol ^ items[0] >> 32
        if not differences and items[0] >> 32:
            shared.depth += 1
            return append(&self.stack, &shared, sizeof(Range))
        if shared.depth > 1:
            for i in range(n_items):
                count += weight_at(&self.spelling.weights, suffixes[i])
            shared.parent = self.add_piece(suffixes[0], shared.depth, shared.parent, count)
        if differences:
            items = sort_by_top_half(items, items + n_items, n_items, highest_bit(differences) + 1)
        start = 0
        for i in range(n_items):
            suffixes[i] = <uint32_t>items[i]
            symbol = items[i] >> 32
            if symbol and i + 1 < n_items and items[i + 1] >> 32 == symbol:
                continue
            if symbol and (i > start or weight_at(&self.spelling.weights, suffixes[i]) > 1):
                self.push(Range(shared.start + start, shared.start + i + 1, shared.depth + 1, shared.parent))
            else:
                (<uint32_t*>self.longest.data)[suffixes[i]] = shared.parent
            start = i + 1
        return 0

    cdef inline int push(self, Range shared) except -1 nogil:
        return append(&self.stack, &shared, sizeof(Range))
