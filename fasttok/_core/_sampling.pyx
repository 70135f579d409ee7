"""Paths through a Unigram lattice other than the best one: the n best, and random ones."""
cimport cython
from libc.math cimport exp, fabs, isnan, log1p
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memmove, memset

from fasttok._core._bits cimport next_uniform
from fasttok._core._buffer cimport Buffer, OwnedBuffer, append, append_u32, reuse
from fasttok._core._segmenter cimport Segmenter, Tokens, count_tokens, release_tokens
from fasttok._core._stage cimport NO_TOKEN, Piece
from fasttok._core._unigram cimport Cell, Edge, UnigramSegmenter, open_cells
from fasttok._core._utf8 cimport append_str

MAX_PATHS = 1024

cdef struct Path:
    # Read from the end, a path follows its parent as far as `detour.end`, takes that edge instead, and
    # then the best way to the start. Every path arises so in exactly one way. The best path has no parent.
    double loss  # how far its score is below the best
    Edge detour
    uint32_t parent


cdef Py_ssize_t rank_paths(UnigramSegmenter lattice, Cell* cells, size_t n_bytes, const Buffer* edges,
                           Path* paths, size_t n_wanted, Buffer* scratch) except -1 nogil:
    # Given the cells of Viterbi's search, store the best paths in order and return their number.
    # Time is n_wanted times the edges; memory does not grow with their product.
    cdef const Edge* edge = <const Edge*>edges.data
    cdef size_t i, at, rank = 0, n_paths = 1, n_edges = edges.size // sizeof(Edge)
    cdef uint8_t* on_path = <uint8_t*>reuse(scratch, n_bytes + 1)
    cdef double loss
    cdef Path child
    cells[0].score = 0
    for i in range(n_edges):  # Viterbi's own sums may be rounded, rescaled or restarted at each word.
        if cells[edge[i].end].start == edge[i].start:
            cells[edge[i].end].score = cells[edge[i].start].score + lattice.scores[edge[i].id]
    paths[0].loss = 0
    paths[0].detour.start = n_bytes
    while rank < n_paths and rank + 1 < n_wanted:
        memset(on_path, 0, n_bytes + 1)
        at = paths[rank].detour.start
        while at:
            on_path[at] = True
            at = cells[at].start
        for i in range(n_edges):
            at = edge[i].end
            if on_path[at] and cells[at].start != edge[i].start and is_usable(lattice, edge[i]):
                loss = cells[at].score - (cells[edge[i].start].score + lattice.scores[edge[i].id])
                child.loss = paths[rank].loss + (loss if loss > 0 else 0)
                child.detour, child.parent = edge[i], rank
                n_paths = insert_path(paths, n_paths, n_wanted, child)
        rank += 1
    return n_paths


cdef inline bint is_usable(UnigramSegmenter lattice, Edge edge) noexcept nogil:
    return edge.id != lattice.gap_id or lattice.unk_id >= 0


cdef inline size_t insert_path(Path* paths, size_t n_paths, size_t n_wanted, Path path) noexcept nogil:
    # A path loses no less than its parent, so it lands behind it and no parent ever moves.
    cdef size_t at = n_paths
    while paths[at - 1].loss > path.loss:
        at -= 1
    if at < n_wanted:
        n_paths = min(n_paths + 1, n_wanted)
        memmove(paths + at + 1, paths + at, (n_paths - 1 - at) * sizeof(Path))
        paths[at] = path
    return n_paths


cdef void take_path(Cell* cells, const Path* paths, size_t rank) noexcept nogil:
    while rank:
        take_edge(cells, paths[rank].detour)
        rank = paths[rank].parent


cdef inline void take_edge(Cell* cells, Edge edge) noexcept nogil:
    cells[edge.end].start = edge.start
    cells[edge.end].id = edge.id


