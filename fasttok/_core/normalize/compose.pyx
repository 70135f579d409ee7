"""The four Unicode normal forms, which give one spelling to characters that can be written in several ways.

Unicode's annex 15 has three steps: take each character apart; sort each run of marks by their combining
class; and, for NFC and NFKC, put together again what can be.

    text        é  (dot below)
    decompose   e  (acute, class 230)  (dot below, class 220)
    reorder     e  (dot below)  (acute)                          this is NFD
    compose     ẹ  (acute)                                       this is NFC

- Nearly all text is in the form already. One table tells the characters that may change or move, and only
  the stretch around such a character goes through the steps. Marks that are in order are passed over.
- Hangul's 11,172 syllables are taken apart and put together by arithmetic, and need no table.
- A long run of marks is sorted by counting, so that no text takes quadratic time.
"""
cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttok._core.common.buffer cimport Array, Buffer, as_array, claim, reuse
from fasttok._core.common.codetable cimport (
    N_CODES, CodeTable, CodeView, Hit, next_hit, skip_to, value_at, value_of,
)
from fasttok._core.common.utf8 cimport char_length, char_start, read_char, write_char
from fasttok._core.normalize.rewrite cimport Change, Editor, Rewriter, add_change, apply_changes, remove

cdef enum:
    # Bits of the quick table, `triggers`. A character with none stays, and nothing after it affects what
    # is before it.
    COMBINING_CLASS = 0xFF
    CHANGES = 1 << 8      # never stands in this normal form
    JOINS_BACK = 1 << 9   # may compose with an earlier character

    SHORT_RUN = 32        # of marks; a longer one is sorted by counting

    # Hangul syllables are composed by arithmetic, from a leading, a vowel and perhaps a trailing letter.
    SYLLABLE_BASE = 0xAC00
    LEADING_BASE = 0x1100
    VOWEL_BASE = 0x1161
    TRAILING_BASE = 0x11A7  # stands for no trailing letter
    N_LEADING = 19
    N_VOWELS = 21
    N_TRAILING = 28
    N_SYLLABLES = N_LEADING * N_VOWELS * N_TRAILING


cdef inline bint is_scalar(uint32_t code) noexcept nogil:
    return code < N_CODES and not 0xD800 <= code < 0xE000


cdef inline uint32_t leading_of(uint32_t syllable) noexcept nogil:
    return LEADING_BASE + syllable // (N_VOWELS * N_TRAILING)


cdef inline uint32_t vowel_of(uint32_t syllable) noexcept nogil:
    return VOWEL_BASE + syllable // N_TRAILING % N_VOWELS


cdef inline uint32_t class_of(const CodeView* quick, uint32_t code) noexcept nogil:
    return value_of(quick, code) & COMBINING_CLASS


cdef int sort_marks(const CodeView* quick, Change* marks, size_t n_marks, Buffer* scratch) except -1 nogil:
    """Sort by combining class, and keep the order within one."""
    cdef size_t places[257]
    cdef size_t i, j
    cdef Change* unsorted
    if n_marks <= SHORT_RUN:
        for i in range(1, n_marks):
            j = i
            while j and class_of(quick, marks[j - 1].code) > class_of(quick, marks[j].code):
                marks[j - 1], marks[j] = marks[j], marks[j - 1]
                j -= 1
        return 0
    unsorted = <Change*>reuse(scratch, n_marks * sizeof(Change))
    memcpy(unsorted, marks, scratch.size)
    memset(places, 0, sizeof(places))
    for i in range(n_marks):
        places[class_of(quick, marks[i].code) + 1] += 1
    for i in range(256):
        places[i + 1] += places[i]
    for i in range(n_marks):
        j = class_of(quick, unsorted[i].code)
        marks[places[j]] = unsorted[i]
        places[j] += 1
    return 0


cdef int reorder(const CodeView* quick, Buffer* changes, Buffer* scratch) except -1 nogil:
    cdef Change* items = <Change*>changes.data
    cdef size_t n_items = changes.size // sizeof(Change), run_start = 0, i
    for i in range(n_items + 1):
        if i == n_items or class_of(quick, items[i].code) == 0:
            if i - run_start > 1:
                sort_marks(quick, items + run_start, i - run_start, scratch)
            run_start = i + 1
    return 0


cdef inline int write_letters(Editor* editor, const Hit* hit) except -1 nogil:
    """If the hit is a Hangul syllable, take it apart and return 1. No mark can move past its letters."""
    cdef uint32_t code
    read_char(editor.text + hit.start, &code)
    cdef uint32_t syllable = code - SYLLABLE_BASE
    if syllable >= N_SYLLABLES:
        return 0
    remove(editor, hit.start, hit.end)
    cdef uint8_t* out = <uint8_t*>claim(&editor.sheet.next_text, 9 if syllable % N_TRAILING else 6)
    write_char(out, leading_of(syllable))
    write_char(out + 3, vowel_of(syllable))
    write_char(out + 6, TRAILING_BASE + syllable % N_TRAILING)  # into the padding, if there is none
    return 1


