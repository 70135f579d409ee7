"""Unigram's passes over every way to cut the words into pieces.

EM needs each piece's expected count. The plain way lists the segmentations of each word, and gives
each a share of the word's count by its probability:

    a 0.4, b 0.4, ab 0.2     "ab" is a+b (0.16) or ab (0.2)     counts: a 4/9, b 4/9, ab 5/9

A word has exponentially many, but they are paths in one small graph, whose nodes are the places
between characters and whose edges are pieces. A backward pass sums the paths from each node to the
word's end. A forward pass then lets the count flow along the edges, in proportion to those sums.

- No trie is needed: each cell knows the longest piece that starts there, and each piece its longest
  proper prefix, so the edges that leave a cell are one chain.
- Probabilities carry an exponent of their own. Long words then cannot underflow, and no edge costs
  a logarithm.
- Counts are summed as integers, whose sum does not depend on how threads shared the words.

Pruning uses the same graph with the best path in place of the sum of all.
"""
cimport cython
from libc.math cimport INFINITY, exp, ldexp, log
from libc.stdint cimport int64_t, uint32_t

import numpy as np

from fasttok._core.common.bits cimport prefetch, unlikely
from fasttok._core.common.buffer cimport Array, Buffer, OwnedBuffer, as_array, new_array, reuse
from fasttok._training.spelling cimport GAP, Spelling, weight_at

cdef enum:
    RESCALE_BITS = 256
    LOOK_AHEAD = 24
    # In nats. Likelihood alone prefers rare pieces of rare characters; with this, held-out text took
    # 1.5 to 3% fewer tokens in English, Japanese and Chinese.
    TOKEN_COST = 10

cdef double TINY = ldexp(1, -RESCALE_BITS)

cdef struct Edge:  # a piece; it fills one aligned quarter of a cache line
    double probability
    uint32_t length
    uint32_t parent

cdef struct Node:    # a place between two characters
    double onward    # times 2 ** exponent: the probability of the rest of the word
    int64_t exponent
    double flow      # the share of all paths that pass here

cdef struct Choice:  # the best path from a place to the end of its word
    double score
    uint32_t piece


