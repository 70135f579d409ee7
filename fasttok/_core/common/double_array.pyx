"""Lay a trie out in one array, so that finding a child takes one addition and one load.

Plainly, each node has a table with a place for every label, nearly all of them empty. A double array slides
those tables over each other until the children of one fall into the holes of the others. A node keeps only
where its table starts, its base. The child for a label lies at base + label, and holds that label, which
tells it from another node's child.

    keys "a", "ac", "b", with the labels a = 1, b = 2, c = 3

    slot     0 (root)   1   2 ("a")   3 ("b")   4   5 ("ac")
    label                   a         b             c
    base     1              2

    "ac": slot 1 + a = 2 holds a, and slot 2 + c = 5 holds c
    "aa": slot 2 + a = 3 holds b, so it is no key

Building is the search for those bases. Bit sets of the used slots let it try 56 at once, and it gives up on
old holes, which keeps it linear and a subtree's nodes close together.
"""
cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from fasttok._core.common.bits cimport highest_bit, load64, lowest_bit, set_bit
from fasttok._core.common.buffer cimport append, claim, release, reuse, swap
from fasttok._core.common.radix cimport sort_by_top_half

cdef enum:
    MAX_SLOTS = 1 << 30
    GROWTH = 1024         # slots added at a time
    SEARCH_WINDOW = 1024  # older holes are given up: this bounds the search, and keeps a subtree together

cdef struct Branch:  # order[start:end] share `depth` labels, which lead to `slot`
    uint32_t start
    uint32_t end
    uint32_t depth
    uint32_t slot


cdef int build_double_array(Keys keys, Buffer* slots) except -1:
    cdef Builder builder = Builder()
    builder.keys = keys
    with nogil:
        builder.build()
    swap(slots, &builder.slots)
    return 0


