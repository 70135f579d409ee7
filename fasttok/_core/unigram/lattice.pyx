"""Unigram: cut a word into the pieces whose scores have the highest sum.

A score is a log probability, so that cut is the likeliest. Picture a cell before each letter and one after
the last, and each piece that occurs in the word as an edge from the cell where it starts to the cell where
it ends. That is the lattice, and every way to cut the word is a path through it. There are exponentially
many, but the best path to a cell is the best path to an earlier cell plus one edge. So Viterbi's algorithm
goes from left to right, and from each cell offers every piece that starts there to the cell where it ends,
which keeps the best offer (`search`). Then the winning edges are followed back from the end (`emit`).

    pieces   a -2    b -3    c -2    ab -4    bc -2
    "abc"    cell 1: a = -2
             cell 2: ab = -4      beats a b = -5
             cell 3: a bc = -4    beats ab c = -6        ->  a bc

A letter that is no piece gets an edge all the same, a gap, which scores below every piece. A run of gaps
becomes one unknown token, or the tokens of its bytes.

- One walk down a trie (common/char_trie.pyx) finds all the pieces that start at a cell, so edges are never
  stored.
- That trie outgrows the processor's cache, and each step of a walk needs the one before. So `fetch_walks`
  first takes the walks of many words side by side, only to have their nodes fetched.
- Sums are rounded, and close paths are decided by the last bit. So the additions are those of the reference,
  in its order and its precision. close_calls.pyx keeps that so for a `.model` file's cached words.
"""
cimport cython
from libc.math cimport INFINITY, fabs

import numpy as np

from fasttok._core.common.bits cimport prefetch, unlikely
from fasttok._core.common.buffer cimport as_array, reuse
from fasttok._core.common.char_trie cimport first_step, step
from fasttok._core.common.double_array cimport Slot
from fasttok._core.common.fallback cimport find_byte_ids, has_byte_ids
from fasttok._core.common.segmenter cimport MAX_REQUESTS, add_token, count_tokens
from fasttok._core.common.stage cimport Span
from fasttok._core.common.utf8 cimport char_length, char_start
from fasttok._core.common.vocabulary cimport find_id

cdef enum:
    LOOK_AHEAD = 5          # letters; on Chinese, the second step of a walk is the one that misses the cache
    FETCH_LETTERS = 1024    # more would push each other out of the first cache
    UNKNOWN_PENALTY = 10

cdef enum:  # SentencePiece's kinds of piece
    NORMAL = 1
    USER_DEFINED = 4

cdef struct Walk:  # `slot` is where the child for `letter` would be
    const Slot* slot
    const Letter* letter


