"""Ids to text through a table of each id's bytes.

The plain way looks each id's token up, passes the list through the decoder's steps, and joins it. But
nearly every step edits a token by itself, so it can run once, on the vocabulary. Decoding is then a copy
per id. Where the first token is treated apart, it has a table of its own:

    token    un      ##able   cat
    first    "un"    "##able" "cat"
    rest     " un"   "able"   " cat"         un ##able cat  ->  "unable cat"

A short token is copied as 16 bytes whatever its length, which needs no loop and no branch; the next
overwrites the excess. Entries that need care carry flags that make them look long.

A *row* is a list of tokens as one bytes object, with the byte 0xFF, which UTF-8 never uses, before
each token. Python states a decoder's rule as operations on rows, and runs it once on the vocabulary.
"""
cimport cython
from cpython.list cimport PyList_GET_SIZE
from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int16_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

import numpy as np

from fasttok._core.common.bits cimport likely, load64, lowest_bit, prefetch, unlikely
from fasttok._core.common.buffer cimport Array, Buffer, OwnedBuffer, append, as_array, release, reserve, reuse
from fasttok._core.common.utf8 cimport char_length, is_continuation
from fasttok._core.common.vocabulary cimport ID_LIMIT, Vocabulary


cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object sequence)
    bint is_int "PyLong_CheckExact"(PyObject* item)

cdef enum:
    MARK = 0xFF
    COPY_BYTES = 16  # a short token is copied as this many bytes, whatever its length
    BLOCK = 128
    NOGIL_IDS = 4096  # below this, handing over the GIL costs more than it frees
    # Flags above an entry's length. Any of them makes it longer than COPY_BYTES, so one test serves all.
    LENGTH = (1 << 27) - 1
    MISSING = 1 << 27  # the id has no token
    SKIPPED = 1 << 28
    EMPTY = 1 << 29
    SILENT = 1 << 30   # the token after it still counts as the first

cdef enum Outcome:
    DONE
    UNKNOWN_ID
    BROKEN_RUN

cdef struct Entry:
    uint32_t start
    uint32_t length

cdef struct Job:
    const uint32_t* ids
    size_t n_ids
    size_t position  # the next id to write
    uint32_t skip    # the flags of the entries to leave out


def vocabulary_row(Vocabulary vocabulary not None):
    """Return a vocabulary's entries as a row."""
    cdef OwnedBuffer row = OwnedBuffer()
    cdef const uint32_t* bounds = vocabulary.view.bounds
    cdef size_t entry, n_entries = vocabulary.view.n_entries
    cdef uint8_t* out = <uint8_t*>reuse(&row.buffer, bounds[n_entries] + n_entries)
    for entry in range(n_entries):
        out[0] = MARK
        out = copy(out + 1, vocabulary.view.blob + bounds[entry], bounds[entry + 1] - bounds[entry])
    return row.buffer.data[:row.buffer.size]


def unmap_bytes(bytes row not None, str alphabet not None, uint8_t stand_in):
    """Turn each token that is all in `alphabet` into the bytes it stands for; keep the others.

    The byte 0xFF would be a mark, so it comes out as `stand_in`.
    """
    cdef int16_t[0x800] byte_of
    cdef OwnedBuffer result = OwnedBuffer()
    cdef const uint8_t* text = row  # ends in a NUL, so that a character's second byte can be read
    cdef size_t i = 0, start = 0, n_bytes = len(row)
    cdef uint8_t* out = <uint8_t*>reuse(&result.buffer, n_bytes)
    cdef uint8_t* token = out
    cdef int byte
    cdef bint wide
    memset(byte_of, 0xFF, sizeof(byte_of))
    for byte in range(256):
        byte_of[ord(alphabet[byte]) & 0x7FF] = stand_in if byte == MARK else byte
    while i < n_bytes:
        if text[i] == MARK:
            out[0] = MARK
            token = out = out + 1
            start = i = i + 1
            continue
        wide = text[i] >= 0x80
        byte = byte_of[(text[i] & 0x1F) << 6 | (text[i + 1] & 0x3F) if wide else text[i]]
        if likely(byte >= 0 and text[i] < 0xE0):
            out[0] = byte
            out += 1
            i += 1 + wide
        else:
            while i < n_bytes and text[i] != MARK:
                i += 1
            out = <uint8_t*>memcpy(token, text + start, i - start) + i - start
    return result.buffer.data[:out - result.buffer.data]


cdef inline uint8_t* copy(uint8_t* out, const uint8_t* text, size_t n_bytes) noexcept nogil:
    # Both sides are padded.
    if likely(n_bytes <= COPY_BYTES):
        memcpy(out, text, COPY_BYTES)
    else:
        memcpy(out, text, n_bytes)
    return out + n_bytes


