"""The characters that a vocabulary starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fasttok._training.spelling import Spelling, tally_characters
from fasttok._training.words import WordCounts
from fasttok._unicode.byte_alphabet import BYTE_CHARS

_CONTINUES, _ENDS = 1, 2  # the bits of a row number of `tally_characters`


class Characters:
    """How often each character stands at each place of a word, and its token there.

    The token has `prefix` before it unless it starts the word, and `suffix` after it if it ends it.
    """

    def __init__(self, words: WordCounts, prefix: str | None = None, suffix: str | None = None) -> None:
        self._words, self._prefix, self._suffix = words, prefix or "", suffix or ""
        tally = tally_characters(words)
        self._shape = tally.shape
        places, codes = np.nonzero(tally)
        self._seen = list(zip(places.tolist(), codes.tolist(), tally[places, codes].tolist(), strict=True))

    def _tokens(self) -> Iterator[tuple[int, int, int, str, str]]:
        for place, code, count in self._seen:
            character = BYTE_CHARS[code] if self._words.byte_level else chr(code)
            token = self._prefix * bool(place & _CONTINUES) + character + self._suffix * bool(place & _ENDS)
            yield place, code, count, character, token

    def counts(self, *, as_tokens: bool = False) -> dict[str, int]:
        """Return the count of each character, or token: the most frequent first, then by code point."""
        counts: dict[str, int] = {}
        for _, _, count, character, token in self._tokens():
            key = token if as_tokens else character
            counts[key] = counts.get(key, 0) + count
        return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))

    def choose(self, required: Iterable[str] = (), limit: int | None = None) -> list[str]:
        """Return the `limit` most frequent characters by code point, and then their other tokens."""
        kept = set(list(dict.fromkeys([*sorted(required), *self.counts()]))[:limit])
        marked = {token for *_, character, token in self._tokens() if character in kept} - kept
        return [*sorted(kept), *sorted(marked)]

    def spell(self, id_of: Callable[[str], int | None], *, cut_unknown: bool = False) -> Spelling:
        """Turn words into ids. A character without one is dropped; with `cut_unknown` it ends its word."""
        table = np.full(self._shape, -1, np.int32)
        for place, code, _, _, token in self._tokens():
            if (id := id_of(token)) is not None:
                table[place, code] = id
        return Spelling.from_words(self._words, table, cut_unknown)


def most_frequent(counts: dict[str, int], coverage: float) -> list[str]:
    """Return the first of `counts` that make up the share `coverage` of their total."""
    total, covered, kept = sum(counts.values()), 0, []
    for character, count in counts.items():
        # In single precision, as SentencePiece compares; but 1 means all, which rounding would miss.
        if coverage < 1 and np.float32(covered / total) >= np.float32(coverage):
            break
        kept.append(character)
        covered += count
    return kept
