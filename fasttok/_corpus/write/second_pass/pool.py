"""The ids that a second pass reads, as one long array, and the documents in it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.rows import copy_ranges
from fasttok._corpus.layout.files import NPY_HEADER_BYTES
from fasttok._corpus.layout.location import Ints, Location
from fasttok._corpus.layout.manifest import Section, Shard
from fasttok._corpus.layout.ranges import cut, edges_of, groups, without_padding
from fasttok.errors import InputError

_PAGE_DOCUMENTS = 1 << 18
_PAGE_IDS = 1 << 23  # on average


class Holding(NamedTuple):
    """A section of a part, or of a stored corpus."""

    folder: Location
    section: Section
    dtype: str
    seq_len: int | None
    split: str
    owner: int  # the number of the part or the corpus
    first_number: int  # of its owner's documents, among those of all


class Batch(NamedTuple):
    numbers: Ints
    starts: Ints  # in the pool
    lengths: Ints

    def where(self, rows: NDArray[Any]) -> Batch:
        return Batch(self.numbers[rows], self.starts[rows], self.lengths[rows])


class Page(NamedTuple):
    """Consecutive documents of a holding, few enough to list in memory."""

    holding: Holding
    base: int  # of the holding, in the pool
    first: int
    n_documents: int

    @property
    def n_likely_ids(self) -> int:
        section = self.holding.section
        return section.n_ids * self.n_documents // section.n_documents

    def read(self) -> Batch:
        folder, section, _, seq_len, _, _, first_number = self.holding

        def read(name: str | None, dtype: Any, start: int, end: int) -> NDArray[Any]:
            position = NPY_HEADER_BYTES + start * np.dtype(dtype).itemsize
            return (folder / str(name)).read_array(dtype, end - start, position)

        first, end = self.first, self.first + self.n_documents
        bounds = read(section.bounds, np.int64, first, end + 1)
        if bounds[0] < 0 or bounds[-1] > section.n_ids or (np.diff(bounds) < 0).any():
            raise InputError(f"{folder / str(section.bounds)} is damaged; `fasttok verify` checks a corpus")
        ends = bounds[1:]
        if seq_len and section.n_padding:
            ends = without_padding(
                bounds, seq_len, lambda start, end: read(section.lengths, np.int32, start, end)
            )
        numbers = np.arange(first, end, dtype=np.int64)
        if section.order:
            numbers = read(section.order, np.int64, first, end)
        starts = bounds[:-1]
        return Batch(numbers + (first_number + section.first_number), self.base + starts, ends - starts)


class Pool:
    def __init__(self, holdings: Iterable[Holding]) -> None:
        self.pages: list[Page] = []
        self._shards: list[tuple[Location, Shard, str]] = []
        base = 0
        for holding in holdings:
            section = holding.section
            step = min(_PAGE_IDS * section.n_documents // (section.n_ids + 1) + 1, _PAGE_DOCUMENTS)
            for first in range(0, section.n_documents, step):
                self.pages.append(Page(holding, base, first, min(step, section.n_documents - first)))
            self._shards += [(holding.folder, shard, holding.dtype) for shard in section.shards]
            base += section.n_ids
        self.n_ids = base
        self.edges = edges_of([shard.n_ids for _, shard, _ in self._shards])  # of the shards

    def gather(self, column: int, starts: Ints, lengths: Ints, out: NDArray[Any], targets: Ints) -> None:
        """Copy ranges of the ids (column 0) or their masks to `targets` in `out`, which has any type."""
        starts, lengths, targets, numbers = cut(starts, lengths, targets, self.edges)
        for number, rows in groups(numbers):
            folder, shard, stored = self._shards[number]
            name, offset = (str(shard.mask), shard.mask_offset) if column else (shard.ids, shard.ids_offset)
            dtype = np.dtype(np.uint8 if column else stored)
            width, places, buffer = dtype.itemsize, targets[rows], out
            if dtype != out.dtype:
                edges = edges_of(lengths[rows])
                places, buffer = edges[:-1], np.empty(edges[-1], dtype)
            positions = offset + (starts[rows] - self.edges[number]) * width
            (folder / name).read_ranges(
                positions, lengths[rows] * width, buffer.view(np.uint8), places * width
            )
            if buffer is not out:
                copy_ranges(buffer.astype(out.dtype), places, lengths[rows], out, targets[rows])

    def remove_shard(self, number: int) -> None:
        folder, shard, _ = self._shards[number]
        for name in shard.names:
            (folder / name).remove()
