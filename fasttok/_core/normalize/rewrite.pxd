# Editing a sheet's text. Nothing is copied until the first edit, and then only whole stretches.
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fasttok._core.common.bits cimport unlikely
from fasttok._core.common.buffer cimport Buffer, append, claim
from fasttok._core.common.codetable cimport CodeTable, Scan
from fasttok._core.common.stage cimport Sheet, Span, Stage, check_growth

cdef enum:
    SHORT_COPY = 32  # up to this length, one fixed move into the padding beats a call of memcpy

cdef struct Editor:
    Sheet* sheet
    const uint8_t* text  # sheet.text.data
    size_t done          # the text before this position is in next_text, or was replaced
    size_t fragment      # the index of the fragment in hand
    bint has_edits
    Scan scan            # of the fragment, for the characters of Rewriter.triggers

cdef struct Change:  # one character of a rewritten stretch, as `tokenizers` describes it for alignment
    uint32_t code
    int32_t growth   # 1: inserted; 0: stands for the next old character; -n: and swallows n more


cdef class Rewriter(Stage):
    cdef CodeTable triggers  # or None; a fragment where all its values are zero is passed over,
    cdef bint edits_all      # unless this is set

    # Edit one fragment, from left to right.
    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil


# Give the last `n_bytes` of the new text the span of old byte `source`; for -1, of the fragment's start.
cdef int borrow_span(Editor* editor, size_t n_bytes, Py_ssize_t source) except -1 nogil
# Replace text[start:end] by the Change[] in `changes`.
cdef int apply_changes(Editor* editor, size_t start, size_t end, const Buffer* changes) except -1 nogil


cdef inline int add_change(Buffer* changes, uint32_t code, int32_t growth) except -1 nogil:
    (<Change*>claim(changes, sizeof(Change)))[0] = Change(code, growth)
    return 0


cdef inline int keep_until(Editor* editor, size_t position) except -1 nogil:
    cdef Sheet* sheet = editor.sheet
    cdef size_t n_bytes = position - editor.done
    cdef void* out = claim(&sheet.next_text, n_bytes)
    if n_bytes <= SHORT_COPY:
        memcpy(out, editor.text + editor.done, SHORT_COPY)
    else:
        memcpy(out, editor.text + editor.done, n_bytes)
    if unlikely(sheet.has_spans):
        append(&sheet.next_spans, <Span*>sheet.spans.data + editor.done, n_bytes * sizeof(Span))
    editor.done = position
    return 0


cdef inline int remove(Editor* editor, size_t start, size_t end) except -1 nogil:
    keep_until(editor, start)
    editor.done = end
    editor.has_edits = True
    return 0


cdef inline int insert(Editor* editor, const uint8_t* text, size_t n_bytes,
                       Py_ssize_t source) except -1 nogil:
    # Write where `remove` has just made a gap. `text` is padded like a Buffer.
    check_growth(editor.sheet, editor.sheet.next_text.size + n_bytes)
    cdef void* out = claim(&editor.sheet.next_text, n_bytes)
    if n_bytes <= SHORT_COPY:
        memcpy(out, text, SHORT_COPY)
    else:
        memcpy(out, text, n_bytes)
    if unlikely(editor.sheet.has_spans):
        borrow_span(editor, n_bytes, source)
    return 0