@cython.final
cdef class Lattice:
    """Pieces with log probabilities, laid over a spelling. Immutable: threads share it.

    The arrays are those of `SeedFinder.finish`. The passes take a range of cells, and work on the
    words that start in it.
    """

    cdef Spelling spelling
    cdef Array longest, places, scores, edge_array
    cdef const Edge* edges

    def __cinit__(self, Spelling spelling not None, longest, places, lengths, parents, scores):
        self.spelling = spelling
        self.longest, self.places = as_array(longest, np.uint32), as_array(places, np.uint32)
        self.scores = as_array(scores, np.float64)
        cdef Array length_array = as_array(lengths, np.uint32), parent_array = as_array(parents, np.uint32)
        cdef size_t n_pieces = self.scores.size, i
        if not n_pieces == length_array.size == parent_array.size == self.places.size:
            raise ValueError("the arrays of the pieces differ in length")
        if self.longest.size != spelling.n_cells:
            raise ValueError(f"{spelling.n_cells} cells need as many pieces, not {self.longest.size}")
        self.edge_array = new_array((n_pieces, sizeof(Edge) // 8), np.uint64)
        self.edges = <Edge*>self.edge_array.data
        for i in range(n_pieces):
            (<Edge*>self.edges)[i] = Edge(
                exp((<double*>self.scores.data)[i]), (<uint32_t*>length_array.data)[i],
                (<uint32_t*>parent_array.data)[i])

    def expect(self, size_t start, size_t end, totals, double scale):
        """Add each piece's expected count, times `scale`, to `totals`; return the log likelihood."""
        cdef Array sums = self.open_totals(totals)
        cdef OwnedBuffer scratch = OwnedBuffer()
        cdef size_t n_cells = 0
        cdef double log_likelihood = 0, count
        cdef Node* nodes
        with nogil:
            while self.next_word(&start, &n_cells, end):
                nodes = <Node*>reuse(&scratch.buffer, (n_cells + 1) * sizeof(Node))
                count = weight_at(&self.spelling.weights, start)
                self.sum_backward(start, n_cells, nodes)
                log_likelihood += count * (log(nodes[0].onward) + nodes[0].exponent * log(2))
                self.flow_forward(start, n_cells, nodes, count * scale, <int64_t*>sums.data)
        return log_likelihood

    def count_best(self, size_t start, size_t end, totals):
        """Add to `totals` how often each piece is on the most probable path."""
        cdef Array sums = self.open_totals(totals)
        cdef OwnedBuffer scratch = OwnedBuffer()
        cdef size_t n_cells = 0, at
        cdef const Choice* path
        with nogil:
            while self.next_word(&start, &n_cells, end):
                path = self.best_path(start, n_cells, n_cells, &scratch.buffer)
                at = 0
                while at < n_cells:
                    (<int64_t*>sums.data)[path[at].piece] += weight_at(&self.spelling.weights, start)
                    at += self.edges[path[at].piece].length

    def measure_losses(self, size_t start, size_t end, counts, int64_t n_tokens, losses):
        """Set `losses[start:end]` to what the text loses without each piece.

        The piece's count goes to the pieces of its next best segmentation. The loss is the fall in log
        likelihood, plus a cost for each token more. A piece that is less probable than those is
        never used, and gets minus infinity; a single character gets infinity.
        """
        cdef Array count_array = self.open_totals(counts), loss_array = as_array(losses, np.float64)
        if loss_array.array is not losses or not end <= loss_array.size == self.scores.size:
            raise ValueError("losses must be a float64 array with one item per piece")
        cdef OwnedBuffer scratch = OwnedBuffer()
        cdef size_t piece
        with nogil:
            for piece in range(start, end):
                (<double*>loss_array.data)[piece] = INFINITY
                if self.edges[piece].length > 1:
                    self.measure_loss(piece, <int64_t*>count_array.data, n_tokens,
                                      <double*>loss_array.data + piece, &scratch.buffer)

    def split_scores(self):
        """Return the score of each piece's best segmentation into other pieces."""
        cdef Array result = new_array(self.scores.size, np.float64)
        cdef OwnedBuffer scratch = OwnedBuffer()
        cdef size_t piece
        with nogil:
            for piece in range(result.size):
                (<double*>result.data)[piece] = -INFINITY
                if self.edges[piece].length > 1:
                    (<double*>result.data)[piece] = self.best_split(piece, &scratch.buffer).score
        return result.array

    cdef Array open_totals(self, object totals):
        cdef Array sums = as_array(totals, np.int64)
        if sums.array is not totals or sums.size != self.scores.size:
            raise ValueError("totals must be an int64 array with one item per piece")
        return sums

    cdef inline bint next_word(self, size_t* start, size_t* n_cells, size_t end) noexcept nogil:
        # Step from the word of `n_cells` at `start` to the next that starts before `end`.
        cdef const uint32_t* cells = self.spelling.cells
        cdef size_t at = max(start[0] + n_cells[0], 1)
        end = min(end, self.spelling.n_cells)
        while at < end and (cells[at - 1] != GAP or cells[at] == GAP):
            at += 1
        if at >= end:
            return False
        start[0] = at
        while cells[at] != GAP:
            if at + LOOK_AHEAD < self.spelling.n_cells:
                prefetch(self.edges + (<uint32_t*>self.longest.data)[at + LOOK_AHEAD])
            at += 1
        n_cells[0] = at - start[0]
        return True

    cdef void sum_backward(self, size_t start, size_t n_cells, Node* nodes) noexcept nogil:
        cdef const uint32_t* longest = <uint32_t*>self.longest.data + start
        cdef const Edge* edge
        cdef const Node* target
        cdef double total, term
        cdef int64_t exponent = 0
        cdef size_t at = n_cells
        nodes[at] = Node(1, 0, 0)
        while at:
            at -= 1
            edge, total = self.edges + longest[at], 0
            while True:
                target = nodes + at + edge.length
                term = edge.probability * target.onward
                if unlikely(target.exponent > exponent):
                    total, exponent = ldexp(total, exponent - target.exponent), target.exponent
                elif unlikely(target.exponent < exponent):
                    term = ldexp(term, target.exponent - exponent)
                total += term
                if edge.length == 1:
                    break
                edge = self.edges + edge.parent
            if unlikely(total < TINY):
                total, exponent = ldexp(total, RESCALE_BITS), exponent - RESCALE_BITS
            nodes[at] = Node(total, exponent, 0)

    cdef void flow_forward(self, size_t start, size_t n_cells, Node* nodes, double count,
                           int64_t* totals) noexcept nogil:
        cdef const uint32_t* longest = <uint32_t*>self.longest.data + start
        cdef const Edge* edge
        cdef Node* target
        cdef double factor, share
        cdef uint32_t piece
        cdef size_t at
        nodes[0].flow = count
        for at in range(n_cells):
            piece, factor = longest[at], nodes[at].flow / nodes[at].onward
            while True:
                edge = self.edges + piece
                target = nodes + at + edge.length
                share = factor * edge.probability * target.onward
                if unlikely(target.exponent != nodes[at].exponent):
                    share = ldexp(share, target.exponent - nodes[at].exponent)
                target.flow += share
                totals[piece] += <int64_t>(share + 0.5)
                if edge.length == 1:
                    break
                piece = edge.parent

    cdef const Choice* best_path(self, size_t start, size_t n_cells, size_t max_length,
                                 Buffer* scratch) except NULL nogil:
        cdef const uint32_t* longest = <uint32_t*>self.longest.data + start
        cdef Choice* path = <Choice*>reuse(scratch, (n_cells + 1) * sizeof(Choice))
        cdef size_t at = n_cells, length
        cdef uint32_t piece
        cdef double score
        path[at].score = 0
        while at:
            at -= 1
            piece, length = longest[at], 0
            path[at] = Choice(-INFINITY, piece)
            while length != 1:
                length = self.edges[piece].length
                if length <= min(max_length, n_cells - at):
                    score = (<double*>self.scores.data)[piece] + path[at + length].score
                    if score > path[at].score:
                        path[at] = Choice(score, piece)
                piece = self.edges[piece].parent
        return path

    cdef const Choice* best_split(self, size_t piece, Buffer* scratch) except NULL nogil:
        cdef size_t length = self.edges[piece].length
        return self.best_path((<uint32_t*>self.places.data)[piece], length, length - 1, scratch)

    cdef int measure_loss(self, size_t piece, const int64_t* counts, double n_tokens, double* loss,
                          Buffer* scratch) except -1 nogil:
        cdef size_t length = self.edges[piece].length, at = 0, n_pieces = 0
        cdef const Choice* path = self.best_split(piece, scratch)
        cdef double count = counts[piece], without = 0
        if path[0].score >= (<double*>self.scores.data)[piece]:
            loss[0] = -INFINITY
        elif count == 0:
            loss[0] = 0
        else:
            while at < length:
                without += log(counts[path[at].piece] + count)
                n_pieces += 1
                at += self.edges[path[at].piece].length
            without -= n_pieces * log(n_tokens + count * (n_pieces - 1))
            loss[0] = count * (log(count / n_tokens) - without + TOKEN_COST * (n_pieces - 1))
        return 0
