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
- Where those are many, as in Chinese, a kilobyte is decoded and looked up with vectors: `simd_junctions.h`.
"""
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

import numpy as np

from fasttok._core.common.bits cimport lowest_bit, set_bit, test_bit
from fasttok._core.common.buffer cimport Array, Buffer, as_array
from fasttok._core.common.byte_sets cimport ByteSets, add_set, first_bits, match_sets
from fasttok._core.common.stage cimport Marker
from fasttok._core.common.utf8 cimport ascii_length, char_length, char_start, is_continuation, read_char
from fasttok._core.common.vocabulary cimport Vocabulary, VocabularyView


cdef extern from "simd_junctions.h" nogil:
    enum:
        BATCH_BLOCKS "FT_BATCH_BLOCKS"
        SET_WORDS "(FT_JUNCTION_BITS / 64)"
    void prepare_codes "ft_prepare_codes"() noexcept
    size_t count_batch "ft_count_batch"(const uint64_t* masks, size_t n_blocks) noexcept
    uint32_t whole_bit "ft_whole_bit"(uint32_t left, uint32_t right) noexcept
    uint32_t partial_bit "ft_partial_bit"(uint8_t last, uint8_t lead, uint8_t second) noexcept
    bint find_junctions "ft_find_junctions"(const uint64_t* whole, const uint64_t* partial, uint32_t before,
                                            const uint8_t* text, size_t n_blocks, uint64_t* joined) noexcept

prepare_codes()

cdef enum:
    DENSE = 10  # from this many places in a block on, vectors that try all places are quicker

cdef enum:  # the byte sets
    TRIED     # bytes before which a cut is looked up
    GLUED     # bytes that the vocabulary lacks: they are dropped, and their neighbours merge
    LETTER
    SPACE

ASCII_LETTERS = bytes(range(ord("A"), ord("Z") + 1)) + bytes(range(ord("a"), ord("z") + 1))


cdef inline uint32_t code_at(const uint8_t* text) noexcept nogil:
    cdef uint32_t code
    read_char(text, &code)
    return code


cdef inline uint32_t code_before(const uint8_t* text, size_t position) noexcept nogil:
    if text[position - 1] < 0x80:
        return text[position - 1]
    return code_at(text + char_start(text, position - 1))


cdef inline uint64_t following(const uint64_t* masks, uint8_t last, size_t index) noexcept nogil:
    # The bytes that follow one of set `index`. `last` has the flags of the byte before the block.
    return masks[index] << 1 | last >> index & 1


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
    cdef uint64_t whole[SET_WORDS]
    cdef uint64_t partial[SET_WORDS]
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
            self.alias_of, self.alias = [ord(alias) for alias in aliases]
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
                [test_bit(self.whole, whole_bit(letter, ord(" "))) for letter in ASCII_LETTERS])

    cdef void add(self, const uint8_t* left, size_t n_left, const uint8_t* right,
                  size_t n_right) noexcept nogil:
        if n_left == 0 or n_right == 0 or is_continuation(right[0]):
            return
        cdef uint32_t before, after
        cdef size_t second, lead = n_left - 1
        while lead and is_continuation(left[lead]):
            lead -= 1
        # More bytes than its lead calls for are left over from a character whose own lead was dropped.
        if (not is_continuation(left[lead]) and n_left - lead <= char_length(left[lead])
                and char_length(right[0]) <= n_right):
            before, after = code_at(left + lead), code_at(right)
            set_bit(self.whole, whole_bit(before, after))
            if self.alias:
                set_bit(self.whole, whole_bit(self.aliased(before), after))
                set_bit(self.whole, whole_bit(before, self.aliased(after)))
                set_bit(self.whole, whole_bit(self.aliased(before), self.aliased(after)))
        elif right[0] >= 0xC0:
            for second in range(64):
                if n_right == 1 or second == right[1] & 0x3F:
                    set_bit(self.partial, partial_bit(left[n_left - 1], right[0], second))

    cdef inline uint32_t aliased(self, uint32_t character) noexcept nogil:
        return self.alias if character == self.alias_of else character

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        cdef uint64_t tried[BATCH_BLOCKS]
        cdef uint64_t joined[BATCH_BLOCKS]
        cdef const uint64_t* partial = self.partial if self.byte_level else NULL
        cdef size_t base = 0, n_blocks, k
        cdef bint is_dense
        while base < n_bytes:
            if self.byte_level:  # ASCII holds nothing to try, and tends to go on: so it also ends a batch.
                base += ascii_length(text + base, n_bytes - base) // 64 * 64
            n_blocks = 0
            while n_blocks < BATCH_BLOCKS and base + 64 * n_blocks < n_bytes:
                k, n_blocks = n_blocks, n_blocks + 1
                tried[k] = self.places_to_try(text, base + 64 * k, n_bytes, starts + base // 64 + k)
                if self.byte_level and not tried[k]:
                    break
            is_dense = count_batch(tried, n_blocks) > DENSE * n_blocks
            if not (is_dense and find_junctions(self.whole, partial, code_before(text, max(base, 1)),
                                                text + base, n_blocks, joined)):
                for k in range(n_blocks):
                    joined[k] = self.junctions_among(text, base + 64 * k, tried[k]) if tried[k] else 0
            for k in range(n_blocks):
                starts[base // 64 + k] |= tried[k] & ~joined[k]
            base += 64 * n_blocks
        return 0

    cdef inline uint64_t places_to_try(self, const uint8_t* text, size_t base, size_t n_bytes,
                                       uint64_t* starts) noexcept nogil:
        # Also adds to the block's `starts` the cuts that need no look-up.
        cdef uint64_t masks[4]
        cdef uint64_t valid = first_bits(n_bytes - base) ^ (base == 0), tried, after_letter
        cdef uint8_t last = self.sets.flags[text[base - 1]] if base else 0
        match_sets(&self.sets, text + base, masks)
        tried = masks[TRIED] & valid
        if self.sets.n_sets > GLUED:
            tried &= ~(masks[GLUED] | following(masks, last, GLUED))
        if not self.byte_level:
            after_letter = following(masks, last, LETTER)
            if self.cuts_at_space:
                starts[0] |= after_letter & masks[SPACE] & valid
            # A space stays with its word, and nearly every two letters are a junction: no need to ask.
            tried &= ~(following(masks, last, SPACE) | after_letter & masks[LETTER])
        return tried & ~starts[0]

    cdef inline uint64_t junctions_among(self, const uint8_t* text, size_t base,
                                         uint64_t tried) noexcept nogil:
        cdef uint64_t joined = 0, hit
        cdef size_t bit, at
        while tried:
            bit = lowest_bit(tried)
            tried &= tried - 1
            at = base + bit
            hit = test_bit(self.whole, whole_bit(code_before(text, at), code_at(text + at)))
            if self.byte_level:
                hit |= test_bit(self.partial, partial_bit(text[at - 1], text[at], text[at + 1]))
            joined |= hit << bit
        return joined


cdef size_t text_of(const VocabularyView* view, uint32_t id, const uint8_t** text) except? 0:
    if id >= view.n_ids or view.entry_of_id[id] < 0:
        raise ValueError(f"id {id} is not in the vocabulary")
    cdef size_t entry = view.entry_of_id[id]
    text[0] = view.blob + view.bounds[entry]
    return view.bounds[entry + 1] - view.bounds[entry]
