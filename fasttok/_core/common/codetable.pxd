# A 32-bit value for each code point, and a scan for the characters whose value is not zero.
cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from fasttok._core.common.bits cimport lowest_bit
from fasttok._core.common.buffer cimport Buffer
from fasttok._core.common.byte_sets cimport ByteSets
from fasttok._core.common.utf8 cimport read_char

cdef enum:
    N_CODES = 0x110000
    N_PAGES = 0x1100

cdef struct CodeView:
    ByteSets leads             # the first bytes of the characters whose value is not zero
    bint has_ascii             # whether any of those is ASCII
    uint64_t members[1024]     # a bit for each of those characters up to U+FFFF
    Buffer pages               # rows of 256 values
    uint16_t page_of[N_PAGES]  # code point >> 8 -> row

cdef struct Scan:    # a pass over one fragment, which only moves forward
    const CodeView* view
    const uint8_t* text
    const uint64_t* candidates
    size_t end
    size_t block     # the index of the word of `candidates` in hand
    uint64_t mask    # its bits that are yet to be tried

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


# Fill `mask` with a bit for each byte of `text`: set at the start of every character whose value is not zero,
# and of some others. Return whether any is set. One call serves all the fragments of a sheet.
cdef int find_candidates(const CodeView* view, const Buffer* text, Buffer* mask) except -1 nogil


cdef inline uint32_t value_of(const CodeView* view, uint32_t code) noexcept nogil:
    return (<const uint32_t*>view.pages.data)[<size_t>view.page_of[code >> 8] << 8 | (code & 0xFF)]


cdef inline uint32_t value_at(const CodeView* view, const uint8_t* text) noexcept nogil:
    cdef uint32_t code
    read_char(text, &code)
    return value_of(view, code)


cdef inline void skip_to(Scan* scan, size_t position) noexcept nogil:
    scan.block = position // 64
    scan.mask = scan.candidates[scan.block] & ~<uint64_t>0 << position % 64


cdef inline Scan open_scan(const CodeView* view, const uint8_t* text, const Buffer* candidates, size_t start,
                           size_t end) noexcept nogil:
    cdef Scan scan = Scan(view, text, <const uint64_t*>candidates.data, end, 0, 0)
    skip_to(&scan, start)
    return scan


cdef inline bint has_candidate(Scan* scan) noexcept nogil:
    while not scan.mask:
        if 64 * (scan.block + 1) >= scan.end:
            return False
        scan.block += 1
        scan.mask = scan.candidates[scan.block]
    return 64 * scan.block + lowest_bit(scan.mask) < scan.end


cdef inline bint next_hit(Scan* scan, Hit* hit) noexcept nogil:
    # Find the next character whose value is not zero.
    cdef uint32_t code
    while has_candidate(scan):
        hit.start = 64 * scan.block + lowest_bit(scan.mask)
        scan.mask &= scan.mask - 1
        hit.end = hit.start + read_char(scan.text + hit.start, &code)
        hit.value = value_of(scan.view, code)
        if hit.value:
            return True
    return False
