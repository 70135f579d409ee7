"""One row of a model's input, as lists.

A `Grid` lays rows out in arrays, and for one line of text, making those costs far more than encoding it.
For one row, each column is just a list: a text's values in its slot, and a constant in each of the others.

    slots      [CLS]   text    [SEP]   padding
    ids        101     7 8     102     0
    attention  1       1 1     1       0
"""
cimport cython

# In the order of an Encoding's fields. A text has values of its own in the first four.
COLUMNS = (
    "input_ids", "tokens", "offset_mapping", "word_ids", "token_type_ids", "attention_mask",
    "special_tokens_mask",
)
cdef dict INDEX_OF = {name: index for index, name in enumerate(COLUMNS)}

cdef enum:
    N_OWN_COLUMNS = 4
    N_COLUMNS = 7


@cython.final
cdef class Row:
    """Lays out one text or one pair in an assembly. A `padding` is None, or an options.Padding.

    A text's own lists may become part of the result.
    """

    cdef list sources  # for each slot: 0 or 1 for a text, and less for a special token
    cdef list constants
    cdef tuple sequences

    def __cinit__(self, assembly):
        self.sources, self.sequences = [slot.source for slot in assembly.slots], assembly.sequences
        self.constants = [
            (slot.id, slot.token, (0, 0), None, slot.type_id, 1, int(slot.masked)) for slot in assembly.slots
        ]

    def columns(self, names, texts, padding):
        """Return the named columns, from each text's ids or tokens."""
        return {name: self.lay_out(INDEX_OF[name], tuple(texts), padding) for name in names}

    @cython.boundscheck(True)
    def fields(self, list traces not None, padding):
        """Return every column and then each sequence's range, from each text's own four columns."""
        cdef Py_ssize_t column
        cdef list first = traces[0], last = traces[len(traces) - 1], fields = [], starts = [0]
        for column in range(N_COLUMNS):
            own = column if column < N_OWN_COLUMNS else 0
            fields.append(self.lay_out(column, (first[own], last[own]), padding))
        n_tokens = 0
        for source in self.sources:
            n_tokens += 1 if source < 0 else len((last if source else first)[0])
            starts.append(n_tokens)
        shift = len(fields[0]) - n_tokens if padding is not None and padding.on_left else 0
        fields.append({i: range(shift + starts[a], shift + starts[b]) for i, (a, b) in self.sequences})
        return fields

    @cython.boundscheck(True)
    cdef list lay_out(self, Py_ssize_t column, tuple texts, padding):
        cdef list row = []
        cdef Py_ssize_t slot, source
        for slot in range(len(self.sources)):
            source, constant = self.sources[slot], (<tuple>self.constants[slot])[column]
            if source < 0:
                row.append(constant)
                continue
            values = texts[source] if column < N_OWN_COLUMNS else [constant] * len(texts[source])
            if len(self.sources) == 1:
                row = values
            else:
                row.extend(values)
        if padding is None:
            return row
        filler = (padding.id, padding.token, (0, 0), None, 0, 0, 1)[column]
        gap = [filler] * (padding.width(len(row)) - len(row))
        return gap + row if padding.on_left else row + gap


@cython.boundscheck(True)
def look_up(list table not None, find, list ids not None):
    """Return ``table[id]`` for each id. An entry that is still None is first set to ``find(id)``."""
    cdef list found = []
    cdef Py_ssize_t id
    for id in ids:
        if table[id] is None:
            table[id] = find(id)
        found.append(table[id])
    return found
