"""Stretches of a text that fit a number of tokens.

Cutting a text's ids and decoding them would not do: decoding may change the text, and a stretch that is
encoded alone may have more tokens than it had in place. So each candidate is itself counted.

A cut is looked for between two bounds: a stretch that fits, and a longer one that does not. Their counts
tell about where the budget runs out; the paragraph end nearest to that is counted, and replaces one
bound. When no paragraph ends between the bounds and much of the budget is unused, the search goes on
between them with the ends of sentences, then of lines, words and characters. For 15 tokens of a byte each:

    "It rained. We stayed in."    24, too many
    "It rained."                  10, and no other sentence ends between the two: cut here

A chunk takes about three counts, and no text far past its end is read.
"""
cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t

cdef enum:
    LONG_WORD_TOKENS = 16  # a word that would leave more of the budget unused is cut: a URL, or Chinese
    TRUNCATION_SLACK = 32  # the most tokens that a truncated text gives up to end with a sentence
    WORD_CHARS = 128       # how far to look for the end of a word, or the start of a grapheme
    N_GUESSES = 4          # after these, tokens are evidently spread unevenly, and halving is surer

cdef enum:  # what ends at a place in the text, from the best place to cut to the worst
    PARAGRAPH, SENTENCE_AND_LINE, SENTENCE, LINE, WORD, CHARACTER

cdef struct Bound:  # one end of a stretch, in characters, and the stretch's count
    Py_ssize_t position
    int64_t n_tokens

cdef struct Search:
    Py_ssize_t anchor  # the other end of every stretch: its start, or for an overlap its end
    int64_t limit
    Bound fits
    Bound fails


cdef inline int ending_at(str text, Py_ssize_t place) except -1:
    # The best kind of end between text[place - 1] and text[place]. A space goes with the word after it, as
    # it does in a token, and a line break with the line before.
    cdef Py_UCS4 before = text[place - 1], after = text[place]
    if before == "\n":
        place -= 1
        while place > 0 and text[place - 1] in " \t\r":
            place -= 1
        if place > 0 and text[place - 1] == "\n":
            return PARAGRAPH
        return SENTENCE_AND_LINE if stop_before(text, place) else LINE
    if after.isspace() and not before.isspace():
        return SENTENCE if stop_before(text, place) else WORD
    if before >= 0x2019 and stop_before(text, place) >= 0x3000 and not stop_before(text, place + 1):
        return SENTENCE  # Chinese and Japanese put no space after a stop.
    return CHARACTER


cdef Py_UCS4 stop_before(str text, Py_ssize_t place) except? 0:
    # The mark that ends a sentence here, perhaps inside two quotes or brackets, or 0.
    cdef Py_ssize_t i
    for i in range(place - 1, max(place - 4, -1), -1):
        if text[i] in ".!?…।؟۔።。！？":
            return text[i]
        if text[i] not in "\"')]”’»」』）":
            break
    return 0


cdef Py_ssize_t find_ending(str text, int kind, Py_ssize_t place, Py_ssize_t stop, int step) except -2:
    # The first place on the way to `stop` where `kind` or better ends, or -1.
    while (stop - place) * step > 0:
        if (kind >= SENTENCE or text[place - 1] == "\n") and ending_at(text, place) <= kind:
            return place
        place += step
    return -1


