"""The lattice of a word's pieces, and its best path."""
cimport cython
from libc.math cimport fabs
from libc.stdint cimport UINT32_MAX
from libc.string cimport memset

import numpy as np

from fasttok._core._bits cimport unlikely
from fasttok._core._buffer cimport as_array, reserve, reuse
from fasttok._core._fallback cimport find_byte_ids, has_byte_ids
from fasttok._core._segmenter cimport add_token, count_tokens
from fasttok._core._stage cimport Span
from fasttok._core._trie cimport TrieNode, descend, follow, match_longest, value_of
from fasttok._core._utf8 cimport char_length, char_start
from fasttok._core._vocabulary cimport Vocabulary

cdef enum:
    BLOCK_BYTES = 512       # edges are found a block at a time, so that they stay in the first cache
    UNKNOWN_PENALTY = 10
    RESCALE_ABOVE = 100000  # sentencepiece moves a running score of this size back to zero

cdef enum:  # SentencePiece's kinds of piece
    NORMAL = 1
    USER_DEFINED = 4


@cython.final
cdef class UnigramSegmenter(Segmenter):
    """Finds the pieces with the highest total score.

    Without `kinds` this is the search of `tokenizers`, which adds in float64. With each piece's
    SentencePiece type it is that of `sentencepiece`, which adds in float32 and takes a whole text as a word.
    """

    def __cinit__(self, Vocabulary vocabulary not None, scores, unk_id, bint byte_fallback, kinds=None):
        blob, bounds, ids = vocabulary.arrays()
        scores = np.asarray(scores, np.float64)
        if scores.shape != ids.shape or (ids != np.arange(len(ids))).any():
            raise ValueError("a Unigram model needs ids that count up from 0, and one score for each")
        if unk_id is not None and not 0 <= unk_id < len(ids):
            raise ValueError(f"unk_id {unk_id} is not among the {len(ids):,} ids of the vocabulary")
        if kinds is None:
            scores = np.append(scores, scores.min(initial=np.inf) - UNKNOWN_PENALTY)
        else:
            kinds = np.asarray(kinds).reshape(len(ids))
            ids = np.where((kinds == NORMAL) | (kinds == USER_DEFINED), ids.astype(np.int32), -1)
            scores = sentencepiece_scores(scores, kinds, np.diff(bounds))
        self._trie = Trie(blob, bounds, ids)
        self._scores = as_array(scores, np.float64)
        self.scores = <const double*>self._scores.data
        self.gap_id = len(ids)
        self.unknown_id = unk_id
        self.unk_id = -1 if unk_id is None else unk_id
        self.is_sentencepiece = self.skips_cache = kinds is not None
        find_byte_ids(vocabulary if byte_fallback else Vocabulary(), self.byte_ids)

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef Cell* cells = open_cells(&out.scratch[0], n_bytes)
        cdef size_t start = 0
        while start < n_bytes:
            out.scratch[1].size = 0
            start = self.find_edges(word, n_bytes, start, min(start + BLOCK_BYTES, n_bytes), &out.scratch[1])
            self.relax(&out.scratch[1], cells, n_bytes)
        return self.emit(word, 0, n_bytes, cells, out)

    cdef Py_ssize_t find_edges(self, const uint8_t* word, size_t n_bytes, size_t start, size_t stop,
                               Buffer* edges) except -1 nogil:
        cdef const TrieNode* nodes = self._trie.view.nodes
        cdef TrieNode node, root = self._trie.view.root
        cdef size_t end, first_end, most_bytes = (self._trie.longest + 2) * sizeof(Edge)
        cdef uint32_t gap_id = self.gap_id
        cdef Edge* edge
        while start < stop:
            reserve(edges, most_bytes)
            edge = <Edge*>(edges.data + edges.size)
            end = first_end = start + char_length(word[start])
            node = root
            follow(nodes, &node, word + start, end - start)
            edge[0] = Edge(start, end, min(<uint32_t>value_of(node), gap_id))
            edge += 1
            while end < n_bytes and descend(nodes, &node, word[end]):
                # Written always and kept sometimes: whether a piece ends here cannot be predicted.
                end += 1
                edge[0] = Edge(start, end, value_of(node))
                edge += value_of(node) >= 0
            edges.size = <uint8_t*>edge - edges.data
            start = first_end
        return start

    cdef int relax(self, const Buffer* edges, Cell* cells, size_t n_bytes) except -1 nogil:
        cdef const Edge* edge = <const Edge*>edges.data
        cdef const Edge* last = <const Edge*>(edges.data + edges.size)
        cdef const double* scores = self.scores
        cdef bint is_sentencepiece = self.is_sentencepiece, lacks_unknown = self.unk_id < 0
        cdef Cell* cell
        cdef double score
        cdef uint32_t keep
        while edge < last:
            cell = cells + edge.end
            if is_sentencepiece:
                if unlikely(fabs(cells[edge.start].score) > RESCALE_ABOVE):
                    rescale(cells + edge.start, min(self._trie.longest, n_bytes - edge.start) + 1)
                score = <float>(cells[edge.start].score + scores[edge.id])
            else:
                score = cells[edge.start].score + scores[edge.id]
            # A tie keeps the earlier edge, which is the longer piece. Masks, since a branch would mispredict.
            keep = -<uint32_t>(score <= cell.score)
            if unlikely(lacks_unknown) and edge.id == self.gap_id and not keep:
                self.refuse_unknown()
            cell.score = cell.score if cell.score > score else score
            cell.start = (cell.start & keep) | (edge.start & ~keep)
            cell.id = (cell.id & keep) | (edge.id & ~keep)
            edge += 1
        return 0

    cdef int emit(self, const uint8_t* word, size_t origin, size_t end, const Cell* cells,
                  Tokens* out) except -1 nogil:
        cdef size_t first = count_tokens(out), start
        cdef uint32_t gap_id = self.gap_id, unk_id = self.unk_id
        while end > origin:
            start = cells[end].start
            if unlikely(cells[end].id == gap_id or cells[end].id == unk_id):
                while start > origin and (cells[start].id == gap_id or cells[start].id == unk_id):
                    start = cells[start].start
                self._emit_unknown(word, start, end, out)
            else:
                add_token(out, cells[end].id, start, end)
            end = start
        reverse_tokens(out, first)
        return 0

    cdef int _emit_unknown(self, const uint8_t* word, size_t start, size_t end, Tokens* out) except -1 nogil:
        # Append, last token first, what stands for a run of unknowns.
        cdef size_t at = end, char_at
        cdef int32_t id
        if not self.is_sentencepiece:
            # tokenizers looks the run up again, and may find a piece that lost to it on score.
            if match_longest(self._trie.view.nodes, self._trie.view.root, word + start, end - start,
                             &id) == end - start:
                return add_token(out, id, start, end)
        if not has_byte_ids(self.byte_ids, word + start, end - start):
            if self.unk_id < 0:
                self.refuse_unknown()
            return add_token(out, self.unk_id, start, end)
        while at > start:
            at -= 1
            if self.is_sentencepiece:
                char_at = char_start(word, at)
                add_token(out, self.byte_ids[word[at]], char_at, char_at + char_length(word[char_at]))
            else:
                add_token(out, self.byte_ids[word[at]], start, end)
        return 0

    cdef int refuse_unknown(self) except -1 nogil:
        with gil:
            raise ValueError("the text has a character outside the vocabulary, and the model has no unk_id")


