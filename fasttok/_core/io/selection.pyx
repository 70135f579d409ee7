"""Choosing rows and making their documents, without the GIL.

For each row the plain way is ``if row["score"] >= 3: yield f"{row['title']}: {row['text']}"``, with a Python
object for every value. Here a reader hands over columns, each a buffer and the span of every row's value in
it, and three lists of steps run over them: the filters, the template, and the fields to keep.

    title  text  score        filter score>=3, template {title}: {text}, keep score
    A      one   4       ->   "A: one"  {"score":4}
    B      two   2       ->   dropped by filter 0

Every value arrives as text. A JSON record's are spans of the line as it stands, a table's strings are spans
of Arrow's buffer, and its numbers are printed first. That costs little beside encoding a document, and so
each comparison has one definition for all formats.
"""
cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcmp

from fasttok._core.common.buffer cimport (
    Array, Buffer, OwnedBuffer, append, append_i64, as_array, claim, new_array, release, reserve, take_array,
)
from fasttok._core.common.utf8 cimport valid_length
from fasttok._core.io.decimals cimport UNORDERED, Number, compare_numbers, is_word, parse_number
from fasttok._core.io.json_values cimport JsonString, prepare_json, unescape
from fasttok._core.io.records cimport is_space, skip_spaces

prepare_json()

cdef enum:  # what a column's spans hold
    JSON_VALUES
    PLAIN_TEXTS
    CSV_CELLS  # text that may stand for a number, a truth value or, if empty, null

JSON, TEXTS, CELLS = JSON_VALUES, PLAIN_TEXTS, CSV_CELLS

cdef enum Type:
    NOTHING
    TRUTH
    NUMERIC
    STRING
    NESTED

cdef enum:
    INCOMPARABLE = UNORDERED + 1

# For each operator, a bit for each outcome that passes it: less, equal, greater, unordered.
cdef dict PASSING = {"=": 0b0010, "!=": 0b1101, "<": 0b0001, "<=": 0b0011, ">": 0b0100, ">=": 0b0110}

cdef struct Column:
    int form
    const uint8_t* data
    const int64_t* spans  # start and end by row; a negative start is null

cdef struct Value:
    Type type
    int form
    const uint8_t* text   # a JSON string still has its quotes and escapes
    size_t n_bytes

cdef struct Step:
    int64_t column        # -1 in a template's last step, which is only text
    Value given           # what a filter compares with; the text that comes before a field
    Number number
    int passing
    bint is_equality


cdef Value read_value(const Column* column, size_t row) noexcept nogil:
    cdef int64_t start = column.spans[2 * row], end = column.spans[2 * row + 1]
    if start < 0:
        return Value(NOTHING, JSON_VALUES, <const uint8_t*>b"null", 4)
    cdef Value value = Value(STRING, column.form, column.data + start, end - start)
    if column.form == JSON_VALUES:
        if start == end or is_word(value.text, value.n_bytes, "null"):
            value.type = NOTHING
        elif value.text[0] == b"t" or value.text[0] == b"f":
            value.type = TRUTH
        elif value.text[0] == b"{" or value.text[0] == b"[":
            value.type = NESTED
        elif value.text[0] != b'"':
            value.type = NUMERIC
    return value


cdef int append_text(Buffer* out, const Value* value) except -1 nogil:
    """Write a string, or a number as it is spelled. Return whether that is valid UTF-8."""
    if value.type != STRING or value.form != JSON_VALUES:
        append(out, value.text, value.n_bytes)
        return valid_length(value.text, value.n_bytes) == value.n_bytes
    reserve(out, value.n_bytes)
    cdef JsonString string = JsonString(value.text + 1, value.text + value.n_bytes, out.data + out.size, 0)
    cdef bint is_valid = unescape(&string)
    out.size = string.out - out.data
    return is_valid and not string.has_surrogate