@cython.final
cdef class UnigramSegmenter(Segmenter):
    """Finds the pieces with the highest total score.

    Without `kinds` this is the search of `tokenizers`, which adds in float64. With each piece's
    SentencePiece type it is that of `sentencepiece`, which adds in float32 and takes a whole text as a word.
    """

    def __cinit__(self, Vocabulary vocabulary not None, scores, unk_id, bint byte_fallback, kinds=None):
        _, bounds, ids = vocabulary.arrays()
        scores = np.asarray(scores, np.float64)
        if scores.shape != ids.shape or (ids != np.arange(len(ids))).any():
            raise ValueError("a Unigram model needs ids that count up from 0, and one score for each")
        if unk_id is not None and not 0 <= unk_id < len(ids):
            raise ValueError(f"unk_id {unk_id} is not among the {len(ids):,} ids of the vocabulary")
        if kinds is None:
            self.trie = CharTrie(vocabulary, True)
            self.gap_score = scores.min(initial=np.inf) - UNKNOWN_PENALTY
        else:
            kinds = np.asarray(kinds).reshape(len(ids))
            self.trie = CharTrie(vocabulary, (kinds == NORMAL) | (kinds == USER_DEFINED))
            scores, self.gap_score = sentencepiece_scores(scores, kinds, np.diff(bounds))
        self._vocabulary = vocabulary
        self._scores = as_array(np.append(-np.inf, scores), np.float64)
        self.scores = <const double*>self._scores.data + 1
        self.unknown_id = unk_id
        self.unk_id = -1 if unk_id is None else unk_id
        self.is_sentencepiece = self.skips_cache = kinds is not None
        self.byte_fallback = byte_fallback
        find_byte_ids(vocabulary, self.byte_ids)

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        self.segment_from(0, word, n_bytes, out)
        return 0

    cdef double segment_from(self, double so_far, const uint8_t* word, size_t n_bytes,
                             Tokens* out) except? -1 nogil:
        out.scratch[0].size = 0
        self.trie.spell(word, 0, n_bytes, &out.scratch[0])
        cdef const Letter* letters = <const Letter*>out.scratch[0].data
        cdef size_t n_letters = out.scratch[0].size // sizeof(Letter) - 1
        cdef Cell* cells = open_cells(&out.scratch[1], n_letters)
        so_far = self.search(letters, cells, 0, n_letters, so_far)
        self.emit(word, letters, cells, 0, n_letters, out)
        return so_far

    cdef int segment_all(self, Request* requests, size_t n_requests, Tokens* out) except -1 nogil:
        cdef size_t starts[MAX_REQUESTS + 1]
        cdef size_t i
        self.search_all(requests, n_requests, starts, out)
        for i in range(n_requests):
            requests[i].first = count_tokens(out)
            self.emit(requests[i].word, <const Letter*>out.scratch[0].data, <const Cell*>out.scratch[1].data,
                      starts[i], starts[i + 1] - 1, out)
            requests[i].n_tokens = count_tokens(out) - requests[i].first
        return 0

    cdef int search_all(self, const Request* requests, size_t n_requests, size_t* starts,
                        Tokens* out) except -1 nogil:
        cdef Buffer* spelled = &out.scratch[0]
        cdef size_t i
        starts[0] = spelled.size = 0
        for i in range(n_requests):
            self.trie.spell(requests[i].word, 0, requests[i].n_bytes, spelled)
            starts[i + 1] = spelled.size // sizeof(Letter)
        cdef const Letter* letters = <const Letter*>spelled.data
        cdef Cell* cells = open_cells(&out.scratch[1], starts[n_requests])
        if 0 < starts[n_requests] <= FETCH_LETTERS:
            fetch_walks(self.trie.slots, self.scores, letters, starts[n_requests] - 1)
        for i in range(n_requests):
            self.search(letters, cells, starts[i], starts[i + 1] - 1)
        return 0

    cdef double search(self, const Letter* letters, Cell* cells, size_t origin, size_t end,
                       double so_far=0) except? -1 nogil:
        cdef const Slot* slots = self.trie.slots
        cdef const Slot* slot
        cdef const double* scores = self.scores
        cdef bint in_float32 = self.is_sentencepiece, lacks_unknown = self.unk_id < 0
        cdef size_t start, at
        cdef double next_so_far, score
        for start in range(origin, end):
            if in_float32 and unlikely(fabs(so_far) > RESCALE_ABOVE):
                rescale(cells + start + 1, min(self.trie.longest, end - start), so_far)
                so_far = 0
            if letters[start].label == 0 and not lacks_unknown:
                # No piece holds this letter, so its fresh cell is right. That is all of Chinese to T5.
                so_far = add(so_far, self.gap_score, in_float32)
                continue
            if start + LOOK_AHEAD < end:
                slot = first_step(slots, letters[start + LOOK_AHEAD].label)
                prefetch(slots + slot.base + letters[start + LOOK_AHEAD + 1].label)
            slot = first_step(slots, letters[start].label)
            score = add(so_far, scores[slot.value] if slot.value >= 0 else self.gap_score, in_float32)
            if unlikely(lacks_unknown) and slot.value < 0 and score > cells[start + 1].score:
                self.refuse_unknown()
            at = start + 1
            next_so_far = offer(cells + at, score, make_link(start, slot.value), in_float32)
            while step(slots, &slot, letters[at].label):
                at += 1
                score = add(so_far, scores[slot.value], in_float32)
                offer(cells + at, score, make_link(start, slot.value), in_float32)
            so_far = next_so_far
        return so_far

    cdef int emit(self, const uint8_t* word, const Letter* letters, const Cell* cells, size_t origin,
                  size_t end, Tokens* out) except -1 nogil:
        cdef size_t first = count_tokens(out), start
        cdef int32_t id, unk_id = self.unk_id
        while end > origin:
            start, id = start_of(cells[end].link), id_of(cells[end].link)
            if unlikely(id == GAP or id == unk_id):
                start = start_of_unknowns(cells, origin, start, unk_id)
                self._emit_unknown(word, letters[start].offset, letters[end].offset,
                                   letters[start].label != 0, out)
            else:
                add_token(out, id, letters[start].offset, letters[end].offset)
            end = start
        reverse_tokens(out, first)
        return 0

    cdef int _emit_unknown(self, const uint8_t* word, size_t start, size_t end, bint may_be_piece,
                           Tokens* out) except -1 nogil:
        # Append, last token first, what stands for a run of unknowns.
        cdef size_t at = end, char_at
        cdef int32_t id
        if may_be_piece and not self.is_sentencepiece:
            # tokenizers looks the run up again, and may find a piece that lost to it on score.
            id = find_id(&self._vocabulary.view, word + start, end - start)
            if id >= 0:
                return add_token(out, id, start, end)
        if not (self.byte_fallback and has_byte_ids(self.byte_ids, word + start, end - start)):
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


