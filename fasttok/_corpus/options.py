"""A job's options: those that decide its bytes, and those that only say how to run it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fasttok._base.checks import check_choice, whole_number
from fasttok._base.threads import count_threads
from fasttok._chat.options import CHAT_DATE, ChatOptions
from fasttok._corpus.layout.formats import FORMATS
from fasttok._sources.blocks import ReadOptions

MAX_SEQ_LEN = 1 << 24
MAX_WORLD_SIZE = 1 << 20
SPECIAL_TEXT = ("text", "match", "error")
EOS_POSITIONS = ("after", "before")
PACKINGS = ("concat", "best-fit")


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
    shard_per_part: bool = False
    dedup: bool = False
    data_split: str | None = None
    where: Any = ()
    text_template: str | None = None
    transform: Any = None
    min_tokens: int | None = None
    max_tokens: int | None = None
    keep: Any = ()
    chat_format: str | None = None
    chat_template: Any = None
    chat_var: Any = None
    train_on: str = "assistant"
    too_long: str | None = None

    @property
    def reading(self) -> ReadOptions:
        shared = {name: getattr(self, name) for name in ReadOptions._fields if name in self._fields}
        field = "messages" if self.chat and self.field == "text" else self.field
        return ReadOptions(**shared)._replace(field=field, whole_records=self.chat)

    @property
    def chat_options(self) -> ChatOptions:
        return ChatOptions(*(getattr(self, name) for name in ChatOptions._fields))

    @property
    def moves_documents(self) -> bool:
        """Whether a document's place depends on those after it."""
        return self.shuffle or self.pack == "best-fit"

    @property
    def limits_length(self) -> bool:
        return self.min_tokens is not None or self.max_tokens is not None

    def as_json(self) -> dict[str, Any]:
        def name_of(function: Any) -> str:
            named = function if hasattr(function, "__qualname__") else type(function)
            return f"{named.__module__}:{named.__qualname__}"

        return dict(json.loads(json.dumps(self._asdict(), default=name_of)))

    def checked(self, *, is_sampled: bool = False) -> JobOptions:
        """Refuse wrong values and combinations, and spell equal options alike."""
        check_choice("special_text", self.special_text, SPECIAL_TEXT)
        check_choice("eos_position", self.eos_position, EOS_POSITIONS)
        check_choice("format", self.format, tuple(FORMATS))
        check_choice("pack", self.pack, PACKINGS)
        dtype = None if self.dtype is None else np.dtype(self.dtype).name
        check_choice(f"the dtype of format {self.format}", dtype, (None, *FORMATS[self.format].dtypes))
        for name in ("add_special_tokens", "bos", "eos", "chat", "shuffle", "shard_per_part", "dedup"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False; got {getattr(self, name)!r}")
        if not 0 <= self.val_fraction < 1:
            raise ValueError(f"val_fraction must be at least 0 and under 1; got {self.val_fraction!r}")
        chat, seq_len = self.chat or self.chat_format is not None, self._count("seq_len", 1, MAX_SEQ_LEN)
        options = self._replace(
            dtype=dtype,
            eos=self.eos or self.eos_token is not None,
            val_fraction=float(self.val_fraction),
            seed=job_number("seed", self.seed, 0, (1 << 64) - 1),
            shard_tokens=self._count("shard_tokens", 1),
            min_tokens=self._count("min_tokens", 0),
            max_tokens=self._count("max_tokens", 0),
            seq_len=seq_len,
            where=_repeatable(self.where),
            keep=_repeatable(self.keep),
            chat=chat,
            **self.chat_options.checked(chat=chat, seq_len=seq_len)._asdict(),
        )
        options.reading.check()
        options._check_combinations(is_sampled)
        return options

    def _count(self, name: str, least: int, most: int = 1 << 62) -> int | None:
        return None if (value := getattr(self, name)) is None else job_number(name, value, least, most)

    def _check_combinations(self, is_sampled: bool) -> None:
        for is_wrong, message in [
            (self.eos_position != "after" and not self.eos, "eos_position needs eos"),
            (self.seed != 0 and not (self.shuffle or is_sampled), "seed needs shuffle"),
            (self.pack != "concat" and not self.seq_len, "pack needs seq_len"),
            (self.chat and (self.split or self.separator), "split and separator do not apply to chat"),
            (
                self.seq_len and FORMATS[self.format].index_suffixes,
                f"seq_len does not apply to format {self.format}, whose loader cuts its own rows",
            ),
            (
                self.seq_len and self.shard_tokens and self.shard_tokens < self.seq_len,
                "shard_tokens must be at least seq_len",
            ),
            (
                self.max_tokens is not None and (self.min_tokens or 0) > self.max_tokens,
                "min_tokens is greater than max_tokens",
            ),
            (
                self.shard_per_part and (self.shard_tokens or self.moves_documents or self.dedup),
                "shard_per_part copies nothing, so it cannot go with shard_tokens, shuffle, best-fit "
                "or dedup; `fasttok mix` does those afterwards",
            ),
        ]:
            if is_wrong:
                raise ValueError(message)

    def choose_dtype(self, n_ids: int) -> np.dtype[Any]:
        """Return the type that holds the ids below `n_ids`."""
        format = FORMATS[self.format]
        dtype = np.dtype(self.dtype or ("uint16" if n_ids <= format.n_narrow_ids else format.wide_dtype))
        if n_ids - 1 > np.iinfo(dtype).max:
            raise ValueError(
                f"dtype {dtype} is too small for this vocabulary, whose largest id is {n_ids - 1:,}"
            )
        return dtype


class RunOptions(NamedTuple):
    """The keywords that leave the stored bytes alone."""

    threads: int | None = None
    overwrite: bool = False
    resume: bool = False
    progress: bool | None = None
    scheduler: str | None = None
    client: Any = None
    rank: int | None = None
    world_size: int | None = None
    storage_options: Mapping[str, Any] | None = None
    max_errors: float | None = None
    dry_run: bool = False

    @property
    def uses_dask(self) -> bool:
        return self.scheduler is not None or self.client is not None

    @property
    def is_shared(self) -> bool:
        return self.uses_dask or self.rank is not None

    def check(self) -> None:
        count_threads(self.threads)
        if (self.rank is None) != (self.world_size is None):
            raise ValueError("rank and world_size go together")
        if self.world_size is not None:
            job_number("rank", self.rank, 0, job_number("world_size", self.world_size, 1, MAX_WORLD_SIZE) - 1)
        if sum(value is not None for value in (self.scheduler, self.client, self.rank)) > 1:
            raise ValueError("give only one of scheduler, client and rank")
        if self.max_errors is not None and not (
            isinstance(self.max_errors, float) and 0 < self.max_errors < 1
        ):
            job_number("max_errors, unless it is a share under 1,", self.max_errors, 0, 1 << 62)


def read_options(given: Mapping[str, Any], *, is_sampled: bool = False) -> tuple[JobOptions, RunOptions]:
    """Pick and check the options among a function's arguments, or a command's."""
    run = RunOptions(**{name: given[name] for name in RunOptions._fields if name in given})
    run.check()
    options = JobOptions(**{name: given[name] for name in JobOptions._fields if name in given})
    if run.max_errors is not None:
        options = options._replace(on_error="skip")
    return options.checked(is_sampled=is_sampled), run


def job_number(name: str, value: Any, least: int, most: int) -> int:
    """Check a whole number that may be spelled like ``1e8``."""
    number = int(value) if isinstance(value, float) and value.is_integer() else value
    return whole_number(name, number, least, most)


def _repeatable(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
