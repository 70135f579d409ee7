"""Reading and checking SentencePiece's precompiled character map.

The map is a set of rules such as "ﬁ" -> "fi", stored as a trie over the bytes of their left sides;
`charsmap.pxd` has the layout and the look-up. It comes from a file, so any index in it may be wrong.
Checking those at each look-up would be slow. So the whole trie is walked once, on loading, and the same walk
lists the characters that rules use, which lets `precompiled.pyx` pass over all others.
"""
cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

import numpy as np

from fasttok._core.common.buffer cimport Buffer, append, append_u32, as_array, reuse, swap, take_array
from fasttok._core.common.utf8 cimport char_length, char_start, is_continuation, read_char, valid_length

cdef enum:
    MAX_RULE_CHARS = 256  # also stops a walk round a cycle
    MAX_STEPS = 1 << 24   # nodes are shared, so a small array can spell endlessly many characters

LONGEST_RULE = MAX_RULE_CHARS


cdef int refuse(str cause) except -1:
    raise ValueError(f"the precompiled character map is broken: {cause}")


@cython.final
cdef class Survey:
    """Walks a map one character at a time, breadth first, to check it and to list the characters it uses."""

    cdef const MapView* view
    cdef size_t n_replacement_bytes, n_steps, depth
    cdef OwnedBuffer links, frontier, next_frontier, singles, openers, followers
    cdef uint32_t* first_child  # base -> position, or 0
    cdef uint32_t* sibling      # position -> position, or 0
    cdef uint32_t* seen_at      # base -> the last depth at which it joined the frontier
    cdef uint8_t spelled[4]

    def __cinit__(self, CharsMap charsmap not None):
        self.view = &charsmap.view
        self.n_replacement_bytes = charsmap._replacements.buffer.size
        self.links, self.frontier, self.next_frontier = OwnedBuffer(), OwnedBuffer(), OwnedBuffer()
        self.singles, self.openers, self.followers = OwnedBuffer(), OwnedBuffer(), OwnedBuffer()
        self.link_children()
        self.walk()

    cdef int link_children(self) except -1:
        # One pass over the units, where trying every byte at every node would take 256.
        cdef size_t n_bases = (self.view.n_units | 0xFF) + 1, position
        cdef uint32_t label
        self.first_child = <uint32_t*>reuse(&self.links.buffer, 3 * n_bases * sizeof(uint32_t))
        memset(self.first_child, 0, self.links.buffer.size)
        self.sibling, self.seen_at = self.first_child + n_bases, self.first_child + 2 * n_bases
        if 0 < label_of(self.view.units[0]) < 256:
            refuse("its root has a label")
        for position in range(1, self.view.n_units):
            label = label_of(self.view.units[position])
            if 0 < label < 256:
                self.sibling[position] = self.first_child[position ^ label]
                self.first_child[position ^ label] = position
        return 0

    cdef int walk(self) except -1:
        cdef Buffer* frontier = &self.frontier.buffer
        cdef size_t i
        append_u32(frontier, base_below(0, self.view.units[0]))
        while frontier.size:
            self.depth += 1
            if self.depth > MAX_RULE_CHARS:
                refuse(f"a rule is longer than {MAX_RULE_CHARS} characters")
            for i in range(frontier.size // sizeof(uint32_t)):
                self.spell((<uint32_t*>frontier.data)[i], 0)
            swap(frontier, &self.next_frontier.buffer)
            self.next_frontier.buffer.size = 0
        return 0

    cdef inline uint32_t children(self, size_t base) noexcept:
        return self.first_child[base] if base <= self.view.n_units | 0xFF else 0

    cdef int spell(self, size_t base, size_t n_spelled) except -1:
        """Visit every way to complete the character in `spelled`."""
        cdef uint32_t position = self.children(base), unit
        while position:
            unit = self.view.units[position]
            self.spelled[n_spelled] = unit & 0xFF
            self.n_steps += 1
            if self.n_steps > MAX_STEPS:
                refuse("it has too many rules")
            if n_spelled + 1 == char_length(self.spelled[0]):
                self.visit(base_below(position, unit), unit & HAS_VALUE, n_spelled + 1)
            elif unit & HAS_VALUE:
                refuse("a rule ends inside a character")
            else:
                self.spell(base_below(position, unit), n_spelled + 1)
            position = self.sibling[position]
        return 0

    cdef int visit(self, size_t base, bint has_value, size_t n_spelled) except -1:
        cdef uint32_t code
        cdef size_t value = 0
        if valid_length(self.spelled, n_spelled) < n_spelled:
            return 0
        read_char(self.spelled, &code)
        if has_value:
            value = self.view.units[base] & VALUE_MASK if base < self.view.n_units else VALUE_MASK
            if value >= self.n_replacement_bytes or is_continuation(self.view.replacements[value]):
                refuse("a rule points outside the replacements")
        if self.depth > 1:
            append_u32(&self.followers.buffer, code)
        elif has_value:
            self.add_single(code, self.view.replacements + value)
        if self.children(base):
            if self.depth == 1:
                append_u32(&self.openers.buffer, code)
            if self.seen_at[base] != self.depth:
                self.seen_at[base] = self.depth
                append_u32(&self.next_frontier.buffer, base)
        return 0

    cdef int add_single(self, uint32_t code, const uint8_t* replacement) except -1:
        cdef int32_t row[3]
        cdef size_t n_bytes = strlen(<const char*>replacement)
        row[0], row[1], row[2] = code, -1, -1
        self.n_steps += n_bytes // 64
        if n_bytes:
            read_char(replacement, <uint32_t*>&row[1])
            read_char(replacement + char_start(replacement, n_bytes - 1), <uint32_t*>&row[2])
        return append(&self.singles.buffer, row, sizeof(row))


@cython.final
cdef class CharsMap:
    """A checked map. Empty data has no rules.

    `singles` has a row for each character that is a rule by itself: its code, and the first and last
    codes of its replacement, or -1. `openers` are the codes that a longer rule starts with, and
    `followers`, with repeats, those that stand later in one.
    """

    def __cinit__(self, bytes data not None):
        cdef size_t n_array_bytes = int.from_bytes(data[:4], "little")
        if data and not (4 <= n_array_bytes <= max(len(data) - 4, 0) and n_array_bytes % 4 == 0):
            refuse(f"it declares a table of {n_array_bytes:,} bytes, and has {len(data):,} in all")
        self._units = as_array(np.frombuffer(data[4:4 + n_array_bytes] or bytes(4), "<u4"), "uint32")
        cdef bytes texts = data[4 + n_array_bytes:] + b"\0"
        if valid_length(texts, len(texts)) < <size_t>len(texts):
            refuse("its replacements are not UTF-8")
        self._replacements = OwnedBuffer()
        append(&self._replacements.buffer, <const char*>texts, len(texts))
        self.view = MapView(<const uint32_t*>self._units.data, self._units.size,
                            self._replacements.buffer.data)
        cdef Survey survey = Survey(self)
        self.singles = take_array(&survey.singles.buffer, "int32").reshape(-1, 3)
        self.openers = take_array(&survey.openers.buffer, "int32")
        self.followers = take_array(&survey.followers.buffer, "int32")
