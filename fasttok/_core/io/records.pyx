"""Cutting text and CSV into documents, without the GIL.

`for line in file` makes a Python string of each document, and the encoder would turn it back into UTF-8.
A scanner instead copies the documents end to end into a `Records`, and notes where each ends and on which
line it began:

    paragraphs of   one LF LF two LF LF t   ->   text "onetwo", bounds 0 3 6, lines 0 2

Unless `is_last`, more of the file follows, and a record that may go on is left unconsumed: the "t" above
comes again at the start of the next stretch. A scanner only notes where a bad record is. Those are rare, so
Python reads each again to word the cause.
"""
cimport cython

from fasttok._core.common.buffer cimport append, append_i64, as_array, release, reserve, take_array
from fasttok._core.common.utf8 cimport valid_length


@cython.final
cdef class Records:
    """The documents and the bad records of a stretch of bytes."""

    def __cinit__(self, data):
        self.source = as_array(data, "uint8")
        self.data = <const uint8_t*>self.source.data
        self.n_bytes = self.source.size
        reserve(&self.text, self.n_bytes)
        append_i64(&self.bounds, 0)

    def __dealloc__(self):
        release(&self.text)
        release(&self.bounds)
        release(&self.lines)
        release(&self.faults)
        release(&self.spans)

    cdef int keep(self) except -1 nogil:
        """End a document at the end of `text`."""
        append_i64(&self.bounds, self.text.size)
        return append_i64(&self.lines, self.n_lines)

    cdef int keep_copy(self, size_t start, size_t end) except -1 nogil:
        if valid_length(self.data + start, end - start) != end - start:
            return self.reject(start, end)
        append(&self.text, self.data + start, end - start)
        return self.keep()

    cdef int reject(self, size_t start, size_t end) except -1 nogil:
        self.text.size = (<int64_t*>self.bounds.data)[self.bounds.size // sizeof(int64_t) - 1]
        append_i64(&self.faults, self.n_lines)
        append_i64(&self.faults, start)
        return append_i64(&self.faults, end)

    cdef void consume(self, size_t end) noexcept nogil:
        cdef size_t at = find_byte(self.data, self.n_consumed, end, c'\n')
        while at < end:
            self.n_lines += 1
            at = find_byte(self.data, at + 1, end, c'\n')
        self.n_consumed = end

    def take(self):
        """Move out the text, its bounds, each document's line, and the faults."""
        return (
            take_array(&self.text, "uint8"),
            take_array(&self.bounds, "int64"),
            take_array(&self.lines, "int64"),
            take_array(&self.faults, "int64").reshape(-1, 3),
        )

    def take_spans(self, size_t n_fields):
        """Move out the fields' places, by record, field, and start or end. -1 is a missing field."""
        return take_array(&self.spans, "int64").reshape(-1, n_fields, 2)


cdef inline size_t before_return(const uint8_t* data, size_t start, size_t end) noexcept nogil:
    return end - 1 if end > start and data[end - 1] == c'\r' else end


def scan_lines(data, bint verbatim):
    """Find the lines that are not blank, without their ends; or, if `verbatim`, all lines as they are."""
    cdef Records found = Records(data)
    cdef size_t start = 0, end, after
    with nogil:
        while start < found.n_bytes:
            end = find_byte(found.data, start, found.n_bytes, c'\n')
            after = min(end + 1, found.n_bytes)
            if verbatim:
                found.keep_copy(start, after)
            elif skip_spaces(found.data, start, end) < end:
                found.keep_copy(start, before_return(found.data, start, end))
            found.n_lines += after - end
            found.n_consumed = start = after
    return found


def scan_paragraphs(data, bint is_last):
    """Find the runs of lines between blank lines."""
    cdef Records found = Records(data)
    cdef size_t start = 0, end, text_end = 0
    with nogil:
        while start < found.n_bytes:
            end = find_byte(found.data, start, found.n_bytes, c'\n')
            if end == found.n_bytes and not is_last:
                break
            if skip_spaces(found.data, start, end) < end:
                text_end = before_return(found.data, start, end)
            else:
                if text_end > found.n_consumed:
                    found.keep_copy(found.n_consumed, text_end)
                found.consume(min(end + 1, found.n_bytes))
            start = end + 1
        if is_last:
            if text_end > found.n_consumed:
                found.keep_copy(found.n_consumed, text_end)
            found.consume(found.n_bytes)
    return found


cdef size_t match_separator(Records found, size_t at, const uint8_t* separator, size_t n) noexcept nogil:
    """Return the end of the separator at `at`, or 0. Each of its newlines also matches CRLF."""
    cdef size_t i
    for i in range(n):
        if separator[i] == c'\n' and at < found.n_bytes and found.data[at] == c'\r':
            at += 1
        if at == found.n_bytes or found.data[at] != separator[i]:
            return 0
        at += 1
    return at


def scan_separated(data, bint is_last, bytes separator not None):
    """Find the texts between separators. Blank text after the last one is no document."""
    if not separator:
        raise ValueError("the separator is empty")
    cdef Records found = Records(data)
    cdef const uint8_t* mark = separator
    cdef size_t n_mark = len(separator), at, end
    with nogil:
        at = find_byte(found.data, 0, found.n_bytes, mark[0])
        while at < found.n_bytes:
            end = match_separator(found, at, mark, n_mark)
            if end:
                if mark[0] == c'\n':
                    at = before_return(found.data, found.n_consumed, at)
                found.keep_copy(found.n_consumed, at)
                found.consume(end)
            at = find_byte(found.data, end if end else at + 1, found.n_bytes, mark[0])
        if is_last:
            if skip_spaces(found.data, found.n_consumed, found.n_bytes) < found.n_bytes:
                found.keep_copy(found.n_consumed, found.n_bytes)
            found.consume(found.n_bytes)
    return found


cdef struct CsvRow:
    size_t at        # the next byte to read
    size_t n_cells
    size_t n_filled  # cells up to the last one that is not blank
    bint has_bytes   # some cell is not empty, though it may be blank
    bint is_broken


cdef inline bint ends_cell(uint8_t byte, uint8_t delimiter) noexcept nogil:
    return byte == delimiter or byte == c'\n' or byte == c'\r'


cdef int read_cell(Records found, CsvRow* row, uint8_t delimiter, bint is_wanted) except -1 nogil:
    """Move to the delimiter or line end after the cell, and copy its text if it is wanted."""
    cdef const uint8_t* data = found.data
    cdef size_t start = row.at, at = row.at, n = found.n_bytes, quote
    cdef bint is_quoted = at < n and data[at] == c'"', is_doubled = is_quoted
    at += is_quoted
    while is_doubled:
        quote = find_byte(data, at, n, c'"')
        is_doubled = quote + 1 < n and data[quote + 1] == c'"'
        if is_wanted:
            append(&found.text, data + at, quote - at + is_doubled)
        row.is_broken |= quote == n
        at = min(quote + 1 + is_doubled, n)
    row.at = at
    while row.at < n and not ends_cell(data[row.at], delimiter):
        row.at += 1
    if is_quoted:
        row.is_broken |= row.at > at
    elif is_wanted:
        append(&found.text, data + at, row.at - at)
    row.n_cells += 1
    row.has_bytes |= row.at > start
    if skip_spaces(data, start, row.at) < row.at:
        row.n_filled = row.n_cells
    return 0


cdef int read_row(Records found, CsvRow* row, uint8_t delimiter, bint is_spaced, int64_t column,
                  size_t n_columns) except -1 nogil:
    cdef size_t start
    while True:
        start = found.text.size
        read_cell(found, row, delimiter, column < 0 or column == row.n_cells)
        if column < 0 and row.n_cells <= n_columns:
            append_i64(&found.spans, start)
            append_i64(&found.spans, found.text.size)
        if row.at == found.n_bytes or found.data[row.at] != delimiter:
            break
        row.at += 1
        row.at += is_spaced and row.at < found.n_bytes and found.data[row.at] == c' '
    if column < 0:
        for _ in range(2 * row.n_cells, 2 * n_columns):
            append_i64(&found.spans, -1)
    return 0


def scan_csv(data, bint is_last, uint8_t delimiter, bint is_spaced,
             int64_t column, size_t n_named, size_t n_columns):
    """Find one column; or, if it is -1, the spans of all cells in the text.

    A row needs `n_named` cells, and only blank ones after `n_columns`. One that holds nothing but
    delimiters is no record, nor is a line of spaces that is too short to be one. If `is_spaced`, a space
    after a delimiter belongs to it.
    """
    cdef Records found = Records(data)
    cdef size_t start, text_size, spans_size, n = found.n_bytes
    cdef bint is_cut, is_blank, is_bad
    cdef CsvRow row
    with nogil:
        while found.n_consumed < n:
            start, text_size, spans_size = found.n_consumed, found.text.size, found.spans.size
            row = CsvRow(start, 0, 0, False, False)
            read_row(found, &row, delimiter, is_spaced, column, n_columns)
            is_cut = row.at + 1 >= n and not is_last
            is_blank = row.n_filled == 0 and (row.n_cells < n_named or not row.has_bytes)
            is_bad = row.is_broken or row.n_cells < n_named or row.n_filled > n_columns
            is_bad |= valid_length(found.data + start, row.at - start) != row.at - start
            if is_cut or is_blank or is_bad:
                found.text.size, found.spans.size = text_size, spans_size
                if is_cut:
                    break
                if not is_blank:
                    found.reject(start, row.at)
            else:
                found.keep()
            if row.at < n and found.data[row.at] == c'\r':
                if row.at + 1 < n and found.data[row.at + 1] == c'\n':
                    row.at += 1
                else:
                    found.n_lines += 1
            found.consume(min(row.at + 1, n))
    return found
