"""Python strings to UTF-8 without the GIL, and the check that bytes are UTF-8.

``PyUnicode_AsUTF8`` is four times slower, and leaves a lasting copy on each non-ASCII string.
"""
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH, PyUnicode_KIND
from libc.stdint cimport uint16_t

from fasttok._core.common.bits cimport choose_simd, unlikely
from fasttok._core.common.buffer cimport Array, append, as_array, reserve


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef extern from "simd_utf8.h" nogil:
    size_t ft_ascii_length(const uint8_t* text, size_t n_bytes) noexcept
    size_t ft_valid_prefix(const uint8_t* text, size_t n_bytes) noexcept
    size_t ft_write_basic(const uint8_t* units, size_t n_units, int width, uint8_t** out) noexcept
    void ft_prepare_utf8() noexcept

ctypedef fused Unit:
    uint8_t
    uint16_t
    uint32_t

ft_prepare_utf8()
USES_SIMD = choose_simd()


cdef size_t ascii_length(const uint8_t* text, size_t n_bytes) noexcept nogil:
    return ft_ascii_length(text, n_bytes)


cdef size_t valid_length(const uint8_t* text, size_t n_bytes) noexcept nogil:
    """Return the length of the longest prefix that is valid UTF-8. Needs no padding."""
    cdef size_t i = ft_valid_prefix(text, n_bytes), length
    cdef uint32_t code
    while i < n_bytes:
        if text[i] < 0x80:
            i += 1
            if i < n_bytes and text[i] < 0x80:
                i += ft_ascii_length(text + i, n_bytes - i)
            continue
        length = char_length(text[i])
        if text[i] < 0xC2 or text[i] > 0xF4 or length > n_bytes - i or not is_continuation(text[i + 1]):
            break
        if length > 2:
            read_char(text + i, &code)
            if not (is_continuation(text[i + 2]) and is_continuation(text[i + length - 1])):
                break
            if code < (0x800 if length == 3 else 0x10000) or code > 0x10FFFF or is_surrogate(code):
                break
        i += length
    return i


cdef inline bint is_surrogate(uint32_t code) noexcept nogil:
    return code >> 11 == 0xD800 >> 11


cdef int view_str(object text, StrView* view) except -1:
    view.units = PyUnicode_DATA(text)
    view.n_units = PyUnicode_GET_LENGTH(text)
    view.unit_bytes = 0 if PyUnicode_IS_ASCII(text) else PyUnicode_KIND(text)
    return 0


cdef Py_ssize_t append_view(Buffer* out, const StrView* view) except -2 nogil:
    """Append the text as UTF-8. Return the index of its first lone surrogate, or -1 if it has none."""
    if view.unit_bytes == 0:
        append(out, view.units, view.n_units)
        return -1
    reserve(out, view.n_units * min(view.unit_bytes + 1, 4))
    if view.unit_bytes == 1:
        return write_units(out, <const uint8_t*>view.units, view.n_units)
    if view.unit_bytes == 2:
        return write_units(out, <const uint16_t*>view.units, view.n_units)
    return write_units(out, <const uint32_t*>view.units, view.n_units)


cdef int append_str(Buffer* out, object text) except -1:
    """Append a Python string as UTF-8, or raise if it is none or holds a lone surrogate."""
    cdef StrView view
    if not isinstance(text, str):
        raise TypeError(f"expected a str, got {type(text).__name__}")
    view_str(text, &view)
    cdef Py_ssize_t position = append_view(out, &view)
    if position >= 0:
        raise ValueError(describe_surrogate(text, position))
    return 0


def describe_surrogate(text, position):
    """Word the error for a lone surrogate."""
    return (
        f"the text has a lone surrogate (U+{ord(text[position]):04X}) at character {position}, "
        "which UTF-8 cannot hold"
    )


def first_invalid_byte(data):
    """Return the position of the first byte that is not valid UTF-8, or None."""
    cdef Array text = as_array(data, "uint8")
    cdef size_t length
    with nogil:
        length = valid_length(<const uint8_t*>text.data, text.size)
    return None if length == text.size else length


cdef Py_ssize_t write_units(Buffer* out, const Unit* units, size_t n_units) noexcept nogil:
    cdef uint8_t* end = out.data + out.size
    cdef size_t i = 0, stop
    while i < n_units:
        i += ft_write_basic(<const uint8_t*>(units + i), n_units - i, sizeof(Unit), &end)
        stop = min(i + 16, n_units)
        while i < stop:
            if unlikely(is_surrogate(units[i])):
                return i
            end += write_char(end, units[i])
            i += 1
    out.size = end - out.data
    return -1
