"""The two ways to apply a character map: SentencePiece's own, and that of `tokenizers`.

SentencePiece applies the longest rule at each place. `tokenizers` cuts the text into graphemes, and replaces
a short one whole, by the rule for its *shortest* prefix. The two differ, and each has its users:

    rules   ª -> a    ª + acute -> á
    "ª" + acute   ->  á   by LongestMapper
                  ->  a   by GraphemeMapper, which loses the accent

Walking the trie from every character, or finding every grapheme, would be slow. But a rule is one character,
or has a second one. So only characters that are a rule, or stand later than first in one, need a look; the
letters that start "e + accent" and the like do not. A grapheme is found only around such a character.
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcmp

from fasttok._core.common.buffer cimport Array, Buffer, OwnedBuffer, as_array
from fasttok._core.common.codetable cimport CodeTable, CodeView, Hit, next_hit, skip_to, value_at, value_of
from fasttok._core.common.stage cimport Span, check_growth
from fasttok._core.common.trie cimport Trie, match_longest
from fasttok._core.common.utf8 cimport append_str, char_length, char_start, is_continuation, read_char
from fasttok._core.normalize.charsmap cimport CharsMap, Rule, find_rule
from fasttok._core.normalize.rewrite cimport (
    Change, Editor, Rewriter, add_change, apply_changes, insert, remove,
)

cdef enum:
    # Why a character needs a look.
    IS_RULE = 1
    FOLLOWS = 2
    OPENS_SYMBOL = 4
    IS_SPACE = 8

    # What a character is to the rules for extended graphemes (Unicode's annex 29).
    CONTROL = 1 << 0
    ATTACHES = 1 << 1         # Extend, ZWJ and SpacingMark
    PREPENDS = 1 << 2
    PICTOGRAPH = 1 << 3
    EXTENDS_EMOJI = 1 << 4
    CONSONANT = 1 << 5
    LINKER = 1 << 6
    EXTENDS_CONJUNCT = 1 << 7  # linkers too
    LEADING = 1 << 8           # Hangul
    VOWEL = 1 << 9
    TRAILING = 1 << 10
    SYLLABLE = 1 << 11

    JOINER = 0x200D
    LONG_GRAPHEME = 6          # from this many bytes on, `tokenizers` maps each character alone

GRAPHEME_KINDS = {
    "control": CONTROL, "attaches": ATTACHES, "prepends": PREPENDS, "pictograph": PICTOGRAPH,
    "extends_emoji": EXTENDS_EMOJI, "consonant": CONSONANT, "linker": LINKER,
    "extends_conjunct": EXTENDS_CONJUNCT, "leading": LEADING, "vowel": VOWEL, "trailing": TRAILING,
    "syllable": SYLLABLE,
}


cdef int flag_codes(CodeTable table, object codes, uint32_t flag) except -1:
    cdef Array array = as_array(codes, "int32")
    cdef size_t i
    for i in range(array.size):
        table.add_bits((<const uint32_t*>array.data)[i], flag)
    return 0


cdef CodeTable flag_rules(CharsMap charsmap):
    cdef CodeTable table = CodeTable()
    flag_codes(table, charsmap.singles[:, 0], IS_RULE)
    flag_codes(table, charsmap.followers, FOLLOWS)
    return table


cdef bint run_follows(const CodeView* kinds, const uint8_t* text, size_t start, size_t position,
                      uint32_t head, uint32_t run, uint32_t needed) noexcept nogil:
    """Tell whether a `head` and then a run that holds the `needed` kinds end at `position`."""
    cdef uint32_t kind
    while position > start:
        position = char_start(text, position - 1)
        kind = value_at(kinds, text + position)
        if not kind & run:
            return kind & head and not needed
        needed &= ~kind
    return False


cdef bint joins(const CodeView* kinds, const uint8_t* text, size_t start, size_t position) noexcept nogil:
    """Tell whether the characters on both sides of `position` are in one grapheme.

    Flags are left out: whether two regional indicators pair up, no grapheme with one is short.
    """
    cdef size_t previous = char_start(text, position - 1)
    cdef uint32_t left, right
    read_char(text + previous, &left)
    read_char(text + position, &right)
    cdef uint32_t before = value_of(kinds, left), after = value_of(kinds, right)
    if (before | after) & CONTROL:
        return left == ord("\r") and right == ord("\n")
    if after & ATTACHES or before & PREPENDS:
        return True
    if before & LEADING:
        return after & (LEADING | VOWEL | SYLLABLE) != 0
    if after & VOWEL:
        return before & VOWEL or (before & SYLLABLE and (left - 0xAC00) % 28 == 0)
    if after & TRAILING:
        return before & (VOWEL | TRAILING | SYLLABLE) != 0
    if after & CONSONANT:
        return run_follows(kinds, text, start, position, CONSONANT, EXTENDS_CONJUNCT, LINKER)
    if after & PICTOGRAPH and left == JOINER:
        return run_follows(kinds, text, start, previous, PICTOGRAPH, EXTENDS_EMOJI, 0)
    return False


cdef Py_ssize_t add_characters(Buffer* changes, const uint8_t* text, size_t n_bytes) except -1 nogil:
    cdef size_t position = 0
    cdef Py_ssize_t n_chars = 0
    cdef uint32_t code
    while position < n_bytes:
        position += read_char(text + position, &code)
        add_change(changes, code, 0)
        n_chars += 1
    return n_chars


cdef int add_rule(Buffer* changes, const uint8_t* old, size_t n_old_bytes, const Rule* rule) except -1 nogil:
    cdef Py_ssize_t growth = add_characters(changes, rule.replacement, rule.n_bytes), i
    cdef Change* end = <Change*>(changes.data + changes.size)
    for i in range(<Py_ssize_t>n_old_bytes):
        growth -= not is_continuation(old[i])
    for i in range(growth):
        (end - 1 - i).growth = 1
    # A loss at the very start is recorded nowhere, which shifts all later spans, as in `tokenizers`.
    if growth < 0 and changes.size:
        (end - 1).growth += growth
    return 0


@cython.final
cdef class GraphemeMapper(Rewriter):
    """Replaces a short grapheme whole, by the rule for its shortest prefix, and else each character."""

    cdef CharsMap charsmap
    cdef CodeTable kinds

    def __cinit__(self, CharsMap charsmap not None, edges, kinds):
        """The characters from `edges[i]` up to `edges[i + 1]` have the GRAPHEME_KINDS in `kinds[i]`."""
        self.charsmap, self.triggers, self.kinds = charsmap, flag_rules(charsmap), CodeTable()
        for start, end, kind in zip(edges, edges[1:], kinds):
            if kind:
                self.kinds.fill(start, end, kind)

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef Buffer* changes = &editor.sheet.scratch[0]
        cdef size_t listed = start
        cdef Hit hit
        cdef Rule rule
        changes.size = 0
        while next_hit(&editor.scan, &hit):
            rule = self.rule_for(editor.text, start, end, &hit)
            if not rule.n_matched:
                continue
            skip_to(&editor.scan, hit.end)
            if editor.sheet.has_spans:
                add_characters(changes, editor.text + listed, hit.start - listed)
                add_rule(changes, editor.text + hit.start, hit.end - hit.start, &rule)
                check_growth(editor.sheet, editor.sheet.next_text.size + changes.size // sizeof(Change))
                listed = hit.end
            else:
                remove(editor, hit.start, hit.end)
                insert(editor, rule.replacement, rule.n_bytes, hit.start)
        if listed > start:
            add_characters(changes, editor.text + listed, end - listed)
            apply_changes(editor, start, end, changes)
        return 0

    cdef inline Rule rule_for(self, const uint8_t* text, size_t start, size_t end, Hit* hit) noexcept nogil:
        """Find the rule for a hit, and widen the hit to its grapheme if the rule replaces all of that."""
        cdef const CodeView* kinds = &self.kinds.view
        cdef size_t first = hit.start, last = hit.end
        cdef Rule rule
        while first > start and last - first < LONG_GRAPHEME and joins(kinds, text, start, first):
            first = char_start(text, first - 1)
        while last < end and last - first < LONG_GRAPHEME and joins(kinds, text, start, last):
            last += char_length(text[last])
        if last - first < LONG_GRAPHEME:
            rule = find_rule(&self.charsmap.view, text + first, last - first, False)
            if rule.n_matched:
                hit.start, hit.end = first, last
                return rule
        return find_rule(&self.charsmap.view, text + hit.start, hit.end - hit.start, False)


cdef struct Spaces:     # positions in the old text
    size_t after_space  # what has been written for the text before here is empty or ends in a space
    size_t blank_until  # every rule and character before here gave exactly one space


@cython.final
cdef class LongestMapper(Rewriter):
    """SentencePiece's normalizer, short of turning spaces into "▁".

    It leaves the keys of `symbols` alone, and otherwise applies the longest rule at each place. With
    `squeeze`, it drops spaces that follow one, and at the end also the character `also_trimmed`.
    """

    cdef CharsMap charsmap
    cdef Trie symbols
    cdef OwnedBuffer space, also_trimmed
    cdef bint squeeze, prefix, suffix

    def __cinit__(self, CharsMap charsmap not None, Trie symbols not None, symbol_openers, *,
                  bint squeeze, str also_trimmed not None, bint prefix, bint suffix):
        if len(also_trimmed) != 1:
            raise ValueError(f"expected one character to trim, got {also_trimmed!r}")
        self.charsmap, self.symbols, self.triggers = charsmap, symbols, flag_rules(charsmap)
        self.squeeze, self.prefix, self.suffix = squeeze, prefix, suffix
        self.edits_all = True
        self.space, self.also_trimmed = OwnedBuffer(), OwnedBuffer()
        append_str(&self.space.buffer, " ")
        append_str(&self.also_trimmed.buffer, also_trimmed)
        flag_codes(self.triggers, symbol_openers, OPENS_SYMBOL)
        if squeeze:
            self.triggers.add_bits(ord(" "), IS_SPACE)

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef Spaces spaces = Spaces(start, start)
        cdef size_t settled = start, position, new_start
        cdef Hit hit
        cdef Rule rule
        remove(editor, start, start)
        new_start = editor.sheet.next_text.size
        if self.prefix:
            insert(editor, self.space.buffer.data, 1, start)
        while next_hit(&editor.scan, &hit):
            rule.n_matched = 0
            if hit.value & FOLLOWS and hit.start > settled:
                position = char_start(editor.text, hit.start - 1)
                rule = find_rule(&self.charsmap.view, editor.text + position, end - position, True)
            if not rule.n_matched:
                position = hit.start
                rule = self.rule_at(editor.text + position, end - position, hit.value)
            settled = position + rule.n_matched
            self.write(editor, position, rule, &spaces)
            if settled > hit.end:
                skip_to(&editor.scan, settled)
        remove(editor, end, end)
        if self.squeeze:
            self.trim(editor, new_start)
        if self.suffix and not (self.squeeze and spaces.blank_until == end):
            insert(editor, self.space.buffer.data, 1, end - 1)
        return 0

    cdef inline Rule rule_at(self, const uint8_t* text, size_t n_bytes, uint32_t flags) noexcept nogil:
        """Return what stands for the start of `text`: at the least, its first character for itself."""
        cdef size_t length = 0
        cdef int32_t value
        cdef Rule rule
        if flags & OPENS_SYMBOL:
            length = match_longest(self.symbols.view.nodes, self.symbols.view.root, text, n_bytes, &value)
        if not length:
            rule = find_rule(&self.charsmap.view, text, n_bytes, True)
            if rule.n_matched:
                return rule
            length = char_length(text[0])
        return Rule(length, text, length)

    cdef inline int write(self, Editor* editor, size_t start, Rule rule, Spaces* spaces) except -1 nogil:
        cdef size_t end = start + rule.n_matched
        cdef bint follows_space = self.squeeze and start == spaces.after_space
        if start == spaces.blank_until and rule.n_bytes == 1 and rule.replacement[0] == ord(" "):
            spaces.blank_until = end
        while follows_space and rule.n_bytes and rule.replacement[0] == ord(" "):
            rule.replacement += 1
            rule.n_bytes -= 1
        if rule.replacement[rule.n_bytes - 1] == ord(" ") if rule.n_bytes else follows_space:
            spaces.after_space = end
        if rule.replacement != editor.text + start:
            remove(editor, start, end)
            insert(editor, rule.replacement, rule.n_bytes, start)
        return 0

    cdef void trim(self, Editor* editor, size_t new_start) noexcept nogil:
        cdef Buffer* out = &editor.sheet.next_text
        cdef const Buffer* other = &self.also_trimmed.buffer
        cdef size_t last
        while out.size > new_start:
            last = char_start(out.data, out.size - 1)
            if out.data[last] != ord(" "):
                if out.size - last != other.size or memcmp(out.data + last, other.data, other.size):
                    break
            out.size = last
        if editor.sheet.has_spans:
            editor.sheet.next_spans.size = out.size * sizeof(Span)
