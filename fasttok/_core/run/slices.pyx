"""A batch of texts as kernels read it, without the GIL.

Converting a whole batch to UTF-8 first would copy it on one thread. A *slice* instead points into a
string's own storage, and the thread that encodes it converts it. Lengths are in that storage's terms:
characters for a str, bytes for text that is UTF-8 already.

One long text would keep one thread busy, so it is cut at *seams*: pairs of characters between which no
step and no merge can act. A later slice repeats the character before its seam, or a rule such as "put a
space before the text" would apply again. The encoder drops that character's ids.

    "one two three"  ->  "one"  "e two"  "o three"        with a seam between a letter and a space

Handing out slices one by one would cost more than encoding short ones, so `tasks` groups them.
"""
cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

import numpy as np

from fasttok._core.common.buffer cimport Array, OwnedBuffer, as_array, claim, release, reserve, swap
from fasttok._core.common.classes cimport ClassView
from fasttok._core.common.utf8 cimport append_view, char_start, is_continuation, read_char, view_str
from fasttok._core.split.seams cimport is_seam

from fasttok._core.common.utf8 import describe_surrogate

cdef enum:
    SLICE_COST = 32  # an empty text takes about as long as this many characters
    KEEP_GIL_ROWS = 512  # for fewer, handing the GIL over costs more than it frees


@cython.final
cdef class Slices:
    """Views of texts. Long ones can be cut into several slices, and slices are grouped into tasks."""

    def __dealloc__(self):
        release(&self._slices)

    @staticmethod
    def from_strings(texts):
        cdef Slices self = Slices()
        cdef StrView view
        self._owner = tuple(texts)
        for text in <tuple>self._owner:
            if not isinstance(text, str):
                raise TypeError(f"text {self.n_rows} of the batch is {type(text).__name__}, not str")
            view_str(text, &view)
            self._add(view)
        return self

    @staticmethod
    def from_utf8(data, bounds, bint continues=False):
        """Text i is ``data[bounds[i]:bounds[i + 1]]``, which the caller has checked to be UTF-8.

        With `continues`, the first text starts with the character before a seam, which gives no ids.
        """
        cdef Slices self = Slices()
        cdef Array text = as_array(data, np.uint8), edges = as_array(bounds, np.int64)
        cdef const int64_t* edge = <const int64_t*>edges.data
        cdef uint32_t code
        self._owner = text
        if edges.size < KEEP_GIL_ROWS:
            self._add_packed(text, edge, edges.size)
        else:
            with nogil:
                self._add_packed(text, edge, edges.size)
        if continues and self.n_rows and edge[1] > edge[0]:
            (<Slice*>self._slices.data).n_context = read_char(<uint8_t*>text.data + edge[0], &code)
        return self

    cdef int _add_packed(self, Array text, const int64_t* edge, size_t n_edges) except -1 nogil:
        cdef size_t i
        cdef int64_t start, end
        reserve(&self._slices, n_edges * sizeof(Slice))
        for i in range(1, n_edges):
            start, end = edge[i - 1], edge[i]
            if not 0 <= start <= end <= <int64_t>text.size:
                with gil:
                    raise ValueError(f"the bounds of text {i - 1} lie outside the data")
            self._add(StrView(<uint8_t*>text.data + start, end - start, 0))
        return 0

    cdef int _add(self, StrView view) except -1 nogil:
        (<Slice*>claim(&self._slices, sizeof(Slice)))[0] = Slice(view, self.n_rows, 0, 0, True)
        self.n_rows += 1
        self.length += view.n_units
        self.max_bytes += view.n_units * min(view.unit_bytes + 1, 4)
        self.longest = max(self.longest, view.n_units)
        return 0

    def __len__(self):
        return self._slices.size // sizeof(Slice)

    cdef const Slice* at(self, size_t index) noexcept nogil:
        return <const Slice*>self._slices.data + index

    cdef int check_range(self, size_t start, size_t stop) except -1:
        if not start <= stop <= len(self):
            raise IndexError(f"slices {start} to {stop} are out of range")
        return 0

    cdef int read(self, const Slice* stretch, size_t length, Buffer* out) except -1 nogil:
        cdef StrView view = StrView(stretch.view.units, length, stretch.view.unit_bytes)
        out.size = 0
        cdef Py_ssize_t position = append_view(out, &view)
        if position >= 0:
            with gil:
                self._refuse(stretch, stretch.offset + position)
        return 0

    cdef int _refuse(self, const Slice* stretch, size_t position) except -1:
        cause = describe_surrogate(self._owner[stretch.row], position)
        raise ValueError(cause if self.n_rows == 1 else f"text {stretch.row} of the batch: {cause}")

    def cut(self, SeamMarker seams not None, size_t length):
        """Cut each slice at the first seam past every `length` of it."""
        cdef OwnedBuffer result = OwnedBuffer()
        cdef Slice rest
        cdef Slice* head
        cdef size_t i, position, context_start
        for i in range(len(self)):
            rest = self.at(i)[0]
            while rest.view.n_units > 2 * length + 8:
                position = find_seam(&seams.classes.view, &rest.view, length + 8, &context_start)
                if position == rest.view.n_units:
                    break
                head = <Slice*>claim(&result.buffer, sizeof(Slice))
                head[0] = rest
                head.view.n_units, head.is_last = position, False
                rest.view.units = <const char*>rest.view.units + context_start * max(rest.view.unit_bytes, 1)
                rest.view.n_units -= context_start
                rest.offset += context_start
                rest.n_context = position - context_start
            (<Slice*>claim(&result.buffer, sizeof(Slice)))[0] = rest
        swap(&self._slices, &result.buffer)

    def tasks(self, size_t length):
        """Return the edges of runs of slices that hold about `length` each."""
        cdef size_t i, load = 0, n_slices = len(self)
        edges = [0]
        for i in range(n_slices):
            load += self.at(i).view.n_units + SLICE_COST
            if load >= length and i + 1 < n_slices:
                edges.append(i + 1)
                load = 0
        edges.append(n_slices)
        return edges


