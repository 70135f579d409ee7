"""Reading a stored corpus back."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fasttok._base.files import StrPath
from fasttok._base.wording import counted
from fasttok._corpus.layout.files import NPY_HEADER_BYTES
from fasttok._corpus.layout.manifest import find_manifest, read_manifest
from fasttok._corpus.options import job_number
from fasttok.errors import InputError

_MAX_OPEN_MAPS = 64  # each holds a file descriptor


def open_corpus(path: StrPath, *, split: str | None = None) -> Corpus:
    """Map a corpus that `encode_corpus` wrote, in any format, with all its shards.

    Parameters
    ----------
    path : path
        The job's output, one of its shards, or its manifest.
    split : {"train", "val"}, optional
        By default, the one that `path` names.

    Examples
    --------
    >>> import fasttok, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> tok, out = fasttok.Tokenizer.from_pretrained("bytes"), f"{folder.name}/out.npy"
    >>> _ = fasttok.encode_corpus(tok, texts=["ab", "cde"], output=out, add_special_tokens=False)
    >>> corpus = fasttok.open_corpus(out)
    >>> len(corpus), tok.decode(corpus[1]), [tok.decode(window) for window in corpus.windows(2)]
    (2, 'cde', ['ab', 'cd'])
    >>> del corpus; folder.cleanup()
    """
    manifest_path, named_split = find_manifest(path)
    return Corpus(manifest_path, split or named_split)


def _map(path: Path, dtype: Any, offset: int, n_items: int) -> NDArray[Any]:
    expected = offset + n_items * np.dtype(dtype).itemsize
    if (size := path.stat().st_size) != expected:
        raise InputError(f"{path} has {counted(size, 'byte')}, but the manifest says {expected:,}")
    return np.asarray(np.memmap(path, dtype, "r", offset, (n_items,))) if n_items else np.empty(0, dtype)


def _position(index: SupportsIndex, n: int, what: str) -> int:
    position = operator.index(index)
    if not -n <= position < n:
        raise IndexError(f"{what} {position} is out of range for {counted(n, what)}")
    return position % n


class Corpus:
    """The documents of one split, memory-mapped. `open_corpus` makes one; it pickles as its path.

    Attributes
    ----------
    bounds : int64 array
        Where each document begins among the stored ids of all shards, and where the last one ends.
    n_tokens : int
        The documents' ids, without padding.
    manifest : dict
    """

    def __init__(self, manifest_path: StrPath, split: str) -> None:
        self._path, self._split = Path(os.path.abspath(manifest_path)), split
        self.manifest = read_manifest(self._path)
        if split not in self.manifest["splits"]:
            raise ValueError(
                f"{manifest_path} has no split {split!r}, only {', '.join(self.manifest['splits'])}"
            )
        entry = self.manifest["splits"][split]
        self.n_tokens: int = entry["n_tokens"]
        self._shards = entry["shards"]
        self._edges = np.cumsum([0, *(shard["n_ids"] for shard in self._shards)])
        self._maps: dict[tuple[str, int], NDArray[Any]] = {}
        folder = self._path.parent
        self.bounds: NDArray[np.int64] = _map(
            folder / entry["bounds"], np.int64, NPY_HEADER_BYTES, entry["n_documents"] + 1
        )
        self._seq_len = self.manifest["options"]["seq_len"]
        self._row_lengths = None
        if self._seq_len and entry["lengths"]:
            n_rows = int(self._edges[-1]) // self._seq_len
            self._row_lengths = _map(folder / entry["lengths"], np.int32, NPY_HEADER_BYTES, n_rows)
        for shard in range(
            len(self._shards)
        ):  # a missing or cut file is reported now, not hours into training
            self._shard("ids", shard)

    def __reduce__(self) -> tuple[Any, ...]:
        return Corpus, (self._path, self._split)

    def __repr__(self) -> str:
        return f"<Corpus {self._path}: {counted(len(self), 'document')}, {counted(self.n_tokens, 'token')}>"

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: SupportsIndex) -> NDArray[Any]:
        """Return a document's ids, in the stored type."""
        return self._read("ids", *self._span(index))

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.__getitem__, range(len(self)))

    @property
    def ids(self) -> NDArray[Any]:
        """All stored ids as one flat array. A corpus in shards has none; use `windows`."""
        if len(self._shards) > 1:
            raise ValueError(f"the ids are in {len(self._shards)} shards; read them by document or by window")
        return self._shard("ids", 0)

    def mask(self, index: SupportsIndex) -> NDArray[np.uint8]:
        """Return the loss mask of a conversation: 1 where its id is trained on."""
        if self._shards[0]["mask"] is None:
            raise ValueError("this corpus has no loss mask; chat data gives one")
        return self._read("mask", *self._span(index))

    def windows(
        self, length: int | None = None, *, stride: int | None = None, details: bool = False
    ) -> Windows:
        """Return the full windows of the stored ids, as a dataset for a PyTorch ``DataLoader``.

        Parameters
        ----------
        length : int, optional
            By default, the job's ``seq_len``.
        stride : int, optional
            From one window's start to the next. By default, `length`.
        details : bool
            Give a dict in place of an int64 array: ``input_ids``, ``position_ids`` that restart at
            each document, and ``loss_mask``, which is 0 on padding and on what chat data masks out.
        """
        if length is None and not self._seq_len:
            raise ValueError("windows needs a length, since the corpus was stored without seq_len")
        length = job_number("length", self._seq_len if length is None else length, 1, 1 << 62)
        return Windows(
            self, length, job_number("stride", length if stride is None else stride, 1, 1 << 62), details
        )

    def _span(self, index: SupportsIndex) -> tuple[int, int]:
        number = _position(index, len(self), "document")
        start, end = self.bounds[number : number + 2].tolist()
        if not 0 <= start <= end <= self._edges[-1]:
            raise InputError(f"the bounds of document {number} in {self._path} are damaged")
        if self._row_lengths is not None and end > start:  # padding may follow
            row = (end - 1) // self._seq_len
            end = max(start, min(end, row * self._seq_len + int(self._row_lengths[row])))
        return start, end

    def _shard(self, kind: str, number: int) -> NDArray[Any]:
        if (mapped := self._maps.get((kind, number))) is None:
            if len(self._maps) >= _MAX_OPEN_MAPS:
                self._maps.clear()
            shard, dtype = self._shards[number], self.manifest["dtype"] if kind == "ids" else np.uint8
            mapped = _map(self._path.parent / shard[kind], dtype, shard[f"{kind}_offset"], shard["n_ids"])
            self._maps[kind, number] = mapped
        return mapped

    def _read(self, kind: str, start: int, end: int) -> NDArray[Any]:
        """Return a view if the range lies in one shard, else a copy."""
        first = min(int(np.searchsorted(self._edges, start, side="right")), len(self._shards)) - 1
        last = max(int(np.searchsorted(self._edges, end)), first + 1)
        pieces = [
            self._shard(kind, number)[max(start - self._edges[number], 0) : end - self._edges[number]]
            for number in range(first, last)
        ]
        if len(self._shards) > _MAX_OPEN_MAPS // 2:  # a view would keep its file open
            return np.concatenate(pieces)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _details(self, start: int, end: int) -> dict[str, NDArray[np.int64]]:
        places = np.arange(start, end)
        is_real = np.ones(end - start, bool)
        if self._row_lengths is not None:
            is_real = places % self._seq_len < self._row_lengths[places // self._seq_len]
        first, last = np.searchsorted(self.bounds, [start, end])
        begins = np.zeros(end - start, np.int64)
        begins[self.bounds[first:last] - start] = self.bounds[first:last] - start
        is_trained = is_real if self._shards[0]["mask"] is None else self._read("mask", start, end)
        return {
            "position_ids": (places - start - np.maximum.accumulate(begins)) * is_real,
            "loss_mask": is_trained.astype(np.int64),
        }


class Windows:
    """What `Corpus.windows` returns."""

    def __init__(self, corpus: Corpus, length: int, stride: int, details: bool) -> None:
        self._corpus, self._length, self._stride, self._details = corpus, length, stride, details

    def __len__(self) -> int:
        return max((int(self._corpus._edges[-1]) - self._length) // self._stride + 1, 0)

    def __getitem__(self, index: SupportsIndex) -> Any:
        start = _position(index, len(self), "window") * self._stride
        ids = self._corpus._read("ids", start, start + self._length).astype(np.int64)
        return (
            {"input_ids": ids, **self._corpus._details(start, start + self._length)} if self._details else ids
        )

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))
