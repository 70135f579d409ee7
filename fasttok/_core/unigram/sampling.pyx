"""Paths through a Unigram lattice other than the best one: the n best, and random ones."""
cimport cython
from libc.math cimport INFINITY, exp, fabs, log1p
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from fasttok._core.common.bits cimport next_uniform
from fasttok._core.common.buffer cimport Buffer, append, append_u32, claim, release, reuse
from fasttok._core.common.char_trie cimport Letter, first_step, step
from fasttok._core.common.double_array cimport Slot
from fasttok._core.common.segmenter cimport Segmenter, Tokens, count_tokens, release_tokens
from fasttok._core.common.stage cimport NO_TOKEN, Fragment
from fasttok._core.common.utf8 cimport append_str
from fasttok._core.unigram.lattice cimport GAP, Cell, UnigramSegmenter, id_of, make_link, open_cells, start_of

MAX_PATHS = 1024

cdef struct Edge:  # a piece, as a link for cells[end]
    double score
    uint64_t link
    size_t end

cdef struct Path:
    # Read from the end, a path follows its parent as far as cells[end], takes `link` instead, and then the
    # best way to the start. Every path arises so in exactly one way. The best path has no parent.
    double loss  # how far its score is below the best
    uint64_t link
    uint32_t end
    uint32_t parent


cdef int find_edges(UnigramSegmenter lattice, const Letter* letters, size_t n_letters,
                    Buffer* edges) except -1 nogil:
    # In the order of their starts.
    cdef const Slot* slot
    cdef size_t start, end
    edges.size = 0
    for start in range(n_letters):
        slot = first_step(lattice.trie.slots, letters[start].label)
        if slot.value < 0:
            add_edge(edges, lattice.gap_score, make_link(start, GAP), start + 1)
        end = start + 1
        while True:
            if slot.value >= 0:
                add_edge(edges, lattice.scores[slot.value], make_link(start, slot.value), end)
            if not step(lattice.trie.slots, &slot, letters[end].label):
                break
            end += 1
    return 0


cdef inline int add_edge(Buffer* edges, double score, uint64_t link, size_t end) except -1 nogil:
    (<Edge*>claim(edges, sizeof(Edge)))[0] = Edge(score, link, end)
    return 0


cdef inline bint is_usable(UnigramSegmenter lattice, uint64_t link) noexcept nogil:
    return id_of(link) != GAP or lattice.unk_id >= 0


