r"""Marks the words of any chain of splits with two passes of table look-ups.

Whether a word starts at a character can depend on text far after it, so one pass from the left would have
to go back. Two passes never do. The first runs from the right, and leaves at each character a state that
sums up all that follows. The second runs from the left, reads those states, and knows each start at once.
For `\s+(?!\S)|\s+|\S+`, the states amount to this:

    text       a      _      _      _      b       _ is a space
    backward   other  blank  blank  last   other   last: a blank with no blank after it
    forward    start  start  -      start  start   ->  "a"  "  "  " "  "b"

`_compile/patterns/bimachine.py` builds the tables.

Each look-up needs the result of the one before, which would leave the processor waiting. So a pass runs
eight stretches side by side. Each guesses its first state from the few characters before it; the guess is
checked afterwards, and a wrong one is redone until it meets the states that were found.
"""
cimport cython
from libc.stdint cimport uint8_t, uint16_t, uint64_t

from fasttok._core.common.bits cimport unlikely
from fasttok._core.common.buffer cimport Array, Buffer, as_array, reuse
from fasttok._core.split.class_marker cimport ClassMarker, bit_planes, prepare_split

import numpy as np

prepare_split()

cdef enum:
    N_STREAMS = 8
    STREAM_CHARS = 32
    WARM_UP_CHARS = 4

# The backward pass reads bytes and has wide states; the forward pass reads those and has narrow ones.
ctypedef fused Symbol:
    uint8_t
    uint16_t

ctypedef fused State:
    uint8_t
    uint16_t


cdef inline size_t advance(const State* table, size_t state, const Symbol* symbols, State* states,
                           Py_ssize_t index) noexcept nogil:
    state = table[state + symbols[index]]
    states[index] = <State>state
    return state


cdef inline size_t advance_four(const State* table, size_t state, const Symbol* symbols, State* states,
                                Py_ssize_t index) noexcept nogil:
    # Stores that follow one another into one cache line are cheaper than scattered ones.
    cdef Py_ssize_t step = -1 if sizeof(State) == 2 else 1
    state = advance(table, state, symbols, states, index)
    state = advance(table, state, symbols, states, index + step)
    state = advance(table, state, symbols, states, index + 2 * step)
    return advance(table, state, symbols, states, index + 3 * step)


cdef inline size_t run_streams(const State* table, size_t state, const Symbol* symbols,
                               State* states) noexcept nogil:
    # Each stream but the first guesses its state from a few symbols before it; wrong guesses are redone.
    cdef Py_ssize_t step = -1 if sizeof(State) == 2 else 1, stride = step * STREAM_CHARS, i, j, stream
    cdef size_t s0 = state, s1 = 0, s2 = 0, s3 = 0, s4 = 0, s5 = 0, s6 = 0, s7 = 0
    for j in range(-WARM_UP_CHARS, STREAM_CHARS, 4):
        i = j * step
        if j >= 0:
            s0 = advance_four(table, s0, symbols, states, i)
        s1 = advance_four(table, s1, symbols, states, i + stride)
        s2 = advance_four(table, s2, symbols, states, i + 2 * stride)
        s3 = advance_four(table, s3, symbols, states, i + 3 * stride)
        s4 = advance_four(table, s4, symbols, states, i + 4 * stride)
        s5 = advance_four(table, s5, symbols, states, i + 5 * stride)
        s6 = advance_four(table, s6, symbols, states, i + 6 * stride)
        s7 = advance_four(table, s7, symbols, states, i + 7 * stride)
    for stream in range(1, N_STREAMS):
        i = stream * stride
        while i != (stream + 1) * stride and unlikely(table[states[i - step] + symbols[i]] != states[i]):
            advance(table, states[i - step], symbols, states, i)
            i += step
    return states[N_STREAMS * stride - step]


cdef inline void run_pass(const State* table, const Symbol* symbols, State* states,
                          size_t n_chars) noexcept nogil:
    # The pointers are to the character that is read first.
    cdef Py_ssize_t step = -1 if sizeof(State) == 2 else 1, i = 0
    cdef size_t state = 0
    for _ in range(n_chars // (N_STREAMS * STREAM_CHARS)):
        state = run_streams(table, state, symbols + i, states + i)
        i += step * N_STREAMS * STREAM_CHARS
    for _ in range(n_chars % (N_STREAMS * STREAM_CHARS)):
        state = advance(table, state, symbols, states, i)
        i += step


@cython.final
cdef class TableMarker(ClassMarker):
    """Both tables have a row per backward state, and both passes start in state 0.

    `backward` gives the next row by class. `forward` gives the next forward state by the last one; an
    odd state starts a word. With `given_cuts`, a second set of classes follows the first: see `cut_offset`.
    """

    cdef Array backward  # holds offsets of rows, so that a step of either pass is one sum and one load
    cdef Array forward

    def __cinit__(self, classes, backward, forward, bint given_cuts=False):
        backward, self.forward = as_array(backward, np.uint16).array, as_array(forward, np.uint8)
        n_rows, n_columns = self.forward.array.shape
        if backward.shape != (n_rows, n_columns) or backward.max() >= n_rows:
            raise ValueError("the backward table does not fit the forward one")
        self.cut_offset = given_cuts * self.classes.n_classes
        if max(self.cut_offset + self.classes.n_classes - 1, self.forward.array.max()) >= n_columns:
            raise ValueError("the tables need a column for each class and each forward state")
        self.backward = as_array(backward.astype(np.int64) * n_columns, np.uint16)

    cdef int mark_classes(self, uint8_t* kinds, size_t n_chars, uint64_t* marks,
                          Buffer* scratch) except -1 nogil:
        cdef uint16_t* rows = <uint16_t*>reuse(scratch, 3 * n_chars)
        cdef uint8_t* states = <uint8_t*>(rows + n_chars)
        run_pass(<const uint16_t*>self.backward.data, <const uint8_t*>kinds + n_chars - 1,
                 rows + n_chars - 1, n_chars)
        run_pass(<const uint8_t*>self.forward.data, <const uint16_t*>rows, states, n_chars)
        bit_planes(states, (n_chars + 63) // 64, 1, marks)
        return 0
