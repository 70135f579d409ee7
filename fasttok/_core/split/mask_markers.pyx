"""The split patterns in widest use, as arithmetic on masks of 64 characters.

A regex engine finds one word, then the next, and mispredicts a branch at nearly each. But in these patterns
a character and its near neighbours tell whether a word starts there. So keep one bit per character for
each class, and decide 64 characters with each operation. For GPT-2, a word starts where the class changes,
unless a space is before it:

    text                      H i _ y o u 2 !      _ is a space
    letter                    1 1 0 1 1 1 0 0
    changes                   1 0 1 1 0 0 1 1
    after(space)              0 0 0 1 0 0 0 0
    changes & ~after(space)   1 0 1 0 0 0 1 1      ->  "Hi"  " you"  "2"  "!"

Earlier characters are lower bits, so `after` is a shift to the left.

- A rule about a whole run, such as "the newlines after punctuation", is an addition: the carry runs through
  the run. See `runs_from`.
- A rule that looks far ahead, such as "the last newline of this white space", is guessed, and the guess is
  taken back when a later character disproves it.
- What is rare, such as a contraction, is mended by a loop over the few bits where it may be.

`_compile/patterns/families.py` holds the patterns and the classes. Each kernel is tested against the
general splitter, which runs the pattern itself.
"""
cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

from fasttok._core.common.bits cimport lowest_bit, unlikely
from fasttok._core.common.buffer cimport Buffer
from fasttok._core.split.class_marker cimport ClassMarker, bit_planes, prepare_split

prepare_split()

cdef enum:
    # A class is at most one of the first three bits, refined by the other three.
    LETTER = 1
    DIGIT = 2
    WHITE = 4
    A = 8
    B = 16
    C = 32
    SPACE = WHITE | A
    NEWLINE = WHITE | B
    UPPER = LETTER | A     # only for O200kMarker, as are the next two
    CASELESS = LETTER | B
    MARK = LETTER | A | B
    # The top three bits tell the letters of contractions apart.
    SPELLING = 7 * C
    DMST = 1 * C
    RV = 2 * C
    E = 3 * C
    L = 4 * C

    N_PLANES = 6
    BATCH_BLOCKS = 32

FLAGS = {
    "letter": LETTER, "digit": DIGIT, "white": WHITE, "space": SPACE, "newline": NEWLINE,
    "apostrophe": A, "dmst": DMST, "rv": RV, "e": E, "l": L,
    "upper": UPPER, "caseless": CASELESS, "mark": MARK, "slash": B,
    "ascii": A, "sign": B, "cjk": C,
}

cdef struct Block:  # one plane for each bit of the classes
    uint64_t letter, digit, white, a, b, c

cdef struct Masks:  # what the rules derive from a block; the next block needs their last bits
    uint64_t letter, digit, white, space
    uint64_t blank        # white space other than newlines
    uint64_t sign         # what the pattern takes as a run of punctuation
    uint64_t sign_start
    uint64_t digit_start
    uint64_t sign_tail    # newlines that belong to the signs before them
    uint64_t line_end     # all other newlines
    uint64_t indent       # blanks after those
    uint64_t cjk, stray, tag  # see DeepSeekMarker

cdef struct Cases:  # what O200kMarker carries from one block to the next
    uint64_t lowered      # letters from a small one up to the next capital
    uint64_t caseless     # the other caseless letters
    uint64_t suffix       # the bits of a contraction that reach into the next block
    size_t suffix_end     # the index of the character after the last contraction


cdef inline uint64_t after(uint64_t mask, uint64_t last) noexcept nogil:
    # The characters that follow one of `mask`; `last` is the same mask in the block before.
    return mask << 1 | last >> 63


cdef inline uint64_t runs_from(uint64_t seeds, uint64_t mask) noexcept nogil:
    # The runs of `mask`, each from its first seed on. Adding a seed carries through its run and clears it.
    return mask & (~(mask + (seeds & mask)) | seeds)


cdef inline void mark_before(uint64_t* word, uint64_t mask) noexcept nogil:
    word[0] |= mask >> 1
    (word - 1)[0] |= mask << 63


cdef inline void flip(uint64_t* word, size_t index, uint64_t bit) noexcept nogil:
    word[index >> 6] ^= bit << (index & 63)


