"""Batches of windows in a shuffled order that is computed, never stored.

A shuffled list of ten billion windows would take 80 GB on every rank. A cipher is a permutation too, and
gives the window at any place of the order at once. Ours is a Feistel network on the fewest bits that hold
the windows' numbers: a round changes one half of the bits by a hash of the other, which can be undone, so
no two numbers collide. A result past the last window is enciphered again until it is one ("cycle
walking"), on average less than twice.

Saved training runs depend on this order, so it may never change.
"""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from fasttok._corpus.read.windows import Windows

_N_ROUNDS = 6
_MIN_BITS = 8  # with fewer, some orders are much likelier than others
_WORD = (1 << 64) - 1


def _scramble(word: int) -> int:
    """Hash 64 bits, as SplitMix64 does its state."""
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & _WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB & _WORD
    return word ^ word >> 31


class Permutation:
    """The numbers below `n`, in the order that `seed` chooses.

    >>> [Permutation(5, seed=0).at(place) for place in range(5)]
    [2, 4, 3, 1, 0]
    """

    def __init__(self, n: int, seed: int) -> None:
        self._n, self._n_bits = n, max((n - 1).bit_length(), _MIN_BITS)
        self._keys = [_scramble(_scramble(seed) + number + 1 & _WORD) for number in range(_N_ROUNDS)]

    def at(self, place: int) -> int:
        number = self._encipher(place)
        while number >= self._n:
            number = self._encipher(number)
        return number

    def _encipher(self, number: int) -> int:
        n_low = self._n_bits // 2
        n_high = self._n_bits - n_low
        low_bits, high_bits = (1 << n_low) - 1, (1 << n_high) - 1
        for key in self._keys:
            low = number & low_bits
            number = low << n_high | (number >> n_low) + _scramble(low ^ key) & high_bits
        return number


class Batches:
    """What `Corpus.batches` returns. `firsts` are where its batches begin in the shuffled order."""

    def __init__(self, windows: Windows, seed: int, firsts: range, batch_size: int) -> None:
        self._windows, self._order = windows, Permutation(len(windows), seed)
        self._firsts, self._batch_size = firsts, batch_size

    def __len__(self) -> int:
        return len(self._firsts)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if not self._firsts:
            raise StopIteration
        rows = [self._windows[self._order.at(self._firsts[0] + row)] for row in range(self._batch_size)]
        self._firsts = self._firsts[1:]  # only now, so that a read that failed can be tried again
        if isinstance(rows[0], dict):
            return {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        return np.stack(rows)
