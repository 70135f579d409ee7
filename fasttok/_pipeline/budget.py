"""Stretches of a text that fit a number of tokens.

Cutting a text's ids and decoding them would not do: decoding may change the text, and a stretch that
is encoded alone may have more tokens than it had in place. So each candidate is itself counted.

A cut is looked for between two bounds: a stretch that fits, and a longer one that does not. Their counts
tell about where the budget runs out; the paragraph end nearest to that is counted, and replaces one
bound. When no paragraph ends between the bounds and much of the budget is unused, the search goes on
between them with sentence ends, then lines, words and characters. A chunk takes three or four counts,
and no text far past its end is read.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from fasttok._base.checks import whole_number
from fasttok._base.wording import counted
from fasttok._pipeline.encoding import Pipeline

# A word that would leave more of the budget unused than this is cut: it is a URL, or Chinese.
LONG_WORD_TOKENS = 16
# What a truncated text gives up, at most, to end with a paragraph or a sentence.
TRUNCATION_SLACK_TOKENS = 32
# Half a word may take more tokens than the whole, so the first bound lies at a space, if one is this near.
WORD_CHARS = 128
# After so many guesses, tokens are evidently spread unevenly, and halving is the surer way.
N_GUESSES = 4


class Ends:
    """One kind of place to cut: where a pattern's matches end."""

    def __init__(self, pattern: str) -> None:
        self._first, self._last = re.compile(pattern).search, re.compile(f"(?s:.*)(?:{pattern})").match

    def near(self, text: str, low: int, guess: int, high: int) -> int | None:
        """Return a place strictly between `low` and `high`: the last before `guess`, or else the first."""
        match = self._last(text, low, guess) or self._first(text, low, high)
        return match.end() if match and match.end() < high else None


_STOPS, _WIDE_STOPS, _CLOSERS = ".!?…।؟۔።", "。！？", "\"')\\]”’»」』）"
_ENDING = f"[{_STOPS}{_WIDE_STOPS}{_CLOSERS}:]"
PASSAGES = (
    Ends(r"\n[ \t\r]*\n"),
    Ends(rf"\n(?:(?<={_ENDING}\n)|(?<={_ENDING}\r\n))"),  # a line that ends with a sentence
    Ends(rf"[{_STOPS}][{_CLOSERS}]*(?=\s)|[{_WIDE_STOPS}][{_CLOSERS}]*+(?=[^{_WIDE_STOPS}])"),
    Ends(r"\n"),
)
WORDS = Ends(r"\S(?=\s)")  # A space goes with the word after it, as it does in a token.
CHARACTERS = Ends(r"(?s:.)")


class Bound(NamedTuple):
    """One end of a stretch, and the stretch's count."""

    position: int
    n_tokens: int


