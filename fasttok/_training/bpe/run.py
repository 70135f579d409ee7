"""A run of merges, with the tokens that it makes."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._training.bpe.gain import GainMerger
from fasttok._training.bpe.merge import Merger
from fasttok._training.spelling import Spelling


class Merge(NamedTuple):
    left: int
    right: int
    result: int
    n_replaced: int  # pairs in the text


class MergeRun:
    """Merges the best pair, again and again. `tokens` grows; a token's index is its id.

    Parameters
    ----------
    order : {"frequency", "sentencepiece", "likelihood"}
        The first two differ in ties: by ids, or by length and then text.
    prefix : str
        Dropped from a merge's right symbol.
    only_new : bool
        Pass over a pair whose text is a token already.
    is_barred : callable, optional
        Pass over a pair for whose text this is true.
    """

    def __init__(
        self,
        spelling: Spelling,
        tokens: Sequence[str],
        *,
        order: str = "frequency",
        prefix: str = "",
        min_count: int = 1,
        max_length: int = sys.maxsize,
        only_new: bool = False,
        is_barred: Callable[[str], object] | None = None,
    ) -> None:
        self.tokens = list(tokens)
        self._ids = {token: id for id, token in enumerate(self.tokens)}
        self._prefix, self._only_new, self._is_barred = prefix, only_new, is_barred
        kind = GainMerger if order == "likelihood" else Merger
        texts = self.tokens if order == "sentencepiece" else None
        self.merger = kind(spelling, min_count, max_length, texts)

    def steps(self, n_expected: int) -> Iterator[Merge]:
        """Yield each merge as it is made. `n_expected` is a guess that affects only time and memory."""
        self.merger.start(min(n_expected, sys.maxsize))
        tokens, merger = self.tokens, self.merger
        for left, right in iter(merger.take_best, None):
            text = tokens[left] + tokens[right].removeprefix(self._prefix)
            if self._is_barred and self._is_barred(text):
                continue
            result = self._ids.setdefault(text, len(tokens))
            if result == len(tokens):
                tokens.append(text)
            elif self._only_new:
                continue
            yield Merge(left, right, result, merger.merge(left, right, result, text))

    def take(
        self, advance: Callable[[int], object], *, n_tokens: int = sys.maxsize, n_merges: int = sys.maxsize
    ) -> NDArray[np.uint32]:
        """Merge until there are so many tokens or merges, or no pair is left; return rows of three ids."""
        ids = array("I")
        steps = self.steps(min(n_merges, n_tokens - len(self.tokens)))
        while len(self.tokens) < n_tokens and len(ids) < 3 * n_merges and (merge := next(steps, None)):
            ids.extend(merge[:3])
            advance(1)
        return np.array(ids, np.uint32).reshape(-1, 3)