cdef size_t find_seam(const ClassView* classes, const StrView* view, size_t position,
                      size_t* before) noexcept nogil:
    # The first seam at or after `position`, which is over 0, or the text's end. `before` gets the start
    # of the character before it.
    cdef const uint8_t* text = <const uint8_t*>view.units
    cdef uint32_t left, right
    cdef size_t step
    before[0] = position - 1
    if view.unit_bytes == 0:
        before[0] = char_start(text, position - 1)
    position = before[0] + read_code(view, before[0], &left)
    while position < view.n_units:
        step = read_code(view, position, &right)
        if is_seam(classes, left, right):
            return position
        left, before[0] = right, position
        position += step
    return view.n_units


cdef inline size_t read_code(const StrView* view, size_t position, uint32_t* code) noexcept nogil:
    if view.unit_bytes == 0:
        return read_char(<const uint8_t*>view.units + position, code)
    if view.unit_bytes == 1:
        code[0] = (<const uint8_t*>view.units)[position]
    elif view.unit_bytes == 2:
        code[0] = (<const uint16_t*>view.units)[position]
    else:
        code[0] = (<const uint32_t*>view.units)[position]
    return 1


def find_cut(SeamMarker seams not None, data, size_t start):
    """Return the first seam of UTF-8 `data` at or after byte `start`, or None.

    `data` may end inside a character.
    """
    cdef Array text = as_array(data, np.uint8)
    cdef StrView view = StrView(text.data, max(text.size, 4) - 4, 0)
    cdef size_t before, position = max(start, 1)
    if position >= view.n_units or is_continuation((<uint8_t*>text.data)[0]):
        return None
    with nogil:
        position = find_seam(&seams.classes.view, &view, position, &before)
    return position if position < view.n_units else None