cdef Cell* open_cells(Buffer* buffer, size_t n_bytes) except NULL nogil:
    if unlikely(n_bytes >= UINT32_MAX):
        with gil:
            raise ValueError(f"a Unigram model takes words under 4 GB; this one has {n_bytes:,} bytes")
    cdef size_t size = (n_bytes + 1) * sizeof(Cell)
    cdef Cell* cells = <Cell*>memset(reuse(buffer, size), 0xFF, size)
    cells[0].score = 0
    return cells


cdef inline void reverse_tokens(Tokens* out, size_t first) noexcept nogil:
    cdef size_t i, n_tokens = count_tokens(out) - first
    cdef uint32_t* ids = <uint32_t*>out.ids.data + first
    cdef Span* spans
    for i in range(n_tokens // 2):
        ids[i], ids[n_tokens - 1 - i] = ids[n_tokens - 1 - i], ids[i]
    if out.has_spans:
        spans = <Span*>(out.spans.data + out.spans.size) - n_tokens
        for i in range(n_tokens // 2):
            spans[i], spans[n_tokens - 1 - i] = spans[n_tokens - 1 - i], spans[i]


cdef void rescale(Cell* cells, size_t n_cells) noexcept nogil:
    cdef double offset = cells[0].score
    cdef size_t i
    for i in range(n_cells):
        cells[i].score = <float>(cells[i].score - offset)


cdef object sentencepiece_scores(scores, kinds, lengths):
    # A user-defined piece outscores any spelling of it, and the longer one outscores its parts.
    with np.errstate(over="ignore"):
        scores = np.where(kinds == USER_DEFINED, 0.1 * (lengths - 1.0), scores).astype(np.float32)
    lowest = scores[kinds == NORMAL].min(initial=np.finfo(np.float32).max)
    return np.append(scores, lowest - np.float32(UNKNOWN_PENALTY)).astype(np.float64)
