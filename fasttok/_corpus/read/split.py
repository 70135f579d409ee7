"""One split of a stored corpus, as flat arrays over all its shards and sections."""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fasttok._base.wording import counted
from fasttok._corpus.layout.files import NPY_HEADER_BYTES
from fasttok._corpus.layout.location import Ints
from fasttok._corpus.layout.ranges import without_padding
from fasttok._corpus.read.stored import MAX_OPEN_MAPS, StoredFiles
from fasttok.errors import InputError

DOCUMENTS_AT_ONCE = 1 << 17
IDS_AT_ONCE = 1 << 21


def position_of(index: SupportsIndex, n: int, what: str) -> int:
    position = operator.index(index)
    if not -n <= position < n:
        raise IndexError(f"{what} {position} is out of range for {counted(n, what)}")
    return position % n


class StoredSplit:
    """Every method reads only the range that it is asked for. Ranges are half-open, and must be valid."""

    def __init__(self, files: StoredFiles, name: str) -> None:
        manifest = files.manifest
        if name not in manifest.splits:
            raise ValueError(f"{files.location} has no split {name!r}, only {', '.join(manifest.splits)}")
        self.files, self.name, self.sections = files, name, manifest.splits[name].sections
        self.dtype, self.seq_len = np.dtype(manifest.dtype), manifest.options["seq_len"]
        self.shards = [shard for section in self.sections for shard in section.shards]
        self._shard_edges = list(accumulate((shard.n_ids for shard in self.shards), initial=0))
        self._id_edges = list(accumulate((section.n_ids for section in self.sections), initial=0))
        self._document_edges = list(accumulate((section.n_documents for section in self.sections), initial=0))
        self._row_edges = [edge // (self.seq_len or 1) for edge in self._id_edges]
        self.n_ids, self.n_documents = self._shard_edges[-1], self._document_edges[-1]
        self.has_padding = any(section.n_padding for section in self.sections)
        sizes = self._expected_sizes()
        files.pin(sizes)
        for file, size in sizes.items():  # A missing or cut file is reported now, not hours into training.
            files.require_size(file, size)
        files.map_early(list(sizes))
        self._copies = files.is_mapped and len(sizes) > MAX_OPEN_MAPS // 2  # A view would keep its file open.

    def _expected_sizes(self) -> dict[str, int]:
        sizes: dict[str | None, int] = {}
        for section in self.sections:
            sizes[section.bounds] = NPY_HEADER_BYTES + 8 * (section.n_documents + 1)
            sizes[section.lengths] = NPY_HEADER_BYTES + 4 * (section.n_ids // (self.seq_len or 1))
            for shard in section.shards:
                sizes[shard.ids] = shard.ids_offset + shard.n_ids * self.dtype.itemsize
                sizes[shard.mask] = shard.mask_offset + shard.n_ids
        return {name: size for name, size in sizes.items() if name is not None}

    def _across(
        self,
        edges: list[int],
        start: int,
        end: int,
        dtype: Any,
        read: Callable[[int, int, int], NDArray[Any]],
    ) -> NDArray[Any]:
        """Join what ``read(number, start, end)`` gives of each interval of `edges` that a range touches."""
        found, number = [], bisect_right(edges, start) - 1
        if start < end <= edges[number + 1] and not self._copies:
            return read(number, start - edges[number], end - edges[number])
        while start < end:
            stop = min(end, edges[number + 1])
            array = read(number, start - edges[number], stop - edges[number])
            found.append(array.copy() if self._copies else array)
            start, number = stop, number + 1
        return found[0] if len(found) == 1 else np.concatenate([np.empty(0, dtype), *found])

    def ids(self, start: int, end: int) -> NDArray[Any]:
        return self._across(self._shard_edges, start, end, self.dtype, self._shard_ids)

    def _shard_ids(self, number: int, start: int, end: int) -> NDArray[Any]:
        shard = self.shards[number]
        return self.files.read(shard.ids, self.dtype, shard.ids_offset, start, end)

    def mask(self, start: int, end: int) -> NDArray[np.uint8]:
        def read(number: int, start: int, end: int) -> NDArray[Any]:
            shard = self.shards[number]
            return self.files.read(str(shard.mask), np.uint8, shard.mask_offset, start, end)

        if not self.files.manifest.has_mask:
            raise ValueError("this corpus has no loss mask; chat data gives one")
        return self._across(self._shard_edges, start, end, np.uint8, read)

    def row_lengths(self, start: int, end: int) -> NDArray[np.int32]:
        """Return how many ids of these rows are not padding."""
        return self._across(self._row_edges, start, end, np.int32, self._section_lengths)

    def _section_lengths(self, number: int, start: int, end: int) -> NDArray[np.int32]:
        return self.files.read(str(self.sections[number].lengths), np.int32, NPY_HEADER_BYTES, start, end)

    def numbers(self, start: int, end: int) -> Ints:
        """Return the number that each of these documents has in the input."""

        def read(number: int, start: int, end: int) -> NDArray[Any]:
            section = self.sections[number]
            if section.order is None:
                return np.arange(start, end, dtype=np.int64) + section.first_number
            order: Ints = self.files.read(section.order, np.int64, NPY_HEADER_BYTES, start, end)
            return order + section.first_number

        numbers = self._across(self._document_edges, start, end, np.int64, read)
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < self.files.manifest.n_numbers:
            raise InputError(f"{self.files.location} is damaged: a document is from none of its inputs")
        return numbers

    def bounds(self, start: int, end: int) -> Ints:
        """Return entries of the list of where each document begins, and then where the last one ends."""

        def read(number: int, start: int, end: int) -> NDArray[Any]:
            bounds = self._section_bounds(number, start, end)
            return bounds + self._id_edges[number] if number else bounds

        if not self.sections:
            return np.zeros(1, np.int64)[start:end]
        return self._across([*self._document_edges[:-1], self.n_documents + 1], start, end, np.int64, read)

    def _section_bounds(self, number: int, start: int, end: int) -> Ints:
        return self.files.read(str(self.sections[number].bounds), np.int64, NPY_HEADER_BYTES, start, end)

    def spans(self, start: int, end: int) -> tuple[Ints, Ints]:
        """Return where these documents begin, and where they end: before any padding."""
        bounds = self.bounds(start, end + 1)
        if bounds[0] < 0 or bounds[-1] > self.n_ids or (bounds[1:] < bounds[:-1]).any():
            raise self._damaged(start)
        ends = without_padding(bounds, self.seq_len, self.row_lengths) if self.has_padding else bounds[1:]
        return bounds[:-1], ends

    def span(self, index: int) -> tuple[int, int]:
        """Do what `spans` does for one document, without the overhead of arrays."""
        number = bisect_right(self._document_edges, index) - 1
        place, first = index - self._document_edges[number], self._id_edges[number]
        start, end = self._section_bounds(number, place, place + 2).tolist()
        if not 0 <= start <= end <= self._id_edges[number + 1] - first:
            raise self._damaged(index)
        if self.has_padding and start < end:
            row = (end - 1) // self.seq_len
            end = max(
                start, min(end, row * self.seq_len + self._section_lengths(number, row, row + 1).item())
            )
        return first + start, first + end

    def _damaged(self, index: int) -> InputError:
        return InputError(f"the bounds of document {index} in {self.files.location} are damaged")

    def runs(self, start: int, end: int) -> Iterator[tuple[Ints, Ints]]:
        """Yield the `spans` of these documents in runs: up to IDS_AT_ONCE ids, or one longer document."""
        for first, last in stretches(start, end, DOCUMENTS_AT_ONCE):
            starts, ends = self.spans(first, last)
            while len(starts):
                n_taken = max(1, int(ends.searchsorted(starts[0] + IDS_AT_ONCE, "right")))
                yield starts[:n_taken], ends[:n_taken]
                starts, ends = starts[n_taken:], ends[n_taken:]

    def first_document_after(self, position: int) -> int:
        """Count the documents that begin at or before a position."""
        number = bisect_right(self._id_edges, position) - 1
        place, n_own = position - self._id_edges[number], self.sections[number].n_documents
        if self.files.is_mapped:
            n_before = int(self._section_bounds(number, 0, n_own).searchsorted(place, "right"))
        else:
            n_before = bisect_right(
                range(n_own), place, key=lambda i: self._section_bounds(number, i, i + 1)[0]
            )
        return self._document_edges[number] + n_before


def stretches(start: int, end: int, size: int | None = None) -> Iterator[tuple[int, int]]:
    """Cut a range into those of `size` items; by default, of as many ids as are read at once."""
    step = size or IDS_AT_ONCE
    return ((first, min(first + step, end)) for first in range(start, end, step))
