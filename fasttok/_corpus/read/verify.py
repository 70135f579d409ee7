"""Checking stored files against their manifest."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fasttok._base.progress import progress_bar
from fasttok._base.threads import count_threads, map_in_order
from fasttok._base.urls import is_url, without_secrets
from fasttok._corpus.layout.files import Mark, read_stretches
from fasttok._corpus.read.split import StoredSplit
from fasttok._corpus.read.stored import StoredFiles
from fasttok._formats import fingerprint
from fasttok._formats.pretrained import load_as_first_release
from fasttok.errors import InputError

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

_TASK_BYTES = 64 << 20


def require_same_tokenizer(
    files: StoredFiles, tok: Tokenizer, name: str, revision: str | None, pattern: str | None
) -> Tokenizer:
    """Return the tokenizer that wrote a corpus: `tok`, or what the first release made of its folder."""
    stored = files.manifest.tokenizer["fingerprint"]
    if fingerprint(tok._spec) == stored:
        return tok
    name = without_secrets(name) if is_url(name) else name
    earlier = load_as_first_release(tok.name_or_path, revision, pattern)
    if earlier is None or fingerprint(earlier[0]) != stored:
        raise ValueError(f"{name} was written with another tokenizer: the fingerprints differ")
    warnings.warn(
        f"{name} was written by an earlier release, which numbered or matched the added tokens of "
        f"{tok.name_or_path} otherwise; it is read that way, but encode it again to mix it with a new corpus",
        stacklevel=1,
    )
    return tok._from_spec(*earlier)


def find_problems(files: StoredFiles, progress: bool | None = None) -> list[str]:
    """Read every file of a corpus, and say what differs from its manifest."""
    return list(_file_problems(files, progress)) or list(_count_problems(files))


def _file_problems(files: StoredFiles, progress: bool | None) -> Iterator[str]:
    expected = {str(name): mark for name, mark in files.manifest.files.items()}
    found: dict[str, Mark] = {}
    for name, mark in expected.items():
        if not (files.folder / name).exists():
            yield f"{name} is missing"
        elif (size := (files.folder / name).status().size) != mark.size:
            yield f"{name} has {size:,} bytes, not {mark.size:,}"
        else:
            found[name] = Mark()

    def read(task: tuple[str, int]) -> tuple[str, Mark]:
        name, start = task
        stretches = read_stretches(files.folder / name, start, min(start + _TASK_BYTES, expected[name].size))
        return name, sum(map(Mark.of, stretches), Mark())

    tasks = [(name, start) for name in found for start in range(0, expected[name].size, _TASK_BYTES)]
    with progress_bar(progress, "verifying", sum(expected[name].size for name in found)) as advance:
        for name, mark in map_in_order(read, iter(tasks), count_threads(None)):
            found[name] += mark
            advance(mark.size)
    yield from (f"{name} has the wrong checksum" for name, mark in found.items() if mark != expected[name])


def _count_problems(files: StoredFiles) -> Iterator[str]:
    manifest = files.manifest
    counts = dict.fromkeys(("n_extra", "n_filtered", "n_duplicates"), 0) | manifest.counts
    if counts["n_read"] + counts["n_extra"] != sum(
        counts[name] for name in ("n_documents", "n_skipped", "n_filtered", "n_duplicates")
    ):
        yield "the records read are not those written plus those left out"
    for name in ("n_documents", "n_tokens"):
        if counts[name] != sum(getattr(split, name) for split in manifest.splits.values()):
            yield f"{name} is not the sum over the splits"
    for name, entry in manifest.splits.items():
        for section in entry.sections:
            used = [section.bounds, section.order, section.lengths]
            used += [file for shard in section.shards for file in (shard.ids, shard.mask)]
            yield from (f"{file} has no checksum" for file in used if file and file not in manifest.files)
        split = StoredSplit(files, name)
        if split.n_ids != entry.n_tokens + entry.n_padding:
            yield f"the shards of the {name} split do not add up to its tokens"
        elif _count_tokens(split) != entry.n_tokens or split.n_documents != entry.n_documents:
            yield f"{entry.bounds or 'the bounds of the parts'} does not fit the ids"


def _count_tokens(split: StoredSplit) -> int | None:
    try:
        return sum(int((ends - starts).sum()) for starts, ends in split.runs(0, split.n_documents))
    except InputError:
        return None
