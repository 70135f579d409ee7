"""Sets of code points."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

N_CODES = 0x110000


class CharSet:
    """An immutable set of code points, stored as the sorted edges of its half-open ranges.

    >>> "b" in CharSet.between("a", "c") - CharSet.of("b")
    False
    """

    __slots__ = ("edges",)

    def __init__(self, edges: ArrayLike = ()) -> None:
        self.edges: NDArray[np.int32] = np.asarray(edges, dtype=np.int32)

    @classmethod
    def of(cls, characters: Iterable[str]) -> CharSet:
        return cls.from_codes([ord(character) for character in characters])

    @classmethod
    def between(cls, first: str, last: str) -> CharSet:
        """Return a range, with both ends in it."""
        return cls([ord(first), ord(last) + 1])

    @classmethod
    def from_codes(cls, codes: ArrayLike) -> CharSet:
        members = _distinct(np.asarray(codes, dtype=np.int32))
        # An edge between two neighbouring members stands twice, and cancels.
        return cls(np.setxor1d(members, members + 1, assume_unique=True))

    @classmethod
    def from_mask(cls, mask: NDArray[np.bool_]) -> CharSet:
        return cls(np.flatnonzero(np.diff(mask, prepend=False, append=False)))

    def mask(self) -> NDArray[np.bool_]:
        """Return one flag per code point."""
        lengths = np.diff(self.edges, prepend=0, append=N_CODES)
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)

    def ranges(self) -> list[tuple[int, int]]:
        """Return the half-open ranges in order."""
        edges = self.edges.tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def contains(self, codes: ArrayLike) -> NDArray[np.bool_]:
        """Test many code points at once."""
        return np.asarray(np.searchsorted(self.edges, np.asarray(codes), side="right") % 2 == 1)

    def _combine(self, other: CharSet, operation: np.ufunc) -> CharSet:
        edges = _distinct(np.concatenate([self.edges, other.edges]))
        inside = operation(self.contains(edges), other.contains(edges))
        return CharSet(edges[np.diff(inside, prepend=False)])

    def __or__(self, other: CharSet) -> CharSet:
        return self._combine(other, np.logical_or)

    def __and__(self, other: CharSet) -> CharSet:
        return self._combine(other, np.logical_and)

    def __sub__(self, other: CharSet) -> CharSet:
        return self._combine(other, np.greater)

    def __invert__(self) -> CharSet:
        return EVERYTHING - self

    def __le__(self, other: CharSet) -> bool:
        return not self - other

    def __contains__(self, character: str) -> bool:
        return bool(self.contains(ord(character)))

    def __bool__(self) -> bool:
        return len(self.edges) > 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CharSet) and self.edges.tobytes() == other.edges.tobytes()

    def __hash__(self) -> int:
        return hash(self.edges.tobytes())

    def __repr__(self) -> str:
        shown = " ".join(f"{start:04X}-{end - 1:04X}" for start, end in self.ranges()[:6])
        return f"CharSet({shown}{' ...' if len(self.edges) > 12 else ''})"


def _distinct(values: NDArray[np.int32]) -> NDArray[np.int32]:
    # np.unique imports numpy.ma on first use, which takes longer than loading a small tokenizer.
    ordered = np.sort(values)
    return np.asarray(ordered[np.diff(ordered, prepend=-1) != 0])


EVERYTHING = CharSet([0, N_CODES])
NOTHING = CharSet()
# Unicode's White_Space, the same in every version. str.isspace wrongly adds U+001C to U+001F.
WHITESPACE = CharSet.of(
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
