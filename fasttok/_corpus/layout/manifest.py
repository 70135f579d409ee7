"""The manifest: what it holds, and reading one that may come from a stranger."""

from __future__ import annotations

import errno
import json
import os
from pathlib import Path
from typing import Any

from fasttok._base.files import StrPath
from fasttok._corpus.layout.names import MANIFEST_SUFFIX, split_name
from fasttok._corpus.options import DTYPES, FORMATS
from fasttok._corpus.summary import Tally
from fasttok.errors import InputError

KIND = "fasttok-corpus"
VERSION = 1
MAX_MANIFEST_BYTES = 1 << 30

Manifest = dict[str, Any]

# What readers rely on. A list stands for any number of its item, and "*" for any key.
_COUNT, _NAME, _OPTIONAL_NAME = "a count", "a file's name", "a file's name or null"
_SHAPE = {
    "output": _NAME,
    "tokenizer": {"fingerprint": str, "n_ids": _COUNT, "eos_token": str | None},
    "options": {"format": tuple(FORMATS), "seq_len": int | None},
    "inputs": [{"path": str}],
    "dtype": DTYPES,
    "counts": dict.fromkeys(Tally._fields, _COUNT),
    "splits": {
        "*": {
            "n_documents": _COUNT,
            "n_tokens": _COUNT,
            "n_padding": _COUNT,
            "bounds": _NAME,
            "order": _OPTIONAL_NAME,
            "lengths": _OPTIONAL_NAME,
            "shards": [
                {
                    "ids": _NAME,
                    "n_ids": _COUNT,
                    "ids_offset": _COUNT,
                    "mask": _OPTIONAL_NAME,
                    "mask_offset": _COUNT,
                }
            ],
        }
    },
    "files": {"*": {"size": _COUNT, "crc32": _COUNT}},
}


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
        _check(manifest, _SHAPE, "")
        for name in manifest["files"]:
            _check(name, _NAME, ".files")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return manifest


def _check(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, dict) and isinstance(value, dict):
        for key in value if "*" in shape else shape:
            _check(value.get(key, ...), shape.get("*") or shape[key], f"{where}.{key}")
    elif isinstance(shape, list) and isinstance(value, list) and value:
        for index, item in enumerate(value):
            _check(item, shape[0], f"{where}[{index}]")
    elif isinstance(shape, dict | list) or not _fits(value, shape):
        expected = f", not {shape}" if isinstance(shape, str) else ""
        raise ValueError(f"{where[1:]} is " + ("missing" if value is ... else f"{value!r:.60}{expected}"))


def _fits(value: Any, shape: Any) -> bool:
    if shape == _COUNT:
        return type(value) is int and 0 <= value < 1 << 62
    if shape in (_NAME, _OPTIONAL_NAME):
        if not isinstance(value, str):
            return value is None and shape == _OPTIONAL_NAME
        is_bare = os.path.basename(value) == value and not {"/", "\\", "\0"} & set(value)
        return is_bare and value not in ("", ".", "..")
    return value in shape if isinstance(shape, tuple) else isinstance(value, shape)
