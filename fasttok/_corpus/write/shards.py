"""Writing one split: its shards, and the arrays that say where its documents are."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from fasttok._corpus.layout.files import NPY_HEADER_BYTES, Appender, Mark, npy_header
from fasttok._corpus.layout.formats import FORMATS
from fasttok._corpus.layout.manifest import Name, Shard, Split
from fasttok._corpus.layout.names import OutputNames
from fasttok._corpus.write.arrange import Batch, Ints, PartStore
from fasttok._corpus.write.encoder import DocumentEncoder
from fasttok._corpus.write.part import IDS, MASK
from fasttok._corpus.write.runner import Advance

_WINDOW_IDS = 1 << 22


class Staging:
    """The finished files, before they get their names."""

    def __init__(self, folder: Path, names: OutputNames) -> None:
        self.folder = folder
        self.names = names
        self.paths: dict[str, Path] = {}
        self.marks: dict[str, Mark] = {}

    def create(self, name: str, n_header_bytes: int = 0) -> Appender:
        return Appender(self.folder / name, n_header_bytes)

    def seal(self, file: Appender, header: bytes = b"", name: str | None = None) -> Name:
        name = name or file.path.name
        self.paths[name], self.marks[name] = file.path, file.seal(header)
        return Name(name)

    def write(self, name: str, pieces: list[Any]) -> Name:
        with closing(self.create(name)) as file:
            for piece in pieces:
                file.write(piece)
            return self.seal(file)


class SplitWriter:
    def __init__(
        self, staging: Staging, split: str, store: PartStore, encoder: DocumentEncoder, advance: Advance
    ) -> None:
        self._staging, self._split, self._store, self._encoder = staging, split, store, encoder
        self._advance = advance
        self._options = options = encoder.options
        self._capacity = options.shard_tokens or 1 << 62
        self._capacity -= self._capacity % (options.seq_len or 1)
        self._shards: list[Shard] = []
        self._n_documents = self._n_tokens = self._position = self._last_end = 0
        self._padded_ends: list[Ints] = []  # where padding begins
        self._bounds = staging.create(self._name(".bounds.npy"), NPY_HEADER_BYTES)
        self._order = (
            staging.create(self._name(".order.npy"), NPY_HEADER_BYTES) if options.is_reordered else None
        )
        self._open_shard()

    def _name(self, suffix: str, *, of_shard: bool = False) -> str:
        shard = len(self._shards) if of_shard and self._options.shard_tokens else None
        return self._staging.names.name(suffix, self._split, shard)

    def _open_shard(self) -> None:
        names, format = self._staging.names, self._options.format
        self._n_in_shard = 0
        self._lengths_in_shard = [np.empty(0, np.int64)]
        self._ids = self._staging.create(self._name(names.suffix, of_shard=True), FORMATS[format].ids_offset)
        self._mask = None
        if self._options.chat:
            self._mask = self._staging.create(
                self._name(names.mask_suffix, of_shard=True), FORMATS[format].mask_offset
            )

    def _seal_shard(self) -> None:
        options, dtype, n_ids = self._options, self._encoder.dtype, self._n_in_shard
        format, shape = (
            FORMATS[options.format],
            (n_ids // options.seq_len, options.seq_len) if options.seq_len else (n_ids,),
        )
        ids = self._staging.seal(self._ids, format.ids_header(dtype, shape))
        mask = self._staging.seal(self._mask, format.mask_header(shape)) if self._mask else None
        lengths = np.concatenate(self._lengths_in_shard)
        tokenizer_name = " ".join(
            str(getattr(self._encoder.tok, "name_or_path", "") or "fasttok").splitlines()
        )
        for suffix, pieces in zip(
            format.index_suffixes, format.indexes(dtype, lengths, tokenizer_name), strict=True
        ):
            self._staging.write(self._name(suffix, of_shard=True), pieces)
        self._shards.append(Shard(ids, n_ids, mask, format.ids_offset, format.mask_offset if mask else 0))

    def _next_shard(self) -> None:
        self._seal_shard()
        self._open_shard()

    def add(self, batch: Batch) -> None:
        if not len(batch.lengths):
            return
        spans = batch.lengths if batch.paddings is None else batch.lengths + batch.paddings
        edges = np.append(0, np.cumsum(spans))
        self._bounds.write(self._position + edges[:-1])
        if self._order:
            self._order.write(batch.numbers)
        ends = self._position + edges[:-1] + batch.lengths
        self._padded_ends.append(ends[spans > batch.lengths])
        if FORMATS[self._options.format].index_suffixes:
            self._add_whole_documents(batch, edges)
        else:
            self._add_ids(batch, edges)
        self._n_documents += len(spans)
        self._n_tokens += int(batch.lengths.sum())
        self._position, self._last_end = self._position + int(edges[-1]), int(ends[-1])

    def _add_ids(self, batch: Batch, edges: Ints) -> None:
        start, total = 0, int(edges[-1])
        while start < total:
            if self._n_in_shard == self._capacity:
                self._next_shard()
            end = min(total, start + self._capacity - self._n_in_shard)
            self._copy(batch, edges, start, end)
            start = end

    def _add_whole_documents(self, batch: Batch, edges: Ints) -> None:
        first = 0
        while first < len(batch.lengths):
            room = max(self._capacity - self._n_in_shard, 0)
            last = int(np.searchsorted(edges, edges[first] + room, side="right")) - 1
            if last == first and self._n_in_shard:
                self._next_shard()
                continue
            last = max(last, first + 1)  # a document longer than a shard gets one of its own
            self._copy(batch, edges, int(edges[first]), int(edges[last]))
            self._lengths_in_shard.append(batch.lengths[first:last])
            first = last

    def _copy(self, batch: Batch, edges: Ints, start: int, end: int) -> None:
        """Write a stretch of the batch's padded ids, a window at a time, however long a document is."""
        FORMATS[self._options.format].check_shard(self._n_in_shard + end - start)
        for low in range(start, end, _WINDOW_IDS):
            high = min(low + _WINDOW_IDS, end)
            rows = slice(
                int(np.searchsorted(edges, low, side="right")) - 1, int(np.searchsorted(edges, high))
            )
            begins = np.maximum(edges[rows], low)
            lengths = np.maximum(np.minimum(edges[rows] + batch.lengths[rows], high) - begins, 0)
            starts = batch.starts[rows] + begins - edges[rows]
            for name, file, out in self._blank_windows(high - low):
                self._store.gather(name, starts, lengths, out, begins - low)
                file.write(out)
            self._advance(int(lengths.sum()))
        self._n_in_shard += end - start

    def _blank_windows(self, n_ids: int) -> list[tuple[str, Appender, Any]]:
        ids = [(IDS, self._ids, np.full(n_ids, self._encoder.frame.pad_id, self._encoder.dtype))]
        return [*ids, (MASK, self._mask, np.zeros(n_ids, np.uint8))] if self._mask else ids

    def finish(self) -> Split:
        """Close the files, and return the split's entry in the manifest."""
        lengths = self._fill_rows(self._options.seq_len) if self._options.seq_len else None
        self._seal_shard()
        self._bounds.write(np.array([self._last_end], np.int64))
        bounds = self._staging.seal(self._bounds, npy_header(np.int64, (self._n_documents + 1,)))
        order = None
        if self._order:
            order = self._staging.seal(self._order, npy_header(np.int64, (self._n_documents,)))
        n_padding = self._position - self._n_tokens
        return Split(self._n_documents, self._n_tokens, n_padding, bounds, order, lengths, self._shards)

    def _fill_rows(self, seq_len: int) -> Name:
        """Pad the last row, and write how many ids of each row are not padding."""
        n_missing = -self._position % seq_len
        for _, file, padding in self._blank_windows(n_missing):
            file.write(padding)
        ends = np.concatenate([*self._padded_ends, np.array([self._position] if n_missing else [], np.int64)])
        self._n_in_shard += n_missing
        self._position += n_missing
        lengths = np.full(self._position // seq_len, seq_len, np.int32)
        lengths[ends // seq_len] = ends % seq_len
        return self._staging.write(self._name(".lengths.npy"), [npy_header(np.int32, lengths.shape), lengths])

    def close(self) -> None:
        for file in (self._bounds, self._order, self._ids, self._mask):
            if file:
                file.close()
