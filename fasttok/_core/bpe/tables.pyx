"""What BPE works out once, at load time.

- `resolve_merges` turns a file's merges into rows of ids. `every_merge` finds them for a vocabulary that
  lists none, as a rank file: "abc" can come from a + bc and from ab + c, if those are tokens.
- `final_ranks` merges each token's own text. That shows which of those ways is ever taken, so that the others
  can be dropped, and which tokens merging never gives.
- `respell` writes the vocabulary as the text is before its last rewriting step ("Ġthe" becomes " the"), so
  that the step need not run.
"""
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memchr, memmove

import numpy as np

from fasttok._core.bpe.merge cimport Word, merge_words
from fasttok._core.bpe.pairs cimport NO_RANK, PairTable
from fasttok._core.common.buffer cimport (
    Array, OwnedBuffer, append, append_u32, as_array, new_array, reuse, take_array,
)
from fasttok._core.common.segmenter cimport MAX_REQUESTS
from fasttok._core.common.stage cimport OwnedSheet
from fasttok._core.common.utf8 cimport append_str, is_continuation, read_char
from fasttok._core.common.vocabulary cimport Vocabulary, VocabularyView, find_id

from fasttok._core.bpe.pairs import MAX_MERGES


def resolve_merges(Vocabulary vocabulary not None, merges, size_t n_prefix_bytes):
    """Return the left, right and result id of each merge, given as ``"a b"`` or as a pair."""
    cdef OwnedBuffer scratch = OwnedBuffer(), rows = OwnedBuffer()
    cdef uint8_t* text
    cdef uint8_t* gap
    cdef size_t n_left, n_right, n_skipped
    for number, merge in enumerate(merges, 1):
        scratch.buffer.size = 0
        if isinstance(merge, str):
            if (<str>merge).startswith("#version"):
                continue
            append_str(&scratch.buffer, merge)
            text = scratch.buffer.data
            gap = <uint8_t*>memchr(text, ord(" "), scratch.buffer.size)
            if gap == NULL or memchr(gap + 1, ord(" "), text + scratch.buffer.size - gap - 1):
                raise ValueError(f"merge {number} ({merge!r}) is not two tokens with one space between them")
            n_left, n_skipped = gap - text, 1
        elif isinstance(merge, (list, tuple)) and len(merge) == 2:
            append_str(&scratch.buffer, merge[0])
            n_left, n_skipped = scratch.buffer.size, 0
            append_str(&scratch.buffer, merge[1])
            text = scratch.buffer.data
        else:
            raise ValueError(f"merge {number} ({merge!r}) is not a pair of tokens")
        n_right = scratch.buffer.size - n_left - n_skipped
        add_known(rows, &vocabulary.view, text, n_left, number, merge)
        add_known(rows, &vocabulary.view, text + n_left + n_skipped, n_right, number, merge)
        # The reference cuts as many bytes as the prefix has, whether or not they are the prefix.
        if n_right < n_prefix_bytes:
            raise ValueError(f"merge {number} ({merge!r}) has a right part shorter than the subword prefix")
        memmove(text + n_left, text + n_left + n_skipped + n_prefix_bytes, n_right - n_prefix_bytes)
        add_known(rows, &vocabulary.view, text, n_left + n_right - n_prefix_bytes, number, merge)
    return take_array(&rows.buffer, np.uint32).reshape(-1, 3)


cdef int add_known(OwnedBuffer rows, const VocabularyView* view, const uint8_t* text, size_t n_bytes,
                   number, merge) except -1:
    cdef int32_t id = find_id(view, text, n_bytes)
    if id < 0:
        token = text[:n_bytes].decode(errors="replace")
        raise ValueError(f"merge {number} ({merge!r}) needs the token {token!r}, which the vocabulary lacks")
    return append_u32(&rows.buffer, id)


def every_merge(Vocabulary vocabulary not None):
    """Return the left id, right id and entry of every way to join two tokens into a third."""
    cdef const VocabularyView* view = &vocabulary.view
    cdef OwnedBuffer rows = OwnedBuffer()
    cdef const uint8_t* text
    cdef size_t entry, n_bytes, cut
    cdef int32_t left, right
    for entry in range(view.n_entries):
        text = view.blob + view.bounds[entry]
        n_bytes = view.bounds[entry + 1] - view.bounds[entry]
        for cut in range(1, n_bytes):
            left = -1 if is_continuation(text[cut]) else find_id(view, text, cut)
            right = -1 if left < 0 else find_id(view, text + cut, n_bytes - cut)
            if right >= 0:
                append_u32(&rows.buffer, left)
                append_u32(&rows.buffer, right)
                append_u32(&rows.buffer, entry)
        if rows.buffer.size > 3 * sizeof(uint32_t) * <size_t>MAX_MERGES:
            raise ValueError(f"the tokens imply more than the {MAX_MERGES:,} merges that BPE takes")
    return take_array(&rows.buffer, np.uint32).reshape(-1, 3)


