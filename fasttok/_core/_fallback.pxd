# Byte fallback: the tokens <0x00> to <0xFF>. This module has no compiled part.
from libc.stdint cimport int32_t, uint8_t


cdef inline int find_byte_ids(object vocabulary, int32_t* byte_ids) except -1:
    # Store the id of each of the 256 tokens, or -1.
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