cdef Cell* open_cells(Buffer* buffer, size_t n_letters) except NULL nogil:
    # The links lead back to 0 even where sums overflow and no piece ever wins.
    cdef Cell* cells = <Cell*>reuse(buffer, (n_letters + 1) * sizeof(Cell))
    cdef size_t i
    cells[0] = Cell(0, -INFINITY, 0)
    for i in range(n_letters):
        cells[i + 1] = Cell(-INFINITY, -INFINITY, make_link(i, GAP))
    return cells


cdef inline double add(double a, double b, bint in_float32) noexcept nogil:
    # A float64 sum of two float32 values rounds to just their float32 sum.
    return <float>(a + b) if unlikely(in_float32) else a + b


cdef inline double offer(Cell* cell, double score, uint64_t link, bint keeps_second) noexcept nogil:
    # Return the cell's new score. A tie keeps the earlier offer, which is the longer piece. A mask, since
    # a branch would mispredict.
    cdef uint64_t is_better = -<uint64_t>(score > cell.score)
    if unlikely(keeps_second):
        cell.second = max(cell.second, min(score, cell.score))
    cell.link ^= (cell.link ^ link) & is_better
    cell.score = score if score > cell.score else cell.score
    return cell.score


cdef inline size_t start_of_unknowns(const Cell* cells, size_t origin, size_t at,
                                     int32_t unk_id) noexcept nogil:
    while at > origin:
        if id_of(cells[at].link) == GAP:
            at -= 1
        elif id_of(cells[at].link) == unk_id:
            at = start_of(cells[at].link)
        else:
            break
    return at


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


cdef void rescale(Cell* cells, size_t n_cells, double offset) noexcept nogil:
    cdef size_t i
    for i in range(n_cells):
        cells[i].score = <float>(cells[i].score - offset)


cdef object sentencepiece_scores(scores, kinds, lengths):
    # A user-defined piece outscores any spelling of it, and the longer one outscores its parts.
    with np.errstate(over="ignore"):
        scores = np.where(kinds == USER_DEFINED, 0.1 * (lengths - 1.0), scores).astype(np.float32)
    lowest = scores[kinds == NORMAL].min(initial=np.finfo(np.float32).max)
    return scores.astype(np.float64), lowest - np.float32(UNKNOWN_PENALTY)


cdef void fetch_walks(const Slot* slots, const double* scores, const Letter* letters,
                      size_t n_letters) noexcept nogil:
    # Bring into the cache what `search` will read. There, each miss waits for the one before. Here, all
    # walks take a step together and no branch depends on a load, so the misses overlap: 40% off the model's
    # time on English.
    cdef Walk walks[FETCH_LETTERS]
    cdef size_t i, n_walks = 0, n_left
    cdef const Slot* slot
    cdef const Letter* letter
    for i in range(n_letters):
        n_walks += go_on(slots, slots + slots[0].base + letters[i].label, letters + i, walks + n_walks)
    while n_walks:
        n_left = 0
        for i in range(n_walks):
            prefetch(walks[i].slot)
        for i in range(n_walks):
            slot, letter = walks[i].slot, walks[i].letter
            prefetch(scores + slot.value)
            n_left += go_on(slots, slot, letter, walks + n_left)
        n_walks = n_left


cdef inline size_t go_on(const Slot* slots, const Slot* slot, const Letter* letter,
                         Walk* walk) noexcept nogil:
    # Store the next step, and return 1 if it is worth taking. After a closing letter it never is.
    walk[0] = Walk(slots + slot.base + letter[1].label, letter + 1)
    return (slot.label == letter.label) & (slot.filter >> (letter[1].label & 31))
