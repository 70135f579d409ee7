"""WordPiece's original criterion: merge the pair that adds most to the text's likelihood.

The model is a unigram model: a token's probability is its share of all tokens. The plain way works
out every pair's gain before each merge. A pair gains most if it is common and its symbols seldom
stand apart, so the most frequent pair need not win. Among 1,000 tokens:

    q 10, u 10, q+u 10       gains 56 nats
    t 100, e 100, t+e 12     loses 8: chance alone would give 10 of them

A heap of outdated scores serves merge.pyx because counts only fall, but a pair's gain rises when
one of its symbols gets rarer. So this heap holds an upper bound: the gain if each symbol had already
shrunk by a margin. A pick scores pairs exactly until no bound is above the best. A symbol that uses
up its margin has its pairs queued anew.
"""
cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fasttok._core.common.buffer cimport Buffer, append, claim, release
from fasttok._training.bpe.merge cimport Merger, Pair, find_pair
from fasttok._training.bpe.queue cimport Entry, pop, push, top

cdef enum:
    MARGIN_DIVISOR = 32

cdef struct Symbol:
    int64_t assumed  # the count that its pairs' bounds assume: no more than the true one
    size_t last_link  # its latest Link plus 1, or 0

cdef struct Link:  # the pairs of one symbol form a chain
    uint64_t key
    size_t previous


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0


cdef double likelihood_gain(double n_pair, double n_left, double n_right, double n_tokens,
                            bint is_double) noexcept nogil:
    cdef double gain
    if is_double:  # The count includes overlaps, and no more than half of a symbol's tokens can pair up.
        n_pair = min(n_pair, n_left / 2)
        gain = x_log_x(n_left - 2 * n_pair) - x_log_x(n_left)
    else:
        gain = (x_log_x(n_left - n_pair) - x_log_x(n_left)) + (x_log_x(n_right - n_pair) - x_log_x(n_right))
    return gain + x_log_x(n_pair) + (x_log_x(n_tokens) - x_log_x(n_tokens - n_pair))


cdef inline int64_t as_score(double gain) noexcept nogil:
    # Positive doubles are ordered as their bits are.
    cdef int64_t score = 0
    if gain > 0:
        memcpy(&score, &gain, 8)
    return score


@cython.final
cdef class GainMerger(Merger):
    """A Merger that takes the pair of the greatest gain, for as long as there is a gain."""

    cdef Buffer symbols     # Symbol[]
    cdef Buffer links       # Link[]
    cdef Buffer candidates  # uint64[]: the keys that one pick has taken off the queue
    cdef uint32_t n_picks   # a pair with this stamp is among the candidates

    def __dealloc__(self):
        release(&self.symbols)
        release(&self.links)
        release(&self.candidates)

    cdef int add_symbols(self, size_t n_symbols) except -1 nogil:
        cdef size_t n_bytes = max(n_symbols * sizeof(Symbol), self.symbols.size) - self.symbols.size
        memset(claim(&self.symbols, n_bytes), 0, n_bytes)
        return Merger.add_symbols(self, n_symbols)

    cdef int64_t score(self, const Pair* pair, bint as_bound) noexcept nogil:
        cdef uint32_t left = pair.key >> 32, right = <uint32_t>pair.key
        cdef const int64_t* counts = <int64_t*>self.counts.data
        cdef const Symbol* symbols = <Symbol*>self.symbols.data
        cdef int64_t n_left = counts[left], n_right = counts[right]
        if as_bound:  # A symbol is at least as common as its pair, and a doubled one twice as common.
            n_left = max(symbols[left].assumed, min(n_left, pair.count * (1 + (left == right))))
            n_right = max(symbols[right].assumed, pair.count)
        # The factor covers rounding, so that a bound is never below the score.
        return as_score(likelihood_gain(pair.count, n_left, n_right, self.n_tokens, left == right)
                        * (1.000001 if as_bound else 1))

    cdef int enqueue(self, const Pair* pair) except -1 nogil:
        cdef int64_t bound = self.score(pair, True)
        return push(&self.queue, Entry(bound, pair.key, pair.key)) if bound else 0

    cdef void set_margin(self, uint32_t symbol) noexcept nogil:
        cdef int64_t count = (<int64_t*>self.counts.data)[symbol]
        (<Symbol*>self.symbols.data)[symbol].assumed = count - count // MARGIN_DIVISOR

    cdef int link(self, uint32_t symbol, uint64_t key) except -1 nogil:
        cdef Symbol* state = <Symbol*>self.symbols.data + symbol
        if state.last_link == 0:
            self.set_margin(symbol)
        (<Link*>claim(&self.links, sizeof(Link)))[0] = Link(key, state.last_link)
        state.last_link = self.links.size // sizeof(Link)
        return 0

    cdef int offer(self, Pair* pair) except -1 nogil:
        self.link(pair.key >> 32, pair.key)
        self.link(<uint32_t>pair.key, pair.key)
        return self.enqueue(pair)

    cdef int recount(self) except -1 nogil:
        self.floor = self.min_count  # A rare pair of rare symbols can gain more than a common pair.
        self.links.size = 0
        memset(self.symbols.data, 0, self.symbols.size)
        return Merger.recount(self)

    cdef int regrow_pairs(self, uint32_t left, uint32_t right, uint32_t result) except -1 nogil:
        return self.recount()  # A bound on a pair's count gives none on its gain.

    cdef int pick(self, uint64_t* key) except -1 nogil:
        cdef int64_t best = 0, score
        cdef Pair* pair
        cdef size_t i
        self.n_picks += 1
        self.candidates.size = 0
        while top(&self.queue) != NULL and top(&self.queue).score >= best:
            pair = find_pair(&self.table, pop(&self.queue).key)
            if pair.count >= self.floor and pair.stamp != self.n_picks:
                pair.stamp = self.n_picks
                append(&self.candidates, &pair.key, 8)
                score = self.score(pair, False)
                if score > best or (score == best > 0 and pair.key < key[0]):
                    best, key[0] = score, pair.key
        for i in range(self.candidates.size // 8):
            if best == 0 or (<uint64_t*>self.candidates.data)[i] != key[0]:
                self.enqueue(find_pair(&self.table, (<uint64_t*>self.candidates.data)[i]))
        return best > 0

    cdef int refresh(self, uint32_t symbol) except -1 nogil:
        cdef Symbol* state = <Symbol*>self.symbols.data + symbol
        if (<int64_t*>self.counts.data)[symbol] >= state.assumed:
            return 0
        self.set_margin(symbol)
        cdef size_t* chain = &state.last_link
        cdef Link* link
        cdef const Pair* pair
        while chain[0]:
            link = <Link*>self.links.data + chain[0] - 1
            pair = find_pair(&self.table, link.key)
            if pair.count >= self.floor:
                self.enqueue(pair)
                chain = &link.previous
            else:
                chain[0] = link.previous
        return 0

    cdef int64_t apply(self, uint32_t left, uint32_t right, uint32_t result) except -1 nogil:
        cdef int64_t n_replaced = Merger.apply(self, left, right, result)
        cdef const Pair* pairs = <Pair*>self.table.data
        cdef size_t i
        self.refresh(left)
        self.refresh(right)
        if self.queue.entries.size > 2 * sizeof(Entry) * self.n_pairs:  # Most entries are outdated copies.
            self.queue.entries.size = 0
            for i in range(self.table.size // sizeof(Pair)):
                if pairs[i].count >= self.floor:
                    self.enqueue(&pairs[i])
        return n_replaced
