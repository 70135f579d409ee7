cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from fasttok._core.common.buffer cimport Buffer

# From the top: 30 bits of base, 25 of value + 1, and 9 for the byte that leads here. The child for a
# byte lies at base + byte. No two parents share a base, so that byte alone tells whose child a slot is.
ctypedef uint64_t TrieNode

cdef enum:
    LABEL_BITS = 9
    VALUE_BITS = 25

cdef struct TrieView:  # borrowed: keep the Trie alive while using it
    const TrieNode* nodes
    TrieNode root


cdef inline bint descend(const TrieNode* nodes, TrieNode* node, uint8_t byte) noexcept nogil:
    # Move `node` to its child. If there is none, return False and leave `node` meaningless.
    node[0] = nodes[(node[0] >> (LABEL_BITS + VALUE_BITS)) + byte]
    return (node[0] & ((1 << LABEL_BITS) - 1)) == byte


cdef inline int32_t value_of(TrieNode node) noexcept nogil:
    # The value of the key that ends here, or -1.
    return <int32_t>((node >> LABEL_BITS) & ((1 << VALUE_BITS) - 1)) - 1


cdef inline size_t match_longest(const TrieNode* nodes, TrieNode node, const uint8_t* text, size_t n_bytes,
                                 int32_t* value) noexcept nogil:
    # The length of the longest non-empty key below `node` that `text` starts with; or 0, and `value` is -1.
    cdef size_t i = 0, length = 0
    cdef int32_t found = -1, here
    while i < n_bytes and descend(nodes, &node, text[i]):
        i += 1
        here = value_of(node)
        length = i if here >= 0 else length
        found = here if here >= 0 else found
    value[0] = found
    return length


cdef inline bint follow(const TrieNode* nodes, TrieNode* node, const uint8_t* text,
                        size_t n_bytes) noexcept nogil:
    # Descend by all of `text`. If that fails, `node` becomes one without children or value.
    cdef size_t i
    for i in range(n_bytes):
        if not descend(nodes, node, text[i]):
            node[0] = 0
            return False
    return True


@cython.final
cdef class Trie:
    cdef TrieView view
    cdef Buffer _nodes
