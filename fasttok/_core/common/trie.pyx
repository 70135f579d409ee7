"""A trie over bytes, for finding the keys that a text starts with.

Each node stands for a prefix of some key, and has a child for each byte that can follow. With the keys "un"
and "una", a walk along "unable" passes u, un (a key) and una (a key), and stops at b. The nodes lie in a
double array (double_array.pyx), each packed into 64 bits, so a step is one load.
"""
cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

import numpy as np

from fasttok._core.common.buffer cimport Array, as_array, release
from fasttok._core.common.double_array cimport Keys, Slot, build_double_array


@cython.final
cdef class Trie:
    """An immutable map from byte strings to values below 2**24.

    Key i is blob[bounds[i]:bounds[i + 1]], as in `Vocabulary.arrays()`. A negative value leaves its key
    out. Of two equal keys, the later counts.
    """

    def __cinit__(self, blob, bounds, values):
        cdef Array labels = as_array(as_array(blob, np.uint8).array.astype(np.uint32), np.uint32)
        cdef Array edges = as_array(bounds, np.uint32), numbers = as_array(values, np.int32)
        cdef Keys keys = Keys(numbers.size, <const uint32_t*>labels.data, 256, <const uint32_t*>edges.data,
                              <const int32_t*>numbers.data)
        cdef size_t i
        if edges.size != numbers.size + 1:
            raise ValueError(f"{numbers.size} values need {numbers.size + 1} bounds, not {edges.size}")
        for i in range(keys.n_keys):
            if not keys.bounds[i] <= keys.bounds[i + 1] <= labels.size:
                raise ValueError(f"the bounds of key {i} lie outside the text")
            if keys.values[i] >= 1 << (VALUE_BITS - 1):
                raise ValueError(f"the value of key {i} is too large: {keys.values[i]}")
        build_double_array(keys, &self._nodes)
        pack_slots(&self._nodes)
        self.view.nodes = <const TrieNode*>self._nodes.data
        self.view.root = self.view.nodes[0]

    def __dealloc__(self):
        release(&self._nodes)

    def prefixes(self, bytes text not None):
        """Return the length and value of each non-empty key that `text` starts with."""
        cdef TrieNode node = self.view.root
        found = []
        for length, byte in enumerate(text, 1):
            if not descend(self.view.nodes, &node, byte):
                break
            if value_of(node) >= 0:
                found.append((length, value_of(node)))
        return found


cdef void pack_slots(Buffer* slots) noexcept:
    # In place. At half the size, twice as much of the trie stays in cache.
    cdef size_t i, n_slots = slots.size // sizeof(Slot)
    cdef Slot slot
    cdef TrieNode node
    for i in range(n_slots):
        slot = (<const Slot*>slots.data)[i]
        node = (<TrieNode>slot.base << VALUE_BITS | <uint32_t>(slot.value + 1)) << LABEL_BITS
        node |= slot.label & ((1 << LABEL_BITS) - 1)
        memcpy(slots.data + i * sizeof(TrieNode), &node, sizeof(TrieNode))
    slots.size = n_slots * sizeof(TrieNode)