class Budget:
    """One text and one limit. Positions are in characters."""

    def __init__(self, pipeline: Pipeline, split_special: bool, text: str, max_tokens: int) -> None:
        if not isinstance(text, str):
            raise TypeError(f"expected a str, got {type(text).__name__}")
        if pipeline.plan.segmenter.is_random:
            raise ValueError("this tokenizer samples, so a text has no one count; cut with one that does not")
        self._pipeline, self._split_special = pipeline, split_special
        self._text, self._max_tokens = text, whole_number("max_tokens", max_tokens, most=None)
        self._chars_per_token = 4.0

    def truncate(self) -> str:
        slack = min(self._max_tokens // 2, TRUNCATION_SLACK_TOKENS)
        return self._text[: self._end(0, Bound(0, 0), slack).position]

    def chunk(self, overlap: int) -> list[str]:
        whole_number("max_tokens", self._max_tokens, 1, None)
        overlap = whole_number("overlap", overlap, 0, self._max_tokens - 1)
        chunks: list[str] = []
        start, covered = 0, Bound(0, 0)  # The next chunk starts at `start`, and must reach past `covered`.
        while covered.position < len(self._text):
            end = self._end(start, covered, (self._max_tokens - covered.n_tokens) // 2)
            if end.position > covered.position:
                chunks.append(self._text[start : end.position])
                start, n_repeated = self._repeated(start, end, overlap)
                covered = Bound(end.position, n_repeated)
            elif start < end.position:  # The overlap leaves no room for the next character.
                start, covered = end.position, Bound(end.position, 0)
            else:
                raise ValueError(
                    f"the character {self._text[start]!r} at position {start} takes "
                    f"{counted(self._count(start, start + 1), 'token')}, and max_tokens is {self._max_tokens}"
                )
        return chunks

    def _count(self, one_end: int, other_end: int) -> int:
        stretch = self._text[one_end:other_end] or self._text[other_end:one_end]
        return self._pipeline.count(stretch, False, self._split_special)

    def _end(self, start: int, least: Bound, slack: int) -> Bound:
        """Return where a stretch ends: past `least` if it can, and giving up `slack` tokens for a passage."""
        limit, fits, fails = self._max_tokens, least, self._beyond(start)
        if fails.n_tokens <= limit:
            return fails
        for ends in (*PASSAGES, WORDS):
            fits, fails = self._narrow(ends, start, fits, fails, limit)
            spare = max(slack, LONG_WORD_TOKENS) if ends is WORDS else slack
            if limit - fits.n_tokens <= spare and self._text[least.position : fits.position].strip():
                return fits
        fits, _ = self._narrow(CHARACTERS, start, fits, fails, limit)
        return self._between_graphemes(start, fits, least.position, limit)

    def _beyond(self, start: int) -> Bound:
        """Return the end of a stretch that is a little too long, or else the end of the text."""
        text, n_wanted, length = self._text, min(self._max_tokens, 1 << 60) + 1, 0
        while True:
            length = max(int(1.15 * n_wanted * self._chars_per_token), length + length // 2) + 1
            end = min(start + length, len(text))
            space = text.find(" ", end, end + WORD_CHARS)
            end = min(end + WORD_CHARS, len(text)) if space < 0 else space
            n_tokens = self._count(start, end)
            self._chars_per_token = min((end - start) / max(n_tokens, 1), 8.0)
            if n_tokens >= n_wanted or end == len(text):
                return Bound(end, n_tokens)

    def _repeated(self, start: int, end: Bound, overlap: int) -> Bound:
        """Return where the overlap starts, in the chunk from `start` to `end`."""
        fits, fails = Bound(end.position, 0), Bound(start, max(end.n_tokens, overlap + 1))
        if overlap == 0:
            return fits
        fits, fails = self._narrow(WORDS, end.position, fits, fails, overlap)
        has_words = fits.n_tokens or (fails.position > start and fails.n_tokens - overlap <= LONG_WORD_TOKENS)
        if has_words and overlap - fits.n_tokens <= LONG_WORD_TOKENS:
            return fits
        fits, _ = self._narrow(CHARACTERS, end.position, fits, fails, overlap)
        return self._between_graphemes(end.position, fits, end.position, overlap)

    def _narrow(self, ends: Ends, anchor: int, fits: Bound, fails: Bound, limit: int) -> tuple[Bound, Bound]:
        """Move two bounds together until none of `ends` is between them. `anchor` is the fixed end."""
        n_counts = 0
        while True:
            (good, n_good), (bad, n_bad) = fits, fails
            share = (limit + 0.5 - n_good) / (n_bad - n_good) if n_counts < N_GUESSES else 0.5
            low, high = (good, bad) if good < bad else (bad, good)
            position = ends.near(self._text, low, min(good + int(share * (bad - good)), high - 1), high)
            if position is None:
                return fits, fails
            found = Bound(position, self._count(anchor, position))
            fits, fails = (found, fails) if found.n_tokens <= limit else (fits, found)
            n_counts += 1

    def _between_graphemes(self, anchor: int, cut: Bound, least: int, limit: int) -> Bound:
        """Move a cut towards `least`, if that keeps a letter with its accents or an emoji in one."""
        import regex

        start = max(cut.position - WORD_CHARS, anchor if anchor < cut.position else 0)
        graphemes = regex.finditer(r"\X", self._text, pos=start, endpos=cut.position + WORD_CHARS)
        allowed = range(cut.position, least, -1 if least < cut.position else 1)
        edges = [match.start() for match in graphemes if match.start() in allowed]
        for edge in edges[:: allowed.step]:
            if (n_tokens := self._count(anchor, edge)) <= limit:
                return Bound(edge, n_tokens)
        return cut
