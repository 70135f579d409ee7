"""How a job lays out its ids."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fasttok._corpus.layout.formats import FORMATS, Format, Shape


class Column(NamedTuple):
    """What a shard holds for each id: the id itself, or its mask. Each has a file of its own."""

    suffix: str
    dtype: np.dtype[Any]
    offset: int  # the bytes of the header
    padding: int


class Layout(NamedTuple):
    """All that decides the names and bytes of an output, once its documents are known."""

    stem: str
    suffix: str
    format_name: str
    dtype: np.dtype[Any]
    has_mask: bool
    has_order: bool
    splits: tuple[str, ...]
    shard_tokens: int | None
    seq_len: int | None
    pad_id: int
    tokenizer_name: str
    part: int | None = None  # with a shard per part: the number that all its files get

    @property
    def format(self) -> Format:
        return FORMATS[self.format_name]

    @property
    def columns(self) -> list[Column]:
        format = self.format
        ids = Column(self.suffix, self.dtype, format.ids_offset, self.pad_id)
        mask = Column(format.mask_suffix(self.suffix), np.dtype(np.uint8), format.mask_offset, 0)
        return [ids, mask] if self.has_mask else [ids]

    @property
    def width(self) -> int:
        """The bytes that an id takes, with its mask."""
        return self.dtype.itemsize + self.has_mask

    @property
    def capacity(self) -> int:
        """The ids that a shard holds."""
        n_ids = self.shard_tokens or 1 << 62
        return n_ids - n_ids % (self.seq_len or 1)

    def name(self, suffix: str, split: str = "train", shard: int | None = None) -> str:
        number = shard if self.shard_tokens else self.part
        val = ".val" if split == "val" else ""
        return f"{self.stem}{val}{'' if number is None else f'.{number:05}'}{suffix}"

    def headers(self, n_ids: int) -> list[bytes]:
        """Return the header of each column of a shard."""
        shape: Shape = (n_ids // self.seq_len, self.seq_len) if self.seq_len else (n_ids,)
        ids = self.format.ids_header(self.dtype, shape)
        return [ids, self.format.mask_header(shape)] if self.has_mask else [ids]

    def of_parts(self, shard_tokens: int) -> Layout:
        """Return the layout in which ids wait for a second pass: bare, in shards that it can free."""
        return self._replace(
            suffix=".bin",
            format_name="raw",
            has_order=len(self.splits) > 1,
            shard_tokens=shard_tokens,
            seq_len=None,
        )
