"""Where a tokenizer cuts words, and how well that agrees with their morphemes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from fasttok.analysis._checks import Pieces, as_segmentations, check_tokenizer

if TYPE_CHECKING:
    from fasttok._tokenizer import Tokenizer

# Most vocabularies spell a word differently at the start of a text, and a bare space before it
# would double the one that SentencePiece adds.
CONTEXT = "a "


@dataclass(frozen=True, slots=True)
class BoundaryScores:
    """Agreement on the boundaries inside words, summed over all words.

    Attributes
    ----------
    precision, recall, f1 : float
        Each is 0 where its denominator is.
    n_words, n_predicted, n_gold, n_correct : int
        The words compared, and the boundaries predicted, in the gold, and in both.
    """

    precision: float
    recall: float
    f1: float
    n_words: int
    n_predicted: int
    n_gold: int
    n_correct: int


def segment_words(tokenizer: Tokenizer, words: Iterable[str]) -> list[Pieces]:
    """Cut each word where the tokenizer cuts it in running text, after a space.

    The pieces are slices of the word, so they join to it and carry no marks such as ``##``.
    Tokens that share a character count as one piece.

    Examples
    --------
    >>> import fasttok
    >>> segment_words(fasttok.Tokenizer.from_pretrained("chars"), ["año"])
    [('a', 'ñ', 'o')]
    """
    check_tokenizer(tokenizer)
    if isinstance(words, str):
        raise TypeError("words must be a list of words, not one string")
    listed = list(words)
    if not all(listed):
        raise ValueError(f"word {[bool(word) for word in listed].index(False)} is empty")
    trace = tokenizer._pipeline.trace_rows([CONTEXT + word for word in listed], split_special=True)
    starts, ends = (trace.offsets - len(CONTEXT)).T
    # A row's first token starts in the context, so no cut depends on the row before.
    is_cut = (starts > 0) & (starts >= np.roll(ends, 1)) & (ends > starts)
    cuts = starts[is_cut].tolist()
    rows = pairwise(np.concatenate([[0], is_cut.cumsum()])[trace.bounds].tolist())
    return [cut_at(word, cuts[first:last]) for word, (first, last) in zip(listed, rows, strict=True)]


def cut_at(word: str, cuts: Iterable[int]) -> Pieces:
    """Slice a word at these places inside it."""
    return tuple(word[start:end] for start, end in pairwise([0, *cuts, len(word)]))


def boundary_scores(predicted: Iterable[Sequence[str]], gold: Iterable[Sequence[str]]) -> BoundaryScores:
    """Score the boundaries inside words against gold morphemes.

    Parameters
    ----------
    predicted : iterable of sequences of str
        The pieces of every word in `gold`, in any order. Other words are not scored.
    gold : iterable of sequences of str
        A word that appears several times counts once, with the analysis that suits the prediction best.

    Examples
    --------
    >>> scores = boundary_scores([("un", "kindness")], [("un", "kind", "ness")])
    >>> scores.precision, scores.recall, round(scores.f1, 3)
    (1.0, 0.5, 0.667)
    """
    guesses = {"".join(pieces): _boundaries(pieces) for pieces in as_segmentations(predicted)}
    answers = defaultdict(list)
    for pieces in as_segmentations(gold):
        answers["".join(pieces)].append(_boundaries(pieces))
    n_predicted = n_gold = n_correct = 0
    for word, alternatives in answers.items():
        if word not in guesses:
            raise ValueError(f"no predicted pieces join to the gold word {word!r}")
        guess = guesses[word]
        answer = min(alternatives, key=lambda other: (len(guess ^ other), -len(other)))
        n_predicted += len(guess)
        n_gold += len(answer)
        n_correct += len(guess & answer)
    return BoundaryScores(
        precision=n_correct / max(1, n_predicted),
        recall=n_correct / max(1, n_gold),
        f1=2 * n_correct / max(1, n_predicted + n_gold),
        n_words=len(answers),
        n_predicted=n_predicted,
        n_gold=n_gold,
        n_correct=n_correct,
    )


def _boundaries(pieces: Pieces) -> set[int]:
    return set(accumulate(map(len, pieces[:-1])))
