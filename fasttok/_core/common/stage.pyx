"""The sheet, which holds a text on its way to the model, and the kinds of kernel that work on it.

Normalizing rewrites text and pre-tokenizing cuts it up. The plain way is a list of strings, which each step
maps to a new list. A *sheet* is that list without the strings: one buffer of UTF-8, and the ranges of it
that are its *fragments*. A *stage* is one step.

    step              text           fragments
    at first          "Hi <s> You"   0-10
    find added tokens "Hi <s> You"   0-3   3-6 (the id of <s>)   6-10
    lower case        "hi <s> you"   0-3   3-6 (the id of <s>)   6-10
    split at blanks   "hi <s> you"   0-2   3-6 (the id of <s>)   7-10

- A stage writes into a second set of buffers and swaps them in, so a sheet that is used again allocates
  nothing. A split copies no text.
- Where each byte came from (its *span*) is tracked only when offsets are wanted.
- The last split, which makes the most fragments, is done by a *marker* if it drops nothing. A marker sets
  one bit where each word starts, and so handles 64 bytes at a time.
"""
cimport cython
from libc.string cimport memset

from fasttok._core.common.bits cimport test_bit
from fasttok._core.common.buffer cimport OwnedBuffer, release, reserve, reuse
from fasttok._core.common.utf8 cimport append_str, char_length

cdef enum:
    # Each of a chain of replacements can multiply the text. The most that real ones give is 22 times: NFKC
    # of U+FDFA, then ByteLevel.
    GROWTH_FACTOR = 64
    GROWTH_ALLOWANCE = 1 << 20

MAX_GROWTH = GROWTH_FACTOR


cdef int open_sheet(Sheet* sheet, bint has_spans) except -1 nogil:
    cdef size_t n_bytes = sheet.text.size, start = 0, end, i
    cdef Span* spans
    sheet.has_spans = has_spans
    sheet.next_fragments.size = 0
    add_fragment(sheet, 0, n_bytes, NO_TOKEN)
    commit_fragments(sheet)
    if has_spans:
        spans = <Span*>reuse(&sheet.spans, n_bytes * sizeof(Span))
        while start < n_bytes:
            end = start + char_length(sheet.text.data[start])
            for i in range(start, end):
                spans[i] = Span(start, end)
            start = end
    return 0


cdef void release_sheet(Sheet* sheet) noexcept nogil:
    cdef size_t i
    release(&sheet.text)
    release(&sheet.fragments)
    release(&sheet.spans)
    release(&sheet.next_text)
    release(&sheet.next_spans)
    release(&sheet.next_fragments)
    for i in range(sizeof(sheet.scratch) // sizeof(Buffer)):
        release(&sheet.scratch[i])


cdef size_t sheet_capacity(const Sheet* sheet) noexcept nogil:
    cdef size_t i, n_bytes = sheet.text.capacity + sheet.fragments.capacity + sheet.spans.capacity
    for i in range(sizeof(sheet.scratch) // sizeof(Buffer)):
        n_bytes += sheet.scratch[i].capacity
    return n_bytes + sheet.next_text.capacity + sheet.next_fragments.capacity + sheet.next_spans.capacity


cdef int refuse_growth() except -1 nogil:
    with gil:
        raise ValueError(f"the tokenizer's rules make the text more than {MAX_GROWTH} times as long")


cdef class Stage:
    """Rewrites or splits the fragments of a sheet."""

    cdef int run(self, Sheet* sheet) except -1 nogil:
        with gil:
            raise NotImplementedError(type(self).__name__)


cdef class Splitter(Stage):
    """Splits each fragment that is not an added token."""

    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil:
        with gil:
            raise NotImplementedError(type(self).__name__)

    cdef int run(self, Sheet* sheet) except -1 nogil:
        cdef Fragment fragment
        cdef size_t i
        for i in range(count_fragments(sheet)):
            fragment = fragment_at(sheet, i)
            if fragment.token == NO_TOKEN:
                self.split(sheet, fragment.start, fragment.end)
            else:
                add_fragment(sheet, fragment.start, fragment.end, fragment.token)
        commit_fragments(sheet)
        return 0


cdef class Marker:
    """Marks where words start."""

    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil:
        with gil:
            raise NotImplementedError(type(self).__name__)

    def split(self, text):
        """Return the words of one text."""
        cdef OwnedSheet owner = OwnedSheet()
        cdef OwnedBuffer mask = OwnedBuffer()
        cdef Sheet* sheet = &owner.sheet
        append_str(&sheet.text, text)
        cdef size_t n_bytes = sheet.text.size
        if n_bytes == 0:
            return []
        cdef uint64_t* starts = <uint64_t*>reuse(&mask.buffer, 8 * mask_words(n_bytes))
        memset(starts, 0, mask.buffer.size)
        self.mark(sheet.text.data, n_bytes, starts, sheet.scratch)
        data = sheet.text.data[:n_bytes]
        cuts = [i for i in range(1, n_bytes) if test_bit(starts, i)]
        return [data[start:end].decode() for start, end in zip([0, *cuts], [*cuts, n_bytes])]


@cython.final
cdef class OwnedSheet:
    """Ties a sheet's life to a Python object."""

    def __dealloc__(self):
        release_sheet(&self.sheet)


@cython.final
cdef class StageList:
    """Stages that run one after another."""

    def __cinit__(self, stages):
        self._stages = tuple(stages)
        self.n_stages = len(self._stages)
        for stage in self._stages:
            (<void**>claim(&self._pointers, sizeof(void*)))[0] = <void*><Stage?>stage

    def __dealloc__(self):
        release(&self._pointers)

    def __len__(self):
        return self.n_stages

    cdef int run(self, Sheet* sheet) except -1 nogil:
        cdef size_t i
        sheet.max_bytes = GROWTH_FACTOR * sheet.text.size + GROWTH_ALLOWANCE
        for i in range(self.n_stages):
            sheet.next_text.size = sheet.next_spans.size = sheet.next_fragments.size = 0
            reserve(&sheet.next_text, 0)
            (<Stage>(<void**>self._pointers.data)[i]).run(sheet)
            check_growth(sheet, sheet.text.size)
        return 0

    def apply(self, text, bint spans=True):
        """Return each fragment of a text with the bytes that it came from, or (0, 0) without `spans`."""
        cdef OwnedSheet owner = OwnedSheet()
        cdef Sheet* sheet = &owner.sheet
        cdef Fragment fragment
        cdef Span source = Span(0, 0)
        append_str(&sheet.text, text)
        with nogil:
            open_sheet(sheet, spans)
            self.run(sheet)
        fragments = []
        for i in range(count_fragments(sheet)):
            fragment = fragment_at(sheet, i)
            if spans:
                source.start = (<Span*>sheet.spans.data)[fragment.start].start
                source.end = (<Span*>sheet.spans.data)[fragment.end - 1].end
            content = sheet.text.data[fragment.start:fragment.end].decode()
            fragments.append((content, (source.start, source.end)))
        return fragments
