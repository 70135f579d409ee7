"""SentencePiece's Unigram through the word cache, to the last bit.

`sentencepiece` searches a whole text at once, with one running sum in float32. Where no piece spans a space,
every path passes through each word's start, so in exact arithmetic the words are independent. But the sum
reaches 100,000, where a float32 moves in steps of 1/128, and then rounding decides between two close paths.

    "▁ab"    ▁a b = -9.001    ▁ ab = -9.002      alone, the first wins; late in a text, either may

So a word is cached only if its best path wins by more than any rounding could make up. Any other word is a
close call, and the cache holds a stand-in for it. `settle` then goes through a text's ids, adds up their
scores as the reference does, and searches each close call again, from the true sum at its start.

Chinese has few spaces, so its words are whole clauses that never come again. The encoder hands such a text
to `segment` whole, which is the reference's own search.
"""
cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from fasttok._core.common.bits cimport lowest_bit, test_bit, unlikely
from fasttok._core.common.buffer cimport Array, append, append_u32, as_array, reserve, reuse
from fasttok._core.common.char_trie cimport Letter
from fasttok._core.common.segmenter cimport MAX_REQUESTS, Request, Segmenter, Tokens, count_tokens
from fasttok._core.unigram.lattice cimport (
    GAP, RESCALE_ABOVE, Cell, UnigramSegmenter, id_of, start_of,
)

cdef enum:
    REACH = 4096  # the most that a cached word may move the sum
    # A run of unknown characters stands in the cache as this bit, their count above RUN_BITS, and their
    # bytes.
    UNKNOWN_RUN = 1 << 30
    RUN_BITS = 13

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

    cdef int segment(self, const uint8_t* text, size_t n_bytes, Tokens* out) except -1 nogil:
        return self.lattice.segment(text, n_bytes, out)

    cdef int segment_all(self, Request* requests, size_t n_requests, Tokens* out) except -1 nogil:
        cdef Request searched[MAX_REQUESTS]
        cdef size_t starts[MAX_REQUESTS + 1]
        cdef size_t i
        if n_requests == 0:
            return 0
        for i in range(n_requests):  # A word that is too long is searched as an empty one.
            searched[i] = requests[i]
            searched[i].n_bytes *= requests[i].n_bytes <= self.longest
        self.lattice.search_all(searched, n_requests, starts, out)
        cdef const Letter* letters = <const Letter*>out.scratch[0].data
        cdef const Cell* cells = <const Cell*>out.scratch[1].data
        for i in range(n_requests):
            requests[i].first = count_tokens(out)
            if not self.emit_if_clear(letters, cells, starts[i], starts[i + 1] - 1, out):
                append_u32(&out.ids, self.close_call)
            requests[i].n_tokens = count_tokens(out) - requests[i].first
        return 0

    cdef int emit_if_clear(self, const Letter* letters, const Cell* cells, size_t origin, size_t end,
                           Tokens* out) except -1 nogil:
        # Append the best path and return 1, if into each of its cells every other edge is clearly worse.
        reserve(&out.ids, 4 * (end - origin))
        cdef uint32_t* ids = <uint32_t*>out.ids.data + count_tokens(out)
        cdef size_t n_ids = 0, start, i
        while end > origin:
            # After a letter that no piece holds, both scores are still minus infinity, and this is false.
            if cells[end].score - cells[end].second <= (end - origin) * DOUBT_PER_LETTER:
                return 0
            start = start_of(cells[end].link)
            if id_of(cells[end].link) != GAP:
                ids[n_ids] = id_of(cells[end].link)
                n_ids += 1
            elif self.lattice.byte_fallback:
                return 0
            else:
                if n_ids == 0 or ids[n_ids - 1] < UNKNOWN_RUN:
                    ids[n_ids] = UNKNOWN_RUN
                    n_ids += 1
                ids[n_ids - 1] += (1 << RUN_BITS) + letters[end].offset - letters[start].offset
            end = start
        for i in range(n_ids // 2):
            ids[i], ids[n_ids - 1 - i] = ids[n_ids - 1 - i], ids[i]
        out.ids.size += 4 * n_ids
        return n_ids > 0

    cdef int settle(self, const uint8_t* text, const uint64_t* starts, size_t first,
                    Tokens* out) except -1 nogil:
        cdef const Piece* pieces = <const Piece*>self.pieces.data
        cdef size_t n_ids = count_tokens(out) - first, i = 0, copied = 0, at = 0, end, _
        cdef uint32_t* ids = <uint32_t*>memcpy(
            reuse(&out.scratch[2], 4 * n_ids), out.ids.data + 4 * first, 4 * n_ids)
        cdef float total = 0, gap_score = self.lattice.gap_score
        out.ids.size = 4 * first
        while i < n_ids:
            # Near its limit, the reference may move the sum back to zero in the middle of a word.
            if unlikely(ids[i] == self.close_call
                        or fabs(total) > RESCALE_ABOVE - 2 * REACH and test_bit(starts, at)):
                append(&out.ids, ids + copied, 4 * (i - copied))
                end = next_start(starts, at)
                total = self.lattice.segment_from(total, text + at, end - at, out)
                while at < end:
                    at = end if ids[i] == self.close_call else at + count_bytes(pieces, ids[i])
                    i += 1
                copied = i
                continue
            at += count_bytes(pieces, ids[i])
            if ids[i] < UNKNOWN_RUN:
                total += pieces[ids[i]].score
            else:
                for _ in range((ids[i] - UNKNOWN_RUN) >> RUN_BITS):
                    total += gap_score
                ids[i] = self.lattice.unk_id
            i += 1
        return append(&out.ids, ids + copied, 4 * (n_ids - copied))


cdef inline size_t count_bytes(const Piece* pieces, uint32_t id) noexcept nogil:
    return pieces[id].n_bytes if id < UNKNOWN_RUN else id & ((1 << RUN_BITS) - 1)


cdef inline size_t next_start(const uint64_t* starts, size_t at) noexcept nogil:
    # The first set bit after `at`. There is one at the text's end.
    cdef size_t index = at >> 6
    cdef uint64_t bits = starts[index] & (~(<uint64_t>1) << (at & 63))
    while bits == 0:
        index += 1
        bits = starts[index]
    return 64 * index + lowest_bit(bits)