cdef Py_ssize_t rank_paths(UnigramSegmenter lattice, Cell* cells, size_t n_letters, const Buffer* edges,
                           Buffer* ranked, size_t n_wanted) except -1 nogil:
    # Given the cells of Viterbi's search, start `ranked` with the best paths in order, and return their
    # number. Time is n_wanted times the edges; memory does not grow with that product.
    cdef const Edge* edge = <const Edge*>edges.data
    cdef size_t i, at, rank = 0, n_paths = 1, n_edges = edges.size // sizeof(Edge)
    cdef Path* paths = <Path*>reuse(ranked, n_wanted * sizeof(Path) + n_letters + 1)
    cdef uint8_t* on_path = <uint8_t*>(paths + n_wanted)
    cdef double loss
    for i in range(n_edges):  # Viterbi's own sums may be rounded, rescaled or restarted at each word.
        if cells[edge[i].end].link == edge[i].link:
            cells[edge[i].end].score = cells[start_of(edge[i].link)].score + edge[i].score
    paths[0] = Path(0, make_link(n_letters, GAP), n_letters, 0)
    while rank < n_paths and rank + 1 < n_wanted:
        memset(on_path, 0, n_letters + 1)
        at = start_of(paths[rank].link)
        while at:
            on_path[at] = True
            at = start_of(cells[at].link)
        for i in range(n_edges):
            at = edge[i].end
            if on_path[at] and cells[at].link != edge[i].link and is_usable(lattice, edge[i].link):
                loss = cells[at].score - (cells[start_of(edge[i].link)].score + edge[i].score)
                loss = paths[rank].loss + (loss if loss > 0 else 0)
                n_paths = insert_path(paths, n_paths, n_wanted, Path(loss, edge[i].link, at, rank))
        rank += 1
    return n_paths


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
        cells[paths[rank].end].link = paths[rank].link
        rank = paths[rank].parent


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
        out.scratch[0].size = 0
        self.lattice.trie.spell(word, 0, n_bytes, &out.scratch[0])
        cdef size_t n_letters = out.scratch[0].size // sizeof(Letter) - 1
        cdef const Letter* letters = <const Letter*>out.scratch[0].data
        cdef Cell* cells = open_cells(&out.scratch[1], n_letters)
        cdef Buffer* edges = &out.scratch[2]
        cdef size_t n_paths
        find_edges(self.lattice, letters, n_letters, edges)
        if self._n_best:
            self.lattice.search(letters, cells, 0, n_letters)
            n_paths = rank_paths(self.lattice, cells, n_letters, edges, &out.scratch[3], self._n_best)
            self.draw_from_best(<const Path*>out.scratch[3].data, n_paths, cells, &out.random)
        else:
            self.draw_from_all(<const Edge*>edges.data, edges.size // sizeof(Edge), cells, &out.random)
        return self.lattice.emit(word, letters, cells, 0, n_letters, out)

    cdef void draw_from_all(self, const Edge* edges, size_t n_edges, Cell* cells,
                            uint64_t* random) noexcept nogil:
        # Each cell sums the paths that reach it, and keeps one edge in proportion to its share of them.
        # Following the kept edges back is then forward filtering with backward sampling.
        cdef Cell* cell
        cdef double score
        cdef size_t i
        for i in range(n_edges):
            cell = cells + edges[i].end
            score = cells[start_of(edges[i].link)].score + self._alpha * edges[i].score
            if not is_usable(self.lattice, edges[i].link):
                continue
            if cell.score == -INFINITY:
                cell.score, cell.link = score, edges[i].link
            else:
                cell.score = max(cell.score, score) + log1p(exp(-fabs(cell.score - score)))
                if next_uniform(random) < exp(score - cell.score):
                    cell.link = edges[i].link

    cdef void draw_from_best(self, const Path* paths, size_t n_paths, Cell* cells,
                             uint64_t* random) noexcept nogil:
        cdef size_t rank, chosen = 0
        cdef double weight, total = 1
        for rank in range(1, n_paths):
            weight = exp(-self._alpha * paths[rank].loss)
            total += weight
            if next_uniform(random) * total < weight:
                chosen = rank
        take_path(cells, paths, chosen)


def best_segmentations(UnigramSegmenter lattice not None, words, n):
    """Return the ids of the `n` best segmentations of a text, given as its words and added tokens' ids."""
    if not 1 <= n <= MAX_PATHS:
        raise ValueError(f"n must be from 1 to {MAX_PATHS:,}; got {n}")
    cdef Ranking ranking = Ranking()
    cdef size_t n_paths, n_wanted = n
    ranking.lattice = lattice
    for word in words:
        if isinstance(word, str):
            ranking.add(word, NO_TOKEN)
        else:
            ranking.add("", word)
    with nogil:
        n_paths = ranking.search(n_wanted)
    return [ranking.ids_of(rank) for rank in range(n_paths)]


@cython.final
cdef class Ranking:
    """One lattice for all words: the closing letter of each is a gap that every path crosses."""

    cdef UnigramSegmenter lattice
    cdef Buffer text, letters, cells, edges, paths
    cdef Buffer fragments  # Fragment[]: the range of letters of each word
    cdef Tokens tokens

    def __dealloc__(self):
        release(&self.text)
        release(&self.letters)
        release(&self.cells)
        release(&self.edges)
        release(&self.paths)
        release(&self.fragments)
        release_tokens(&self.tokens)

    cdef int add(self, str word, int32_t token) except -1:
        cdef size_t first_byte = self.text.size, first_letter = self.letters.size // sizeof(Letter)
        append_str(&self.text, word)
        self.lattice.trie.spell(self.text.data, first_byte, self.text.size, &self.letters)
        cdef Fragment fragment = Fragment(first_letter, self.letters.size // sizeof(Letter) - 1, token)
        return append(&self.fragments, &fragment, sizeof(Fragment))

    cdef Py_ssize_t search(self, size_t n_wanted) except -1 nogil:
        cdef const Fragment* fragments = <const Fragment*>self.fragments.data
        cdef const Letter* letters = <const Letter*>self.letters.data
        cdef size_t i, n_letters = max(self.letters.size // sizeof(Letter), 1) - 1
        cdef Cell* cells = open_cells(&self.cells, n_letters)
        for i in range(self.fragments.size // sizeof(Fragment)):
            self.lattice.search(letters, cells, fragments[i].start, fragments[i].end)
        find_edges(self.lattice, letters, n_letters, &self.edges)
        return rank_paths(self.lattice, cells, n_letters, &self.edges, &self.paths, n_wanted)

    cdef list ids_of(self, size_t rank):
        cdef const Fragment* fragments = <const Fragment*>self.fragments.data
        cdef Tokens* out = &self.tokens
        cdef const Letter* letters = <const Letter*>self.letters.data
        cdef Cell* cells = <Cell*>reuse(out.scratch, self.cells.size)
        cdef size_t i
        memcpy(cells, self.cells.data, self.cells.size)
        take_path(cells, <const Path*>self.paths.data, rank)
        out.ids.size = 0
        for i in range(self.fragments.size // sizeof(Fragment)):
            if fragments[i].token == NO_TOKEN:
                self.lattice.emit(self.text.data, letters, cells, fragments[i].start, fragments[i].end, out)
            else:
                append_u32(&out.ids, fragments[i].token)
        return [(<const uint32_t*>out.ids.data)[i] for i in range(count_tokens(out))]
