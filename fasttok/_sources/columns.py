"""From Arrow's record batches to chunks. Positions are row numbers.

Strings are read out of Arrow's own buffers, a dictionary's too. `to_numpy` and `pyarrow.array` are avoided,
since either imports pandas, which takes a second.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from fasttok._base.extras import import_extra
from fasttok._core.io.selection import JSON, TEXTS
from fasttok._sources.blocks import BadFile, Block, Chunk, Ints, ReadOptions
from fasttok._sources.expressions import Filter
from fasttok._sources.selection import Column, Rows, Selection, as_json

MAX_BATCH_ROWS = 1 << 14
_SWELLING = 16  # how many chunks' worth of values may be copied out at once
_OFFSET_TYPES = {"string": np.int32, "binary": np.int32, "large_string": np.int64, "large_binary": np.int64}
_VIEWS = ("string_view", "binary_view")


def members(kind: Any) -> Mapping[str, Any]:
    """Map the names in a schema or a struct type to their types."""
    return {field.name: field.type for field in kind} if isinstance(kind, Iterable) else {}


def as_batches(data: Any, field: str) -> Iterator[Any]:
    """Cut a pyarrow table, array, reader or data set into batches. An array is the column `field`."""
    arrow = import_extra("pyarrow", "reading a table")
    if isinstance(data, arrow.Array | arrow.ChunkedArray):
        is_records = arrow.types.is_struct(data.type)
        columns = data.flatten() if is_records else [data]
        data = arrow.Table.from_arrays(columns, list(members(data.type)) if is_records else [field])
    if isinstance(data, arrow.RecordBatch):
        data = [data]
    for batch in data.to_batches() if hasattr(data, "to_batches") else data:
        yield from (batch.slice(row, MAX_BATCH_ROWS) for row in range(0, batch.num_rows, MAX_BATCH_ROWS))


def batch_chunks(
    batches: Iterable[Any],
    selection: Selection,
    options: ReadOptions,
    start: int,
    row: int = 0,
    keys: list[list[str]] | None = None,
) -> Iterator[Chunk]:
    """Cut record batches or tables, the first of which begins at `row`, into chunks."""
    is_first = True
    for whole in batches:
        if whole.num_rows and row + whole.num_rows > start:
            keys = selection.spell(whole.schema, members) if keys is None else keys
            if is_first and options.where:
                selection, is_first = _with_printed_times(selection, whole, keys, options), False
            for offset, end in _cut(
                _copied_sizes(whole, selection, keys), _SWELLING * options.chunk_bytes
            ) or [(0, whole.num_rows)]:
                batch = whole if end - offset == whole.num_rows else whole.slice(offset, end - offset)
                yield from _chunks(batch, selection, keys, options, start, row + offset)
        row += whole.num_rows


def _with_printed_times(
    selection: Selection, batch: Any, keys: list[list[str]], options: ReadOptions
) -> Selection:
    """Spell a filter's moment as its column's are printed, since the two are compared as text."""
    paths = dict(zip(selection.fields, keys, strict=True))
    kinds = {one.field: _array(batch, paths[one.field]).type for one in selection.filters}
    if not any(str(kind).startswith("timestamp") for kind in kinds.values()):
        return selection
    return Selection(options, [_printed_time(one, kinds[one.field]) for one in selection.filters])


def _printed_time(test: Filter, kind: Any) -> Filter:
    if not str(kind).startswith("timestamp") or test.value == "null":
        return test
    arrow, compute = (import_extra(name, "reading a table") for name in ("pyarrow", "pyarrow.compute"))
    text = test.value.encode()
    buffers = [None, arrow.py_buffer(np.array([0, len(text)], np.int32)), arrow.py_buffer(text)]
    moment = arrow.Array.from_buffers(arrow.string(), 1, buffers)
    try:
        if re.search(r"[T ].*[-+Z]", test.value):
            moment = moment.cast(arrow.timestamp(kind.unit, "UTC")).cast(kind)
        else:
            moment = moment.cast(arrow.timestamp(kind.unit))
            moment = compute.assume_timezone(moment, kind.tz) if kind.tz else moment
    except arrow.ArrowInvalid:
        raise BadFile(
            f"the field {test.field!r} holds {kind}, which {test.value!r} is not; "
            "write a moment as 2024-01-31 or 2024-01-31T12:00:00"
        ) from None
    return test._replace(value=moment.cast("string")[0].as_py(), is_quoted=True)


def _chunks(
    batch: Any, selection: Selection, keys: list[list[str]], options: ReadOptions, start: int, row: int
) -> Iterator[Chunk]:
    columns = [
        _column(batch, field, path, selection) for field, path in zip(selection.fields, keys, strict=True)
    ]
    sizes = np.zeros(batch.num_rows, np.int64)
    for field, column in zip(selection.fields, columns, strict=True):  # those of the text come first
        own = column.spans[:, 1] - column.spans[:, 0]
        sizes = sizes + own if field in selection.text_fields else np.maximum(sizes, own // _SWELLING)
    if selection.transform is not None:
        sizes += _copied_sizes(batch, selection, keys)
    # A batch is meant to be one chunk, so unless the ends are fixed, a little more is not cut off.
    is_one = not options.has_fixed_chunks and sizes.sum() < 2 * options.chunk_bytes
    for first, last in [(0, len(sizes))] if is_one else _cut(sizes, options.chunk_bytes):
        if (first := max(first, start - row)) < last:
            parse = partial(_parse, selection, batch, columns, first, last, int(sizes[first:last].sum()))
            yield Chunk(parse, row + last, "row")


def _cut(sizes: Ints, n_bytes: int) -> list[tuple[int, int]]:
    """Return runs of rows, each of which ends with the row that reaches `n_bytes`."""
    runs: list[tuple[int, int]] = []
    ends, first = np.cumsum(sizes), 0
    while first < len(sizes):
        last = int(ends.searchsorted(n_bytes + (ends[first - 1] if first else 0))) + 1
        runs.append((first, first := min(max(last, first + 1), len(sizes))))
    return runs


def _parse(
    selection: Selection, batch: Any, columns: list[Column], first: int, last: int, n_bytes: int
) -> Block:
    def records(rows: list[int]) -> Iterator[Any]:
        return map(_records(batch.slice(first, last - first)).__getitem__, rows)

    cut = [Column(form, data, spans[first:last]) for form, data, spans in columns]
    try:
        return selection.apply(
            Rows(cut, np.arange(last - first, dtype=np.int64), last - first, [], records), n_bytes
        )
    except IndexError as error:
        raise BadFile(f"the table is damaged: {error}") from None


def _array(batch: Any, path: Sequence[str]) -> Any:
    array = batch.column(path[0])
    if hasattr(array, "chunks"):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    for key in path[1:]:
        array = array.flatten()[array.type.get_field_index(key)]  # `flatten` passes a parent's nulls on
    return array


def _copied_sizes(batch: Any, selection: Selection, keys: list[list[str]]) -> Ints:
    """Measure the rows' strings that must be copied out, if any. Many rows may share one long string."""
    if selection.needs_records:
        arrays = [_array(batch, [name]) for name in dict.fromkeys(batch.schema.names)]
    else:
        arrays = [array for array in map(partial(_array, batch), keys) if str(array.type) in _VIEWS]
    sizes = np.zeros(batch.num_rows if arrays or selection.needs_records else 0, np.int64)
    for array in arrays:
        if str(array.type) in _VIEWS:  # a view begins with its length
            sizes += _numbers(array, np.int32, 4)[::4].clip(0)
        elif str(getattr(array.type, "value_type", "") if hasattr(array, "indices") else array.type) in (
            *_OFFSET_TYPES,
            *_VIEWS,
        ):
            spans = _values(array, is_written=False).spans
            sizes += spans[:, 1] - spans[:, 0]
    return sizes


