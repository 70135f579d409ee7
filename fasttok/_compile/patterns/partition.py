"""The classes of characters that a list of sets tells apart.

A table with a column for each of a million characters would be too large. But a pattern treats two
characters alike if each of its sets holds both or neither. [a-m] and [h-z] leave four classes: a-g, h-m,
n-z and the rest. Each set splits the classes so far in two. The work is done on the runs between the sets'
edges, never on single characters.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fasttok._core.common.classes import ClassTable
from fasttok._unicode.charsets import N_CODES, CharSet


class Partition:
    """Numbers the classes; ``members[chars]`` has a bit for each class in one of the given sets.

    >>> Partition([CharSet.between("a", "m"), CharSet.between("h", "z")]).n_classes
    4
    """

    def __init__(self, sets: Sequence[CharSet]) -> None:
        self._edges = _all_edges(sets)
        starts = self._edges[:-1]
        self._class_of_run = np.zeros(len(starts), np.intp)
        for chars in sets:
            refined = 2 * self._class_of_run + chars.contains(starts)
            self._class_of_run = (np.cumsum(np.bincount(refined) > 0) - 1)[refined]
        self.n_classes = int(self._class_of_run.max()) + 1
        self.examples = np.empty(self.n_classes, np.int32)
        self.examples[self._class_of_run] = starts
        self.members = {
            chars: int.from_bytes(np.packbits(chars.contains(self.examples), bitorder="little"), "little")
            for chars in sets
        }

    def classify(self, codes: ArrayLike) -> list[int]:
        return list(
            self._class_of_run[np.searchsorted(self._edges, np.asarray(codes), side="right") - 1].tolist()
        )

    def union(self, class_bits: int) -> CharSet:
        """Return the characters of the classes whose bits are set."""
        chosen = np.array([class_bits >> number & 1 for number in range(self.n_classes)], np.bool_)
        return CharSet(self._edges[np.diff(chosen[self._class_of_run], prepend=False, append=False)])

    def table(self) -> ClassTable:
        return ClassTable(self._class_of_run.astype(np.uint8), np.diff(self._edges))


def table_of_flags(flags: Sequence[tuple[CharSet, int]]) -> ClassTable:
    """Return the table from each character to the OR of the flags of the sets that hold it."""
    edges = _all_edges([chars for chars, _ in flags])
    runs = np.zeros(len(edges) - 1, np.uint8)
    for chars, bits in flags:
        runs[chars.contains(edges[:-1])] |= bits
    return ClassTable(runs, np.diff(edges))


def _all_edges(sets: Sequence[CharSet]) -> NDArray[np.int64]:
    edges = np.sort(np.concatenate([[0, N_CODES], *(chars.edges for chars in sets)]))
    return np.asarray(edges[np.diff(edges, prepend=-1) != 0])
