# The data model of everything before the model: a Sheet of fragments, and what works on it.
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from fasttok._core.common.bits cimport unlikely
from fasttok._core.common.buffer cimport Buffer, claim, swap

cdef enum:
    NO_TOKEN = -1

cdef struct Span:  # a half-open range of bytes
    size_t start
    size_t end

cdef struct Fragment:  # a half-open range of Sheet.text, on character boundaries
    size_t start
    size_t end
    int32_t token   # NO_TOKEN, or the id of an added token: stages pass those on with their text unchanged

cdef struct Sheet:
    # Fragments are in text order and never empty. They may leave gaps, and added tokens may overlap.
    Buffer text         # UTF-8
    Buffer fragments    # Fragment[]
    bint has_spans
    Buffer spans        # with has_spans: for each byte of text, the Span of the input that it came from
    Buffer next_text    # a stage builds its result in the next_* buffers, which it finds empty,
    Buffer next_spans   # and ends with commit_fragments or commit_text
    Buffer next_fragments
    Buffer scratch[4]   # free for the running stage or marker
    size_t max_bytes    # stages may not make the text longer than this
    bint split_special  # special-token text stays text
    bint saw_special    # set when such text is met


cdef class Stage:
    # One step of normalization or pre-tokenization. It treats each fragment as a text of its own.
    # Immutable: threads share it. A stage that changes nothing returns without committing.
    cdef int run(self, Sheet* sheet) except -1 nogil


cdef class Splitter(Stage):
    # Call add_fragment for each stretch to keep of one fragment that is no added token.
    cdef int split(self, Sheet* sheet, size_t start, size_t end) except -1 nogil


cdef class Marker:
    # Splitting that drops nothing, in its cheapest form: bit i of `starts` says that a word starts at
    # byte i. `text` is one non-empty fragment, padded like a Buffer. `starts` arrives zeroed, with
    # mask_words(n_bytes) words. A marker sets no bit at or past n_bytes; it need not set bit 0.
    # `scratch` is Sheet.scratch.
    cdef int mark(self, const uint8_t* text, size_t n_bytes, uint64_t* starts,
                  Buffer* scratch) except -1 nogil


@cython.final
cdef class StageList:
    cdef tuple _stages
    cdef Buffer _pointers  # the same stages, for use without the GIL
    cdef size_t n_stages
    cdef int run(self, Sheet* sheet) except -1 nogil


@cython.final
cdef class OwnedSheet:  # frees `sheet` when collected
    cdef Sheet sheet


# Make the whole of sheet.text one fragment, with each byte spanning its own character if `has_spans`.
cdef int open_sheet(Sheet* sheet, bint has_spans) except -1 nogil
cdef void release_sheet(Sheet* sheet) noexcept nogil
cdef size_t sheet_capacity(const Sheet* sheet) noexcept nogil  # the bytes that `release_sheet` frees
cdef int refuse_growth() except -1 nogil


cdef inline int check_growth(const Sheet* sheet, size_t n_bytes) except -1 nogil:
    return refuse_growth() if unlikely(n_bytes > sheet.max_bytes) else 0


cdef inline size_t mask_words(size_t n_bytes) noexcept nogil:
    return n_bytes // 64 + 2


cdef inline size_t count_fragments(const Sheet* sheet) noexcept nogil:
    return sheet.fragments.size // sizeof(Fragment)


cdef inline Fragment fragment_at(const Sheet* sheet, size_t index) noexcept nogil:
    return (<const Fragment*>sheet.fragments.data)[index]


cdef inline int add_fragment(Sheet* sheet, size_t start, size_t end, int32_t token) except -1 nogil:
    # Add to the stage's result, unless the range is empty.
    if end > start:
        (<Fragment*>claim(&sheet.next_fragments, sizeof(Fragment)))[0] = Fragment(start, end, token)
    return 0


cdef inline void commit_fragments(Sheet* sheet) noexcept nogil:
    # The new fragments refer to the same text.
    swap(&sheet.fragments, &sheet.next_fragments)


cdef inline void commit_text(Sheet* sheet) noexcept nogil:
    # The new fragments refer to next_text and next_spans.
    swap(&sheet.fragments, &sheet.next_fragments)
    swap(&sheet.text, &sheet.next_text)
    swap(&sheet.spans, &sheet.next_spans)
