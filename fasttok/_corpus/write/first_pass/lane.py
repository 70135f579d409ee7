"""Encoding units: each is a lane of the conveyor, from its sources to its part."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from fasttok._corpus.layout.layout import Layout
from fasttok._corpus.write.draft import Draft
from fasttok._corpus.write.first_pass.conveyor import Conveyor, Lane
from fasttok._corpus.write.first_pass.encoder import DocumentEncoder
from fasttok._corpus.write.first_pass.loads import Load, prepare
from fasttok._corpus.write.first_pass.part import Cursor, Part, PartWriter, Settled, Write
from fasttok._corpus.write.first_pass.units import Unit
from fasttok._corpus.write.losses import check_errors_so_far
from fasttok._sources import blocks
from fasttok._sources.blocks import BadFile, BadRecord, Chunk, ReadOptions, Reject
from fasttok._sources.files import Source
from fasttok._sources.reader import fatal_error, read_strands, total_size

CHECKPOINT_SECONDS = 1.0
_BLOCKS_AHEAD = 32  # per thread, encoded and waiting for their place
# A job of so many blocks takes them six at a time, which leaves the interpreter less to do.
_MANY_BLOCKS = 256
Advance = Callable[[int], object]
Placed = tuple[list[Write], Settled]


class Task(NamedTuple):
    """One unit, and how to store it."""

    unit: Unit
    sources: list[Source]  # its own
    layout: Layout | None
    draft: Draft
    dedup: bool = False


class Run(NamedTuple):
    """What the lanes of one process share."""

    encoder: DocumentEncoder
    n_job_bytes: int
    max_errors: float | None
    n_threads: int
    advance: Advance

    @property
    def reading(self) -> ReadOptions:
        reading, options = self.encoder.reading, self.encoder.options
        if self.encoder.is_random or options.chat:  # A chunk's end seeds its random stream.
            return reading
        is_large = self.n_job_bytes >= _MANY_BLOCKS * blocks.BLOCK_BYTES
        return reading._replace(chunk_blocks=6 if is_large else 1, batches_files=not options.limits_length)


def encode_units(run: Run, tasks: Sequence[Task], on_done: Callable[[int, Part], object]) -> None:
    """Encode what the tasks' drafts still lack. `on_done` gets each task's index and part."""
    lanes: list[Callable[[], Lane]] = []
    for index, task in enumerate(tasks):
        if part := task.draft.finished(Part):
            run.advance(task.unit.size)
            on_done(index, part)
        else:
            lanes.append(partial(_Lane, run, task, partial(on_done, index)))
    reads_here = any(source.size is None for task in tasks for source in task.sources)
    # glibc then reuses each block's buffers instead of mapping fresh pages for the next: its thresholds for
    # mapping and for trimming rise to the largest mapped chunk freed so far.
    np.empty(30 << 20, np.uint8)
    Conveyor(lanes, run.n_threads, _BLOCKS_AHEAD // run.reading.chunk_blocks, reads_here).run()


class _Fault(NamedTuple):
    """What stops the reading of a chunk. It is worded in its turn, when its line is known."""

    error: BadFile | BadRecord


class _Lane:
    def __init__(self, run: Run, task: Task, on_done: Callable[[Part], object]) -> None:
        self._run, self._task, self._on_done = run, task, on_done
        unit, start = task.unit, Cursor(task.unit.first, task.unit.start)
        self._writer = PartWriter(
            task.draft.open(), task.layout, run.encoder.options, start, dedup=task.dedup
        )
        self._checkpoints = task.draft.is_resumable and total_size(task.sources) is not None
        self._due = time.monotonic() + CHECKPOINT_SECONDS
        cursor = self._writer.state.cursor
        self._first = cursor.source  # which the chunks' sources count from
        done, left = task.sources[: cursor.source - unit.first], task.sources[cursor.source - unit.first :]
        self._n_bytes = 0
        self._count_bytes(sum(source.size or 0 for source in done))
        self._n_bytes_before = unit.start  # the first chunk counts those too
        self.strands: Iterator[Iterator[Chunk]] = read_strands(left, run.reading, cursor.position, unit.stop)

    def _count_bytes(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        self._run.advance(n_bytes)

    def encode(self, chunk: Chunk) -> tuple[Chunk, Load | _Fault]:
        # Row numbers are not known yet. A chunk's end, the same for every reader, stands for them.
        first_row = ((self._first + chunk.source << 44) + (chunk.end or 0)) * 0x9E3779B97F4A7C15 % (1 << 62)
        emptied = chunk._replace(parse=_parsed)
        try:
            encoded = self._run.encoder.encode(chunk.parse(), first_row)
        except (BadFile, BadRecord) as error:
            return emptied, _Fault(error.with_traceback(None))
        return emptied, prepare(encoded, self._run.encoder.options, with_digests=self._task.dedup)

    def must_wait(self, load: Load | _Fault) -> bool:
        """The slice that ends or spoils a long document may take back the others."""
        if not isinstance(load, Load) or not load.block.continues:
            return False
        return not load.block.is_unfinished or bool(load.block.rejects)

    def place(self, chunk: Chunk, load: Load | _Fault) -> Placed:
        writer, number = self._writer, self._first + chunk.source
        if writer.state.cursor.source != number or not writer.state.cursor.position:
            writer.begin_source(number)
        line = writer.state.cursor.line
        if not isinstance(load, Load):
            raise self._fatal(chunk, line, load.error)
        if load.block.rejects and self._run.encoder.options.on_error == "fail":
            raise self._fatal(chunk, line, load.block.rejects[0])
        after = Cursor(number + chunk.n_sources)
        if chunk.end is not None:
            after = Cursor(number, chunk.end, line + load.block.n_lines)
        placed = writer.place(load, after)
        if self._source(chunk).size is None:
            self._count_bytes(load.tally["n_text_bytes"])
        else:
            self._count_bytes(chunk.n_stored_bytes - self._n_bytes_before)
        self._n_bytes_before = 0
        if load.block.rejects:
            self._check_errors(chunk, load.block.rejects[-1])
        return placed

    def _check_errors(self, chunk: Chunk, last: Reject) -> None:
        run = self._run
        example = f"the last, in {self._source(chunk, last.file).name}: {last.cause}"
        share_read = self._n_bytes / run.n_job_bytes if run.n_job_bytes else 0
        check_errors_so_far(self._writer.state.tally, run.max_errors, share_read, example)

    def _source(self, chunk: Chunk, offset: int = 0) -> Source:
        return self._task.sources[self._first + chunk.source + offset - self._task.unit.first]

    def _fatal(self, chunk: Chunk, line: int, fault: Reject | BadRecord | BadFile) -> Exception:
        source, start = self._source(chunk, fault.file), self._task.unit.start
        if start:  # Only an error is worth counting the lines before a byte range.
            strands = read_strands([source], self._run.encoder.reading, 0, start)
            line += sum(chunk.parse().n_lines for strand in strands for chunk in strand)
        return fatal_error(source, chunk.place, line, fault)

    def write(self, placed: Placed) -> None:
        if self._checkpoints and time.monotonic() >= self._due:
            self._due = float("inf")  # for the other threads
            self._writer.checkpoint()
            self._due = time.monotonic() + CHECKPOINT_SECONDS
        for location, position, data in placed[0]:
            location.write_at(position, [data])

    def settle(self, placed: Placed) -> None:
        self._writer.settled = placed[1]

    def finish(self) -> None:
        draft = self._task.draft
        part = self._writer.finish(self._run.n_threads, syncs_logs=draft.is_recorded)
        draft.commit(part, [name for name, size in part.logs.items() if size])
        self._on_done(part)

    def abandon(self, error: BaseException) -> None:
        if self._checkpoints and self._writer.settled[0].tally.get("n_read"):
            with suppress(OSError):  # The disk may be full, or the part already committed.
                self._writer.checkpoint()
        self._task.draft.abandon()


def _parsed() -> blocks.Block:
    raise AssertionError("the chunk has been parsed, and has let go of its data")
