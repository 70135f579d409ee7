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

from fasttok._core.common.bits cimport set_bit
from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.byte_sets cimport first_bits
from fasttok._core.common.classes cimport ClassTable, class_of
from fasttok._core.common.codetable cimport CodeTable, Hit, Scan, find_candidates, next_hit, open_scan
from fasttok._core.common.finder cimport Finder
from fasttok._core.common.stage cimport NO_TOKEN, Marker, Sheet, Span, Splitter, add_fragment
from fasttok._core.common.utf8 cimport char_length, read_char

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
cdef class MatchMarker(Marker):
    """A `MatchSplitter` that drops nothing, as a marker: for a pattern that fits no `TableMarker`.

    `later`, or None, does the splits after it, and must have been made for given cuts.
    """

    cdef Finder finder
    cdef Marker later
    cdef Rule rule

    def __cinit__(self, Finder finder not None, joins, Marker later):
        self.finder, self.later = finder, later
        read_rule(&self.rule, joins, (False, False))

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        cdef Buffer* matches = &scratch[2]
        cdef const Span* spans
        cdef size_t position = 0, i
        cdef bint last = False
        matches.size = 0
        self.finder.find_all(text, n_bytes, matches, scratch)
        spans = <const Span*>matches.data
        for i in range(matches.size // sizeof(Span)):
            if spans[i].start > position:
                self.mark_between(starts, position, last, False)
                last = False
            self.mark_between(starts, spans[i].start, last, True)
            position, last = spans[i].end, True
        self.mark_between(starts, position, last, False)
        starts[n_bytes // 64] &= first_bits(n_bytes % 64)
        return 0 if self.later is None else self.later.mark(text, n_bytes, starts, scratch)

    cdef inline void mark_between(self, uint64_t* starts, size_t position, bint left,
                                  bint right) noexcept nogil:
        if not self.rule.joins[left][right]:
            set_bit(starts, position)


@cython.final
cdef class ClassSplitter(Splitter):
    """Splits at each character of a set. Gaps must join gaps."""

    cdef CodeTable table
    cdef Rule rule

    def __cinit__(self, characters, joins, drops):
        self.table = CodeTable()
        self.table.fill_set(characters, 1)
        read_rule(&self.rule, joins, drops)

    cdef int run(self, Sheet* sheet) except -1 nogil:
        if find_candidates(&self.table.view, &sheet.text, sheet.scratch) or self.rule.drops[False]:
            Splitter.run(self, sheet)
        return 0

    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil:
        cdef Scan scan = open_scan(&self.table.view, sheet.text.data, sheet.scratch, start, end)
        cdef Word word = Word(start, False)
        cdef Hit hit
        while next_hit(&scan, &hit):
            if hit.start > start:
                begin_segment(sheet, &self.rule, &word, start, False)
            begin_segment(sheet, &self.rule, &word, hit.start, True)
            start = hit.end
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
