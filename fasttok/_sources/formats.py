"""Handing a file to the reader of its format."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from fasttok._sources.blocks import BadFile, Chunk, ReadOptions
from fasttok._sources.json_records import read_json_array, read_json_lines
from fasttok._sources.kinds import HEAD_BYTES, choose_format, may_come_in_slices
from fasttok._sources.source import Source
from fasttok._sources.stream import Stream, open_stream
from fasttok._sources.text import read_text


@contextmanager
def open_source(source: Source, options: ReadOptions) -> Iterator[tuple[BinaryIO, Stream, str]]:
    """Give the file as it is stored, its decoded content, and its format."""
    with source.open() as file:
        # Some web servers call a .gz file's own compression that of their reply, which is undone by now.
        stream = open_stream(file, "" if source.remote and source.remote.encoding else source.path)
        yield file, stream, choose_format(stream.peek(HEAD_BYTES), source, options)


def read_file(
    source: Source, options: ReadOptions, start: int = 0, stop: int | None = None
) -> Iterator[Chunk]:
    with open_source(source, options) as (file, stream, kind):
        if kind in ("parquet", "arrow"):
            from fasttok._sources.tables import read_table

            yield from read_table(
                source, file if stream.can_seek else io.BufferedReader(stream), kind, options, start
            )
            return
        done = 0
        for chunk in _text_chunks(stream, source, kind, options, start, stop):
            if not chunk.n_stored_bytes:
                position = max(done, stream.stored_position, (chunk.end is None and source.size) or 0)
                chunk, done = chunk._replace(n_stored_bytes=position - done), position
            yield chunk


def _text_chunks(
    stream: Stream, source: Source, kind: str, options: ReadOptions, start: int, stop: int | None
) -> Iterator[Chunk]:
    if kind == "jsonl":
        return read_json_lines(stream, source, options, start, stop)
    if kind == "json":
        return read_json_array(stream, options, start)
    if kind != "text":
        from fasttok._sources.delimited import read_csv

        return read_csv(stream, options, start, usual="," if kind == "csv" else "\t")
    if options.whole_records:
        raise BadFile("conversations must be in JSON, CSV, Parquet or Arrow, not in text")
    if options.selects:
        raise BadFile(
            "plain text has no fields for --where, --text-template, --transform or --keep; "
            "--input-format overrides a file's name"
        )
    if not (options.has_fixed_chunks or start or may_come_in_slices(source, options)):
        options = options._replace(find_cut=None)
    return read_text(stream, source, options, start, stop)