cdef inline size_t contraction_length(const uint8_t* apostrophe) noexcept nogil:
    # 's|'t|'re|'ve|'m|'ll|'d, or 0.
    cdef uint8_t first = apostrophe[1] & SPELLING, second = apostrophe[2] & SPELLING
    if first == DMST:
        return 2
    return 3 if first == RV and second == E or first == L and second == L else 0


cdef inline void mend_contractions(const uint8_t* kinds, uint64_t* word, uint64_t apostrophes,
                                   bint cut_after_apostrophe) noexcept nogil:
    # Flips bits up to three characters on, so the next block must XOR its marks in.
    cdef size_t i, length
    while apostrophes:
        i = lowest_bit(apostrophes)
        apostrophes &= apostrophes - 1
        length = contraction_length(kinds + i)
        if length:
            flip(word, i + 1, cut_after_apostrophe)
            flip(word, i + length, kinds[i + length] & LETTER)


cdef inline uint64_t digit_triples(Masks* now, const Masks* last) noexcept nogil:
    # \p{N}{1,3}
    cdef uint64_t second = now.digit & after(now.digit, last.digit)
    cdef uint64_t third = second & (now.digit << 2 | last.digit >> 62)
    cdef uint64_t starts = now.digit & ~second | third & last.digit_start >> 61
    now.digit_start = starts
    starts = starts << 3 & third
    while starts:
        now.digit_start |= starts
        starts = starts << 3 & third
    return now.digit_start


cdef void unmark_indents(const uint8_t* kinds, uint64_t* word, uint64_t newlines) noexcept nogil:
    # Each of `newlines` ends blanks that were taken for the indent of a line, but are a blank line.
    cdef Py_ssize_t i
    while newlines:
        i = lowest_bit(newlines)
        newlines &= newlines - 1
        while kinds[i - 1] != NEWLINE:
            i -= 1
        word[i >> 6] &= ~(<uint64_t>1 << (i & 63))


cdef inline void sort_newlines(Masks* now, const Masks* last) noexcept nogil:
    # [\r\n]* after signs.
    cdef uint64_t newline = now.white & ~now.blank
    now.sign_tail = runs_from(after(now.sign & ~now.cjk, last.sign & ~last.cjk | last.sign_tail), newline)
    now.line_end = newline & ~now.sign_tail


cdef inline void mark_white(const uint8_t* kinds, uint64_t* word, Masks* now,
                            const Masks* last) noexcept nogil:
    # \s*[\r\n]+|\s+. Each newline is taken for the last of its run of white space, until another comes.
    cdef uint64_t indent_start = now.blank & after(now.line_end, last.line_end)
    cdef uint64_t free = now.blank | now.line_end
    now.indent = runs_from(indent_start | last.indent >> 63, now.blank)
    word[0] |= free & ~after(free, last.blank | last.line_end) | indent_start
    cdef uint64_t later_newlines = now.line_end & after(now.indent, last.indent)
    if unlikely(later_newlines):
        unmark_indents(kinds, word, later_newlines)


cdef inline uint64_t lone_letters(const Masks* now, const Masks* last) noexcept nogil:
    # [^\r\n\p{L}\p{N}]?\p{L}+: the first letters of runs that no blank or sign leads.
    return now.letter & ~after(now.letter | now.blank | now.sign_start,
                               last.letter | last.blank | last.sign_start)


cdef inline uint64_t sign_starts(const Masks* now, const Masks* last) noexcept nogil:
    # A run of signs takes the space before it.
    return now.sign & ~after(now.sign | now.space, last.sign | last.space)


cdef inline Masks basic_masks(const Block* block) noexcept nogil:
    cdef Masks masks
    memset(&masks, 0, sizeof(Masks))
    masks.letter, masks.digit, masks.white = block.letter, block.digit, block.white
    masks.space = block.white & block.a
    masks.blank = block.white & ~block.b
    masks.sign = ~(block.letter | block.digit | block.white)
    return masks


cdef inline const Block* block_at(const uint8_t* kinds, size_t k, size_t n_blocks,
                                  Block* batch) noexcept nogil:
    # Call with k = 0, 1, 2... Vector code cannot be inlined here, so it fills a batch at a time.
    if k % BATCH_BLOCKS == 0:
        bit_planes(kinds + 64 * k, min(<size_t>BATCH_BLOCKS, n_blocks - k), N_PLANES, <uint64_t*>batch)
    return batch + k % BATCH_BLOCKS


