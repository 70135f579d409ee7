"""Windows of equal length over the stored ids."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from fasttok._corpus.read.split import StoredSplit, position_of

IGNORED = -100  # the label that PyTorch's cross entropy passes over


class _HasSplit(Protocol):
    _split: StoredSplit


class Windows:
    """What `Corpus.windows` returns. It holds the corpus, which pickles as its path."""

    _labels = False  # for pickles of the first release

    def __init__(
        self, corpus: _HasSplit, length: int, stride: int, details: bool, labels: bool = False
    ) -> None:
        self._corpus, self._length, self._stride = corpus, length, stride
        self._details, self._labels = details, labels

    def __len__(self) -> int:
        return max((self._corpus._split.n_ids - self._length) // self._stride + 1, 0)

    def __getitem__(self, index: SupportsIndex) -> Any:
        split, start = self._corpus._split, position_of(index, len(self), "window") * self._stride
        ids = split.ids(start, start + self._length).astype(np.int64)
        if not self._details:
            return ids
        window = {"input_ids": ids, **_details(split, start, start + self._length)}
        if self._labels:
            window["labels"] = np.where(window["loss_mask"], ids, IGNORED)
        return window

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


def _details(split: StoredSplit, start: int, end: int) -> dict[str, NDArray[np.int64]]:
    places = np.arange(start, end, dtype=np.int64)
    is_real = np.ones(end - start, bool)
    if split.has_padding:
        rows = places // split.seq_len
        is_real = places % split.seq_len < split.row_lengths(int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]]
    firsts = split.bounds(split.first_document_after(start), split.first_document_after(end - 1)) - start
    begins = np.zeros(end - start, np.int64)
    begins[firsts] = firsts
    is_trained = split.mask(start, end) if split.files.manifest.has_mask else is_real
    return {
        "position_ids": (places - start - np.maximum.accumulate(begins)) * is_real,
        "loss_mask": is_trained.astype(np.int64),
    }