@cython.final
cdef class Builder:
    """Sorts the keys a label at a time, depth first, and places each node's children on the way."""

    cdef Keys keys
    cdef Buffer order       # uint64[]: a key's index, below its current label + 1 (0 where it ends)
    cdef Buffer scratch
    cdef Buffer pending     # Branch[]
    cdef Buffer slots       # Slot[]
    cdef Buffer used_slots  # bit sets
    cdef Buffer used_bases
    cdef size_t first_hole  # a multiple of 8; no slot before it will be used
    cdef size_t n_slots     # one past the last used slot

    def __dealloc__(self):
        release(&self.order)
        release(&self.scratch)
        release(&self.pending)
        release(&self.slots)
        release(&self.used_slots)
        release(&self.used_bases)

    cdef int build(self) except -1 nogil:
        cdef uint64_t key
        for key in range(self.keys.n_keys):
            if self.keys.values[key] >= 0:
                append(&self.order, &key, 8)
        cdef Branch branch = Branch(0, self.order.size // 8, 0, 0)
        # The slots that base 0 leads to stay vacant, so it can mean "no children".
        self.first_hole = self.n_slots = self.keys.n_labels // 8 * 8 + 8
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
        cdef uint32_t key = <uint32_t>(<uint64_t*>self.order.data)[branch.start]
        cdef size_t at, slot = branch.slot
        for at in range(self.keys.bounds[key] + branch.depth, self.keys.bounds[key + 1]):
            slot = self.place(slot, self.keys.labels + at, 1) + self.keys.labels[at]
        (<Slot*>self.slots.data)[slot].value = self.keys.values[key]
        return 0

    cdef int add_fork(self, Branch branch) except -1 nogil:
        cdef uint64_t* order = <uint64_t*>self.order.data + branch.start
        cdef size_t i, at, base, n_keys = branch.end - branch.start, n_children = 0
        cdef uint32_t key
        for i in range(n_keys):
            key = <uint32_t>order[i]
            at = self.keys.bounds[key] + branch.depth
            order[i] = key
            if at < self.keys.bounds[key + 1]:
                order[i] |= <uint64_t>(self.keys.labels[at] + 1) << 32
        sort_by_label(order, n_keys, self.keys.n_labels, &self.scratch)
        cdef uint32_t* labels = <uint32_t*>reuse(&self.scratch, 4 * (2 * n_keys + 1))
        cdef uint32_t* starts = labels + n_keys
        for i in range(n_keys):
            if order[i] >> 32 == 0:
                (<Slot*>self.slots.data)[branch.slot].value = self.keys.values[order[i]]
            elif n_children == 0 or order[i] >> 32 != order[i - 1] >> 32:
                labels[n_children] = (order[i] >> 32) - 1
                starts[n_children] = branch.start + i
                n_children += 1
        if n_children:
            starts[n_children] = branch.end
            base = self.place(branch.slot, labels, n_children)
            for i in range(n_children):
                (<Branch*>claim(&self.pending, sizeof(Branch)))[0] = Branch(
                    starts[i], starts[i + 1], branch.depth + 1, base + labels[i])
        return 0

    cdef inline size_t place(self, size_t parent, const uint32_t* labels, size_t n_children) except 0 nogil:
        # Give `parent` children with these ascending labels, and return their base.
        cdef Slot* slots = <Slot*>self.slots.data
        cdef size_t i, base = self.find_base(labels, n_children)
        set_bit(<uint64_t*>self.used_bases.data, base)
        slots[parent].base = base
        for i in range(n_children):
            set_bit(<uint64_t*>self.used_slots.data, base + labels[i])
            slots[base + labels[i]].label = labels[i]
            slots[parent].filter |= <uint32_t>1 << (labels[i] & 31)
        self.n_slots = max(self.n_slots, base + labels[n_children - 1] + 1)
        # One child fits nearly any hole, so those that it passed over are not worth another look.
        while (self.used_slots.data[self.first_hole >> 3] == 0xFF
               or n_children == 1 and self.first_hole + SEARCH_WINDOW < base + labels[0]
               or self.first_hole + SEARCH_WINDOW + 2 * self.keys.n_labels < self.n_slots):
            self.first_hole += 8
        self.make_room()
        return base

    cdef inline size_t find_base(self, const uint32_t* labels, size_t n_children) noexcept nogil:
        cdef size_t i, base = self.first_hole - labels[0]
        cdef uint64_t free
        while True:  # Tries 56 bases at once.
            free = ~bits_at(self.used_bases.data, base) << 8 >> 8
            for i in range(n_children):
                free &= ~bits_at(self.used_slots.data, base + labels[i])
                if not free:
                    break
            if free:
                return base + lowest_bit(free)
            base += 56

    cdef inline int make_room(self) except -1 nogil:
        # Enough for a base at the very end, its children, and the overshoot of find_base.
        cdef Slot* fresh
        cdef size_t i
        while (self.n_slots + self.keys.n_labels + 128) * sizeof(Slot) > self.slots.size:
            if self.slots.size // sizeof(Slot) >= MAX_SLOTS:
                with gil:
                    raise ValueError(f"the tokens need more than {MAX_SLOTS:,} trie nodes")
            fresh = <Slot*>claim(&self.slots, GROWTH * sizeof(Slot))
            for i in range(GROWTH):
                fresh[i] = Slot(0, 0xFFFFFFFFU, -1, 0)
            memset(claim(&self.used_slots, GROWTH // 8), 0, GROWTH // 8)
            memset(claim(&self.used_bases, GROWTH // 8), 0, GROWTH // 8)
        return 0


cdef inline uint64_t bits_at(const uint8_t* bits, size_t index) noexcept nogil:
    # At least 56 bits, from `index` on.
    return load64(bits + (index >> 3)) >> (index & 7)


cdef int sort_by_label(uint64_t* order, size_t n_keys, size_t n_labels, Buffer* scratch) except -1 nogil:
    cdef uint64_t* spare = <uint64_t*>reuse(scratch, 8 * n_keys)
    if sort_by_top_half(order, spare, n_keys, highest_bit(n_labels | 1) + 1) == spare:
        memcpy(order, spare, 8 * n_keys)
    return 0