cdef inline size_t begin(uint8_t* kinds, size_t n_chars, uint8_t filler, Masks* last) noexcept nogil:
    # Return the number of blocks. White space as filler acts like the end of the text.
    memset(kinds + n_chars, filler, 64)
    memset(last, 0, sizeof(Masks))
    return n_chars // 64 + 1


@cython.final
cdef class Gpt2Marker(ClassMarker):
    """Contractions; runs of letters, digits or signs, each after an optional space; white space."""

    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil:
        cdef Block batch[BATCH_BLOCKS]
        cdef const Block* block
        cdef Masks now, last
        cdef uint64_t changes, starts
        cdef size_t n_blocks = begin(kinds, n_chars, WHITE, &last), k
        for k in range(n_blocks):
            block = block_at(kinds, k, n_blocks, batch)
            now = basic_masks(block)
            changes = (now.letter ^ after(now.letter, last.letter) | now.digit ^ after(now.digit, last.digit)
                       | now.white ^ after(now.white, last.white) | (k == 0))
            starts = changes & ~after(now.space, last.space)
            marks[k] ^= starts
            mark_before(marks + k, changes & after(now.white, last.white))
            mend_contractions(kinds + 64 * k, marks + k, starts & now.sign & block.a, True)
            last = now
        return 0


@cython.final
cdef class Llama3Marker(ClassMarker):
    """As GPT-2, but any blank or sign may lead letters, digits go in groups, and newlines end a word."""

    cdef bint single_digits
    cdef uint8_t filler

    def __cinit__(self, classes, bint single_digits, bint whole_final_white):
        self.single_digits = single_digits
        # For \s+$: before one more newline, all the white space at the end is one word.
        self.filler = NEWLINE if whole_final_white else WHITE

    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil:
        cdef Block batch[BATCH_BLOCKS]
        cdef const Block* block
        cdef Masks now, last
        cdef size_t n_blocks = begin(kinds, n_chars, self.filler, &last), k
        for k in range(n_blocks):
            block = block_at(kinds, k, n_blocks, batch)
            now = basic_masks(block)
            now.sign_start = sign_starts(&now, &last)
            marks[k] ^= now.sign_start | lone_letters(&now, &last)
            marks[k] |= now.digit if self.single_digits else digit_triples(&now, &last)
            sort_newlines(&now, &last)
            mark_white(kinds + 64 * k, marks + k, &now, &last)
            mark_before(marks + k, ~now.white & after(now.blank, last.blank))
            mend_contractions(kinds + 64 * k, marks + k, now.sign_start & block.a, False)
            last = now
        return 0


cdef inline void sort_signs(const Block* block, Masks* now, const Masks* last) noexcept nogil:
    # " ?[^\s\p{L}\p{N}]+[\r\n/]*" where a combining mark is a letter, unless such a run reaches it first.
    # Which marks those are and where the tails lie depend on each other, but only from left to right: so
    # start from none, and repeat until nothing changes. One round is nearly always enough.
    cdef uint64_t newline = now.white & ~now.blank, signs = now.sign, slash = signs & block.b
    cdef uint64_t combining = block.letter & block.a & block.b, taken = 0, reached, seeds
    while True:
        seeds = after(signs | taken, last.sign) & newline | last.sign_tail >> 63
        now.sign_tail = runs_from(seeds, newline | slash)
        now.sign = signs & ~now.sign_tail | taken
        now.sign_start = sign_starts(now, last)
        if not combining:
            break
        seeds = now.sign & ~now.sign_start & ~taken | (last.sign & ~last.sign_start) >> 63
        reached = runs_from(seeds, now.sign | combining) & combining
        if reached == taken:
            break
        taken = reached
    now.letter &= ~taken
    now.line_end = newline & ~now.sign_tail


cdef inline uint64_t find_suffixes(const uint8_t* kinds, size_t base, uint64_t apostrophes,
                                   Cases* cases) noexcept nogil:
    # The characters of the contractions that end words. `apostrophes` each follow a letter.
    cdef uint64_t suffixes = cases.suffix, bits
    cdef size_t i, length
    cases.suffix = 0
    while apostrophes:
        i = lowest_bit(apostrophes)
        apostrophes &= apostrophes - 1
        length = contraction_length(kinds + base + i)
        if length and base + i != cases.suffix_end:  # A word takes only one.
            bits = (1 << length) - 1
            suffixes |= bits << i
            cases.suffix, cases.suffix_end = bits >> 1 >> (63 - i), base + i + length
    return suffixes