@cython.final
cdef class Composer(Rewriter):
    """Decomposes, reorders and, if there are `pairs`, composes.

    `marks` has rows of a code point and its combining class. `pairs` is sorted, and has the first,
    the second and the composed character in 21 bits each.
    """

    cdef CodeTable parts  # code point -> its place in `targets` << 8 | their number
    cdef Array targets, pairs

    def __cinit__(self, codes, bounds, targets, marks, pairs, changing, joining):
        cdef Array classes = as_array(marks, "int32")
        cdef const uint32_t* rows = <const uint32_t*>classes.data
        cdef size_t i
        self.triggers, self.parts = CodeTable(), CodeTable()
        self.targets, self.pairs = as_array(targets, "int32"), as_array(pairs, "uint64")
        for i in range(self.targets.size):
            if not is_scalar((<const uint32_t*>self.targets.data)[i]):
                raise ValueError(f"target {i} is not a character")
        for i in range(self.pairs.size):
            if not is_scalar((<const uint64_t*>self.pairs.data)[i] & 0x1FFFFF):
                raise ValueError(f"pair {i} does not compose to a character")
        self.index_parts(as_array(codes, "int32"), as_array(bounds, "int32"))
        self.triggers.fill_set(changing, CHANGES)
        self.triggers.fill_set(joining, JOINS_BACK)
        for i in range(classes.size // 2):
            self.triggers.add_bits(rows[2 * i], rows[2 * i + 1] & COMBINING_CLASS)

    cdef int index_parts(self, Array codes, Array bounds) except -1:
        cdef const uint32_t* edge = <const uint32_t*>bounds.data
        cdef size_t i
        if bounds.size != codes.size + 1 or self.targets.size >> 24:
            raise ValueError("the bounds do not fit the characters and their parts")
        for i in range(codes.size):
            if not edge[i] < edge[i + 1] <= min(self.targets.size, <size_t>edge[i] + 0xFF):
                raise ValueError(f"decomposition {i} is out of bounds")
            self.parts.add_bits((<const uint32_t*>codes.data)[i], edge[i] << 8 | (edge[i + 1] - edge[i]))
        return 0

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef const CodeView* quick = &self.triggers.view
        cdef Hit hit, mark = Hit(0, 0, 0)
        cdef size_t settled = start
        while next_hit(&editor.scan, &hit):
            if hit.value <= COMBINING_CLASS and (hit.start != mark.end or mark.value <= hit.value):
                mark = hit
                continue
            if not (self.pairs.size or editor.sheet.has_spans) and write_letters(editor, &hit):
                settled = hit.end
                continue
            while hit.start > settled and value_at(quick, editor.text + hit.start):
                hit.start = char_start(editor.text, hit.start - 1)
            while hit.end < end and value_at(quick, editor.text + hit.end):
                hit.end += char_length(editor.text[hit.end])
            self.normalize(editor, hit.start, hit.end)
            settled = hit.end
            skip_to(&editor.scan, settled)
        return 0

    cdef int normalize(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef Buffer* changes = &editor.sheet.scratch[0]
        cdef size_t position = start
        cdef uint32_t code
        changes.size = 0
        while position < end:
            position += read_char(editor.text + position, &code)
            self.decompose(code, changes)
        reorder(&self.triggers.view, changes, &editor.sheet.scratch[1])
        if self.pairs.size:
            self.compose(changes)
        return apply_changes(editor, start, end, changes)

    cdef inline int decompose(self, uint32_t code, Buffer* changes) except -1 nogil:
        cdef uint32_t syllable = code - SYLLABLE_BASE, entry, i
        if syllable < N_SYLLABLES:
            add_change(changes, leading_of(syllable), 0)
            add_change(changes, vowel_of(syllable), 1)
            if syllable % N_TRAILING:
                add_change(changes, TRAILING_BASE + syllable % N_TRAILING, 1)
            return 0
        entry = value_of(&self.parts.view, code)
        if entry == 0:
            return add_change(changes, code, 0)
        for i in range(entry & 0xFF):
            add_change(changes, (<const uint32_t*>self.targets.data)[(entry >> 8) + i], i > 0)
        return 0

    cdef void compose(self, Buffer* changes) noexcept nogil:
        cdef Change* items = <Change*>changes.data
        cdef Change* starter = NULL
        cdef size_t n_kept = 0, i
        cdef int blocking = -1, combining_class  # the class of the last character kept since the starter
        cdef uint32_t value, composed
        for i in range(changes.size // sizeof(Change)):
            value = value_of(&self.triggers.view, items[i].code)
            combining_class = value & COMBINING_CLASS
            if value & JOINS_BACK and starter != NULL and blocking < combining_class:
                composed = self.composite(starter.code, items[i].code)
                if composed:
                    starter[0] = Change(composed, starter.growth + items[i].growth - 1)
                    continue
            items[n_kept] = items[i]
            blocking = combining_class
            if combining_class == 0:
                starter, blocking = items + n_kept, -1
            n_kept += 1
        changes.size = n_kept * sizeof(Change)

    cdef uint32_t composite(self, uint32_t first, uint32_t second) noexcept nogil:
        """Return the character that the two compose to, or 0."""
        cdef uint32_t leading = first - LEADING_BASE, vowel = second - VOWEL_BASE
        cdef uint32_t syllable = first - SYLLABLE_BASE, trailing = second - TRAILING_BASE
        if leading < N_LEADING and vowel < N_VOWELS:
            return SYLLABLE_BASE + (leading * N_VOWELS + vowel) * N_TRAILING
        if syllable < N_SYLLABLES and syllable % N_TRAILING == 0 and 0 < trailing < N_TRAILING:
            return first + trailing
        cdef const uint64_t* pairs = <const uint64_t*>self.pairs.data
        cdef uint64_t key = <uint64_t>first << 21 | second
        cdef size_t n_left = self.pairs.size, half
        while n_left > 1:
            half = n_left // 2
            pairs += half if pairs[half] >> 21 <= key else 0
            n_left -= half
        return pairs[0] & 0x1FFFFF if pairs[0] >> 21 == key else 0
