"""From a document's number back to its input, and to the fields that were kept of it."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from fasttok._corpus.layout.files import NPY_HEADER_BYTES
from fasttok._corpus.layout.location import Ints
from fasttok._corpus.layout.names import REJECTS
from fasttok._corpus.layout.ranges import edges_of
from fasttok._corpus.options import JobOptions
from fasttok._corpus.read.stored import StoredFiles


class Origin(NamedTuple):
    """Where a document came from.

    Attributes
    ----------
    file : str
        The input's absolute path or URL; ``"texts"`` for an iterable.
    line : int
        The line on which its record begins, a table's row or an iterable's item, counted from 1.
    """

    file: str
    line: int


class Untraceable(ValueError):
    """The stored files do not say where a document came from."""


class Origins:
    """A document is on the line after the one before it, or on its file's first, unless there is a break."""

    def __init__(self, files: StoredFiles, *, reads_inputs: bool = True) -> None:
        manifest, self._files = files.manifest, files
        self._breaks: Ints | None = None  # (number, line), if they are in no file
        if manifest.by_input:
            self.n_encoded = manifest.by_input.n_encoded
            self.n_breaks = (files.size(manifest.origins) - NPY_HEADER_BYTES) // 16 if manifest.origins else 0
        else:
            self.n_encoded, self._breaks = _reconstruct(files, reads_inputs)
            self.n_breaks = len(self._breaks)
        self._firsts = list(accumulate(self.n_encoded, initial=0))

    def breaks(self, start: int, end: int) -> Ints:
        if self._breaks is not None:
            return self._breaks[start:end]
        name = str(self._files.manifest.origins)
        return self._files.read(name, np.int64, NPY_HEADER_BYTES, 2 * start, 2 * end).reshape(-1, 2)

    def find(self, number: int) -> Origin:
        source = bisect_right(self._firsts, number) - 1
        entry, first, line = self._files.manifest.inputs[source], self._firsts[source], 1
        if "untraceable" in entry:
            raise Untraceable(entry["untraceable"])
        if n_before := bisect_right(
            range(self.n_breaks), number, key=lambda row: self.breaks(row, row + 1)[0, 0]
        ):
            first, line = max((first, line), tuple(self.breaks(n_before - 1, n_before)[0].tolist()))
        return Origin(entry["path"], line + number - first)


def _reconstruct(files: StoredFiles, reads_inputs: bool) -> tuple[list[int], Ints]:
    """Work out the origins of a corpus of the first release, which stored only the rejects' lines."""
    manifest, rejected = files.manifest, defaultdict(list)
    for name in (name for name in manifest.files if name.endswith(REJECTS)):
        for reject in map(
            json.loads, files.read(name, np.uint8, 0, 0, files.size(name)).tobytes().splitlines()
        ):
            rejected[reject["file"]].append(reject["line"])
    n_encoded: list[int] = []
    breaks, first = [], 0
    for entry in manifest.inputs:
        lines = _lines_of(files, entry, rejected[entry["path"]], reads_inputs)
        rows = np.flatnonzero(np.diff(lines, prepend=0) != 1)
        breaks.append(np.column_stack([first + rows, lines[rows]]))
        n_encoded.append(len(lines))
        first += len(lines)
    if first != manifest.counts["n_documents"]:
        raise Untraceable(
            f"{files.location} is of the first release, and its inputs now give other documents"
        )
    return n_encoded, np.concatenate(breaks)


def _lines_of(files: StoredFiles, entry: dict[str, Any], rejected: list[int], reads_inputs: bool) -> Ints:
    """Rows have no gaps. In text, only the input itself can tell where blank lines were."""
    from fasttok._sources.files import Source, find_sources
    from fasttok._sources.kinds import named_format
    from fasttok._sources.reader import read_chunks

    manifest, path = files.manifest, entry["path"]
    reading = JobOptions(
        **{name: manifest.options[name] for name in JobOptions._fields if name in manifest.options}
    ).reading
    kind = "arrow" if path == "texts" else named_format(Source(path), reading)
    if kind in ("parquet", "arrow") and len(manifest.inputs) == 1:
        return np.setdiff1d(np.arange(1, manifest.counts["n_read"] + 1, dtype=np.int64), rejected)
    if kind == "text" and reading.text_split == "file":
        return np.ones(0 if rejected else 1, np.int64)
    if not reads_inputs:
        raise Untraceable(
            f"the document is from {files.location}, of the first release, which stored no origins"
        )
    try:
        (source,) = find_sources([path], None) if entry.get("size") is not None else [None]
    except (OSError, ValueError):
        source = None
    if source is None or source.identity() != entry:
        raise Untraceable(
            f"{files.location} is of the first release, which stored no origins, and {path} is no "
            "longer there as it was to be read again; encode it again to trace its documents"
        )
    blocks = [
        (block.lines, block.n_lines) for block in (chunk.parse() for chunk in read_chunks(source, reading))
    ]
    firsts = edges_of([n_lines for _, n_lines in blocks]) + 1
    lines = np.concatenate(
        [firsts[:0], *(first + lines for first, (lines, _) in zip(firsts, blocks, strict=False))]
    )
    return lines[~np.isin(lines, rejected)]


def kept_fields(files: StoredFiles, number: int) -> dict[str, Any]:
    for fields in files.manifest.fields:
        if number < fields.n_documents:
            start, end = files.read(fields.bounds, np.int64, NPY_HEADER_BYTES, number, number + 2).tolist()
            return dict(json.loads(files.read(fields.lines, np.uint8, 0, start, end).tobytes()))
        number -= fields.n_documents
    raise ValueError(f"{files.location} has no metadata; `--keep FIELD` stores a field beside the ids")
