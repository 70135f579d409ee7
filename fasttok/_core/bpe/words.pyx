"""BPE on one word: spell it in symbols, then merge them (merge.pyx).

A symbol is the id of one byte, for a byte-level model, or else of one character. A character that the
vocabulary lacks becomes the tokens of its bytes, or the unknown token, or nothing, as the options say.

    "né"    by byte                          n  C3  A9
            by character                     n  é
            without é, with byte fallback    n  <0xC3>  <0xA9>

Many words are tokens themselves. Where merging is known to give that token (tables.pyx works it out at
load time), one look-up stands in for all the merges: the word cache starts with those tokens. Outside ASCII,
characters.pyx spares the merges that would only rebuild each character.
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

import numpy as np

from fasttok._core.bpe.characters cimport CharacterTable
from fasttok._core.bpe.merge cimport Word, merge_by_heap, merge_words
from fasttok._core.bpe.pairs cimport NO_ID, NO_RANK, PairTable, rank_of
from fasttok._core.common.bits cimport prefetch
from fasttok._core.common.buffer cimport Array, Buffer, append, as_array, claim, new_array, reserve, reuse
from fasttok._core.common.fallback cimport has_byte_ids
from fasttok._core.common.segmenter cimport MAX_REQUESTS, Request, Segmenter, Tokens, add_token, count_tokens
from fasttok._core.common.stage cimport Span
from fasttok._core.common.utf8 cimport read_char
from fasttok._core.common.vocabulary cimport Vocabulary, VocabularyView, find_id, hash_token

cdef enum:
    MAX_WORD_BYTES = 1 << 30  # the merger's indexes are 32 bits wide


@cython.final
cdef class BpeSegmenter(Segmenter):
    """Parameters
    ----------
    vocabulary
        Spelled as the words will be.
    symbol_ids
        The id, or -1, of each byte (256 entries: byte-level) or of each character below U+10000.
    reachable
        By id: merging the token's own text gives the token, so a look-up can stand in for it.
    characters
        If given, a byte-level word may start from whole characters.
    fallback_ids
        The id, or -1, of each ``<0xNN>`` token.
    unknown_id
        Without one, a character outside the vocabulary is dropped, or raises `unknown_error` if given.
    """

    cdef PairTable pairs
    cdef Vocabulary vocabulary
    cdef CharacterTable characters
    cdef Array symbol_ids, reachable, fallback_ids, byte_ranks
    cdef Buffer prefix, suffix
    cdef int32_t unknown
    cdef bint byte_level, fuse_unknown, ignore_merges, has_whole_only, lacks_unknown
    cdef double dropout
    cdef object unknown_error
    cdef tuple affixes

    def __cinit__(self, PairTable pairs not None, Vocabulary vocabulary not None, symbol_ids, reachable, *,
                  fallback_ids, unknown_id, unknown_error, fuse_unknown, ignore_merges, dropout,
                  bytes prefix not None, bytes suffix not None, CharacterTable characters=None):
        self.characters = characters
        self.pairs = pairs
        self.vocabulary = vocabulary
        self.symbol_ids = as_array(symbol_ids, np.int32)
        self.reachable = as_array(reachable, np.bool_)
        self.fallback_ids = as_array(fallback_ids, np.int32)
        if (self.symbol_ids.size not in (256, 0x10000) or self.fallback_ids.size != 256
                or self.reachable.size != vocabulary.view.n_ids):
            raise ValueError("the BPE tables have the wrong sizes")
        self.known = &vocabulary.view
        self.is_own_word = <const uint8_t*>self.reachable.data
        self.byte_level = self.symbol_ids.size == 256
        self.unknown = -1 if unknown_id is None else unknown_id
        self.unknown_error = unknown_error
        self.lacks_unknown = unknown_error is not None
        self.fuse_unknown = fuse_unknown
        self.ignore_merges = ignore_merges
        self.dropout = dropout
        self.is_random = dropout > 0
        _, bounds, ids = vocabulary.arrays()
        is_whole_only = ~self.reachable.array[ids] & (np.diff(bounds) > 0)
        self.has_whole_only = ignore_merges and not self.is_random and is_whole_only.any()
        self.affixes = prefix, suffix
        self.prefix = Buffer(<uint8_t*><char*>prefix, len(prefix), 0)
        self.suffix = Buffer(<uint8_t*><char*>suffix, len(suffix), 0)
        self.byte_ranks = new_array(0x10000 if self.byte_level else 0, np.uint32)
        cdef const uint32_t* symbols = <const uint32_t*>self.symbol_ids.data
        cdef size_t i
        for i in range(self.byte_ranks.size):
            (<uint32_t*>self.byte_ranks.data)[i] = rank_of(
                &pairs.view, symbols[i >> 8] & NO_ID, symbols[i & 0xFF] & NO_ID)

    cdef int segment(self, const uint8_t* text, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef Request request = Request(text, n_bytes, False, False, 0, 0)
        if not self.spell(&request, not self.is_random, out):
            return 0
        cdef uint32_t* firsts = <uint32_t*>reuse(&out.scratch[2], (request.n_tokens + 1) * sizeof(uint32_t))
        cdef Word word = self.word_of(&request, out, firsts)
        if self.is_random:
            merge_by_heap(&self.pairs.view, &word, self.dropout, &out.random, out.scratch)
        else:
            merge_words(&self.pairs.view, <uint32_t*>self.byte_ranks.data, &word, 1, out.scratch)
        out.ids.size = (request.first + word.length) * sizeof(uint32_t)
        if out.has_spans:
            join_spans(&out.spans, &word, request.n_tokens)
        return 0

    cdef int segment_all(self, Request* requests, size_t n_requests, Tokens* out) except -1 nogil:
        cdef const VocabularyView* known = self.known
        cdef Request* merged[MAX_REQUESTS]
        cdef Word words[MAX_REQUESTS]
        cdef size_t n_words = 0, i
        # The word cache starts with the tokens, so these words are seldom one: look only where it matters.
        for i in range(n_requests if self.has_whole_only else 0):
            prefetch(&known.slots[hash_token(known, requests[i].word, requests[i].n_bytes) & known.slot_mask])
        for i in range(n_requests):
            merged[n_words] = &requests[i]
            n_words += self.spell(&requests[i], self.has_whole_only, out)
        cdef uint32_t* firsts = <uint32_t*>reuse(&out.scratch[2], out.ids.size)
        for i in range(n_words):
            words[i] = self.word_of(merged[i], out, firsts + merged[i].first)
        merge_words(&self.pairs.view, <uint32_t*>self.byte_ranks.data, words, n_words, out.scratch)
        for i in range(n_words):
            merged[i].n_tokens = words[i].length
        return 0

    cdef int spell(self, Request* request, bint looks_up, Tokens* out) except -1 nogil:
        # Append the word's symbols and return 1, or its only token and return 0.
        cdef int32_t id = find_id(self.known, request.word, request.n_bytes) if looks_up else -1
        if id >= 0 and not self.is_own_word[id]:
            request.is_volatile = self.ignore_merges
            id = id if self.ignore_merges and not request.is_cut else -1
        request.first = count_tokens(out)
        if id >= 0:
            add_token(out, id, 0, request.n_bytes)
        elif request.n_bytes > MAX_WORD_BYTES:
            refuse("a word of over 1 GB is too long for BPE")
        elif self.byte_level:
            self.spell_bytes(request.word, request.n_bytes, out)
        else:
            self.spell_characters(request.word, request.n_bytes, out)
        request.n_tokens = count_tokens(out) - request.first
        return id < 0

    cdef inline Word word_of(self, const Request* request, Tokens* out, uint32_t* firsts) noexcept nogil:
        cdef uint32_t* symbols = <uint32_t*>out.ids.data + request.first
        cdef Word word = Word(symbols, firsts, request.n_tokens, NO_RANK, NULL)
        if self.byte_level and request.n_tokens == request.n_bytes:
            word.bytes = request.word
        return word

    cdef int spell_bytes(self, const uint8_t* text, size_t n_bytes, Tokens* out) except -1 nogil:
        # A byte that the vocabulary lacks is dropped.
        cdef const int32_t* symbol_ids = <const int32_t*>self.symbol_ids.data
        cdef size_t i, n_symbols = 0, all_bits = 0
        reserve(&out.ids, n_bytes * sizeof(uint32_t))
        cdef int32_t* symbols = <int32_t*>(out.ids.data + out.ids.size)
        for i in range(n_bytes):
            symbols[n_symbols] = symbol_ids[text[i]]
            n_symbols += symbol_ids[text[i]] >= 0
            all_bits |= text[i]
        if all_bits >= 0x80 and self.characters is not None and not out.has_spans:
            n_symbols = self.characters.spell(text, n_bytes, symbol_ids, <uint32_t*>symbols)
        out.ids.size += n_symbols * sizeof(uint32_t)
        if out.has_spans:
            for _ in range(n_symbols):
                (<Span*>claim(&out.spans, sizeof(Span)))[0] = Span(0, 1)
        return 0

    cdef int spell_characters(self, const uint8_t* text, size_t n_bytes, Tokens* out) except -1 nogil:
        # Spans hold only each symbol's length here. As in the reference, an unknown token waits until
        # a known character comes, so byte tokens overtake it.
        cdef bint has_affixes = self.prefix.size or self.suffix.size
        cdef size_t position = 0, n_waiting = 0, length, n_spelled
        cdef const uint8_t* spelled
        cdef uint32_t code
        cdef int32_t id
        while position < n_bytes:
            spelled = text + position
            n_spelled = length = read_char(spelled, &code)
            if has_affixes:
                out.scratch[0].size = 0
                append(out.scratch, self.prefix.data, self.prefix.size if position else 0)
                append(out.scratch, spelled, length)
                append(out.scratch, self.suffix.data, self.suffix.size if position + length == n_bytes else 0)
                spelled, n_spelled = out.scratch[0].data, out.scratch[0].size
            if has_affixes or length == 4:
                id = find_id(self.known, spelled, n_spelled)
            else:
                id = (<const int32_t*>self.symbol_ids.data)[code]
            position += length
            if id < 0 and self.spell_fallback(spelled, n_spelled, out):
                continue
            if n_waiting and (id >= 0 or not self.fuse_unknown):
                add_token(out, self.unknown, 0, n_waiting)
                n_waiting = 0
            if id >= 0:
                add_token(out, id, 0, length)
            elif self.unknown >= 0:
                n_waiting += length
            elif self.lacks_unknown:
                with gil:
                    raise ValueError(self.unknown_error)
        if n_waiting:
            add_token(out, self.unknown, 0, n_waiting)
        return 0

    cdef int spell_fallback(self, const uint8_t* text, size_t n_bytes, Tokens* out) except -1 nogil:
        # Return 1 if every byte has a token.
        cdef const int32_t* fallback_ids = <const int32_t*>self.fallback_ids.data
        cdef size_t i
        if not has_byte_ids(fallback_ids, text, n_bytes):
            return 0
        for i in range(n_bytes):
            add_token(out, fallback_ids[text[i]], 0, 1)
        return 1


cdef void join_spans(Buffer* buffer, const Word* word, size_t n_symbols) noexcept nogil:
    # Turn the lengths of the last symbols into the spans of their tokens. Like the reference, this adds
    # lengths up, so spans slip after a dropped character.
    cdef Span* spans = <Span*>(buffer.data + buffer.size) - n_symbols
    cdef size_t token, symbol, start, end = 0
    word.firsts[word.length] = n_symbols
    for token in range(word.length):
        start = end
        for symbol in range(word.firsts[token], word.firsts[token + 1]):
            end += spans[symbol].end
        spans[token] = Span(start, end)
    buffer.size -= (n_symbols - word.length) * sizeof(Span)


cdef int refuse(const char* message) except -1 with gil:
    raise ValueError(message.decode())
