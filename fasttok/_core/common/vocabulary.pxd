cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from fasttok._core.common.bits cimport hash_seeded
from fasttok._core.common.buffer cimport Buffer

cdef enum:
    ID_LIMIT = 1 << 24  # ids are below this: the word cache keeps a count in the top byte of one

cdef struct VocabularyView:     # borrowed: keep the Vocabulary alive while using it
    size_t n_entries            # entries are in the order given; two may share a text, or an id
    size_t n_ids                # one more than the largest id
    const uint8_t* blob         # padded; entry i is blob[bounds[i]:bounds[i + 1]]
    const uint32_t* bounds
    const uint32_t* ids         # entry -> id
    const int32_t* entry_of_id  # id -> entry, or -1
    const uint32_t* slots       # open addressing: 0, or 7 bits of the hash above entry + 1
    size_t slot_mask
    uint64_t seed


cdef inline uint64_t hash_token(const VocabularyView* view, const uint8_t* text,
                                size_t n_bytes) noexcept nogil:
    return hash_seeded(text, n_bytes, view.seed)


cdef inline size_t find_slot(const VocabularyView* view, const uint8_t* text, size_t n_bytes,
                             uint64_t hashed) noexcept nogil:
    # The slot that holds `text`, or the empty one where it belongs.
    cdef size_t slot = hashed & view.slot_mask, entry
    while view.slots[slot]:
        if view.slots[slot] >> 25 == hashed >> 57:
            entry = (view.slots[slot] & 0x1FFFFFF) - 1
            if view.bounds[entry + 1] - view.bounds[entry] == n_bytes:
                if memcmp(view.blob + view.bounds[entry], text, n_bytes) == 0:
                    break
        slot = (slot + 1) & view.slot_mask
    return slot


cdef inline int32_t find_id(const VocabularyView* view, const uint8_t* text, size_t n_bytes) noexcept nogil:
    # The id of padded `text`, or -1. Of two entries with one text, the later counts.
    cdef uint32_t found = view.slots[find_slot(view, text, n_bytes, hash_token(view, text, n_bytes))]
    return <int32_t>view.ids[(found & 0x1FFFFFF) - 1] if found else -1


@cython.final
cdef class Vocabulary:
    cdef VocabularyView view
    cdef Buffer _blob, _bounds, _ids, _entry_of_id, _slots
    cdef int _add(self, object id) except -1
    cdef int _index(self) except -1
