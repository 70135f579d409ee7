"""Lift the vocabulary and the merges out of a ``tokenizer.json``, without a Python object per token.

Those two tables are nearly all of the file. A general parser makes a string for each token and two for each
merge, which loading then turns back into arrays. Here one pass writes the arrays directly, and leaves the
small rest of the file to that parser:

    {"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}}
    ->  tokens a b ab, merges [[0, 1, 2]], rest {"model": {"vocab": null, "merges": null}}

A table with anything unusual in it stays in the text, for a general parser to read or to refuse.
"""
cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memmove, strncmp

import numpy as np

from fasttok._core.common.buffer cimport (
    Buffer, OwnedBuffer, append, append_u32, claim, reserve, reuse, take_array,
)
from fasttok._core.common.utf8 cimport valid_length
from fasttok._core.common.vocabulary cimport ID_LIMIT, Vocabulary, VocabularyView, find_id
from fasttok._core.io.json_values cimport (
    MAX_POWER, expect, prepare_json, read_number, read_string, read_whole, skip_space,
)

prepare_json()
cdef double[MAX_POWER + 1] POWERS
for power in range(MAX_POWER + 1):
    POWERS[power] = float(f"1e{power}")


def read_numbers(bytes text not None):
    """Return the JSON numbers of a text that has a comma after each, as `tokenizers` reads them."""
    cdef OwnedBuffer numbers = OwnedBuffer()
    cdef const uint8_t* at = text
    reserve(&numbers.buffer, 0)
    while at[0]:
        at = expect(read_number(at, POWERS, <double*>claim(&numbers.buffer, sizeof(double))), b",")
        if at == NULL:
            raise ValueError(f"item {numbers.buffer.size // sizeof(double)} is not a JSON number")
    return take_array(&numbers.buffer, np.float64)


