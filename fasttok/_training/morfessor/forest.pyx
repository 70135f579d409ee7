"""Morfessor Baseline's search: split words recursively so as to shorten their description.

The description is a lexicon that spells each morph once, and the words written as its morphs. To
improve it, take a word out, try it whole and at every split in two, keep the cheapest, and do the
same for both halves (Creutz and Lagus 2002):

    walk, walked, talk, talked     whole: 20 letters to spell     walk, talk, ed: 10, and 2 more uses

The cost is that of Morfessor 2.0 (Virpioja et al. 2013); docs/internals/how-it-works.md states it.

- Every word is a binary tree whose leaves are morphs, and equal strings share one node, so a new
  split of a string takes effect in every word that holds it.
- The cost depends on five running totals, so trying a split never reads the whole lexicon.
- A node names a stretch of the words' letters, and the hashes of both halves of any split follow
  from those of the prefixes, so no string is built or hashed twice.
"""
cimport cython
from libc.math cimport M_PI, lgamma, log
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcmp

from fasttok._core.common.bits cimport mix
from fasttok._core.common.buffer cimport Array, Buffer, as_array, claim, release

import numpy as np

cdef enum:
    MAX_LETTERS = 100  # in a word; it bounds the depth of every recursion here
    N_TABULATED = 4096

MAX_WORD_CHARS = MAX_LETTERS

cdef uint64_t HASH_BASE = 0x9E3779B97F4A7C15ULL

cdef struct Node:     # node 0 stands for "none"
    uint64_t hashed
    int64_t count     # uses as a word or as part of one; a node that falls to 0 is freed
    uint32_t start    # its text is letters[start:start + n_letters]
    uint32_t n_letters
    uint32_t left     # 0 for a morph
    uint32_t right
    uint32_t next     # in its bucket, or in the free list

cdef struct Totals:   # all that the cost depends on
    int64_t n_tokens  # uses of morphs
    int64_t n_morphs
    int64_t n_letters  # in the lexicon
    double token_sum  # of c log c, over the morphs' counts
    double letter_sum  # of c log c, over the letters' counts in the lexicon


cdef inline double log_factorial(int64_t n) noexcept nogil:
    # Stirling's formula from 20 on, as in Morfessor.
    if n < 20:
        return lgamma(n + 1) if n > 1 else 0
    return (n + 0.5) * log(n) - n + 0.5 * log(2 * M_PI)


cdef inline double log_choose(int64_t n, int64_t k) noexcept nogil:
    return log_factorial(n) - log_factorial(k) - log_factorial(n - k)