cdef inline uint64_t case_changes(const uint8_t* kinds, const Block* block, uint64_t letter,
                                  Cases* cases) noexcept nogil:
    # [upper or caseless]*[small or caseless]+ ends at a capital, once a small letter has come. With none, it
    # runs on through the capitals, and backs up to the last caseless letter if no other letter follows them.
    cdef uint64_t upper = letter & block.a & ~block.b, rest = letter & ~upper
    cdef uint64_t lowered = runs_from(rest & ~block.b | cases.lowered >> 63, rest)
    cdef uint64_t starts = upper & after(lowered, cases.lowered)
    cdef uint64_t unsure = upper & after(rest & ~lowered, cases.caseless)
    cdef size_t i, end
    cases.lowered, cases.caseless = lowered, rest & ~lowered
    while unlikely(unsure):
        i = end = lowest_bit(unsure)
        unsure &= unsure - 1
        while kinds[end] & MARK == UPPER:
            end += 1
        starts |= <uint64_t>(not kinds[end] & LETTER) << i
    return starts


@cython.final
cdef class O200kMarker(ClassMarker):
    """As Llama 3, but "camelCase" is two words, and a contraction stays on its word.

    Tekken is the same with single digits, and with classes that know no apostrophe.
    """

    cdef bint single_digits

    def __cinit__(self, classes, bint single_digits):
        self.single_digits = single_digits

    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil:
        cdef Block batch[BATCH_BLOCKS]
        cdef const Block* block
        cdef Masks now, last
        cdef Cases cases = Cases(0, 0, 0, 0)
        cdef uint64_t apostrophes, suffixes
        cdef size_t n_blocks = begin(kinds, n_chars, WHITE, &last), k
        for k in range(n_blocks):
            block = block_at(kinds, k, n_blocks, batch)
            now = basic_masks(block)
            sort_signs(block, &now, &last)
            apostrophes = now.sign_start & block.a & after(now.letter, last.letter)
            # A contraction is now in no class: it starts no word, and what follows it starts one.
            suffixes = find_suffixes(kinds, 64 * k, apostrophes, &cases)
            now.letter &= ~suffixes
            now.sign_start &= ~suffixes
            marks[k] = (now.sign_start | lone_letters(&now, &last)
                        | case_changes(kinds + 64 * k, block, now.letter, &cases))
            marks[k] |= now.digit if self.single_digits else digit_triples(&now, &last)
            mark_white(kinds + 64 * k, marks + k, &now, &last)
            mark_before(marks + k, ~now.white & after(now.blank, last.blank))
            last = now
        return 0


@cython.final
cdef class DeepSeekMarker(ClassMarker):
    """Three splits in one: groups of digits, runs of Han and kana, and a pattern like Llama 3's.

    Marks count as letters. A `tag` is the ASCII letters after a lone ASCII sign, which are one word with
    it. A `stray`, such as a control character, is in no class of the pattern, but may lead letters.
    """

    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil:
        cdef Block batch[BATCH_BLOCKS]
        cdef const Block* block
        cdef Masks now, last
        cdef uint64_t edges, lone_signs, last_lone_signs = 0, after_stray, joined
        cdef size_t n_blocks = begin(kinds, n_chars, WHITE, &last), k
        for k in range(n_blocks):
            block = block_at(kinds, k, n_blocks, batch)
            now = basic_masks(block)
            now.cjk, now.stray = block.c, now.sign & ~block.b
            now.sign &= block.b
            edges = now.cjk ^ after(now.cjk, last.cjk)
            now.sign_start = sign_starts(&now, &last)
            lone_signs = (now.sign_start | now.sign & edges) & block.a
            now.tag = runs_from(after(lone_signs, last_lone_signs | last.tag), now.letter & block.a)
            after_stray = after(now.stray, last.stray)
            joined = now.tag | after_stray | after(now.letter & ~now.tag | now.blank,
                                                   last.letter & ~last.tag | last.blank)
            marks[k] = (edges | now.sign_start | now.letter & ~joined | now.stray & ~after_stray
                        | digit_triples(&now, &last))
            mark_before(marks + k, now.letter & after_stray & ~edges)
            sort_newlines(&now, &last)
            mark_white(kinds + 64 * k, marks + k, &now, &last)
            # Before digits and CJK, blanks are at the end of their fragment, and stay together.
            mark_before(marks + k, ~(now.white | now.digit | now.cjk) & after(now.blank, last.blank))
            last, last_lone_signs = now, lone_signs
        return 0
