"""Laying out one split: which shard each id goes to, and the files that say where its documents are.

This needs only the documents' lengths. The ids themselves follow, from any thread or machine.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fasttok._corpus.layout import names
from fasttok._corpus.layout.files import NPY_HEADER_BYTES, Appender, Mark, npy_header, write_marked
from fasttok._corpus.layout.layout import Layout
from fasttok._corpus.layout.location import Buffers, Ints, Location
from fasttok._corpus.layout.manifest import Name, Section, Shard
from fasttok._corpus.layout.ranges import edges_of

_ROWS_AT_ONCE = 1 << 20


class ShardState(Struct, frozen=True):
    n_ids: int = 0
    n_documents: int = 0  # where documents stay whole
    marks: tuple[Mark, ...] = (Mark(), Mark())  # of its columns, as far as `SplitWriter.sum` was told


class SplitState(Struct, frozen=True):
    """Immutable, so that an earlier one can be kept at no cost."""

    n_documents: int = 0
    n_tokens: int = 0
    n_ids: int = 0  # with padding
    end: int = 0  # of the last document
    full: tuple[ShardState, ...] = ()
    last: ShardState = ShardState()

    @property
    def shards(self) -> tuple[ShardState, ...]:
        return (*self.full, self.last)


class Stretch(NamedTuple):
    """The ids from `start` to `end` of those just added go to `offset` in a shard."""

    shard: int
    offset: int
    start: int
    end: int


class SplitWriter:
    def __init__(
        self,
        layout: Layout,
        split: str,
        folder: Location,
        state: SplitState | None = None,
        marks: Mapping[str, Mark] = {},
    ) -> None:
        self.state = state or SplitState()
        self._layout, self._split, self._folder = layout, split, folder
        self._format, self._capacity = layout.format, layout.capacity
        self._padded_ends: list[Ints] = []  # where padding begins

        def open_list(suffix: str) -> Appender:
            name = layout.name(suffix, split)
            return Appender(folder / name, NPY_HEADER_BYTES, marks.get(name))

        self._bounds = open_list(names.BOUNDS)
        self._order = open_list(names.ORDER) if layout.has_order else None
        self.files = {file.location.name: file for file in (self._bounds, self._order) if file}

    def add_numbers(self, numbers: Ints) -> None:
        if self._order:
            self._order.write(numbers.astype(np.int64, copy=False))

    def add(self, lengths: Ints, paddings: Ints | None = None, *, continues: bool = False) -> Ints:
        """Add documents, each with `paddings` ids after it, or more ids to the last. Return their edges."""
        state = self.state
        edges = edges_of(lengths if paddings is None else lengths + paddings)
        n_ids = int(edges[-1])
        if not continues:
            self._bounds.write(edges[:-1] + state.n_ids)
        if paddings is not None:
            self._padded_ends.append((state.n_ids + edges[:-1] + lengths)[paddings > 0])
        if len(lengths):
            self.state = replace(
                state,
                n_documents=state.n_documents + (0 if continues else len(lengths)),
                n_tokens=state.n_tokens + n_ids - (0 if paddings is None else int(paddings.sum())),
                n_ids=state.n_ids + n_ids,
                end=state.n_ids + int(edges[-2] + lengths[-1]),
            )
        return edges

    def fill(self, edges: Ints, *, continues: bool = False) -> Iterator[Stretch]:
        """Deal the ids that were just added to shards. While a stretch is yielded, its shard is the last."""
        if self._format.index_suffixes and not continues:
            return self._fill_with_documents(edges)
        return self._fill_with_ids(int(edges[-1]))

    def reserve(self, edges: Ints, *, continues: bool = False) -> None:
        """Like `fill`, for ids that others will write."""
        for _ in self.fill(edges, continues=continues):
            pass

    def _fill_with_ids(self, n_ids: int) -> Iterator[Stretch]:
        start = 0
        while start < n_ids:
            if self.state.last.n_ids == self._capacity:
                self._begin_shard()
            end = min(n_ids, start + self._capacity - self.state.last.n_ids)
            yield self._grow(start, end, 0)
            start = end

    def _fill_with_documents(self, edges: Ints) -> Iterator[Stretch]:
        first = 0
        while first < len(edges) - 1:
            room = max(self._capacity - self.state.last.n_ids, 0)
            last = int(np.searchsorted(edges, edges[first] + room, side="right")) - 1
            if last == first and self.state.last.n_ids:
                self._begin_shard()
                continue
            last = max(last, first + 1)  # a document longer than a shard gets one of its own
            yield self._grow(int(edges[first]), int(edges[last]), last - first)
            first = last

    def _begin_shard(self) -> None:
        self.state = replace(self.state, full=self.state.shards, last=ShardState())

    def _grow(self, start: int, end: int, n_documents: int) -> Stretch:
        shard = self.state.last
        self._format.check_shard(shard.n_ids + end - start)
        grown = ShardState(shard.n_ids + end - start, shard.n_documents + n_documents, shard.marks)
        self.state = replace(self.state, last=grown)
        return Stretch(len(self.state.full), shard.n_ids, start, end)

    def sum(self, marks: list[Mark]) -> None:
        """Add the marks of a stretch's columns to those of the last shard."""
        shard = self.state.last
        summed = tuple(map(Mark.__add__, shard.marks, marks))
        self.state = replace(self.state, last=ShardState(shard.n_ids, shard.n_documents, summed))

    def pad(self) -> Ints:
        """Add the ids that the last row lacks, and return edges for `fill`."""
        n_missing = -self.state.n_ids % (self._layout.seq_len or 1)
        if n_missing:
            self._padded_ends.append(np.array([self.state.n_ids], np.int64))
            self.state = replace(self.state, n_ids=self.state.n_ids + n_missing)
        return np.array([0, n_missing] if n_missing else [0], np.int64)

    def finish(self) -> tuple[Section, dict[str, Mark]]:
        """Complete every file but the shards' columns, and return the split's entry and those files."""
        layout, state = self._layout, self.state
        self._bounds.write(np.array([state.end], np.int64))
        marks = {name: file.seal_as_npy() for name, file in self.files.items()}
        lengths = None
        if layout.seq_len:
            lengths = Name(layout.name(names.LENGTHS, self._split))
            marks[lengths] = write_marked(self._folder / lengths, self._row_lengths(layout.seq_len))
        if self._format.index_suffixes:
            marks |= self._write_indexes()
        shards = [self._entry(number, shard.n_ids) for number, shard in enumerate(state.shards)]
        bounds = Name(self._bounds.location.name)
        order = Name(self._order.location.name) if self._order else None
        n_padding = state.n_ids - state.n_tokens
        return Section(state.n_documents, state.n_tokens, n_padding, bounds, order, lengths, shards), marks

    def _entry(self, number: int, n_ids: int) -> Shard:
        ids, *masks = (
            (Name(self._layout.name(column.suffix, self._split, number)), column.offset)
            for column in self._layout.columns
        )
        mask, mask_offset = masks[0] if masks else (None, 0)
        return Shard(ids[0], n_ids, mask, ids[1], mask_offset)

    def _row_lengths(self, seq_len: int) -> Buffers:
        n_rows = self.state.n_ids // seq_len
        ends = np.concatenate([np.empty(0, np.int64), *self._padded_ends])
        yield npy_header(np.int32, (n_rows,))
        for first in range(0, n_rows, _ROWS_AT_ONCE):
            lengths = np.full(min(_ROWS_AT_ONCE, n_rows - first), seq_len, np.int32)
            here = ends[slice(*np.searchsorted(ends, [first * seq_len, (first + len(lengths)) * seq_len]))]
            lengths[here // seq_len - first] = here % seq_len
            yield lengths

    def _write_indexes(self) -> dict[str, Mark]:
        layout, marks, first = self._layout, {}, 0
        for number, shard in enumerate(self.state.shards):
            bounds = self._bounds.location.read_array(
                np.int64, shard.n_documents + 1, NPY_HEADER_BYTES + 8 * first
            )
            contents = self._format.indexes(layout.dtype, np.diff(bounds), layout.tokenizer_name)
            for suffix, buffers in zip(self._format.index_suffixes, contents, strict=True):
                name = layout.name(suffix, self._split, number)
                marks[name] = write_marked(self._folder / name, buffers)
            first += shard.n_documents
        return marks
