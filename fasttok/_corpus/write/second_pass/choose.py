"""Which documents a second pass stores, and in which split: without duplicates, and by weight."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.threads import map_in_order
from fasttok._core.io.digests import Seen, digest_rows
from fasttok._corpus.layout.location import Location
from fasttok._corpus.layout.ranges import edges_of
from fasttok._corpus.write.second_pass.arrange import permutation
from fasttok._corpus.write.second_pass.pool import Batch, Pool

_FATES = {"train": 0, "val": 1}
_DUPLICATE = 2
_SEED_STRIDE = 0xD1B54A32D192ED03  # gives each corpus a random stream of its own
_REPEATED_DOCUMENTS = 1 << 18  # at once, of a small corpus


class Choice(NamedTuple):
    dedup: bool = False
    # Where the splits are of one input, the first of equal documents is the first in that. In a mix it is
    # one of the validation split, if there is any, which must not be trained on.
    is_one_input: bool = True
    val_fraction: float = 0.0  # of the training documents, by their ids
    n_tokens: Sequence[int] | None = None  # to take from each corpus
    seed: int = 0

    @property
    def needs_digests(self) -> bool:
        return self.dedup or self.val_fraction > 0


class Taken(NamedTuple):
    """What one corpus gave to the training split."""

    n_documents: int
    n_tokens: int
    epochs: float
    n_left_out: int
    n_repeats: int


def write_digests(pool: Pool, dtype: np.dtype[Any], folder: Location, page: int) -> bool:
    batch = pool.pages[page].read()
    edges = edges_of(batch.lengths)
    ids = np.empty(edges[-1], dtype)
    pool.gather(0, batch.starts, batch.lengths, ids, edges[:-1])
    (folder / str(page)).write([digest_rows(ids, edges)])
    return True


class Chosen:
    """Lists the chosen documents, as often as asked, in the order of the pool."""

    def __init__(self, pool: Pool, choice: Choice, digests: Location) -> None:
        self._pages, self._choice = pool.pages, choice
        self._n_threads = max((page.holding.folder.n_requests_at_once for page in pool.pages), default=1)
        self._fates = self._judge(digests) if choice.needs_digests else {}
        self.n_duplicates = sum(int(np.count_nonzero(fates == _DUPLICATE)) for fates in self._fates.values())
        self._draws: list[tuple[int, NDArray[np.bool_]]] = []  # whole epochs, and the documents of the last
        self.taken = [self._draw(owner, n_tokens) for owner, n_tokens in enumerate(choice.n_tokens or ())]

    def _turns(self) -> list[list[int]]:
        """Order the pages for judging. The documents of one turn go by their numbers."""
        holdings = [page.holding for page in self._pages]
        numbers = range(len(holdings))
        if self._choice.is_one_input and any(holding.split == "val" for holding in holdings):
            return [list(turn) for _, turn in groupby(numbers, lambda number: holdings[number].owner)]
        return [[number] for number in sorted(numbers, key=lambda number: holdings[number].split != "val")]

    def _judge(self, folder: Location) -> dict[int, NDArray[np.uint8]]:
        """Return, for each page, which split each document goes to, or that it is a duplicate."""
        fates: dict[int, NDArray[np.uint8]] = {}
        seen, turns = Seen(), self._turns()

        def read(turn: list[int]) -> NDArray[np.uint64]:
            stored = b"".join((folder / str(number)).read() for number in turn)
            return np.frombuffer(stored, np.uint64).reshape(-1, 2)

        all_digests = map_in_order(read, iter(turns), folder.n_requests_at_once)
        for turn, digests in zip(turns, all_digests, strict=True):
            pages = [self._pages[number] for number in turn]
            sizes = [page.n_documents for page in pages]
            judged = np.array([_FATES[page.holding.split] for page in pages], np.uint8).repeat(sizes)
            judged[digests[:, 1] < np.uint64(self._choice.val_fraction * 2**64)] = _FATES["val"]
            if self._choice.dedup:
                order = np.arange(len(judged))
                if len(pages) > 1:
                    order = np.argsort(np.concatenate([page.read().numbers for page in pages]))
                judged[order[~seen.add(digests[order])]] = _DUPLICATE
            fates |= dict(zip(turn, np.split(judged, edges_of(sizes)[1:-1]), strict=True))
        return fates

    def _once(self, split: str, owner: int | None = None) -> Iterator[Batch]:
        def is_wanted(number: int) -> bool:
            holding = self._pages[number].holding
            is_in_split = _FATES[split] in self._fates[number] if self._fates else holding.split == split
            return owner in (None, holding.owner) and is_in_split

        def read(number: int) -> Batch:
            batch = self._pages[number].read()
            return batch.where(self._fates[number] == _FATES[split]) if self._fates else batch

        return map_in_order(read, filter(is_wanted, range(len(self._pages))), self._n_threads)

    def _draw(self, owner: int, n_wanted: int) -> Taken:
        """Take whole epochs of a corpus, then random documents while they bring it nearer its share."""
        lengths = np.concatenate(
            [np.empty(0, np.int64), *(batch.lengths for batch in self._once("train", owner))]
        )
        n_all = int(lengths.sum())
        n_epochs, n_missing = divmod(n_wanted, n_all) if n_all else (0, 0)
        is_drawn = np.zeros(len(lengths), bool)
        if n_missing:
            order = permutation(len(lengths), (self._choice.seed + (owner + 1) * _SEED_STRIDE) % 2**64)
            is_drawn[order[: int(np.argmin(np.abs(edges_of(lengths[order]) - n_missing)))]] = True
        self._draws.append((n_epochs, is_drawn))
        n_documents = n_epochs * len(lengths) + int(is_drawn.sum())
        n_tokens, n_more = n_epochs * n_all + int(lengths[is_drawn].sum()), n_documents - len(lengths)
        return Taken(n_documents, n_tokens, n_tokens / (n_all or 1), max(-n_more, 0), max(n_more, 0))

    def count(self, owner: int) -> Taken:
        """Return what a corpus gives to the training split."""
        if self.taken:
            return self.taken[owner]
        sizes = [(len(batch.lengths), int(batch.lengths.sum())) for batch in self._once("train", owner)]
        return Taken(sum(n for n, _ in sizes), sum(n for _, n in sizes), 1.0, 0, 0)

    def batches(self, split: str) -> Iterator[Batch]:
        if split != "train" or not self.taken:
            yield from self._once(split)
            return
        for owner, (n_epochs, is_drawn) in enumerate(self._draws):
            yield from self._epochs(owner, n_epochs, len(is_drawn))
            first = 0
            for batch in self._once(split, owner) if is_drawn.any() else ():
                yield batch.where(is_drawn[first : first + len(batch.lengths)])
                first += len(batch.lengths)

    def _epochs(self, owner: int, n_epochs: int, n_documents: int) -> Iterator[Batch]:
        n_at_once = _REPEATED_DOCUMENTS // max(n_documents, 1)
        if n_at_once > 1 and n_epochs > 1:  # A small corpus is read once, however often it is repeated.
            columns = [np.concatenate(column) for column in zip(*self._once("train", owner), strict=True)]
            for n_done in range(0, n_epochs, n_at_once):
                yield Batch(*(np.tile(column, min(n_at_once, n_epochs - n_done)) for column in columns))
        else:
            for _ in range(n_epochs):
                yield from self._once("train", owner)
