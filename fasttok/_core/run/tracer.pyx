"""Text to ids, with the characters and the word that each token came from.

Normalizing moves text about, so a token's place in its word does not tell its place in the input. Here
each byte of the sheet carries a *span*: the bytes of the input that it came from. Every stage keeps the
spans up to date, and the model reports which bytes of a word each token covers. A token's offsets then
run from the start of its first byte's span to the end of its last byte's, counted in characters.

    input        Ét        bytes C3 89 74
    normalized   et        spans (0, 2) and (2, 3)
    tokens       e  ##t    offsets (0, 1) and (1, 2)

The plain way, which a `Tracer` takes, runs every stage and then the model on every word: a cached word
has ids, but no spans. Most models, though, spell a word with tokens that are its very text. Then the ids
can come from the encoder and its cache, and a `Ruler` lays their lengths end to end along the text:

    text  "a cat"     tokens  a  Ġc  at     lengths  1  2  2     spans  (0, 1)  (1, 3)  (3, 5)

If the lengths do not add up to the text, the model dropped something or did not know it, and that text is
traced the plain way.
"""
cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from fasttok._core.common.bits cimport mix, set_bit, test_bit
from fasttok._core.common.buffer cimport (
    Array, Buffer, append, append_i64, append_u32, as_array, claim, release, reuse, take_array,
)
from fasttok._core.common.segmenter cimport Segmenter, Tokens, add_token, count_tokens, release_tokens
from fasttok._core.common.stage cimport (
    NO_TOKEN, Fragment, Marker, Sheet, Span, StageList, count_fragments, fragment_at, mask_words, open_sheet,
    release_sheet,
)
from fasttok._core.common.utf8 cimport append_str, is_continuation
from fasttok._core.run.slices cimport Slice, Slices

cdef enum:
    KEEP_GIL_BYTES = 2048      # below this, handing the GIL over costs more than it frees
    KEPT_TEXT_BYTES = 1 << 18  # a record takes about 100 bytes for each of its longest text
    SHARED_STARTS = 512
    SHARED_LENGTHS = 16

# A line's offsets are mostly small. Sharing their tuples spares allocations, and the collector's passes.
cdef list SHARED_OFFSETS = [None] * (SHARED_STARTS * SHARED_LENGTHS)

cdef struct Known:  # a text's ids, from the encoder
    const uint32_t* ids
    size_t n_ids


@cython.final
cdef class Record:
    """What one call gathers, and its scratch memory."""

    cdef Sheet sheet
    cdef Tokens tokens
    cdef Buffer characters  # size_t per byte of the text: the index of its character
    cdef Buffer offsets, word_ids, bounds  # int64
    cdef Buffer starts  # the mask of words
    cdef Buffer given   # the ids of a list
    cdef dict surfaces

    def __dealloc__(self):
        release_sheet(&self.sheet)
        release_tokens(&self.tokens)
        release(&self.characters)
        release(&self.offsets)
        release(&self.word_ids)
        release(&self.bounds)
        release(&self.starts)
        release(&self.given)

    cdef int run(self, StageList stages) except -1 nogil:
        cdef size_t* characters = <size_t*>reuse(&self.characters, self.sheet.text.size * sizeof(size_t))
        cdef size_t i, count = 0
        for i in range(self.sheet.text.size):
            count += not is_continuation(self.sheet.text.data[i])
            characters[i] = count - 1
        open_sheet(&self.sheet, True)
        return stages.run(&self.sheet)

    cdef inline int add_position(self, Fragment fragment, Span span, size_t word_id) except -1 nogil:
        # Follows the reference: a span that it cannot map to the text is passed on as it is.
        cdef const Span* sources = <const Span*>self.sheet.spans.data + fragment.start
        cdef const size_t* characters = <const size_t*>self.characters.data
        cdef size_t n_bytes = self.characters.size // sizeof(size_t)
        if span.start == span.end:
            span = Span(sources[0].start + span.start, sources[0].start + span.end)
        elif span.end <= fragment.end - fragment.start:
            span = Span(sources[span.start].start, sources[span.end - 1].end)
        if span.start < n_bytes:
            span.start = characters[span.start]
            if span.end < n_bytes:
                span.end = characters[span.end]
            else:
                span.end = characters[n_bytes - 1] + 1 if span.end == n_bytes else span.start + 2
        cdef int64_t* offsets = <int64_t*>claim(&self.offsets, 2 * sizeof(int64_t))
        offsets[0], offsets[1] = span.start, span.end
        return append_i64(&self.word_ids, word_id)

    cdef int add_surface(self, size_t index, const uint8_t* text, size_t n_bytes) except -1 with gil:
        self.surfaces[index] = text[:n_bytes].decode(errors="replace")
        return 0


