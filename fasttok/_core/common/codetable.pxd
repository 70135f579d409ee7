# A 32-bit value for each code point, and a scan for the characters whose value is not zero.
cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from fasttok._core.common.bits cimport lowest_bit
from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.byte_sets cimport ByteSets, first_bits, match_sets
from fasttok._core.common.utf8 cimport ascii_length, read_char

cdef enum:
    N_CODES = 0x110000
    N_PAGES = 0x1100

cdef struct CodeView:
    ByteSets leads             # one set: the first bytes of the characters whose value is not zero
    bint has_ascii             # whether any of those is ASCII
    Buffer pages               # rows of 256 values
    uint16_t page_of[N_PAGES]  # code point >> 8 -> row

cdef struct Scan:    # a pass over one fragment, which only moves forward
    const CodeView* view
    const uint8_t* text
    size_t end
    size_t block     # `mask` has a bit for each lead byte in text[block:covered] that is yet to be tried
    size_t covered
    uint64_t mask

cdef struct Hit:
    size_t start
    size_t end
    uint32_t value


@cython.final
cdef class CodeTable:
    cdef CodeView view
    cdef uint8_t _is_private[N_PAGES]  # whether no other page shares this page's row
    cdef int fill(self, size_t start, size_t end, uint32_t value) except -1
    cdef int fill_set(self, object characters, uint32_t value) except -1
    cdef int add_bits(self, size_t code, uint32_t bits) except -1
    cdef uint32_t* _private_row(self, size_t page) except NULL


cdef inline uint32_t value_of(const CodeView* view, uint32_t code) noexcept nogil:
    return (<const uint32_t*>view.pages.data)[<size_t>view.page_of[code >> 8] << 8 | (code & 0xFF)]


cdef inline uint32_t value_at(const CodeView* view, const uint8_t* text) noexcept nogil:
    cdef uint32_t code
    read_char(text, &code)
    return value_of(view, code)


cdef inline Scan open_scan(const CodeView* view, const uint8_t* text, size_t start,
                           size_t end) noexcept nogil:
    return Scan(view, text, end, start, start, 0)


cdef inline bint next_block(Scan* scan) noexcept nogil:
    cdef uint64_t masks[8]
    while scan.covered < scan.end:
        scan.block = scan.covered
        scan.covered += 64
        match_sets(&scan.view.leads, scan.text + scan.block, masks)
        scan.mask = masks[0] & first_bits(scan.end - scan.block)
        if scan.mask:
            return True
        if not scan.view.has_ascii and scan.covered < scan.end:
            scan.covered += ascii_length(scan.text + scan.covered, scan.end - scan.covered)
    return False


cdef inline bint next_hit(Scan* scan, Hit* hit) noexcept nogil:
    # Find the next character whose value is not zero. A module that scans calls choose_simd() on import.
    cdef uint32_t code
    while scan.mask or next_block(scan):
        hit.start = scan.block + lowest_bit(scan.mask)
        scan.mask &= scan.mask - 1
        hit.end = hit.start + read_char(scan.text + hit.start, &code)
        hit.value = value_of(scan.view, code)
        if hit.value:
            return True
    return False


cdef inline void skip_to(Scan* scan, size_t position) noexcept nogil:
    # `position` is not before the last hit.
    if position >= scan.covered:
        scan.mask = 0
        scan.covered = position
    else:
        scan.mask &= ~<uint64_t>0 << (position - scan.block)
