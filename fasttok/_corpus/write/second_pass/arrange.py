"""The order of a split's documents. Only their index is in memory, and only if they move."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.rows import best_fit, shuffle
from fasttok._corpus.layout.location import Ints
from fasttok._corpus.options import JobOptions
from fasttok._corpus.write.second_pass.pool import Batch

# Documents are placed in windows of at least so many, and in at most so many windows.
_WINDOW_DOCUMENTS, _MAX_WINDOWS = 1 << 18, 256
Batches = Callable[[], Iterator[Batch]]


class Window(NamedTuple):
    """Documents that are stored next to each other."""

    starts: Ints
    lengths: Ints
    paddings: Ints | None = None  # after each


class InOrder:
    def __init__(self, batches: Batches) -> None:
        self._batches = batches

    def numbers(self) -> Iterator[Ints]:
        return (batch.numbers for batch in self._batches())

    def windows(self) -> Iterator[Window]:
        return (Window(batch.starts, batch.lengths) for batch in self._batches())


class _InMemory(InOrder):
    def __init__(self, batches: Batches) -> None:
        super().__init__(batches)
        self._n_documents, self._largest = 0, dict.fromkeys(Batch._fields, 0)
        for batch in batches():
            self._n_documents += len(batch.lengths)
            for name, values in batch._asdict().items():
                self._largest[name] = int(values.max(initial=self._largest[name]))

    def _column(self, name: str) -> NDArray[Any]:
        column = np.empty(self._n_documents, np.uint32 if self._largest[name] < 1 << 32 else np.int64)
        first = 0
        for batch in self._batches():
            column[first : first + len(batch.lengths)] = getattr(batch, name)
            first += len(batch.lengths)
        return self._put_in_order(column)

    def _put_in_order(self, column: NDArray[Any]) -> NDArray[Any]:
        raise NotImplementedError

    def _in_windows(self, column: NDArray[Any]) -> Iterator[Ints]:
        step = max(_WINDOW_DOCUMENTS, len(column) // _MAX_WINDOWS)
        return (column[first : first + step].astype(np.int64) for first in range(0, len(column), step))

    def numbers(self) -> Iterator[Ints]:
        return self._in_windows(self._column("numbers"))

    def windows(self) -> Iterator[Window]:
        return map(
            Window, self._in_windows(self._column("starts")), self._in_windows(self._column("lengths"))
        )


class Shuffled(_InMemory):
    """One seed shuffles each column alike and in place, so the index takes 12 bytes a document at most."""

    def __init__(self, batches: Batches, seed: int) -> None:
        super().__init__(batches)
        self._seed = seed

    def _put_in_order(self, column: NDArray[Any]) -> NDArray[Any]:
        shuffle(column, self._seed)
        return column


class Packed(_InMemory):
    def __init__(self, batches: Batches, seq_len: int, seed: int | None) -> None:
        super().__init__(batches)
        lengths: Ints = np.concatenate([np.empty(0, np.int64), *(batch.lengths for batch in batches())])
        self._order, self._paddings = _pack(lengths, seq_len, seed) if len(lengths) else (lengths, lengths)

    def _put_in_order(self, column: NDArray[Any]) -> NDArray[Any]:
        return column[self._order]

    def windows(self) -> Iterator[Window]:
        for window, paddings in zip(super().windows(), self._in_windows(self._paddings), strict=True):
            yield window._replace(paddings=paddings)


def arrange(batches: Batches, options: JobOptions) -> InOrder:
    if options.seq_len and options.pack == "best-fit":
        return Packed(batches, options.seq_len, options.seed if options.shuffle else None)
    return Shuffled(batches, options.seed) if options.shuffle else InOrder(batches)


def permutation(n: int, seed: int) -> Ints:
    order = np.arange(n, dtype=np.int64)
    shuffle(order, seed)
    return order


def _pack(lengths: Ints, seq_len: int, seed: int | None) -> tuple[Ints, Ints]:
    """Pack by best-fit decreasing. Return the documents' order, and the padding after each.

    A document longer than a row begins a row and runs on through the next ones.
    """
    ties = np.arange(len(lengths)) if seed is None else permutation(len(lengths), seed)
    longest_first = ties[np.argsort(-lengths[ties], kind="stable")]
    del ties
    bins = best_fit(lengths[longest_first], seq_len)
    n_bins = int(bins.max()) + 1
    # Bins are opened from the longest document down, which is no order to train in.
    if seed is None:
        ranks = np.full(n_bins, len(lengths))
        np.minimum.at(ranks, bins, longest_first)
    else:
        ranks = permutation(n_bins, seed)
    by_bin = np.argsort(ranks[bins], kind="stable")
    order, bins = longest_first[by_bin], bins[by_bin]
    lasts = np.flatnonzero(np.diff(bins, append=-1))
    paddings = np.zeros(len(order), np.int64)
    paddings[lasts] = -np.diff(np.cumsum(lengths[order])[lasts], prepend=0) % seq_len
    return order, paddings
