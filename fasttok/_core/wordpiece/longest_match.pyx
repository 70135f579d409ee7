"""WordPiece: spell a word with the longest tokens that fit, from the left.

Take the longest token that starts the word, and repeat on the rest with the tokens that begin with the
prefix "##". If none fits at some point, the whole word is unknown: the search never goes back.

    vocabulary   un  una  ##able  ##ble
    "unable"     ->  una ##ble        not un ##able: the longest comes first
    "unably"     ->  [UNK]            nothing fits after una

Trying every prefix in a hash table would read each byte many times. A trie (common/trie.pyx) finds the
longest in one walk: step down by each byte, and remember the last node at which a token ended. The tokens
that continue a word all lie below the node for "##", so later walks start there and no string is built.

WordLevel, which looks a word up whole, is here too, since it treats unknown words alike.
"""
cimport cython
from libc.stdint cimport int32_t, uint8_t

from fasttok._core.common.fallback cimport is_too_long
from fasttok._core.common.segmenter cimport Segmenter, Tokens, add_token
from fasttok._core.common.trie cimport Trie, TrieNode, follow, match_longest
from fasttok._core.common.vocabulary cimport Vocabulary, find_id


cdef class LookupSegmenter(Segmenter):
    """Has one token for every word that it cannot spell."""

    cdef int32_t _unk_id
    cdef str _unk_token

    def __cinit__(self, Vocabulary vocabulary not None, str unk_token not None, *options):
        id = vocabulary.id_of(unk_token)
        self._unk_id = -1 if id is None else id
        self._unk_token = unk_token

    cdef int add_unknown(self, size_t n_bytes, Tokens* out) except -1 nogil:
        if self._unk_id < 0:
            with gil:
                raise ValueError(f"a word is unknown, and so is the unk_token {self._unk_token!r}")
        return add_token(out, self._unk_id, 0, n_bytes)


@cython.final
cdef class WordLevelSegmenter(LookupSegmenter):
    """Gives each word one token."""

    cdef Vocabulary _vocabulary

    def __cinit__(self, Vocabulary vocabulary not None, str unk_token not None):
        self._vocabulary = vocabulary

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef int32_t id = find_id(&self._vocabulary.view, word, n_bytes)
        return self.add_unknown(n_bytes, out) if id < 0 else add_token(out, id, 0, n_bytes)


@cython.final
cdef class WordPieceSegmenter(LookupSegmenter):
    """Takes the longest token again and again; all but the first must start with `prefix`."""

    cdef Trie _trie
    cdef TrieNode _after_prefix
    cdef size_t _max_chars

    def __cinit__(self, Vocabulary vocabulary not None, str unk_token not None, str prefix not None,
                  size_t max_chars):
        cdef bytes encoded = prefix.encode()
        self._trie = Trie(*vocabulary.arrays())
        self._after_prefix = self._trie.view.root
        follow(self._trie.view.nodes, &self._after_prefix, encoded, len(encoded))
        self._max_chars = max_chars

    cdef int segment(self, const uint8_t* word, size_t n_bytes, Tokens* out) except -1 nogil:
        cdef TrieNode node = self._trie.view.root
        cdef size_t start = 0, length, ids_size = out.ids.size, spans_size = out.spans.size
        cdef int32_t id
        if is_too_long(word, n_bytes, self._max_chars):
            return self.add_unknown(n_bytes, out)
        while start < n_bytes:
            length = match_longest(self._trie.view.nodes, node, word + start, n_bytes - start, &id)
            if length == 0:
                out.ids.size, out.spans.size = ids_size, spans_size
                return self.add_unknown(n_bytes, out)
            add_token(out, id, start, start + length)
            start += length
            node = self._after_prefix
        return 0
