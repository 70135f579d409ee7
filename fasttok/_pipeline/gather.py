"""Lay the results of a batch's tasks end to end, while other tasks still run."""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import NDArray


class Gatherer:
    """Tasks may finish in any order. The lock covers only the bookkeeping; threads copy side by side."""

    def __init__(self, n_expected: int, keeps_ids: bool = True) -> None:
        self._keeps_ids = keeps_ids
        self._ids = np.empty(n_expected, np.uint32)
        self._n_ids = self._n_copied = 0
        self._lock = threading.Lock()
        self._early: dict[int, tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64]]] = {}
        self._overflow: list[NDArray[np.uint32]] = []
        self._ends: list[NDArray[np.int64]] = []
        self._held: list[NDArray[np.int64]] = []

    def add(
        self, task: int, ids: NDArray[np.uint32], bounds: NDArray[np.int64], held: NDArray[np.int64]
    ) -> None:
        copies = []
        with self._lock:
            self._early[task] = ids, bounds[1:], held
            while len(self._ends) in self._early:
                ids, ends, held = self._early.pop(len(self._ends))
                self._ends.append(ends + self._n_ids)
                self._held.append(held)
                self._n_ids += len(ids)
                if self._n_ids <= len(self._ids):
                    copies.append((self._n_copied, ids))
                    self._n_copied = self._n_ids
                elif self._keeps_ids:
                    self._overflow.append(ids)
        for start, ids in copies:
            self._ids[start : start + len(ids)] = ids

    def ids(self) -> NDArray[np.uint32]:
        self._ids.resize(self._n_ids, refcheck=False)
        if self._overflow:
            np.concatenate(self._overflow, out=self._ids[self._n_copied :])
        return self._ids

    def bounds(self) -> NDArray[np.int64]:
        return np.concatenate([np.zeros(1, np.int64), *self._ends])

    def held_rows(self) -> NDArray[np.int64]:
        """Return the rows that held special-token text, each once."""
        rows = np.concatenate(self._held)
        return rows[np.diff(rows, prepend=-1) != 0] if len(rows) > 1 else rows
