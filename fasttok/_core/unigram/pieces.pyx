"""What SentencePiece's models need beside the Unigram and BPE kernels."""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcmp

import numpy as np

from fasttok._core.common.buffer cimport Array, Buffer, append, as_array
from fasttok._core.common.fallback cimport find_byte_ids, has_byte_ids
from fasttok._core.common.segmenter cimport Segmenter, Tokens, add_token, count_tokens
from fasttok._core.common.stage cimport Span
from fasttok._core.common.utf8 cimport char_length, char_start
from fasttok._core.common.vocabulary cimport Vocabulary, find_id


cdef class PieceSegmenter(Segmenter):
    """Writes tokens by SentencePiece's rule for unknown text: as bytes, or as one token for each run."""

    cdef uint32_t unk_id
    cdef int32_t byte_ids[256]

    cdef int set_fallback(self, Vocabulary vocabulary, uint32_t unk_id, bint byte_fallback) except -1:
        self.unknown_id = self.unk_id = unk_id
        return find_byte_ids(vocabulary if byte_fallback else Vocabulary(), self.byte_ids)

    cdef int add_unknown(self, const uint8_t* word, size_t start, size_t end, Tokens* out) except -1 nogil:
        cdef size_t first, i
        if has_byte_ids(self.byte_ids, word + start, end - start):
            for i in range(start, end):
                first = char_start(word, i)
                add_token(out, self.byte_ids[word[i]], first, first + char_length(word[first]))
        elif start == 0 or (<uint32_t*>out.ids.data)[count_tokens(out) - 1] != self.unk_id:
            add_token(out, self.unk_id, start, end)
        elif out.has_spans:
            (<Span*>(out.spans.data + out.spans.size) - 1).end = end
        return 0


@cython.final
cdef class WordSegmenter(PieceSegmenter):
    """Cuts before each "▁", and looks each word up among `words`."""

    cdef Vocabulary words

    def __cinit__(self, Vocabulary words not None, Vocabulary vocabulary not None, unk_id, byte_fallback):
        self.words = words
        self.skips_cache = True  # It is given a whole text, and its look-ups are as quick.
        self.set_fallback(vocabulary, unk_id, byte_fallback)

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef size_t start = 0, end
        cdef int32_t id
        for end in range(1, n_bytes + 1):
            if end == n_bytes or memcmp(word + end, b"\xe2\x96\x81", 3) == 0:
                id = find_id(&self.words.view, word + start, end - start)
                if id < 0:
                    self.add_unknown(word, start, end, out)
                else:
                    add_token(out, id, start, end)
                start = end
        return 0


@cython.final
cdef class Respeller(PieceSegmenter):
    """Runs `inner`, then takes apart the tokens that may be merged but not written.

    `spellings` has a row for each id of `inner`: the length of its text in bytes, then two ids. Those are
    the id itself and -1 for a token that stays, its halves for one that is taken apart, and -1 twice for
    unknown text. A length of 0 stands for one character of any size.
    """

    cdef Segmenter inner
    cdef Array spellings

    def __cinit__(self, Segmenter inner not None, spellings, Vocabulary vocabulary not None, unk_id,
                  byte_fallback):
        self.inner, self.is_random, self.spellings = inner, inner.is_random, as_array(spellings, "int32")
        lengths, left, right = self.spellings.array.T
        split = right >= 0
        halves = np.stack([left[split], right[split]])
        if (lengths < 0).any() or (halves < 0).any() or (halves >= len(lengths)).any():
            raise ValueError("a spelling is out of range")
        if (lengths[halves] == 0).any() or (lengths[halves].sum(axis=0) != lengths[split]).any():
            raise ValueError("a token is not as long as its halves")
        self.set_fallback(vocabulary, unk_id, byte_fallback)

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef size_t n_id_bytes = out.ids.size, n_span_bytes = out.spans.size, start = 0, end, i
        cdef Buffer* pending = &out.scratch[0]  # a stack of ids
        cdef const int32_t* spelling
        cdef uint32_t id
        self.inner.segment(word, n_bytes, out)
        pending.size = 0
        for i in range(out.ids.size // 4, n_id_bytes // 4, -1):
            append(pending, out.ids.data + 4 * (i - 1), 4)
        out.ids.size, out.spans.size = n_id_bytes, n_span_bytes
        while pending.size and start < n_bytes:
            pending.size -= 4
            id = (<uint32_t*>(pending.data + pending.size))[0]
            spelling = <const int32_t*>self.spellings.data + 3 * min(id, self.spellings.size // 3 - 1)
            if spelling[2] >= 0:
                append(pending, spelling + 2, 4)
                append(pending, spelling + 1, 4)
                continue
            end = min(start + (spelling[0] or char_length(word[start])), n_bytes)
            if spelling[1] < 0:
                self.add_unknown(word, start, end, out)
            else:
                add_token(out, id, start, end)
            start = end
        return 0
