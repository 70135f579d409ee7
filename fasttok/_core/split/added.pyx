"""Find the added tokens in a text, which the model must never see.

At each place from the left, take the longest token that starts there, and go on after it.

    tokens  <s>  <s>>  s>a
    "a<s>>s>a"  ->  "a"  <s>>  s>a

A trie finds the longest token in one walk. Nearly every place starts none, so two filters come first:

- The first byte must start a token, and the next be the second of one. That is tested for 64 bytes at a
  time, after `memchr` if all tokens start alike.
- A hash of the first few bytes must be in a bit set. It takes as many as the shortest token with that
  first byte has. This keeps 50,000 added ordinary words cheap, where the first filter passes every letter.

A token's flags then refuse the match (`single_word`) or widen it over white space (`lstrip`, `rstrip`).
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr

import numpy as np

from fasttok._core.common.bits cimport choose_simd, load64, lowest_bit, set_bit, test_bit
from fasttok._core.common.buffer cimport Array, as_array
from fasttok._core.common.byte_sets cimport ByteSets, add_member, first_bits, match_sets
from fasttok._core.common.classes cimport ClassTable, class_of
from fasttok._core.common.stage cimport NO_TOKEN, Sheet, Span, Splitter, add_fragment
from fasttok._core.common.trie cimport Trie, match_longest
from fasttok._core.common.utf8 cimport char_start, read_char
from fasttok._core.common.vocabulary cimport ID_LIMIT, Vocabulary

choose_simd()

cdef enum:  # a token's flags
    SINGLE_WORD = 1
    LSTRIP = 2
    RSTRIP = 4
    SPECIAL = 8

cdef enum:  # character classes
    WORD = 1
    SPACE = 2

WORD_CLASS, SPACE_CLASS = WORD, SPACE

cdef enum:  # the byte sets
    FIRST
    SECOND
    ALONE  # a token by itself

cdef enum:
    FILTER_BITS = 20

cdef struct Search:
    Span fragment
    size_t emitted     # the text before this is in the result
    size_t resume      # the end of the last match, accepted or not
    size_t spaces_end  # the end of the last whitespace that rstrip walked


def pack_flags(token):
    """Return an added token's flags as the matcher takes them."""
    return (token.single_word * SINGLE_WORD | token.lstrip * LSTRIP | token.rstrip * RSTRIP
            | token.special * SPECIAL)


@cython.final
cdef class AddedMatcher(Splitter):
    """Makes each added token a fragment of its own.

    Parameters
    ----------
    patterns
        The text to match for each token, by its position in `ids` and `flags`.
    classes
        WORD_CLASS or SPACE_CLASS, by character. None will do if no token has a use for it.
    """

    cdef Trie trie
    cdef Array ids, flags
    cdef ClassTable classes
    cdef ByteSets openings
    cdef int only_first  # the byte that starts every token, which memchr finds sooner; or -1
    cdef uint64_t head_masks[256]
    cdef uint64_t heads[1 << (FILTER_BITS - 6)]

    def __cinit__(self, Vocabulary patterns not None, ids, flags, ClassTable classes):
        cdef const uint8_t* text
        cdef size_t entry, n_bytes
        cdef uint64_t known
        self.ids = as_array(ids, np.uint32)
        self.flags = as_array(flags, np.uint8)
        self.classes = classes
        if not patterns.view.n_ids <= self.ids.size == self.flags.size or self.ids.array.max() >= ID_LIMIT:
            raise ValueError(f"each added token needs flags and an id below {ID_LIMIT:,}")
        if classes is None and (self.flags.array & (SINGLE_WORD | LSTRIP | RSTRIP)).any():
            raise ValueError("these added tokens need character classes")
        self.trie = Trie(*patterns.arrays())
        self.openings.n_sets = 3
        for entry in range(patterns.view.n_entries):
            text = patterns.view.blob + patterns.view.bounds[entry]
            n_bytes = patterns.view.bounds[entry + 1] - patterns.view.bounds[entry]
            if n_bytes:
                add_member(&self.openings, FIRST, text[0])
                add_member(&self.openings, SECOND if n_bytes > 1 else ALONE, text[n_bytes > 1])
                known = self.head_masks[text[0]]
                self.head_masks[text[0]] = first_bits(8 * n_bytes) & (known if known else ~known)
        for entry in range(patterns.view.n_entries):
            set_bit(self.heads, self.head_bit(patterns.view.blob + patterns.view.bounds[entry]))
        firsts = [entry for entry in range(256) if self.head_masks[entry]]
        self.only_first = firsts[0] if len(firsts) == 1 else -1

    cdef inline size_t head_bit(self, const uint8_t* text) noexcept nogil:
        return (load64(text) & self.head_masks[text[0]]) * 0x9E3779B97F4A7C15ULL >> (64 - FILTER_BITS)

    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil:
        cdef const uint8_t* text = sheet.text.data
        cdef Search search = Search(Span(start, end), start, start, start)
        cdef size_t block = start, at, length
        cdef uint64_t masks[3]
        cdef uint64_t firsts, likely_starts
        cdef const uint8_t* found
        cdef int32_t index
        while block < end:
            if self.only_first >= 0:
                found = <const uint8_t*>memchr(text + block, self.only_first, end - block)
                if found == NULL:
                    break
                block = found - text
            match_sets(&self.openings, text + block, masks)
            # The second byte of the block's last place is out of sight, so that place passes.
            firsts = masks[FIRST] & ~(~masks[SECOND] >> 1) | masks[ALONE]
            firsts &= first_bits(end - block)
            likely_starts = 0
            while firsts:
                at = lowest_bit(firsts)
                firsts &= firsts - 1
                likely_starts |= <uint64_t>test_bit(self.heads, self.head_bit(text + block + at)) << at
            while likely_starts:
                at = block + lowest_bit(likely_starts)
                likely_starts &= likely_starts - 1
                if at >= search.resume:
                    length = match_longest(
                        self.trie.view.nodes, self.trie.view.root, text + at, end - at, &index)
                    if length:
                        search.resume = at + length
                        self.accept(sheet, &search, at, index)
            block += 64
        return add_fragment(sheet, search.emitted, end, NO_TOKEN)

    cdef int accept(self, Sheet* sheet, Search* search, size_t start, size_t index) except -1 nogil:
        # As in the reference, a refused match is still consumed, and rstrip does not move the search on.
        cdef const uint8_t* text = sheet.text.data
        cdef uint8_t flags = (<const uint8_t*>self.flags.data)[index]
        cdef size_t end = search.resume
        cdef uint32_t code
        if flags & SPECIAL:
            sheet.saw_special = True
            if sheet.split_special:
                return 0
        if flags & SINGLE_WORD:
            if start > search.fragment.start and self.class_at(text + char_start(text, start - 1)) == WORD:
                return 0
            if end < search.fragment.end and self.class_at(text + end) == WORD:
                return 0
        if flags & LSTRIP:
            while start > search.emitted and self.class_at(text + char_start(text, start - 1)) == SPACE:
                start = char_start(text, start - 1)
            start = max(start, search.emitted)
        if flags & RSTRIP:
            end = max(end, search.spaces_end)
            while end < search.fragment.end and self.class_at(text + end) == SPACE:
                end += read_char(text + end, &code)
            search.spaces_end = end
        add_fragment(sheet, search.emitted, start, NO_TOKEN)
        search.emitted = end
        return add_fragment(sheet, start, end, (<const uint32_t*>self.ids.data)[index])

    cdef inline uint8_t class_at(self, const uint8_t* text) noexcept nogil:
        cdef uint32_t code
        read_char(text, &code)
        return class_of(&self.classes.view, code)
