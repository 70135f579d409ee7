"""Running one unit: this thread reads and writes, and any number of others parse and encode."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from fasttok._base.threads import map_in_order
from fasttok._corpus.write.encoder import DocumentEncoder, Encoded
from fasttok._corpus.write.part import Cursor, PartState, PartWriter
from fasttok._corpus.write.plan import Unit
from fasttok._sources.blocks import BadFile, BadRecord, Chunk
from fasttok._sources.reader import fatal_error, read_chunks
from fasttok.errors import InputError

CHECKPOINT_SECONDS = 1.0
Advance = Callable[[int], object]


def run_unit(
    encoder: DocumentEncoder,
    unit: Unit,
    folder: Path | None,
    n_threads: int,
    advance: Advance,
    *,
    checkpoints: bool = False,
    is_result: bool = False,
) -> PartState:
    """Encode what `folder` still lacks of a unit. Only `checkpoints` make it durable and resumable.

    A part that `is_result` needs none at its end: it is about to be synced and published.
    """
    with closing(PartWriter(folder, encoder.options, unit.start)) as writer:
        if not writer.state.is_done:
            advance(sum(source.size or 0 for source in unit.sources[: writer.state.cursor.source]))
            try:
                _fill(writer, encoder, unit, n_threads, advance, checkpoints)
            except (KeyboardInterrupt, OSError, InputError):
                if checkpoints and writer.state.tally.n_read:
                    with suppress(OSError):
                        writer.checkpoint()
                raise
            writer.finish()
        if checkpoints and not is_result:
            writer.checkpoint()
        return writer.state


def run_shared_unit(
    encoder: DocumentEncoder, unit: Unit, folder: Path, n_threads: int, advance: Advance
) -> None:
    """Encode a unit that another machine may be running too: the first to rename its part wins."""
    if folder.exists():
        advance(unit.size)
        return
    attempt = folder.with_name(f"{folder.name}.{os.urandom(6).hex()}")
    try:
        run_unit(encoder, unit, attempt, n_threads, advance, checkpoints=True)
        attempt.rename(folder)
    except OSError:
        if not folder.exists():
            raise
    finally:
        shutil.rmtree(attempt, ignore_errors=True)


def _fill(
    writer: PartWriter,
    encoder: DocumentEncoder,
    unit: Unit,
    n_threads: int,
    advance: Advance,
    checkpoints: bool,
) -> None:
    def encode(task: tuple[int, Chunk]) -> tuple[int, Chunk, Encoded | BadFile | BadRecord]:
        number, chunk = task
        # Row numbers are not known yet. A chunk's end, the same for every reader, stands for them.
        first_row = ((unit.first_source + number << 44) + (chunk.end or 0)) * 0x9E3779B97F4A7C15 % (1 << 62)
        try:
            return number, chunk, encoder.encode(chunk.parse(), first_row)
        except (BadFile, BadRecord) as error:
            return number, chunk, error

    _keep_freed_memory()
    due = time.monotonic() + CHECKPOINT_SECONDS
    n_before = unit.start  # the first chunk counts the bytes before it too
    with closing(map_in_order(encode, _chunks(encoder, unit, writer.state.cursor), n_threads)) as results:
        for number, chunk, encoded in results:
            source, cursor = unit.sources[number], writer.state.cursor
            if cursor.source != number or not cursor.position:
                writer.begin_source(number)
            line = writer.state.cursor.line
            if isinstance(encoded, Exception) or (encoded.rejects and encoder.options.on_error == "fail"):
                fault = encoded if isinstance(encoded, Exception) else encoded.rejects[0]
                raise fatal_error(source, chunk.place, _lines_before(encoder, unit) + line, fault)
            path = source.identity()["path"]
            rejects = [
                {"file": path, "line": line + at + 1, "cause": cause} for at, cause, _ in encoded.rejects
            ]
            after = (
                Cursor(number + 1) if chunk.end is None else Cursor(number, chunk.end, line + encoded.n_lines)
            )
            writer.append(encoded, rejects, after)
            advance(encoded.tally.n_text_bytes if source.size is None else chunk.n_stored_bytes - n_before)
            n_before = 0
            if checkpoints and time.monotonic() >= due:
                writer.checkpoint()
                due = time.monotonic() + CHECKPOINT_SECONDS


def _chunks(encoder: DocumentEncoder, unit: Unit, cursor: Cursor) -> Iterator[tuple[int, Chunk]]:
    for number in range(cursor.source, len(unit.sources)):
        start = cursor.position if number == cursor.source else 0
        for chunk in read_chunks(unit.sources[number], encoder.reading, start, unit.stop):
            yield number, chunk


def _lines_before(encoder: DocumentEncoder, unit: Unit) -> int:
    """Count the lines before a byte range. Only an error message is worth that."""
    if not unit.start:
        return 0
    return sum(
        chunk.parse().n_lines for chunk in read_chunks(unit.sources[0], encoder.reading, 0, unit.start)
    )


def _keep_freed_memory() -> None:
    """Make glibc reuse each block's buffers instead of mapping fresh pages for the next.

    Its thresholds for mapping and for trimming rise to the largest mapped chunk freed so far.
    """
    np.empty(30 << 20, np.uint8)