def character_ids(Vocabulary vocabulary not None):
    """Return the id of each character below U+10000, or -1."""
    cdef const VocabularyView* view = &vocabulary.view
    cdef Array ids = as_array(np.full(0x10000, -1, np.int32), np.int32)
    cdef size_t entry, n_bytes
    cdef uint32_t code
    for entry in range(view.n_entries):
        n_bytes = view.bounds[entry + 1] - view.bounds[entry]
        if 0 < n_bytes < 4 and read_char(view.blob + view.bounds[entry], &code) == n_bytes:
            (<int32_t*>ids.data)[code] = view.ids[entry]
    return ids.array


def final_ranks(Vocabulary vocabulary not None, PairTable pairs not None):
    """Merge each token's own characters. Return the rank of the merge that completes the token.

    That is -1 for a token of one character, and -2 for one that merging never gives.
    """
    cdef const VocabularyView* view = &vocabulary.view
    cdef Array ranks = new_array(view.n_entries, np.int32)
    cdef Array basic_ids = as_array(character_ids(vocabulary), np.int32)
    cdef OwnedSheet scratch = OwnedSheet()
    cdef size_t first = 0, n_words, n_bytes, i
    cdef uint32_t* symbols
    cdef int32_t rank
    cdef Word words[MAX_REQUESTS]
    while first < view.n_entries:
        n_words = min(view.n_entries - first, <size_t>MAX_REQUESTS)
        n_bytes = view.bounds[first + n_words] - view.bounds[first]
        symbols = <uint32_t*>reuse(&scratch.sheet.text, 2 * n_bytes * sizeof(uint32_t))
        for i in range(n_words):
            words[i] = Word(symbols, symbols + n_bytes, 0, NO_RANK, NULL)
            words[i].length = spell(view, <int32_t*>basic_ids.data, first + i, symbols)
            symbols += words[i].length
        merge_words(&pairs.view, NULL, words, n_words, scratch.sheet.scratch)
        for i in range(n_words):
            rank = -1 if words[i].last_rank == NO_RANK else <int32_t>words[i].last_rank
            (<int32_t*>ranks.data)[first + i] = rank if words[i].length == 1 else -2
        first += n_words
    return ranks.array


cdef size_t spell(const VocabularyView* view, const int32_t* basic_ids, size_t entry,
                  uint32_t* symbols) noexcept nogil:
    # Write the ids of a token's characters and return their count, or 0 if one has none.
    cdef size_t position = view.bounds[entry], n_symbols = 0, length
    cdef uint32_t code
    cdef int32_t id
    while position < view.bounds[entry + 1]:
        length = read_char(view.blob + position, &code)
        id = basic_ids[code] if length < 4 else find_id(view, view.blob + position, length)
        if id < 0:
            return 0
        symbols[n_symbols] = id
        n_symbols += 1
        position += length
    return n_symbols


def respell(Vocabulary vocabulary not None, dict bytes_of not None, bint keeps_others):
    """Return the vocabulary as it is spelled before a step that writes each key of `bytes_of` for its value.

    Any other character stands for itself if `keeps_others`. A token that the step cannot give gets
    the empty text, which no word has. Keys must lie below U+10000.
    """
    cdef const VocabularyView* view = &vocabulary.view
    cdef Array table = as_array(np.full(0x10000, -1 if keeps_others else -2, np.int32), np.int32)
    cdef int32_t* byte_of = <int32_t*>table.data
    cdef Array bounds = new_array(view.n_entries + 1, np.uint32)
    cdef OwnedBuffer blob = OwnedBuffer()
    cdef size_t entry, position, length
    cdef uint32_t code
    cdef int32_t byte
    if keeps_others:
        table.array[list(bytes_of.values())] = -2
    table.array[[ord(character) for character in bytes_of]] = list(bytes_of.values())
    reuse(&blob.buffer, 0)
    for entry in range(view.n_entries):
        (<uint32_t*>bounds.data)[entry] = blob.buffer.size
        position = view.bounds[entry]
        while position < view.bounds[entry + 1]:
            length = read_char(view.blob + position, &code)
            byte = byte_of[code] if length < 4 else -1 if keeps_others else -2
            if byte == -2:
                blob.buffer.size = (<uint32_t*>bounds.data)[entry]
                break
            if byte >= 0:
                append(&blob.buffer, &byte, 1)
            else:
                append(&blob.buffer, view.blob + position, length)
            position += length
    (<uint32_t*>bounds.data)[view.n_entries] = blob.buffer.size
    return Vocabulary.from_arrays(blob.buffer.data[:blob.buffer.size], bounds.array, vocabulary.arrays()[2])
