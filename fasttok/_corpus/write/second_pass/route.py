"""Planning a second pass: every file of the result but its shards, and the moves that will fill those.

A move is three int64: a range of the pool (start, length), and its target among the result's ids, with the
splits taken end to end. Moves are stored in groups, by the cell of a grid that their key lies in. The key is
the start if the pool is to be scattered, and else the target.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fasttok._corpus.layout.files import Appender, Mark, write_marked
from fasttok._corpus.layout.layout import Layout
from fasttok._corpus.layout.location import Ints, Location
from fasttok._corpus.layout.manifest import Section
from fasttok._corpus.layout.ranges import cut, edges_of, groups
from fasttok._corpus.options import JobOptions
from fasttok._corpus.write.draft import Draft
from fasttok._corpus.write.second_pass.arrange import Batches, arrange
from fasttok._corpus.write.second_pass.choose import Choice, Chosen, Taken
from fasttok._corpus.write.second_pass.pool import Pool
from fasttok._corpus.write.shards import SplitWriter

MOVES, DIRECTORY = "moves", "directory"  # the second has (cell, first move, number of moves) for each group
_MOVE_BYTES = 24
MIN_TASK_IDS = 1 << 20
MIN_REMOTE_TASK_IDS = 1 << 24  # S3 joins stretches of 5 MiB or more, and a task may get half of this
_MAX_TASK_BYTES = 1 << 30


class Route(Struct):
    splits: dict[str, Section]
    files: dict[str, Mark]
    n_duplicates: int
    taken: list[Taken]
    cell_ids: int
    needed_until: list[int]  # for each shard of the pool: the end of the last key that reads it


class Pass(NamedTuple):
    """What a second pass is to do."""

    pool: Pool
    layout: Layout
    options: JobOptions
    choice: Choice
    is_remote: bool
    n_corpora: int = 0  # in a mix; otherwise the pool is the job's own, and is freed as it is used

    def task_ids(self, n_ids: int) -> int:
        """Return how many of so many ids one task holds in memory.

        With T bytes in tasks of M, scattering makes (T / M)² blocks of M² / T bytes. So M is the root of
        T times a megabyte; but there are at least 32 tasks, so that little is on disk twice.
        """
        width = self.layout.width
        n_bytes = min(math.isqrt(n_ids * width << 20), n_ids * width // 32, _MAX_TASK_BYTES)
        if not self.options.moves_documents:  # S3 joins at most 10,000 stretches.
            n_bytes = min(n_bytes, max(32 << 20, n_ids * width // 5000))
        return max(n_bytes // width, MIN_REMOTE_TASK_IDS if self.is_remote else MIN_TASK_IDS)


def plan_route(job: Pass, digests: Location, draft: Draft, _: int) -> Route:
    """The one task of the step that plans."""
    return draft.complete(Route, functools.partial(_write_route, job, digests), [MOVES, DIRECTORY])


def _write_route(job: Pass, digests: Location, folder: Location) -> Route:
    chosen, moves = Chosen(job.pool, job.choice, digests), _MoveWriter(job, folder)
    splits: dict[str, Section] = {}
    files: dict[str, Mark] = {}
    for split in job.layout.splits:
        writer = SplitWriter(job.layout, split, folder)
        n_ids_before = sum(section.n_ids for section in splits.values())
        _place(job, functools.partial(chosen.batches, split), writer, moves, n_ids_before)
        splits[split], side_files = writer.finish()
        files |= side_files
        # The tasks create no shard, or a late one could leave its slab where a published shard was.
        for shard in () if job.is_remote else splits[split].shards:
            for name in shard.names:
                (folder / name).write_at(0, [])
    moves.finish()
    taken = [chosen.count(owner) for owner in range(job.n_corpora)]
    return Route(splits, files, chosen.n_duplicates, taken, moves.cell_ids, moves.needed_until.tolist())


def _place(job: Pass, batches: Batches, writer: SplitWriter, moves: _MoveWriter, n_ids_before: int) -> None:
    """Give each document of a split its place."""
    order = arrange(batches, job.options)
    for numbers in order.numbers() if job.layout.has_order else ():
        writer.add_numbers(numbers)
    for starts, lengths, paddings in order.windows():
        first = n_ids_before + writer.state.n_ids
        edges = writer.add(lengths, paddings)
        writer.reserve(edges)
        moves.add(starts, lengths, first + edges[:-1])
    writer.reserve(writer.pad(), continues=True)


class _MoveWriter:
    def __init__(self, job: Pass, folder: Location) -> None:
        self._folder, self._pool, self._is_scattered = folder, job.pool, job.options.moves_documents
        self.cell_ids = job.task_ids(job.pool.n_ids)
        shard_ends = job.pool.edges[1:]
        self.needed_until = shard_ends.copy() if self._is_scattered else np.zeros_like(shard_ends)
        self._file, self._directory = Appender(folder / MOVES), [np.empty((0, 3), np.int64)]

    def add(self, starts: Ints, lengths: Ints, targets: Ints) -> None:
        if not lengths.any():
            return
        is_new = np.append(True, (np.diff(starts) != lengths[:-1]) | (np.diff(targets) != lengths[:-1]))
        firsts = np.flatnonzero(is_new)  # Documents that stay neighbours take one move.
        starts, lengths, targets = starts[firsts], np.add.reduceat(lengths, firsts), targets[firsts]
        keys = starts if self._is_scattered else targets
        lowest, highest = int(keys.min()) // self.cell_ids, int((keys + lengths).max()) // self.cell_ids
        grid = np.arange(lowest, highest + 2, dtype=np.int64) * self.cell_ids
        if self._is_scattered:
            starts, lengths, targets, cells = cut(starts, lengths, targets, grid)
        else:
            targets, lengths, starts, cells = cut(targets, lengths, starts, grid)
            _, sizes, places, shards = cut(starts, lengths, targets, self._pool.edges)
            np.maximum.at(self.needed_until, shards, places + sizes)
        found, n_moves = np.unique(cells, return_counts=True)
        firsts = self._file.mark.size // _MOVE_BYTES + edges_of(n_moves)[:-1]
        self._directory.append(np.column_stack([lowest + found, firsts, n_moves]))
        self._file.write(np.column_stack([starts, lengths, targets])[np.argsort(cells, kind="stable")])

    def finish(self) -> None:
        self._file.seal()
        write_marked(self._folder / DIRECTORY, self._directory)


class Moves:
    """The stored moves, by cell."""

    def __init__(self, folder: Location) -> None:
        directory = np.frombuffer((folder / DIRECTORY).read(), np.int64).reshape(-1, 3)
        self._file = folder / MOVES
        self._groups = {cell: directory[rows, 1:] for cell, rows in groups(directory[:, 0])}
        self.cells = list(self._groups)

    def read(self, cells: range) -> tuple[Ints, Ints, Ints]:
        found = [self._groups[cell] for cell in cells if cell in self._groups]
        firsts, n_moves = np.concatenate([np.empty((0, 2), np.int64), *found]).T
        edges = edges_of(n_moves)
        moves = np.empty(3 * edges[-1], np.int64)
        self._file.read_ranges(
            firsts * _MOVE_BYTES, n_moves * _MOVE_BYTES, moves.view(np.uint8), edges[:-1] * _MOVE_BYTES
        )
        return moves[0::3], moves[1::3], moves[2::3]
