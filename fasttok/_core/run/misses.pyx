"""Words that the cache lacks: put them off, segment them together, and fill in their ids.

Plainly, a miss calls the model at once. But the model mostly waits on memory, and one word gives it nothing
else to do meanwhile. So a miss only notes a request, and a gap in the output, and the look-ups go on.

    words      the   zyx          the   qat       zyx
    output     1169  (gap 0)      1169  (gap 1)   (gap 2)       requests: zyx for gaps 0 and 2, qat for 1

When enough have gathered, `resolve` hands all the requests to the model, caches the answers, and moves the
output apart to let them in, from the back, so that each id moves once.

A plan may put stages behind the cache, so that known words are never normalized. Those run once for all the
requests too: each is a fragment of one sheet, and a made-up token between them shows where each ends.
"""
cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcmp, memcpy, memmove

from fasttok._core.common.buffer cimport append, append_u32, claim, reserve, reuse
from fasttok._core.common.segmenter cimport count_tokens
from fasttok._core.common.stage cimport (
    NO_TOKEN, Fragment, add_fragment, commit_fragments, count_fragments, fragment_at, refuse_growth,
)
from fasttok._core.common.vocabulary cimport ID_LIMIT
from fasttok._core.run.cache cimport fetch_older, recall_older, remember

cdef enum:
    END_OF_WORD = ID_LIMIT  # stages pass it on as they do an added token


cdef bint put_off(Misses* misses, uint32_t hash, const uint8_t* word, size_t n_bytes, bint is_cut,
                  size_t position) noexcept nogil:
    # A new word tends to come again at once, so each is asked for only once.
    cdef size_t index = misses.request_of[<uint8_t>hash]
    cdef const Request* known = &misses.requests[index]
    if (index >= misses.n_requests or misses.hashes[index] != hash or known.is_cut != is_cut
            or known.n_bytes != n_bytes or memcmp(known.word, word, n_bytes) != 0):
        index = misses.request_of[<uint8_t>hash] = misses.n_requests
        misses.hashes[index] = hash
        misses.requests[index] = Request(word, n_bytes, is_cut, False, 0, 0)
        misses.n_requests += 1
    misses.gaps[misses.n_gaps] = Gap(position, index)
    misses.n_gaps += 1
    return misses.n_requests == MAX_REQUESTS or misses.n_gaps == MAX_GAPS


