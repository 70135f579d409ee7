"""Arithmetic on many ranges at once, each given by its start and its length."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._core.io.rows import copy_ranges
from fasttok._corpus.layout.location import Ints


def edges_of(lengths: Any) -> Ints:
    """Lay ranges end to end from 0, and return their starts and the last one's end."""
    edges = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=edges[1:])
    return edges


def take(items: NDArray[Any], starts: Ints, lengths: Ints) -> NDArray[Any]:
    """Return ranges of `items`, end to end."""
    edges = edges_of(lengths)
    out = np.empty(edges[-1], items.dtype)
    copy_ranges(items, starts, lengths, out, edges[:-1])
    return out


def cut(starts: Ints, lengths: Ints, twins: Ints, edges: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Cut ranges at `edges`, and with them their twins: ranges of equal lengths that start elsewhere.

    Return the new starts, lengths and twins, and the interval of `edges` that each lies in. Empty ranges go.

    >>> [part.tolist() for part in cut(*np.array([[2], [5], [70]]), np.array([0, 4, 9]))]
    [[2, 4], [2, 3], [70, 72], [0, 1]]
    """
    firsts = np.searchsorted(edges, starts, side="right") - 1
    n_cuts = np.where(lengths > 0, np.searchsorted(edges, starts + lengths) - firsts, 0)
    rows = np.repeat(np.arange(len(starts)), n_cuts)
    intervals = firsts[rows] + np.arange(len(rows)) - edges_of(n_cuts)[rows]
    begins = np.maximum(starts[rows], edges[intervals])
    ends = np.minimum(starts[rows] + lengths[rows], edges[intervals + 1])
    return begins, ends - begins, twins[rows] + begins - starts[rows], intervals


def groups(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each distinct key, in order, with the indexes that have it."""
    order = np.argsort(keys, kind="stable")
    changes = np.flatnonzero(np.diff(keys[order], prepend=-1))
    for first, last in pairwise([*changes.tolist(), len(keys)]):
        yield int(keys[order[first]]), order[first:last]


def without_padding(bounds: Ints, seq_len: int, read_row_lengths: Callable[[int, int], NDArray[Any]]) -> Ints:
    """Return where the documents of rows end: at the next bound, or where their last row's padding begins."""
    starts, ends = bounds[:-1], bounds[1:]
    if bounds[0] == bounds[-1]:
        return ends
    rows = np.maximum(ends - 1, bounds[0]) // seq_len
    row_lengths = read_row_lengths(int(rows[0]), int(rows[-1]) + 1)[rows - rows[0]]
    trimmed: Ints = np.maximum(starts, np.minimum(ends, rows * seq_len + row_lengths))
    return trimmed
