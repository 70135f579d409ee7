"""The stages that cut fragments into smaller ones.

A pattern divides a fragment into matches and the gaps between them. Every behaviour of a split is then two
small tables (a `Rule`): which neighbours join into one word, and which are dropped.

    "a--b" at "-"          gap a   match -   match -   gap b
    removed                matches are dropped        ->  a  b
    merged_with_previous   a gap joins the next match ->  a-  -  b
    contiguous             a match joins a match      ->  a  --  b

These stages can do every split, and are what the markers are tested against. They pay for each word, so
a plan leaves its last splits to a marker where it can.
"""
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fasttok._core.common.bits cimport choose_simd, lowest_bit
from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.byte_sets cimport ByteSets, add_member, add_set, first_bits, match_sets
from fasttok._core.common.classes cimport ClassTable, class_of
from fasttok._core.common.finder cimport Finder
from fasttok._core.common.stage cimport NO_TOKEN, Sheet, Span, Splitter, add_fragment
from fasttok._core.common.utf8 cimport char_length, read_char, write_char

choose_simd()

cdef struct Rule:  # what becomes of the segments of a fragment: 1 is a match, 0 a gap between matches
    bint joins[2][2]  # by the left and the right segment
    bint drops[2]

cdef struct Word:  # the output fragment that is still growing
    size_t start
    bint last  # the kind of its last segment


cdef int read_rule(Rule* rule, joins, drops) except -1:
    for left in range(2):
        rule.drops[left] = drops[left]
        for right in range(2):
            rule.joins[left][right] = joins[left][right]
    return 0


cdef inline int end_word(Sheet* sheet, const Rule* rule, Word* word, size_t end) except -1 nogil:
    if not rule.drops[word.last]:
        add_fragment(sheet, word.start, end, NO_TOKEN)
    word.start = end
    return 0


cdef inline int begin_segment(Sheet* sheet, const Rule* rule, Word* word, size_t start,
                              bint is_match) except -1 nogil:
    if not rule.joins[word.last][is_match]:
        end_word(sheet, rule, word, start)
    word.last = is_match
    return 0


@cython.final
cdef class MatchSplitter(Splitter):
    """Splits at the matches of a pattern."""

    cdef Finder finder
    cdef Rule rule

    def __cinit__(self, Finder finder not None, joins, drops):
        self.finder = finder
        read_rule(&self.rule, joins, drops)

    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil:
        cdef Buffer* matches = &sheet.scratch[2]
        cdef Word word = Word(start, False)
        cdef size_t position = start, i
        cdef Span match
        matches.size = 0
        self.finder.find_all(sheet.text.data + start, end - start, matches, sheet.scratch)
        for i in range(matches.size // sizeof(Span)):
            match = (<const Span*>matches.data)[i]
            if start + match.start > position:
                begin_segment(sheet, &self.rule, &word, position, False)
            begin_segment(sheet, &self.rule, &word, start + match.start, True)
            position = start + match.end
        if position < end:
            begin_segment(sheet, &self.rule, &word, position, False)
        return end_word(sheet, &self.rule, &word, end)


@cython.final
cdef class ClassSplitter(Splitter):
    """Splits at each character whose class is not 0. Gaps must join gaps."""

    cdef ClassTable classes
    cdef Rule rule
    cdef ByteSets first_bytes  # of matches, so that most of a gap is skipped without decoding it

    def __cinit__(self, ClassTable classes not None, joins, drops):
        self.classes = classes
        read_rule(&self.rule, joins, drops)
        cdef uint8_t encoded[4]
        cdef uint32_t code
        for code in range(0x10000):
            if classes.view.basic[code]:
                write_char(encoded, code)
                add_member(&self.first_bytes, 0, encoded[0])
        add_set(&self.first_bytes, range(0xF0, 0x100))

    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil:
        cdef const uint8_t* text = sheet.text.data
        cdef Word word = Word(start, False)
        cdef uint32_t code
        cdef size_t block = start, at, length
        cdef uint64_t candidates
        while block < end:
            match_sets(&self.first_bytes, text + block, &candidates)
            candidates &= first_bits(end - block)
            while candidates:
                at = block + lowest_bit(candidates)
                candidates &= candidates - 1
                length = read_char(text + at, &code)
                if class_of(&self.classes.view, code):
                    if at > start:
                        begin_segment(sheet, &self.rule, &word, start, False)
                    begin_segment(sheet, &self.rule, &word, at, True)
                    start = at + length
            block += 64
        if start < end:
            begin_segment(sheet, &self.rule, &word, start, False)
        return end_word(sheet, &self.rule, &word, end)


@cython.final
cdef class ScriptSplitter(Splitter):
    """Splits where the class changes. Class 0 joins what is before it, and is dropped at the start."""

    cdef ClassTable scripts

    def __cinit__(self, ClassTable scripts not None):
        self.scripts = scripts

    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil:
        cdef size_t word_start = end, length
        cdef uint8_t last = 0, script
        cdef uint32_t code
        while start < end:
            length = read_char(sheet.text.data + start, &code)
            script = class_of(&self.scripts.view, code)
            if script != 0 and script != last:
                add_fragment(sheet, word_start, start, NO_TOKEN)
                word_start, last = start, script
            start += length
        return add_fragment(sheet, word_start, end, NO_TOKEN)


@cython.final
cdef class LengthSplitter(Splitter):
    """Splits after every `n_chars` characters."""

    cdef size_t n_chars

    def __cinit__(self, size_t n_chars):
        if n_chars == 0:
            raise ValueError("fragments cannot be empty")
        self.n_chars = n_chars

    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil:
        cdef size_t position = start, n_taken = 0
        while position < end:
            position += char_length(sheet.text.data[position])
            n_taken += 1
            if n_taken == self.n_chars:
                add_fragment(sheet, start, position, NO_TOKEN)
                start, n_taken = position, 0
        return add_fragment(sheet, start, end, NO_TOKEN)
