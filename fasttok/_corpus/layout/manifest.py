"""The manifest: what it holds, and reading one that may come from a stranger."""

from __future__ import annotations

import errno
import json
import os
import re
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from fasttok._base.checks import check_choice
from fasttok._base.files import StrPath
from fasttok._base.urls import StorageOptions
from fasttok._corpus.layout.files import Mark
from fasttok._corpus.layout.formats import DTYPES, FORMATS
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.names import MANIFEST_SUFFIX, split_name
from fasttok._corpus.layout.remote import locate
from fasttok.errors import InputError

KIND = "fasttok-corpus"
# A corpus gets the lowest version that can describe it. Version 2 has a shard per part.
VERSIONS = (1, 2)
MAX_MANIFEST_BYTES = 1 << 30

Count = Annotated[int, Meta(ge=0, lt=1 << 62)]


class Name(str):
    """A file's name without a folder, so that no manifest leads out of its own."""


class Shard(Struct):
    ids: Name
    n_ids: Count
    mask: Name | None
    ids_offset: Count
    mask_offset: Count

    @property
    def names(self) -> tuple[str, ...]:
        """The file of each column."""
        return (self.ids, self.mask) if self.mask else (self.ids,)


class Section(Struct):
    """Shards that share one file of bounds."""

    n_documents: Count
    n_tokens: Count
    n_padding: Count
    bounds: Name | None
    order: Name | None
    lengths: Name | None
    shards: list[Shard]
    first_number: Count = 0  # what `order` counts from

    @property
    def n_ids(self) -> int:
        return sum(shard.n_ids for shard in self.shards)


class Split(Section):
    """One section, or with a shard per part the sum of several."""

    parts: list[Section] = []

    def __post_init__(self) -> None:
        if not all(section.bounds and section.shards for section in self.sections):
            raise ValueError("the bounds or the shards are missing")

    @property
    def sections(self) -> list[Section]:
        return [self] if self.bounds else self.parts


class Fields(Struct):
    """The kept fields of consecutive documents."""

    lines: Name
    bounds: Name
    n_documents: Count


class InputCounts(Struct):
    """For each input, its records that were read, encoded to a document, and skipped."""

    n_read: list[Count]
    n_encoded: list[Count]
    n_skipped: list[Count]


class Mixed(Struct):
    """What `mix` took from one corpus."""

    path: str
    n_numbers: Count  # of the documents that it numbers
    n_documents: Count
    n_tokens: Count
    epochs: float


class Defaults(Struct):
    """What another layout of these ids needs of their tokenizer."""

    pad_id: Count
    tokenizer_name: str


class _Tokenizer(Struct):
    fingerprint: str
    n_ids: Count
    eos_token: str | None
    eos_id: Count | None = None
    pad_id: Count | None = None


class _Options(Struct):
    format: str
    seq_len: Count | None


class _Input(Struct):
    path: str


class Manifest(Struct):
    """docs/reference/stored-files.md explains each field. The first release lacks those with a default."""

    kind: str
    version: int
    output: Name
    tokenizer: dict[str, Any]
    options: dict[str, Any]
    inputs: list[dict[str, Any]]
    dtype: str
    counts: dict[str, Count]
    splits: dict[str, Split]
    files: dict[Name, Mark]
    by_input: InputCounts | None = None
    origins: Name | None = None
    fields: list[Fields] = []
    defaults: Defaults | None = None
    mix: dict[str, Any] | None = None
    mixed: list[Mixed] = []

    def __post_init__(self) -> None:
        tokenizer = convert(self.tokenizer, _Tokenizer)
        for id in (tokenizer.eos_id, tokenizer.pad_id, self.defaults and self.defaults.pad_id):
            if id and id >= tokenizer.n_ids:
                raise ValueError(f"the id {id} of its end or padding is not in its vocabulary")
        convert(self.inputs, list[_Input])
        check_choice("format", convert(self.options, _Options).format, tuple(FORMATS))
        check_choice("dtype", self.dtype, DTYPES)
        for name in self.splits:
            check_choice("split", name, ("train", "val"))
        required = {"n_read", "n_documents", "n_skipped", "n_tokens", "train"}
        if missing := required.difference(self.counts, self.splits):
            raise ValueError(f"{min(missing)} is missing")
        if self.by_input and len(self.by_input.n_encoded) != len(self.inputs):
            raise ValueError("by_input does not have one count for each input")

    @property
    def has_mask(self) -> bool:
        return bool(self.options.get("chat"))

    @property
    def n_numbers(self) -> int:
        """How many documents `order` counts: those that were stored, and those that a later step dropped."""
        return sum(self.by_input.n_encoded) if self.by_input else self.counts["n_documents"]


def find_manifest(path: StrPath, storage_options: StorageOptions = None) -> tuple[Location, str]:
    """Return the manifest that goes with an output's name or one of its files, and that file's split."""
    given = locate(path, storage_options)
    if given.name.endswith(MANIFEST_SUFFIX) and given.exists():
        return given, "train"
    stem = split_name(given.name)[0]
    if given.is_folder() and len(found := [n for n in given.names() if n.endswith(MANIFEST_SUFFIX)]) == 1:
        return given / found[0], "train"
    unsharded, _, shard = stem.rpartition(".")
    for name in (stem, unsharded) if shard.isdecimal() else (stem,):
        for candidate, split in ((name, "train"), (name.removesuffix(".val"), "val")):
            if (manifest := given.parent / (candidate + MANIFEST_SUFFIX)).exists():
                return manifest, split
    shown = str(given) if given.is_remote else os.fspath(path)
    if not given.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), shown)
    raise FileNotFoundError(f"{shown} has no {stem}{MANIFEST_SUFFIX}: it is not the output of a finished job")


def read_manifest(location: Location) -> tuple[Manifest, bytes]:
    """Return a manifest, and its text."""
    if location.status().size > MAX_MANIFEST_BYTES:
        raise InputError(f"{location} is larger than the limit of {MAX_MANIFEST_BYTES:,} bytes")
    text = location.read()
    try:
        stored = json.loads(text)
        if not isinstance(stored, dict) or stored.get("kind") != KIND:
            raise ValueError("it is not the manifest of a fasttok corpus")
        if (version := stored.get("version")) not in VERSIONS:
            raise ValueError(f"its format version is {version!r}; this release reads up to {VERSIONS[-1]}")
        return convert(stored, Manifest, dec_hook=_convert_name), text
    except (ValueError, ValidationError, RecursionError) as error:
        raise InputError(f"{location}: {error}") from None


def is_file_name(name: str) -> bool:
    """Tell whether a name leads to no other folder or drive."""
    return bool(re.fullmatch(r"(?!\.\.?\Z)[^/\\\0]+", name)) and not os.path.splitdrive(name)[0]


def _convert_name(kind: type, value: object) -> Name:
    if not (isinstance(value, str) and is_file_name(value)):
        raise ValueError(f"{value!r:.60} is not a file's name")
    return Name(value)