@cython.final
cdef class Budget:
    """One text and one limit. `count` gives the number of tokens in a str."""

    cdef str text
    cdef object count
    cdef int64_t max_tokens
    cdef double chars_per_token  # in the latest stretch

    def __cinit__(self, text, count, max_tokens):
        if not isinstance(text, str):
            raise TypeError(f"expected a str, got {type(text).__name__}")
        self.text, self.count, self.max_tokens = str.__str__(text), count, min(max_tokens, 1 << 50)
        self.chars_per_token = 4

    def truncate(self):
        cdef Bound end = self.end_of(0, Bound(0, 0), min(self.max_tokens // 2, <int64_t>TRUNCATION_SLACK))
        return self.text[:end.position]

    def chunk(self, overlap):
        cdef int64_t max_repeated = min(overlap, self.max_tokens - 1)
        cdef Bound start = Bound(0, 0)  # The next chunk starts here, with so many tokens of overlap.
        cdef Bound end
        cdef Py_ssize_t covered = 0
        chunks = []
        while covered < len(self.text):
            end = self.end_of(start.position, Bound(covered, start.n_tokens),
                              (self.max_tokens - start.n_tokens) // 2)
            if end.position > covered:
                chunks.append(self.text[start.position:end.position])
                start = self.start_of_overlap(start.position, end, max_repeated)
                covered = end.position
            elif start.position < covered:  # The overlap leaves no room for the next character.
                start = Bound(covered, 0)
            else:
                raise ValueError(
                    f"the character {self.text[covered:covered + 1]!r} at position {covered} takes "
                    f"{self.count_between(covered, covered + 1)} tokens, and max_tokens is {self.max_tokens}"
                )
            PyErr_CheckSignals()
        return chunks

    cdef int64_t count_between(self, Py_ssize_t one, Py_ssize_t other) except -1:
        return self.count(self.text[min(one, other):max(one, other)])

    cdef Bound end_of(self, Py_ssize_t start, Bound least, int64_t slack) except *:
        # Where a stretch ends: past `least` if it can, and giving up `slack` tokens for a better place.
        cdef Search search
        cdef int kind
        search.anchor, search.limit = start, self.max_tokens
        search.fits = least
        search.fails = self.beyond(start)
        if search.fails.n_tokens <= self.max_tokens:
            return search.fails
        for kind in range(CHARACTER):
            self.narrow(&search, kind)
            if kind == WORD:
                slack = max(slack, <int64_t>LONG_WORD_TOKENS)
            if (self.max_tokens - search.fits.n_tokens <= slack
                    and self.text[least.position:search.fits.position].strip()):
                return search.fits
        return self.between_graphemes(&search, least.position)

    cdef Bound beyond(self, Py_ssize_t start) except *:
        # The end of a stretch that is a little too long, or else of the text. Half a word may take more
        # tokens than all of it, so the stretch takes in the rest of its last word.
        cdef Py_ssize_t stop, length = 0, n_chars = len(self.text)
        cdef Bound end
        while True:
            length = 1 + <Py_ssize_t>max(1.1 * (self.max_tokens + 1) * self.chars_per_token, 1.25 * length)
            stop = min(start + length + WORD_CHARS, n_chars)
            end.position = find_ending(self.text, WORD, start + length, stop, 1)
            if end.position < 0:
                end.position = stop
            end.n_tokens = self.count_between(start, end.position)
            self.chars_per_token = min(<double>(end.position - start) / max(end.n_tokens, 1), 8.0)
            if end.n_tokens > self.max_tokens or end.position == n_chars:
                return end

    cdef Bound start_of_overlap(self, Py_ssize_t start, Bound end, int64_t limit) except *:
        cdef Search search
        search.anchor, search.limit = end.position, limit
        search.fits = Bound(end.position, 0)
        search.fails = Bound(start, max(end.n_tokens, limit + 1))
        if limit == 0:
            return search.fits
        self.narrow(&search, WORD)
        cdef bint has_words = search.fits.n_tokens > 0 or (
            search.fails.position > start and search.fails.n_tokens - limit <= LONG_WORD_TOKENS)
        if has_words and limit - search.fits.n_tokens <= LONG_WORD_TOKENS:
            return search.fits
        return self.between_graphemes(&search, end.position)

    cdef int narrow(self, Search* search, int kind) except -1:
        # Move the two bounds together until no end of that kind is between them.
        cdef int n_counts = 0, step = 1 if search.fits.position < search.fails.position else -1
        cdef Py_ssize_t guess, width
        cdef Bound fits, fails, found
        cdef double share
        while True:
            fits = search.fits
            fails = search.fails
            n_counts += 1
            share = (search.limit + 0.5 - fits.n_tokens) / (fails.n_tokens - fits.n_tokens)
            width = (fails.position - fits.position) * step
            guess = fits.position + step * <Py_ssize_t>(width * (share if n_counts <= N_GUESSES else 0.5))
            found = Bound(find_ending(self.text, kind, guess, fits.position, -step), 0)
            if found.position < 0:
                found.position = find_ending(self.text, kind, guess + step, fails.position, step)
                if found.position < 0:
                    return 0
                # This one likely fails too, which the short stretch from it to that bound may show.
                found.n_tokens = fails.n_tokens - self.count_between(found.position, fails.position)
            if found.n_tokens <= search.limit + 2:
                found.n_tokens = self.count_between(search.anchor, found.position)
            if found.n_tokens <= search.limit:
                search.fits = found
            else:
                search.fails = found

    cdef Bound between_graphemes(self, Search* search, Py_ssize_t least) except *:
        # Cut inside a word, but short of the last character that fits if that keeps an accent or an emoji
        # whole. The result is `least` only if no character fits.
        import regex

        self.narrow(search, CHARACTER)
        cut = search.fits.position
        start = max(cut - WORD_CHARS, search.anchor if search.anchor < cut else 0)
        allowed = range(cut, least, -1 if least < cut else 1)
        graphemes = regex.finditer(r"\X", self.text, pos=start, endpos=cut + WORD_CHARS)
        for edge in [match.start() for match in graphemes if match.start() in allowed][::allowed.step]:
            n_tokens = search.fits.n_tokens if edge == cut else self.count_between(search.anchor, edge)
            if n_tokens <= search.limit:
                return Bound(edge, n_tokens)
        return search.fits
