"""Rank files, as dicts."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping

from fasttok._base.files import StrPath
from fasttok._formats import encodings, ranks
from fasttok._formats.saving import write_file
from fasttok._parsing.files import blame, read_bytes
from fasttok.compat._shared import unsupported


def load_tiktoken_bpe(tiktoken_bpe_file: StrPath, expected_hash: str | None = None) -> dict[bytes, int]:
    """Return each token's rank. A web address needs `expected_hash`, its SHA-256."""
    source = str(tiktoken_bpe_file)
    if "://" not in source:
        data = read_bytes(source)
    elif expected_hash and source.startswith(("http://", "https://")):
        data = encodings.fetch(source, expected_hash)
    else:
        raise unsupported("a tiktoken_bpe_file other than a path, or a web address with its expected_hash")
    if expected_hash and hashlib.sha256(data).hexdigest() != expected_hash:
        raise ValueError(f"Hash mismatch: the SHA-256 of {source} is not {expected_hash}")
    with blame(source):
        return dict(zip(*ranks.parse(data), strict=True))


def dump_tiktoken_bpe(bpe_ranks: Mapping[bytes, int], tiktoken_bpe_file: StrPath) -> None:
    """Write a rank file."""
    in_order = sorted(bpe_ranks, key=bpe_ranks.__getitem__)
    write_file(
        tiktoken_bpe_file,
        b"".join(b"%s %d\n" % (base64.b64encode(token), bpe_ranks[token]) for token in in_order),
    )
