"""What normalizers and pre-tokenizers are made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from fasttok._core.common.stage import Stage, StageList
from fasttok._unicode.charsets import CharSet


class Seam(NamedTuple):
    """A kind of place where text can be cut: after any character of `left`, before any of `right`."""

    left: CharSet
    right: CharSet


def widest(seams: list[Seam]) -> list[Seam]:
    """Drop the empty seams, and join those that share a side."""
    for _ in range(2):  # Each round joins by the left side, and swaps the sides.
        rights: dict[CharSet, CharSet] = {}
        for left, right in filter(all, seams):
            rights[left] = rights[left] | right if left in rights else right
        seams = [Seam(right, left) for left, right in rights.items()]
    return seams


class Step(ABC):
    """One rule that rewrites or splits text. Steps are frozen, and equal when their rules are."""

    __slots__ = ()

    @abstractmethod
    def stage(self) -> Stage:
        """Compile the rule."""

    def seams(self, after: list[Seam], alone: bool) -> list[Seam]:
        """Return seams of this step's input, given the seams of its output.

        Let F be this step with everything after it, as a function from one fragment of text to ids. A
        seam promises, for every A that ends in ``left`` and B that starts in ``right``, that
        F(A + B) = F(A) + G(B). With `alone`, G is F: the halves are texts of their own, and the word
        cache can be keyed on them. Without it, G may depend on A's last character, but on no other:
        that is enough to share a text between threads.

        A seam that is left out costs speed only, so the default claims none.
        """
        return []

    @property
    def needs_spans(self) -> bool:
        """Whether the stage asks where in the original text a fragment starts.

        On a sheet without spans it takes position 0 of the sheet for the start of the text, so
        spans are turned on if an earlier step can rewrite the text.
        """
        return False

    @property
    def rewrites(self) -> bool:
        """Whether the stage may change characters, and not only the fragments' edges."""
        return True


def compile_steps(steps: Iterable[Step]) -> StageList:
    return StageList(step.stage() for step in steps)
