"""The search for morphs in Morfessor Baseline: dampening, epochs, and tuning the corpus weight."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fasttok._training.morfessor.forest import MAX_WORD_CHARS, SplitForest

Dampening = Literal["ones", "log", "none"]

DAMPENINGS: dict[str, Callable[[int], int]] = {
    "ones": lambda count: 1,
    "log": lambda count: round(math.log2(count + 1)),
    "none": lambda count: count,
}
MIN_GAIN_PER_WORD = 0.005  # nats; Morfessor's `finish_threshold`
MAX_EPOCHS = 50
N_WARM_EPOCHS = 2  # the lexicon starts as the word list, so its size says little before these
MAX_WEIGHT = 1e6  # and 1 / MAX_WEIGHT the least that tuning tries
SIZE_TOLERANCE = 0.01
WORDS_PER_CALL = 1 << 14  # Ctrl-C is seen between calls


@dataclass(frozen=True, slots=True)
class Lexicon:
    """The morphs in use, commonest first, and for each how often it is used and begins a word."""

    morphs: list[str]
    counts: NDArray[np.int64]
    initial_counts: NDArray[np.int64]


class Search:
    """One training run over a list of words. The result depends on `seed`, not on the list's order."""

    def __init__(
        self,
        word_counts: Iterable[tuple[str, int]],
        corpus_weight: float,
        dampening: str,
        seed: int,
        advance: Callable[[int], object] = lambda n_epochs: None,
    ) -> None:
        check_options(corpus_weight, dampening)
        totals = _gather(word_counts)
        if not totals:
            raise ValueError("there are no words to train Morfessor on")
        self.words = sorted(totals)
        self.text = "".join(self.words)
        self.counts = np.array([DAMPENINGS[dampening](totals[word]) for word in self.words], np.int64)
        self.bounds = np.cumsum([0, *map(len, self.words)], dtype=np.int64)
        letters = np.frombuffer(self.text.encode("utf-32-le"), "<u4")
        self.forest = SplitForest(letters, self.bounds, self.counts)
        self.forest.corpus_weight = corpus_weight
        self.n_epochs = 0
        self._advance = advance
        # Shuffled as the Morfessor package does it, so that the two can be compared seed by seed.
        self._random = random.Random(int(seed) if isinstance(seed, np.integer) else seed)
        self._order = list(range(len(self.words)))

    def converge(self) -> None:
        """Run epochs until one gains next to nothing."""
        self._run_epoch()
        while self.n_epochs < MAX_EPOCHS and self._run_epoch():
            pass

    def tune(self, target: int, size_of: Callable[[Lexicon], int]) -> None:
        """Move the corpus weight between epochs until the size settles at `target`, or just above it."""
        aim = target * (1 + SIZE_TOLERANCE / 2)
        gain, last_error = 1.0, 0.0
        for _ in range(N_WARM_EPOCHS):
            self._run_epoch()
        while True:
            is_improving = self._run_epoch()
            size = size_of(self.lexicon())
            error = math.log(aim / size)
            is_near = target <= size <= target * (1 + SIZE_TOLERANCE)
            # Morphs are easier to lose than to regain, so the size answers unevenly to the weight:
            # slow down after an overshoot, and speed up while the gap barely closes.
            if error * last_error < 0:
                gain /= 2
            elif abs(error) > abs(last_error) / 2 > 0:
                gain *= 1.5
            last_error = error
            weight = self.forest.corpus_weight * math.exp(min(max(gain * error, -1), 1))
            is_stuck = self.n_epochs >= MAX_EPOCHS or not 1 / MAX_WEIGHT < weight < MAX_WEIGHT
            if is_stuck or (is_near and not is_improving):
                return
            if not is_near:
                self.forest.corpus_weight = weight

    def lexicon(self) -> Lexicon:
        """Return the morphs of the present analyses."""
        marks = self.forest.leaves()
        starts = np.flatnonzero(marks)
        ends = np.append(starts[1:], len(marks))
        uses = np.repeat(self.counts, np.diff(np.searchsorted(starts, self.bounds)))
        counts = np.bincount(marks[starts], uses).astype(np.int64)
        initial_counts = np.bincount(marks[self.bounds[:-1]], self.counts, len(counts)).astype(np.int64)
        example = np.full(len(counts), len(starts))
        np.minimum.at(example, marks[starts], np.arange(len(starts)))
        live = np.flatnonzero(counts)
        live = live[np.lexsort((example[live], -counts[live]))]
        spans = zip(starts[example[live]].tolist(), ends[example[live]].tolist(), strict=True)
        return Lexicon([self.text[start:end] for start, end in spans], counts[live], initial_counts[live])

    def segmentations(self) -> dict[str, tuple[str, ...]]:
        """Return each word's morphs."""
        cuts = np.append(np.flatnonzero(self.forest.leaves()), len(self.text))
        morphs = [self.text[start:end] for start, end in pairwise(cuts.tolist())]
        spans = pairwise(np.searchsorted(cuts, self.bounds).tolist())
        return {word: tuple(morphs[start:end]) for word, (start, end) in zip(self.words, spans, strict=True)}

    def scored_pieces(self, lexicon: Lexicon) -> list[tuple[str, float]]:
        """Return the Unigram pieces whose best path is Morfessor's Viterbi search without smoothing."""
        log_total = math.log(lexicon.counts.sum() + self.counts.sum())  # a word's end is a token too
        pieces = list(zip(lexicon.morphs, (np.log(lexicon.counts) - log_total).tolist(), strict=True))
        # A character that is no morph is a last resort: it costs more than any path through a word.
        spare = sorted(set(self.text).difference(lexicon.morphs))
        return pieces + [(char, -MAX_WORD_CHARS * log_total) for char in spare]

    def _run_epoch(self) -> bool:
        """Split every word anew; return whether that was worth while."""
        before = self.forest.cost
        self._random.shuffle(self._order)
        order = np.array(self._order, np.uint32)
        for start in range(0, len(order), WORDS_PER_CALL):
            self.forest.resplit(order[start : start + WORDS_PER_CALL])
        self.n_epochs += 1
        self._advance(1)
        return before - self.forest.cost > MIN_GAIN_PER_WORD * int(self.counts.sum())


def check_options(corpus_weight: float, dampening: str) -> None:
    """Raise ValueError for a value that Morfessor cannot train with."""
    if not 0 < corpus_weight <= MAX_WEIGHT:
        raise ValueError(f"corpus_weight must be above 0 and at most {MAX_WEIGHT:,.0f}, not {corpus_weight}")
    if dampening not in DAMPENINGS:
        raise ValueError(f"dampening must be one of {', '.join(DAMPENINGS)}, not {dampening!r}")


def _gather(word_counts: Iterable[tuple[str, int]]) -> Counter[str]:
    """Add up equal words. A very long one counts as several, since its search takes quadratic time."""
    totals: Counter[str] = Counter()
    for word, count in word_counts:
        for start in range(0, len(word), MAX_WORD_CHARS):
            totals[word[start : start + MAX_WORD_CHARS]] += count
    return totals