cdef inline size_t copy_short(Buffer* out, const uint8_t* text, const Entry* entries,
                              size_t n_entries) noexcept nogil:
    # Append entries up to the first that is long or flagged, and return their number.
    cdef uint8_t* end = out.data + out.size
    cdef size_t i = 0
    cdef Entry entry
    while i < n_entries:
        entry = entries[i]
        if unlikely(entry.length > COPY_BYTES):
            break
        memcpy(end, text + entry.start, COPY_BYTES)
        end += entry.length
        i += 1
    out.size = end - out.data
    return i


cdef inline size_t next_mark(const uint8_t* text, size_t position) noexcept nogil:
    # `text` ends in a mark, and is padded.
    cdef uint64_t word, marks
    while True:
        word = load64(text + position)
        marks = (~word - 0x0101010101010101ULL) & word & 0x8080808080808080ULL
        if marks:
            return position + (lowest_bit(marks) >> 3)
        position += 8


@cython.final
cdef class TokenTable:
    """The bytes of each id. Immutable, so threads share one without locking.

    Token i of `row` has the id ``ids[i]``; of two with one id, the later counts. Its mark is a part of
    it with `keep_marks`. The `skipped` ids give nothing, and the `silent` ones do not end the opening.
    """

    cdef Buffer _text, _entries
    cdef const Entry* entries
    cdef size_t n_ids  # entries[n_ids] is missing, and stands for every larger id

    def __cinit__(self, bytes row not None, ids, skipped=(), silent=(), bint keep_marks=False):
        cdef Array id_array = as_array(ids, np.uint32)
        cdef const uint32_t* id_of = <const uint32_t*>id_array.data
        cdef size_t i, start, end = 0, n_bytes = len(row)
        cdef uint8_t mark = MARK
        self.n_ids = int(id_array.array.max()) + 1 if id_array.size else 0
        if n_bytes > LENGTH or self.n_ids > ID_LIMIT:
            raise ValueError(f"{self.n_ids:,} ids with {n_bytes:,} bytes of text are too many to decode")
        append(&self._text, <char*>row, n_bytes)
        append(&self._text, &mark, 1)
        cdef Entry* entries = <Entry*>reuse(&self._entries, (self.n_ids + 1) * sizeof(Entry))
        for i in range(self.n_ids + 1):
            entries[i] = Entry(0, MISSING)
        for i in range(id_array.size):
            if end == n_bytes:
                raise ValueError(f"the row has {i} tokens for {id_array.size} ids")
            start = end + (not keep_marks)
            end = next_mark(self._text.data, end + 1)
            entries[id_of[i]] = Entry(start, end - start if end > start else EMPTY)
        for i in skipped:
            entries[min(i, self.n_ids)].length |= SKIPPED
        for i in silent:
            entries[min(i, self.n_ids)].length |= SILENT
        entries[self.n_ids].length = MISSING
        self.entries = entries

    def __dealloc__(self):
        release(&self._text)
        release(&self._entries)

    def join(self, ids, bint ignore_unknown):
        """Return the bytes of `ids`, end to end."""
        cdef OwnedBuffer numbers = OwnedBuffer(), out = OwnedBuffer()
        cdef Job job
        ids = read_ids(ids, &numbers.buffer, &job, ignore_unknown)
        if self.write(&job, &out.buffer, False) == UNKNOWN_ID:
            raise unknown_id(ids, job.position, self.n_ids)
        return out.buffer.data[:out.buffer.size]

    cdef inline Entry entry(self, uint32_t id) noexcept nogil:
        return self.entries[min(id, self.n_ids)]

    cdef int write(self, Job* job, Buffer* out, bint check_runs) except -1 nogil:
        """Append the rest of the job's ids, and return an Outcome."""
        cdef Entry[BLOCK] block
        cdef const uint8_t* text = self._text.data
        cdef size_t i, n_block
        reserve(out, (job.n_ids - job.position) * 5)
        while job.position < job.n_ids:
            n_block = min(<size_t>BLOCK, job.n_ids - job.position)
            # Looking a block up before copying it lets more cache misses overlap.
            for i in range(n_block):
                block[i] = self.entry(job.ids[job.position + i])
                prefetch(text + block[i].start)
            i = 0
            while True:
                reserve(out, BLOCK * COPY_BYTES)
                i += copy_short(out, text, block + i, n_block - i)
                if i == n_block:
                    break
                if not block[i].length & job.skip:
                    if block[i].length & MISSING:
                        job.position += i
                        return UNKNOWN_ID
                    if check_runs and block[i].length & EMPTY and ends_inside_character(out):
                        return BROKEN_RUN
                    append(out, text + block[i].start, block[i].length & LENGTH)
                i += 1
            job.position += n_block
        return DONE

    cdef int write_opening(self, Job* job, Buffer* out) except -1:
        """Append the job's ids up to and including the first that is not silent."""
        cdef Entry entry
        while job.position < job.n_ids:
            entry = self.entry(job.ids[job.position])
            if entry.length & MISSING & ~job.skip:
                break
            job.position += 1
            if not entry.length & job.skip:
                append(out, self._text.data + entry.start, entry.length & LENGTH)
                if not entry.length & SILENT:
                    break
        return 0