cdef int append_json(Buffer* out, const Value* value) except -1 nogil:
    """Write a value as JSON without white space. Return whether it is valid UTF-8."""
    cdef const char* hexadecimal = "0123456789abcdef"
    cdef bint in_string = False, is_escaped = False
    cdef uint8_t byte
    cdef size_t i
    if value.form == JSON_VALUES:
        for i in range(value.n_bytes):
            byte = value.text[i]
            if in_string or not is_space(byte):
                append(out, &byte, 1)
            in_string ^= byte == b'"' and not is_escaped
            is_escaped = byte == b"\\" and not is_escaped
        return True
    append(out, <const char*>'"', 1)
    for i in range(value.n_bytes):
        byte = value.text[i]
        if byte < 0x20:
            append(out, <const char*>"\\u001" if byte & 16 else <const char*>"\\u000", 5)
            byte = hexadecimal[byte & 15]
        elif byte == b'"' or byte == b"\\":
            append(out, <const char*>"\\", 1)
        append(out, &byte, 1)
    append(out, <const char*>'"', 1)
    return valid_length(value.text, value.n_bytes) == value.n_bytes


cdef int compare(Value value, const Step* step, Buffer* scratch) except -2 nogil:
    """Return -1, 0 or 1 as a value is less than the filter's, equal or greater; or why it is none."""
    cdef const Value* given = &step.given
    cdef bint is_cell = value.form == CSV_CELLS, is_number = False
    cdef Number number
    if value.type == STRING and value.form == JSON_VALUES:
        scratch.size = 0
        append_text(scratch, &value)
        value.text, value.n_bytes = scratch.data, scratch.size
    if value.type == NUMERIC or (given.type == NUMERIC and (is_cell or not step.is_equality)):
        is_number = parse_padded(&value, &number)
    if (is_cell and value.n_bytes == 0 < given.n_bytes) or (is_number and number.value != number.value):
        value.type = NOTHING
    if value.type == NOTHING or given.type == NOTHING:
        return 0 if value.type == given.type else UNORDERED
    if value.type == NESTED:
        return INCOMPARABLE
    if given.type == NUMERIC and is_number:
        return compare_numbers(&number, &step.number)
    if given.type == TRUTH:
        return 0 if is_word(value.text, value.n_bytes, <const char*>given.text) else UNORDERED
    if value.type == STRING and (given.type == STRING or step.is_equality):
        return compare_texts(&value, given)
    return UNORDERED if step.is_equality else INCOMPARABLE


cdef inline bint parse_padded(const Value* value, Number* number) noexcept nogil:
    cdef size_t start = skip_spaces(value.text, 0, value.n_bytes), end = value.n_bytes
    while end > start and is_space(value.text[end - 1]):
        end -= 1
    return parse_number(value.text + start, value.text + end, number)


cdef inline int compare_texts(const Value* a, const Value* b) noexcept nogil:
    # UTF-8 sorts by code point, as Python's strings do.
    cdef int64_t order = memcmp(a.text, b.text, min(a.n_bytes, b.n_bytes))
    order = order or <int64_t>a.n_bytes - <int64_t>b.n_bytes
    return (order > 0) - (order < 0)


@cython.final
cdef class Output:
    cdef Buffer text, text_bounds, kept, kept_bounds, scratch

    def __dealloc__(self):
        release(&self.text)
        release(&self.text_bounds)
        release(&self.kept)
        release(&self.kept_bounds)
        release(&self.scratch)