@cython.final
cdef class Ruler:
    """Stages, a marker of words, and for each id the bytes that it covers after them, or 0 if that varies."""

    cdef StageList stages
    cdef Marker marker
    cdef bint has_marker
    cdef Array lengths

    def __cinit__(self, StageList stages not None, Marker marker, lengths):
        self.stages, self.marker, self.has_marker = stages, marker, marker is not None
        self.lengths = as_array(lengths, np.uint32)

    cdef int measure(self, Record record, Known known) except -1 nogil:
        # Record the known ids and return 1; or if they do not fit the text, record none and return 0.
        record.run(self.stages)
        if not self.fits(&record.sheet, known):
            return 0
        cdef const uint32_t* lengths = <const uint32_t*>self.lengths.data
        cdef const uint32_t* id = known.ids
        cdef size_t i, position, n_bytes, n_words = 0
        cdef const uint8_t* text
        cdef uint64_t* starts
        cdef Fragment fragment
        for i in range(count_fragments(&record.sheet)):
            fragment = fragment_at(&record.sheet, i)
            text, n_bytes = record.sheet.text.data + fragment.start, fragment.end - fragment.start
            if fragment.token != NO_TOKEN:
                record.add_position(fragment, Span(0, n_bytes), n_words)
                record.add_surface(count_tokens(&record.tokens) + (id - known.ids), text, n_bytes)
                n_words, id = n_words + 1, id + 1
                continue
            starts = <uint64_t*>reuse(&record.starts, 8 * mask_words(n_bytes))
            memset(starts, 0, record.starts.size)
            if self.has_marker:
                self.marker.mark(text, n_bytes, starts, record.sheet.scratch)
            set_bit(starts, 0)
            position = 0
            while position < n_bytes:
                n_words += test_bit(starts, position)
                record.add_position(fragment, Span(position, position + lengths[id[0]]), n_words - 1)
                position, id = position + lengths[id[0]], id + 1
        append(&record.tokens.ids, known.ids, known.n_ids * sizeof(uint32_t))
        return 1

    cdef bint fits(self, const Sheet* sheet, Known known) noexcept nogil:
        cdef const uint32_t* lengths = <const uint32_t*>self.lengths.data
        cdef size_t i, position, n_used = 0
        cdef Fragment fragment
        cdef uint32_t id
        for i in range(count_fragments(sheet)):
            fragment = fragment_at(sheet, i)
            position = fragment.start
            while position < fragment.end and n_used < known.n_ids:
                id, n_used = known.ids[n_used], n_used + 1
                if fragment.token != NO_TOKEN and id == <uint32_t>fragment.token:
                    position = fragment.end
                elif fragment.token == NO_TOKEN and id < self.lengths.size and lengths[id]:
                    position += lengths[id]
                else:
                    return False
            if position != fragment.end:
                return False
        return n_used == known.n_ids


