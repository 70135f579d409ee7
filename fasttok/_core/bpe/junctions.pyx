"""Junctions: cut a word wherever no merge can cross, so that what the cache sees is short and repeats.

Chinese has no spaces, and Llama 2 has no split pattern, so a word can be a whole sentence. It never
comes twice, and the word cache cannot help. But two neighbouring characters end up in one token only if
some merge has a left that ends in the first and a right that starts with the second. Such a pair is a
*junction*. List the junctions of all merges, and cut the text between any two characters that are none:
each side then merges just as it would have in the whole.

    merges     日+本   本+語   日本+人         junctions  日本  本語  本人
    "日本語を"  ->  日本語  を                 語を is no junction

- Junctions are bits in a hashed set, with no keys. A collision takes a pair for a junction, which loses
  a cut and never changes an id.
- A byte-level merge can have a side that holds only some bytes of a character. Those merges go in a second
  set, keyed by one byte before the place and two after it.
- Most places are never looked up. Byte-level words are short already where they are ASCII, and in any
  vocabulary nearly every two ASCII letters are a junction. Masks of 64 bytes pick out the rest.
"""
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np

from fasttok._core.common.bits cimport (
    choose_simd, load32, lowest_bit, reverse_bytes, set_bit, test_bit, unlikely,
)
from fasttok._core.common.buffer cimport Array, Buffer, as_array
from fasttok._core.common.byte_sets cimport ByteSets, add_set, first_bits, match_sets
from fasttok._core.common.stage cimport Marker
from fasttok._core.common.utf8 cimport ascii_length, char_length, is_continuation
from fasttok._core.common.vocabulary cimport Vocabulary, VocabularyView

choose_simd()

cdef enum:
    SET_BITS = 20

cdef enum:  # the byte sets
    TRIED     # bytes before which a cut is looked up
    GLUED     # bytes that the vocabulary lacks: they are dropped, and their neighbours merge
    LETTER
    SPACE

cdef uint8_t CHAR_SHIFTS[16]  # by a lead byte's high nibble
CHAR_SHIFTS[:] = [24] * 12 + [16, 16, 8, 0]
ASCII_LETTERS = bytes(range(ord("A"), ord("Z") + 1)) + bytes(range(ord("a"), ord("z") + 1))


cdef inline uint32_t char_after(const uint8_t* text) noexcept nogil:
    # Characters are compared as their bytes, first byte highest, which saves decoding them.
    return reverse_bytes(load32(text)) >> CHAR_SHIFTS[text[0] >> 4]


cdef inline uint32_t last_char(uint32_t four) noexcept nogil:
    # The bytes of `four`, first byte highest, from its last lead byte on.
    cdef uint32_t leads = (~four | four << 1) & 0x80808080U
    return four & (leads ^ (leads - 1))


cdef inline uint32_t char_before(const uint8_t* text, size_t position) noexcept nogil:
    if unlikely(position < 4):
        return last_char(reverse_bytes(load32(text)) >> (32 - 8 * position))
    return last_char(reverse_bytes(load32(text + position - 4)))


cdef inline size_t junction_bit(uint32_t left, uint32_t right) noexcept nogil:
    return (<uint64_t>left << 32 | right) * 0x9E3779B97F4A7C15ULL >> (64 - SET_BITS)


cdef inline size_t partial_bit(uint8_t last, uint8_t lead, uint8_t second) noexcept nogil:
    # For merges with a side that holds less than a character. Only non-ASCII characters are cut before.
    return (lead & 0x3F) << 14 | (second & 0x3F) << 8 | last


