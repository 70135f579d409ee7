"""The order of the stored documents. Only their index is in memory, and only if they move."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.rows import best_fit, permutation, read_ranges
from fasttok._corpus.layout.files import NPY_HEADER_BYTES
from fasttok._corpus.options import JobOptions
from fasttok._corpus.write.part import BOUNDS, IS_VAL, Part

Ints = NDArray[np.int64]
_BATCH_DOCUMENTS = 1 << 18


class Batch(NamedTuple):
    """Documents that are stored next to each other."""

    numbers: Ints  # in input order, over both splits
    starts: Ints  # in the parts' ids, taken end to end
    lengths: Ints
    paddings: Ints | None = None  # after each document


class PartStore:
    """The ids of all parts, as one array on disk."""

    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts
        self._bases = np.cumsum([0, *(part.state.tally.n_tokens for part in parts)])

    def batches(self, split: str) -> Iterator[Batch]:
        """List a split's documents in input order."""
        first_number = 0
        for (folder, state), base in zip(self._parts, self._bases, strict=False):
            for first in range(0, state.tally.n_documents, _BATCH_DOCUMENTS):
                n = min(_BATCH_DOCUMENTS, state.tally.n_documents - first)
                bounds = np.fromfile(folder / BOUNDS, np.int64, n + 1, offset=NPY_HEADER_BYTES + 8 * first)
                rows = np.arange(n)
                if IS_VAL in state.marks:
                    is_val = np.fromfile(folder / IS_VAL, bool, n, offset=NPY_HEADER_BYTES + first)
                    rows = rows[is_val == (split == "val")]
                yield Batch(first_number + first + rows, base + bounds[rows], bounds[rows + 1] - bounds[rows])
            first_number += state.tally.n_documents

    def gather(self, name: str, starts: Ints, lengths: Ints, out: NDArray[Any], targets: Ints) -> None:
        """Copy ranges of the parts' file `name` to `targets` in `out`. No range spans two parts."""
        order = np.flatnonzero(lengths)
        order = order[np.argsort(starts[order], kind="stable")]
        edges = np.searchsorted(starts[order], self._bases)
        for number in np.flatnonzero(np.diff(edges)):
            rows, width = order[edges[number] : edges[number + 1]], out.itemsize
            positions = NPY_HEADER_BYTES + (starts[rows] - self._bases[number]) * width
            with (self._parts[number].folder / name).open("rb", buffering=0) as file:
                read_ranges(file, positions, lengths[rows] * width, out.view(np.uint8), targets[rows] * width)


def arrange(store: PartStore, split: str, options: JobOptions) -> Iterator[Batch]:
    """List a split's documents in the order in which they are stored."""
    if not options.shuffle and options.pack == "concat":
        yield from store.batches(split)
        return
    columns = list(zip(*(batch[:3] for batch in store.batches(split)), strict=True))
    if not (columns and any(map(len, columns[0]))):
        return
    numbers, starts, lengths = (np.concatenate(columns.pop(0)) for _ in range(3))
    seed = options.seed if options.shuffle else None
    if options.seq_len and options.pack == "best-fit":
        order, paddings = _pack(lengths, options.seq_len, seed)
    else:
        order, paddings = permutation(len(lengths), options.seed), None
    for first, last in pairwise([*range(0, len(order), _BATCH_DOCUMENTS), len(order)]):
        rows = order[first:last]
        yield Batch(
            numbers[rows], starts[rows], lengths[rows], None if paddings is None else paddings[first:last]
        )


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
