# For words that a model cannot spell, or will not. This module has no compiled part.
from libc.stdint cimport int32_t, uint8_t

from fasttok._core.common.utf8 cimport is_continuation


cdef inline int find_byte_ids(object vocabulary, int32_t* byte_ids) except -1:
    # Store the id of each of the tokens <0x00> to <0xFF>, or -1.
    for byte in range(256):
        id = vocabulary.id_of(f"<0x{byte:02X}>")
        byte_ids[byte] = -1 if id is None else id
    return 0


cdef inline bint has_byte_ids(const int32_t* byte_ids, const uint8_t* text, size_t n_bytes) noexcept nogil:
    cdef size_t i
    for i in range(n_bytes):
        if byte_ids[text[i]] < 0:
            return False
    return True


cdef inline bint is_too_long(const uint8_t* word, size_t n_bytes, size_t max_chars) noexcept nogil:
    cdef size_t i, n_chars = 0
    if n_bytes > max_chars:
        for i in range(n_bytes):
            n_chars += not is_continuation(word[i])
    return n_chars > max_chars