@cython.final
cdef class Resolver:
    """The part of a plan behind the cache. Immutable, so threads share one."""

    def __cinit__(self, StageList stages not None, Segmenter segmenter not None):
        self.stages = stages
        self.segmenter = segmenter

    cdef int resolve(self, Misses* misses, Cache* cache, Buffer* ids) except -1 nogil:
        cdef const Request* request
        cdef size_t i
        reuse(&misses.found.ids, 0)
        if cache.older:
            self.segment_forgotten(misses, cache)
        else:
            self.segment(misses, misses.requests, misses.n_requests)
        for i in range(misses.n_requests):
            request = &misses.requests[i]
            if not request.is_volatile:
                remember(cache, misses.hashes[i], request.word, request.n_bytes,
                         <uint32_t*>misses.found.ids.data + request.first, request.n_tokens)
        fill_gaps(misses, ids)
        misses.n_requests = misses.n_gaps = 0
        return 0

    cdef int segment_forgotten(self, Misses* misses, const Cache* cache) except -1 nogil:
        # Answer what the cache's older table can, and segment the rest.
        cdef Request unknown[MAX_REQUESTS]
        cdef Request* origins[MAX_REQUESTS]
        cdef Request* request
        cdef size_t i, n_unknown = 0
        fetch_older(cache, misses.hashes, misses.n_requests)
        for i in range(misses.n_requests):
            request = &misses.requests[i]
            request.first = count_tokens(&misses.found)
            if recall_older(cache, misses.hashes[i], request.word, request.n_bytes, &misses.found.ids):
                request.n_tokens = count_tokens(&misses.found) - request.first
            else:
                unknown[n_unknown], origins[n_unknown] = request[0], request
                n_unknown += 1
        self.segment(misses, unknown, n_unknown)
        for i in range(n_unknown):
            origins[i][0] = unknown[i]
        return 0

    cdef int segment(self, Misses* misses, Request* requests, size_t n_requests) except -1 nogil:
        misses.n_segmented += n_requests
        if self.stages.n_stages and n_requests:
            return self.run_stages(misses, requests, n_requests)
        return self.segmenter.segment_all(requests, n_requests, &misses.found)

    cdef int run_stages(self, Misses* misses, Request* requests, size_t n_requests) except -1 nogil:
        cdef Sheet* sheet = &misses.sheet
        cdef Tokens* found = &misses.found
        cdef bint saw_special = sheet.saw_special
        cdef size_t i, index = 0, first
        cdef Fragment fragment
        sheet.text.size = sheet.next_fragments.size = 0
        for i in range(n_requests):
            add_fragment(sheet, sheet.text.size, sheet.text.size + requests[i].n_bytes, NO_TOKEN)
            append(&sheet.text, requests[i].word, requests[i].n_bytes)
            add_fragment(sheet, sheet.text.size, sheet.text.size + 1, END_OF_WORD)
            append(&sheet.text, b"|", 1)
        commit_fragments(sheet)
        sheet.saw_special = False
        self.stages.run(sheet)
        cdef const Request* word = segment_fragments(self.segmenter, sheet, found)
        first = count_tokens(found)
        for i in range(count_fragments(sheet)):
            fragment = fragment_at(sheet, i)
            if fragment.token == NO_TOKEN:
                reserve(&found.ids, 4 * word.n_tokens)  # first, since the source lies in the same buffer
                append(&found.ids, found.ids.data + 4 * word.first, 4 * word.n_tokens)
                word += 1
            elif fragment.token != END_OF_WORD:
                append_u32(&found.ids, fragment.token)
            else:
                requests[index].first, requests[index].n_tokens = first, count_tokens(found) - first
                requests[index].is_volatile = sheet.saw_special  # Its ids depend on split_special.
                first = count_tokens(found)
                index += 1
        sheet.saw_special |= saw_special
        return 0


cdef const Request* segment_fragments(Segmenter segmenter, Sheet* sheet, Tokens* out) except NULL nogil:
    # Return the answer for each fragment that is no token.
    cdef Request* words = <Request*>reuse(sheet.scratch, count_fragments(sheet) * sizeof(Request))
    cdef size_t i, n_words = 0
    cdef Fragment fragment
    for i in range(count_fragments(sheet)):
        fragment = fragment_at(sheet, i)
        words[n_words] = Request(sheet.text.data + fragment.start, fragment.end - fragment.start,
                                 False, False, 0, 0)
        n_words += fragment.token == NO_TOKEN
    i = 0
    while i < n_words:
        segmenter.segment_all(words + i, min(n_words - i, <size_t>MAX_REQUESTS), out)
        i += MAX_REQUESTS
    return words


cdef int fill_gaps(const Misses* misses, Buffer* ids) except -1 nogil:
    cdef size_t end = ids.size, shift = 0, i, position
    cdef const Request* request
    for i in range(misses.n_gaps):
        shift += 4 * misses.requests[misses.gaps[i].request].n_tokens
    if end + shift > misses.max_id_bytes:
        refuse_growth()
    claim(ids, shift)
    for i in reversed(range(misses.n_gaps)):
        position = misses.gaps[i].position
        request = &misses.requests[misses.gaps[i].request]
        memmove(ids.data + position + shift, ids.data + position, end - position)
        shift -= 4 * request.n_tokens
        memcpy(ids.data + position + shift, misses.found.ids.data + 4 * request.first, 4 * request.n_tokens)
        end = position
    return 0
