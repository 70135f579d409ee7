"""The manifest: what it holds, and reading one that may come from a stranger."""

from __future__ import annotations

import errno
import json
import os
import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from fasttok._base.checks import check_choice
from fasttok._base.files import StrPath
from fasttok._corpus.layout.formats import DTYPES, FORMATS
from fasttok._corpus.layout.names import MANIFEST_SUFFIX, split_name
from fasttok._corpus.summary import COUNTS
from fasttok.errors import InputError

KIND = "fasttok-corpus"
VERSION = 1
MAX_MANIFEST_BYTES = 1 << 30

Manifest = dict[str, Any]

Count = Annotated[int, Meta(ge=0, lt=1 << 62)]


class Name(str):
    """A file's name without a folder, so that no manifest leads out of its own."""


def _convert_name(kind: type, value: object) -> Name:
    if not isinstance(value, str) or not re.fullmatch(r"(?!\.\.?\Z)[^/\\\0]+", value) or Path(value).drive:
        raise ValueError(f"{value!r:.60} is not a file's name")
    return Name(value)


class Shard(Struct):
    ids: Name
    n_ids: Count
    mask: Name | None
    ids_offset: Count
    mask_offset: Count


class Split(Struct):
    n_documents: Count
    n_tokens: Count
    n_padding: Count
    bounds: Name
    order: Name | None
    lengths: Name | None
    shards: Annotated[list[Shard], Meta(min_length=1)]


class _Tokenizer(Struct):
    fingerprint: str
    n_ids: Count
    eos_token: str | None


class _Options(Struct):
    format: str
    seq_len: Count | None


class _Input(Struct):
    path: str


class _File(Struct):
    size: Count
    crc32: Count


class _Relied(Struct):
    """What readers rely on."""

    output: Name
    tokenizer: _Tokenizer
    options: _Options
    inputs: list[_Input]
    dtype: str
    counts: dict[str, Count]
    splits: dict[str, Split]
    files: dict[Name, _File]

    def __post_init__(self) -> None:
        check_choice("dtype", self.dtype, DTYPES)
        check_choice("format", self.options.format, tuple(FORMATS))
        if missing := set(COUNTS) - set(self.counts):
            raise ValueError(f"the count {min(missing)} is missing")


def find_manifest(path: StrPath) -> tuple[Path, str]:
    """Return the manifest that goes with an output's name or one of its files, and that file's split."""
    given = Path(path)
    if given.name.endswith(MANIFEST_SUFFIX) and given.is_file():
        return given, "train"
    if given.is_dir() and len(found := list(given.glob("*" + MANIFEST_SUFFIX))) == 1:
        return found[0], "train"
    stem = split_name(given)[0]
    unsharded, _, shard = stem.rpartition(".")
    for name in (stem, unsharded) if shard.isdecimal() else (stem,):
        for candidate, split in ((name, "train"), (name.removesuffix(".val"), "val")):
            if (manifest := given.parent / (candidate + MANIFEST_SUFFIX)).is_file():
                return manifest, split
    if not given.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(given))
    raise FileNotFoundError(f"{given} has no {stem}{MANIFEST_SUFFIX}: it is not the output of a finished job")


def read_manifest(path: Path) -> Manifest:
    if path.stat().st_size > MAX_MANIFEST_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_MANIFEST_BYTES:,} bytes")
    try:
        manifest = json.loads(path.read_bytes())
        if not isinstance(manifest, dict) or manifest.get("kind") != KIND:
            raise ValueError("it is not the manifest of a fasttok corpus")
        if manifest.get("version") != VERSION:
            raise ValueError(
                f"its format version is {manifest.get('version')!r}; this release reads {VERSION}"
            )
        convert(manifest, _Relied, dec_hook=_convert_name)
    except (ValueError, ValidationError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return manifest
