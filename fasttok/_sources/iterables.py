"""The caller's own strings or records."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fasttok._base.ragged import PackedTexts
from fasttok._sources import blocks
from fasttok._sources.blocks import BadRecord, Block, Chunk, ReadOptions, Reject, ready
from fasttok._sources.fields import encode_text, find_keys, pick

_ITEM_BYTES = 32  # what an item counts for beside its text, so that empty ones fill a block too
_DATASET_ROWS = 1000


def is_table(items: object) -> bool:
    """Tell a data set or a data frame from a plain iterable."""
    return hasattr(items, "columns") or hasattr(items, "column_names")


def read_items(items: Iterable[Any], options: ReadOptions) -> Iterator[Chunk]:
    dataset: Any = items
    if type(items).__module__ == "datasets.arrow_dataset" and hasattr(items, "with_format"):
        if dataset.format["type"] != "custom":  # a transform may change the text
            from fasttok._sources.tables import batch_chunks

            yield from batch_chunks(dataset.with_format("arrow").iter(_DATASET_ROWS), options, 0)
            return
    elif hasattr(items, "columns") or isinstance(items, Mapping):  # iterating would give the columns' names
        raise TypeError(f"texts is a {type(items).__name__}; pass one of its columns or splits")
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


def pack(texts: list[bytes]) -> PackedTexts:
    """Join texts that are known to be UTF-8."""
    bounds = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    return PackedTexts(np.frombuffer(b"".join(texts), np.uint8), bounds)


def _text_of(item: Any, options: ReadOptions) -> bytes:
    if options.whole_records:
        return json.dumps(item, default=str).encode()
    if isinstance(item, str) or not isinstance(item, Mapping):
        return encode_text(item, "the text")
    keys = [options.field] if options.field in item else find_keys(item, options.field)
    return encode_text(pick(item, keys), f"the field {options.field!r}")
