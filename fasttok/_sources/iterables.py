"""The caller's own strings or records."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from fasttok._core.io.selection import JSON, TEXTS
from fasttok._sources import blocks
from fasttok._sources.blocks import BadRecord, Block, Chunk, ReadOptions, Reject, ready
from fasttok._sources.blocks import pack as pack
from fasttok._sources.fields import encode_text, find_keys, pick
from fasttok._sources.selection import MAX_RECORDS_SEARCHED, RECORD, Column, Rows, Selection, as_json

_ITEM_BYTES = 32  # what an item counts for beside its text, so that empty ones fill a block too
_DATASET_ROWS = 1000


def is_table(items: object) -> bool:
    """Tell a data set or a data frame from a plain iterable."""
    return hasattr(items, "columns") or hasattr(items, "column_names")


def _record_batches(items: Any, options: ReadOptions) -> Iterable[Any] | None:
    """Return the Arrow data of a pyarrow object or a ``datasets.Dataset``."""
    module = type(items).__module__
    if module == "datasets.arrow_dataset" and hasattr(items, "with_format"):
        is_plain = items.format["type"] != "custom"  # a transform may change the text
        return items.with_format("arrow").iter(_DATASET_ROWS) if is_plain else None
    if module.startswith("pyarrow."):
        from fasttok._sources.columns import as_batches

        return as_batches(items, options.field)
    if hasattr(items, "columns") or isinstance(items, Mapping):  # iterating would give the columns' names
        raise TypeError(f"texts is a {type(items).__name__}; pass one of its columns or splits")
    return None


def read_items(items: Iterable[Any], options: ReadOptions) -> Iterator[Chunk]:
    if (batches := _record_batches(items, options)) is not None:
        from fasttok._sources.columns import batch_chunks

        yield from batch_chunks(batches, Selection(options), options, 0)
        return
    if options.selects:
        yield from _selected_chunks(map(copy, items), Selection(options))  # a generator may reuse its record
        return
    remaining, position = iter(items), 0
    while (block := _take_block(remaining, options)).n_lines:
        position += block.n_lines
        yield ready(block, position, "item")


def _take_block(items: Iterator[Any], options: ReadOptions) -> Block:
    texts: list[bytes] = []
    lines, rejects, n_bytes = [], [], 0
    for line, item in enumerate(items):
        try:
            texts.append(_text_of(item, options))
            lines.append(line)
            n_bytes += len(texts[-1])
        except BadRecord as error:
            rejects.append(Reject(line, str(error)))
        if n_bytes + line * _ITEM_BYTES >= blocks.BLOCK_BYTES:
            break
    return Block(pack(texts), np.array(lines, np.int64), len(lines) + len(rejects), rejects)


def _selected_chunks(items: Iterator[Any], selection: Selection) -> Iterator[Chunk]:
    seen: list[Any] = []

    def samples() -> Iterator[Any]:
        for item in items:
            seen.append(item)
            yield item
            if len(seen) == MAX_RECORDS_SEARCHED:
                return

    keys = selection.spell_by_samples(samples())
    records, n_bytes = [], 0
    for position, item in enumerate(chain(seen, items), 1):
        records.append(item)
        values = item.values() if isinstance(item, Mapping) else [item]
        n_bytes += (
            sum(len(value) if isinstance(value, str) else 32 * _ITEM_BYTES for value in values) + _ITEM_BYTES
        )
        if n_bytes >= blocks.BLOCK_BYTES:
            yield Chunk(partial(_select, selection, keys, records), position, "item")
            records, n_bytes = [], 0
    if records:
        yield Chunk(partial(_select, selection, keys, records), position, "item")


def _select(selection: Selection, keys: list[list[str]], records: list[Any]) -> Block:
    def value_of(record: Any, field: str, path: list[str]) -> bytes | None:
        with suppress(BadRecord):
            value = pick(record, path)
            if field == RECORD or field != selection.text_field or isinstance(value, str):
                return as_json(value)
        return None

    columns = [
        Column.of(JSON if path else TEXTS, [value_of(record, field, path) for record in records])
        for field, path in zip(selection.fields, keys, strict=True)
    ]
    lines = np.arange(len(records), dtype=np.int64)
    return selection.apply(Rows(columns, lines, len(records), [], partial(map, records.__getitem__), keys))


def _text_of(item: Any, options: ReadOptions) -> bytes:
    if options.whole_records:
        return json.dumps(item, default=str).encode()
    if isinstance(item, str) or not isinstance(item, Mapping):
        return encode_text(item, "the text")
    keys = [options.field] if options.field in item else find_keys(item, options.field)
    return encode_text(pick(item, keys), f"the field {options.field!r}")
