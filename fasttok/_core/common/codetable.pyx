"""Code point to a 32-bit value, for tables that are nearly all zeros.

It is filled range by range, in far less time than a dense array of all code points takes to allocate.

A stage wants the few characters of a text whose value is not zero. Their first bytes are matched 64 at a
time, which rules out most scripts whole. Where many are left, as with the marks of Hindi, which share their
first byte with its letters, vectors decode the text and test each character.
"""
cimport cython
from libc.string cimport memcpy, memset

from fasttok._core.common.bits cimport set_bit
from fasttok._core.common.buffer cimport Array, as_array, claim, release, reuse
from fasttok._core.common.byte_sets cimport add_member, first_bits, match_sets
from fasttok._core.common.utf8 cimport ascii_length, is_continuation, write_char


cdef extern from "simd_codes.h" nogil:
    enum:
        BATCH_BLOCKS "FT_BATCH_BLOCKS"
    void prepare_codes "ft_prepare_codes"() noexcept
    size_t count_batch "ft_count_batch"(const uint64_t* masks, size_t n_blocks) noexcept
    void keep_members "ft_keep_members"(const uint64_t* members, const uint8_t* text, size_t n_blocks,
                                        uint64_t* masks) noexcept

prepare_codes()

cdef enum:  # the byte sets
    ALL_LEADS
    WIDE_LEADS  # those that are not ASCII, and so start other characters too

cdef enum:
    ROW_BYTES = 256 * 4
    DENSE = 3  # from this many candidates in a block on, vectors that test all characters are quicker


cdef int find_candidates(const CodeView* view, const Buffer* text, Buffer* mask) except -1 nogil:
    cdef uint64_t* words = <uint64_t*>reuse(mask, 8 * (text.size // 64 + 1))
    cdef uint64_t found = 0
    cdef uint64_t* batch
    cdef uint64_t masks[2]
    cdef uint64_t unsure[BATCH_BLOCKS]
    cdef size_t base = 0, n_blocks, k
    memset(words, 0, mask.size)
    while base < text.size:
        if not view.has_ascii:
            base += ascii_length(text.data + base, text.size - base) // 64 * 64
        batch, n_blocks = words + base // 64, 0
        while n_blocks < BATCH_BLOCKS and base + 64 * n_blocks < text.size:
            match_sets(&view.leads, text.data + base + 64 * n_blocks, masks)
            batch[n_blocks], unsure[n_blocks] = masks[ALL_LEADS], masks[WIDE_LEADS]
            n_blocks += 1
            if not (masks[ALL_LEADS] or view.has_ascii or text.data[base + 64 * n_blocks] >= 0x80):
                break  # ASCII may follow, which is quicker to skip.
        if count_batch(unsure, n_blocks) > DENSE * n_blocks:
            keep_members(view.members, text.data + base, n_blocks, batch)
        base += 64 * n_blocks
        if base > text.size:
            batch[n_blocks - 1] &= first_bits(text.size % 64)
        for k in range(n_blocks):
            found |= batch[k]
    return found != 0


cdef int add_row(Buffer* pages, uint32_t value) except -1:
    """Append a row that holds only `value`, and return its number."""
    cdef size_t row = pages.size // ROW_BYTES, i
    if row > 0xFFFF:
        raise ValueError("the table of code points has too many rows")
    cdef uint32_t* values = <uint32_t*>claim(pages, ROW_BYTES)
    for i in range(256):
        values[i] = value
    return row


cdef uint8_t lead_byte(uint32_t code) noexcept:
    cdef uint8_t encoded[4]
    write_char(encoded, code)
    return encoded[0]


cdef int check_range(size_t start, size_t end) except -1:
    if not start < end <= N_CODES:
        raise ValueError(f"{start:#x} to {end:#x} is not a range of code points")
    return 0


@cython.final
cdef class CodeTable:
    """A kernel fills it in its constructor and only reads it afterwards."""

    def __cinit__(self):
        add_row(&self.view.pages, 0)
        self.view.leads.n_sets = 2

    def __dealloc__(self):
        release(&self.view.pages)

    cdef int fill(self, size_t start, size_t end, uint32_t value) except -1:
        cdef size_t byte
        cdef int uniform_row = 0
        check_range(start, end)
        for byte in range(lead_byte(start), <size_t>lead_byte(end - 1) + 1):
            if not is_continuation(byte):
                add_member(&self.view.leads, ALL_LEADS, byte)
            if byte >= 0xC0:
                add_member(&self.view.leads, WIDE_LEADS, byte)
        self.view.has_ascii |= start < 0x80
        while start < end:
            if start & 0xFF or end - start < 256:
                self._private_row(start >> 8)[start & 0xFF] = value
                if start < 0x10000:
                    set_bit(self.view.members, start)
                start += 1
                continue
            if not uniform_row:
                uniform_row = add_row(&self.view.pages, value)
            if start < 0x10000:
                memset(self.view.members + start // 64, 0xFF, 256 // 8)
            self.view.page_of[start >> 8] = uniform_row
            self._is_private[start >> 8] = False
            start += 256
        return 0

    cdef int fill_set(self, object characters, uint32_t value) except -1:
        cdef Array edges = as_array(characters.edges, "int32")
        cdef size_t i
        for i in range(edges.size // 2):
            self.fill((<uint32_t*>edges.data)[2 * i], (<uint32_t*>edges.data)[2 * i + 1], value)
        return 0

    cdef int add_bits(self, size_t code, uint32_t bits) except -1:
        check_range(code, code + 1)
        return self.fill(code, code + 1, value_of(&self.view, code) | bits)

    cdef uint32_t* _private_row(self, size_t page) except NULL:
        cdef Buffer* pages = &self.view.pages
        cdef size_t row = self.view.page_of[page], shared = row
        if not self._is_private[page]:
            row = add_row(pages, 0)
            memcpy(pages.data + row * ROW_BYTES, pages.data + shared * ROW_BYTES, ROW_BYTES)
            self.view.page_of[page] = row
            self._is_private[page] = True
        return <uint32_t*>(pages.data + row * ROW_BYTES)
