"""The tasks that fill the shards. Each reads and writes large blocks, and holds one share in memory.

Documents that keep their order are gathered straight from the pool. Documents that move are first scattered:
a task reads one cell of the pool, and writes it again as a run, sorted by the share of the result that each
document goes to. A share is then gathered from one block of every run. A run is stored in a few waves, so
that the shares that are done can free theirs.

A wave's file begins with the int64 positions of its blocks and of their end. A block is an int64 count, that
many int32 targets within the share, as many lengths, and then the ids and the masks.
"""

from __future__ import annotations

from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.threads import map_in_order
from fasttok._core.io.rows import copy_ranges
from fasttok._corpus.layout.files import Mark
from fasttok._corpus.layout.location import Buffers, Location
from fasttok._corpus.layout.ranges import cut, edges_of, groups, take
from fasttok._corpus.layout.remote import RemoteLocation
from fasttok._corpus.write.draft import Draft
from fasttok._corpus.write.second_pass.route import Moves, Pass, Route

_N_WAVES = 8
_MAX_SHARDS_PER_SHARE = 64
Written = list[tuple[str, int, Mark]]  # a file's name, a position in it, and what was written there


class Slab(NamedTuple):
    """Consecutive ids of one shard."""

    names: tuple[str, ...]  # of the shard's columns
    n_shard_ids: int
    offset: int
    n_ids: int


