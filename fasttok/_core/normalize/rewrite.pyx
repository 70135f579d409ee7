"""The frame of every stage that rewrites text, and the stages that need no context.

The plain way is to decode each character, map it, and write it out again. But a normalizer leaves most
characters alone, and many texts whole. So a stage only reports its edits to an `Editor`: `remove` this
range, `insert` these bytes.

    lower case, "to Be or"    remove 3-4: copies "to "    insert "b"    at the end: copies "e or"

- The text between two edits is copied in one move, and a text with no edit is not copied at all.
- The characters to edit are found in one pass over the whole sheet, 64 bytes at a time. Behind the word
  cache a sheet holds many short words, and those with no such character cost next to nothing.
- When offsets are wanted, each new byte takes the span of an old one, by the rules of `tokenizers`.
"""
cimport cython
from libc.string cimport memcmp

from fasttok._core.common.buffer cimport Array, OwnedBuffer, as_array, reserve
from fasttok._core.common.codetable cimport (
    Hit, find_candidates, has_candidate, next_hit, open_scan, value_at,
)
from fasttok._core.common.stage cimport (
    NO_TOKEN, Fragment, add_fragment, commit_fragments, commit_text, count_fragments, fragment_at,
)
from fasttok._core.common.utf8 cimport append_str, char_length, char_start, write_char

cdef enum:
    # Values of a CharMapper's table. Any other is a replacement: its place in the blob << 8 | its length.
    PADDED = 1
    DROPPED = 1 << 8


cdef class Rewriter(Stage):
    """Passes each fragment to `rewrite`, and moves the fragments along with the edits."""

    cdef int run(self, Sheet* sheet) except -1 nogil:
        cdef Buffer* candidates = &sheet.scratch[3]
        cdef bint scans = self.triggers is not None
        if scans and not find_candidates(&self.triggers.view, &sheet.text, candidates) and not self.edits_all:
            return 0
        cdef Editor editor
        cdef size_t reached = 0, new_start, i
        cdef Fragment fragment
        cdef Fragment* moved = <Fragment*>claim(&sheet.next_fragments, sheet.fragments.size)
        editor.sheet, editor.text, editor.done, editor.has_edits = sheet, sheet.text.data, 0, False
        for i in range(count_fragments(sheet)):
            fragment = fragment_at(sheet, i)
            if unlikely(fragment.start < (reached if fragment.token == NO_TOKEN else editor.done)):
                # An added token overlaps this fragment and must keep its text, so each gets a copy.
                keep_until(&editor, reached)
                editor.done = reached = fragment.start
            new_start = new_position(&editor, fragment.start)
            if fragment.token == NO_TOKEN:
                editor.fragment = i
                if scans:
                    editor.scan = open_scan(&self.triggers.view, editor.text, candidates, fragment.start,
                                            fragment.end)
                if not scans or self.edits_all or has_candidate(&editor.scan):
                    self.rewrite(&editor, fragment.start, fragment.end)
            moved[0] = Fragment(new_start, new_position(&editor, fragment.end), fragment.token)
            moved += moved.end > new_start  # A fragment that has become empty is left out.
            reached = max(reached, fragment.end)
        sheet.next_fragments.size = <uint8_t*>moved - sheet.next_fragments.data
        if editor.has_edits:
            keep_until(&editor, reached)
            commit_text(sheet)
        return 0

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        with gil:
            raise NotImplementedError(type(self).__name__)


cdef inline size_t new_position(const Editor* editor, size_t position) noexcept nogil:
    return editor.sheet.next_text.size + position - editor.done


cdef Span fragment_origin(const Editor* editor) noexcept nogil:
    """Return the empty span at which the fragment began in the input, before it was stripped."""
    cdef const Span* spans = <const Span*>editor.sheet.spans.data
    cdef size_t origin = 0
    if editor.fragment:
        origin = min(spans[fragment_at(editor.sheet, editor.fragment - 1).end - 1].end,
                     spans[fragment_at(editor.sheet, editor.fragment).start].start)
    return Span(origin, origin)


cdef int borrow_span(Editor* editor, size_t n_bytes, Py_ssize_t source) except -1 nogil:
    cdef const Span* spans = <const Span*>editor.sheet.spans.data
    cdef Span span = spans[source] if source >= 0 else fragment_origin(editor)
    cdef Span* out = <Span*>claim(&editor.sheet.next_spans, n_bytes * sizeof(Span))
    cdef size_t i
    for i in range(n_bytes):
        out[i] = span
    return 0


cdef int apply_changes(Editor* editor, size_t start, size_t end, const Buffer* changes) except -1 nogil:
    cdef const Change* items = <const Change*>changes.data
    cdef size_t n_changes = changes.size // sizeof(Change), position = start, length, i
    cdef Py_ssize_t first = fragment_at(editor.sheet, editor.fragment).start, source
    cdef Buffer* out = &editor.sheet.next_text
    cdef int32_t n_consumed
    remove(editor, start, end)
    reserve(out, 4 * n_changes)
    for i in range(n_changes):
        length = write_char(out.data + out.size, items[i].code)
        out.size += length
        if editor.sheet.has_spans:
            source = <Py_ssize_t>position - (items[i].growth > 0 or position == end)
            borrow_span(editor, length, source if source >= first else -1)
            n_consumed = 1 - items[i].growth
            while n_consumed > 0 and position < end:
                position += char_length(editor.text[position])
                n_consumed -= 1
    return 0


