"""The steps that apply SentencePiece's character maps."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

import numpy as np

from fasttok._compile.ends import Ends, frees_left, possible
from fasttok._compile.step import Seam, Step
from fasttok._core.common.stage import Stage
from fasttok._core.common.trie import Trie
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._core.normalize.charsmap import CharsMap
from fasttok._core.normalize.precompiled import GRAPHEME_KINDS, GraphemeMapper, LongestMapper
from fasttok._unicode import normalization
from fasttok._unicode.charsets import EVERYTHING, CharSet


@functools.lru_cache(maxsize=4)
def open_map(data: bytes) -> CharsMap:
    """Check a map, or raise ValueError."""
    return CharsMap(data)


def _grapheme_chars(*kinds: str) -> CharSet:
    edges, flags = normalization.array("graphemes.edges"), normalization.array("graphemes.kinds")
    held = flags & sum(GRAPHEME_KINDS[kind] for kind in kinds) != 0
    return CharSet(edges[np.diff(held, prepend=False)])


@dataclass(frozen=True, slots=True)
class MapGraphemes(Step):
    """Apply a character map as `tokenizers` does."""

    charsmap: bytes = field(repr=False)

    def stage(self) -> Stage:
        edges, kinds = normalization.array("graphemes.edges"), normalization.array("graphemes.kinds")
        return GraphemeMapper(open_map(self.charsmap), edges.tolist(), kinds.tolist())

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        if not after:
            return []
        rules = open_map(self.charsmap)
        ends = Ends(*rules.singles.T)
        singles, prepending = CharSet.from_codes(ends.codes), _grapheme_chars("prepends")
        starts_rule = singles | CharSet.from_codes(rules.openers)
        if prepending & starts_rule:  # Such a rule swallows whatever follows it.
            return []
        line_feed = CharSet.of("\n")
        # A short grapheme can swallow these.
        unfit_left = _grapheme_chars("attaches") | line_feed
        # These may not start a grapheme, or what they become depends on what follows.
        joining = _grapheme_chars(
            "attaches", "pictograph", "consonant", "leading", "vowel", "trailing", "syllable"
        )
        unfit_right = joining | (starts_rule - singles)
        seams = []
        for seam in after:
            left = EVERYTHING if frees_left(seam, alone) else ends.ending_in(seam.left) - unfit_left
            right = ends.starting_in(seam.right) - unfit_right
            # A character without a rule stays, even in a grapheme that began before it.
            seams.append(Seam(left, right - singles - line_feed))
            seams.append(Seam(left - prepending - CharSet.of("\r"), right))
        return possible(seams)


@dataclass(frozen=True, slots=True)
class MapLongest(Step):
    """Apply a character map and the rules for spaces as SentencePiece does. See `LongestMapper`."""

    charsmap: bytes = field(repr=False)
    symbols: tuple[str, ...]
    squeeze: bool
    also_trimmed: str
    prefix: bool
    suffix: bool

    def stage(self) -> Stage:
        return LongestMapper(
            open_map(self.charsmap),
            Trie(*Vocabulary(self.symbols).arrays()),
            [ord(symbol[0]) for symbol in self.symbols],
            squeeze=self.squeeze,
            also_trimmed=self.also_trimmed,
            prefix=self.prefix,
            suffix=self.suffix,
        )

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        # The second half must keep its space. Alone, it loses that and gets a prefix in its place.
        if not after or self.suffix or (alone and not (self.squeeze and self.prefix)):
            return []
        rules, space = open_map(self.charsmap), CharSet.of(" ")
        ends, followers = Ends(*rules.singles.T), CharSet.from_codes(rules.followers)
        unsure = followers | CharSet.of("".join(self.symbols))
        if " " in unsure or ord(" ") in rules.openers or ord(" ") in ends.codes:
            return []
        trimmed = space | CharSet.of(self.also_trimmed)
        return possible(Seam(ends.ending_in(left - trimmed) - unsure, right & space) for left, right in after)
