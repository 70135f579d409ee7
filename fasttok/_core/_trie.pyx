"""A double-array trie over bytes: one load per byte of a look-up."""
cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from fasttok._core._bits cimport load64, lowest_bit, set_bit
from fasttok._core._buffer cimport Array, append, as_array, claim, release, reuse

cdef enum:
    VACANT = 256           # a label that no byte equals
    MAX_SLOTS = 1 << 30
    MARGIN = 512           # slots kept past the last used one, for a base's children and the search
    SEARCH_WINDOW = 1024   # older holes are given up: this bounds the search, and keeps a subtree together
    INSERTION_LIMIT = 32   # longer ranges are sorted by counting

cdef struct Branch:  # keys[start:end] share `depth` bytes, which lead to `slot`
    uint32_t start
    uint32_t end
    uint32_t depth
    uint32_t slot


@cython.final
cdef class Builder:
    """Sorts the keys a byte at a time, depth first, and places each node's children on the way."""

    cdef const uint8_t* blob
    cdef const uint32_t* bounds
    cdef const int32_t* values
    cdef Buffer keys          # uint64[]: the entry, below its current byte + 1 (0 where it ends)
    cdef Buffer spare         # for the counting sort
    cdef Buffer pending       # Branch[]
    cdef Buffer nodes         # TrieNode[]
    cdef Buffer used_slots    # bit sets
    cdef Buffer used_bases
    cdef size_t first_hole    # a multiple of 8; no slot before it will be used
    cdef size_t n_slots       # one past the last used slot

    def __dealloc__(self):
        release(&self.keys)
        release(&self.spare)
        release(&self.pending)
        release(&self.nodes)
        release(&self.used_slots)
        release(&self.used_bases)

    cdef int build(self) except -1 nogil:
        # The root takes slot 0. Slots below 256 stay empty, so bases are positive and 0 can mean "leaf".
        cdef Branch branch = Branch(0, self.keys.size // 8, 0, 0)
        self.first_hole = self.n_slots = 256
        self.make_room()
        if branch.end:
            append(&self.pending, &branch, sizeof(Branch))
        while self.pending.size:
            self.pending.size -= sizeof(Branch)
            branch = (<Branch*>(self.pending.data + self.pending.size))[0]
            if branch.end - branch.start == 1:
                self.add_tail(branch)
            else:
                self.add_fork(branch)
        return 0

    cdef int add_tail(self, Branch branch) except -1 nogil:
        cdef uint32_t entry = <uint32_t>(<uint64_t*>self.keys.data)[branch.start]
        cdef size_t at, slot = branch.slot
        for at in range(self.bounds[entry] + branch.depth, self.bounds[entry + 1]):
            slot = self.place(slot, self.blob + at, 1) + self.blob[at]
        self.set_value(slot, entry)
        return 0

    cdef int add_fork(self, Branch branch) except -1 nogil:
        cdef uint64_t* keys = <uint64_t*>self.keys.data
        cdef uint8_t labels[256]
        cdef uint32_t starts[257]
        cdef size_t i, at, base, n_labels = 0, label = 0
        cdef uint32_t entry
        for i in range(branch.start, branch.end):
            entry = <uint32_t>keys[i]
            at = self.bounds[entry] + branch.depth
            keys[i] = <uint64_t>(self.blob[at] + 1 if at < self.bounds[entry + 1] else 0) << 32 | entry
        sort_keys(keys + branch.start, branch.end - branch.start, &self.spare)
        i = branch.start
        while i < branch.end and keys[i] >> 32 == 0:
            i += 1
        if i > branch.start:
            self.set_value(branch.slot, <uint32_t>keys[i - 1])
        for i in range(i, branch.end):
            if keys[i] >> 32 != label:
                label = keys[i] >> 32
                labels[n_labels] = label - 1
                starts[n_labels] = i
                n_labels += 1
        if n_labels:
            starts[n_labels] = branch.end
            base = self.place(branch.slot, labels, n_labels)
            for i in range(n_labels):
                (<Branch*>claim(&self.pending, sizeof(Branch)))[0] = Branch(
                    starts[i], starts[i + 1], branch.depth + 1, base + labels[i])
        return 0

    cdef inline void set_value(self, size_t slot, uint32_t entry) noexcept nogil:
        (<TrieNode*>self.nodes.data)[slot] |= <TrieNode>(self.values[entry] + 1) << LABEL_BITS

    cdef inline size_t place(self, size_t parent, const uint8_t* labels, size_t n_labels) except 0 nogil:
        # Give `parent` children with these ascending labels, and return their base.
        cdef TrieNode* nodes = <TrieNode*>self.nodes.data
        cdef size_t i, base
        cdef uint64_t clashes
        while (self.used_slots.data[self.first_hole >> 3] == 0xFF
               or self.first_hole + SEARCH_WINDOW < self.n_slots):
            self.first_hole += 8
        base = self.first_hole - labels[0]
        while True:  # Tries 56 bases at once.
            clashes = bits_at(self.used_bases.data, base)
            for i in range(n_labels):
                clashes |= bits_at(self.used_slots.data, base + labels[i])
            if ~clashes << 8:
                break
            base += 56
        base += lowest_bit(~clashes)
        set_bit(<uint64_t*>self.used_bases.data, base)
        nodes[parent] |= <TrieNode>base << (LABEL_BITS + VALUE_BITS)
        for i in range(n_labels):
            set_bit(<uint64_t*>self.used_slots.data, base + labels[i])
            nodes[base + labels[i]] = labels[i]
        self.n_slots = max(self.n_slots, base + labels[n_labels - 1] + 1)
        if (self.n_slots + MARGIN) * sizeof(TrieNode) > self.nodes.size:
            self.make_room()
        return base

    cdef int make_room(self) except -1 nogil:
        cdef size_t i, n_more = 2 * MARGIN
        if self.n_slots + 2 * n_more > MAX_SLOTS:
            with gil:
                raise ValueError(f"the tokens need more than {MAX_SLOTS:,} trie nodes")
        cdef TrieNode* fresh = <TrieNode*>claim(&self.nodes, n_more * sizeof(TrieNode))
        for i in range(n_more):
            fresh[i] = VACANT
        memset(claim(&self.used_slots, n_more // 8), 0, n_more // 8)
        memset(claim(&self.used_bases, n_more // 8), 0, n_more // 8)
        return 0


cdef inline uint64_t bits_at(const uint8_t* bits, size_t index) noexcept nogil:
    # At least 56 bits, from `index` on.
    return load64(bits + (index >> 3)) >> (index & 7)


cdef int sort_keys(uint64_t* keys, size_t n_keys, Buffer* spare) except -1 nogil:
    # Both sorts keep equal texts in the order of their entries.
    cdef uint32_t starts[258]
    cdef size_t i, j
    cdef uint64_t key
    if n_keys <= INSERTION_LIMIT:
        for i in range(1, n_keys):
            key = keys[i]
            j = i
            while j and keys[j - 1] > key:
                keys[j] = keys[j - 1]
                j -= 1
            keys[j] = key
        return 0
    cdef uint64_t* copy = <uint64_t*>memcpy(reuse(spare, 8 * n_keys), keys, 8 * n_keys)
    memset(starts, 0, sizeof(starts))
    for i in range(n_keys):
        starts[(copy[i] >> 32) + 1] += 1
    for i in range(257):
        starts[i + 1] += starts[i]
    for i in range(n_keys):
        keys[starts[copy[i] >> 32]] = copy[i]
        starts[copy[i] >> 32] += 1
    return 0


@cython.final
cdef class Trie:
    """An immutable map from byte strings to values below 2**24.

    Key i is blob[bounds[i]:bounds[i + 1]], as in `Vocabulary.arrays()`. A negative value leaves its key
    out. Of two equal keys, the later counts.
    """

    def __cinit__(self, blob, bounds, values):
        cdef Array text = as_array(blob, np.uint8)
        cdef Array edges = as_array(bounds, np.uint32), numbers = as_array(values, np.int32)
        cdef Builder builder = Builder()
        cdef uint64_t entry
        if edges.size != numbers.size + 1:
            raise ValueError(f"{numbers.size} values need {numbers.size + 1} bounds, not {edges.size}")
        builder.blob = <const uint8_t*>text.data
        builder.bounds = <const uint32_t*>edges.data
        builder.values = <const int32_t*>numbers.data
        for entry in range(numbers.size):
            if not builder.bounds[entry] <= builder.bounds[entry + 1] <= text.size:
                raise ValueError(f"the bounds of key {entry} lie outside the text")
            if builder.values[entry] >= 1 << (VALUE_BITS - 1):
                raise ValueError(f"the value of key {entry} is too large: {builder.values[entry]}")
            if builder.values[entry] >= 0:
                append(&builder.keys, &entry, 8)
                self.longest = max(self.longest, builder.bounds[entry + 1] - builder.bounds[entry])
        with nogil:
            builder.build()
        self._nodes = builder.nodes
        builder.nodes = Buffer(NULL, 0, 0)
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
