"""SentencePiece's Unigram through the word cache, to the last bit.

`sentencepiece` searches a whole text at once, with one running sum in float32. Where no piece spans a space,
every path passes through each word's start, so in exact arithmetic the words are independent. But the sum
reaches 100,000, where a float32 moves in steps of 1/128, and then rounding decides between two close paths.

    "▁ab"    ▁a b = -9.001    ▁ ab = -9.002      alone, the first wins; late in a text, either may

So a word is cached only if its best path wins by more than any rounding could make up. Any other word is a
close call, and the cache holds a stand-in for it. `settle` then goes through a text's ids, adds up their
scores as the reference does, and searches each close call again, from the true sum at its start.
"""
cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from fasttok._core.common.bits cimport lowest_bit, test_bit, unlikely
from fasttok._core.common.buffer cimport Array, append, append_u32, as_array, reuse
from fasttok._core.common.char_trie cimport Letter, first_step, step
from fasttok._core.common.double_array cimport Slot
from fasttok._core.common.segmenter cimport MAX_REQUESTS, Request, Segmenter, Tokens, count_tokens
from fasttok._core.unigram.lattice cimport (
    GAP, RESCALE_ABOVE, Cell, UnigramSegmenter, id_of, start_of,
)

cdef enum:
    REACH = 4096  # the most that a cached word may move the sum

# Each letter adds at most one rounding to each of two paths: 2**-8 in the text, and 2**-12 in our own search.
cdef double DOUBT_PER_LETTER = 2 * (1 / 256.0 + 1 / 4096.0)

cdef struct Piece:
    float score
    uint32_t n_bytes


@cython.final
cdef class CachedUnigram(Segmenter):
    """Takes words that no piece spans and no run of unknown characters crosses."""

    cdef UnigramSegmenter lattice
    cdef Array pieces
    cdef uint32_t close_call  # the stand-in: one past the last id
    cdef size_t longest       # bytes that keep a word within REACH

    def __cinit__(self, UnigramSegmenter lattice not None):
        self.lattice, self.settles = lattice, True
        scores, lengths = lattice._scores.array[1:], np.diff(lattice._vocabulary.arrays()[1])
        self.close_call = len(scores)
        self.pieces = as_array(np.stack([scores.astype(np.float32).view(np.uint32), lengths], 1), np.uint32)
        largest = np.abs(scores).max(initial=max(abs(lattice.gap_score), 1))
        self.longest = int(REACH // largest) if np.isfinite(largest) else 0

    cdef int segment_all(self, Request* requests, size_t n_requests, Tokens* out) except -1 nogil:
        cdef Request searched[MAX_REQUESTS]
        cdef size_t starts[MAX_REQUESTS + 1]
        cdef size_t i, origin, end
        if n_requests == 0:
            return 0
        for i in range(n_requests):  # A word that is too long is searched as an empty one.
            searched[i] = requests[i]
            searched[i].n_bytes *= requests[i].n_bytes <= self.longest
        self.lattice.search_all(searched, n_requests, starts, out)
        cdef const Letter* letters = <const Letter*>out.scratch[0].data
        cdef const Cell* cells = <const Cell*>out.scratch[1].data
        for i in range(n_requests):
            requests[i].first, origin, end = count_tokens(out), starts[i], starts[i + 1] - 1
            if end > origin and self.wins_clearly(letters, cells, origin, end):
                self.lattice.emit(requests[i].word, letters, cells, origin, end, out)
            else:
                append_u32(&out.ids, self.close_call)
            requests[i].n_tokens = count_tokens(out) - requests[i].first
        return 0

    cdef bint wins_clearly(self, const Letter* letters, const Cell* cells, size_t origin,
                           size_t end) noexcept nogil:
        # Whether the best path has no gap, and into each of its cells every other edge is clearly worse.
        cdef double bars[REACH + 1]  # by cell: what only the winning edge may reach
        cdef const Slot* slots = self.lattice.trie.slots
        cdef const double* scores = self.lattice.scores
        cdef const Slot* slot
        cdef size_t start, at, n_winners = 0, n_above = 0
        cdef double so_far, score
        for at in range(end - origin + 1):
            bars[at] = 2 * REACH
        at = end
        while at > origin:
            if id_of(cells[at].link) == GAP:
                return False
            bars[at - origin] = cells[at].score - (at - origin) * DOUBT_PER_LETTER
            n_winners += 1
            at = start_of(cells[at].link)
        for start in range(origin, end):
            so_far, at = cells[start].score if start > origin else 0, start + 1
            slot = first_step(slots, letters[start].label)
            score = scores[slot.value] if slot.value >= 0 else self.lattice.gap_score
            n_above += so_far + score >= bars[at - origin]
            while step(slots, &slot, letters[at].label):
                at += 1
                n_above += so_far + scores[slot.value] >= bars[at - origin]
        return n_above == n_winners

    cdef int settle(self, const uint8_t* text, const uint64_t* starts, size_t first,
                    Tokens* out) except -1 nogil:
        cdef const Piece* pieces = <const Piece*>self.pieces.data
        cdef size_t n_ids = count_tokens(out) - first, i = 0, copied = 0, at = 0, end
        cdef const uint32_t* ids = <uint32_t*>memcpy(
            reuse(&out.scratch[2], 4 * n_ids), out.ids.data + 4 * first, 4 * n_ids)
        cdef float total = 0
        out.ids.size = 4 * first
        while i < n_ids:
            # Near its limit, the reference may move the sum back to zero in the middle of a word.
            if not unlikely(ids[i] == self.close_call
                            or fabs(total) > RESCALE_ABOVE - 2 * REACH and test_bit(starts, at)):
                total += pieces[ids[i]].score
                at += pieces[ids[i]].n_bytes
                i += 1
                continue
            append(&out.ids, ids + copied, 4 * (i - copied))
            end = next_start(starts, at)
            total = self.lattice.segment_from(total, text + at, end - at, out)
            while at < end:
                at = end if ids[i] == self.close_call else at + pieces[ids[i]].n_bytes
                i += 1
            copied = i
        return append(&out.ids, ids + copied, 4 * (n_ids - copied))


cdef inline size_t next_start(const uint64_t* starts, size_t at) noexcept nogil:
    # The first set bit after `at`. There is one at the text's end.
    cdef size_t index = at >> 6
    cdef uint64_t bits = starts[index] & (~(<uint64_t>1) << (at & 63))
    while bits == 0:
        index += 1
        bits = starts[index]
    return 64 * index + lowest_bit(bits)
