# A 32-bit value for each code point, and a scan for the characters whose value is not zero.
cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from fasttok._core._bits cimport lowest_bit
from fasttok._core._buffer cimport Buffer
from fasttok._core._utf8 cimport read_char


cdef extern from "simd_byteset.h" nogil:
    ctypedef struct ByteSet "ft_byte_set":
        pass
    void add_byte "ft_add_byte"(ByteSet* bytes, uint8_t byte) noexcept
    uint64_t next_members "ft_next_members"(const ByteSet* bytes, const uint8_t* text, size_t* block,
                                            size_t end) noexcept

cdef enum:
    N_CODES = 0x110000
    N_PAGES = 0x1100

cdef struct CodeView:
    ByteSet leads              # the first bytes of the characters whose value is not zero
    Buffer pages               # rows of 256 values
    uint16_t page_of[N_PAGES]  # code point >> 8 -> row

cdef struct Scan:    # a pass over one piece, which only moves forward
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


cdef inline bint next_hit(Scan* scan, Hit* hit) noexcept nogil:
    # Find the next character whose value is not zero. A module that scans calls choose_simd() on import.
    cdef uint32_t code
    while True:
        while scan.mask:
            hit.start = scan.block + lowest_bit(scan.mask)
            scan.mask &= scan.mask - 1
            hit.end = hit.start + read_char(scan.text + hit.start, &code)
            hit.value = value_of(scan.view, code)
            if hit.value:
                return True
        if scan.covered >= scan.end:
            return False
        scan.block = scan.covered
        scan.mask = next_members(&scan.view.leads, scan.text, &scan.block, scan.end)
        scan.covered = scan.block + 64


cdef inline void skip_to(Scan* scan, size_t position) noexcept nogil:
    # `position` is not before the last hit.
    if position >= scan.covered:
        scan.mask = 0
        scan.covered = position
    else:
        scan.mask &= ~<uint64_t>0 << (position - scan.block)
