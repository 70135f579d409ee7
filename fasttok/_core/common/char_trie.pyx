"""A trie that steps by whole characters: a third of the loads of a byte trie on Chinese or Thai.

A double array (double_array.pyx) needs small labels, so the characters that occur in keys are numbered from
1, and all others are 0. With the keys "中" and "中文", the word "中文!" is spelled 1 2 0. A word is spelled once,
and then walked from each of its letters.
"""
cimport cython

import numpy as np

from fasttok._core.common.bits cimport unlikely
from fasttok._core.common.buffer cimport as_array, new_array, release, reserve
from fasttok._core.common.double_array cimport Keys, build_double_array
from fasttok._core.common.utf8 cimport read_char, valid_length
from fasttok._core.common.vocabulary cimport Vocabulary, VocabularyView

cdef size_t MAX_WORD_BYTES = 0xFFFFFFFEU  # positions are 32 bits wide


@cython.final
cdef class CharTrie:
    """An immutable map from the entries of a vocabulary to their indexes, for those that are `wanted`."""

    def __cinit__(self, Vocabulary vocabulary not None, wanted):
        cdef size_t n_keys = vocabulary.view.n_entries
        cdef Array values = as_array(np.where(wanted, np.arange(n_keys, dtype=np.int32), -1), np.int32)
        cdef Array bounds = new_array(n_keys + 1, np.uint32)
        cdef Array codes = new_array(vocabulary.view.bounds[n_keys], np.uint32)
        if values.size != n_keys:
            raise ValueError(f"{n_keys} entries need as many flags, not {values.size}")
        read_codes(&vocabulary.view, <uint32_t*>codes.data, <uint32_t*>bounds.data)
        all_codes = codes.array[:bounds.array[n_keys]]
        # Labels keep the order of code points, so that the children of a node in one script lie together.
        label_of_code = np.zeros(all_codes.max(initial=0) + 2, np.uint32)
        label_of_code[all_codes] = 1
        alphabet = np.flatnonzero(label_of_code)
        label_of_code[alphabet] = np.arange(len(alphabet)) + 1
        cdef Array labels = as_array(label_of_code.take(all_codes), np.uint32)
        build_double_array(Keys(n_keys, <const uint32_t*>labels.data, len(alphabet) + 1,
                                <const uint32_t*>bounds.data, <const int32_t*>values.data), &self._slots)
        self._label_of_code = as_array(label_of_code, np.uint32)
        self.longest = np.diff(bounds.array).max(initial=1)
        self.slots = <const Slot*>self._slots.data

    def __dealloc__(self):
        release(&self._slots)

    cdef int spell(self, const uint8_t* text, size_t start, size_t end, Buffer* letters) except -1 nogil:
        cdef const uint32_t* label_of_code = <const uint32_t*>self._label_of_code.data
        cdef uint32_t code, last_code = self._label_of_code.size - 1
        if unlikely(end + letters.size // sizeof(Letter) > MAX_WORD_BYTES):
            with gil:
                raise ValueError(f"a Unigram model takes words under 4 GB; this one has {end:,} bytes")
        reserve(letters, (end - start + 1) * sizeof(Letter))
        cdef Letter* letter = <Letter*>(letters.data + letters.size)
        while start < end:
            letter.offset = start
            start += read_char(text + start, &code)
            letter.label = label_of_code[min(code, last_code)]
            letter += 1
        letter[0] = Letter(0, end)
        letters.size = <uint8_t*>(letter + 1) - letters.data
        return 0


cdef int read_codes(const VocabularyView* view, uint32_t* codes, uint32_t* bounds) except -1:
    cdef size_t entry, at = 0, n_codes = 0
    cdef bint is_text = valid_length(view.blob, view.bounds[view.n_entries]) == view.bounds[view.n_entries]
    bounds[0] = 0
    for entry in range(view.n_entries):
        while is_text and at < view.bounds[entry + 1]:
            at += read_char(view.blob + at, codes + n_codes)
            n_codes += 1
        if at != view.bounds[entry + 1]:
            raise ValueError("the tokens of a Unigram model must be UTF-8")
        bounds[entry + 1] = n_codes
    return 0
