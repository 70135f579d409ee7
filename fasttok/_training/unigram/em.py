"""Training a Unigram model: seed, then alternate EM and pruning (Kudo, 2018)."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fasttok._base.checks import whole_number
from fasttok._base.threads import count_threads, run_tasks
from fasttok._training.base import MakeBar, check_size, warn_if_short
from fasttok._training.spelling import Spelling
from fasttok._training.unigram.lattice import Lattice
from fasttok._training.unigram.seeds import SeedFinder

LOG = logging.getLogger("fasttok.train")

MAX_PIECE_LENGTH = 512  # characters; the work for a word grows with its length times this
MAX_SUB_ITERATIONS = 100
MAX_SHRINKING_FACTOR = 0.99
# Sums of such scores are exact in single precision up to 131,072, and SentencePiece keeps its sums below
# that. So it breaks ties as `tokenizers` does in double precision, and both files give the same ids.
SCORE_STEP = 1 / 128
_MIN_EXPECTED = 0.5  # a piece that is expected less often is dropped
_MAX_THREADS = 16  # each has a count for every piece
_CELLS_PER_TASK = 1 << 17
_PIECES_PER_TASK = 1 << 14


@dataclass(frozen=True, slots=True)
class UnigramSettings:
    max_piece_length: int = 16
    seed_size: int = 1_000_000
    shrinking_factor: float = 0.75
    n_sub_iterations: int = 2

    def __post_init__(self) -> None:
        whole_number("the longest piece's length", self.max_piece_length, 1, MAX_PIECE_LENGTH)
        whole_number("the number of seed pieces", self.seed_size, 1)
        whole_number("the number of sub-iterations", self.n_sub_iterations, 1, MAX_SUB_ITERATIONS)
        if not 0 < self.shrinking_factor <= MAX_SHRINKING_FACTOR:
            raise ValueError(
                f"shrinking_factor must be above 0 and at most {MAX_SHRINKING_FACTOR}; "
                f"got {self.shrinking_factor!r}"
            )


def digamma(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the derivative of log Γ, to about 1e-9: a series at x + 6, and the recurrence back."""
    shifted = values + 6
    square = 1 / (shifted * shifted)
    series = square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    result: NDArray[np.float64] = np.log(shifted) - 0.5 / shifted - series
    for step in range(6):
        result -= 1 / (values + step)
    return result


def _highest(values: NDArray[np.float64], n_kept: int) -> NDArray[np.bool_]:
    """Flag the `n_kept` highest values; of equal ones, the first."""
    if n_kept <= 0:
        return np.zeros(len(values), bool)
    least = np.partition(values, -n_kept)[-n_kept]
    is_kept: NDArray[np.bool_] = values > least
    is_kept[np.flatnonzero(values == least)[: n_kept - np.count_nonzero(is_kept)]] = True
    return is_kept


