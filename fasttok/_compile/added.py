"""The step that finds added tokens."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok import _unicode
from fasttok._base.frozen import frozen
from fasttok._base.lazy import cached_property
from fasttok._compile.ends import possible
from fasttok._compile.patterns.partition import table_of_flags
from fasttok._compile.step import Seam, Step
from fasttok._core.common.stage import Stage
from fasttok._core.common.vocabulary import Vocabulary
from fasttok._core.split.added import SPACE_CLASS, WORD_CLASS, AddedMatcher, pack_flags
from fasttok._unicode.charsets import NOTHING, WHITESPACE, CharSet


class Pattern(NamedTuple):
    """An added token as it is matched. `text` is not empty; of two equal ones, the later counts."""

    text: str
    id: int
    single_word: bool
    lstrip: bool
    rstrip: bool
    special: bool


@frozen()
class MatchAdded(Step):
    patterns: tuple[Pattern, ...]

    @property
    def rewrites(self) -> bool:
        return False

    def stage(self) -> Stage:
        classes = None
        if any(pattern.single_word or pattern.lstrip or pattern.rstrip for pattern in self.patterns):
            word = _unicode.charset("word") if any(p.single_word for p in self.patterns) else NOTHING
            classes = table_of_flags([(word, WORD_CLASS), (WHITESPACE, SPACE_CLASS)])
        return AddedMatcher(
            Vocabulary(pattern.text for pattern in self.patterns),
            [pattern.id for pattern in self.patterns],
            [pack_flags(pattern) for pattern in self.patterns],
            classes,
        )

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        return possible(self._narrow(seam, alone) for seam in after)

    def _narrow(self, seam: Seam, alone: bool) -> Seam:
        """Take out the places where a match, or its reach into the text around it, could cross."""
        left, right = seam
        firsts, seconds = self._neighbours
        crossed = left.contains(firsts) & right.contains(seconds)
        # Either side of a crossed pair will do: give up the one that is not whitespace, if there is one.
        by_right = crossed & ~WHITESPACE.contains(seconds) & (len(right.edges) > 2)
        left -= CharSet.from_codes(firsts[crossed & ~by_right])
        right -= CharSet.from_codes(seconds[by_right])
        # Text after a token starts afresh, so what follows it depends on more than one character.
        left -= CharSet.of(p.text[-1] for p in self.patterns if p.single_word or p.rstrip or not alone)
        right -= CharSet.of(p.text[0] for p in self.patterns if p.single_word)
        if any(pattern.lstrip or pattern.rstrip for pattern in self.patterns):
            left -= WHITESPACE
        return Seam(left, right)

    @cached_property
    def _neighbours(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Every two characters that stand side by side in a token."""
        firsts = "".join(pattern.text[:-1] for pattern in self.patterns)
        seconds = "".join(pattern.text[1:] for pattern in self.patterns)
        return _codes(firsts), _codes(seconds)


def _codes(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)
