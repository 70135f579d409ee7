"""Parquet, Arrow, and ``datasets.Dataset``. Positions are row numbers."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from fasttok._base.extras import import_extra
from fasttok._core.io.records import scan_cells
from fasttok._sources import blocks
from fasttok._sources.blocks import BadRecord, Block, Chunk, ReadOptions, collect, decode
from fasttok._sources.fields import find_keys
from fasttok._sources.stream import BadFile

_MAX_BATCH_ROWS = 1 << 14


def read_table(file: BinaryIO, kind: str, options: ReadOptions, start: int) -> Iterator[Chunk]:
    arrow = import_extra("pyarrow", f"reading {kind.capitalize()}")
    if not file.seekable():
        if kind == "parquet":
            raise BadFile("Parquet cannot be read from a pipe, since its index is at its end")
    else:
        file.seek(0)
    try:
        if kind == "parquet":
            yield from _read_parquet(file, options, start)
        else:
            yield from batch_chunks(_arrow_batches(arrow, file), options, start)
    except (arrow.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise BadFile(f"the {kind.capitalize()} data is cut off or damaged: {error}") from None


def _arrow_batches(arrow: Any, file: BinaryIO) -> Iterable[Any]:
    if file.seekable():
        is_indexed = file.read(6) == b"ARROW1"
        file.seek(0)
        if is_indexed:
            reader = arrow.ipc.open_file(file)
            return map(reader.get_batch, range(reader.num_record_batches))
    batches: Iterable[Any] = arrow.ipc.open_stream(file)
    return batches


def _read_parquet(file: BinaryIO, options: ReadOptions, start: int) -> Iterator[Chunk]:
    parquet = import_extra("pyarrow.parquet", "reading Parquet")
    table = parquet.ParquetFile(file, buffer_size=blocks.BLOCK_BYTES, pre_buffer=False)
    columns = None if options.whole_records else _find_column(table.schema_arrow, options.field)[:1]
    row = 0
    for index in range(table.num_row_groups):
        group = table.metadata.row_group(index)
        if group.num_rows and row + group.num_rows > start:
            n_rows = blocks.BLOCK_BYTES * group.num_rows // max(group.total_byte_size, 1)
            n_rows = min(max(n_rows, 1), _MAX_BATCH_ROWS)
            batches = table.iter_batches(n_rows, row_groups=[index], columns=columns, use_threads=False)
            yield from batch_chunks(batches, options, start, row)
        row += group.num_rows


def _members(kind: Any) -> Mapping[str, Any]:
    """Map the names in a schema or a struct type to their types."""
    return {field.name: field.type for field in kind} if isinstance(kind, Iterable) else {}


def _find_column(schema: Any, field: str) -> list[str]:
    try:
        return find_keys(schema, field, _members)
    except BadRecord as error:
        raise BadFile(str(error)) from None


def batch_chunks(batches: Iterable[Any], options: ReadOptions, start: int, row: int = 0) -> Iterator[Chunk]:
    """Cut record batches or tables, the first of which begins at `row`, into chunks of text."""
    for batch in batches:
        if not batch.num_rows:
            continue
        column = _text_column(batch, options)
        _, offsets, text = column.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset)
        data = np.frombuffer(text or b"", np.uint8)
        is_null = column.is_null().to_numpy(zero_copy_only=False)
        first = 0
        while first < len(column):
            last = min(int(np.searchsorted(bounds, bounds[first] + blocks.BLOCK_BYTES)), len(column))
            last = max(last, first + 1)
            if row + last > start:
                cells = data[bounds[first] : bounds[last]], bounds[first : last + 1] - bounds[first]
                yield Chunk(partial(_parse, *cells, is_null[first:last], options.field), row + last, "row")
            first = last
        row += len(column)


def _text_column(batch: Any, options: ReadOptions) -> Any:
    arrow = import_extra("pyarrow", "reading a table")
    if options.whole_records:
        return arrow.array(
            [json.dumps(_without_nulls(row), default=str) for row in batch.to_pylist()], arrow.large_binary()
        )
    first, *inner = _find_column(batch.schema, options.field)
    column = batch.column(first)
    if isinstance(column, arrow.ChunkedArray):
        column = column.combine_chunks()
    for key in inner:
        column = column.flatten()[column.type.get_field_index(key)]  # `flatten` passes a parent's nulls on
    if arrow.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if str(column.type).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        raise BadFile(f"the field {options.field!r} holds {column.type}, not text")
    return column.cast(arrow.large_binary())


def _without_nulls(value: Any) -> Any:
    """Drop the nulls by which Arrow gives every message the keys of all the others."""
    if isinstance(value, dict):
        return {
            key: _without_nulls(item) for key, item in value.items() if item is not None or key == "content"
        }
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _parse(data: Any, bounds: Any, is_null: Any, field: str) -> Block:
    def explain(cell: bytes) -> None:
        try:
            decode(cell)
        except BadRecord as error:
            raise BadRecord(str(error)) from None  # a cell is in one row, whatever newlines it holds
        raise BadRecord(f"the field {field!r} is null, not a string")

    return collect(scan_cells(data, bounds, is_null), data, explain)
