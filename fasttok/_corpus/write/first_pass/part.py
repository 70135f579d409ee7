"""A part: one unit's documents in input order, in any layout, with a checkpoint.

Loads are placed one at a time and in order, which is only arithmetic and a few small appends. Their ids are
then written side by side, each at its own position. A state is settled once every write up to it is done,
and a checkpoint holds a settled state. Whatever lies past it is written again on resuming, so a kill at any
moment is safe.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fasttok._base.threads import run_tasks
from fasttok._core.io.digests import Seen
from fasttok._corpus.layout import names
from fasttok._corpus.layout.files import (
    NPY_HEADER_BYTES,
    Appender,
    Mark,
    load_json,
    read_stretches,
    require_size,
    save_json,
)
from fasttok._corpus.layout.layout import Layout
from fasttok._corpus.layout.location import Ints, Location
from fasttok._corpus.layout.manifest import Fields, Section
from fasttok._corpus.options import JobOptions
from fasttok._corpus.summary import FILTER, Tally
from fasttok._corpus.write.fields import append_no_fields, seal_fields
from fasttok._corpus.write.first_pass.loads import Documents, Load, breaches
from fasttok._corpus.write.shards import SplitState, SplitWriter
from fasttok._sources.blocks import Reject

CHECKPOINT = "checkpoint.json"
# Logs, which `records` joins. Sources are numbered as in the whole job, and lines from the unit's start.
RUNS = "runs"  # int64 (document, source, line): where consecutive lines begin
REJECTS = "rejects"  # a JSON array [source, line, cause] on each line
BALANCE = "balance"  # int64 (source, records read less documents encoded and records skipped)
_JOINED_LOGS = (RUNS, REJECTS, BALANCE)
DIGESTS = "digests"  # of the documents so far, if the part itself drops duplicates
_ONCE_PER_DOCUMENT = ("n_read", "n_documents", "n_with_special_text", "n_with_end_id")


class Cursor(Struct, frozen=True):
    """Where reading goes on."""

    source: int
    position: int = 0
    line: int = 0  # lines since the start of the source, or of the unit's range


class PartState(Struct, frozen=True):
    cursor: Cursor
    tally: dict[str, int]
    n_numbers: int  # documents so far, with duplicates
    splits: dict[str, SplitState]
    marks: dict[str, Mark]  # of the files that only grow
    # While a long document comes in slices: its split, and the state before it.
    open_split: str = "train"
    before_open: PartState | None = None


# What a checkpoint holds: a state, and the one at the start of its source, to which a remedy goes back.
Settled = tuple[PartState, PartState]


class Part(Struct):
    """What a finished part holds."""

    tally: dict[str, int]
    n_numbers: int
    n_lines: int  # of its last source
    logs: dict[str, int]  # their sizes
    splits: dict[str, Section]
    fields: Fields | None
    files: dict[str, Mark]


class Write(NamedTuple):
    location: Location
    position: int
    data: Any


class PartWriter:
    """Without a layout it stores no ids, and only counts. Only one with `dedup` drops duplicates."""

    def __init__(
        self, folder: Location, layout: Layout | None, options: JobOptions, start: Cursor, *, dedup: bool
    ) -> None:
        self._folder, self._layout, self._options = folder, layout, options
        self._columns = layout.columns if layout else []
        saved: Settled | None = load_json(folder / CHECKPOINT, Settled)
        empty = PartState(start, {}, 0, {}, {})
        state, self._before_source = saved or (empty, empty)
        self._saved, self._checkpointing = saved and state, threading.Lock()
        self._files = {
            name: Appender(folder / name, 0, state.marks.get(name)) for name in (*_JOINED_LOGS, DIGESTS)
        }
        self._fields: tuple[str, str] | None = None
        self._splits: dict[str, SplitWriter] = {}
        if layout:
            self._open_results(layout, state)
        self._seen = Seen() if dedup else None
        if self._seen:
            for digests in read_stretches(folder / DIGESTS, 0, self._files[DIGESTS].mark.size):
                self._seen.add(digests.view(np.uint64))
        for location, n_bytes in self._shard_files(state):
            require_size(location, n_bytes)
        self.state = self._advanced(state)
        self.settled = self.state, self._before_source

    def _open_results(self, layout: Layout, state: PartState) -> None:
        if self._options.keep:
            self._fields = layout.name(names.FIELDS), layout.name(names.FIELD_BOUNDS)
            for name, n_header_bytes in zip(self._fields, (0, NPY_HEADER_BYTES), strict=True):
                self._files[name] = Appender(self._folder / name, n_header_bytes, state.marks.get(name))
        for split in layout.splits:
            writer = SplitWriter(layout, split, self._folder, state.splits.get(split), state.marks)
            self._splits[split] = writer
            self._files |= writer.files

    def _advanced(self, state: PartState, **changes: Any) -> PartState:
        splits = {split: writer.state for split, writer in self._splits.items()}
        marks = {name: file.mark for name, file in self._files.items()}
        return replace(state, splits=splits, marks=marks, **changes)

    def _shard_files(
        self, state: PartState, since: PartState | None = None
    ) -> Iterator[tuple[Location, int]]:
        """List the columns that hold ids, with their sizes, from the shards that were open at `since`."""
        for split, split_state in state.splits.items():
            first = len(since.splits[split].full) if since and since.splits else 0
            for number, shard in enumerate(split_state.shards[first:], first):
                for column in self._columns if shard.n_ids else ():
                    location = self._column_file(column.suffix, split, number)
                    yield location, column.offset + shard.n_ids * column.dtype.itemsize

    def _column_file(self, suffix: str, split: str, shard: int) -> Location:
        assert self._layout is not None
        return self._folder / self._layout.name(suffix, split, shard)

    def begin_source(self, number: int) -> None:
        self.state = self._before_source = replace(self.state, cursor=Cursor(number))

    def place(self, load: Load, after: Cursor) -> tuple[list[Write], Settled]:
        """Return the writes that store a load, and what is `settled` once they and all earlier ones are done.

        The last slice of a long document may take the others back, so no write may be pending then.
        """
        block, tally, writes = load.block, load.tally, []
        if block.continues and self.state.before_open is None:  # the rest of a rejected document
            self.state = replace(self.state, cursor=after)
            return [], (self.state, self._before_source)
        source, line = self.state.cursor.source, self.state.cursor.line
        if block.continues and (verdict := self._refuse_open_document(load)):
            self._take_back_open_document()
            load, tally = load._replace(splits={}, runs=load.runs[:0]), verdict
        state, n_numbered = self.state, 0
        if block.continues:
            splits = {state.open_split: load.splits["train"]} if load.splits else {}
        else:
            n_numbered, splits = len(block.lines), self._without_duplicates(load)
            self._files[RUNS].write(load.runs + (state.n_numbers, source, line))  # noqa: RUF005
            self._write_fields(load)
        for split, documents in splits.items() if self._splits else ():
            writes += self._add(split, documents, continues=block.continues)
        self._log_losses(block.rejects, tally)
        is_open = block.is_unfinished and not block.rejects
        self.state = self._advanced(
            state,
            cursor=after,
            tally=self._total_with(tally),
            n_numbers=state.n_numbers + n_numbered,
            open_split=max(splits, key=lambda split: len(splits[split].rows)) if is_open else "train",
            before_open=(state.before_open or state) if is_open else None,
        )
        return writes, (self.state, self._before_source)

    def _log_losses(self, rejects: list[Reject], tally: Tally) -> None:
        cursor = self.state.cursor
        for reject in rejects:
            entry = [cursor.source + reject.file, cursor.line + reject.line, reject.cause]
            self._files[REJECTS].write(json.dumps(entry).encode() + b"\n")
        if balance := tally.get("n_filtered", 0) - tally.get("n_extra", 0):
            self._files[BALANCE].write(np.array([cursor.source, balance], np.int64))

    def _total_with(self, tally: Tally) -> dict[str, int]:
        total = self.state.tally.copy()
        for name, count in tally.items():
            total[name] = total.get(name, 0) + count
        if before := self.state.before_open:  # Each slice of a long document has counted it.
            for name in _ONCE_PER_DOCUMENT:
                total[name] = min(total.get(name, 0), before.tally.get(name, 0) + 1)
        return total

    def _without_duplicates(self, load: Load) -> dict[str, Documents]:
        if self._seen is None or load.digests is None:
            return load.splits
        is_new = self._seen.add(load.digests)
        self._files[DIGESTS].write(load.digests[is_new])
        load.tally["n_duplicates"] = len(is_new) - int(np.count_nonzero(is_new))
        return {split: documents.where(is_new[documents.rows]) for split, documents in load.splits.items()}

    def _write_fields(self, load: Load) -> None:
        if self._fields:
            lines, bounds = (self._files[name] for name in self._fields)
            if (kept := load.block.kept) is None:
                append_no_fields(lines, bounds, len(load.block.lines))
            else:
                bounds.write(lines.mark.size + kept.bounds[:-1])
                lines.write(kept.data)

    def _add(self, split: str, documents: Documents, *, continues: bool) -> list[Write]:
        writer = self._splits[split]
        if not continues:
            writer.add_numbers(documents.rows + self.state.n_numbers)
        edges = writer.add(documents.lengths, continues=continues)
        return self._deal(split, edges, documents.columns, documents.marks, continues=continues)

    def _deal(
        self, split: str, edges: Ints, columns: list[Any], marks: list[Mark] | None = None, *, continues: bool
    ) -> list[Write]:
        """Cut `columns` where shards end. Their `marks`, if known, spare summing what stays uncut."""
        writer, writes = self._splits[split], []
        for shard, offset, start, end in writer.fill(edges, continues=continues):
            stretches = [column[start:end] for column in columns]
            is_uncut = end - start == len(columns[0])
            writer.sum(marks if marks and is_uncut else list(map(Mark.of, stretches)))
            for column, data in zip(self._columns, stretches, strict=True):
                location = self._column_file(column.suffix, split, shard)
                writes.append(Write(location, column.offset + offset * data.itemsize, data))
        return writes

    def _refuse_open_document(self, load: Load) -> Tally | None:
        """Return the counts of a long document, if this slice spoils it or ends it at a wrong length."""
        assert self.state.before_open is not None
        if load.block.rejects:
            return load.tally
        if load.block.is_unfinished:
            return None
        n_ids = self.state.tally["n_tokens"] - self.state.before_open.tally.get("n_tokens", 0)
        for name, breaks in breaches(np.array([n_ids + load.tally["n_tokens"]]), self._options).items():
            if breaks[0]:
                return Tally({"n_read": 1, "n_filtered": 1, FILTER + name: 1})
        return None

    def _take_back_open_document(self) -> None:
        """Return to the state before a long document; first in the checkpoint."""
        assert self.state.before_open is not None
        self.state = self.state.before_open
        self.settled = self.state, self._before_source
        if self._saved:
            self.checkpoint()
        for split, writer in self._splits.items():
            writer.state = self.state.splits[split]
        for name, file in self._files.items():
            file.rewind(self.state.marks[name])

    def checkpoint(self) -> None:
        """Any thread may call this while others place and write."""
        with self._checkpointing:
            settled = self.settled
            if settled[0] is not self._saved:
                for location, _ in self._shard_files(settled[0], self._saved):
                    location.sync()
                for file in self._files.values():
                    file.sync()
                save_json(self._folder / CHECKPOINT, settled)
                self._saved = settled[0]

    def finish(self, n_threads: int, *, syncs_logs: bool) -> Part:
        """Complete the files, once every write is done. After a kill, the checkpoint still holds."""
        state, sections, fields = self.state, {}, None
        marks: dict[str, Mark] = {}
        for split, writer in self._splits.items():
            if self._layout and self._layout.part is not None and not writer.state.n_documents:
                continue  # Trainers' loaders fail on an empty shard.
            self._pad(split)
            marks |= self._seal_shards(split, n_threads)
            sections[split], side_files = writer.finish()
            marks |= side_files
        if self._fields:
            fields, field_files = seal_fields(*(self._files[name] for name in self._fields))
            marks |= field_files
        logs = {name: self._files[name].mark.size for name in _JOINED_LOGS}
        for name in _JOINED_LOGS:
            (self._files[name].sync if syncs_logs else self._files[name].flush)()
        return Part(dict(state.tally), state.n_numbers, state.cursor.line, logs, sections, fields, marks)

    def _pad(self, split: str) -> None:
        edges = self._splits[split].pad()
        padding = [np.full(edges[-1], column.padding, column.dtype) for column in self._columns]
        for location, position, data in self._deal(split, edges, padding, continues=True):
            location.write_at(position, [data])

    def _seal_shards(self, split: str, n_threads: int) -> dict[str, Mark]:
        assert self._layout is not None
        layout, shards, marks = self._layout, self._splits[split].state.shards, {}

        def seal(number: int, _: int) -> None:
            shard = shards[number]
            headers = layout.headers(shard.n_ids)
            for column, header, mark in zip(self._columns, headers, shard.marks, strict=False):
                location = self._column_file(column.suffix, split, number)
                location.write_at(0, [header])
                location.sync(len(header) + mark.size)
                marks[location.name] = Mark.of(header) + mark

        run_tasks(seal, len(shards), n_threads)
        return marks


def forget_sources(folder: Location, first: int) -> bool:
    """Take a part back to before the source numbered `first`, if its checkpoint reaches that far back."""
    for state in load_json(folder / CHECKPOINT, Settled) or ():
        if not state.cursor.position and state.cursor.source <= first:
            save_json(folder / CHECKPOINT, (state, state))
            return True
    return False
