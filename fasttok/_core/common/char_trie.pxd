cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from fasttok._core.common.buffer cimport Array, Buffer
from fasttok._core.common.double_array cimport Slot

cdef struct Letter:  # one character of a word
    uint32_t label   # 0 if no key holds the character
    uint32_t offset  # of its first byte


cdef inline bint step(const Slot* slots, const Slot** slot, uint32_t label) noexcept nogil:
    # Move `slot` to its child, if it has one. The filter spares most walks their last load, which would
    # fetch a slot from anywhere just to find it a stranger's.
    if not slot[0].filter >> (label & 31) & 1:
        return False
    slot[0] = slots + slot[0].base + label
    return slot[0].label == label


cdef inline const Slot* first_step(const Slot* slots, uint32_t label) noexcept nogil:
    # The root's child; or slot 1, which is vacant and so has neither value nor children.
    cdef const Slot* slot = slots + slots[0].base + label
    return slot if slot.label == label else slots + 1


@cython.final
cdef class CharTrie:
    cdef const Slot* slots
    cdef size_t longest        # characters in the longest key
    cdef Buffer _slots
    cdef Array _label_of_code  # its last item stands for all higher code points

    # Append the letters of text[start:end], and a closing one with label 0 and offset `end`.
    cdef int spell(self, const uint8_t* text, size_t start, size_t end, Buffer* letters) except -1 nogil
