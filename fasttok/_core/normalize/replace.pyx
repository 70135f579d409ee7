"""Replace each match of a pattern, as a `Finder` gives them, by one fixed text."""
cimport cython

from fasttok._core.common.buffer cimport Buffer, OwnedBuffer
from fasttok._core.common.finder cimport Finder
from fasttok._core.common.stage cimport Span
from fasttok._core.common.utf8 cimport append_str
from fasttok._core.normalize.rewrite cimport Editor, Rewriter, insert, remove


@cython.final
cdef class Replacer(Rewriter):
    """What it writes takes the span of the last character before the match's end, as in `tokenizers`."""

    cdef Finder finder
    cdef OwnedBuffer content

    def __cinit__(self, Finder finder not None, content):
        self.finder, self.content = finder, OwnedBuffer()
        append_str(&self.content.buffer, content)

    cdef int rewrite(self, Editor* editor, size_t start, size_t end) except -1 nogil:
        cdef Buffer* matches = &editor.sheet.scratch[2]
        cdef const Buffer* content = &self.content.buffer
        cdef Span match
        cdef Py_ssize_t source
        cdef size_t i
        matches.size = 0
        self.finder.find_all(editor.text + start, end - start, matches, editor.sheet.scratch)
        for i in range(matches.size // sizeof(Span)):
            match = (<const Span*>matches.data)[i]
            remove(editor, start + match.start, start + match.end)
            source = <Py_ssize_t>(start + match.end) - 1 if match.end else -1
            insert(editor, content.data, content.size, source)
        return 0