@cython.final
cdef class Selector:
    """The steps for each row. Immutable, so threads share one.

    `filters` has a column's number, an operator, a value, and whether that is text whatever it looks like.
    `template` and `keep` have some text and the column that follows it, or -1. Only strings fill the
    template, unless it `takes_numbers`.
    """

    cdef Buffer _steps
    cdef list _texts  # which the steps point into
    cdef size_t _n_filters, _template_end, _n_steps, _n_columns
    cdef bint _takes_numbers

    def __cinit__(self, filters, template, keep, bint takes_numbers):
        cdef Step* step
        self._texts, self._takes_numbers = [], takes_numbers
        for column, operator, given, is_text in filters:
            if column < 0:
                raise ValueError("a filter needs a column")
            step = self._add(given, column)
            step.passing, step.is_equality = PASSING[operator], operator in ("=", "!=")
            if is_text:
                continue
            if given in (b"null", b"true", b"false"):
                step.given.type = NOTHING if given == b"null" else TRUTH
            elif parse_padded(&step.given, &step.number) and step.number.value == step.number.value:
                step.given.type = NUMERIC
        for text, column in [*template, *keep]:
            self._add(text, column)
        self._n_filters, self._template_end = len(filters), len(filters) + len(template)

    def __dealloc__(self):
        release(&self._steps)

    cdef Step* _add(self, bytes text, int64_t column) except NULL:
        cdef Step* step = <Step*>claim(&self._steps, sizeof(Step))
        self._texts.append(text)
        step.column, step.given = column, Value(STRING, PLAIN_TEXTS, <const uint8_t*>text, len(text))
        self._n_steps += 1
        self._n_columns = max(<int64_t>self._n_columns, column + 1)
        return step

    def run(self, columns, size_t n_rows, size_t n_bytes_expected):
        """Take each column as its form, its data, and its spans.

        Return the documents' text and bounds, those of the kept fields, and a verdict for each row: 0 if
        it is a document, n if the nth step dropped it, and -n if the nth could not use its value.
        """
        cdef OwnedBuffer table = OwnedBuffer()
        cdef Output out = Output()
        cdef Array verdicts = new_array(n_rows, "int32")
        cdef size_t row
        if len(columns) < self._n_columns:
            raise ValueError(f"expected {self._n_columns} columns")
        _held = [
            view_column(<Column*>claim(&table.buffer, sizeof(Column)), form, data, spans, n_rows)
            for form, data, spans in columns
        ]
        with nogil:
            reserve(&out.text, n_bytes_expected)
            append_i64(&out.text_bounds, 0)
            append_i64(&out.kept_bounds, 0)
            for row in range(n_rows):
                (<int32_t*>verdicts.data)[row] = self._run_row(<const Column*>table.buffer.data, row, out)
        texts = take_array(&out.text, "uint8"), take_array(&out.text_bounds, "int64")
        if self._template_end == self._n_steps:
            return texts, None, verdicts.array
        return texts, (take_array(&out.kept, "uint8"), take_array(&out.kept_bounds, "int64")), verdicts.array

    cdef int32_t _run_row(self, const Column* columns, size_t row, Output out) except? -1 nogil:
        cdef const Step* steps = <const Step*>self._steps.data
        cdef size_t i, text_size = out.text.size, kept_size = out.kept.size
        cdef int order
        for i in range(self._n_filters):
            order = compare(read_value(&columns[steps[i].column], row), &steps[i], &out.scratch)
            if order == INCOMPARABLE:
                return -<int32_t>(i + 1)
            if not steps[i].passing >> (order + 1) & 1:
                return i + 1
        for i in range(self._n_filters, self._n_steps):
            if not self._write(columns, row, &steps[i], i < self._template_end, out):
                out.text.size, out.kept.size = text_size, kept_size
                return -<int32_t>(i + 1)
        append_i64(&out.text_bounds, out.text.size)
        append_i64(&out.kept_bounds, out.kept.size)
        return 0

    cdef int _write(self, const Column* columns, size_t row, const Step* step, bint is_template,
                    Output out) except -1 nogil:
        append(&out.text if is_template else &out.kept, step.given.text, step.given.n_bytes)
        if step.column < 0:
            return True
        cdef Value value = read_value(&columns[step.column], row)
        if not is_template:
            return append_json(&out.kept, &value)
        if value.type == STRING or (self._takes_numbers and (value.type == NUMERIC or value.type == TRUTH)):
            return append_text(&out.text, &value)
        return False


cdef tuple view_column(Column* column, int form, data, spans, size_t n_rows):
    """Check a column, point at it, and return what must be kept alive."""
    cdef Array text = as_array(data, "uint8"), edges = as_array(spans, "int64")
    cdef const int64_t* span = <const int64_t*>edges.data
    cdef size_t row
    if edges.size != 2 * n_rows:
        raise ValueError(f"expected the spans of {n_rows} rows")
    for row in range(n_rows):
        if span[2 * row] >= 0 and not span[2 * row] <= span[2 * row + 1] <= <int64_t>text.size:
            raise IndexError("the column's offsets are out of order or out of range")
    column[0] = Column(form, <const uint8_t*>text.data, span)
    return text, edges
