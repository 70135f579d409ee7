"""A split as a ``datasets.Dataset``, built from Arrow buffers a stretch at a time."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._base.extras import import_extra
from fasttok._base.files import StrPath, replace_file
from fasttok._corpus.layout.location import Ints
from fasttok._corpus.layout.ranges import edges_of, take
from fasttok._corpus.read import split as splits
from fasttok._corpus.read.split import StoredSplit, stretches
from fasttok._corpus.read.stored import StoredFiles
from fasttok._corpus.read.windows import IGNORED

MAX_IDS_IN_MEMORY = 8_000_000
_MAX_INT32 = (1 << 31) - 1
_CACHE_VERSION = 1  # of the columns, so that a change to them does not meet an older file
_PAIR_COLUMNS = ("prompt_ids", "chosen_ids", "rejected_ids")  # by the mask's value

# Consecutive rows. For each column: all their values, and where each row's begin and the last one's end.
Columns = dict[str, tuple[NDArray[Any], Ints]]


def to_dataset(split: StoredSplit, packed: bool | None, cache_dir: StrPath | None) -> Any:
    datasets, pyarrow = (import_extra(name, "to_dataset") for name in ("datasets", "pyarrow"))
    files = split.files
    can_pack = bool(split.seq_len) and not files.manifest.counts.get("n_pairs")
    if packed and not can_pack:
        cause = (
            "holds preference pairs"
            if split.seq_len
            else "was stored without seq_len; `fasttok mix` packs it"
        )
        raise ValueError(f"there are no packed rows: {files.location} {cause}")
    packed = can_pack if packed is None else bool(packed)
    # The manifest has the checksum of every file. Without a fingerprint, `datasets` would hash all the ids.
    fingerprint = hashlib.sha256(files.text + f"{split.name} {packed} {_CACHE_VERSION}".encode()).hexdigest()[
        :32
    ]
    if cache_dir is None and split.n_ids <= MAX_IDS_IN_MEMORY:
        return datasets.Dataset(pyarrow.Table.from_batches(_batches(split, packed)), fingerprint=fingerprint)
    folder = os.path.join(datasets.config.HF_DATASETS_CACHE, "fasttok") if cache_dir is None else cache_dir
    # A folder each, since `Dataset.cleanup_cache_files` clears what `map` left beside the file.
    path = os.path.join(os.path.abspath(os.path.expanduser(folder)), fingerprint, "corpus.arrow")
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        again = StoredFiles(files.location, streams=True)
        if again.text != files.text:
            raise files.changed()
        batches = _batches(StoredSplit(again, split.name), packed)
        first = next(batches)
        with replace_file(path) as file, pyarrow.ipc.new_stream(file, first.schema) as writer:
            for batch in chain([first], batches):
                writer.write_batch(batch)
    return datasets.Dataset(datasets.table.MemoryMappedTable.from_file(path), fingerprint=fingerprint)


def _batches(split: StoredSplit, packed: bool) -> Iterator[Any]:
    """Yield at least one record batch. Each has offsets of its own, so that 32 bits hold them."""
    import pyarrow

    none = np.zeros(0, np.int64)
    runs = _row_runs(split) if packed else split.runs(0, split.n_documents)
    for starts, ends in chain([next(runs, (none, none))], runs):
        if (n_ids := int((ends - starts).sum())) > _MAX_INT32:
            raise ValueError(
                f"a row of {n_ids:,} ids is too long for a data set; `fasttok mix --seq-len` cuts it"
            )
        columns = _columns(split, starts, ends)
        if packed:
            columns |= _sequences(split, starts, ends)
        yield pyarrow.RecordBatch.from_pydict(
            {
                name: pyarrow.ListArray.from_arrays(edges.astype(np.int32), values)
                for name, (values, edges) in columns.items()
            }
        )


def _row_runs(split: StoredSplit) -> Iterator[tuple[Ints, Ints]]:
    """Do for the stored rows what `StoredSplit.runs` does for documents."""
    for first, last in stretches(
        0, split.n_ids // split.seq_len, max(1, splits.IDS_AT_ONCE // split.seq_len)
    ):
        starts = np.arange(first, last, dtype=np.int64) * split.seq_len
        yield starts, starts + (split.row_lengths(first, last) if split.has_padding else split.seq_len)


def _columns(split: StoredSplit, starts: Ints, ends: Ints) -> Columns:
    manifest, edges = split.files.manifest, edges_of(ends - starts)
    first, last = (int(starts[0]), int(ends[-1])) if len(starts) else (0, 0)
    signed = np.int32 if manifest.tokenizer["n_ids"] <= _MAX_INT32 else np.int64
    ids = take(split.ids(first, last), starts - first, ends - starts).astype(signed)
    if not manifest.has_mask:
        return {"input_ids": (ids, edges), "labels": (ids, edges)}
    mask = take(split.mask(first, last), starts - first, ends - starts)
    if not manifest.counts.get("n_pairs"):
        return {"input_ids": (ids, edges), "labels": (np.where(mask, ids, IGNORED), edges)}
    return {
        name: (ids[mask == value], edges_of(mask == value)[edges]) for value, name in enumerate(_PAIR_COLUMNS)
    }


def _sequences(split: StoredSplit, starts: Ints, ends: Ints) -> Columns:
    """Describe the sequences in rows: one begins with each row, and with each document."""
    edges, begins = edges_of(ends - starts), np.zeros(0, np.int64)
    if len(starts):
        inside = split.bounds(
            *(split.first_document_after(int(place)) for place in (starts[0], ends[-1] - 1))
        )
        rows = (inside - starts[0]) // split.seq_len
        begins = edges[rows] + np.minimum(inside, ends[rows]) - starts[rows]
    cuts = np.union1d(edges, begins)
    lengths = np.diff(cuts)
    positions = np.arange(edges[-1]) - np.repeat(cuts[:-1], lengths)
    return {
        "seq_lengths": (lengths.astype(np.int32), cuts.searchsorted(edges)),
        "position_ids": (positions.astype(np.int32), edges),
    }
