"""Rank files, as dicts."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping

from fasttok._base.files import StrPath
from fasttok._formats import encodings, ranks
from fasttok._formats.saving import write_file
from fasttok._parsing.files import blame, read_bytes
from fasttok._parsing.vocabularies import parse_merges
from fasttok._unicode.byte_alphabet import BYTE_CHARS
from fasttok.compat._shared import unsupported


def read_file_cached(blobpath: StrPath, expected_hash: str | None = None) -> bytes:
    """Return the content of a file or a web address, and check its SHA-256 if that is given."""
    source = str(blobpath)
    if source.startswith(("http://", "https://")):
        return encodings.fetch(source, expected_hash)
    if "://" in source:
        raise unsupported("a blobpath other than a path or a web address")
    if not encodings.has_checksum(data := read_bytes(source), expected_hash):
        raise ValueError(f"Hash mismatch: the SHA-256 of {source} is not {expected_hash}")
    return data


def load_tiktoken_bpe(tiktoken_bpe_file: StrPath, expected_hash: str | None = None) -> dict[bytes, int]:
    """Return each token's rank."""
    data = read_file_cached(tiktoken_bpe_file, expected_hash)
    with blame(tiktoken_bpe_file):
        return dict(zip(*ranks.parse(data), strict=True))


def data_gym_to_mergeable_bpe_ranks(
    vocab_bpe_file: StrPath,
    encoder_json_file: StrPath,
    vocab_bpe_hash: str | None = None,
    encoder_json_hash: str | None = None,
) -> dict[bytes, int]:
    """Return the ranks of GPT-2's two files, whose ids must follow the order of the merges."""
    merges = parse_merges(read_file_cached(vocab_bpe_file, vocab_bpe_hash))
    ids = json.loads(read_file_cached(encoder_json_file, encoder_json_hash))
    tokens = [*sorted(BYTE_CHARS), *map("".join, merges)]
    if any(ids.get(token) != rank for rank, token in enumerate(tokens)):
        raise AssertionError(f"the ids of {encoder_json_file} do not follow the merges of {vocab_bpe_file}")
    return {ranks.bytes_of(token): rank for rank, token in enumerate(tokens)}


def dump_tiktoken_bpe(bpe_ranks: Mapping[bytes, int], tiktoken_bpe_file: StrPath) -> None:
    """Write a rank file."""
    in_order = sorted(bpe_ranks, key=bpe_ranks.__getitem__)
    write_file(
        tiktoken_bpe_file,
        b"".join(b"%s %d\n" % (base64.b64encode(token), bpe_ranks[token]) for token in in_order),
    )
