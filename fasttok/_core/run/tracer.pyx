"""Text to ids, with the characters and the word that each token came from.

Normalizing moves text about, so a token's place in its word does not tell its place in the input. Here
each byte of the sheet carries a *span*: the bytes of the input that it came from. Every stage keeps the
spans up to date, and the model reports which bytes of a word each token covers. A token's offsets then
run from the start of its first byte's span to the end of its last byte's, counted in characters.

    input        Ét        bytes C3 89 74
    normalized   et        spans (0, 2) and (2, 3)
    tokens       e  ##t    offsets (0, 1) and (1, 2)

The stages run in turn, as the tokenizer states them. The encoder's shortcuts would lose the spans.
"""
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

from fasttok._core.common.bits cimport mix
from fasttok._core.common.buffer cimport Buffer, append_i64, release, reuse, take_array
from fasttok._core.common.segmenter cimport Segmenter, Tokens, add_token, count_tokens, release_tokens
from fasttok._core.common.stage cimport (
    NO_TOKEN, Fragment, Sheet, Span, StageList, count_fragments, fragment_at, open_sheet, release_sheet,
)
from fasttok._core.common.utf8 cimport append_str, is_continuation
from fasttok._core.run.slices cimport Slice, Slices

cdef enum:
    KEEP_GIL_BYTES = 512       # below this, handing the GIL over costs more than it frees
    KEPT_TEXT_BYTES = 1 << 18  # a record takes about 100 bytes for each of its longest text


@cython.final
cdef class Record:
    """What one call gathers, and its scratch memory."""

    cdef Sheet sheet
    cdef Tokens tokens
    cdef Buffer characters  # size_t per byte of the text: the index of its character
    cdef Buffer offsets, word_ids, bounds  # int64
    cdef dict surfaces

    def __dealloc__(self):
        release_sheet(&self.sheet)
        release_tokens(&self.tokens)
        release(&self.characters)
        release(&self.offsets)
        release(&self.word_ids)
        release(&self.bounds)

    cdef int index_characters(self) except -1 nogil:
        cdef size_t* characters = <size_t*>reuse(&self.characters, self.sheet.text.size * sizeof(size_t))
        cdef size_t i, count = 0
        for i in range(self.sheet.text.size):
            count += not is_continuation(self.sheet.text.data[i])
            characters[i] = count - 1
        return 0

    cdef int add_position(self, Fragment fragment, Span span, size_t word_id) except -1 nogil:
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
        append_i64(&self.offsets, span.start)
        append_i64(&self.offsets, span.end)
        return append_i64(&self.word_ids, word_id)

    cdef int add_surface(self, size_t index, const uint8_t* text, size_t n_bytes) except -1 with gil:
        self.surfaces[index] = text[:n_bytes].decode(errors="replace")
        return 0


@cython.final
cdef class Tracer:
    """Threads share one: each call borrows a record."""

    cdef StageList stages
    cdef Segmenter segmenter
    cdef int64_t unknown_id
    cdef list idle

    def __cinit__(self, StageList stages not None, Segmenter segmenter not None):
        self.idle = []
        self.stages = stages
        self.segmenter = segmenter
        self.unknown_id = -1 if segmenter.unknown_id is None else segmenter.unknown_id

    def trace_slices(self, Slices slices not None, size_t start, size_t stop, bint split_special,
                     uint64_t seed, uint64_t first_row):
        """Return the ids, the rows' bounds, offsets, word ids and surfaces of a run of uncut slices."""
        slices.check_range(start, stop)
        cdef Record record = self.borrow(split_special)
        cdef const Slice* stretch
        cdef size_t index
        append_i64(&record.bounds, 0)
        with nogil:
            for index in range(start, stop):
                stretch = slices.at(index)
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

    def trace(self, text, bint split_special):
        """Return one text's ids, offsets and word ids as lists, and its surfaces."""
        cdef Record record = self.borrow(split_special)
        record.sheet.text.size = 0
        append_str(&record.sheet.text, text)
        if record.sheet.text.size < KEEP_GIL_BYTES:
            self.trace_sheet(record)
        else:
            with nogil:
                self.trace_sheet(record)
        cdef size_t i, n_tokens = count_tokens(&record.tokens)
        cdef const int64_t* offsets = <const int64_t*>record.offsets.data
        result = (
            [(<const uint32_t*>record.tokens.ids.data)[i] for i in range(n_tokens)],
            [(offsets[2 * i], offsets[2 * i + 1]) for i in range(n_tokens)],
            [(<const int64_t*>record.word_ids.data)[i] for i in range(n_tokens)],
            record.surfaces,
        )
        self.give_back(record)
        return result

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
        open_sheet(&record.sheet, True)
        self.stages.run(&record.sheet)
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
        record.index_characters()
        open_sheet(&record.sheet, True)
        self.stages.run(&record.sheet)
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
