"""Text to ids: the loop that runs a plan. Start here to follow a text through the kernels.

Plainly, a tokenizer cuts a text into words, and has its model turn each word into ids. But nearly every word
has been seen before, so here the model is the exception, and the rule is a look-up in the word cache.

    "the cat<eos>the zyx"
    encode_sheet     the front stages leave fragments     "the cat"   <eos>   "the zyx"
    encode_marked    the marker sets a bit per word       the| cat            the| zyx
    encode_block     the cache gives known words' ids     1169 3797   50256   1169 (a gap)
    misses.pyx       the model segments the rest                                   1976 28391

`Encoder.encode` copies the text into a sheet as UTF-8, and calls those in turn. `_compile/plan.py` has chosen
the kernels. GPT-2's one front stage finds added tokens (split/added.pyx), and its split pattern is the marker
(split/mask_markers.pyx). The model is a `Segmenter`: bpe/words.pyx, wordpiece/longest_match.pyx or
unigram/lattice.pyx.

- Words are bits in a mask and never strings, so splitting allocates nothing.
- Words are looked up a kilobyte of text at a time. Each step is a flat loop over all of them, so that the
  processor has few branches to guess, and waits for many slots of the cache at once.
- For BPE, the mask gets further cuts wherever no merge can cross (bpe/junctions.pyx). Long words, such as
  whole clauses of Chinese, then fall into short ones that repeat.
- A call writes only to the cache and to a workspace that it borrows, so threads need no GIL to share an
  encoder.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New
from cpython.ref cimport Py_XINCREF, PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memmove, memset

import numpy as np

from fasttok._core.common.bits cimport count_bits, mix, set_bit, test_bit
from fasttok._core.common.buffer cimport (
    append, append_u32, as_array, new_array, release, reserve, reuse, take_array,
)
from fasttok._core.common.segmenter cimport count_tokens, release_tokens, tokens_capacity
from fasttok._core.common.stage cimport (
    NO_TOKEN, Fragment, count_fragments, fragment_at, mask_words, open_sheet, refuse_growth,
    release_sheet, sheet_capacity,
)
from fasttok._core.common.utf8 cimport append_str
from fasttok._core.run.cache cimport (
    BLOCK_BYTES, LONGEST_WORD, enter_cache, guess_records, hash_word, leave_cache, list_ends, recall,
    recall_block, tidy,
)
from fasttok._core.run.misses cimport put_off


cdef extern from "Python.h":
    PyObject* new_int "PyLong_FromLong"(long number) except NULL

cdef enum:
    KEEP_GIL_BYTES = 2048       # below this, handing the GIL over costs more than it frees
    N_NUMBERS = 1 << 13         # for a rarer id, a new int is quicker than fetching a kept one from memory
    SPARSE_BYTES = 32           # words of this mean length seldom come again; see unigram/close_calls.pyx
    SIGNAL_CHARS = 1 << 21      # characters between two looks for Ctrl-C
    KEPT_SCRATCH = 32 << 20     # a workspace that one long text grew past this is given back

cdef tuple NUMBERS = tuple(range(N_NUMBERS))


@cython.final
@cython.no_gc
cdef class Workspace:
    """Scratch memory, for one thread at a time."""

    def __dealloc__(self):
        self.release_scratch()
        leave_cache(&self.work.cache)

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

    A call borrows a workspace, so that scratch memory outlives short-lived threads.
    """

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
        if segmenter.settles and (back.n_stages or marker is None):
            raise ValueError("a model that settles its ids needs a marker, and no stages behind the cache")
        self.needs_spans = needs_spans
        self.prefix = as_array(prefix, np.uint32)
        self.suffix = as_array(suffix, np.uint32)
        self.cache = WordCache()
        if self.uses_cache and segmenter.known and not back.n_stages:
            self.cache.seed(segmenter.known, segmenter.is_own_word)

    cpdef list encode(self, text, bint framed, bint split_special):
        """Return one text's ids, between the prefix and suffix if `framed`."""
        cdef Workspace space = self.borrow(split_special)
        self.encode_text(space, text, framed)
        ids = to_list(<const uint32_t*>space.work.tokens.ids.data, count_tokens(&space.work.tokens))
        self.give_back(space)
        return ids

    cpdef object count(self, text, bint framed, bint split_special):
        """Return the length of what `encode` would."""
        cdef Workspace space = self.borrow(split_special)
        self.encode_text(space, text, framed)
        cdef size_t n_tokens = count_tokens(&space.work.tokens)
        self.give_back(space)
        return n_tokens

    def encode_slices(self, Slices slices not None, size_t start, size_t stop, bint framed,
                      bint split_special, uint64_t seed, uint64_t first_row, size_t n_reserved=0):
        """Encode a run of slices.

        With `n_reserved`, the ids are written straight into a result of that first size, and not copied.

        Returns the ids, the bounds of the rows that end in the run, and the rows with special-token text.
        """
        slices.check_range(start, stop)
        cdef Workspace space = self.borrow(split_special)
        cdef Work* work = &space.work
        cdef Array bounds = new_array(stop - start + 1, np.int64), held = new_array(stop - start, np.int64)
        cdef size_t index, n_bounds = 1, n_held = 0, n_unheard = 0
        cdef int64_t last_held = -1
        cdef const Slice* slice
        work.has_grown = True
        (<int64_t*>bounds.data)[0] = 0
        with nogil:
            reserve(&work.tokens.ids, n_reserved * sizeof(uint32_t))
            for index in range(start, stop):
                slice = slices.at(index)
                work.tokens.random = mix(seed, first_row + slice.row)
                self.encode_slice(work, slices, slice, framed)
                (<int64_t*>bounds.data)[n_bounds] = count_tokens(&work.tokens)
                n_bounds += slice.is_last
                if work.sheet.saw_special and <int64_t>slice.row != last_held:
                    (<int64_t*>held.data)[n_held] = last_held = slice.row
                    n_held += 1
                n_unheard += slice.view.n_units + 1
                if n_unheard > SIGNAL_CHARS:
                    n_unheard = 0
                    with gil:
                        PyErr_CheckSignals()
        ids = take_array(&work.tokens.ids, np.uint32) if n_reserved else copy_ids(&work.tokens)
        self.give_back(space)
        return ids, bounds.array[:n_bounds], held.array[:n_held]

    cdef Workspace borrow(self, bint split_special):
        # A call that raises does not give its workspace back, so none is ever seen half-updated.
        cdef Workspace space = self.idle
        if space is None:
            space = Workspace()
        else:
            self.idle, space.next_idle = space.next_idle, None
        enter_cache(&space.work.cache, self.cache)
        space.work.sheet.split_special = space.work.misses.sheet.split_special = split_special
        reuse(&space.work.tokens.ids, 0)
        return space

    cdef void give_back(self, Workspace space) noexcept:
        leave_cache(&space.work.cache)  # or an idle workspace would keep old tables alive
        if space.work.has_grown and space.scratch_capacity() > KEPT_SCRATCH:
            space.release_scratch()
        self.n_misses += space.work.misses.n_segmented
        space.work.has_grown = space.work.misses.n_segmented = 0
        space.next_idle = self.idle
        self.idle = space

    cdef int encode_text(self, Workspace space, text, bint framed) except -1:
        cdef Work* work = &space.work
        work.sheet.text.size = 0
        append_str(&work.sheet.text, text)
        if framed:
            append(&work.tokens.ids, self.prefix.data, 4 * self.prefix.size)
        if work.sheet.text.size < KEEP_GIL_BYTES:
            self.encode_sheet(work)
        else:
            work.has_grown = True
            with nogil:
                self.encode_sheet(work)
        if framed:
            append(&work.tokens.ids, self.suffix.data, 4 * self.suffix.size)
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
                self.encode_word(work, text, n_bytes)
        if work.misses.n_gaps:
            self.resolver.resolve(&work.misses, &work.cache, &work.tokens.ids)
        work.sheet.saw_special |= work.misses.sheet.saw_special
        return 0

    cdef int encode_marked(self, Work* work, const uint8_t* text, size_t n_bytes) except -1 nogil:
        cdef size_t mask_bytes = 8 * mask_words(n_bytes), i, base, start = 0
        cdef uint64_t* mask = <uint64_t*>memset(reuse(&work.starts, mask_bytes), 0, mask_bytes)
        cdef Block* block = &work.block
        cdef size_t first = count_tokens(&work.tokens)
        if self.has_marker:
            self.marker.mark(text, n_bytes, mask, work.sheet.scratch)
        set_bit(mask, 0)
        if self.segmenter.settles and n_bytes > SPARSE_BYTES * count_words(mask, n_bytes):
            return self.segmenter.segment(text, n_bytes, &work.tokens)
        set_bit(mask, n_bytes)
        if self.has_junctions:
            work.text = text
            mask = <uint64_t*>memcpy(reuse(&work.cuts, mask_bytes), mask, mask_bytes)
            self.junctions.mark(text, n_bytes, mask, work.sheet.scratch)
        for i in range((n_bytes + BLOCK_BYTES - 1) // BLOCK_BYTES):
            # A block has the words that end in it. The first may start in an earlier one.
            base = i * BLOCK_BYTES
            block.text = text + base
            block.n_words = list_ends(mask + base // 64, min(n_bytes - base, <size_t>BLOCK_BYTES),
                                      block.edges + 1)
            if block.n_words == 0:
                continue
            if base - start > LONGEST_WORD:  # Its start might not fit an edge.
                self.encode_word(work, text + start, base + block.edges[1] - start)
                memmove(block.edges, block.edges + 1, block.n_words * sizeof(int32_t))
                block.n_words -= 1
            else:
                block.edges[0] = -<int32_t>(base - start)
            self.encode_block(work, block)
            start = base + block.edges[block.n_words]
        if self.segmenter.settles:
            self.resolver.resolve(&work.misses, &work.cache, &work.tokens.ids)
            self.segmenter.settle(text, mask, first, &work.tokens)
        return 0

    cdef int encode_block(self, Work* work, Block* block) except -1 nogil:
        cdef size_t i = 0
        if not self.uses_cache:
            for i in range(block.n_words):
                self.encode_word(work, block.text + block.edges[i], block.edges[i + 1] - block.edges[i])
            return 0
        tidy(&work.cache)
        guess_records(&work.cache, block)
        while True:
            i = recall_block(&work.cache, block, i, &work.tokens.ids, work.misses.max_id_bytes)
            if i == block.n_words:
                return 0
            self.miss(work, block.hashes[i], block.text + block.edges[i], block.edges[i + 1] - block.edges[i])
            i += 1

    cdef int encode_word(self, Work* work, const uint8_t* word, size_t n_bytes) except -1 nogil:
        if not self.uses_cache:
            return self.segmenter.segment(word, n_bytes, &work.tokens)
        cdef uint32_t hash = hash_word(word, n_bytes)
        tidy(&work.cache)
        if not recall(&work.cache, hash, word, n_bytes, &work.tokens.ids):
            return self.miss(work, hash, word, n_bytes)
        return refuse_growth() if work.tokens.ids.size > work.misses.max_id_bytes else 0

    cdef int miss(self, Work* work, uint32_t hash, const uint8_t* word, size_t n_bytes) except -1 nogil:
        cdef const uint64_t* starts = <const uint64_t*>work.starts.data
        cdef bint is_cut = work.text != NULL and not (
            test_bit(starts, word - work.text) and test_bit(starts, word - work.text + n_bytes))
        if put_off(&work.misses, hash, word, n_bytes, is_cut, work.tokens.ids.size):
            self.resolver.resolve(&work.misses, &work.cache, &work.tokens.ids)
        return 0


cdef size_t count_words(const uint64_t* starts, size_t n_bytes) noexcept nogil:
    cdef size_t i, n_words = 0
    for i in range((n_bytes + 63) // 64):
        n_words += count_bits(starts[i])
    return n_words


cdef list to_list(const uint32_t* ids, size_t n_ids):
    cdef list result = PyList_New(n_ids)
    cdef PyObject** numbers = PySequence_Fast_ITEMS(NUMBERS)
    cdef PyObject** items = PySequence_Fast_ITEMS(result)
    cdef size_t i
    for i in range(n_ids):
        if ids[i] < N_NUMBERS:
            items[i] = numbers[ids[i]]
            Py_XINCREF(items[i])
        else:
            items[i] = new_int(ids[i])
    return result


cdef object copy_ids(const Tokens* tokens):
    cdef Array ids = new_array(count_tokens(tokens), np.uint32)
    with nogil:
        memcpy(ids.data, tokens.ids.data, tokens.ids.size)
    return ids.array