def longest_in_dictionary(array: Any) -> int:
    """Measure the longest text in the dictionary of a column that may lie within structs and lists."""
    while not hasattr(array, "dictionary"):
        if not array.type.num_fields:
            return 0
        array = array.values if hasattr(array, "values") else array.field(0)
    spans = _values(array.dictionary, is_written=False).spans
    return int((spans[:, 1] - spans[:, 0]).max(initial=0))


def _column(batch: Any, field: str, path: list[str], selection: Selection) -> Column:
    if not path:
        records = _records(batch, keeps_nulls=False)
        return Column.of(TEXTS, [json.dumps(record, default=str).encode() for record in records])
    array = _array(batch, path)
    if field == selection.text_field:
        kind = array.type.value_type if hasattr(array, "indices") else array.type
        if str(kind) not in (*_OFFSET_TYPES, *_VIEWS, "null"):
            raise BadFile(f"the field {field!r} holds {kind}, not text")
    return _values(array, field in selection.written_fields)


def _numbers(array: Any, dtype: Any, n_each: int = 1, n_more: int = 0) -> Any:
    """View the buffer that follows an array's validity bits."""
    start = array.offset * n_each * np.dtype(dtype).itemsize
    try:
        return np.frombuffer(array.buffers()[1], dtype, len(array) * n_each + n_more, start)
    except (ValueError, TypeError):
        raise BadFile("the table is damaged: a column is shorter than its rows") from None