class Copier:
    def __init__(self, job: Pass, route: Route, planned: Draft, work: Location) -> None:
        self._job, self._moves, self._cell_ids = job, Moves(planned.target), route.cell_ids
        self._columns = job.layout.columns
        self.results = planned.results
        self._runs_folder, self._slabs_folder = work / "runs", work / "slabs"
        self.share_ids = job.task_ids(sum(section.n_ids for section in route.splits.values()))
        self.shares = _cut_into_shares(route, self.share_ids)
        self.edges = edges_of([sum(slab.n_ids for slab in share) for share in self.shares])
        self.runs = self._moves.cells if job.options.moves_documents else []
        self._wave_shares = -(-len(self.shares) // _N_WAVES)
        self._n_freed_waves = 0

    def scatter(self, run: int) -> bool:
        """Write one run."""
        starts, lengths, targets = self._moves.read(range(self.runs[run], self.runs[run] + 1))
        first = starts.min(keepdims=True)
        cell = self._blank(int((starts + lengths).max() - first[0]))
        for index, column in enumerate(cell):
            self._job.pool.gather(index, first, np.array([len(column)], np.int64), column, first * 0)
        targets, lengths, starts, shares = cut(targets, lengths, starts - first, self.edges)
        rows_of = dict(groups(shares))

        def block_bytes(share: int) -> int:
            rows = rows_of.get(share)
            return (
                0 if rows is None else 8 + 8 * len(rows) + self._job.layout.width * int(lengths[rows].sum())
            )

        def block(share: int) -> Buffers:
            if (rows := rows_of.get(share)) is not None:
                yield np.array([len(rows)], np.int64)
                yield np.array([targets[rows] - self.edges[share], lengths[rows]], np.int32)
                yield from (take(column, starts[rows], lengths[rows]) for column in cell)

        for wave, begin in enumerate(range(0, len(self.shares), self._wave_shares)):
            members = range(begin, min(begin + self._wave_shares, len(self.shares)))
            table = 8 * (len(members) + 1) + edges_of([block_bytes(share) for share in members])
            self._wave_file(run, wave).write(chain([table], *map(block, members)))
        return True

    def _wave_file(self, run: int, wave: int) -> Location:
        return self._runs_folder / str(wave) / str(run)

    def make_folders(self) -> None:
        if self._job.is_remote:
            self._slabs_folder.make_folder()
        if self._job.options.moves_documents:
            self._runs_folder.make_folder()
            for wave in range(_N_WAVES):
                (self._runs_folder / str(wave)).make_folder()

    def free_waves(self, n_done_shares: int) -> None:
        while self._n_freed_waves < n_done_shares // self._wave_shares:
            (self._runs_folder / str(self._n_freed_waves)).remove()
            self._n_freed_waves += 1

    def _blank(self, n_ids: int) -> list[NDArray[Any]]:
        if self._job.layout.seq_len:
            return [np.full(n_ids, column.padding, column.dtype) for column in self._columns]
        return [np.empty(n_ids, column.dtype) for column in self._columns]

    def gather(self, share: int) -> Written:
        """Write one share of the result."""
        start, end = self.edges[share : share + 2].tolist()
        columns = self._blank(end - start)
        if self._job.options.moves_documents:
            self._gather_from_runs(share, columns)
        elif end > start:
            self._gather_from_pool(start, end, columns)
        written, first = [], 0
        for slab in self.shares[share]:
            written += self._write(slab, [column[first : first + slab.n_ids] for column in columns])
            first += slab.n_ids
        return written

    def _gather_from_pool(self, start: int, end: int, columns: list[NDArray[Any]]) -> None:
        cells = range(start // self._cell_ids, (end - 1) // self._cell_ids + 1)
        starts, lengths, targets = self._moves.read(cells)
        begins = np.maximum(targets, start)  # The first and the last cell reach past the share.
        lengths = np.maximum(np.minimum(targets + lengths, end) - begins, 0)
        for index, column in enumerate(columns):
            self._job.pool.gather(index, starts + begins - targets, lengths, column, begins - start)

    def _gather_from_runs(self, share: int, columns: list[NDArray[Any]]) -> None:
        wave, member = divmod(share, self._wave_shares)

        def read(run: int) -> NDArray[np.uint8]:
            file = self._wave_file(run, wave)
            start, end = file.read_array(np.int64, 2, 8 * member).tolist()
            return file.read_array(np.uint8, end - start, start)

        n_threads = self._runs_folder.n_requests_at_once
        for block in filter(len, map_in_order(read, iter(range(len(self.runs))), n_threads)):
            n_moves = int(block[:8].view(np.int64)[0])
            position = 8 + 8 * n_moves
            targets, lengths = block[8:position].view(np.int32).astype(np.int64).reshape(2, -1)
            edges = edges_of(lengths)
            for column in columns:
                n_bytes = int(edges[-1]) * column.itemsize
                items = block[position : position + n_bytes].view(column.dtype)
                copy_ranges(items, edges[:-1], lengths, column, targets)
                position += n_bytes

    def _write(self, slab: Slab, columns: list[NDArray[Any]]) -> Written:
        written, headers = [], self._job.layout.headers(slab.n_shard_ids)
        for name, header, data in zip(slab.names, headers, columns, strict=True):
            position = len(header) + slab.offset * data.itemsize if slab.offset else 0
            buffers = [b"" if slab.offset else header, data]
            if not self.results.is_remote:
                (self.results / name).write_at(position, buffers, creates=False)
                (self.results / name).sync()
            elif slab.n_ids == slab.n_shard_ids:
                (self.results / name).write(buffers)
            else:
                (self._slabs_folder / f"{name}.{position}").write(buffers)
            written.append((name, position, Mark.of(buffers[0]) + Mark.of(data)))
        return written

    def join(self, files: list[tuple[str, list[int]]], task: int) -> bool:
        """At a URL, make one file of the slabs that were written at these positions."""
        name, positions = files[task]
        assert isinstance(self.results, RemoteLocation) and isinstance(self._slabs_folder, RemoteLocation)
        (self.results / name).concatenate(
            [self._slabs_folder / f"{name}.{position}" for position in positions]
        )
        return True


def _cut_into_shares(route: Route, share_ids: int) -> list[list[Slab]]:
    """Cut large shards evenly, and group small ones."""
    shares: list[list[Slab]] = []
    room = -1
    for shard in (shard for section in route.splits.values() for shard in section.shards):
        n_slabs = max(-(-shard.n_ids // share_ids), 1)
        for start, end in pairwise(shard.n_ids * k // n_slabs for k in range(n_slabs + 1)):
            if end - start > room or len(shares[-1]) == _MAX_SHARDS_PER_SHARE:
                shares.append([])
                room = share_ids
            shares[-1].append(Slab(shard.names, shard.n_ids, start, end - start))
            room -= end - start
    return shares