@cython.final
cdef class SplitForest:
    """The analyses of words `letters[bounds[i]:bounds[i + 1]]`, at first unsplit. Not thread-safe."""

    cdef public double corpus_weight
    cdef Array _letters, _letter_counts, _buckets, _roots
    cdef Buffer _pool
    cdef Node* nodes
    cdef uint32_t _free
    cdef Totals _totals
    cdef int64_t _n_word_tokens, _n_distinct_letters
    cdef double _x_log_x[N_TABULATED]
    cdef uint64_t _powers[MAX_LETTERS + 1]
    # Scratch for the string being split, indexed by the place of the split.
    cdef uint64_t _prefix_hashes[MAX_LETTERS + 1]
    cdef double _prefix_gains[MAX_LETTERS + 1]  # in `letter_sum`, were the prefix a new morph
    cdef double _suffix_gains[MAX_LETTERS + 1]

    def __cinit__(self, letters, bounds, counts):
        cdef Array word_bounds = as_array(bounds, np.int64), word_counts = as_array(counts, np.int64)
        cdef size_t i
        self._letters = as_array(letters, np.uint32)
        check_words(self._letters.array, word_bounds.array, word_counts.array)
        letter_counts = np.bincount(self._letters.array)
        self._n_distinct_letters = np.count_nonzero(letter_counts)
        self._letter_counts = as_array(np.zeros(len(letter_counts), np.int64), np.int64)
        self._buckets = as_array(np.zeros(1 << int(self._letters.size).bit_length(), np.uint32), np.uint32)
        self._roots = as_array(np.zeros(word_counts.size, np.uint32), np.uint32)
        self.corpus_weight = 1
        for i in range(1, N_TABULATED):
            self._x_log_x[i] = i * log(i)
        self._powers[0] = 1
        for i in range(MAX_LETTERS):
            self._powers[i + 1] = self._powers[i] * HASH_BASE
        claim(&self._pool, sizeof(Node))
        with nogil:
            self._plant(<int64_t*>word_bounds.data, <int64_t*>word_counts.data)

    def __dealloc__(self):
        release(&self._pool)

    @property
    def cost(self):
        """The description length of the lexicon and the words, in nats."""
        return self._cost(&self._totals)

    def resplit(self, words):
        """Find the best analysis of each of these words anew, in turn."""
        cdef Array order = as_array(words, np.uint32)
        cdef size_t i
        if order.size and order.array.max() >= self._roots.size:
            raise IndexError(f"there are only {self._roots.size} words")
        with nogil:
            for i in range(order.size):
                self._resplit((<uint32_t*>self._roots.data)[(<uint32_t*>order.data)[i]])

    def leaves(self):
        """Return, at each letter that begins a morph, a number that equal morphs share; elsewhere 0."""
        cdef Array marks = as_array(np.zeros(self._letters.size, np.uint32), np.uint32)
        cdef uint32_t* end = <uint32_t*>marks.data
        cdef size_t i
        with nogil:
            for i in range(self._roots.size):
                end = self._mark((<uint32_t*>self._roots.data)[i], end)
        return marks.array

    cdef uint32_t* _mark(self, uint32_t index, uint32_t* marks) noexcept nogil:
        cdef const Node* node = &self.nodes[index]
        if node.left:
            return self._mark(node.right, self._mark(node.left, marks))
        marks[0] = index
        return marks + node.n_letters

    cdef int _plant(self, const int64_t* bounds, const int64_t* counts) except -1 nogil:
        cdef size_t i
        cdef uint32_t root, n_letters
        for i in range(self._roots.size):
            n_letters = bounds[i + 1] - bounds[i]
            self._hash_prefixes(bounds[i], n_letters)
            root = self._intern(bounds[i], n_letters, self._prefix_hashes[n_letters])
            self._add(root, counts[i])
            self._n_word_tokens += counts[i]
            (<uint32_t*>self._roots.data)[i] = root
        return 0

    # The table of nodes.

    cdef inline const uint32_t* _text(self, uint32_t start) noexcept nogil:
        return <uint32_t*>self._letters.data + start

    cdef void _hash_prefixes(self, uint32_t start, uint32_t n_letters) noexcept nogil:
        cdef uint32_t i
        for i in range(n_letters):
            self._prefix_hashes[i + 1] = self._prefix_hashes[i] * HASH_BASE + self._text(start)[i] + 1

    cdef inline uint64_t _suffix_hash(self, uint32_t split, uint32_t n_letters) noexcept nogil:
        return self._prefix_hashes[n_letters] - self._prefix_hashes[split] * self._powers[n_letters - split]

    cdef inline uint32_t* _bucket(self, uint64_t hashed) noexcept nogil:
        return <uint32_t*>self._buckets.data + (mix(hashed, 0) & (self._buckets.size - 1))

    cdef inline uint32_t _find(self, uint32_t start, uint32_t n_letters, uint64_t hashed) noexcept nogil:
        cdef uint32_t index = self._bucket(hashed)[0]
        cdef const Node* node
        while index:
            node = &self.nodes[index]
            if node.hashed == hashed and node.n_letters == n_letters:
                if memcmp(self._text(node.start), self._text(start), n_letters * sizeof(uint32_t)) == 0:
                    break
            index = node.next
        return index

    cdef uint32_t _intern(self, uint32_t start, uint32_t n_letters, uint64_t hashed) except 0 nogil:
        # May move `nodes`.
        cdef uint32_t index = self._find(start, n_letters, hashed)
        if index:
            return index
        if self._free:
            index = self._free
            self._free = self.nodes[index].next
        else:
            index = self._pool.size // sizeof(Node)
            claim(&self._pool, sizeof(Node))
            self.nodes = <Node*>self._pool.data
        self.nodes[index] = Node(hashed, 0, start, n_letters, 0, 0, self._bucket(hashed)[0])
        self._bucket(hashed)[0] = index
        return index

    cdef void _forget(self, uint32_t index) noexcept nogil:
        cdef uint32_t* link = self._bucket(self.nodes[index].hashed)
        while link[0] != index:
            link = &self.nodes[link[0]].next
        link[0] = self.nodes[index].next
        self.nodes[index].next = self._free
        self._free = index

    # The cost, and the totals behind it.

    cdef inline double _xlogx(self, int64_t x) noexcept nogil:
        return self._x_log_x[x] if x < N_TABULATED else x * log(x)

    cdef double _cost(self, const Totals* totals) noexcept nogil:
        cdef int64_t n_spelled = totals.n_letters + totals.n_morphs  # each morph has an end mark
        cdef double corpus = (self._xlogx(totals.n_tokens + self._n_word_tokens)
                              - self._xlogx(self._n_word_tokens) - totals.token_sum)
        cdef double lexicon = (self._xlogx(n_spelled) - self._xlogx(totals.n_morphs) - totals.letter_sum
                               - log_factorial(totals.n_morphs))
        cdef double frequencies = (log_choose(totals.n_tokens - 1, totals.n_morphs - 1)
                                   + log_choose(n_spelled - 1, self._n_distinct_letters))
        return self.corpus_weight * corpus + lexicon + frequencies

    cdef inline double _count_letter(self, uint32_t position, int64_t change) noexcept nogil:
        # Returns the change in `letter_sum`.
        cdef int64_t* count = <int64_t*>self._letter_counts.data + self._text(position)[0]
        count[0] += change
        return self._xlogx(count[0]) - self._xlogx(count[0] - change)

    cdef inline void _count_uses(self, Totals* totals, int64_t before, int64_t change) noexcept nogil:
        totals.n_tokens += change
        totals.token_sum += self._xlogx(before + change) - self._xlogx(before)

    cdef void _pass_down(self, uint32_t index, int64_t change) noexcept nogil:
        # Change a node's count, and with it the counts below it, the lexicon and the totals.
        cdef Node* node = &self.nodes[index]
        cdef int64_t entering = (node.count == 0) - (node.count + change == 0)
        cdef uint32_t i
        if node.left:
            self._add(node.left, change)
            self._add(node.right, change)
        else:
            self._count_uses(&self._totals, node.count, change)
            if entering:
                self._totals.n_morphs += entering
                self._totals.n_letters += entering * node.n_letters
                for i in range(node.n_letters):
                    self._totals.letter_sum += self._count_letter(node.start + i, entering)
        node.count += change

    cdef void _add(self, uint32_t index, int64_t change) noexcept nogil:
        self._pass_down(index, change)
        if self.nodes[index].count == 0:
            self._forget(index)

    # The search.

    cdef void _try_uses(self, Totals* trial, uint32_t index, int64_t change) noexcept nogil:
        # Change only the counts of the morphs under a live node; a NULL `trial` is for undoing that.
        cdef Node* node = &self.nodes[index]
        if node.left:
            self._try_uses(trial, node.left, change)
            self._try_uses(trial, node.right, change)
            return
        if trial:
            self._count_uses(trial, node.count, change)
        node.count += change

    cdef inline void _try_morph(self, Totals* trial, uint32_t n_letters, int64_t count) noexcept nogil:
        self._count_uses(trial, 0, count)
        trial.n_morphs += 1
        trial.n_letters += n_letters

    cdef void _measure_gains(self, uint32_t start, uint32_t n_letters) noexcept nogil:
        # With these, trying a split takes no pass over its letters.
        cdef uint32_t i
        for i in range(n_letters):
            self._prefix_gains[i + 1] = self._prefix_gains[i] + self._count_letter(start + i, 1)
        self._suffix_gains[0] = self._prefix_gains[n_letters]
        for i in range(n_letters):
            self._suffix_gains[i + 1] = self._suffix_gains[i] + self._count_letter(start + i, -1)

    cdef double _split_cost(self, const Node* whole, uint32_t split, int64_t count) noexcept nogil:
        cdef Totals trial = self._totals
        cdef uint32_t start = whole.start, n_right = whole.n_letters - split
        cdef uint32_t left = self._find(start, split, self._prefix_hashes[split])
        cdef uint32_t right = self._find(start + split, n_right, self._suffix_hash(split, whole.n_letters))
        if left and right:
            pass
        elif right:
            self._try_morph(&trial, split, count)
            trial.letter_sum += self._prefix_gains[split]
        elif left:
            self._try_morph(&trial, n_right, count)
            trial.letter_sum += self._suffix_gains[split]
        elif split == n_right and not memcmp(self._text(start), self._text(start + split),
                                             split * sizeof(uint32_t)):
            self._try_morph(&trial, split, 2 * count)
            trial.letter_sum += self._prefix_gains[split]
        else:
            self._try_morph(&trial, split, count)
            self._try_morph(&trial, n_right, count)
            trial.letter_sum += self._suffix_gains[0]
        if left:
            self._try_uses(&trial, left, count)
        if right:
            self._try_uses(&trial, right, count)
            self._try_uses(NULL, right, -count)
        if left:
            self._try_uses(NULL, left, -count)
        return self._cost(&trial)

    cdef uint32_t _best_split(self, const Node* whole, int64_t count) noexcept nogil:
        # Where to split `count` uses of a string that the totals leave out; 0 keeps it whole.
        cdef Totals trial = self._totals
        cdef uint32_t split, best = 0
        cdef double cost, least
        self._hash_prefixes(whole.start, whole.n_letters)
        self._measure_gains(whole.start, whole.n_letters)
        self._try_morph(&trial, whole.n_letters, count)
        trial.letter_sum += self._suffix_gains[0]
        least = self._cost(&trial)
        for split in range(1, whole.n_letters):
            cost = self._split_cost(whole, split, count)
            if cost <= least:
                least, best = cost, split
        return best

    cdef int _resplit(self, uint32_t index) except -1 nogil:
        cdef Node whole = self.nodes[index]
        cdef uint32_t split, left = 0, right = 0
        if whole.n_letters == 1:
            return 0
        self._pass_down(index, -whole.count)
        split = self._best_split(&whole, whole.count)
        if split:
            left = self._intern(whole.start, split, self._prefix_hashes[split])
            right = self._intern(whole.start + split, whole.n_letters - split,
                                 self._suffix_hash(split, whole.n_letters))
        self.nodes[index].left, self.nodes[index].right = left, right
        self._pass_down(index, whole.count)
        if left:
            self._resplit(left)
        if right != left:
            self._resplit(right)
        return 0


cdef int check_words(letters, bounds, counts) except -1:
    lengths = np.diff(bounds)
    if not len(counts) or len(lengths) != len(counts) or bounds[0] or bounds.max() != len(letters):
        raise ValueError("expected at least one word, a count for each, and bounds that span the letters")
    if lengths.min() < 1 or lengths.max() > MAX_LETTERS or letters.max() > 0x10FFFF:
        raise ValueError(f"a word must have 1 to {MAX_LETTERS} characters")
    if len(letters) >= 2**31:
        raise ValueError(f"the distinct words have {len(letters):,} characters; the limit is 2**31")
    if counts.min() < 1 or (counts * lengths.astype(float)).sum() >= 2.0**53:
        raise ValueError("counts must be positive, and the text they stand for under 2**53 characters")
    return 0
