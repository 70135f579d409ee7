"""The options that decide a job's bytes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from fasttok._base.checks import check_choice, whole_number
from fasttok._corpus.layout.formats import FORMATS
from fasttok._sources.blocks import ReadOptions

MAX_SEQ_LEN = 1 << 24
SPECIAL_TEXT = ("text", "match", "error")
EOS_POSITIONS = ("after", "before")
PACKINGS = ("concat", "best-fit")
# What a chat template sees as today. A real clock would change the ids between a run and its resumption.
CHAT_DATE = "2025-01-01"


class JobOptions(NamedTuple):
    """The keywords of `encode_corpus` that the manifest records."""

    field: str = "text"
    split: str | None = None
    separator: str | None = None
    input_format: str | None = None
    on_error: str = "fail"
    add_special_tokens: bool = True
    special_text: str = "text"
    bos: bool = False
    eos: bool = False
    eos_token: str | None = None
    eos_position: str = "after"
    chat: bool = False
    chat_date: str = CHAT_DATE
    format: str = "npy"
    dtype: str | None = None
    shard_tokens: int | None = None
    val_fraction: float = 0.0
    shuffle: bool = False
    seed: int = 0
    seq_len: int | None = None
    pack: str = "concat"

    @property
    def reading(self) -> ReadOptions:
        field = "messages" if self.chat and self.field == "text" else self.field
        return ReadOptions(
            field, self.split, self.separator, self.input_format, self.on_error, whole_records=self.chat
        )

    @property
    def is_reordered(self) -> bool:
        return self.shuffle or self.val_fraction > 0 or self.pack == "best-fit"

    @property
    def is_plain(self) -> bool:
        """Whether the result has the layout of a part."""
        return self.format == "npy" and not (self.is_reordered or self.shard_tokens or self.seq_len)

    def checked(self) -> JobOptions:
        """Refuse wrong values and combinations, and spell equal options alike."""
        self.reading.check()
        check_choice("special_text", self.special_text, SPECIAL_TEXT)
        check_choice("eos_position", self.eos_position, EOS_POSITIONS)
        check_choice("format", self.format, tuple(FORMATS))
        check_choice("pack", self.pack, PACKINGS)
        dtype = None if self.dtype is None else np.dtype(self.dtype).name
        check_choice(f"the dtype of format {self.format}", dtype, (None, *FORMATS[self.format].dtypes))
        for name in ("add_special_tokens", "bos", "eos", "chat", "shuffle"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False; got {getattr(self, name)!r}")
        if not 0 <= self.val_fraction < 1:
            raise ValueError(f"val_fraction must be at least 0 and under 1; got {self.val_fraction!r}")
        options = self._replace(
            dtype=dtype,
            eos=self.eos or self.eos_token is not None,
            val_fraction=float(self.val_fraction),
            seed=job_number("seed", self.seed, 0, (1 << 64) - 1),
            shard_tokens=_optional("shard_tokens", self.shard_tokens, 1 << 62),
            seq_len=_optional("seq_len", self.seq_len, MAX_SEQ_LEN),
        )
        options._check_combinations()
        return options

    def _check_combinations(self) -> None:
        for is_wrong, message in [
            (self.eos_position != "after" and not self.eos, "eos_position needs eos"),
            (self.seed != 0 and not self.shuffle, "seed needs shuffle"),
            (self.pack != "concat" and not self.seq_len, "pack needs seq_len"),
            (self.chat_date != CHAT_DATE and not self.chat, "chat_date needs chat"),
            (self.chat and (self.split or self.separator), "split and separator do not apply to chat"),
            (
                self.seq_len and FORMATS[self.format].index_suffixes,
                f"seq_len does not apply to format {self.format}, whose loader cuts its own rows",
            ),
            (
                self.seq_len and self.shard_tokens and self.shard_tokens < self.seq_len,
                "shard_tokens must be at least seq_len",
            ),
        ]:
            if is_wrong:
                raise ValueError(message)

    def choose_dtype(self, n_ids: int) -> np.dtype[Any]:
        """Return the type that holds the ids below `n_ids`."""
        layout = FORMATS[self.format]
        dtype = np.dtype(self.dtype or ("uint16" if n_ids <= layout.n_narrow_ids else layout.wide_dtype))
        if n_ids - 1 > np.iinfo(dtype).max:
            raise ValueError(
                f"dtype {dtype} is too small for this vocabulary, whose largest id is {n_ids - 1:,}"
            )
        return dtype


def job_number(name: str, value: Any, least: int, most: int) -> int:
    """Check a whole number that may be spelled like ``1e8``."""
    return whole_number(
        name, int(value) if isinstance(value, float) and value.is_integer() else value, least, most
    )


def _optional(name: str, value: Any, most: int) -> int | None:
    return None if value is None else job_number(name, value, 1, most)
