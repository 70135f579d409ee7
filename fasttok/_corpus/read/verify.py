"""Checking stored files against their manifest."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fasttok._base.progress import progress_bar
from fasttok._corpus.layout.files import Mark, mark_of_file
from fasttok._corpus.layout.manifest import Manifest
from fasttok._corpus.read.corpus import Corpus
from fasttok._formats import fingerprint

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

_BOUNDS_AT_ONCE = 1 << 22


def require_same_tokenizer(manifest: Manifest, tok: Tokenizer, name: str) -> None:
    if fingerprint(tok._spec) != manifest["tokenizer"]["fingerprint"]:
        raise ValueError(f"{name} was written with another tokenizer: the fingerprints differ")


def find_problems(path: Path, manifest: Manifest, progress: bool | None = None) -> list[str]:
    """Read every file of a corpus, and say what differs from the manifest at `path`."""
    return list(_file_problems(path.parent, manifest, progress)) or list(_count_problems(path, manifest))


def _file_problems(folder: Path, manifest: Manifest, progress: bool | None) -> Iterator[str]:
    files = {name: Mark(stored["size"], stored["crc32"]) for name, stored in manifest["files"].items()}
    with progress_bar(progress, "verifying", sum(mark.size for mark in files.values())) as advance:
        for name, mark in files.items():
            if not (folder / name).is_file():
                yield f"{name} is missing"
            elif (size := (folder / name).stat().st_size) != mark.size:
                yield f"{name} has {size:,} bytes, not {mark.size:,}"
            elif mark_of_file(folder / name) != mark:
                yield f"{name} has the wrong checksum"
            advance(mark.size)


def _count_problems(path: Path, manifest: Manifest) -> Iterator[str]:
    counts, splits = manifest["counts"], manifest["splits"]
    if counts["n_read"] != counts["n_documents"] + counts["n_skipped"]:
        yield "the records read are not those written plus those skipped"
    for name in ("n_documents", "n_tokens"):
        if counts[name] != sum(split[name] for split in splits.values()):
            yield f"{name} is not the sum over the splits"
    for name, split in splits.items():
        used = [
            split["bounds"],
            split["lengths"],
            *(shard[kind] for shard in split["shards"] for kind in ("ids", "mask")),
        ]
        yield from (f"{file} has no checksum" for file in used if file and file not in manifest["files"])
        n_ids = sum(shard["n_ids"] for shard in split["shards"])
        if n_ids != split["n_tokens"] + split["n_padding"]:
            yield f"the shards of the {name} split do not add up to its tokens"
        bounds = Corpus(path, name).bounds
        stretches = (bounds[at : at + _BOUNDS_AT_ONCE + 1] for at in range(0, len(bounds), _BOUNDS_AT_ONCE))
        is_ordered = all((np.diff(stretch) >= 0).all() for stretch in stretches)
        if bounds[0] != 0 or not split["n_tokens"] <= bounds[-1] <= n_ids or not is_ordered:
            yield f"{split['bounds']} does not fit the ids"