class Pieces:
    """The candidate pieces of a spelling, and their scores. The first are the characters of `alphabet`."""

    def __init__(
        self, spelling: Spelling, alphabet: Sequence[str], max_length: int, threads: int | None, bar: MakeBar
    ) -> None:
        self._spelling, self._alphabet = spelling, list(alphabet)
        self._n_threads = min(count_threads(threads), _MAX_THREADS)
        finder = SeedFinder(spelling, len(alphabet), max_length)
        with bar("seeding", spelling.n_cells, " characters") as advance:
            for symbol in range(len(alphabet)):
                advance(finder.search(symbol))
        self._places, self.lengths, self._parents, counts, self._longest = finder.finish()
        self._n_characters = int(counts[: len(alphabet)].sum())
        self.counts = counts.astype(np.float64)  # occurrences at first, and then expected uses
        self.scores = np.zeros(len(counts))

    def __len__(self) -> int:
        return len(self.scores)

    def texts(self) -> list[str]:
        n_symbols = len(self._alphabet)
        places, lengths = self._places[n_symbols:].tolist(), self.lengths[n_symbols:].tolist()
        return self._alphabet + self._spelling.join(places, lengths, self._alphabet)

    def keep_best(self, merits: NDArray[np.float64], n_kept: int) -> None:
        """Keep the characters, and the other pieces of the highest merit up to `n_kept` in all."""
        if n_kept >= len(self):
            return
        n_symbols = len(self._alphabet)
        is_kept = np.concatenate([np.ones(n_symbols, bool), _highest(merits[n_symbols:], n_kept - n_symbols)])
        # Whatever pointed to a dropped piece now points to its longest prefix that is kept.
        heir = np.where(is_kept, np.arange(len(self), dtype=np.uint32), self._parents)
        while not is_kept[heir].all():
            heir = heir[heir]
        new_number = (np.cumsum(is_kept) - 1).astype(np.uint32)[heir]
        # A range at a time, because indexing makes a copy of twice the size.
        for start in range(0, len(self._longest), _CELLS_PER_TASK):
            cells = self._longest[start : start + _CELLS_PER_TASK]
            cells[:] = new_number[cells]
        self._parents = new_number[self._parents[is_kept]]
        self._places, self.lengths = self._places[is_kept], self.lengths[is_kept]
        self.counts, self.scores = self.counts[is_kept], self.scores[is_kept]

    def _lattice(self) -> Lattice:
        return Lattice(self._spelling, self._longest, self._places, self.lengths, self._parents, self.scores)

    def _sum_over_words(
        self, run_pass: Callable[[int, int, NDArray[np.int64]], Any]
    ) -> tuple[NDArray[np.int64], list[Any]]:
        """Return the totals that a pass adds up, and its result for each range of cells."""
        results: list[Any] = [None] * -(-self._spelling.n_cells // _CELLS_PER_TASK)
        totals = [np.zeros(len(self), np.int64) for _ in range(min(self._n_threads, len(results)))]

        def task(index: int, thread: int) -> None:
            results[index] = run_pass(index * _CELLS_PER_TASK, (index + 1) * _CELLS_PER_TASK, totals[thread])

        run_tasks(task, len(results), self._n_threads)
        for other in totals[1:]:
            totals[0] += other
        return totals[0], results

    def expect(self) -> float:
        """The E step: set the counts to their expected values, and return the text's log likelihood."""
        scale = 2.0 ** (62 - self._n_characters.bit_length())  # No sum exceeds the characters of the text.
        lattice = self._lattice()
        totals, terms = self._sum_over_words(lambda start, end, sums: lattice.expect(start, end, sums, scale))
        self.counts = totals / scale
        return math.fsum(terms)

    def maximize(self, n_least: int) -> None:
        """The M step. Digamma in place of the logarithm is a prior that favours few pieces."""
        n_symbols = len(self._alphabet)
        self.keep_best(
            self.counts, max(n_least, n_symbols + int((self.counts[n_symbols:] >= _MIN_EXPECTED).sum()))
        )
        counts = np.maximum(self.counts, _MIN_EXPECTED)
        self.scores = digamma(counts) - digamma(counts.sum(keepdims=True))

    def losses(self) -> NDArray[np.float64]:
        """Return what the text would lose without each piece, in likelihood and in brevity."""
        lattice, losses = self._lattice(), np.empty(len(self))
        counts, _ = self._sum_over_words(lattice.count_best)
        n_tokens = int(counts.sum())

        def task(index: int, _: int) -> None:
            start = index * _PIECES_PER_TASK
            lattice.measure_losses(start, min(start + _PIECES_PER_TASK, len(self)), counts, n_tokens, losses)

        run_tasks(task, -(-len(self) // _PIECES_PER_TASK), self._n_threads)
        return losses

    def round_scores(self) -> None:
        """Round to SCORE_STEP, and raise any piece that would lose to its own split, and so never be used."""
        self.scores = np.minimum(np.round(self.scores / SCORE_STEP), -1) * SCORE_STEP
        while ((splits := self._lattice().split_scores()) >= self.scores).any():
            self.scores = np.maximum(self.scores, splits + SCORE_STEP)

    def seed(self, n_seeds: int, reserved: Collection[str]) -> None:
        """Keep the repeated pieces that cover most text, and score them by that."""
        merits = np.where(self.counts >= 2, self.counts * self.lengths, 0)
        for piece in self._find(reserved):
            merits[piece] = 0
        n_symbols = len(self._alphabet)
        self.keep_best(merits, n_symbols + min(n_seeds, int(np.count_nonzero(merits[n_symbols:]))))
        covered = np.maximum(self.counts * self.lengths, _MIN_EXPECTED)
        self.scores = np.log(covered / covered.sum())

    def _find(self, texts: Collection[str]) -> list[int]:
        """Return the pieces of several characters that spell one of `texts`."""
        first = np.arange(len(self), dtype=np.uint32)
        while (self._parents[first] != first).any():
            first = self._parents[first]
        starts = {text[0] for text in texts}
        is_start = np.array([character in starts for character in self._alphabet])
        near = np.flatnonzero(is_start[first] & (self.lengths > 1))
        spelled = self._spelling.join(
            self._places[near].tolist(), self.lengths[near].tolist(), self._alphabet
        )
        return [piece for piece, text in zip(near.tolist(), spelled, strict=True) if text in texts]


def train_unigram(
    spelling: Spelling,
    alphabet: Sequence[str],
    reserved: Collection[str],
    vocab_size: int,
    settings: UnigramSettings,
    threads: int | None,
    bar: MakeBar,
) -> list[tuple[str, float]]:
    """Return the pieces with their scores, best first. The `reserved` texts count towards the size."""
    pieces = Pieces(spelling, alphabet, settings.max_piece_length, threads, bar)
    pieces.seed(max(settings.seed_size, vocab_size), reserved)
    n_reserved = len(set(reserved).difference(alphabet))
    check_size(vocab_size, n_reserved + len(alphabet), n_reserved + len(pieces))
    warn_if_short(vocab_size, n_reserved + len(pieces))
    n_wanted = min(vocab_size - n_reserved, len(pieces))
    n_rounds = 0
    with bar("pruning", len(pieces) - n_wanted, " pieces") as advance:
        while True:
            n_before = len(pieces)
            for _ in range(settings.n_sub_iterations):
                log_likelihood, n_tokens = pieces.expect(), pieces.counts.sum()
                pieces.maximize(n_wanted)
                n_rounds += 1
                LOG.info(
                    "EM round %d: objective %.1f, %d pieces, %.0f tokens",
                    n_rounds,
                    -log_likelihood,
                    len(pieces),
                    n_tokens,
                )
            if len(pieces) == n_wanted:
                break
            pieces.keep_best(pieces.losses(), max(n_wanted, int(len(pieces) * settings.shrinking_factor)))
            advance(n_before - len(pieces))
    pieces.round_scores()
    ranked = sorted(
        zip(pieces.texts(), pieces.scores.tolist(), strict=True), key=lambda item: (-item[1], item[0])
    )
    return [(text, score) for text, score in ranked if text not in reserved]