@cython.final
cdef class TableDecoder:
    """Join the bytes of ids, from `first` for the opening and from `rest` after it, into a string.

    Up to `n_stripped` copies of `stripped` are taken off the start. With `lossy`, bytes that are not
    UTF-8 become U+FFFD; without it the result is None, and the caller applies the rule for broken runs.
    """

    cdef TokenTable first, rest
    cdef bint lossy
    cdef bytes stripped
    cdef size_t n_stripped

    def __cinit__(self, TokenTable first not None, TokenTable rest not None, bint lossy,
                  bytes stripped not None, size_t n_stripped):
        self.first = first
        self.rest = rest
        self.lossy = lossy
        self.stripped = stripped
        self.n_stripped = n_stripped if stripped else 0

    def decode(self, ids, bint ignore_unknown):
        """Return the text of `ids`, or None."""
        cdef OwnedBuffer numbers = OwnedBuffer(), out = OwnedBuffer()
        cdef Job job
        cdef int outcome
        ids = read_ids(ids, &numbers.buffer, &job, ignore_unknown)
        self.first.write_opening(&job, &out.buffer)
        if job.n_ids < NOGIL_IDS:
            outcome = self.rest.write(&job, &out.buffer, not self.lossy)
        else:
            with nogil:
                outcome = self.rest.write(&job, &out.buffer, not self.lossy)
        if outcome == UNKNOWN_ID:
            raise unknown_id(ids, job.position, self.rest.n_ids)
        return self.to_str(&out.buffer) if outcome == DONE else None

    cdef object to_str(self, const Buffer* text):
        cdef size_t start = 0, width = len(self.stripped)
        cdef const char* errors = "replace"
        for _ in range(self.n_stripped):
            if text.size - start < width or memcmp(text.data + start, <char*>self.stripped, width):
                break
            start += width
        try:
            return PyUnicode_DecodeUTF8(
                <char*>text.data + start, text.size - start, errors if self.lossy else NULL)
        except UnicodeDecodeError:
            return None


cdef bint ends_inside_character(const Buffer* text) noexcept nogil:
    cdef size_t back
    for back in range(1, min(text.size, 3) + 1):
        if not is_continuation(text.data[text.size - back]):
            return char_length(text.data[text.size - back]) > back
    return False


cdef object read_ids(object ids, Buffer* numbers, Job* job, bint ignore_unknown):
    """Fill `job` from a list, a tuple or a 1-D array of integers. A value that is no id becomes ID_LIMIT."""
    if type(ids) is list or type(ids) is tuple:
        if not read_sequence(ids, numbers):
            ids = tuple(ids)
            read_sequence([as_int(item, position) for position, item in enumerate(ids)], numbers)
    elif isinstance(ids, np.ndarray) and ids.ndim == 1 and ids.dtype.kind in "iu":
        read_array(as_array(ids.astype(np.int64, copy=False), np.int64), numbers)
    else:
        raise TypeError(f"ids must be a list or a 1-D array of integers, not {type(ids).__name__}")
    job[0] = Job(<uint32_t*>numbers.data, numbers.size // 4, 0, SKIPPED | (MISSING if ignore_unknown else 0))
    return ids


cdef int read_sequence(object ids, Buffer* numbers) except -1:
    """Return whether every item was a 64-bit int. No Python code runs, so the list cannot change."""
    cdef size_t i, n_ids = PyList_GET_SIZE(ids) if type(ids) is list else len(ids)
    cdef uint32_t* out = <uint32_t*>reuse(numbers, 4 * n_ids)
    cdef PyObject** items = PySequence_Fast_ITEMS(ids)
    try:
        for i in range(n_ids):
            # Each int is an object of its own, and seldom in the cache.
            prefetch(items[min(i + 32, n_ids - 1)])
            if unlikely(not is_int(items[i])):
                return False
            out[i] = min(<uint64_t><int64_t><object>items[i], <uint64_t>ID_LIMIT)
    except OverflowError:
        return False
    return True


cdef int read_array(Array values, Buffer* numbers) except -1:
    cdef uint32_t* out = <uint32_t*>reuse(numbers, 4 * values.size)
    cdef size_t i
    for i in range(values.size):
        out[i] = min(<uint64_t>(<const int64_t*>values.data)[i], <uint64_t>ID_LIMIT)
    return 0


cdef object as_int(object item, object position):
    try:
        return min(max(int(item.__index__()), -1), ID_LIMIT)
    except (AttributeError, TypeError):
        raise TypeError(f"the id at position {position} is a {type(item).__name__}, not an integer") from None


cdef object unknown_id(object ids, size_t position, size_t n_ids):
    return ValueError(
        f"id {ids[position]} at position {position} is not in the vocabulary, whose ids are below "
        f"{n_ids:,}; pass errors='ignore' to leave such ids out"
    )
