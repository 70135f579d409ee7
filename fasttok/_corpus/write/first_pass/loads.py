"""An encoded block, made ready to store: all that can be done before its place is known."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.digests import digest_rows
from fasttok._corpus.layout.files import Mark
from fasttok._corpus.layout.location import Ints
from fasttok._corpus.layout.ranges import edges_of, take
from fasttok._corpus.options import JobOptions
from fasttok._corpus.summary import FILTER, Tally
from fasttok._corpus.write.first_pass.encoder import Encoded, with_rows
from fasttok._sources.blocks import Block


class Documents(NamedTuple):
    rows: Ints  # in their block
    lengths: Ints
    columns: list[NDArray[Any]]  # their ids end to end, and perhaps their masks
    marks: list[Mark] | None = None  # of the columns, once summed

    def where(self, is_chosen: NDArray[np.bool_]) -> Documents:
        if is_chosen.all():
            return self
        starts, lengths = edges_of(self.lengths)[:-1][is_chosen], self.lengths[is_chosen]
        return Documents(
            self.rows[is_chosen], lengths, [take(column, starts, lengths) for column in self.columns]
        )

    def summed(self) -> Documents:
        return Documents(self.rows, self.lengths, self.columns, [Mark.of(column) for column in self.columns])


class Load(NamedTuple):
    block: Block
    tally: Tally
    splits: dict[str, Documents]
    runs: Ints  # (row, file, line) of each document that is not on the line after the one before it
    digests: NDArray[np.uint64] | None


def prepare(encoded: Encoded, options: JobOptions, *, with_digests: bool) -> Load:
    ids, lengths, mask, is_val, tally, block = encoded
    documents = Documents(_row_numbers(len(lengths)), lengths, [ids] if mask is None else [ids, mask])
    if options.limits_length and not (block.continues or block.is_unfinished):
        fits = np.ones(len(lengths), bool)
        for name, breaks in breaches(lengths, options).items():
            tally.update({FILTER + name: int(breaks.sum())})
            fits &= ~breaks
        documents = documents.where(fits)
        block, is_val = with_rows(block, documents.rows), None if is_val is None else is_val[fits]
        documents = documents._replace(rows=_row_numbers(len(documents.rows)))
        tally["n_filtered"] += len(fits) - len(documents.rows)
        tally["n_documents"], tally["n_tokens"] = len(documents.rows), len(documents.columns[0])
    splits = {"train": documents}
    if is_val is not None and not block.continues:
        splits = {"train": documents.where(~is_val), "val": documents.where(is_val)}
    digests = digest_rows(documents.columns[0], edges_of(documents.lengths)) if with_digests else None
    summed = {name: one.summed() for name, one in splits.items()}
    return Load(block, tally, summed, _runs(block, has_repeats=tally["n_extra"] > 0), digests)


def _row_numbers(n_rows: int) -> Ints:
    return np.arange(n_rows, dtype=np.int64)  # NumPy 1 on Windows would choose 32 bits.


def breaches(lengths: Ints, options: JobOptions) -> dict[str, NDArray[np.bool_]]:
    """Tell, for each limit on a document's length, which break it."""
    most = 1 << 62 if options.max_tokens is None else options.max_tokens
    return {"min_tokens": lengths < (options.min_tokens or 0), "max_tokens": lengths > most}


def _runs(block: Block, *, has_repeats: bool) -> Ints:
    lines, files = block.lines, block.files
    if files is None and len(lines) and not has_repeats and lines[-1] - lines[0] == len(lines) - 1:
        return np.array([[0, 0, lines[0]]], np.int64)
    begins = np.ones(len(lines), bool)
    np.not_equal(lines[1:], lines[:-1] + 1, out=begins[1:])
    if files is not None:
        begins[1:] |= files[1:] != files[:-1]
    rows = begins.nonzero()[0]
    runs = np.zeros((len(rows), 3), np.int64)
    runs[:, 0], runs[:, 1], runs[:, 2] = rows, 0 if files is None else files[rows], lines[rows]
    return runs
