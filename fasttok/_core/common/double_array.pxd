from libc.stdint cimport int32_t, uint32_t

from fasttok._core.common.buffer cimport Buffer

cdef struct Slot:
    # The child for a label lies at base + label. No two parents share a base, so a slot's label alone tells
    # whose child it is. The root is slot 0.
    uint32_t base    # 0 without children
    uint32_t label   # all ones in a vacant slot
    int32_t value    # of the key that ends here, or -1
    uint32_t filter  # bit (label % 32) is set for each child

cdef struct Keys:    # key i is labels[bounds[i]:bounds[i + 1]]
    size_t n_keys
    const uint32_t* labels  # each below n_labels
    size_t n_labels
    const uint32_t* bounds
    const int32_t* values   # a negative one leaves its key out; of two equal keys, the later counts


# Fill the empty `slots`. Any base in it plus any label is a valid index.
cdef int build_double_array(Keys keys, Buffer* slots) except -1
