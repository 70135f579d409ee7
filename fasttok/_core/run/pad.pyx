"""Truncation, templates and padding, on flat arrays.

A *window* is one row of a model's input: a stretch of the tokens of one text, or of each text of a pair.
`cut_windows` chooses the windows, and a `Grid` lays any per-token value out in rows.

    tokens of two texts   a b c d e | f          assembly [CLS] text [SEP], max_length 5, stride 1
    windows               (0, 3)  (2, 3)  (5, 1)         each a start and a length
    rows                  [CLS] a b c [SEP]    [CLS] c d e [SEP]    [CLS] f [SEP] [PAD] [PAD]

The plain way cuts, joins and pads a list for each row, and again for each mask. But ids, type ids, masks
and offsets all have one shape. So the shape is worked out once, from the lengths alone, and each output
is one pass that copies values into it; an output that nobody asks for costs nothing.
"""
cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

from fasttok._core.common.buffer cimport Array, OwnedBuffer, append, as_array, new_array

STRATEGIES = ("longest_first", "only_first", "only_second")

cdef enum:
    LONGEST_FIRST, ONLY_FIRST, ONLY_SECOND

cdef struct Stretch:
    int64_t start  # in the flat array of all texts' tokens
    int64_t length
    int64_t is_overflow

cdef struct Window:
    int64_t sample
    Stretch texts[2]

cdef struct Cut:  # how one text is cut into stretches
    Stretch whole
    int64_t keep  # tokens in a stretch
    int64_t step
    int64_t n_stretches