@cython.final
cdef class Tracer:
    """Threads share one: each call borrows a record."""

    cdef StageList stages
    cdef Segmenter segmenter
    cdef readonly Ruler ruler
    cdef int64_t unknown_id
    cdef list idle

    def __cinit__(self, StageList stages not None, Segmenter segmenter not None, Ruler ruler=None):
        self.ruler = ruler
        self.idle = []
        self.stages = stages
        self.segmenter = segmenter
        self.unknown_id = -1 if segmenter.unknown_id is None else segmenter.unknown_id

    def trace_slices(self, Slices slices not None, size_t start, size_t stop, bint split_special,
                     uint64_t seed, uint64_t first_row, ids=(), bounds=()):
        """Return the ids, the rows' bounds, offsets, word ids and surfaces of a run of uncut slices.

        The ruler, if there is one, takes the encoder's `ids` and `bounds` for all the rows.
        """
        slices.check_range(start, stop)
        cdef Array all_ids = as_array(ids, np.uint32), all_edges = as_array(bounds, np.int64)
        cdef const int64_t* edges = <const int64_t*>all_edges.data
        cdef bint has_ruler = self.ruler is not None
        cdef size_t row
        for row in range(start, stop if has_ruler else start):
            if not (row + 1 < all_edges.size and 0 <= edges[row] <= edges[row + 1] <= <int64_t>all_ids.size):
                raise ValueError(f"the bounds of row {row} lie outside the ids")
        cdef Record record = self.borrow(split_special)
        cdef const Slice* stretch
        cdef Known known
        append_i64(&record.bounds, 0)
        with nogil:
            for row in range(start, stop):
                stretch = slices.at(row)
                if has_ruler:
                    slices.read(stretch, stretch.view.n_units, &record.sheet.text)
                    known = Known(<const uint32_t*>all_ids.data + edges[row], edges[row + 1] - edges[row])
                if not (has_ruler and self.ruler.measure(record, known)):
                    slices.read(stretch, stretch.view.n_units, &record.sheet.text)
                    record.tokens.random = mix(seed, first_row + stretch.row)
                    self.trace_sheet(record)
                append_i64(&record.bounds, count_tokens(&record.tokens))
        result = (
            take_array(&record.tokens.ids, np.uint32),
            take_array(&record.bounds, np.int64),
            take_array(&record.offsets, np.int64).reshape(-1, 2),
            take_array(&record.word_ids, np.int64),
            record.surfaces,
        )
        self.give_back(record)
        return result

    def trace(self, text, bint split_special, list ids=None):
        """Return one text's ids, offsets and word ids as lists, and its surfaces.

        The ruler, if there is one, takes the encoder's `ids`.
        """
        cdef Record record = self.borrow(split_special)
        cdef size_t i
        cdef Known known
        cdef bint is_measured = False
        if self.ruler is not None and ids is not None:
            reuse(&record.given, 0)
            for id in ids:
                append_u32(&record.given, id)
            record.sheet.text.size = 0
            append_str(&record.sheet.text, text)
            known = Known(<const uint32_t*>record.given.data, record.given.size // sizeof(uint32_t))
            is_measured = self.run(record, &known)
        if not is_measured:
            record.sheet.text.size = 0
            append_str(&record.sheet.text, text)
            self.run(record, NULL)
            ids = [(<const uint32_t*>record.tokens.ids.data)[i] for i in range(count_tokens(&record.tokens))]
        word_ids = [(<const int64_t*>record.word_ids.data)[i] for i in range(count_tokens(&record.tokens))]
        result = ids, list_offsets(&record.offsets), word_ids, record.surfaces
        self.give_back(record)
        return result

    cdef int run(self, Record record, const Known* known) except -1:
        if record.sheet.text.size < KEEP_GIL_BYTES:
            return self.ruler.measure(record, known[0]) if known else self.trace_sheet(record)
        with nogil:
            return self.ruler.measure(record, known[0]) if known else self.trace_sheet(record)

    cdef Record borrow(self, bint split_special):
        # A call that raises does not give its record back.
        cdef Record record = self.idle.pop() if self.idle else Record()
        record.surfaces = {}
        record.sheet.split_special = split_special
        record.tokens.has_spans = True
        record.offsets.size = record.word_ids.size = record.bounds.size = 0
        reuse(&record.tokens.ids, 0)  # A model may point into these without adding a token.
        reuse(&record.tokens.spans, 0)
        return record

    cdef int give_back(self, Record record) except -1:
        if record.characters.capacity <= KEPT_TEXT_BYTES * sizeof(size_t):
            self.idle.append(record)
        return 0

    def words(self, text, bint split_special):
        """Return the words that the model would see, and the id of each added token between them."""
        cdef Record record = Record()
        cdef Fragment fragment
        record.sheet.split_special = split_special
        append_str(&record.sheet.text, text)
        record.run(self.stages)
        words = []
        for i in range(count_fragments(&record.sheet)):
            fragment = fragment_at(&record.sheet, i)
            if fragment.token == NO_TOKEN:
                words.append(record.sheet.text.data[fragment.start:fragment.end].decode())
            else:
                words.append(fragment.token)
        return words

    cdef int trace_sheet(self, Record record) except -1 nogil:
        cdef Tokens* tokens = &record.tokens
        cdef size_t word_id, first, index
        cdef const uint8_t* word
        cdef Fragment fragment
        cdef Span span
        record.run(self.stages)
        for word_id in range(count_fragments(&record.sheet)):
            fragment = fragment_at(&record.sheet, word_id)
            word = record.sheet.text.data + fragment.start
            first = count_tokens(tokens)
            tokens.spans.size = 0
            if fragment.token == NO_TOKEN:
                self.segmenter.segment(word, fragment.end - fragment.start, tokens)
            else:
                add_token(tokens, fragment.token, 0, fragment.end - fragment.start)
            for index in range(first, count_tokens(tokens)):
                span = (<const Span*>tokens.spans.data)[index - first]
                record.add_position(fragment, span, word_id)
                if fragment.token != NO_TOKEN or (<const uint32_t*>tokens.ids.data)[index] == self.unknown_id:
                    record.add_surface(index, word + span.start, span.end - span.start)
        return 0


cdef list list_offsets(const Buffer* offsets):
    cdef size_t i, start, end, n_tokens = offsets.size // (2 * sizeof(int64_t))
    cdef list pairs = PyList_New(n_tokens)
    for i in range(n_tokens):
        start, end = (<const int64_t*>offsets.data)[2 * i], (<const int64_t*>offsets.data)[2 * i + 1]
        if start < SHARED_STARTS and end - start < SHARED_LENGTHS:
            pair = SHARED_OFFSETS[start * SHARED_LENGTHS + end - start]
            if pair is None:
                pair = SHARED_OFFSETS[start * SHARED_LENGTHS + end - start] = start, end
        else:
            pair = start, end
        Py_INCREF(pair)
        PyList_SET_ITEM(pairs, i, pair)
    return pairs