@cython.final
cdef class UnigramSampler(Segmenter):
    """Draws a path with a probability proportional to exp(alpha * score).

    It draws among the `n_best` best paths, or among all if that is 0.
    """

    cdef readonly UnigramSegmenter lattice
    cdef double _alpha
    cdef size_t _n_best

    def __cinit__(self, UnigramSegmenter lattice not None, double alpha, n_best):
        if not 0 <= n_best <= MAX_PATHS:
            raise ValueError(f"nbest_size must be from 1 to {MAX_PATHS:,}, or None for all; got {n_best}")
        self.lattice = lattice
        self._alpha = alpha
        self._n_best = n_best
        self.is_random = True
        self.skips_cache = lattice.skips_cache
        self.unknown_id = lattice.unknown_id

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef Cell* cells = open_cells(&out.scratch[0], n_bytes)
        out.scratch[1].size = 0
        self.lattice.find_edges(word, n_bytes, 0, n_bytes, &out.scratch[1])
        if self._n_best:
            self.draw_from_best(&out.scratch[1], cells, n_bytes, out)
        else:
            self.draw_from_all(&out.scratch[1], cells, out)
        return self.lattice.emit(word, 0, n_bytes, cells, out)

    cdef int draw_from_all(self, const Buffer* edges, Cell* cells, Tokens* out) except -1 nogil:
        # Each cell sums the paths that reach it, and keeps one edge in proportion to its share of them.
        # Following the kept edges back is then forward filtering with backward sampling.
        cdef Edge edge
        cdef double score, total
        cdef size_t i
        for i in range(edges.size // sizeof(Edge)):
            edge = (<const Edge*>edges.data)[i]
            score = cells[edge.start].score + self._alpha * self.lattice.scores[edge.id]
            total = cells[edge.end].score
            if isnan(total):
                if not is_usable(self.lattice, edge):
                    self.lattice.refuse_unknown()
                cells[edge.end] = Cell(score, edge.start, edge.id)
            elif is_usable(self.lattice, edge):
                total = max(total, score) + log1p(exp(-fabs(total - score)))
                cells[edge.end].score = total
                if next_uniform(&out.random) < exp(score - total):
                    take_edge(cells, edge)
        return 0

    cdef int draw_from_best(self, const Buffer* edges, Cell* cells, size_t n_bytes,
                            Tokens* out) except -1 nogil:
        cdef Path* paths = <Path*>reuse(&out.scratch[2], self._n_best * sizeof(Path))
        cdef size_t rank, chosen = 0
        cdef double weight, total = 1
        self.lattice.relax(edges, cells, n_bytes)
        for rank in range(1, rank_paths(self.lattice, cells, n_bytes, edges, paths, self._n_best,
                                        &out.scratch[3])):
            weight = exp(-self._alpha * paths[rank].loss)
            total += weight
            if next_uniform(&out.random) * total < weight:
                chosen = rank
        take_path(cells, paths, chosen)
        return 0


@cython.final
cdef class Ranking:
    """The best segmentations of a whole text, given as its words and the ids of its added tokens."""

    cdef UnigramSegmenter _lattice
    cdef OwnedBuffer _text, _pieces, _cells, _paths  # the words, joined; Piece[]; Cell[]; Path[]
    cdef Tokens _tokens
    cdef size_t _n_paths

    def __cinit__(self, UnigramSegmenter lattice not None, words, n):
        cdef Piece piece
        if not 1 <= n <= MAX_PATHS:
            raise ValueError(f"n must be from 1 to {MAX_PATHS:,}; got {n}")
        self._lattice = lattice
        self._text, self._pieces = OwnedBuffer(), OwnedBuffer()
        self._cells, self._paths = OwnedBuffer(), OwnedBuffer()
        for word in words:
            piece = Piece(self._text.buffer.size, self._text.buffer.size, NO_TOKEN)
            if isinstance(word, str):
                append_str(&self._text.buffer, word)
                piece.end = self._text.buffer.size
            else:
                piece.token = word
            append(&self._pieces.buffer, &piece, sizeof(Piece))
        cdef size_t n_wanted = n
        with nogil:
            self._search(n_wanted)

    def __dealloc__(self):
        release_tokens(&self._tokens)

    cdef int _search(self, size_t n_wanted) except -1 nogil:
        cdef const Piece* pieces = <const Piece*>self._pieces.buffer.data
        cdef Cell* cells = open_cells(&self._cells.buffer, self._text.buffer.size)
        cdef Path* paths = <Path*>reuse(&self._paths.buffer, n_wanted * sizeof(Path))
        cdef Buffer* edges = &self._tokens.scratch[0]
        cdef Buffer* word_edges = &self._tokens.scratch[1]
        cdef size_t i
        for i in range(self._pieces.buffer.size // sizeof(Piece)):
            if pieces[i].end > pieces[i].start:
                word_edges.size = 0
                cells[pieces[i].start].score = 0  # Ties then fall as they do in `encode`.
                self._lattice.find_edges(
                    self._text.buffer.data, pieces[i].end, pieces[i].start, pieces[i].end, word_edges)
                self._lattice.relax(word_edges, cells, pieces[i].end)
                append(edges, word_edges.data, word_edges.size)
        self._n_paths = rank_paths(
            self._lattice, cells, self._text.buffer.size, edges, paths, n_wanted, word_edges)
        return 0

    def tolist(self):
        """Return the ids of each segmentation, best first."""
        cdef const Piece* pieces = <const Piece*>self._pieces.buffer.data
        cdef Tokens* out = &self._tokens
        cdef size_t rank, i
        cdef Cell* cells
        rows = []
        for rank in range(self._n_paths):
            out.ids.size = out.scratch[2].size = 0
            append(&out.scratch[2], self._cells.buffer.data, self._cells.buffer.size)
            cells = <Cell*>out.scratch[2].data
            take_path(cells, <const Path*>self._paths.buffer.data, rank)
            for i in range(self._pieces.buffer.size // sizeof(Piece)):
                if pieces[i].token == NO_TOKEN:
                    self._lattice.emit(self._text.buffer.data, pieces[i].start, pieces[i].end, cells, out)
                else:
                    append_u32(&out.ids, pieces[i].token)
            rows.append([(<const uint32_t*>out.ids.data)[i] for i in range(count_tokens(out))])
        return rows
