"""Steps that replace, add or strip characters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fasttok._base.frozen import frozen
from fasttok._compile.ends import Ends, frees_left, possible
from fasttok._compile.step import Seam, Step
from fasttok._core.common.stage import Stage
from fasttok._core.normalize.rewrite import ByteMapper, CharMapper, Prefixer, Stripper
from fasttok._unicode import normalization
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok._unicode.charsets import EVERYTHING, NOTHING, WHITESPACE, CharSet

if TYPE_CHECKING:
    from fasttok._compile.patterns.pattern import Regex


@frozen(slots=True)
class SwapChar(Step):
    """Write the character `new` for each `old`."""

    old: str
    new: str

    def stage(self) -> Stage:
        return CharMapper([ord(self.old)], [0, 1], self.new, NOTHING, NOTHING)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        old = CharSet.of(self.old)

        def preimage(chars: CharSet) -> CharSet:
            return chars | old if self.new in chars else chars - old

        return possible(Seam(preimage(left), preimage(right)) for left, right in after)


@frozen(slots=True)
class MapChars(Step):
    """Drop characters, pad them with spaces, or replace them, by the named Unicode tables."""

    replaced: str = "identity"
    dropped: str = "nothing"
    padded: str = "nothing"

    def stage(self) -> Stage:
        codes, bounds, targets = normalization.expansions(self.replaced)
        text = "".join(map(chr, targets.tolist()))
        return CharMapper(codes, bounds, text, *map(normalization.characters, (self.dropped, self.padded)))

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        ends = Ends.of(normalization.expansions(self.replaced))
        dropped, padded = map(normalization.characters, (self.dropped, self.padded))

        def complete(chars: CharSet, preimage: CharSet) -> CharSet:
            if padded:
                preimage = preimage | padded if " " in chars else preimage - padded
            return preimage - dropped

        return possible(
            Seam(
                EVERYTHING if frees_left(seam, alone) else complete(seam.left, ends.ending_in(seam.left)),
                EVERYTHING
                if seam.right == EVERYTHING
                else complete(seam.right, ends.starting_in(seam.right)),
            )
            for seam in after
        )


@frozen(slots=True)
class ToByteChars(Step):
    """Write each byte as its character in GPT-2's alphabet."""

    def stage(self) -> Stage:
        return ByteMapper(BYTE_CHARS)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        stand_ins = np.array([ord(character) for character in BYTE_CHARS])

        def preimage(chars: CharSet) -> CharSet:
            held = chars.contains(stand_ins)
            ascii_part = CharSet.from_mask(held[:0x80])
            return ascii_part | CharSet.between("\x80", "\U0010ffff") if held[0x80:].all() else ascii_part

        return possible(Seam(preimage(left), preimage(right)) for left, right in after)


@frozen(slots=True)
class Prepend(Step):
    """Put `text` before each fragment; or only before those that lack it, or that begin the whole text."""

    text: str
    unless_present: bool = False
    only_first: bool = False

    def stage(self) -> Stage:
        return Prefixer(self.text, self.unless_present, self.only_first)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        if not alone:
            # A first half shorter than the prefix cannot tell whether the prefix is there.
            unsure = CharSet.of(self.text[:-1]) if self.unless_present else NOTHING
            return possible(Seam(left - unsure, right) for left, right in after)
        if self.unless_present and len(self.text) == 1 and not self.only_first:
            return possible(Seam(left, right & CharSet.of(self.text)) for left, right in after)
        return []

    @property
    def needs_spans(self) -> bool:
        return self.only_first


@frozen(slots=True)
class StripSpace(Step):
    """Drop the whitespace at the ends of each fragment."""

    left: bool
    right: bool

    def stage(self) -> Stage:
        return Stripper(WHITESPACE, self.left, self.right)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        unfit_left = WHITESPACE if self.right or not alone else NOTHING
        unfit_right = WHITESPACE if self.left and alone else NOTHING
        return possible(Seam(left - unfit_left, right - unfit_right) for left, right in after)

    @property
    def rewrites(self) -> bool:
        return False


@frozen(slots=True)
class ReplaceMatches(Step):
    """Write `content` for each match of a pattern. A `str` is matched literally."""

    pattern: str | Regex
    content: str

    def stage(self) -> Stage:
        from fasttok._compile.splits import compile_finder
        from fasttok._core.normalize.replace import Replacer

        return Replacer(compile_finder(self.pattern), self.content)

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        from fasttok._compile.splits import pattern_alphabet

        alphabet = pattern_alphabet(self.pattern) if after else None
        if alphabet is None:
            return []

        def either_way(chars: CharSet, end: str) -> CharSet:
            # A character of the alphabet may stay, or be part of a match.
            return chars if chars == EVERYTHING or (end and end in chars) else chars - alphabet

        # No match crosses a character that none can hold.
        seams = [Seam(left - alphabet, either_way(right, self.content[:1])) for left, right in after]
        if alone:
            seams += [Seam(either_way(left, self.content[-1:]), right - alphabet) for left, right in after]
        return possible(seams)