def _values(array: Any, is_written: bool) -> Column:
    """View an array as spans of text. A number that `is_written` is spelled as JSON spells it."""
    kind = str(array.type)
    if not len(array):
        return Column.of(TEXTS, [])
    if kind in _OFFSET_TYPES:
        offsets = _numbers(array, _OFFSET_TYPES[kind], n_more=1)
        spans = np.empty((len(array), 2), np.int64)
        spans[:, 0], spans[:, 1] = offsets[:-1], offsets[1:]
        column = Column(TEXTS, np.frombuffer(array.buffers()[2] or b"", np.uint8), spans)
    elif kind.startswith("dictionary"):
        form, data, spans = _values(array.dictionary, is_written)
        indices = _numbers(array.indices, str(array.indices.type)).astype(np.int64)
        indices[_nulls(array)] = 0
        if array.null_count < len(array) and not 0 <= indices.min() <= indices.max() < len(spans):
            raise BadFile("the table is damaged: an index is outside its dictionary")
        column = Column(form, data, spans[indices] if len(spans) else np.zeros((len(array), 2), np.int64))
    elif kind in _VIEWS:
        return _values(array.cast("large_binary"), is_written)
    elif kind.startswith(("int", "uint", "bool", "float", "double", "decimal")):
        printed = array.cast("large_string")
        if is_written and kind in ("float", "double"):
            replace = import_extra("pyarrow.compute", "reading a table").replace_substring_regex
            for old, new in (r"^-?\d+$", r"\0.0"), ("^-?nan$", "NaN"), ("inf$", "Infinity"):
                printed = replace(printed, old, new)
        return _values(printed, is_written)._replace(form=JSON)
    elif kind.startswith(("date", "time")):
        return _values(array.cast("large_string"), is_written)
    else:
        return Column.of(JSON, [as_json(_parsed(value, array.type)) for value in _python(array)])
    if array.null_count:
        column.spans[_nulls(array)] = -1
    return column


def _nulls(array: Any) -> Any:
    if not array.null_count:
        return slice(0)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    return (
        np.unpackbits(bits, count=array.offset % 8 + len(array), bitorder="little")[array.offset % 8 :] == 0
    )


def _python(data: Any) -> list[Any]:
    try:
        return list(data.to_pylist())
    except (ValueError, OverflowError) as error:
        raise BadFile(f"a value of the table cannot be read: {error}") from None


def _records(batch: Any, *, keeps_nulls: bool = True) -> list[Any]:
    records = _python(batch) if keeps_nulls else _without_nulls(_python(batch))
    if any("arrow.json" in str(kind) for kind in batch.schema.types):
        return [_parsed(record, batch.schema) for record in records]
    return records


def _parsed(value: Any, kind: Any) -> Any:
    """Parse the values of Arrow's JSON type, which pyarrow gives as text."""
    if isinstance(value, str) and getattr(kind, "extension_name", None) == "arrow.json":
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    elif isinstance(value, dict):
        kinds = members(kind)
        return {key: _parsed(item, kinds.get(key)) for key, item in value.items()}
    elif isinstance(value, list):
        return [_parsed(item, getattr(kind, "value_type", None)) for item in value]
    return value


def _without_nulls(value: Any) -> Any:
    """Drop the nulls by which Arrow gives every message the keys of all the others."""
    if isinstance(value, dict):
        return {
            key: _without_nulls(item) for key, item in value.items() if item is not None or key == "content"
        }
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