@cython.final
cdef class CharMapper(Rewriter):
    """Replaces, drops, or puts spaces around characters, each by itself. Dropping wins over the others."""

    cdef OwnedBuffer blob

    def __cinit__(self, codes, bounds, str targets not None, dropped, padded):
        cdef Array sources = as_array(codes, "int32"), edges = as_array(bounds, "int32")
        cdef const uint32_t* edge = <const uint32_t*>edges.data
        cdef size_t start = 1, end, code, i, _
        self.triggers, self.blob = CodeTable(), OwnedBuffer()
        append_str(&self.blob.buffer, " " + targets)
        if edges.size != sources.size + 1 or edge[0] != 0 or self.blob.buffer.size >> 24:
            raise ValueError("the bounds do not fit the characters and their replacements")
        for i in range(sources.size):
            if not edge[i] <= edge[i + 1] <= min(len(targets), <Py_ssize_t>edge[i] + 63):
                raise ValueError(f"replacement {i} is out of bounds")
            end = start
            for _ in range(edge[i], edge[i + 1]):
                end += char_length(self.blob.buffer.data[end])
            code = (<const uint32_t*>sources.data)[i]
            self.triggers.fill(code, code + 1, start << 8 | (end - start))
            start = end
        self.triggers.fill_set(padded, PADDED)
        self.triggers.fill_set(dropped, DROPPED)

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef const uint8_t* blob = self.blob.buffer.data  # starts with a space
        cdef Hit hit
        while next_hit(&editor.scan, &hit):
            remove(editor, hit.start, hit.end)
            if hit.value == PADDED:
                insert(editor, blob, 1, hit.start)
                insert(editor, editor.text + hit.start, hit.end - hit.start, hit.start)
                insert(editor, blob, 1, hit.start)
            else:
                insert(editor, blob + (hit.value >> 8), hit.value & 0xFF, hit.start)
        return 0


@cython.final
cdef class ByteMapper(Rewriter):
    """Writes one character for each byte."""

    cdef uint8_t encoded[256][4]

    def __cinit__(self, str alphabet not None):
        if len(alphabet) != 256 or max(alphabet) > "\u07ff":
            raise ValueError("expected 256 characters of at most two bytes each")
        for byte in range(256):
            write_char(self.encoded[byte], ord(alphabet[byte]))

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef Buffer* out = &editor.sheet.next_text
        cdef const uint8_t* encoded
        cdef size_t length, i
        remove(editor, start, end)
        reserve(out, 2 * (end - start))
        for i in range(start, end):
            encoded = self.encoded[editor.text[i]]
            length = 1 + (encoded[0] >> 7)
            memcpy(out.data + out.size, encoded, 2)
            out.size += length
            if unlikely(editor.sheet.has_spans):
                borrow_span(editor, length, i)
        return 0


@cython.final
cdef class Prefixer(Rewriter):
    """Puts a text before each fragment."""

    cdef OwnedBuffer prefix
    cdef bint unless_present, only_first

    def __cinit__(self, prefix, bint unless_present, bint only_first):
        self.prefix = OwnedBuffer()
        append_str(&self.prefix.buffer, prefix)
        self.unless_present, self.only_first = unless_present, only_first

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef const Buffer* prefix = &self.prefix.buffer
        cdef const Span* spans = <const Span*>editor.sheet.spans.data
        if self.only_first and (spans[start].start if editor.sheet.has_spans else start) != 0:
            return 0
        if self.unless_present and prefix.size <= end - start:
            if memcmp(editor.text + start, prefix.data, prefix.size) == 0:
                return 0
        if prefix.size == 0:  # `tokenizers` then leaves the first character with an empty span.
            remove(editor, start, start + char_length(editor.text[start]))
            return insert(editor, editor.text + start, editor.done - start, -1)
        remove(editor, start, start)
        return insert(editor, prefix.data, prefix.size, start)


@cython.final
cdef class Stripper(Stage):
    """Moves the edges of each fragment past the characters of a set."""

    cdef CodeTable table
    cdef bint left, right

    def __cinit__(self, characters, bint left, bint right):
        self.table = CodeTable()
        self.table.fill_set(characters, 1)
        self.left, self.right = left, right

    cdef int run(self, Sheet* sheet) except -1 nogil:
        cdef const uint8_t* text = sheet.text.data
        cdef size_t last, i
        cdef Fragment fragment
        for i in range(count_fragments(sheet)):
            fragment = fragment_at(sheet, i)
            if fragment.token == NO_TOKEN:
                while self.left and fragment.start < fragment.end:
                    if not value_at(&self.table.view, text + fragment.start):
                        break
                    fragment.start += char_length(text[fragment.start])
                while self.right and fragment.start < fragment.end:
                    last = char_start(text, fragment.end - 1)
                    if not value_at(&self.table.view, text + last):
                        break
                    fragment.end = last
            add_fragment(sheet, fragment.start, fragment.end, fragment.token)
        commit_fragments(sheet)
        return 0
