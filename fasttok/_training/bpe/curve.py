"""The entropy and redundancy of a text's tokens after each merge, and when merging stops.

H is the entropy of the tokens' frequencies, in bits. The redundancy is 1 - H / log2(types), where
the types are the tokens that still occur; it is 0 for a single type.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from math import log2
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import whole_number
from fasttok._training.alphabet import Characters
from fasttok._training.base import MakeBar, check_size, require_words, warn_if_short
from fasttok._training.bpe.run import Merge, MergeRun
from fasttok._training.sizes import MIN_REDUNDANCY, resolve_size
from fasttok._training.words import WordCounts

# The search for the least redundancy goes on for this many merges after a low, or until their number doubles.
PATIENCE = 2000
END_OF_WORD = "</w>"


class Point(NamedTuple):
    entropy: float
    redundancy: float
    n_types: int
    n_tokens: int


@dataclass(frozen=True, slots=True, eq=False)
class MergeTrace:
    """A run's merges, and the text's measures. Those are indexed by the merges done, from 0."""

    merges: list[tuple[str, str]]
    n_replaced: NDArray[np.int64]
    entropy: NDArray[np.float64]
    redundancy: NDArray[np.float64]
    n_types: NDArray[np.int64]
    n_tokens: NDArray[np.int64]

    @property
    def turning_point(self) -> int:
        """The number of merges at which the redundancy is least."""
        return int(self.redundancy.argmin())


def _follow(run: MergeRun, merges: list[Merge], n_expected: int) -> Iterator[Point]:
    """Measure the text now, and after each merge, which is added to `merges`."""
    counts: dict[int, int] = {}  # of the types
    weighted_logs = 0.0

    def measure(changed: tuple[int, ...] | range) -> Point:
        nonlocal weighted_logs
        for symbol in changed:
            if old := counts.pop(symbol, 0):
                weighted_logs -= old * log2(old)
            if new := run.merger.count_of(symbol):
                weighted_logs += new * log2(new)
                counts[symbol] = new
        n_tokens = run.merger.n_tokens
        if len(counts) < 2:
            return Point(0.0, 0.0, len(counts), n_tokens)
        entropy = log2(n_tokens) - weighted_logs / n_tokens
        return Point(entropy, max(0.0, 1 - entropy / log2(len(counts))), len(counts), n_tokens)

    yield measure(range(len(run.tokens)))
    for merge in run.steps(n_expected):
        merges.append(merge)
        yield measure(merge[:3])


def merges_to_least_redundancy(run: MergeRun, advance: Callable[[int], object]) -> NDArray[np.uint32]:
    """Return the merges up to the turning point. The run itself goes further."""
    merges: list[Merge] = []
    least, turning_point = 2.0, 0
    for n_done, point in enumerate(_follow(run, merges, 2 * PATIENCE)):
        if point.redundancy < least:
            least, turning_point = point.redundancy, n_done
        if n_done >= turning_point + max(PATIENCE, turning_point):
            break
        advance(1)
    return np.array([merge[:3] for merge in merges[:turning_point]], np.uint32).reshape(-1, 3)


def trace_merges(words: WordCounts, n_merges: int) -> MergeTrace:
    """Run BPE for `n_merges`, or until no pair is left. A word's final token is its own type."""
    whole_number("n_merges", n_merges)
    characters = Characters(require_words(words), suffix=END_OF_WORD)
    ids = {token: id for id, token in enumerate(characters.choose())}
    run = MergeRun(characters.spell(ids.get), list(ids))
    merges: list[Merge] = []
    points = [*islice(_follow(run, merges, n_merges), min(n_merges, run.merger.max_merges) + 1)]
    entropy, redundancy, n_types, n_tokens = zip(*points, strict=True)
    return MergeTrace(
        [(run.tokens[merge.left], run.tokens[merge.right]) for merge in merges],
        np.array([merge.n_replaced for merge in merges], np.int64),
        np.array(entropy),
        np.array(redundancy),
        np.array(n_types, np.int64),
        np.array(n_tokens, np.int64),
    )


def learn_merges(
    run: MergeRun, vocab_size: int | str, n_merges: int | None, n_word_types: int, bar: MakeBar
) -> tuple[list[str], NDArray[np.uint32]]:
    """Return the tokens and merges up to `n_merges`, or without that up to `vocab_size`."""
    n_initial = len(run.tokens)
    if n_merges is not None:
        with bar("merging", n_merges, " merges") as advance:
            merges = run.take(advance, n_merges=n_merges)
        warn_if_short(n_merges, len(merges), "merge")
    elif vocab_size == MIN_REDUNDANCY:
        with bar("merging", None, " merges") as advance:
            merges = merges_to_least_redundancy(run, advance)
    else:
        size = resolve_size(vocab_size, n_word_types)
        check_size(size, n_initial, n_initial + run.merger.max_merges)
        with bar("merging", size - n_initial, " merges") as advance:
            merges = run.take(advance, n_tokens=size)
        warn_if_short(size, len(run.tokens))
    return run.tokens[: int(np.max(merges[:, 2] + 1, initial=n_initial))], merges
