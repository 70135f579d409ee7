"""Cover a word with a vocabulary's tokens by their lengths alone: longest first, or fewest in all."""
cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from fasttok._core.common.buffer cimport reuse
from fasttok._core.common.fallback cimport find_byte_ids, has_byte_ids, is_too_long
from fasttok._core.common.segmenter cimport Segmenter, Tokens, add_token
from fasttok._core.common.trie cimport Trie, TrieNode, descend, follow, value_of
from fasttok._core.common.utf8 cimport char_length, is_continuation
from fasttok._core.common.vocabulary cimport Vocabulary

cdef enum:
    AS_BYTES = -1
    UNCOVERED = -2

cdef struct Choice:  # what to do at one position
    uint64_t cost    # of the rest of the word: uncovered characters in the top half, tokens in the bottom
    size_t end
    int32_t id       # or AS_BYTES or UNCOVERED, for one character


@cython.final
cdef class CoverSegmenter(Segmenter):
    """Uses the entries whose value in `ids` is not negative.

    A character that no token covers becomes byte tokens, or else `unk_id`, or else nothing. With
    `max_chars`, the rules are WordPiece's: such a character, or a longer word, makes the whole word unknown.
    """

    cdef Trie _trie
    cdef TrieNode _after_prefix
    cdef bytes _suffix
    cdef const uint8_t* _suffix_data
    cdef size_t _suffix_bytes
    cdef bint _fewest, _fuse_unknown, _whole_words
    cdef size_t _max_chars
    cdef int32_t _unk_id
    cdef int32_t _byte_ids[256]

    def __cinit__(self, Vocabulary vocabulary not None, ids, *, bint fewest, str prefix not None,
                  str suffix not None, unk_id, bint fuse_unknown, bint byte_fallback, max_chars):
        cdef bytes encoded = prefix.encode()
        blob, bounds, _ = vocabulary.arrays()
        self._trie = Trie(blob, bounds, ids)
        self._after_prefix = self._trie.view.root
        follow(self._trie.view.nodes, &self._after_prefix, encoded, len(encoded))
        self._suffix = suffix.encode()
        self._suffix_data, self._suffix_bytes = self._suffix, len(self._suffix)
        self._fewest = fewest
        self._fuse_unknown = fuse_unknown
        self._whole_words = max_chars is not None
        self._max_chars = max_chars or 0
        self._unk_id = -1 if unk_id is None else unk_id
        find_byte_ids(vocabulary if byte_fallback else Vocabulary(), self._byte_ids)

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef size_t at, start = 0, ids_size = out.ids.size, spans_size = out.spans.size
        cdef Choice* choices = NULL
        cdef Choice choice
        if self._whole_words and is_too_long(word, n_bytes, self._max_chars):
            return self.add_unknown(0, n_bytes, out)
        if self._fewest:
            choices = <Choice*>reuse(&out.scratch[0], (n_bytes + 1) * sizeof(Choice))
            choices[n_bytes].cost = 0
            at = n_bytes
            while at:
                at -= 1
                if is_continuation(word[at]):
                    choices[at] = Choice(0, n_bytes, UNCOVERED)  # Reached only if a token is not UTF-8.
                else:
                    choices[at] = self.choose(word, at, n_bytes, choices)
        while start < n_bytes:
            choice = choices[start] if choices else self.choose(word, start, n_bytes, NULL)
            if choice.id >= 0:
                add_token(out, choice.id, start, choice.end)
            elif choice.id == AS_BYTES:
                for at in range(start, choice.end):
                    add_token(out, self._byte_ids[word[at]], start, choice.end)
            elif self._whole_words:
                out.ids.size, out.spans.size = ids_size, spans_size
                return self.add_unknown(0, n_bytes, out)
            else:
                choice.end = self.end_of_gap(word, choice.end, n_bytes, choices)
                self.add_unknown(start, choice.end, out)
            start = choice.end
        return 0

    cdef Choice choose(self, const uint8_t* word, size_t start, size_t n_bytes,
                       const Choice* later) noexcept nogil:
        # The token at `start` that leaves the cheapest rest, and the longest of those. Without `later`,
        # every rest is free.
        cdef const TrieNode* nodes = self._trie.view.nodes
        cdef TrieNode node = self._after_prefix if start else self._trie.view.root
        cdef size_t end = min(start + char_length(word[start]), n_bytes)
        cdef uint64_t cost = later[end].cost if later else 0
        cdef Choice best
        if has_byte_ids(self._byte_ids, word + start, end - start):
            best = Choice(cost + end - start, end, AS_BYTES)
        else:
            best = Choice(cost + (<uint64_t>1 << 32), end, UNCOVERED)
        end = start
        while end < n_bytes and descend(nodes, &node, word[end]):
            end += 1
            if end == n_bytes:
                follow(nodes, &node, self._suffix_data, self._suffix_bytes)
            if value_of(node) >= 0:
                cost = 1 + (later[end].cost if later else 0)
                if cost <= best.cost:
                    best = Choice(cost, end, value_of(node))
        return best

    cdef size_t end_of_gap(self, const uint8_t* word, size_t end, size_t n_bytes,
                           const Choice* choices) noexcept nogil:
        cdef Choice choice
        while self._fuse_unknown and end < n_bytes:
            choice = choices[end] if choices else self.choose(word, end, n_bytes, NULL)
            if choice.id != UNCOVERED:
                break
            end = choice.end
        return end

    cdef int add_unknown(self, size_t start, size_t end, Tokens* out) except -1 nogil:
        if self._unk_id >= 0:
            add_token(out, self._unk_id, start, end)
        return 0