cdef int share_budget(Cut* cuts, int n_texts, int64_t budget, int strategy, int64_t sample) except -1:
    """Set how many tokens each text keeps."""
    cdef int64_t excess = cuts[0].keep + cuts[1].keep - budget
    cdef int longer = cuts[1].keep >= cuts[0].keep
    cdef Cut* only = &cuts[strategy == ONLY_SECOND]
    if budget == 0:
        cuts[0].keep = cuts[1].keep = 0
    elif strategy == LONGEST_FIRST:
        cuts[1 - longer].keep = min(cuts[1 - longer].keep, budget // 2)
        cuts[longer].keep = budget - cuts[1 - longer].keep
    elif strategy == ONLY_SECOND and n_texts == 1:
        raise ValueError(f"row {sample} is too long, and truncation='only_second' needs a second text")
    elif only.keep <= excess:
        raise ValueError(
            f"row {sample} is {excess} tokens too long, but the text that truncation="
            f"{STRATEGIES[strategy]!r} may cut has only {only.keep}"
        )
    else:
        only.keep -= excess
    return 0


cdef int count_stretches(Cut* cut, int64_t stride, int64_t sample) except -1:
    if cut.keep >= cut.whole.length:
        return 0
    if cut.keep == 0:
        cut.n_stretches = 2
    elif stride >= cut.keep:
        raise ValueError(
            f"stride={stride} must be less than the {cut.keep} tokens that max_length leaves "
            f"for a text of row {sample}"
        )
    else:
        cut.step = cut.keep - stride
        cut.n_stretches = 1 + (cut.whole.length - cut.keep + cut.step - 1) // cut.step
    return 0


cdef Stretch stretch_at(const Cut* cut, int64_t index, bint from_left) noexcept nogil:
    cdef int64_t skipped = index * cut.step
    cdef int64_t length = min(cut.keep, cut.whole.length - skipped)
    if cut.keep == 0 and index > 0:  # As in `tokenizers`: with no room at all, the text overflows whole.
        length = cut.whole.length
    if from_left:
        skipped = cut.whole.length - skipped - length
    return Stretch(cut.whole.start + skipped, length, index > 0)


cdef int add_windows(OwnedBuffer out, const Cut* cuts, int64_t sample, bint from_left, int outer) except -1:
    """Append every pairing of the two texts' stretches, in the order of `tokenizers`."""
    cdef Window window
    cdef int64_t i, j, n_outer = cuts[outer].n_stretches
    window.sample = sample
    for i in range(n_outer + 1):
        window.texts[outer] = stretch_at(&cuts[outer], i % n_outer, from_left)
        # The outer text's first stretch comes with the other's first at the start, and with the rest last.
        for j in range(i == n_outer, 1 if i == 0 else cuts[1 - outer].n_stretches):
            window.texts[1 - outer] = stretch_at(&cuts[1 - outer], j, from_left)
            append(&out.buffer, &window, sizeof(Window))
    return 0


def cut_windows(
    bounds, int n_texts, int64_t budget=-1, strategy="longest_first", bint from_left=False,
    int64_t stride=-1, bint second_leads=False,
):
    """Return one row per window: the sample, then start, length and is_overflow for each of two texts.

    `bounds` has all first texts, then all second ones. `budget` is the room for text in a window, or -1
    for no limit. With a `stride` of 0 or more, what is cut off goes into further windows.
    """
    cdef Array edges = as_array(bounds, "int64")
    if n_texts not in (1, 2) or edges.size == 0 or (edges.size - 1) % n_texts:
        raise ValueError(f"{edges.size} bounds do not fit {n_texts} texts a sample")
    cdef const int64_t* edge = <const int64_t*>edges.data
    cdef int64_t sample, row, n_samples = (edges.size - 1) // n_texts
    cdef int k, rule = STRATEGIES.index(strategy)
    cdef OwnedBuffer out = OwnedBuffer()
    cdef Cut cuts[2]
    for sample in range(n_samples):
        cuts[1] = Cut(Stretch(0, 0, 0), 0, 0, 1)
        for k in range(n_texts):
            row = k * n_samples + sample
            cuts[k] = Cut(Stretch(edge[row], edge[row + 1] - edge[row], 0), edge[row + 1] - edge[row], 0, 1)
        if 0 <= budget < cuts[0].keep + cuts[1].keep:
            share_budget(cuts, n_texts, budget, rule, sample)
            for k in range(n_texts if stride >= 0 else 0):
                count_stretches(&cuts[k], stride, sample)
        add_windows(out, cuts, sample, from_left, second_leads)
    cdef Array windows = new_array((out.buffer.size // sizeof(Window), sizeof(Window) // 8), "int64")
    if out.buffer.size:
        memcpy(windows.data, out.buffer.data, out.buffer.size)
    return windows.array


cdef inline int64_t* repeat(int64_t* out, int64_t value, int64_t count) noexcept nogil:
    cdef int64_t i
    for i in range(count):
        out[i] = value
    return out + count


@cython.final
cdef class Grid:
    """The rows of a batch: each window in the slots of a template, with padding.

    `sources` has one number per slot: 0 or 1 for a text, anything else for one special token. Rows are
    padded to `length`, or if that is -1 to the longest, rounded up to a `multiple`.
    """

    cdef Array _windows, _sources, _bounds
    cdef Window* windows
    cdef const int64_t* sources
    cdef int64_t* edges
    cdef size_t n_rows, n_slots
    cdef int64_t n_tokens  # that the windows reach in a flat array
    cdef bint pads_left
    cdef readonly int64_t width  # of every row, or -1 if they differ

    def __cinit__(self, windows, sources, int64_t length=0, int64_t multiple=1, bint pads_left=False):
        self._windows, self._sources = as_array(windows, "int64"), as_array(sources, "int64")
        self.windows, self.sources = <Window*>self._windows.data, <const int64_t*>self._sources.data
        self.n_rows, self.n_slots = self._windows.size * 8 // sizeof(Window), self._sources.size
        self.pads_left = pads_left
        self._bounds = new_array(self.n_rows + 1, "int64")
        self.edges = <int64_t*>self._bounds.data
        if not (0 < multiple < 2**31 and length < 2**31):
            raise ValueError(f"cannot pad to {length} tokens and a multiple of {multiple}")
        cdef size_t row
        cdef int64_t longest = 0, row_length
        for row in range(self.n_rows):
            self.check_stretch(self.windows[row].texts[0])
            self.check_stretch(self.windows[row].texts[1])
            longest = max(longest, self.slots_length(row, self.n_slots))
        length = ((longest if length < 0 else length) + multiple - 1) // multiple * multiple
        self.width = max(longest, length)
        self.edges[0] = 0
        for row in range(self.n_rows):
            row_length = max(self.slots_length(row, self.n_slots), length)
            self.edges[row + 1] = self.edges[row] + row_length
            if row_length != self.width:
                self.width = -1

    cdef int check_stretch(self, Stretch stretch) except -1:
        if not (0 <= stretch.start < 2**40 and 0 <= stretch.length < 2**40):
            raise ValueError(f"a window starts at {stretch.start} and has {stretch.length} tokens")
        self.n_tokens = max(self.n_tokens, stretch.start + stretch.length)
        return 0

    cdef inline const Stretch* stretch(self, size_t row, size_t slot) noexcept nogil:
        # NULL for a special token.
        return &self.windows[row].texts[self.sources[slot]] if 0 <= self.sources[slot] <= 1 else NULL

    cdef inline int64_t slots_length(self, size_t row, size_t n_slots) noexcept nogil:
        cdef int64_t length = 0
        cdef size_t slot
        for slot in range(n_slots):
            length += self.stretch(row, slot).length if self.stretch(row, slot) else 1
        return length

    cdef inline int64_t padding(self, size_t row) noexcept nogil:
        return self.edges[row + 1] - self.edges[row] - self.slots_length(row, self.n_slots)

    cdef inline int64_t slot_start(self, size_t row, size_t slot) noexcept nogil:
        return self.slots_length(row, slot) + (self.padding(row) if self.pads_left else 0)

    @property
    def bounds(self):
        """Where each row starts in the result of `fill`, and where the last ends."""
        return self._bounds.array.copy()

    def position(self, size_t row, size_t slot):
        """Return where in its row a slot starts; one past the last slot gives the end."""
        if row >= self.n_rows or slot > self.n_slots:
            raise IndexError(f"there is no slot {slot} in row {row}")
        return self.slot_start(row, slot)

    def fill(self, values, constants, int64_t pad):
        """Lay out one value per token, and return all rows end to end.

        `constants` has two numbers per slot: its value, and its value in an overflowing window. A text
        takes them only if `values` is None. Values of shape (n, 2) give a result of shape (m, 2).
        """
        cdef bint is_narrow = values is not None and values.ndim == 1 and values.dtype == "uint32"
        cdef int64_t n_each = 2 if values is not None and values.ndim == 2 else 1
        cdef Array fixed = as_array(constants, "int64"), source
        cdef const void* data = NULL
        if values is not None:
            source = as_array(values, "uint32" if is_narrow else "int64")
            data = source.data
            if source.size < self.n_tokens * n_each:
                raise ValueError(f"the windows need {self.n_tokens} values; got {len(values)}")
        if fixed.size != 2 * self.n_slots:
            raise ValueError(f"expected two constants for each of {self.n_slots} slots; got {fixed.size}")
        cdef Array out = new_array(self.edges[self.n_rows] * n_each, "int64")
        cdef size_t row
        for row in range(self.n_rows):
            self.fill_row(<int64_t*>out.data, row, data, is_narrow, n_each, <int64_t*>fixed.data, pad)
        return out.array.reshape(-1, 2) if n_each == 2 else out.array

    cdef void fill_row(
        self, int64_t* out, size_t row, const void* values, bint is_narrow, int64_t n_each,
        const int64_t* constants, int64_t pad,
    ) noexcept nogil:
        cdef int64_t i, n_padding = self.padding(row) * n_each
        cdef const Stretch* text
        cdef size_t slot
        out = repeat(out + self.edges[row] * n_each, pad, n_padding if self.pads_left else 0)
        for slot in range(self.n_slots):
            text = self.stretch(row, slot)
            if text == NULL:
                out = repeat(out, constants[2 * slot], n_each)
            elif values == NULL:
                out = repeat(out, constants[2 * slot + (text.is_overflow != 0)], text.length)
            elif is_narrow:
                for i in range(text.length):
                    out[i] = (<const uint32_t*>values)[text.start + i]
                out += text.length
            else:
                memcpy(out, <const int64_t*>values + text.start * n_each, text.length * n_each * 8)
                out += text.length * n_each
        repeat(out, pad, 0 if self.pads_left else n_padding)

    def trim(self, offsets, spaces, size_t slot, bint keeps_prefix_space, bint text_is_first):
        """Narrow one slot of filled `offsets`, in place, by the `spaces` at each token's two ends."""
        cdef Array spans = as_array(offsets, "int64"), counts = as_array(spaces, "int64")
        if spans.array is not offsets or spans.size != 2 * self.edges[self.n_rows]:
            raise ValueError("the offsets are not those of this grid")
        if counts.size < 2 * self.n_tokens or slot >= self.n_slots:
            raise ValueError("the spaces or the slot are not those of this grid")
        cdef const Stretch* text
        cdef const int64_t* count
        cdef int64_t* span
        cdef int64_t i
        cdef size_t row
        for row in range(self.n_rows if 0 <= self.sources[slot] <= 1 else 0):
            text = self.stretch(row, slot)
            span = <int64_t*>spans.data + 2 * (self.edges[row] + self.slot_start(row, slot))
            count = <const int64_t*>counts.data + 2 * text.start
            for i in range(text.length):
                trim_span(span + 2 * i, count + 2 * i, keeps_prefix_space, text_is_first and i == 0)

    def to_lists(self, filled):
        """Turn the result of `fill` into a list per row, of ints or of pairs."""
        cdef Array flat = as_array(filled, "int64")
        cdef bint has_pairs = flat.array.ndim == 2
        if flat.size != self.edges[self.n_rows] * (1 + has_pairs):
            raise ValueError("the values are not those of this grid")
        cdef const int64_t* value = <const int64_t*>flat.data
        cdef int64_t i
        cdef size_t row
        rows = []
        for row in range(self.n_rows):
            items = PyList_New(self.edges[row + 1] - self.edges[row])
            for i in range(self.edges[row + 1] - self.edges[row]):
                # Runs of padding and of mask values share one object.
                if has_pairs:
                    if i == 0 or value[0] != (value - 2)[0] or value[1] != (value - 1)[0]:
                        item = (value[0], value[1])
                elif i == 0 or value[0] != (value - 1)[0]:
                    item = value[0]
                value += 1 + has_pairs
                Py_INCREF(item)
                PyList_SET_ITEM(items, i, item)
            rows.append(items)
        return rows


cdef inline void trim_span(
    int64_t* span, const int64_t* spaces, bint keeps_prefix_space, bint is_first
) noexcept nogil:
    cdef bint is_prefix = keeps_prefix_space and spaces[0] == 1 and (is_first or span[0] == 0)
    if spaces[0] > 0:
        span[0] = min(span[0] + (0 if is_prefix else spaces[0]), span[1])
    if 0 < spaces[1] <= span[1]:
        span[1] = max(span[1] - spaces[1], span[0])


def trim_offsets(list offsets not None, list tokens not None, str spaces not None, bint keeps_prefix_space,
                 bint text_is_first):
    """Do what `Grid.trim` does, to the list of one text's offsets."""
    cdef int64_t[2] span, counts
    for i, token in enumerate(tokens[:len(offsets)]):
        counts[0], counts[1] = count_end_spaces(token, spaces)
        if counts[0] or counts[1]:
            span[0], span[1] = offsets[i]
            trim_span(span, counts, keeps_prefix_space, text_is_first and i == 0)
            offsets[i] = span[0], span[1]


cpdef (int64_t, int64_t) count_end_spaces(str token, str spaces):
    """Return how many of `spaces` a token starts with, and how many it ends with."""
    cdef Py_ssize_t start = 0, end = len(token)
    while start < len(token) and token[start] in spaces:
        start += 1
    while end > 0 and token[end - 1] in spaces:
        end -= 1
    return start, len(token) - end
