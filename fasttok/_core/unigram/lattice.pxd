cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from fasttok._core.common.buffer cimport Array, Buffer
from fasttok._core.common.char_trie cimport CharTrie, Letter
from fasttok._core.common.segmenter cimport Request, Segmenter, Tokens
from fasttok._core.common.vocabulary cimport Vocabulary

cdef struct Cell:  # one before each letter of a word, and one after the last: the chosen way to get there
    double score
    double second  # the best score that lost; kept only for SentencePiece's models
    uint64_t link  # the last piece of that way: the cell where it starts, above its id

cdef enum:
    GAP = -1                # the id of a character that no piece spells
    RESCALE_ABOVE = 100000  # sentencepiece moves a running score of this size back to zero


cdef inline uint64_t make_link(size_t start, int32_t id) noexcept nogil:
    return <uint64_t>start << 32 | <uint32_t>id


cdef inline size_t start_of(uint64_t link) noexcept nogil:
    return link >> 32


cdef inline int32_t id_of(uint64_t link) noexcept nogil:
    return <int32_t>link


@cython.final
cdef class UnigramSegmenter(Segmenter):
    cdef Vocabulary _vocabulary
    cdef CharTrie trie
    cdef Array _scores
    cdef const double* scores   # by id; at -1, for a prefix that is no piece, minus infinity
    cdef double gap_score
    cdef int32_t unk_id         # or -1
    cdef bint is_sentencepiece
    cdef bint byte_fallback
    cdef int32_t byte_ids[256]  # or -1

    # `segment`, in a text whose sum stands at `so_far`. Returns the sum after the word.
    cdef double segment_from(self, double so_far, const uint8_t* word, size_t n_bytes,
                             Tokens* out) except? -1 nogil
    # Search several words. Word i gets the letters in out.scratch[0] and the cells in out.scratch[1] from
    # starts[i] to starts[i + 1] - 1.
    cdef int search_all(self, const Request* requests, size_t n_requests, size_t* starts,
                        Tokens* out) except -1 nogil
    # Viterbi: give each fresh cell of (origin, end] its best way from `origin`. Returns the last one's score.
    cdef double search(self, const Letter* letters, Cell* cells, size_t origin, size_t end,
                       double so_far=*) except? -1 nogil
    # Append the tokens of the path that leads back from cells[end] to cells[origin].
    cdef int emit(self, const uint8_t* word, const Letter* letters, const Cell* cells, size_t origin,
                  size_t end, Tokens* out) except -1 nogil
    cdef int _emit_unknown(self, const uint8_t* word, size_t start, size_t end, bint may_be_piece,
                           Tokens* out) except -1 nogil
    cdef int refuse_unknown(self) except -1 nogil


cdef Cell* open_cells(Buffer* buffer, size_t n_letters) except NULL nogil
