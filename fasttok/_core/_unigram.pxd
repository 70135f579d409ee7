cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from fasttok._core._buffer cimport Array, Buffer
from fasttok._core._segmenter cimport Segmenter, Tokens
from fasttok._core._trie cimport Trie

cdef struct Edge:  # a piece that covers word[start:end]
    uint32_t start
    uint32_t end
    uint32_t id    # or UnigramSegmenter.gap_id

cdef struct Cell:  # one per byte position of a word: the chosen way to get there
    double score   # NaN until an edge arrives
    uint32_t start
    uint32_t id


@cython.final
cdef class UnigramSegmenter(Segmenter):
    cdef Trie _trie
    cdef Array _scores
    cdef const double* scores   # by id, `gap_id` included
    cdef uint32_t gap_id        # one past the last id: a character that no piece spells
    cdef int32_t unk_id         # or -1
    cdef bint is_sentencepiece
    cdef int32_t byte_ids[256]  # or -1

    # Append the edges that start in word[start:stop], in the order of their starts. Return the
    # first character boundary at or after `stop`.
    cdef Py_ssize_t find_edges(self, const uint8_t* word, size_t n_bytes, size_t start, size_t stop,
                               Buffer* edges) except -1 nogil
    # Viterbi: let each edge in turn improve the cell at its end.
    cdef int relax(self, const Buffer* edges, Cell* cells, size_t n_bytes) except -1 nogil
    # Append the tokens of the path that leads back from cells[end] to cells[origin].
    cdef int emit(self, const uint8_t* word, size_t origin, size_t end, const Cell* cells,
                  Tokens* out) except -1 nogil
    cdef int _emit_unknown(self, const uint8_t* word, size_t start, size_t end, Tokens* out) except -1 nogil
    cdef int refuse_unknown(self) except -1 nogil


cdef Cell* open_cells(Buffer* buffer, size_t n_bytes) except NULL nogil
