"""Let byte-level BPE start from whole characters, where that cannot change its result.

Outside ASCII, most merges only put characters together again: "мир" is six bytes, and three merges make its
letters. Starting from the letters saves those, but is not always right, since a merge can take a byte of a
character before the character is whole.

    merges   0: " " D0    1: D0 BC    2: D0 B8
    " ми"    20 D0 BC D0 B8  ->  [20 D0] BC [D0 B8]       и forms as it would alone, but м never does

Let r be the highest rank among the merges that make a character. While it is not whole, one of them is on
offer, so no merge above r is made anywhere in the word. It may therefore start whole if every merge that
could tell the difference is above r: those that use the whole character, which is known at load time, and
those that take a part of it across one of its edges, which the two bytes at that edge bound.
"""
cimport cython

import numpy as np

from fasttok._core.bpe.pairs cimport NO_RANK
from fasttok._core.common.buffer cimport as_array
from fasttok._core.common.utf8 cimport char_length, is_continuation, read_char, valid_length
from fasttok._core.common.vocabulary cimport Vocabulary, VocabularyView

cdef struct Token:
    uint32_t first_use  # the lowest rank that has it as a left or right
    uint32_t rank       # of the merge that completes it; 0 for a byte
    uint8_t n_bytes     # up to 4
    uint8_t first
    uint8_t last
    uint8_t is_tail     # it could be the end of a character, without its start


@cython.final
cdef class CharacterTable:
    """`vocabulary` is spelled in bytes. `merges` are the live ones, by rank, with no ties."""

    def __cinit__(self, Vocabulary vocabulary not None, merges):
        cdef const VocabularyView* view = &vocabulary.view
        cdef Array rows = as_array(merges, np.uint32), described = describe(view)
        if rows.array.max(initial=0) >= max(view.n_ids, 1):
            raise ValueError("a merge names an id that the vocabulary lacks")
        self.characters = as_array(np.full(2 * 0x10000, NO_RANK, np.uint32), np.uint32)
        self.rivals = as_array(np.full(0x10000, NO_RANK, np.uint32), np.uint32)
        cdef Token* tokens = <Token*>described.data
        cdef const uint32_t* row
        cdef size_t rank
        for rank in reversed(range(rows.size // 3)):  # so that the lowest is written last
            row = <const uint32_t*>rows.data + 3 * rank
            tokens[row[0]].first_use = tokens[row[1]].first_use = tokens[row[2]].rank = rank
            if tokens[row[0]].is_tail or tokens[row[1]].n_bytes < char_length(tokens[row[1]].first):
                (<uint32_t*>self.rivals.data)[tokens[row[0]].last << 8 | tokens[row[1]].first] = rank
        for rank in range(rows.size // 3):
            add_character(<Character*>self.characters.data, view, tokens, <uint32_t*>rows.data + 3 * rank)

    cdef size_t spell(self, const uint8_t* text, size_t n_bytes, const int32_t* byte_ids,
                      uint32_t* symbols) noexcept nogil:
        cdef const Character* characters = <const Character*>self.characters.data
        cdef const uint32_t* rivals = <const uint32_t*>self.rivals.data
        cdef size_t at = 0, n_symbols = 0, length, is_whole
        cdef uint32_t code, before = NO_RANK, after
        cdef Character character
        while at < n_bytes:
            length = read_char(text + at, &code)
            character = characters[code if length < 4 else 0]
            # Past the word's end lies some byte or other, which can only make the test stricter.
            after = rivals[text[at + length - 1] << 8 | text[at + length]]
            is_whole = character.rank < min(before, after)
            symbols[n_symbols] = character.id if is_whole else byte_ids[text[at]]
            symbols[n_symbols + 1] = byte_ids[text[at + 1]]
            symbols[n_symbols + 2] = byte_ids[text[at + 2]]
            symbols[n_symbols + 3] = byte_ids[text[at + 3]]
            n_symbols += length - (length - 1) * is_whole
            at += length
            before = after
        return n_symbols


cdef Array describe(const VocabularyView* view):
    # A Token for each id.
    cdef Array described = as_array(np.zeros(view.n_ids * sizeof(Token), np.uint8), np.uint8)
    cdef const uint8_t* text
    cdef size_t entry, n_bytes
    for entry in range(view.n_entries):
        text, n_bytes = view.blob + view.bounds[entry], view.bounds[entry + 1] - view.bounds[entry]
        if n_bytes:
            (<Token*>described.data)[view.ids[entry]] = Token(
                NO_RANK, 0, min(n_bytes, <size_t>4), text[0], text[n_bytes - 1],
                n_bytes < 4 and is_continuation(text[0]))
    return described


cdef inline void add_character(Character* characters, const VocabularyView* view, const Token* tokens,
                               const uint32_t* merge) noexcept nogil:
    # If the merge's result is one character of two or three bytes that may start whole, enter it.
    cdef const Token* result = &tokens[merge[2]]
    if not 1 < result.n_bytes < 4 or result.n_bytes != char_length(result.first):
        return
    cdef const uint8_t* text = view.blob + view.bounds[view.entry_of_id[merge[2]]]
    cdef uint32_t code, rank = max(result.rank, tokens[merge[0]].rank, tokens[merge[1]].rank)
    if rank < result.first_use and valid_length(text, result.n_bytes) == result.n_bytes:
        read_char(text, &code)
        characters[code] = Character(merge[2], rank)
