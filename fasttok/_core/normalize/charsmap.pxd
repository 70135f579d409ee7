# SentencePiece's character map: the size of a double array, the array (as the darts-clone library lays it
# out), and the replacements, each ending in a zero byte. A node is known by its base: its child for a byte
# is at base ^ byte, and its value at base.
cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport strlen

from fasttok._core.common.buffer cimport Array, OwnedBuffer

cdef enum:
    HAS_VALUE = 1 << 8
    VALUE_MASK = 0x7FFFFFFF

cdef struct MapView:  # borrowed: keep the CharsMap alive while using it
    const uint32_t* units
    size_t n_units
    const uint8_t* replacements  # padded

cdef struct Rule:
    size_t n_matched  # bytes; 0 if no rule applies
    const uint8_t* replacement
    size_t n_bytes


@cython.final
cdef class CharsMap:
    cdef MapView view
    cdef Array _units
    cdef OwnedBuffer _replacements
    cdef readonly object singles, openers, followers


cdef inline size_t base_below(size_t position, uint32_t unit) noexcept nogil:
    return position ^ (unit >> 10 << ((unit >> 9 & 1) * 8))


cdef inline uint32_t label_of(uint32_t unit) noexcept nogil:
    # A unit that holds a value has its top bit set, and so matches no byte.
    return unit & 0x800000FFU


cdef inline Rule find_rule(const MapView* view, const uint8_t* text, size_t n_bytes,
                           bint longest) noexcept nogil:
    # The longest or the shortest rule that `text` starts with. Values were checked on construction.
    cdef Rule rule = Rule(0, text, 0)
    cdef size_t base = base_below(0, view.units[0]), position, i
    for i in range(n_bytes):
        position = base ^ text[i]
        if text[i] == 0 or position >= view.n_units or label_of(view.units[position]) != text[i]:
            break
        base = base_below(position, view.units[position])
        if view.units[position] & HAS_VALUE:
            rule.n_matched = i + 1
            rule.replacement = view.replacements + (view.units[base] & VALUE_MASK)
            if not longest:
                break
    if rule.n_matched:
        rule.n_bytes = strlen(<const char*>rule.replacement)
    return rule