@cython.final
cdef class JunctionMarker(Marker):
    """Adds cuts to the word starts that it is given.

    Parameters
    ----------
    vocabulary
        Spelled as the text is.
    merges
        Every merge that can happen.
    uncut_ids
        Tokens that must never be cut inside.
    byte_level
        Words are already short where they are ASCII, so only other characters are tried.
    dropped_bytes
        Bytes that the vocabulary lacks.
    aliases
        ``(a, b)``: the character `b` in the text is the same symbol as `a`.
    """

    cdef ByteSets sets
    cdef uint64_t whole[1 << (SET_BITS - 6)]
    cdef uint64_t partial[1 << (SET_BITS - 6)]
    cdef bint byte_level, cuts_at_space
    cdef uint32_t alias_of, alias

    def __cinit__(self, Vocabulary vocabulary not None, merges, uncut_ids, *, bint byte_level,
                  dropped_bytes=b"", aliases=None):
        cdef const VocabularyView* view = &vocabulary.view
        cdef Array rows = as_array(merges, np.uint32), uncut = as_array(uncut_ids, np.uint32)
        cdef const uint8_t* left
        cdef const uint8_t* right
        cdef size_t i, n_left, n_right, cut
        self.byte_level = byte_level
        if aliases:
            self.alias_of, self.alias = [int.from_bytes(alias.encode()) for alias in aliases]
        for i in range(rows.size // 3):
            n_left = text_of(view, (<uint32_t*>rows.data)[3 * i], &left)
            n_right = text_of(view, (<uint32_t*>rows.data)[3 * i + 1], &right)
            self.add(left, n_left, right, n_right)
        for i in range(uncut.size):
            n_left = text_of(view, (<uint32_t*>uncut.data)[i], &left)
            for cut in range(1, n_left):
                self.add(left, cut, left + cut, n_left - cut)
        add_set(&self.sets, range(0xC0, 0x100) if byte_level else [*range(0x80), *range(0xC0, 0x100)])
        if dropped_bytes or not byte_level:
            add_set(&self.sets, dropped_bytes)
        if not byte_level:
            add_set(&self.sets, ASCII_LETTERS)
            add_set(&self.sets, b" ")
            self.cuts_at_space = not any(
                [test_bit(self.whole, junction_bit(letter, ord(" "))) for letter in ASCII_LETTERS])

    cdef void add(self, const uint8_t* left, size_t n_left, const uint8_t* right,
                  size_t n_right) noexcept nogil:
        if n_left == 0 or n_right == 0 or is_continuation(right[0]):
            return
        cdef uint32_t before = char_before(left, n_left), after = char_after(right)
        cdef size_t second, lead = n_left - 1
        while lead and is_continuation(left[lead]):
            lead -= 1
        # More bytes than its lead calls for are left over from a character whose own lead was dropped.
        if (not is_continuation(left[lead]) and n_left - lead <= char_length(left[lead])
                and char_length(right[0]) <= n_right):
            set_bit(self.whole, junction_bit(before, after))
            if self.alias:
                set_bit(self.whole, junction_bit(self.aliased(before), after))
                set_bit(self.whole, junction_bit(before, self.aliased(after)))
                set_bit(self.whole, junction_bit(self.aliased(before), self.aliased(after)))
        elif right[0] >= 0xC0:
            for second in range(64):
                if n_right == 1 or second == right[1] & 0x3F:
                    set_bit(self.partial, partial_bit(left[n_left - 1], right[0], second))

    cdef inline uint32_t aliased(self, uint32_t character) noexcept nogil:
        return self.alias if character == self.alias_of else character

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        cdef uint64_t masks[4]
        cdef uint64_t before[4]  # the same masks, for the byte before
        cdef uint64_t carried[4]
        cdef uint64_t tried, valid
        cdef size_t block = 0, k
        for k in range(4):
            masks[k] = before[k] = carried[k] = 0
        while 64 * block < n_bytes:
            if self.sets.n_sets == 1 and masks[TRIED] == 0:  # ASCII holds nothing to try, and tends to go on.
                block += ascii_length(text + 64 * block, n_bytes - 64 * block - 1) // 64
            match_sets(&self.sets, text + 64 * block, masks)
            for k in range(GLUED, self.sets.n_sets):
                before[k] = masks[k] << 1 | carried[k]
                carried[k] = masks[k] >> 63
            valid = first_bits(n_bytes - 64 * block) ^ (block == 0)
            if self.cuts_at_space:
                starts[block] |= before[LETTER] & masks[SPACE] & valid
            # A space stays with its word, and nearly every two letters are a junction: no need to ask.
            tried = masks[TRIED] & valid & ~starts[block] & ~(masks[GLUED] | before[GLUED])
            tried &= ~(before[SPACE] | (before[LETTER] & masks[LETTER]))
            if tried:
                starts[block] |= self.free_cuts(text, 64 * block, tried)
            block += 1
        return 0

    cdef inline uint64_t free_cuts(self, const uint8_t* text, size_t base, uint64_t tried) noexcept nogil:
        cdef uint64_t joined = 0, rest = tried, hit
        cdef size_t bit, at
        while rest:
            bit = lowest_bit(rest)
            rest &= rest - 1
            at = base + bit
            hit = test_bit(self.whole, junction_bit(char_before(text, at), char_after(text + at)))
            if self.byte_level:
                hit |= test_bit(self.partial, partial_bit(text[at - 1], text[at], text[at + 1]))
            joined |= hit << bit
        return tried & ~joined


cdef size_t text_of(const VocabularyView* view, uint32_t id, const uint8_t** text) except? 0:
    if id >= view.n_ids or view.entry_of_id[id] < 0:
        raise ValueError(f"id {id} is not in the vocabulary")
    cdef size_t entry = view.entry_of_id[id]
    text[0] = view.blob + view.bounds[entry]
    return view.bounds[entry + 1] - view.bounds[entry]