@cython.final
cdef class Tables:
    """The tables of a file's model, each None if it was not lifted.

    `rest` is the file with ``null`` in their places, and `depth` its deepest nesting. `merges` has
    rows of left, right and result id, which hold if the model has no subword prefix.
    """

    cdef readonly Vocabulary vocabulary
    cdef readonly object scores, merges
    cdef readonly bytes rest
    cdef readonly Py_ssize_t depth
    cdef const uint8_t* _end
    cdef bint _met_vocabulary, _met_merges
    cdef OwnedBuffer _scratch  # as long as the file, so that any of its strings fit

    def __cinit__(self, bytes json not None):
        cdef OwnedBuffer rest = OwnedBuffer()
        cdef const uint8_t* at = json
        cdef const uint8_t* end = at + len(json)
        cdef const uint8_t* copied = at
        cdef const uint8_t* key
        cdef const uint8_t* value
        cdef const uint8_t* after
        cdef Py_ssize_t depth = 0
        cdef bint in_model = False
        self._scratch, self._end = OwnedBuffer(), end
        reuse(&self._scratch.buffer, len(json))
        while at < end:
            if at[0] != b'"':
                depth += (at[0] == b"{" or at[0] == b"[") - (at[0] == b"}" or at[0] == b"]")
                self.depth = max(self.depth, depth)
                at += 1
                continue
            key, at = at, skip_string(at, end)
            value = expect(at, b":")
            if value != NULL and depth == 1:
                in_model = strncmp(<const char*>key, '"model"', 7) == 0
            elif value != NULL and depth == 2 and in_model:
                after = self._lift(<const char*>key, value)
                if after != NULL:
                    append(&rest.buffer, copied, value - copied)
                    append(&rest.buffer, <const char*>"null", 4)
                    copied = at = after
        append(&rest.buffer, copied, end - copied)
        self.rest = rest.buffer.data[:rest.buffer.size]
        self._scratch = None

    cdef const uint8_t* _lift(self, const char* key, const uint8_t* at) except? NULL:
        # One try for each table: a failed one can cost far more than its text, and a key can be repeated.
        if not self._met_vocabulary and strncmp(key, '"vocab"', 7) == 0:
            self._met_vocabulary = True
            return self._lift_vocabulary(at)
        if self.vocabulary is not None and not self._met_merges and strncmp(key, '"merges"', 8) == 0:
            self._met_merges = True
            return self._lift_merges(at)
        return NULL

    cdef const uint8_t* _lift_vocabulary(self, const uint8_t* at) except? NULL:
        """Read ``{text: id, ...}`` or ``[[text, score], ...]``."""
        cdef OwnedBuffer bounds = OwnedBuffer(), ids = OwnedBuffer(), scores = OwnedBuffer()
        cdef bint has_scores = at[0] == b"["
        cdef uint8_t closing = b"]" if has_scores else b"}"
        cdef uint8_t* blob = self._scratch.buffer.data
        cdef uint8_t* end = blob
        cdef uint8_t* token
        cdef uint64_t id = 0
        cdef int64_t n_digits
        append_u32(&bounds.buffer, 0)
        at = expect(at, b"[" if has_scores else b"{")
        while at != NULL and at[0] != closing:
            token = end
            if has_scores:
                at = expect(read_string(expect(at, b"["), self._end, &end), b",")
                at = expect(read_number(at, POWERS, <double*>claim(&scores.buffer, sizeof(double))), b"]")
                id = ids.buffer.size // 4
            else:
                at = read_whole(expect(read_string(at, self._end, &end), b":"), &id, &n_digits)
            if id >= ID_LIMIT or valid_length(token, end - token) < end - token:
                return NULL
            append_u32(&ids.buffer, id)
            append_u32(&bounds.buffer, end - blob)
            at = next_item(at, closing)
        if at == NULL:
            return NULL
        cdef Vocabulary vocabulary = Vocabulary.from_arrays(
            blob[:end - blob], take_array(&bounds.buffer, np.uint32), take_array(&ids.buffer, np.uint32))
        if not has_scores and count_distinct(&vocabulary.view) < vocabulary.view.n_entries:
            return NULL
        self.vocabulary = vocabulary
        self.scores = take_array(&scores.buffer, np.float64) if has_scores else None
        return at + 1

    cdef const uint8_t* _lift_merges(self, const uint8_t* at) except? NULL:
        """Read ``["a b", ...]`` or ``[["a", "b"], ...]``."""
        cdef OwnedBuffer rows = OwnedBuffer()
        cdef uint8_t* text = self._scratch.buffer.data
        cdef uint8_t* middle
        cdef uint8_t* end
        at = expect(at, b"[")
        while at != NULL and at[0] != b"]":
            end = text
            if at[0] == b"[":
                at = read_string(expect(at, b"["), self._end, &end)
                middle = end
                at = expect(read_string(expect(at, b","), self._end, &end), b"]")
            else:
                at = read_string(at, self._end, &end)
                middle = <uint8_t*>memchr(text, b" ", end - text)
                if middle == NULL or memchr(middle + 1, b" ", end - middle - 1) or is_header(text, end):
                    return NULL
                end -= 1
                memmove(middle, middle + 1, end - middle)
            if not add_merge(&rows.buffer, &self.vocabulary.view, text, middle - text, end - text):
                return NULL
            at = next_item(at, b"]")
        if at == NULL:
            return NULL
        self.merges = take_array(&rows.buffer, np.uint32).reshape(-1, 3)
        return at + 1


cdef inline const uint8_t* skip_string(const uint8_t* at, const uint8_t* end) noexcept nogil:
    at += 1
    while at < end and at[0] != b'"':
        at += 2 if at[0] == b"\\" and at + 1 < end else 1
    return at + (at < end)


cdef inline const uint8_t* next_item(const uint8_t* at, uint8_t closing) noexcept nogil:
    # After an item: go to the next one or to the closing bracket, which no comma may precede.
    if at == NULL:
        return NULL
    at = skip_space(at)
    if at[0] == closing:
        return at
    at = expect(at, b",")
    if at == NULL or at[0] == closing:
        return NULL
    return at


cdef inline bint is_header(const uint8_t* text, const uint8_t* end) noexcept nogil:
    return end - text >= 8 and text[0] == b"#" and strncmp(<const char*>text, "#version", 8) == 0


cdef inline int add_merge(Buffer* rows, const VocabularyView* view, const uint8_t* text, size_t n_left,
                          size_t n_bytes) except -1:
    # Return whether the vocabulary has all three tokens.
    cdef int32_t* row = <int32_t*>claim(rows, 3 * sizeof(int32_t))
    row[0] = find_id(view, text, n_left)
    row[1] = find_id(view, text + n_left, n_bytes - n_left)
    row[2] = find_id(view, text, n_bytes)
    return (row[0] | row[1] | row[2]) >= 0


cdef size_t count_distinct(const VocabularyView* view) noexcept nogil:
    cdef size_t slot, count = 0
    for slot in range(view.slot_mask + 1):
        count += view.slots[slot] != 0
    return count
