"""Carrying seams back through a rule that replaces characters one by one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._compile.step import Seam
from fasttok._unicode.charsets import EVERYTHING, CharSet
from fasttok._unicode.normalization import Expansions


class Ends(NamedTuple):
    """The first and last character of what each of `codes` becomes, or -1. Other characters stay."""

    codes: NDArray[np.int32]
    firsts: NDArray[np.int32]
    lasts: NDArray[np.int32]

    @classmethod
    def of(cls, table: Expansions) -> Ends:
        return cls(table.codes, table.targets[table.bounds[:-1]], table.targets[table.bounds[1:] - 1])

    def starting_in(self, chars: CharSet) -> CharSet:
        """Return the characters whose result starts with one of `chars`."""
        return self._preimage(chars, self.firsts)

    def ending_in(self, chars: CharSet) -> CharSet:
        """Return the characters whose result ends with one of `chars`."""
        return self._preimage(chars, self.lasts)

    def _preimage(self, chars: CharSet, images: NDArray[np.int32]) -> CharSet:
        was_in, is_in = chars.contains(self.codes), chars.contains(images)
        flipped = self.codes[was_in != is_in]
        if not len(flipped):
            return chars
        # Two sets' edges, less the shared ones, are the edges of what is in just one of them.
        return CharSet(np.setxor1d(chars.edges, CharSet.from_codes(flipped).edges, assume_unique=True))


def frees_left(seam: Seam, alone: bool) -> bool:
    """Tell whether the text before a seam may become anything, even nothing.

    Without `alone` it may not: what follows can depend on the last character that is left.
    """
    return alone and seam.left == EVERYTHING


def possible(seams: Iterable[Seam]) -> list[Seam]:
    """Leave out repeats, and seams with an empty side."""
    return [seam for seam in dict.fromkeys(seams) if seam.left and seam.right]
