"""Morfessor Baseline on a word list, with its own analyses and cost."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

from fasttok._base.wording import counted
from fasttok._training.morfessor.search import SIZE_TOLERANCE, Dampening, Search
from fasttok.analysis._checks import Pieces, as_word_counts
from fasttok.models import Unigram


@dataclass(frozen=True, slots=True, eq=False)
class Morfessor:
    """A trained Morfessor Baseline model; see `train_morfessor`.

    Attributes
    ----------
    cost : float
        The description length, in nats.
    corpus_weight : float
        As given, or as tuned.
    n_epochs : int
    morphs : dict of str to int
        Each morph's dampened count, commonest first.
    segmentations : dict of str to tuple of str
        The analysis of each training word.
    """

    cost: float
    corpus_weight: float
    n_epochs: int
    morphs: dict[str, int] = field(repr=False)
    segmentations: dict[str, Pieces] = field(repr=False)
    _viterbi: Viterbi = field(repr=False)

    def segment(self, word: str) -> Pieces:
        """Return a training word's analysis, or the likeliest sequence of morphs for any other word."""
        return self.segmentations.get(word) or self._viterbi.segment(word)


class Viterbi:
    """The best path through a word, by the Unigram model's search."""

    def __init__(self, pieces: list[tuple[str, float]]) -> None:
        self._pieces = pieces
        self._segmenter = Unigram([("<unk>", 0.0), *pieces], unk_id=0)._segmenter()

    def __reduce__(self) -> tuple[type[Viterbi], tuple[list[tuple[str, float]]]]:
        return Viterbi, (self._pieces,)

    def segment(self, word: str) -> Pieces:
        data = word.encode()
        return tuple(data[start:end].decode() for _, (start, end) in self._segmenter.tokenize(word))


def train_morfessor(
    word_counts: Mapping[str, int],
    *,
    corpus_weight: float = 1.0,
    n_morphs: int | None = None,
    dampening: Dampening = "ones",
    seed: int = 0,
) -> Morfessor:
    """Find the morphs that describe a list of words most briefly.

    To get a tokenizer instead, use ``fasttok.train(inputs, model="morfessor")``.

    Parameters
    ----------
    word_counts : mapping of str to int
    corpus_weight : float
        A higher weight gives longer morphs, and more of them.
    n_morphs : int, optional
        Tune the weight, from `corpus_weight`, until the lexicon has about this size.
    dampening : {"ones", "log", "none"}
        Count each word once, ``round(log2(count + 1))`` times, or in full.
    seed : int
        Sets the order in which words are visited.

    Examples
    --------
    >>> stems, endings = ["walk", "talk", "jump", "play"], ["", "ed", "ing", "er"]
    >>> model = train_morfessor({stem + ending: 1 for stem in stems for ending in endings})
    >>> model.segment("walking"), model.segment("playered")
    (('walk', 'ing'), ('play', 'er', 'ed'))
    """
    if n_morphs is not None and n_morphs < 1:
        raise ValueError(f"n_morphs must be at least 1, not {n_morphs}")
    words = as_word_counts(word_counts)
    search = Search(words.items(), corpus_weight, dampening, seed)
    if n_morphs is None:
        search.converge()
    else:
        search.tune(n_morphs, lambda lexicon: len(lexicon.morphs))
    lexicon = search.lexicon()
    if n_morphs and not math.isclose(len(lexicon.morphs), n_morphs, rel_tol=2 * SIZE_TOLERANCE):
        warnings.warn(
            f"asked for {n_morphs:,}, but the words gave {counted(len(lexicon.morphs), 'morph')}",
            stacklevel=2,
        )
    return Morfessor(
        cost=search.forest.cost,
        corpus_weight=search.forest.corpus_weight,
        n_epochs=search.n_epochs,
        morphs=dict(zip(lexicon.morphs, lexicon.counts.tolist(), strict=True)),
        segmentations=search.segmentations(),
        _viterbi=Viterbi(search.scored_pieces(lexicon)),
    )
