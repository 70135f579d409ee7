# Kernels see only valid UTF-8: text is checked once, on its way in.
from libc.stdint cimport uint8_t, uint32_t

from fasttok._core.common.buffer cimport Buffer

cdef struct StrView:  # a Python string's own storage; borrowed, and readable without the GIL
    const void* units
    size_t n_units
    int unit_bytes    # 1, 2 or 4; 0 for text that is UTF-8 already

cdef int view_str(object text, StrView* view) except -1  # `text` must be a str
cdef Py_ssize_t append_view(Buffer* out, const StrView* view) except -2 nogil
cdef int append_str(Buffer* out, object text) except -1
cdef size_t valid_length(const uint8_t* text, size_t n_bytes) noexcept nogil
cdef size_t ascii_length(const uint8_t* text, size_t n_bytes) noexcept nogil


cdef inline bint is_continuation(uint8_t byte) noexcept nogil:
    return (byte & 0xC0) == 0x80


cdef inline size_t char_length(uint8_t lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline size_t read_char(const uint8_t* text, uint32_t* code) noexcept nogil:
    # Store the code point at `text` and return its length in bytes.
    cdef uint32_t lead = text[0]
    if lead < 0x80:
        code[0] = lead
        return 1
    if lead < 0xE0:
        code[0] = (lead & 0x1F) << 6 | (text[1] & 0x3F)
        return 2
    if lead < 0xF0:
        code[0] = (lead & 0x0F) << 12 | (text[1] & 0x3F) << 6 | (text[2] & 0x3F)
        return 3
    code[0] = (lead & 0x07) << 18 | (text[1] & 0x3F) << 12 | (text[2] & 0x3F) << 6 | (text[3] & 0x3F)
    return 4


cdef inline size_t char_start(const uint8_t* text, size_t position) noexcept nogil:
    # The start of the character that holds byte `position`.
    while is_continuation(text[position]):
        position -= 1
    return position


cdef inline size_t write_char(uint8_t* out, uint32_t code) noexcept nogil:
    if code < 0x80:
        out[0] = code
        return 1
    if code < 0x800:
        out[0] = 0xC0 | code >> 6
        out[1] = 0x80 | (code & 0x3F)
        return 2
    if code < 0x10000:
        out[0] = 0xE0 | code >> 12
        out[1] = 0x80 | (code >> 6 & 0x3F)
        out[2] = 0x80 | (code & 0x3F)
        return 3
    out[0] = 0xF0 | code >> 18
    out[1] = 0x80 | (code >> 12 & 0x3F)
    out[2] = 0x80 | (code >> 6 & 0x3F)
    out[3] = 0x80 | (code & 0x3F)
    return 4
