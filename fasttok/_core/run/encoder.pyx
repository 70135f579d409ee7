"""Text to ids: the loop that runs a plan. Start here to follow a text through the kernels.

Plainly, a tokenizer cuts a text into words, and has its model turn each word into ids. But nearly every word
has been seen before, so here the model is the exception, and the rule is a look-up in the word cache.

    "the cat<eos>the zyx"
    encode_sheet     the front stages leave fragments     "the cat"   <eos>   "the zyx"
    encode_marked    the marker sets a bit per word       the| cat            the| zyx
    encode_words     the cache gives known words' ids     1169 3797   50256   1169 (a gap)
    misses.pyx       the model segments the rest                                   1976 28391

`Encoder.encode` copies the text into a sheet as UTF-8, and calls those in turn. The model is a `Segmenter`:
bpe/words.pyx, wordpiece/longest_match.pyx or unigram/lattice.pyx.

- Words are bits in a mask and never strings, so splitting allocates nothing.
- Words are looked up a kilobyte of text at a time. Each step is a flat loop over all of them, so that the
  processor has few branches to guess, and waits for many slots of the cache at once.
- For BPE, the mask gets further cuts wherever no merge can cross (bpe/junctions.pyx). Long words, such as
  whole clauses of Chinese, then fall into short ones that repeat.
- All that a call writes to is in a workspace, which it borrows. So threads share an encoder without the GIL.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

import numpy as np

from fasttok._core.common.bits cimport likely, load64, mix, set_bit, test_bit
from fasttok._core.common.buffer cimport (
    Array, Buffer, append, append_u32, as_array, new_array, release, reserve, reuse, take_array,
)
from fasttok._core.common.segmenter cimport Segmenter, Tokens, count_tokens, release_tokens, tokens_capacity
from fasttok._core.common.stage cimport (
    NO_TOKEN, Fragment, Marker, Sheet, StageList, count_fragments, fragment_at, mask_words, open_sheet,
    refuse_growth, release_sheet, sheet_capacity,
)
from fasttok._core.common.utf8 cimport append_str
from fasttok._core.run.cache cimport (
    BLOCK_BYTES, Cache, Entry, Key, expect_text, find_homes, key_of, open_cache, recall, release_cache, tidy,
    unused_bytes,
)
from fasttok._core.run.misses cimport Misses, Resolver, put_off
from fasttok._core.run.slices cimport Slice, Slices

cdef enum:
    KEEP_GIL_BYTES = 2048       # below this, handing the GIL over costs more than it frees
    N_NUMBERS = 1 << 13         # for a rarer id, a new int is quicker than a kept one that has left the cache
    SIGNAL_UNITS = 1 << 21      # characters between two looks for Ctrl-C
    KEPT_SCRATCH = 32 << 20     # a workspace that one long text grew past this is given back

cdef tuple NUMBERS = tuple(range(N_NUMBERS))

# For each byte of a mask, the positions of its set bits, and their count.
cdef uint16_t BIT_POSITIONS[256][8]
cdef uint8_t BIT_COUNTS[256]
for _byte in range(256):
    for _bit in range(8):
        if _byte >> _bit & 1:
            BIT_POSITIONS[_byte][BIT_COUNTS[_byte]] = _bit
            BIT_COUNTS[_byte] += 1

cdef struct Work:
    Sheet sheet
    Tokens tokens
    Cache cache
    Misses misses
    Buffer starts        # the mask of words
    Buffer cuts          # the same, with the cuts inside words
    const uint8_t* text  # the fragment that the masks describe, or NULL


@cython.final
cdef class Workspace:
    """A word cache and scratch space, for one thread at a time."""

    cdef Work work

    def __dealloc__(self):
        self.release_scratch()
        release_cache(&self.work.cache)

    cdef size_t scratch_capacity(self) noexcept:
        # The masks are a fraction of the sheet's text.
        return (sheet_capacity(&self.work.sheet) + sheet_capacity(&self.work.misses.sheet)
                + tokens_capacity(&self.work.tokens) + tokens_capacity(&self.work.misses.found))

    cdef void release_scratch(self) noexcept:
        release_sheet(&self.work.sheet)
        release_sheet(&self.work.misses.sheet)
        release_tokens(&self.work.misses.found)
        release_tokens(&self.work.tokens)
        release(&self.work.starts)
        release(&self.work.cuts)


@cython.final
cdef class Encoder:
    """Runs a plan; see `_compile.plan.Plan` for the arguments. Threads share one.

    Caches belong to workspaces, which a call borrows: warmth outlives short-lived threads, and no lock
    is held across a fork.
    """

    cdef StageList front
    cdef Resolver resolver
    cdef Marker marker, junctions
    cdef Segmenter segmenter
    cdef bint has_marker, has_junctions, uses_cache, needs_spans
    cdef Array prefix, suffix
    cdef list idle

    def __cinit__(self, StageList front not None, Marker marker, Marker junctions, StageList back not None,
                  Segmenter segmenter not None, bint needs_spans, prefix, suffix):
        self.front, self.marker, self.junctions = front, marker, junctions
        self.resolver = Resolver(back, segmenter)
        self.segmenter = segmenter
        self.has_marker = marker is not None
        self.has_junctions = junctions is not None
        self.uses_cache = segmenter.uses_cache
        if back.n_stages and not self.uses_cache:
            raise ValueError("only a model that uses the cache can have stages behind it")
        self.needs_spans = needs_spans
        self.prefix = as_array(prefix, np.uint32)
        self.suffix = as_array(suffix, np.uint32)
        self.idle = [self.new_workspace()]

    def encode(self, text, bint framed, bint split_special):
        """Return one text's ids as a list, between the prefix and suffix if `framed`."""
        cdef Workspace space = self.borrow(split_special)
        cdef Work* work = &space.work
        work.sheet.text.size = 0
        try:
            append_str(&work.sheet.text, text)
        except ValueError:  # A lone surrogate spoils nothing, and a new cache costs milliseconds.
            self.give_back(space)
            raise
        if framed:
            append(&work.tokens.ids, self.prefix.data, 4 * self.prefix.size)
        if work.sheet.text.size < KEEP_GIL_BYTES:
            self.encode_sheet(work)
        else:
            with nogil:
                self.encode_sheet(work)
        if framed:
            append(&work.tokens.ids, self.suffix.data, 4 * self.suffix.size)
        ids = to_list(<const uint32_t*>work.tokens.ids.data, count_tokens(&work.tokens))
        self.give_back(space)
        return ids

    def encode_slices(self, Slices slices not None, size_t start, size_t stop, bint framed,
                      bint split_special, uint64_t seed, uint64_t first_row, size_t n_reserved=0):
        """Encode a run of slices.

        With `n_reserved`, the ids are written straight into a result of that first size, and not copied.

        Returns the ids; for each row that ends in the run, the count of ids up to its end; and the rows
        that held special-token text.
        """
        slices.check_range(start, stop)
        cdef Workspace space = self.borrow(split_special)
        cdef Work* work = &space.work
        cdef Array ends = new_array(stop - start, np.int64), held = new_array(stop - start, np.int64)
        cdef size_t index, n_ends = 0, n_held = 0, n_unheard = 0
        cdef const Slice* slice
        with nogil:
            expect_text(&work.cache, slices.length if self.uses_cache else 0)
            reserve(&work.tokens.ids, n_reserved * sizeof(uint32_t))
            for index in range(start, stop):
                slice = slices.at(index)
                work.tokens.random = mix(seed, first_row + slice.row)
                self.encode_slice(work, slices, slice, framed)
                (<int64_t*>ends.data)[n_ends] = count_tokens(&work.tokens)
                (<int64_t*>held.data)[n_held] = slice.row
                n_ends += slice.is_last
                n_held += work.sheet.saw_special
                n_unheard += slice.view.n_units + 1
                if n_unheard > SIGNAL_UNITS:
                    n_unheard = 0
                    with gil:
                        PyErr_CheckSignals()
        ids = take_array(&work.tokens.ids, np.uint32) if n_reserved else copy_ids(&work.tokens)
        self.give_back(space)
        return ids, ends.array[:n_ends], held.array[:n_held]

    cdef Workspace borrow(self, bint split_special):
        # A call that raises does not give its workspace back, so none is ever seen half-updated.
        cdef Workspace space = self.idle.pop() if self.idle else self.new_workspace()
        space.work.sheet.split_special = space.work.misses.sheet.split_special = split_special
        reuse(&space.work.tokens.ids, 0)
        return space

    cdef Workspace new_workspace(self):
        cdef Workspace space = Workspace()
        cdef bint is_seeded = self.uses_cache and self.resolver.stages.n_stages == 0
        with nogil:
            open_cache(&space.work.cache, self.segmenter.known if is_seeded else NULL,
                       self.segmenter.is_own_word)
        return space

    cdef int give_back(self, Workspace space) except -1:
        if space.scratch_capacity() > KEPT_SCRATCH:
            space.release_scratch()
        self.idle.append(space)
        return 0

    cdef int encode_slice(self, Work* work, Slices slices, const Slice* slice, bint framed) except -1 nogil:
        cdef Buffer* ids = &work.tokens.ids
        cdef size_t start = ids.size, n_context_bytes = 0
        if slice.n_context:
            # The character before a seam shows the stages that the text does not start here. Its own
            # ids belong to the slice before.
            slices.read(slice, slice.n_context, &work.sheet.text)
            self.encode_sheet(work)
            n_context_bytes, ids.size = ids.size - start, start
        elif framed:
            append(ids, self.prefix.data, 4 * self.prefix.size)
        slices.read(slice, slice.view.n_units, &work.sheet.text)
        self.encode_sheet(work)
        if n_context_bytes:
            ids.size -= min(n_context_bytes, ids.size - start)
            memmove(ids.data + start, ids.data + start + n_context_bytes, ids.size - start)
        if framed and slice.is_last:
            append(ids, self.suffix.data, 4 * self.suffix.size)
        return 0

    cdef int encode_sheet(self, Work* work) except -1 nogil:
        cdef Fragment fragment
        cdef const uint8_t* text
        cdef size_t i, n_bytes
        work.sheet.saw_special = work.misses.sheet.saw_special = False
        open_sheet(&work.sheet, self.needs_spans)
        self.front.run(&work.sheet)
        # The stages behind the cache see a word once, so the limit on growth must hold for its ids too.
        work.misses.max_id_bytes = work.tokens.ids.size + sizeof(uint32_t) * work.sheet.max_bytes
        for i in range(count_fragments(&work.sheet)):
            fragment = fragment_at(&work.sheet, i)
            text = work.sheet.text.data + fragment.start
            n_bytes = fragment.end - fragment.start
            work.text = NULL
            if fragment.token != NO_TOKEN:
                append_u32(&work.tokens.ids, fragment.token)
            elif self.has_marker or self.has_junctions:
                self.encode_marked(work, text, n_bytes)
            else:
                tidy(&work.cache)
                self.encode_word(work, key_of(text, n_bytes), text, n_bytes)
        if work.misses.n_gaps:
            self.resolver.resolve(&work.misses, &work.cache, &work.tokens.ids)
        work.sheet.saw_special |= work.misses.sheet.saw_special
        return 0

    cdef int encode_marked(self, Work* work, const uint8_t* text, size_t n_bytes) except -1 nogil:
        cdef size_t mask_bytes = 8 * mask_words(n_bytes), block, base, n_ends, i, start = 0
        cdef uint64_t* mask = <uint64_t*>memset(reuse(&work.starts, mask_bytes), 0, mask_bytes)
        cdef uint16_t ends[BLOCK_BYTES + 8]
        if self.has_marker:
            self.marker.mark(text, n_bytes, mask, work.sheet.scratch)
        set_bit(mask, 0)
        set_bit(mask, n_bytes)
        if self.has_junctions:
            work.text = text
            mask = <uint64_t*>memcpy(reuse(&work.cuts, mask_bytes), mask, mask_bytes)
            self.junctions.mark(text, n_bytes, mask, work.sheet.scratch)
        for block in range(n_bytes // BLOCK_BYTES + 1):
            base = block * BLOCK_BYTES
            n_ends = list_bits(<const uint8_t*>mask + base // 8,
                               min(n_bytes - base, <size_t>BLOCK_BYTES - 1) // 8 + 1, ends)
            i = block == 0  # The first bit ends no word.
            if n_ends > i:
                self.encode_words(work, text + base, <Py_ssize_t>(start - base), ends + i, n_ends - i)
                start = base + ends[n_ends - 1]
        return 0

    cdef int encode_words(self, Work* work, const uint8_t* text, Py_ssize_t first, const uint16_t* ends,
                          size_t n_words) except -1 nogil:
        # Word i ends at text + ends[i], and the first starts at text + first. Two flat loops, so that
        # every slot is on its way from memory before the first is needed.
        cdef Key keys[BLOCK_BYTES]
        cdef const Entry* homes[BLOCK_BYTES]
        cdef Buffer* ids = &work.tokens.ids
        cdef Py_ssize_t start = first
        cdef size_t i = 0
        tidy(&work.cache)
        find_homes(work.cache, text, first, ends, n_words, keys, homes)
        while True:
            reserve(ids, sizeof(homes[0].ids) * (n_words - i))
            i = copy_hits(keys, homes, i, n_words, ids)
            if i == n_words:
                return 0
            start = ends[i - 1] if i else first
            self.encode_word(work, keys[i], text + start, ends[i] - start)
            i += 1

    cdef int encode_word(self, Work* work, Key key, const uint8_t* word, size_t n_bytes) except -1 nogil:
        if not self.uses_cache:
            return self.segmenter.segment(word, n_bytes, &work.tokens)
        if recall(&work.cache, key, word, n_bytes, &work.tokens.ids):
            return refuse_growth() if work.tokens.ids.size > work.misses.max_id_bytes else 0
        cdef const uint64_t* starts = <const uint64_t*>work.starts.data
        cdef bint is_cut = work.text != NULL and not (
            test_bit(starts, word - work.text) and test_bit(starts, word - work.text + n_bytes))
        if put_off(&work.misses, word, n_bytes, is_cut, work.tokens.ids.size):
            self.resolver.resolve(&work.misses, &work.cache, &work.tokens.ids)
        return 0


cdef list to_list(const uint32_t* ids, size_t n_ids):
    cdef list result = PyList_New(n_ids)
    cdef size_t i
    for i in range(n_ids):
        number = NUMBERS[ids[i]] if ids[i] < N_NUMBERS else <object>ids[i]
        Py_INCREF(number)
        PyList_SET_ITEM(result, i, number)
    return result


cdef object copy_ids(const Tokens* tokens):
    cdef Array ids = new_array(count_tokens(tokens), np.uint32)
    with nogil:
        memcpy(ids.data, tokens.ids.data, tokens.ids.size)
    return ids.array


cdef inline size_t list_bits(const uint8_t* mask, size_t n_mask_bytes, uint16_t* positions) noexcept nogil:
    # Eight positions are written per mask byte, four to an addition, and the end moves on by the count:
    # a loop over set bits would mispredict once per mask word.
    cdef uint16_t* end = positions
    cdef uint64_t base = 0, four
    cdef size_t i
    cdef uint8_t byte
    for i in range(n_mask_bytes):
        byte = mask[i]
        four = load64(BIT_POSITIONS[byte]) + base
        memcpy(end, &four, 8)
        four = load64(BIT_POSITIONS[byte] + 4) + base
        memcpy(end + 4, &four, 8)
        end += BIT_COUNTS[byte]
        base += 0x0008000800080008ULL
    return end - positions


cdef inline size_t copy_hits(const Key* keys, const Entry** homes, size_t i, size_t n_words,
                             Buffer* ids) noexcept nogil:
    # Copy the ids of words from i on, up to the first that is not whole in its home slot.
    cdef uint8_t* end = ids.data + ids.size
    cdef const Entry* entry
    cdef Py_ssize_t unused
    while i < n_words:
        entry = homes[i]
        unused = unused_bytes(entry)
        if not likely(entry.key.low == keys[i].low and entry.key.high == keys[i].high and unused >= 0):
            break
        memcpy(end, entry.ids, sizeof(entry.ids))
        end += sizeof(entry.ids) - unused
        i += 1
    ids.size = end - ids.data
    return i
